"""`moodwatch replay`"""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import StudyFolder, Timezone, open_study, settings_with


def replay(
    study: StudyFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write scores, alerts and the report.")],
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="BUNDLE",
            help="A trained bundle, or `detector`.",
            show_default="an export's own models, else the personal-baseline detector",
        ),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Skip the patients who were used to train the model.")
    ] = False,
    timezone: Timezone = None,
) -> None:
    """Run a study through the live stages on a virtual clock, and evaluate it. Nobody is paged."""
    settings = settings_with(model=model)
    patients = open_study(study, timezone)

    from moodwatch.models import exported_models
    from moodwatch.pipeline import write_replay

    chosen = model if exported_models(study) else settings.model
    with terminal.stage_bars() as on_progress:
        metrics = write_replay(
            patients, chosen, out, settings.rules.schedule, held_out=held_out, on_progress=on_progress
        )

    for notice in metrics["notices"][len(patients.notices) :]:
        terminal.err.print(notice)
    terminal.out.print(f"Patients: {metrics['patients']:,}, scored by {metrics['scorer']}")
    for heading in ("scores", "alerts"):
        counts = ", ".join(f"{count:,} {name}" for name, count in metrics[heading].items())
        terminal.out.print(f"{heading.capitalize()}: {counts}")
    if onsets := metrics["onsets"]:
        by_chance = onsets["count"] * (onsets["methods"]["random"]["sensitivity"]["value"] or 0)
        terminal.out.print(
            f"Onsets: {onsets['caught']:,} of {onsets['count']:,} caught, {onsets['false_alerts']:,} false"
            f" alerts. As many random alerts would catch {by_chance:,.1f}."
        )
    for caution in metrics["cautions"]:
        terminal.out.print(caution, style="yellow")
    terminal.out.print(f"Wrote {out / 'report.html'}, scores.csv, alerts.csv and metrics.json.")
