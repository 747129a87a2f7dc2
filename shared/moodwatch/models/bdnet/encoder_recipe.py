"""What an encoder learned from. Only a folder that holds this record is a BD-BERT."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from moodwatch.errors import InputError
from moodwatch.models.bundles import Part

RECIPE_FILE = "bdbert.json"

Task = Literal["mood_state", "next_severity", "adherence"]


class Losses(Part):
    """On patients who taught the encoder nothing and chose none of its epochs."""

    before: float
    after: float
    examples: int


class EncoderRecipe(Part):
    format_version: Literal[1] = 1
    base: str
    preset: str
    study: str  # the folder's name, without its path
    seed: int
    simulated: bool  # true if any patient is
    patients: list[str]  # whose notes it learned from or chose its epochs on, its base's included
    notes: int
    added_words: int
    head_was_new: bool  # the base had no masked-language head, so one was fitted before `before`
    masked_language: Losses
    tasks: dict[Task, Losses]
    tasks_left_out: dict[Task, str]  # with the reason


def recipe_of(encoder: str) -> EncoderRecipe | None:
    """None for a stock encoder."""
    path = Path(encoder, RECIPE_FILE)
    if not path.is_file():
        return None
    try:
        return EncoderRecipe.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(path, "is damaged, or was written by a later release") from None
