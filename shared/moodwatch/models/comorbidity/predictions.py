"""A study's admissions, scored, as a table."""

from collections import Counter
from pathlib import Path

from moodwatch.io import csv_table
from moodwatch.models.comorbidity.cohort import Cohort
from moodwatch.models.comorbidity.model import ComorbidityModel


def write_predictions(predictor: ComorbidityModel, cohort: Cohort, path: Path) -> Counter[str]:
    """Returns how many admissions have each status."""
    manifest, counts = predictor.manifest, Counter[str]()
    origin, fitted_on = manifest.provenance, manifest.provenance.fitted_on
    columns = [
        *("patient_id", "admission_id", "status", "predicted", *(f"p_{name}" for name in manifest.classes)),
        *("sigma", "codes", "unknown_codes", "seen_in_training", "trained_on_simulated"),
    ]
    ids = cohort.table[["patient_id", "admission_id"]].itertuples(index=False, name=None)
    path.parent.mkdir(parents=True, exist_ok=True)
    with csv_table(path, columns) as write:
        for (patient_id, admission_id), answer in zip(
            ids, predictor.answers(cohort.holds, cohort.codes), strict=True
        ):
            counts[answer.status] += 1
            row = {
                **vars(answer),
                **{f"p_{name}": share for name, share in (answer.probabilities or {}).items()},
                "patient_id": patient_id,
                "admission_id": admission_id,
                "codes": "; ".join(manifest.nodes[node].code for node in answer.nodes),
                "seen_in_training": patient_id in fitted_on,
                "trained_on_simulated": origin.simulated,
            }
            write([row])
    return counts
