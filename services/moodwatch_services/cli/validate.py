"""`moodwatch validate ...`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import StudyFolder, open_study

app = typer.Typer(help="Check the features on held-out people in public data.", no_args_is_help=True)
JsonFile = Annotated[
    Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Where to write the figures as JSON too.")
]


@app.command()
def digibp(study: StudyFolder, out: JsonFile = None) -> None:
    """Will next week's YMRS or Hamilton be 8 or more?"""
    from moodwatch.experiments.validation import validate_digibp
    from moodwatch.reports import with_interval

    patients = open_study(study, None)
    with terminal.progress_bars() as bars:
        bars.add_task("Fitting", total=None)
        found = validate_digibp(patients)
    terminal.out.print(f"{found['people']} people, {found['weeks']} weeks, {found['raised']} of them raised.")
    terminal.print_table(
        ("AUROC from", "alone", "with ours", "gain"),
        [(inputs, *map(with_interval, own.values())) for inputs, own in found["auroc"].items()],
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
    from moodwatch.experiments.validation import validate_depresjon
    from moodwatch.reports import with_interval

    with terminal.progress_bars() as bars:
        bars.add_task("Cleaning and fitting", total=None)
        found = validate_depresjon(folder)
    terminal.out.print(f"{found['people']} people, {found['patients']} of them patients.")
    terminal.print_table(
        ("features", "MCC", "sensitivity", "specificity", "AUROC"),
        [(name, *map(with_interval, own.values())) for name, own in found["features"].items()],
    )
    terminal.out.print(f"Gain in MCC: {with_interval(found['mcc_gain'])}")
    _finish(found, out)


def _finish(found: dict[str, Any], out: Path | None) -> None:
    from moodwatch.reports import as_json

    terminal.out.print("Brackets hold 95% intervals over people.")
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(as_json(found), encoding="utf-8")
