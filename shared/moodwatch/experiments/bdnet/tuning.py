"""The settings that a search may change, and the file in which it leaves the best."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError

from moodwatch.errors import InputError, describe_invalid
from moodwatch.models import Part
from moodwatch.models.bdnet import ATTENTION_HEADS, PRESETS, Preset

SETTINGS_FILE = "settings.json"
WIDTHS = ("tcan_width", "graph_width", "diary_width", "fusion_width")
Width = Annotated[int, Field(ge=ATTENTION_HEADS, le=4096, multiple_of=ATTENTION_HEADS)]


class Tuning(Part):
    preset: Literal["compact", "paper"]
    # Of the split, since another would test on patients who chose these.
    seed: Annotated[int, Field(ge=0, le=2**63)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    weight_decay: Annotated[float, Field(ge=0, le=10)]
    dropout: Annotated[float, Field(ge=0, lt=1)]
    tcan_width: Width
    graph_width: Width
    diary_width: Width
    fusion_width: Width

    @classmethod
    def of(cls, preset: Preset, seed: int) -> Self:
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

    def applied_to(self, preset: Preset | None = None) -> Preset:
        preset = preset or PRESETS[self.preset]
        return replace(
            preset,
            architecture=replace(preset.architecture, **self.model_dump(include={"dropout", *WIDTHS})),
            schedule=replace(
                preset.schedule, learning_rate=self.learning_rate, weight_decay=self.weight_decay
            ),
        )
