"""Depresjon's actigraphy (Garcia-Ceja et al. 2018), cleaned and cut to the days that it declares."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from moodwatch.epochs import Epochs
from moodwatch.experiments.validation.depresjon import ZONE, read_people

__all__ = ["ZONE", "people"]


def people() -> Iterator[tuple[str, Epochs]]:
    """Each person's name and dense grid. Without the data, the benchmark says so and ends."""
    if not (data := os.environ.get("MOODWATCH_TEST_DATA")):
        print(json.dumps({"skipped": "MOODWATCH_TEST_DATA does not name a folder of real recordings"}))
        sys.exit()
    return ((person.name, person.epochs) for person in read_people(Path(data, "actigraphy", "depresjon")))
