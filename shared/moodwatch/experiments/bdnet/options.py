"""From the options that a user gives to a job for BD-Net. It loads no torch until they are found good."""

from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, ValidationError

from moodwatch.errors import InputError, MoodwatchError, describe_invalid, output_folder, require_extra
from moodwatch.experiments.bdnet.days import require_episodes
from moodwatch.experiments.jobs import Progress, unheard
from moodwatch.io import Study, StudySource, as_study
from moodwatch.models import Part
from moodwatch.models.bdnet import ATTENTION_HEADS, PRESETS, BdNetPreset, encoder_name

if TYPE_CHECKING:
    from moodwatch.experiments.bdnet.dataset import BdNetJob
    from moodwatch.models.bdnet import BdNetScorer

SETTINGS_FILE = "settings.json"
WIDTHS = ("tcan_width", "graph_width", "diary_width", "fusion_width")
Width = Annotated[int, Field(ge=ATTENTION_HEADS, le=4096, multiple_of=ATTENTION_HEADS)]
Seed = Annotated[int, Field(ge=0, le=2**63)]


class _Numbers(Part):
    seed: Seed | None
    false_alerts: Annotated[float, Field(ge=0, le=365)]
    coverage: Annotated[float, Field(ge=0, le=1)]
    epochs: Annotated[int, Field(ge=1)] | None


class TunedSettings(Part):
    """The settings that a search may change, as in the file in which it leaves the best."""

    preset: Literal["compact", "paper"]
    # Of the split, since another would test on patients who chose these.
    seed: Seed
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    weight_decay: Annotated[float, Field(ge=0, le=10)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    tcan_width: Width
    graph_width: Width
    diary_width: Width
    fusion_width: Width

    @classmethod
    def of(cls, preset: BdNetPreset, seed: int) -> Self:
        values = asdict(preset.architecture) | asdict(preset.schedule) | {"preset": preset.name, "seed": seed}
        return cls(**{name: values[name] for name in cls.model_fields})

    @classmethod
    def read(cls, path: Path) -> Self:
        """`path` is the file, or the folder that `moodwatch tune` wrote."""
        path = path / SETTINGS_FILE if path.is_dir() else path
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except ValidationError as error:
            raise InputError(path, describe_invalid(error.errors())) from None
        except UnicodeDecodeError:
            raise InputError(path, "is not UTF-8 text") from None

    def applied_to(self, preset: BdNetPreset | None = None) -> BdNetPreset:
        preset = preset or PRESETS[self.preset]
        return replace(
            preset,
            architecture=replace(preset.architecture, **self.model_dump(include={"dropout", *WIDTHS})),
            schedule=replace(
                preset.schedule, learning_rate=self.learning_rate, weight_decay=self.weight_decay
            ),
        )


def choose_preset(
    name: str | None = None,
    seed: int | None = None,
    tuned: str | PathLike[str] | None = None,
    text_encoder: str | PathLike[str] | None = None,
    diary: bool = True,
    notes: bool = True,
) -> tuple[BdNetPreset, int]:
    """The preset and the seed that these options of `train` come to."""
    if name not in (None, *PRESETS):
        raise MoodwatchError(f"preset must be one of {', '.join(PRESETS)}; got {name!r}")
    preset = PRESETS[name or "compact"]
    if tuned:
        found = TunedSettings.read(Path(tuned))
        if name not in (None, found.preset) or seed not in (None, found.seed):
            raise MoodwatchError(f"{tuned} holds only for --preset {found.preset} and --seed {found.seed}")
        preset, seed = found.applied_to(), found.seed
    if text_encoder:
        preset = replace(preset, text_encoder=encoder_name(text_encoder))
    wanted = {"diary": diary, "notes": notes}
    branches = tuple(branch for branch in preset.architecture.branches if wanted.get(branch, True))
    return preset.with_architecture(branches=branches), seed or 0


def make_job(
    study: Study, out: Path, preset: BdNetPreset, seed: int, epochs: int | None, on_progress: Progress
) -> "BdNetJob":
    require_extra("models")
    require_episodes(study)  # before the seconds that torch takes to load
    from moodwatch.experiments.bdnet.dataset import BdNetJob

    return BdNetJob(study, out, replace(preset, schedule=preset.schedule.lasting(epochs)), seed, on_progress)


def train(
    study: StudySource,
    out: str | PathLike[str],
    *,
    preset: str | None = None,
    seed: int | None = None,
    tuned: str | PathLike[str] | None = None,
    false_alerts: float = 2,
    coverage: float = 0.95,
    paper_thresholds: bool = False,
    text_encoder: str | PathLike[str] | None = None,
    diary: bool = True,
    notes: bool = True,
    epochs: int | None = None,
    timezone: str | None = None,
    on_progress: Progress | None = None,
) -> "BdNetScorer":
    """Train and calibrate BD-Net on a study, and write its bundle. If it is stopped, the same call goes on.

    Parameters
    ----------
    study
        A study with episodes: its folder, its data frames by name, or what `read_study` gave.
    out
        The bundle's folder. It must be new or empty, or hold an earlier BD-Net bundle.
    preset
        "compact", the default, trains on a CPU. "paper" needs a GPU.
    seed
        Sets the split and the first weights. The default is 0, or that of `tuned`.
    tuned
        The folder that `moodwatch tune` wrote.
    false_alerts
        The budget of false alerts a patient-year, to which the alert threshold is fitted.
    coverage
        The share of days not to abstain on, from 0 to 1.
    paper_thresholds
        Alert at a risk of 0.55 and abstain at 0.45 nats, and fit neither.
    text_encoder
        A Hugging Face name or a folder, in place of the preset's.
    diary, notes
        Whether to use self-reports, ratings and daily measures, and whether to use clinical notes.
    epochs
        Train for at most this many, as for a quick trial.
    timezone
        For patients who have none, in a study that is not read yet. The default is UTC.
    on_progress
        Is called with the name of a stage, and the share of that stage that has just been done.

    Returns
    -------
    Model
        As `load_model(out)` gives it. `manifest.held_out` has its figures on the test patients.

    Examples
    --------
    >>> import tempfile
    >>> import moodwatch
    >>> study = moodwatch.simulate(patients=14, weeks=26, seed=49)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     model = moodwatch.train(study, out, notes=False, epochs=1)
    >>> model.info.risk_scale, model.info.trained_on_simulated
    ('probability', True)
    """
    try:
        numbers = _Numbers(seed=seed, false_alerts=false_alerts, coverage=coverage, epochs=epochs)
    except ValidationError as error:
        raise MoodwatchError(describe_invalid(error.errors())) from None
    chosen, seed = choose_preset(preset, numbers.seed, tuned, text_encoder, diary, notes)
    chosen = replace(
        chosen,
        coverage=numbers.coverage,
        false_alerts_per_year=numbers.false_alerts,
        paper_thresholds=paper_thresholds,
    )
    folder = output_folder(out)
    job = make_job(as_study(study, timezone), folder, chosen, seed, numbers.epochs, on_progress or unheard)
    from moodwatch.experiments.bdnet.trainer import train_bdnet
    from moodwatch.models.bdnet import BdNetScorer

    train_bdnet(job)
    return BdNetScorer.load(job.out)
