"""`moodwatch comorbidity`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from moodwatch import io, models, reports
from moodwatch.errors import require_extra
from moodwatch.experiments import comorbidity
from moodwatch.models.comorbidity import GIRVAN_NEWMAN_MAX_CODES, GraphThresholds, Selection
from moodwatch_services.cli import terminal
from moodwatch_services.cli.fitting import (
    Epochs,
    NewBundle,
    Results,
    Seed,
    print_card,
    warn,
    warn_if_simulated,
)
from moodwatch_services.cli.options import StudyFolder, Timezone

if TYPE_CHECKING:
    from moodwatch.io import Study

app = typer.Typer(help="The network of diagnoses, and PsychoGraph-Net.", no_args_is_help=True)

MinAdmissions = Annotated[int, typer.Option(min=1, help="How many admissions make a code a node.")]
MinPairs = Annotated[int, typer.Option(min=1, help="How many shared admissions a link needs.")]
MinCodes = Annotated[
    int, typer.Option(min=0, help="Take only admissions with this many codes. The paper has 5.")
]
PaperCohort = Annotated[
    bool, typer.Option("--paper-cohort", help="Take only rated adults with five codes who stayed over a day.")
]
Fdr = Annotated[
    float | None, typer.Option(min=0, max=1, help="Keep only links significant at this false discovery rate.")
]
Groups = Annotated[
    Path | None, typer.Option(metavar="CSV", help="Columns code, system and group: each group is one node.")
]


@app.command()
def network(
    study: StudyFolder,
    out: Results,
    min_admissions: MinAdmissions = GraphThresholds.min_admissions,
    min_pairs: MinPairs = GraphThresholds.min_pairs,
    min_codes: MinCodes = 0,
    paper_cohort: PaperCohort = False,
    fdr: Fdr = None,
    groups: Groups = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Known groups to compare with, as for --groups.", show_default="chapters"
        ),
    ] = None,
    girvan_newman_limit: Annotated[
        int, typer.Option(min=0, help="Leave Girvan-Newman out above this many linked codes.")
    ] = GIRVAN_NEWMAN_MAX_CODES,
    seed: Seed = 0,
    timezone: Timezone = None,
) -> None:
    """Find which diagnoses go together. It needs no labels."""
    require_extra("comorbidity")

    from moodwatch.models.comorbidity import read_cohort

    selection, known = Selection(min_codes, paper_cohort, _read_groups(groups)), _read_groups(reference)
    cohort = read_cohort(_open_admissions(study, timezone), selection)
    out.mkdir(parents=True, exist_ok=True)
    with terminal.progress_bars() as bars:
        bars.add_task("Finding communities", total=None)
        found = comorbidity.find_network(
            cohort, GraphThresholds(min_admissions, min_pairs, fdr), known, girvan_newman_limit, seed
        )
        comorbidity.write_network(found, out)
    terminal.out.print(
        f"Admissions: {len(cohort):,}. Codes: {len(found.graph):,}. Links: {len(found.graph.edges):,}."
    )
    if comparison := found.comparison:
        terminal.print_table(
            ["Method", "Communities", "Modularity", "NMI", "Stability over seeds", "over resamples"],
            (
                (
                    name,
                    d.communities,
                    *(
                        reports.number(figure, 3)
                        for figure in (d.modularity, d.reference_nmi, d.seed_stability, d.resample_stability)
                    ),
                )
                for name, d in comparison.divisions.items()
            ),
        )
        terminal.out.print(
            f"NMI is against {comparison.reference}. Rewired at random, the links give a modularity of"
            f" {comparison.rewired_modularity:.3f}. {comparison.remark or ''}".rstrip()
        )
    warn(found.sparseness)
    terminal.out.print(f"Wrote {out}. Open {out / comorbidity.PAGE_FILE}.")


@app.command()
def train(
    study: StudyFolder,
    out: NewBundle,
    target: Annotated[
        Literal["state", "onset"] | None,
        typer.Option(help="The mood state, or an onset within 7 days of discharge.", show_default="state"),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Learn this column of admissions.csv instead.")
    ] = None,
    preset: Annotated[
        Literal["paper", "compact"], typer.Option(help="compact is smaller and faster.")
    ] = "paper",
    report: Annotated[
        bool, typer.Option(help="Train the baselines and ablations too, for the report.")
    ] = True,
    review_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of validation admissions to send for review.")
    ] = 0.15,
    paper_threshold: Annotated[
        bool, typer.Option("--paper-threshold", help="Send for review above a sigma of 0.15, unfitted.")
    ] = False,
    edge_weights: Annotated[
        bool, typer.Option("--edge-weights", help="Let attention see the links' weights, unlike the paper.")
    ] = False,
    trials: Annotated[
        int, typer.Option(min=0, help="Search this many settings first, by five-fold cross-validation.")
    ] = 0,
    epochs: Epochs = None,
    min_admissions: MinAdmissions = GraphThresholds.min_admissions,
    min_pairs: MinPairs = GraphThresholds.min_pairs,
    min_codes: MinCodes = 0,
    paper_cohort: PaperCohort = False,
    fdr: Fdr = None,
    groups: Groups = None,
    seed: Seed = 0,
    timezone: Timezone = None,
) -> None:
    """Train and calibrate PsychoGraph-Net, and compare it with the baselines."""
    if target and label:
        raise typer.BadParameter("give --target or --label, not both")
    require_extra("models")
    require_extra("comorbidity")

    from moodwatch.models.comorbidity import label_target, onset_target, read_cohort, state_target

    patients = _open_admissions(study, timezone, with_follow_up=target == "onset", label=label)
    cohort = read_cohort(patients, Selection(min_codes, paper_cohort, _read_groups(groups)))
    if label:
        labels = label_target(cohort, patients, label)
    else:
        labels = onset_target(cohort, patients) if target == "onset" else state_target(cohort)

    from moodwatch.models.comorbidity import PRESETS

    settings = replace(
        PRESETS[preset],
        architecture=replace(PRESETS[preset].architecture, attends_to_weights=edge_weights),
        schedule=PRESETS[preset].schedule.lasting(epochs),
        review_share=None if paper_threshold else review_share,
    )
    plan = comorbidity.ComorbidityPlan(
        settings, GraphThresholds(min_admissions, min_pairs, fdr), seed, trials, report
    )
    with terminal.stage_bars() as on_progress:
        trainer = comorbidity.ComorbidityTrainer(cohort, labels, plan, on_progress)
        trainer.train(out)
    warn(trainer.warning)
    print_card(out)
    if report:
        terminal.out.print(f"Open {out / models.REPORT_FILE}.")


@app.command()
def predict(
    study: StudyFolder,
    model: Annotated[
        Path, typer.Option(metavar="BUNDLE", envvar="MOODWATCH_COMORBIDITY_MODEL", help="A trained bundle.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="CSV", help="The table to write, or a folder for predictions.csv.")
    ],
    timezone: Timezone = None,
) -> None:
    """Score every admission of a study."""
    require_extra("models")

    from moodwatch.models.comorbidity import ComorbidityModel, read_cohort, write_predictions

    trained = ComorbidityModel.load(model)
    cohort = read_cohort(
        _open_admissions(study, timezone), Selection(groups=trained.manifest.selection.groups)
    )
    file = out if out.suffix and not out.is_dir() else out / "predictions.csv"
    counts = write_predictions(trained, cohort, file)
    warn_if_simulated(trained.manifest.provenance.simulated)
    terminal.out.print(
        f"Wrote {file}. Scored: {counts['scored']:,}. For review: {counts['review']:,}."
        f" Abstained, with no known code: {counts['abstained']:,}."
    )


def _open_admissions(
    folder: Path, timezone: str | None, *, with_follow_up: bool = False, label: str | None = None
) -> "Study":
    follow_up = ("assessments.csv", "episodes.csv") if with_follow_up else ()
    study = io.read_study(
        folder, timezone, only=(io.PATIENTS_FILE, io.ADMISSIONS_FILE, io.DIAGNOSES_FILE, *follow_up)
    )
    for notice in study.notices:
        if f"column {label!r} is ignored".lower() not in notice.lower():
            terminal.err.print(notice)
    return study


def _read_groups(path: Path | None) -> dict[str, str]:
    from moodwatch.models.comorbidity import read_groups

    return read_groups(path) if path else {}
