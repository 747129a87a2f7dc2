"""The console as `moodwatch serve` and the demo start it."""

import asyncio

import httpx

from moodwatch.models import Detector
from moodwatch.store import open_embedded
from moodwatch.times import DAY_US
from moodwatch_services.demo import Story, console as demo_console
from moodwatch_services.demo.streaming import simulate
from tests.servers.system import System


def test_the_console_shares_the_gateways_port():
    with System() as system, httpx.Client(base_url=system.url, timeout=60) as client:
        system.serve("gateway", "console")
        link = system.run("account", "add", "duty", "--coordinator").stdout.strip()

        assert client.post("/v1/self-reports", json={}).headers["WWW-Authenticate"] == "Bearer"
        assert client.post(link, data={"link": link.rpartition("=")[2]}).status_code == 303
        assert "All patients" in client.get("/").text


def test_the_demos_link_leads_to_a_live_alert_of_a_simulated_patient(tmp_path, monkeypatch):
    monkeypatch.setattr(demo_console, "_WANTED", {"onset": 0, "review": 0, "silent": 1})
    patients = simulate(100), simulate(101)
    end_us = patients[0].calendar.start_us + 24 * DAY_US
    console = demo_console.DemoConsole(
        Story(patients, end_us, end_us), Detector(), open_embedded(tmp_path), tmp_path
    )
    client, link = (
        httpx.AsyncClient(transport=httpx.ASGITransport(console.app)),
        console.link("http://localhost"),
    )

    signing_in = client.post(link, data={"link": link.rpartition("=")[2]}, follow_redirects=True)
    worklist = asyncio.run(signing_in).text
    assert all(words in worklist for words in ("Silent device", "Simulated", "Unacknowledged"))
    assert "imported history" not in worklist
