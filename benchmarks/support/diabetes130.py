"""Diabetes-130 (Clore et al. 2014) as a study. Its arguments are diabetic_data.csv and a new folder."""

import sys
from pathlib import Path

import pandas as pd

LABEL = "readmitted_30d"
_DIED_OR_IN_HOSPICE = ("11", "13", "14", "19", "20", "21")  # not at risk of readmission, so unlabelled


def write_diabetes_study(source: Path, folder: Path) -> None:
    """The set has no dates, and so no age or length of stay that a study could hold."""
    stays = pd.read_csv(source, dtype=str, na_values="?", keep_default_na=False)
    stays = stays.rename(
        columns={"patient_nbr": "patient_id", "encounter_id": "admission_id", "gender": "sex"}
    )
    stays[LABEL] = (stays["readmitted"] == "<30").mask(
        stays["discharge_disposition_id"].isin(_DIED_OR_IN_HOSPICE)
    )
    diagnoses = stays.melt("admission_id", ["diag_1", "diag_2", "diag_3"], value_name="code").dropna()
    folder.mkdir(parents=True)
    patients = stays[["patient_id", "sex"]].drop_duplicates("patient_id").assign(timezone="UTC")
    patients.to_csv(folder / "patients.csv", index=False)
    stays[["patient_id", "admission_id", LABEL]].to_csv(folder / "admissions.csv", index=False)
    diagnoses[["admission_id", "code"]].assign(system="icd9").to_csv(folder / "diagnoses.csv", index=False)


if __name__ == "__main__":
    write_diabetes_study(*map(Path, sys.argv[1:]))
