"""Erasing a patient closes their pages."""

import pytest
from fhirclient.models.bundle import Bundle
from sqlalchemy import select

from moodwatch.store import holds_patient, metadata
from moodwatch.store.care import remove_route
from moodwatch.store.erasure import erase_patient
from moodwatch.times import HOUR_US, wall_clock_us
from moodwatch_services.pager import PagerSettings
from moodwatch_services.pager.deliveries import claim, settle
from moodwatch_services.pager.messages import Reply
from tests.servers.site import NOWHERE, PATIENT

RECORD = {"kinds": ["onset"], "identifier_system": "urn:mrn"}


def erase(site):
    site.run(erase_patient, PATIENT, wall_clock_us())


def rows_left(site):
    tables = (table for table in metadata.tables.values() if "patient_id" in table.columns)
    return site.run(lambda db: [row for table in tables for row in db.execute(select(table))])


def test_every_destination_is_told_though_it_and_the_pager_were_down(either_site, receiver):
    site, hook, duty, record = either_site, receiver(), receiver(), receiver()
    site.route("hook", "webhook", hook.url)
    site.route("duty", "pagerduty", duty.url)
    site.route("record", "fhir", record.url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: [one.state for one in site.deliveries] == ["sent"] * 3)
    erase(site)
    assert PATIENT not in str(rows_left(site))
    assert len(site.turn(wall_clock_us(), Reply("failed", "HTTP 500"))) == 3
    with site.pager():
        site.wait_for(lambda: not rows_left(site))

    opened, resolved = (one.json for one in hook.received)
    assert (resolved["type"], resolved["data"]) == ("alert.resolved", opened["data"])
    trigger, resolve = (one.json for one in duty.received)
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])
    put, patch = (Bundle(one.json, strict=True).entry[0] for one in record.received)
    assert (patch.request.method, patch.request.url) == ("PATCH", put.request.url)
    assert patch.resource.parameter[0].part[2].valueCode == "inactive"
    assert PATIENT.encode() not in record.received[1].body


@pytest.mark.parametrize("pager_dies", [False, True])
def test_the_resolve_does_not_overtake_a_page_that_is_on_its_way(either_site, pager_dies):
    site = either_site
    site.route("hook", "webhook", NOWHERE)
    site.score(0, 0.6)
    alert_id = site.alert.alert_id
    [batch] = claim(site.store, PagerSettings(), (), wall_clock_us())
    erase(site)
    assert (site.turn(wall_clock_us()), alert_id in str(rows_left(site))) == ([], False)
    if not pager_dies:
        batch.replies[0] = Reply("sent")
        settle(site.store, [batch], wall_clock_us())
    assert site.turn(wall_clock_us() + pager_dies * HOUR_US) == [("hook", "resolve")]
    assert (rows_left(site), site.run(holds_patient, PATIENT)) == ([], False)


def test_only_what_may_still_be_open_is_closed(site):
    for name in ("told", "refusing", "gone"):
        site.route(name, "webhook", NOWHERE)
    site.route("mail", "apprise", "json://127.0.0.1:1")
    for day, risk in enumerate((0.6, 0.9)):  # the second round closes the first
        site.score(day, risk)
        for _ in range(2):
            site.turn(wall_clock_us(), refusing=Reply("refused", "HTTP 400"))
    erase(site)
    site.run(remove_route, "gone")
    assert [site.turn(wall_clock_us()) for _ in range(2)] == [[("told", "resolve")], []]
    assert rows_left(site) == []


def test_a_record_that_cannot_patch_refuses_only_that(site, receiver):
    site.route("record", "fhir", receiver(usual=405).url, **RECORD)
    site.score(0, 0.6)
    site.turn(wall_clock_us())
    erase(site)
    assert site.metric("undelivered_alerts") == 1
    with site.pager():
        site.wait_for(lambda: site.metric("route_refused"))
    assert site.metric("route_down") == 0
