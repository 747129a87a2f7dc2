"""The folder of other people's data, which may not be redistributed."""

import json
import os
import sys
from pathlib import Path

import pandas as pd


def real_data() -> Path:
    """Without it, the benchmark says so and ends."""
    if not (data := os.environ.get("MOODWATCH_TEST_DATA")):
        print(json.dumps({"skipped": "MOODWATCH_TEST_DATA does not name a folder of real recordings"}))
        sys.exit()
    return Path(data)


def transcriptions(file: str) -> list[str]:
    """The different notes of an MTSamples file, collected by Tara Boyle from mtsamples.com."""
    texts = pd.read_csv(real_data() / "clinical" / "mtsamples" / file)["transcription"]
    return sorted(set(texts.dropna().str.strip()) - {""})
