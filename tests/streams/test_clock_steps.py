"""Running servers whose machine's clock is stepped."""

from datetime import timedelta

import pytest

from moodwatch.events import SYSTEM, SelfReport
from moodwatch.store.data import read_alerts, read_chunks, read_records, read_scores
from moodwatch.times import MAX_TIME_US, MINUTE_US, SECOND_US, floor_to, from_us, to_us, wall_clock_us
from moodwatch_services.cli.options import send
from moodwatch_streams.stoppages import role_marks_us
from tests.servers.clocks import SteppedClock
from tests.servers.kafka import LocalKafka
from tests.servers.system import System
from tests.timelines import chunks

pytestmark = pytest.mark.slow
MONTH_S = 30 * 24 * 3600
WORKERS = ("cleaner", "recorder", "scorer", "alerter")


@pytest.fixture
def clock(tmp_path):
    return SteppedClock(tmp_path)


@pytest.fixture(params=["embedded", "deployed"])
def site(request, clock):
    if request.param == "embedded":
        system = System()
    else:
        system = System.deployed(*map(request.getfixturevalue, ("kafka", "timescale")))
    with system:
        system.variables = clock.environment
        yield system


def start(system):
    """With one patient, who has samples, and whose next score is half a day away."""
    system.values["score_time"] = (from_us(wall_clock_us()) + timedelta(hours=12)).strftime("%H:%M")
    server = system.serve(*WORKERS)
    send(
        [known.event for known in chunks(floor_to(wall_clock_us(), MINUTE_US) - 2 * MINUTE_US, 60)],
        system.settings,
    )
    wait_for_scorer(system)
    return server


def wait_for_scorer(system, ahead_s=0):
    """Until it has come to what the time really is, plus `ahead_s`, and no further."""
    due_us = wall_clock_us() + ahead_s * SECOND_US
    system.wait_for(lambda: 0 <= system.read(role_marks_us)["scorer"] - due_us < 5 * MINUTE_US, "the scorer")


def wait_for_report(system, words):
    def reported():
        return [a for a in system.read(read_alerts, SYSTEM) if a.pages and words in " ".join(a.reasons)]

    return system.wait_for(reported, f"an alert that says {words!r}")


def assert_unharmed(system):
    send([report := SelfReport(patient_id="p1", time=from_us(wall_clock_us()), mood=50)], system.settings)
    wait_for_scorer(system)
    known = system.read(read_records, "p1", MAX_TIME_US)[-1]
    assert (known.event, abs(known.known_at_us - to_us(report.time)) < 2 * MINUTE_US) == (report, True)
    assert len(system.read(read_chunks, "p1", 0, MAX_TIME_US)) == 6
    assert system.read(read_scores, "p1") == []


def test_a_step_either_way_is_reported_and_changes_nothing(site, clock):
    start(site)
    for ahead_s, words in ((MONTH_S, "stepped 30 days ahead"), (-MONTH_S, "stepped 60 days back")):
        clock.set_ahead_s(ahead_s)
        wait_for_report(site, words)
        assert_unharmed(site)
        assert words in site.log

    assert "the store's time is 30 days ahead" in site.run("doctor", check=False).stdout
    clock.set_ahead_s(0)
    wait_for_report(site, "stepped 30 days ahead")
    assert "Check NTP" in site.run("doctor", check=False).stdout
    assert len(site.read(read_alerts, SYSTEM)) == 1


def test_a_start_with_a_clock_that_is_behind_goes_on_from_the_stores_time(site, clock):
    site.kill(start(site))
    clock.set_ahead_s(-MONTH_S)
    site.serve(*WORKERS)
    wait_for_report(site, "clock is 30 days back")

    clock.set_ahead_s(0)
    assert_unharmed(site)


def test_embedded_a_start_with_a_clock_that_is_ahead_is_undone_when_that_is_put_right(clock):
    with System() as system:
        system.variables = clock.environment
        system.kill(start(system))
        clock.set_ahead_s(MONTH_S)
        system.serve(*WORKERS)
        wait_for_report(system, "nothing ran from")
        system.wait_for(lambda: len(system.read(read_scores, "p1")) == 30, "the scores of the seeming outage")

        clock.set_ahead_s(0)
        wait_for_report(system, "Scores withdrawn: 30.")
        assert_unharmed(system)


def test_a_command_that_dates_a_change_is_refused_during_a_step(site, clock):
    start(site)
    for ahead_s, words in ((MONTH_S, "30 days ahead"), (-MONTH_S, "30 days back")):
        clock.set_ahead_s(ahead_s)
        for command in (("patient", "pause", "p1"), ("model", "use", "detector")):
            assert f"this machine's clock is {words}" in site.run(*command, check=False).stderr
    assert site.read(read_records, "p1", MAX_TIME_US) == []


def test_what_a_command_dated_ahead_while_nothing_ran_counts_from_the_next_start(clock):
    with System() as system:
        system.variables = clock.environment
        system.kill(start(system))
        clock.set_ahead_s(MONTH_S)
        system.run("patient", "enroll", "p2", "--timezone", "UTC")
        clock.set_ahead_s(0)
        system.serve(*WORKERS)

        def known_by_now():
            return system.read(read_records, "p2", wall_clock_us(), ["enrollment"])

        assert to_us(system.wait_for(known_by_now, "the enrollment")[0].event.time) <= wall_clock_us()


def test_deployed_a_brokers_step_is_ridden_out_and_a_whole_sites_can_be_reset(timescale, clock):
    broker = LocalKafka(**{"log.retention.check.interval.ms": 10**9})
    broker.environment = clock.environment
    with broker, System.deployed(broker.brokers, timescale) as system:
        server = start(system)
        for ahead_s, words in ((MONTH_S, "30 days ahead of"), (-MONTH_S, "30 days behind")):
            clock.set_ahead_s(ahead_s)
            wait_for_report(system, f"Kafka's clock is {words}")
            assert_unharmed(system)

        # Started afresh on a wrong clock that the broker shares, it cannot know.
        system.kill(server)
        clock.set_ahead_s(MONTH_S)
        system.variables = clock.environment
        server = system.serve(*WORKERS)
        wait_for_report(system, "nothing ran from")
        system.wait_for(lambda: len(system.read(read_scores, "p1")) == 30, "the scores of the seeming outage")
        clock.set_ahead_s(0)
        wait_for_report(system, "moodwatch clock reset")
        system.variables = {}
        assert "stop every process first" in system.run("clock", "reset", "--yes", check=False).stderr

        system.kill(server)
        assert "withdrew 30 scores" in system.run("clock", "reset", "--yes").stdout
        system.serve(*WORKERS)
        assert_unharmed(system)
