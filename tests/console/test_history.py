"""The patient page of someone with a long or an untidy history."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from moodwatch.events import Alert, Episode
from moodwatch.store.access import Account
from moodwatch.store.data import write_alerts
from moodwatch.times import wall_clock_us
from moodwatch_services.console.patient import read_patient
from moodwatch_services.console.rendering import TEMPLATES
from tests.growth import LINEAR, growth
from tests.timelines import at


def test_an_episode_that_nobody_closed_is_shown_as_over_and_blocks_no_new_one(clinic):
    clinic.at_risk("unclosed")
    start = datetime(2019, 1, 1, tzinfo=UTC)
    clinic.runner.submit([Episode(patient_id="unclosed", episode_id="old", start=start, polarity="manic")])
    nora = clinic.client("nora")

    page = nora.get("/patient?id=unclosed").text
    assert "1 Jan 2019 to 30 Jun 2019" in page
    assert "End assumed" in page
    assert "Manic episode from" not in page  # the plot of recent risk shades nothing
    assert 'name="end" value=""' in page

    fields = {"polarity": "depressive", "start": (datetime.now(UTC) - timedelta(days=2)).date().isoformat()}
    assert nora.post("/api/patient/episode?id=unclosed", json=fields).status_code == 200
    assert "Depressive episode from" in nora.get("/patient?id=unclosed").text


def test_resolved_alerts_cost_in_proportion_to_their_number(clinic):
    pages = []

    def prepare(size):
        patient_id = f"alerted {size}"
        common = {"patient_id": patient_id, "kind": "onset", "polarity": "manic", "status": "resolved"}
        common |= {"scorer": "test", "risk_scale": "ranking", "reasons": (), "onset_risk": 0.9}
        with clinic.store.begin() as db:
            write_alerts(db, [Alert(alert_id=str(day), time=at(day), **common) for day in range(size)])
        clinic.enroll(patient_id)
        visitor = SimpleNamespace(account=Account("nora"), csrf_token="")
        patient = read_patient(clinic.store, patient_id, wall_clock_us())
        shown = {"patient": patient, "zone": patient.profile.zone, "refused": None, "visitor": visitor}
        template = TEMPLATES.get_template("patient/alerts.html")
        return lambda: pages.append(template.make_module(shown).past_alerts())

    assert growth(prepare, 50) < LINEAR
    assert pages[-1].count("Give it an outcome") == 1
