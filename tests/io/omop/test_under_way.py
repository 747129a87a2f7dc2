"""Ends that the CDM only makes up, and conditions that the patient does not have."""

import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from moodwatch.io.omop import import_omop, open_source
from moodwatch_services.cli.main import app
from tests.io.omop.site import load_cdm
from tests.servers.timescale import new_database

EXTRACTED = "2024-06-30"
OPEN = ""
# Each is one person: their visit's kind, start, end, type and destination; their conditions' starts, ends,
# status concepts and status texts; and the start and end of each episode that should come of them.
CASES = {
    "still a patient": ("9201,2024-06-20,2024-06-29,32220,", ["2024-06-20,,,"], [("2024-06-20", OPEN)]),
    "still a patient after months, with the stay's end copied": (
        "9201,2024-01-05,2024-06-29,32220,",
        ["2024-01-05,2024-06-29,,"],
        [("2024-01-05", OPEN)],
    ),
    "still a patient by destination": (
        "9201,2024-06-01,2024-06-29,32817,32220",
        ["2024-06-01,,,"],
        [("2024-06-01", OPEN)],
    ),
    "still in the emergency room": (
        "9203,2024-06-29,2024-06-29,32220,",
        ["2024-06-29,2024-06-29,,"],
        [("2024-06-29", OPEN)],
    ),
    "unmarked": (f"9201,2024-06-01,{EXTRACTED},32817,0", ["2024-06-01,,,"], [("2024-06-01", OPEN)]),
    "no end": ("9201,2024-01-05,,32817,", ["2024-01-05,,,"], [("2024-01-05", OPEN)]),
    "placeholder": ("9201,2024-01-05,2099-12-31,32817,", ["2024-01-05,2099-12-31,,"], [("2024-01-05", OPEN)]),
    "moved on the day of the extraction": (
        f"9201,2024-06-01,{EXTRACTED},32817,8863",
        ["2024-06-01,,,"],
        [("2024-06-01", EXTRACTED)],
    ),
    "recovered on the ward": (
        "9201,2024-05-01,2024-06-29,32220,",
        ["2024-05-01,2024-06-10,,"],
        [("2024-05-01", "2024-06-10")],
    ),
    "one date": (None, ["2024-06-25,2024-06-25,,"], [("2024-06-25", OPEN)]),
    "one date in a stay": (
        "9201,2024-06-01,2024-06-20,32817,",
        ["2024-06-01,2024-06-01,32902,"],
        [("2024-06-01", "2024-06-20")],
    ),
    "one date long ago": (None, ["2020-02-02,2020-02-02,,"], [("2020-02-02", "2020-02-02")]),
    "ends with the extraction": (None, [f"2024-02-01,{EXTRACTED},,"], [("2024-02-01", OPEN)]),
    "left on the problem list years ago": (
        None,
        [f"2015-02-01,{EXTRACTED},,", "2024-06-13,,,"],
        [("2015-02-01", "2015-02-01"), ("2024-06-13", OPEN)],
    ),
    "coded again months into a stay with no end": (
        "9201,2024-01-05,,32220,",
        ["2024-01-05,,,", "2024-04-20,,,"],
        [("2024-01-05", OPEN)],
    ),
    "resolved months after a placeholder": (
        None,
        ["2024-01-05,2099-12-31,,", "2024-04-20,,32906,"],
        [("2024-01-05", "2024-04-20")],
    ),
    "ends with the stays that are marked": (
        None,
        ["2024-05-01,2024-06-29,,"],
        [("2024-05-01", "2024-06-29")],
    ),
    "placeholder without a stay": (None, ["2024-02-01,2099-12-31,,"], [("2024-02-01", OPEN)]),
    "excluded by its concept's name": ("9201,2024-06-01,2024-06-05,32817,", ["2024-06-01,,2000000001,"], []),
    "ruled out by its text": (None, ["2024-06-01,,32902,Ruled Out"], []),
    "preliminary": (None, ["2024-06-01,,32899,"], []),
    "to be diagnosed": (None, ["2024-06-01,,32892,"], []),
    "history": ("9201,2024-06-01,2024-06-05,32817,", ["2024-06-01,,4188893,"], []),
    "resolved at no known time": (None, ["2024-06-01,2024-06-01,32906,"], []),
    "resolved with an end": (None, ["2024-05-01,2024-06-01,32906,"], [("2024-05-01", "2024-06-01")]),
    "resolved later": (None, ["2024-06-01,,,", "2024-06-20,,32906,"], [("2024-06-01", "2024-06-20")]),
    "confirmed later": (None, ["2024-06-01,,32899,", "2024-06-03,,32893,"], [("2024-06-03", OPEN)]),
    "a status that nobody explains": (None, ["2024-06-01,,2000000002,unresolved"], [("2024-06-01", OPEN)]),
}
PERSON = {case: str(number) for number, case in enumerate(CASES, 1)}


