"""`moodwatch simulate`, `moodwatch replay` and `moodwatch validate`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from moodwatch import models, pipeline, reports, simulation
from moodwatch.experiments import validation
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import StudyFolder, Threshold, Timezone, open_study, settings_with

MAX_WEEKS = 520
app = typer.Typer(help="Check the features on held-out people in public data.", no_args_is_help=True)
JsonFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Where to write the figures as JSON too.")
]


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
    threshold: Threshold = None,
    alerts_per_year: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Propose a threshold that gives at most this many onset alerts a patient-year."
        ),
    ] = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Skip the patients who were used to train the model.")
    ] = False,
    timezone: Timezone = None,
) -> None:
    """Run a study through the live stages on a virtual clock, and evaluate it. Nobody is paged."""
    alert_threshold = None if threshold is None else models.as_threshold(threshold)
    settings = settings_with(model=model)
    patients = open_study(study, timezone)

    chosen = model if models.exported_models(study) else settings.model
    with terminal.stage_bars() as on_progress:
        metrics = pipeline.write_replay(
            patients,
            chosen,
            out,
            settings.rules.schedule,
            threshold=alert_threshold,
            alerts_per_year=alerts_per_year,
            held_out=held_out,
            on_progress=on_progress,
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
    terminal.out.print(_limit_summary(metrics["safety_limits"]))
    if proposal := metrics["proposal"]:
        terminal.out.print(" ".join(proposal["advice"]))
        if proposal["command"]:
            terminal.out.print(f"Apply it with: {proposal['command']}")
    for caution in metrics["cautions"]:
        terminal.out.print(caution, style="yellow")
    terminal.out.print(f"Wrote {out / 'report.html'}, scores.csv, alerts.csv and metrics.json.")


def _limit_summary(limits: dict[str, Any]) -> str:
    line = f"Safety-limit alerts, counted apart: {limits['alerts']:,}"
    if not limits["alerts"]:
        return line
    counts = ", ".join(f"{own['alerts']:,} {name}" for name, own in limits["by_limit"].items())
    line += f" ({counts}), or {reports.number(limits['alerts_per_patient_year'], 2)} a patient-year."
    if (onsets := limits["onsets"]) and onsets["count"]:
        days = onsets["median_days_after_onset"]
        when = "" if days is None else f", a median of {reports.number(days, 1)} days after the onset"
        line += f" They noticed {onsets['noticed']:,} of {onsets['count']:,} onsets{when}."
    return line


def simulate(
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder to write.")],
    patients: Annotated[int, typer.Option(min=1, help="How many patients.")] = 100,
    weeks: Annotated[int, typer.Option(min=1, max=MAX_WEEKS, help="How long each is followed.")] = 52,
    seed: Annotated[int, typer.Option(min=0, max=2**63, help="Each seed gives other patients.")] = 0,
    raw: Annotated[
        bool, typer.Option("--raw", help="Write E4 waveforms in place of epochs: about 20 MB a patient-day.")
    ] = False,
    raw_days: Annotated[
        int | None, typer.Option(min=1, help="Write waveforms for only this many last days. Implies --raw.")
    ] = None,
    null: Annotated[bool, typer.Option("--null", help="Make onsets that no input can foretell.")] = False,
    clinic_only: Annotated[
        bool, typer.Option("--clinic-only", help="Leave out phones and wristbands, which is much faster.")
    ] = False,
) -> None:
    """Write a study of simulated patients."""
    if clinic_only and (raw or raw_days):
        raise typer.BadParameter("--clinic-only writes no waveforms; drop it or --raw")

    from loky import cpu_count

    recipe = simulation.Recipe(
        patients, weeks, seed, null, raw_days or (7 * weeks if raw else 0), clinic_only
    )
    with terminal.stage_bars() as on_progress:
        onsets = simulation.write_study(recipe, out, partial(on_progress, "Simulating"), cpu_count())
    terminal.out.print(f"Wrote {out}. Simulated patients: {patients:,}. Weeks: {weeks}. Onsets: {onsets:,}.")


@app.command()
def digibp(study: StudyFolder, out: JsonFile = None) -> None:
    """Will next week's YMRS or Hamilton be 8 or more?"""
    patients = open_study(study, None)
    with terminal.progress_bars() as bars:
        bars.add_task("Fitting", total=None)
        found = validation.validate_digibp(patients)
    terminal.out.print(f"{found['people']} people, {found['weeks']} weeks, {found['raised']} of them raised.")
    terminal.print_table(
        ("AUROC from", "alone", "with ours", "gain"),
        [(inputs, *map(reports.with_interval, own.values())) for inputs, own in found["auroc"].items()],
    )
    _finish(found, out)


@app.command()
def depresjon(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Holds scores.csv, condition/ and control/.")
    ],
    out: JsonFile = None,
) -> None:
    """Tell depressed patients from controls by their sleep and rhythm."""
    with terminal.progress_bars() as bars:
        bars.add_task("Cleaning and fitting", total=None)
        found = validation.validate_depresjon(folder)
    terminal.out.print(f"{found['people']} people, {found['patients']} of them patients.")
    terminal.print_table(
        ("features", "MCC", "sensitivity", "specificity", "AUROC"),
        [(name, *map(reports.with_interval, own.values())) for name, own in found["features"].items()],
    )
    terminal.out.print(f"Gain in MCC: {reports.with_interval(found['mcc_gain'])}")
    _finish(found, out)


def _finish(found: dict[str, Any], out: Path | None) -> None:
    terminal.out.print("Brackets hold 95% intervals over people.")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(reports.as_json(found), encoding="utf-8")
