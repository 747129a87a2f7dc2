"""The main flows in headless Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from moodwatch.events import Known, Note
from moodwatch.store.access import change_account, end_session
from moodwatch.store.care import give_pseudonyms, pseudonyms_of
from moodwatch.store.data import write_records
from moodwatch.times import wall_clock_us
from moodwatch_services.console import hash_password
from tests.console.clinic import MARKUP

NOTE = "<script>alert(2)</script> <b>restless</b>"
REFRESH_MS = 15_000
expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser, clinic):
    """Fails if a script breaks or opens a dialog, or if anything is asked of another host."""
    with browser.new_context(base_url=clinic.url) as context:
        page, faults = context.new_page(), []
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on(
            "request", lambda asked: asked.url.startswith((clinic.url, "data:")) or faults.append(asked.url)
        )
        yield page
        assert faults == []


def sign_in(page, clinic, name="nora"):
    token = clinic.session(name)
    page.context.add_cookies([{"name": "moodwatch", "value": token, "url": clinic.url}])
    return token


def fill(page, title, button, **fields):
    page.locator("summary", has_text=title).first.click()
    form = page.locator("details[open] form")
    for name, value in fields.items():
        field = form.locator(f"[name={name}]")
        is_choice = name in ("hours", "outcome", "polarity", "verdict", "limit", "change")
        field.select_option(value) if is_choice else field.fill(value)
    form.get_by_role("button", name=button).click()


def test_a_pages_link_leads_through_sign_in_to_the_alert_and_markup_stays_text(page, clinic):
    clinic.at_risk(MARKUP, preference="none", influences={"self_reports": 0.12})
    with clinic.store.begin() as db:
        give_pseudonyms(db, [MARKUP])
        pseudonym = pseudonyms_of(db, [MARKUP])[MARKUP]
        # As in a store from before notes were de-identified on arrival.
        note = Note(patient_id=MARKUP, time=datetime(2025, 3, 3, tzinfo=UTC), text=f"{NOTE}; a.b@example.org")
        write_records(db, [Known(note, wall_clock_us())])
    with clinic.access_store.begin() as db:
        change_account(db, MARKUP, password_hash=hash_password("plum tide anvil", MARKUP))

    page.goto(f"/p/{pseudonym}")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Password").fill("plum tide anvil")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#notes")).to_contain_text(f"{NOTE}; [CONTACT]")
    expect(page.locator("#influences")).to_contain_text("12.0 points lower")
    alert = page.locator(".alert")
    expect(alert).to_contain_text("Do not share with the patient")

    page.get_by_role("button", name="Acknowledge").click()
    expect(alert).to_contain_text(f"Acknowledged by {MARKUP}")
    fill(page, "Snooze", "Snooze the alert", hours="72", note=NOTE)
    expect(alert.locator("q")).to_have_text(NOTE)
    page.get_by_role("link", name="Worklist").click()
    expect(page.locator("#onset li")).to_contain_text("Snoozed")
    page.locator("#onset").get_by_role("link", name=MARKUP).click()
    fill(page, "Resolve", "Resolve the alert", outcome="care_adjusted")
    expect(page.locator("#past")).to_contain_text("Risk of mania")
    expect(page.locator(".alert, main img, main script, main b")).to_have_count(0)


def test_on_a_phone_a_score_is_overridden_and_an_episode_recorded(page, clinic):
    patient_id = "phone-" + "x" * 100
    clinic.at_risk(patient_id, "south")
    sign_in(page, clinic, "sam")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/", "/programme", f"/patient?id={patient_id}"):
        page.goto(path)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360

    fill(page, "Override", "Record my judgement", verdict="not_at_risk", note="night shifts")
    expect(page.locator("#score")).to_contain_text("sam judged the patient not at risk")
    first, earlier = ((datetime.now(UTC) - timedelta(days=back)).date().isoformat() for back in (2, 5))
    fill(page, "Record an episode", "Save the episode", polarity="mixed", start=first, end=earlier)
    expect(page.get_by_role("alert")).to_contain_text("the end comes before the start")
    expect(page.get_by_label("First day")).to_have_value(first)
    page.get_by_label("Last day").fill("")
    page.get_by_role("button", name="Save the episode").click()
    expect(page.locator("#episodes .entries summary")).to_contain_text("Mixed")


def test_the_worklist_updates_by_itself_keeps_the_focus_and_clears_when_the_session_ends(page, clinic):
    clinic.at_risk("live-1", days_ago=1)
    token = sign_in(page, clinic)
    page.clock.install()
    page.goto("/?q=live-")
    rows, search = page.locator("#onset li a"), page.get_by_role("searchbox")

    search.fill("half typed")
    clinic.at_risk("live-2", days_ago=2)
    page.clock.fast_forward(REFRESH_MS)
    expect(rows).to_have_text(["live-2", "live-1"])
    expect(search).to_be_focused()
    expect(search).to_have_value("half typed")

    rows.first.focus()
    page.keyboard.press("Tab")
    clinic.at_risk("live-3", days_ago=3)
    page.clock.fast_forward(REFRESH_MS)
    expect(rows).to_have_count(3)
    expect(rows.last).to_be_focused()

    page.context.set_offline(True)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("#stale")).to_be_visible()
    page.context.set_offline(False)
    with clinic.access_store.begin() as db:
        end_session(db, token)
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("h1")).to_have_text("Sign in")
    assert clinic.audited(account="nora").count(("nora", "viewed the worklist")) == 1


def test_a_rating_is_recorded_and_corrected_and_a_limit_changed_on_a_phone(page, clinic):
    clinic.enroll("on a phone", timezone="Asia/Tokyo")
    sign_in(page, clinic)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/patient?id=on a phone")

    fill(page, "Record a rating", "Save the rating", phq9="21", phq9_item9="2")
    expect(page.locator("#scale-phq9 figcaption")).to_contain_text("PHQ-9 21 Severe")
    expect(page.locator("#self-harm")).to_contain_text("Thoughts of death or self-harm")
    fill(page, "PHQ-9: 21", "Save the rating", phq9="12")
    expect(page.locator("#scale-phq9 figcaption")).to_contain_text("PHQ-9 12 Episode range")

    fill(page, "Change a limit", "Change the limit", limit="phq9", change="set", value="15", note=NOTE)
    expect(page.locator("#limit-phq9")).to_contain_text("PHQ-9 of 15 or more")
    expect(page.locator("#limit-phq9")).to_contain_text("<b>restless</b>")
    expect(page.locator("#scale-phq9")).to_contain_text("the limit is 15")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
