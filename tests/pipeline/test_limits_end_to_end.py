"""From a change of a limit, or a rating, to the alert, the page and the replay."""

import pandas as pd

import moodwatch
from moodwatch.alerts import Hours, Team
from moodwatch.events import SYSTEM, Assessment, LimitChange, Profile
from moodwatch.pipeline import change_limit, export_system, stored_patients
from moodwatch.store.care import assign_team, read_deliveries, save_team
from moodwatch.store.data import read_alerts
from moodwatch.times import from_us, wall_clock_us
from tests.servers.receiver import Receiver
from tests.servers.site import Site
from tests.servers.system import System
from tests.timelines import at, at_us

PATIENTS = "usual", "lower", "off"


def limit_alerts(read, patient_id):
    return [(alert.time, alert.limits) for alert in read(read_alerts, patient_id) if alert.limits]


def test_changes_made_live_decide_the_alerts_and_the_export_replays_to_the_same(any_bench, tmp_path):
    bench = any_bench

    def change(patient_id, day, **setting):
        fields = {"patient_id": patient_id, "time": at(day), "limit": "ymrs", "by": "kim", "note": "agreed"}
        bench.read(change_limit, LimitChange(**fields | setting))

    def rate_everybody(day, ymrs):
        bench.submit(
            [Assessment(patient_id=one, time=at(day, 3), ymrs=ymrs) for one in PATIENTS], at_us(day, 3)
        )
        bench.advance(at_us(day, 12))

    bench.submit([Profile(patient_id=one) for one in PATIENTS], at_us(0))
    change(SYSTEM, 1, value=30)
    change("lower", 1, value=15)
    change("off", 1, off=True)
    rate_everybody(2, ymrs=22)
    rate_everybody(3, ymrs=22)
    assert [limit_alerts(bench.read, one) for one in PATIENTS] == [[], [(at(2, 3), ("ymrs",))], []]
    change(SYSTEM, 4)
    rate_everybody(4, ymrs=23)
    assert [len(limit_alerts(bench.read, one)) for one in PATIENTS] == [1, 1, 0]

    bench.read(export_system, bench.read(stored_patients), export := tmp_path / "export")
    moodwatch.replay(export, out=tmp_path / "replay", processes=1)
    for name in ("scores.csv", "alerts.csv"):
        live, replayed = (pd.read_csv(folder / name) for folder in (export / "store", tmp_path / "replay"))
        pd.testing.assert_frame_equal(replayed, live, atol=1e-6)


def test_on_kafka_a_command_changes_a_limit_and_an_item_9_pages_a_team_that_is_off_duty(kafka, timescale):
    now = from_us(wall_clock_us())
    another_day = Hours(weekdays=[(now.weekday() + 3) % 7], start="08:00", end="16:00")
    with System.deployed(kafka, timescale) as system, Receiver() as team, Receiver() as on_call:
        site = Site(system.store)
        site.run(save_team, Team(name="north", hours=another_day))
        site.run(assign_team, "north", ["p1", "p2"])
        site.route("north", "webhook", team.url, audience="team", recipient="north")
        site.route("on-call", "pagerduty", on_call.url, audience="fallback")
        system.serve("cleaner", "recorder", "scorer", "alerter", "pager")
        system.run("limit", "set", "phq9", 10, "--reason", "a trial", "--by", "ana")

        now = from_us(wall_clock_us())
        system.publish([Assessment(patient_id="p1", time=now, phq9=12, phq9_item9=0)])
        [(_, limits)] = system.wait_for(lambda: limit_alerts(system.read, "p1"), "the limit's alert")
        assert limits == ("phq9",)
        system.publish([Assessment(patient_id="p2", time=now, phq9=3, phq9_item9=1)])
        system.wait_for(lambda: team.accepted and on_call.accepted, "both pages")

        assert [one.json["data"]["urgent"] for one in team.accepted] == [True]
        assert [one.json["payload"]["severity"] for one in on_call.accepted] == ["critical"]
        assert site.run(read_deliveries, "p1") == []


def test_a_rehearsal_follows_the_studys_limits_for_its_site(kafka, timescale, tmp_path):
    (tmp_path / "assessments.csv").write_text("patient_id,time,ymrs\np1,2025-03-03 09:00,12\n")
    (tmp_path / "limit_changes.csv").write_text(
        "patient_id,time,limit,value,by,note\n,2025-01-01,ymrs,10,a,b\n"
    )
    with System.deployed(kafka, timescale, clock="virtual") as system:
        system.serve()
        system.run("publish", tmp_path)
        assert system.wait_for(lambda: limit_alerts(system.read, "p1"), "the alert") == [
            (at(0, 9), ("ymrs",))
        ]