def imported(source, out):
    with open_source(str(source)) as opened:
        import_omop(opened, out)
    return {file.stem: pd.read_csv(file, dtype=str, keep_default_na=False) for file in out.rglob("*.csv")}


@pytest.fixture(scope="module")
def cdm(tmp_path_factory):
    tables = {
        "person": ["person_id", *PERSON.values()],
        "cdm_source": ["cdm_source_name,source_release_date,cdm_release_date", f"clinic,{EXTRACTED},"],
        "concept": ["concept_id,concept_name,vocabulary_id,concept_code", "2000000001,Excluded,Local,A"],
        "visit_occurrence": [
            "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,"
            "visit_type_concept_id,discharged_to_concept_id"
        ],
        "condition_occurrence": [
            "visit_occurrence_id,person_id,condition_concept_id,condition_source_value,condition_start_date,"
            "condition_end_date,condition_status_concept_id,condition_status_source_value"
        ],
    }
    for person, (visit, conditions, _) in zip(PERSON.values(), CASES.values(), strict=True):
        tables["visit_occurrence"] += [f"{person},{person},{visit}"] if visit else []
        tables["condition_occurrence"] += [f"{person},{person},0,F31.2,{own}" for own in conditions]
    folder = tmp_path_factory.mktemp("cdm")
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture(scope="module")
def study(cdm, tmp_path_factory):
    return imported(cdm, tmp_path_factory.mktemp("study"))


@pytest.mark.parametrize("case", CASES)
def test_episodes(study, case):
    own = study["episodes"][study["episodes"]["patient_id"] == PERSON[case]]
    assert list(zip(own["start"].str[:10], own["end"].str[:10], strict=True)) == CASES[case][2]


def test_an_ongoing_stay_has_no_discharge_and_its_episode_is_known_from_its_code(study):
    stays, episodes = (study[name].set_index("patient_id") for name in ("admissions", "episodes"))
    assert stays.loc[[PERSON["still a patient"], PERSON["unmarked"]], "discharged"].tolist() == ["", ""]
    assert episodes.loc[PERSON["still a patient"], "known_at"] == "2024-06-20T23:59:59"


def test_an_excluded_code_is_no_diagnosis_and_every_such_decision_is_reported(study):
    diagnosed = set(study["diagnoses"]["admission_id"])
    assert PERSON["history"] in diagnosed
    assert PERSON["excluded by its concept's name"] not in diagnosed
    remarks = study["unmapped"]
    assert remarks[remarks["reason"].str.contains("excluded")]["rows"].tolist() == ["5"]
    assert remarks[remarks["reason"].str.contains("status is not in")]["value"].tolist() == ["2000000002"]


def test_without_cdm_source_marked_stays_tell_and_the_command_says_what_it_cannot_know(cdm, tmp_path):
    source = shutil.copytree(cdm, tmp_path / "cdm", ignore=shutil.ignore_patterns("cdm_source.csv"))
    said = CliRunner().invoke(app, ["import", "omop", str(source), "--out", str(tmp_path / "study")]).output

    episodes = pd.read_csv(tmp_path / "study/episodes.csv", dtype=str).set_index("patient_id")
    still_ill = [person for case, person in PERSON.items() if "still" in case or "are marked" in case]
    assert episodes.loc[still_ill, "end"].isna().all()
    assert episodes.loc[PERSON["unmarked"], "end"].startswith(EXTRACTED)
    assert "may pass for a discharge" in " ".join(said.split())


def test_postgresql_gives_the_same(cdm, study, timescale, tmp_path):
    load_cdm(url := new_database(timescale), cdm, "cdm")
    found = imported(url, tmp_path)
    assert {name: table.to_csv() for name, table in found.items()} == {
        name: table.to_csv() for name, table in study.items()
    }
    assert found["episodes"].set_index("patient_id").loc[PERSON["unmarked"], "end"] == OPEN
