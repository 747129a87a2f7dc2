from concurrent.futures import ThreadPoolExecutor

import pytest
from argon2 import PasswordHasher
from typer.testing import CliRunner

from moodwatch.errors import MoodwatchError
from moodwatch.store.access import Account, add_account, issue_link, resume_session, spend_attempt
from moodwatch.store.access.accounts import (
    ATTEMPTS_PER_ADDRESS,
    ATTEMPTS_PER_NAME,
    IDLE_US,
    LIFETIME_US,
    LINK_LIFETIME_US,
    WINDOW_US,
)
from moodwatch.store.erasure import erase_patient
from moodwatch.times import MINUTE_US, wall_clock_us
from moodwatch_services.cli.main import app
from moodwatch_services.console import hash_password
from tests.console.clinic import Clinic

PASSWORD = "plum tide anvil"


def hired(clinic, name):
    cheap = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    with clinic.access_store.begin() as db:
        add_account(db, Account(name, cheap.hash(PASSWORD)))
    return {"name": name, "password": PASSWORD}


def command(clinic, *arguments, **options):
    folder = clinic.store.url.database.rpartition("/")[0]
    return CliRunner().invoke(app, [*arguments, "--data", folder], catch_exceptions=False, **options).stdout


def test_nothing_is_served_without_a_session(clinic):
    stranger = clinic.client(token="made-up")
    for path in ("/", "/patients", "/programme", "/patient?id=p1", "/p/ABCDE-FGHJK", "/password"):
        assert stranger.get(path).headers["Location"].startswith("/sign-in")
    for path in ("worklist", "patients", "programme", "patient?id=p1", "session"):
        assert stranger.get(f"/api/{path}").status_code == 401
    assert stranger.post("/api/patient/acknowledge?id=p1", json={}).status_code == 401


def test_signing_in_sets_a_safe_cookie_and_signing_out_ends_the_session(either_clinic):
    client = either_clinic.client()
    answer = client.post("/api/sign-in", json=hired(either_clinic, "ada"))
    token = client.cookies["moodwatch"]
    page = client.get("/")

    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert page.headers["Cache-Control"] == "no-store"
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    client.post("/sign-out", data=answer.json())
    assert either_clinic.client(token=token).get("/api/session").status_code == 401
    assert [action for _, action in either_clinic.audited(account="ada")] == [
        "signed in",
        "viewed the worklist",
        "signed out",
    ]


def test_under_tls_the_cookie_is_secure_and_bound_to_the_host(clinic):
    with Clinic(clinic.store, clinic.access_store, is_https=True).serving() as secure:
        answer = secure.client().post("/api/sign-in", json=hired(clinic, "tls"))
    assert answer.headers["Set-Cookie"].startswith("__Host-moodwatch=")
    assert "; Secure" in answer.headers["Set-Cookie"]
    assert "Strict-Transport-Security" in answer.headers


def test_guesses_are_limited_even_in_parallel_and_then_the_right_password_waits_too(either_clinic):
    right = hired(either_clinic, "guessed")

    def guess(_):
        return either_clinic.client().post("/api/sign-in", json=right | {"password": "wrong"}).status_code

    with ThreadPoolExecutor(4) as pool:
        statuses = sorted(pool.map(guess, range(ATTEMPTS_PER_NAME + 3)))
    refusal = either_clinic.client().post("/api/sign-in", json=right)

    assert statuses == [401] * ATTEMPTS_PER_NAME + [429] * 3
    assert (refusal.status_code, 0 < int(refusal.headers["Retry-After"]) <= 900) == (429, True)
    with either_clinic.access_store.begin() as db:
        assert spend_attempt(db, "guessed", None, wall_clock_us() + WINDOW_US) == 0


def test_one_address_cannot_try_name_after_name(clinic):
    with clinic.access_store.begin() as db:
        waits = [
            spend_attempt(db, f"n{n}", "elsewhere", wall_clock_us()) for n in range(ATTEMPTS_PER_ADDRESS + 1)
        ]
    assert [bool(wait) for wait in waits[-2:]] == [False, True]


def test_an_unknown_name_gets_the_same_answer_and_stays_out_of_the_log(clinic):
    wrong = clinic.client().post("/api/sign-in", json=hired(clinic, "known") | {"password": "wrong"})
    unknown = clinic.client().post("/api/sign-in", json={"name": "my secret words", "password": ""})
    assert (unknown.status_code, unknown.json()) == (wrong.status_code, wrong.json())
    assert clinic.audited()[-1] == ("(unknown)", "failed to sign in")


