"""Whether BD-BERT's pre-training lowers the masked-language loss on real notes that it has not seen.

The notes are MTSamples': every psychiatric one, and a sample of the rest. Each counts as one patient's.
The base has a trained head of its own, so the fall is not that of a head that started at random.
"""

import json
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from support.real_data import transcriptions

from moodwatch.experiments.bdbert import PRESETS, adapt
from moodwatch.experiments.bdbert.corpus import Corpus, LabelledNote
from moodwatch.privacy import redact

BASE = "google/bert_uncased_L-2_H-128_A-2"
OTHER_NOTES = 300


def measure(texts: list[str]) -> dict[str, float]:
    corpus = Corpus.of(
        {f"{at:04}": [LabelledNote(redact(text), {})] for at, text in enumerate(texts)}, seed=0
    )
    with TemporaryDirectory() as out:
        preset = replace(PRESETS["compact"], base=BASE)
        recipe = adapt(corpus, Path(out), preset, study="mtsamples", simulated=False)
    return {
        "training_notes": recipe.notes,
        "added_words": recipe.added_words,
        "hidden_words": recipe.masked_language.examples,
        "loss_before": round(recipe.masked_language.before, 3),
        "loss_after": round(recipe.masked_language.after, 3),
    }


def main() -> None:
    began_s = time.perf_counter()
    psychiatric = transcriptions("psychiatry.csv")
    others = sorted(set(transcriptions("mtsamples.csv.gz")) - set(psychiatric))
    sample = [others[index] for index in np.random.default_rng(0).permutation(len(others))[:OTHER_NOTES]]
    results = {"psychiatry": measure(psychiatric), "all_specialties": measure(psychiatric + sample)}
    print(json.dumps({**results, "wall_s": round(time.perf_counter() - began_s)}))


if __name__ == "__main__":
    main()
