"""`moodwatch recurrence`"""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from moodwatch import io
from moodwatch.errors import require_extra
from moodwatch.experiments import recurrence
from moodwatch.models.recurrence import CANDIDATES, FULL_GRID, SHORT_GRID, Candidate, Effort
from moodwatch_services.cli import terminal
from moodwatch_services.cli.fitting import (
    Epochs,
    NewBundle,
    Seed,
    print_card,
    warn_if_simulated,
)
from moodwatch_services.cli.options import StudyFolder, Timezone, open_study

app = typer.Typer(help="The risk of a new episode within twelve months of the last.", no_args_is_help=True)

DEFAULT_BUNDLE = Path("recurrence-model")
COLUMNS = (
    *("patient_id", "status", "episodes", "landmark", "until", "risk", "above_threshold", "flags"),
    *("model", "trained_on_simulated"),
)
FullGrid = Annotated[bool, typer.Option("--full-grid", help="Try all 18 of the paper's settings, not 4.")]


@app.command()
def train(
    study: StudyFolder,
    out: NewBundle = DEFAULT_BUNDLE,
    only: Annotated[
        Candidate | None,
        typer.Option(help="Train this model alone.", show_default="the validation patients choose"),
    ] = None,
    followed_until: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            help="Every patient's episodes are on record up to this date.",
            show_default="each patient's last record",
        ),
    ] = None,
    full_grid: FullGrid = False,
    epochs: Epochs = None,
    seed: Seed = 42,
    timezone: Timezone = None,
) -> None:
    """Train, choose and recalibrate a model on a study's episodes and medications."""
    if only != "logistic":
        require_extra("models")
    patients = open_study(study, timezone)

    with terminal.stage_bars() as on_progress:
        recurrence.train_recurrence(
            patients,
            out,
            candidates=[only] if only else CANDIDATES,
            effort=_effort(full_grid, epochs),
            followed_until=followed_until.replace(tzinfo=UTC) if followed_until else None,
            seed=seed,
            on_progress=on_progress,
        )
    print_card(out)


@app.command()
def predict(
    study: StudyFolder,
    model: Annotated[
        Path, typer.Option(metavar="BUNDLE", envvar="MOODWATCH_RECURRENCE_MODEL", help="A trained bundle.")
    ] = DEFAULT_BUNDLE,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file to write.", show_default="print a table")
    ] = None,
    timezone: Timezone = None,
) -> None:
    """StoredEstimate each patient's risk at the end of their last finished episode."""
    from moodwatch.models.recurrence import FLAG_WORDING, PARTS_FOR_PREDICTION, RecurrenceModel, predict_study

    trained = RecurrenceModel.load(model)
    patients = open_study(study, timezone, PARTS_FOR_PREDICTION)
    outlooks = predict_study(trained, patients)
    if out:
        source = {"model": trained.info.name, "trained_on_simulated": trained.info.trained_on_simulated}
        out.parent.mkdir(parents=True, exist_ok=True)
        with io.csv_table(out, COLUMNS) as write:
            write({**vars(o), "until": o.until, "flags": "; ".join(o.flags), **source} for o in outlooks)
        terminal.out.print(f"Wrote {out}.")
    else:
        terminal.print_table(
            ["PATIENT", "EPISODES", "UNTIL", "RISK", "FLAGS"],
            (
                [
                    o.patient_id,
                    o.episodes,
                    o.until.astimezone(patients.profile(o.patient_id).zone).date(),
                    f"{o.risk:.0%}",
                    ", ".join(o.flags),
                ]
                if o.until
                else [o.patient_id, o.episodes, "-", "-", o.status]
                for o in outlooks
            ),
        )
    for flag, count in Counter(flag for outlook in outlooks for flag in outlook.flags).items():
        terminal.err.print(f"{flag} ({count:,} of {len(outlooks):,}): {FLAG_WORDING[flag]}")
    warn_if_simulated(trained.info.trained_on_simulated)


@app.command()
def reproduce(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For report.html, metrics.json and the bundle.")],
    full_grid: FullGrid = False,
    splits: Annotated[int, typer.Option(min=1, max=100, help="How often to split the 700 patients.")] = 5,
    epochs: Epochs = None,
    seed: Seed = 42,
) -> None:
    """Repeat the paper's experiment on its simulated cohort, and test its claims."""
    require_extra("models")

    plan = recurrence.ReproductionPlan(_effort(full_grid, epochs), splits=splits, seed=seed)
    with terminal.progress_bars() as bars:
        findings, claims = recurrence.reproduce(
            plan, out, partial(bars.advance, bars.add_task("Training", total=1))
        )
    terminal.print_table(["VERDICT", "THE PAPER'S CLAIM"], ([claim.verdict, claim.claim] for claim in claims))
    terminal.out.print(
        f"\nAUC on {plan.fresh_patients:,} fresh simulated patients: true risk {findings.oracle_auc:.3f},"
        f" served model {findings.served_auc:.3f}, R-GCN {findings.rgcn_auc:.3f}."
        f"\nWrote {out / 'report.html'}."
    )


def _effort(full_grid: bool, epochs: int | None) -> Effort:
    return Effort(FULL_GRID if full_grid else SHORT_GRID, epochs or Effort.epochs)
