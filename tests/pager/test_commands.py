import shlex

import pytest
from standardwebhooks import Webhook
from typer.testing import CliRunner

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import route, team


@pytest.fixture
def run(site, tmp_path):
    def invoke(line, typed=None):
        command, *arguments = [*shlex.split(line), "--data", str(tmp_path / "data")]
        app = {"route": route.app, "team": team.app}[command]
        result = CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return invoke


def test_a_route_is_added_tried_and_listed_without_its_secrets(run, receiver):
    hook = receiver(500)
    assert "no fallback route" in run("route list").stderr
    secret = run("route add hook webhook --fallback --internal", f"{hook.url}/t0ken\n").stdout.strip()
    with pytest.raises(MoodwatchError, match="did not get through to hook: HTTP 500"):
        run("route test hook")
    run("route test hook")

    page = Webhook(secret).verify(hook.accepted[0].body, hook.accepted[0].headers)["data"]
    assert (page["pseudonym"], page["link"]) == ("TEST (no patient)", "http://127.0.0.1:8000/")
    listed = run("route list").output
    assert "hook   webhook  fallback" in listed
    assert "t0ken" not in listed
    assert secret not in listed
    assert "Waiting for it: 0" in run("route retry hook").output
    assert "is in no team" in run(f"route add own webhook --member anna --internal --url {hook.url}").stderr
    run("route remove own")
    run("route remove hook")
    assert "webhook" not in run("route list").output


def test_a_team_keeps_what_is_not_given_anew(run):
    run("team add north --member ana --member ben --hours 'Mon-Wed, sat 8:00-17:00' --timezone Europe/Oslo")
    run("team add north --escalate-after-min 20")
    run("route add ana-mail apprise --member ana --url mailtos://ana:pw@example.org")
    assert "Not enrolled so far" in run("team assign north p1").stderr

    row = " ".join(run("team list").stdout.splitlines()[1].split())
    assert row == "north 1 mon,tue,wed,sat 08:00-17:00 Europe/Oslo 20 min ana, ben (no route)"
    with pytest.raises(MoodwatchError, match="still has patients"):
        run("team remove north")
    run("team unassign p1")
    run("team remove north")


def test_a_mistake_is_named_and_its_secret_is_not(run):
    url = "--url https://example.org/t0ken"
    for line, cause in {
        f"route add r webhook {url}": "say whose route",
        f"route add r webhook --team south {url}": "no team named 'south'",
        f"route add r webhook --all --secret t0ken {url}": "whsec_",
        f"route add r pagerduty --all --secret t0ken {url}": "32 letters",
        f"route add r fhir --all {url}": "--identifier-system",
        f"route add 'a/b' webhook --all {url}": "name: ",
        "route add r apprise --all --url nothing://t0ken": "Apprise cannot use",
        "route add r apprise --all --url json://example.org/t0ken": "without TLS",
        "route retry r": "no route named 'r'",
        "team add t --hours '9 to 5'": "must look like",
        "team add t --hours 'mon 09:00-17:00'": "need --timezone",
        "team add t --timezone Oslo": "not an IANA time zone",
    }.items():
        with pytest.raises(MoodwatchError, match=cause) as raised:
            run(line)
        assert "t0ken" not in str(raised.value)


def test_without_apprise_the_extra_is_named(run, monkeypatch):
    monkeypatch.setattr("moodwatch.errors.has_extra", lambda _: False)
    with pytest.raises(MoodwatchError, match="the chat extra"):
        run("route add r apprise --all --url mailtos://ana:pw@example.org")
