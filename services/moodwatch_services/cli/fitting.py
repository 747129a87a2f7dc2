"""What the commands that train a model share."""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch import models
from moodwatch_services.cli import terminal

NewBundle = Annotated[Path, typer.Option(metavar="BUNDLE", help="The bundle folder to write.")]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
MAX_SEED = 2**63
Seed = Annotated[
    int,
    typer.Option(min=0, max=MAX_SEED, metavar="N", help="Sets the split, and all that is drawn at random."),
]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Train for at most this many, as for a quick trial.", show_default=False
    ),
]
PRESET_HELP = "compact trains on a CPU; paper needs a GPU."
Encoder = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A Hugging Face name or a folder, in place of the preset's."),
]


def print_card(out: Path) -> None:
    terminal.out.print(f"{(out / models.CARD_FILE).read_text('utf-8')}\nWrote {out}.")


def warn(warning: str | None) -> None:
    if warning:
        terminal.err.print(f"Warning: {warning}.", style="yellow")


def warn_if_simulated(trained_on_simulated: bool) -> None:
    if trained_on_simulated:
        warn("the model learned from simulated patients, and says nothing about real ones")
