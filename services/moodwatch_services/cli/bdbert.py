"""`moodwatch bdbert`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from moodwatch.errors import require_extra
from moodwatch_services.cli import terminal
from moodwatch_services.cli.fitting import (
    MAX_SEED,
    PRESET_HELP,
    Encoder,
    Epochs,
    print_card,
)
from moodwatch_services.cli.options import Timezone, open_study


def bdbert(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder with a notes.csv.")],
    out: Annotated[Path, typer.Option(metavar="ENCODER", help="The encoder folder to write.")],
    preset: Annotated[Literal["compact", "paper"], typer.Option(help=PRESET_HELP)] = "compact",
    base: Encoder = None,
    extra_notes: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="More notes to pre-train on: a CSV of patient_id and text."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=MAX_SEED, metavar="N", help="The seed that `train` will be given.")
    ] = 0,
    epochs: Epochs = None,
    timezone: Timezone = None,
) -> None:
    """Adapt a text encoder to a site's notes, for `train --text-encoder`."""
    require_extra("models")

    from moodwatch.experiments.bdbert import read_corpus

    patients = open_study(study, timezone)
    corpus = read_corpus(patients, extra_notes or [], seed)

    from moodwatch.experiments.bdbert import PRESETS, adapt
    from moodwatch.models.bdnet import encoder_name

    settings = replace(
        PRESETS[preset],
        base=encoder_name(base) if base else PRESETS[preset].base,
        pretraining=PRESETS[preset].pretraining.lasting(epochs),
        tuning=PRESETS[preset].tuning.lasting(epochs),
    )
    with terminal.stage_bars() as on_progress:
        adapt(
            corpus,
            out,
            settings,
            study=study.resolve().name,
            simulated=patients.is_simulated,
            seed=seed,
            on_progress=on_progress,
        )
    print_card(out)
