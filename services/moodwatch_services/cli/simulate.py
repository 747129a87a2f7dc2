"""`moodwatch simulate`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from moodwatch_services.cli import terminal

MAX_WEEKS = 520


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

    from moodwatch.simulation import Recipe, write_study

    recipe = Recipe(patients, weeks, seed, null, raw_days or (7 * weeks if raw else 0), clinic_only)
    with terminal.stage_bars() as on_progress:
        onsets = write_study(recipe, out, partial(on_progress, "Simulating"), cpu_count())
    terminal.out.print(f"Wrote {out}. Simulated patients: {patients:,}. Weeks: {weeks}. Onsets: {onsets:,}.")
