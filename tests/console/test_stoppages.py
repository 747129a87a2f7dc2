"""When alerts cannot be made or delivered, every page says so, even if only the console is alive."""

import pytest

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM, TOPICS, Known, SelfReport
from moodwatch.pipeline import report_faults
from moodwatch.store.care import Condition, write_condition
from moodwatch.store.data import Progress, write_progress, write_records
from moodwatch.times import MINUTE_US, from_us, wall_clock_us
from tests.servers.site import Site

PAGES = ("/", "/patients", "/programme", "/patient?id=p1")


@pytest.fixture
def ward(either_clinic):
    either_clinic.enroll("p1")
    either_clinic.score("p1", onset_risk=0.01)
    (site := Site(either_clinic.store)).route("ward", "webhook", "http://127.0.0.1:9/pages")
    site.run(write_condition, "ward", Condition(last_sent_us=wall_clock_us()))
    return either_clinic


def pages_after(ward, stopped=None):
    with ward.store.begin() as db:
        for topic in (*TOPICS, "pager"):
            write_progress(
                db, topic, 0, Progress(through_us=wall_clock_us() - 4 * MINUTE_US * (topic == stopped))
            )
    return [ward.client("nora").get(path).text for path in PAGES]


def test_while_all_run_no_page_warns(ward):
    pages = pages_after(ward)
    assert (
        any("notice urgent" in page.partition('id="live"')[2] or "System warnings" in page for page in pages),
        "Working" in pages[2],
    ) == (False, True)


def test_a_stopped_pager_shows_with_no_alert_waiting_and_no_route_is_called_working(ward):
    pages = pages_after(ward, "pager")
    assert all("The pager is not running" in page for page in pages)
    assert ("Working" in pages[2], "Pager stopped" in pages[2]) == (False, True)
    assert ward.client("nora").get("/api/programme").json()["pager_is_stalled"]


def test_a_stopped_scorer_shows_before_any_score_is_late(ward):
    assert all("The scorer has stopped or is behind" in page for page in pages_after(ward, "clock"))


def test_a_fault_that_goes_on_shows_even_after_its_alert_is_resolved(ward):
    with ward.store.begin() as db:
        report_faults(db, [Fault(SYSTEM, "model_not_loaded", "a scorer cannot load <it>")], wall_clock_us())
    nora = ward.client("nora")
    [alert] = nora.get("/api/patient", params={"id": SYSTEM}).json()["alerts"]
    answer = {"alert_id": alert["alert_id"], "outcome": "no_action_needed"}
    assert nora.post("/api/patient/resolve", params={"id": SYSTEM}, json=answer).is_success

    assert all("A scorer cannot load &lt;it&gt;" in page for page in pages_after(ward))


def test_a_patient_whose_records_cannot_be_read_still_has_a_page_on_which_to_answer(ward):
    alert = ward.at_risk("damaged")
    report = SelfReport(patient_id="damaged", time=from_us(wall_clock_us()))
    with ward.store.begin() as db:
        write_records(db, [Known(report.model_copy(update={"mood": 777.0}), wall_clock_us())])

    page = ward.client("nora").get("/patient?id=damaged")
    assert (page.status_code, "data cannot be read" in page.text, alert.alert_id in page.text) == (
        200,
        True,
        True,
    )
