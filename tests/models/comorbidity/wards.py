"""Small studies written out by hand, and the commands run in this process."""

import pandas as pd
from typer.testing import CliRunner

import moodwatch
from moodwatch.models.comorbidity import Selection, read_cohort
from moodwatch_services.cli.comorbidity import app


def write_ward(folder, code_sets, patients=None, **columns):
    """Each set is codes between spaces. One that begins with 9: is ICD-9."""
    folder.mkdir(exist_ok=True)
    ids = [f"a{index:04d}" for index in range(len(code_sets))]
    pd.DataFrame({"patient_id": patients or ids, "admission_id": ids, **columns}).to_csv(
        folder / "admissions.csv", index=False
    )
    rows = [
        (admission, code.removeprefix("9:"), "icd9" if code.startswith("9:") else "icd10")
        for admission, codes in zip(ids, code_sets, strict=True)
        for code in codes.split()
    ]
    pd.DataFrame(rows, columns=["admission_id", "code", "system"]).to_csv(
        folder / "diagnoses.csv", index=False
    )
    return folder


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def table(path):
    return pd.read_csv(path, dtype={"code": str, "source": str, "target": str})


def opened(folder):
    study = moodwatch.read_study(folder)
    return read_cohort(study, Selection()), study
