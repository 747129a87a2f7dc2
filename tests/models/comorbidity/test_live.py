from datetime import UTC, datetime

import pytest

from moodwatch.events import Admission
from moodwatch.models.comorbidity import ComorbidityModel
from moodwatch.pipeline import Rules, make_next_estimate
from moodwatch.store import open_embedded
from moodwatch.store.data import latest_estimate
from moodwatch.times import MAX_TIME_US
from tests.console.clinic import MARKUP, Clinic
from tests.models.comorbidity.wards import run, table, write_ward


@pytest.fixture
def clinic(tmp_path):
    clinic = Clinic(open_embedded(tmp_path), open_embedded(tmp_path / "console"))
    clinic.hire()
    clinic.enroll("p1", simulated=True)
    return clinic


def admit(clinic, bundle, codes, admission_id="a1", **fields):
    diagnoses = [{"system": "icd10", "code": code} for code in codes.split()]
    clinic.runner.submit(
        [Admission(patient_id="p1", admission_id=admission_id, diagnoses=diagnoses, **fields)]
    )
    while make_next_estimate(
        clinic.store, "comorbidity", ComorbidityModel.load(bundle), MAX_TIME_US, Rules("live")
    ):
        pass
    with clinic.store.begin() as db:
        return latest_estimate(db, "p1", "comorbidity").details


def test_an_admission_is_scored_as_predict_would_and_again_when_it_gains_codes(
    clinic, comorbidity_bundle, tmp_path
):
    assert admit(clinic, comorbidity_bundle, "")["admissions"][0]["status"] == "abstained"
    details = admit(clinic, comorbidity_bundle, "f411 G47.0 Q90")
    run(
        "predict",
        write_ward(tmp_path / "s", ["I10", "F41 G47"]),
        "--model",
        comorbidity_bundle,
        "--out",
        tmp_path,
    )
    [live], offline = details["admissions"], table(tmp_path / "predictions.csv").iloc[1]
    assert live["probabilities"]["depressive"] == pytest.approx(offline["p_depressive"], abs=2e-6)
    assert (live["status"], live["unknown_codes"]) == (offline["status"], 1)
    assert [code["code"] for code in details["codes"] if code["is_own"]] == ["F41", "G47"]
    assert len({code["community"] for code in details["codes"]}) == 1 < len(details["links"])


def test_the_patient_page_shows_the_newest_admission_and_its_part_of_the_network(clinic, comorbidity_bundle):
    admit(clinic, comorbidity_bundle, "F41 G47", MARKUP)
    admit(clinic, comorbidity_bundle, "Q90", "older", admitted=datetime(2020, 1, 1, tzinfo=UTC))
    with clinic.serving(), clinic.client("nora") as client:
        page = client.get("/patient?id=p1").text
    assert "Other anxiety disorders" in page
    assert "Linked only" in page
    assert "No known code" in page
    assert "&lt;img src=x" in page
    assert "<img src=x" not in page
