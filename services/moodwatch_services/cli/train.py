"""The commands that fit BD-Net: `train`, `tune`, `distill`, `evaluate` and `bdbert`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import moodwatch
from moodwatch.errors import require_extra
from moodwatch.models import bdnet
from moodwatch_services.cli import terminal
from moodwatch_services.cli.fitting import (
    MAX_SEED,
    PRESET_HELP,
    Encoder,
    Epochs,
    NewBundle,
    Results,
    Seed,
    print_card,
)
from moodwatch_services.cli.options import Timezone, open_study

if TYPE_CHECKING:
    from moodwatch.experiments.bdnet import BdNetJob
    from moodwatch.models.bdnet import BdNetPreset

LabelledStudy = Annotated[Path, typer.Argument(metavar="STUDY", help="A study folder with an episodes.csv.")]
PresetName = Annotated[
    Literal["compact", "paper"] | None,
    typer.Option("--preset", help=PRESET_HELP, show_default="compact"),
]
# Unset, it is that of the tuned settings.
TunedSeed = Annotated[
    int | None,
    typer.Option(
        min=0, max=MAX_SEED, metavar="N", help="Sets the split and the first weights.", show_default="0"
    ),
]
Tuned = Annotated[Path | None, typer.Option(metavar="DIR", help="Use the settings that `tune` found.")]
FalseAlerts = Annotated[
    float, typer.Option(min=0, max=365, help="The budget of false alerts a patient-year.")
]
Diary = Annotated[bool, typer.Option(help="Use self-reports, ratings and daily measures, unlike the paper.")]
Notes = Annotated[bool, typer.Option(help="Use clinical notes.")]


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

    settings = replace(
        PRESETS[preset],
        base=bdnet.encoder_name(base) if base else PRESETS[preset].base,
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


def train(
    study: LabelledStudy,
    out: NewBundle,
    preset_name: PresetName = None,
    seed: TunedSeed = None,
    tuned: Tuned = None,
    false_alerts: FalseAlerts = 2,
    coverage: Annotated[
        float, typer.Option(min=0, max=1, help="The share of days not to abstain on.")
    ] = 0.95,
    paper_thresholds: Annotated[
        bool, typer.Option("--paper-thresholds", help="Alert at 0.55 and abstain at 0.45 nats, unfitted.")
    ] = False,
    text_encoder: Encoder = None,
    diary: Diary = True,
    notes: Notes = True,
    epochs: Epochs = None,
    timezone: Timezone = None,
) -> None:
    """Train and calibrate BD-Net on a study. If it is stopped, the same command goes on."""
    require_extra("models")
    patients = open_study(study, timezone)
    with terminal.stage_bars() as on_progress:
        moodwatch.train(
            patients,
            out,
            preset=preset_name,
            seed=seed,
            tuned=tuned,
            false_alerts=false_alerts,
            coverage=coverage,
            paper_thresholds=paper_thresholds,
            text_encoder=text_encoder,
            diary=diary,
            notes=notes,
            epochs=epochs,
            on_progress=on_progress,
        )
    print_card(out)


def tune(
    study: LabelledStudy,
    out: Results,
    trials: Annotated[
        int, typer.Option(min=1, help="How many settings to try. Each trains one member.")
    ] = 30,
    preset_name: PresetName = None,
    seed: Seed = 0,
    text_encoder: Encoder = None,
    diary: Diary = True,
    notes: Notes = True,
    epochs: Epochs = None,
    timezone: Timezone = None,
) -> None:
    """Search for BD-Net's settings on the validation patients. If it is stopped, the same command goes on."""
    from moodwatch.experiments.bdnet import choose_preset

    preset, seed = choose_preset(preset_name, seed, None, text_encoder, diary, notes)
    with _job(study, timezone, out, epochs, preset, seed) as job:
        from moodwatch.experiments.bdnet import search_settings

        search = search_settings(job, trials)
    beside = "" if search.preset_loss is None else f", and the preset's {search.preset_loss:.4f}"
    terminal.out.print(f"The best validation loss was {search.best_loss:.4f}{beside}.")
    terminal.out.print(f"Wrote {out}. Pass it to `moodwatch train` as --tuned.")


def distill(
    study: LabelledStudy,
    teacher: Annotated[Path, typer.Option(metavar="BUNDLE", help="The ensemble to learn from.")],
    out: NewBundle,
    seed: Seed = 0,
    epochs: Epochs = None,
    timezone: Timezone = None,
) -> None:
    """Distill an ensemble into one small, calibrated network, for sites with no GPU."""
    taught = bdnet.read_bdnet(teacher)
    with _job(study, timezone, out, epochs, bdnet.student_of(taught.manifest.preset), seed) as job:
        from moodwatch.experiments.bdnet import train_student

        train_student(job, taught)
    print_card(out)


def evaluate(
    study: LabelledStudy,
    out: Results = Path("evaluation"),
    preset_name: PresetName = None,
    seed: TunedSeed = None,
    tuned: Tuned = None,
    false_alerts: FalseAlerts = 2,
    members: Annotated[
        int | None,
        typer.Option(min=1, help="In each ensemble. Fewer are quicker.", show_default="the preset's"),
    ] = None,
    ablations: Annotated[bool, typer.Option(help="Train BD-Net again without each of its parts.")] = True,
    sites: Annotated[bool, typer.Option(help="Train it again with each site left out.")] = True,
    text_encoder: Encoder = None,
    notes: Notes = True,
    epochs: Epochs = None,
    timezone: Timezone = None,
) -> None:
    """Compare BD-Net with its baselines on the same patients. If it is stopped, the same command goes on."""
    from moodwatch.experiments.bdnet import choose_preset

    preset, seed = choose_preset(preset_name, seed, tuned, text_encoder, True, notes)
    preset = preset.with_architecture(members=members or preset.architecture.members)
    with _job(study, timezone, out, epochs, replace(preset, false_alerts_per_year=false_alerts), seed) as job:
        from moodwatch.experiments.bdnet import compare

        summary = compare(job, ablations, sites)
    terminal.out.print("\n".join([*summary["cautions"], summary["verdict"], f"Wrote {out / 'report.html'}."]))


@contextmanager
def _job(
    study: Path, timezone: str | None, out: Path, epochs: int | None, preset: "BdNetPreset", seed: int
) -> Iterator["BdNetJob"]:
    require_extra("models")
    from moodwatch.experiments.bdnet import make_job

    patients = open_study(study, timezone)
    with terminal.stage_bars() as on_progress:
        yield make_job(patients, out, preset, seed, epochs, on_progress)