def test_a_session_ends_when_idle_or_old_and_a_refresh_is_no_activity(clinic):
    started_us = wall_clock_us() - IDLE_US + MINUTE_US
    watched, used = (clinic.session("nora", started_us) for _ in range(2))
    assert clinic.client(token=watched).get("/", headers={"Moodwatch-Refresh": "1"}).status_code == 200
    assert clinic.client(token=used).get("/").status_code == 200

    with clinic.access_store.begin() as db:
        assert not resume_session(db, watched, started_us + IDLE_US, is_activity=True)
        times_us = range(started_us + IDLE_US, started_us + LIFETIME_US + 1, IDLE_US // 2)
        alive = [bool(resume_session(db, used, time_us, is_activity=True)) for time_us in times_us]
    assert alive == [True] * (len(alive) - 1) + [False]


def test_an_action_needs_the_sessions_token_and_must_come_from_the_console(clinic):
    fields = {"alert_id": clinic.at_risk("forged").alert_id}
    nora, path = clinic.client("nora"), "/patient/acknowledge?id=forged"
    refused = [
        {"X-CSRF-Token": ""},
        {"X-CSRF-Token": clinic.client("sam").headers["X-CSRF-Token"]},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "null"},
    ]
    assert [nora.post(path, data=fields, headers=headers).status_code for headers in refused] == [403] * 4
    assert nora.post("/sign-in", data={}, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert nora.get("/api/patient?id=forged").json()["alerts"][0]["status"] == "open"
    assert nora.post(path, data=fields, headers={"Origin": clinic.url}).status_code == 303


def test_a_body_is_bounded_and_must_be_readable(clinic):
    client = clinic.client()
    assert client.post("/sign-in", data={"name": "x" * 70_000}).status_code == 413
    assert client.post("/sign-in", content=b"\xff").status_code == 400
    assert client.post("/api/sign-in", json=["name"]).status_code == 400


def test_sign_in_leads_on_only_within_the_console(clinic):
    fields = hired(clinic, "led")
    for destination, expected in {
        "/patient?id=a%2Fb+c": "/patient?id=a%2Fb+c",
        "//elsewhere.invalid": "/",
        "/\\elsewhere.invalid": "/",
        "https://elsewhere.invalid": "/",
    }.items():
        answer = clinic.client().post("/sign-in", params={"next": destination}, data=fields)
        assert answer.headers["Location"] == expected


def test_a_new_account_has_no_password_until_its_owner_chooses_one_by_the_link(clinic):
    path = "/" + command(clinic, "account", "add", "newcomer").strip().split("/", 3)[3]
    client, link = clinic.client(), {"link": path.rpartition("=")[2]}
    assert "no password yet" in command(clinic, "account", "list")

    assert client.get(path).status_code == 200  # a mail scanner does not use it up
    assert client.post(path, data=link).headers["Location"] == "/password"
    assert clinic.client().post(path, data=link).status_code == 401
    chosen = {
        "new": PASSWORD,
        "again": PASSWORD,
        "csrf_token": client.get("/api/session").json()["csrf_token"],
    }
    assert client.post("/password", data=chosen).status_code == 303
    chosen["csrf_token"] = client.get("/api/session").json()["csrf_token"]
    assert client.post("/password", data=chosen).status_code == 401  # from now on it asks for the old one
    assert clinic.client().post("/api/sign-in", json={"name": "newcomer", "password": PASSWORD}).is_success

    command(clinic, "account", "disable", "newcomer")
    assert client.get("/api/session").status_code == 401
    assert clinic.client().post("/api/sign-in", json={"name": "newcomer", "password": PASSWORD}).is_error


def test_a_new_role_or_a_reset_ends_the_accounts_sessions(clinic):
    login = hired(clinic, "moved")
    client = clinic.client("moved")
    command(clinic, "account", "role", "moved", "--coordinator")
    assert client.get("/api/session").status_code == 401
    assert "All patients" in clinic.client("moved").get("/").text

    link = command(clinic, "account", "reset", "moved").strip().rpartition("=")[2]
    assert clinic.client().post("/api/sign-in", json=login).status_code == 401
    assert clinic.client().post("/api/sign-in", json={"link": link}).is_success


def test_a_link_expires(clinic):
    with clinic.access_store.begin() as db:
        link = issue_link(db, "nora", wall_clock_us() - LINK_LIFETIME_US)
    assert clinic.client().post("/sign-in", data={"link": link}).status_code == 401


def test_a_password_comes_from_a_pipe_and_must_not_be_weak(clinic):
    hired(clinic, "piped")
    command(clinic, "account", "password", "piped", input="cafe\u0301 by the lake\n")
    assert (
        clinic.client()
        .post("/api/sign-in", json={"name": "piped", "password": "café by the lake"})
        .is_success
    )
    for weak in ("short", "aaaaaaaaaaaaaaaa", "piped-piped-12"):
        with pytest.raises(MoodwatchError):
            hash_password(weak, "piped")


def test_the_audit_log_is_read_by_command_and_outlives_an_erasure_without_the_id(clinic):
    clinic.at_risk("erased-later")
    clinic.client("nora").get("/patient?id=erased-later")
    assert command(clinic, "audit", "--account", "nora").split()[-4:] == [
        "nora",
        "127.0.0.1",
        "erased-later",
        "viewed",
    ]

    with clinic.store.begin() as db:
        erase_patient(db, "erased-later", wall_clock_us())
    printed = command(clinic, "audit", "--patient", "erased-later")
    assert ("viewed" in printed, "erased-later" in printed) == (True, False)
