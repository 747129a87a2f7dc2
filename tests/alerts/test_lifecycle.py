"""Timelines of scores and actions."""

from itertools import count

import pytest
from hypothesis import given, strategies as st
from pydantic import ValidationError

from moodwatch.alerts import PolicyState, apply_action, weigh_score
from moodwatch.events import Action, ActionDue
from tests.timelines import at, score


class Timeline:
    def __init__(self):
        self.state, self.by_id, self.suppressed = PolicyState(), {}, []

    @property
    def alerts(self):
        return list(self.by_id.values())

    @property
    def story(self):
        return [
            [((s.time - at(0)).days, s.cause or s.status) for s in alert.history] for alert in self.alerts
        ]

    def scores(self, first_day, *risks, **fields):
        for day, risk in zip(count(first_day), risks):
            self._keep(weigh_score(self.state, score(day, risk, **fields)))
        return self

    def act(self, day, what, **fields):
        about = {"score_time": at(day)} if what == "override" else {"alert_id": self.alerts[-1].alert_id}
        action = Action(patient_id="p1", time=at(day, 1), act=what, by="ana", **about | fields)
        for _ in range(2):  # the topic may repeat it
            self._keep(apply_action(self.state, ActionDue(patient_id="p1", time=action.time, action=action)))
        return self

    def _keep(self, changes):
        self.state = PolicyState.model_validate_json(self.state.model_dump_json())
        self.by_id |= changes.alerts
        self.suppressed += [one.cause for one in changes.suppressed]


def snoozed():
    return Timeline().scores(0, 0.6).act(0, "snooze", owner="ben", note="Visit booked", until=at(3, -1))


def test_every_step_says_who_and_when():
    [alert] = snoozed().act(1, "acknowledge").act(2, "resolve", outcome="false_alarm").alerts
    assert [(s.status, s.by, s.time, s.owner, s.note, s.until, s.cause) for s in alert.history] == [
        ("open", None, at(0), None, None, None, None),
        ("snoozed", "ana", at(0, 1), "ben", "Visit booked", at(3, -1), None),
        ("acknowledged", "ana", at(1, 1), None, None, None, None),
        ("resolved", "ana", at(2, 1), None, None, None, "false_alarm"),
    ]


def test_a_snooze_holds_until_it_ends_and_what_it_held_is_recorded():
    timeline = snoozed().scores(1, 0.6, 0.7, 0.6)
    assert timeline.story == [[(0, "open"), (0, "snoozed"), (2, "snooze_ended")]]
    assert timeline.suppressed == ["snoozed", "snoozed", "already_open"]
    assert timeline.alerts[0].round == 2


@pytest.mark.parametrize(
    "quiet",
    [
        snoozed,
        lambda: Timeline().scores(0, 0.6).act(0, "acknowledge"),
        lambda: Timeline().scores(0, 0.6).act(0, "resolve", outcome="false_alarm"),
        lambda: Timeline().scores(0, 0.6).act(0, "override", verdict="not_at_risk", note="Jet lag"),
        lambda: Timeline().scores(0, 0.6, 0.1),
    ],
    ids=["snoozed", "acknowledged", "resolved", "overridden", "refractory"],
)
@pytest.mark.parametrize(
    ("risk", "episode", "cause"), [(0.85, None, "worsened"), (0.6, "depressive", "switch"), (0.8, None, None)]
)
def test_worsening_or_a_switch_breaks_through_once(quiet, risk, episode, cause):
    timeline = quiet().scores(1.5, risk, risk, episode_polarity=episode)
    [alert] = timeline.alerts
    assert (alert.round, alert.status == "open", alert.is_urgent) == (
        (2, True, True) if cause else (1, False, False)
    )
    assert [step.cause for step in alert.history if step.onset_risk] == [cause] * bool(cause)


def test_a_resolved_alert_is_not_repeated_for_a_week():
    timeline = (
        Timeline().scores(0, *[0.6] * 4).act(3, "resolve", outcome="care_adjusted").scores(4, *[0.6] * 8)
    )
    assert timeline.story == [[(0, "open"), (3, "care_adjusted")], [(11, "open")]]
    assert timeline.suppressed == ["already_open"] * 3 + ["resolved"] * 7


def test_what_the_policy_has_ended_can_be_given_its_outcome_once():
    timeline = Timeline().scores(0, 0.6, 0.1).act(1, "acknowledge").act(1, "resolve", outcome="care_adjusted")
    assert timeline.act(2, "resolve", outcome="false_alarm").story == [
        [(0, "open"), (1, "passed"), (1, "care_adjusted")]
    ]


def test_a_clinician_can_raise_an_alert_that_low_scores_leave_open_for_a_week():
    timeline = Timeline().scores(0, 0.1, status="review")
    timeline.act(0, "override", verdict="at_risk", polarity="depressive", note="Withdrawn").scores(
        1, *[0.1] * 8
    )
    assert timeline.story == [[(0, "open"), (0, "overridden")], [(0, "overridden"), (8, "passed")]]
    assert [(alert.kind, alert.raised_by) for alert in timeline.alerts] == [
        ("review", None),
        ("onset", "ana"),
    ]


def test_a_pause_or_an_episode_ends_an_alert_and_holds_back_the_next():
    assert Timeline().scores(0, 0.6).scores(1, 0.99, paused=True).suppressed == ["paused"]
    timeline = Timeline().scores(0, 0.6).scores(1, 0.99, episode_polarity="manic")
    assert (timeline.story, timeline.suppressed) == ([[(0, "open"), (1, "episode_recorded")]], ["in_episode"])


@pytest.mark.parametrize(
    ("preference", "fields", "shared"),
    [
        ("all", {"status": "review"}, True),
        ("none", {}, False),
        (None, {}, False),
        ("confident", {}, True),
        ("confident", {"status": "review"}, False),
        ("confident", {"onset_risk_sd": 0.2}, False),
        ("confident", {"risk_scale": "ranking"}, False),
    ],
)
def test_the_preference_governs_sharing_and_never_the_alert(preference, fields, shared):
    timeline = Timeline().scores(
        0, 0.6, preference=preference, live=True, **{"risk_scale": "probability"} | fields
    )
    alert = timeline.alerts[0]
    assert (alert.kind, alert.pages, alert.preference, alert.may_share) == ("onset", True, preference, shared)
    assert not timeline.scores(1, 0.6, preference="none").alerts[0].may_share


def test_the_run_in_pages_only_if_no_data_comes_or_it_drags_on():
    for silent, day, cause in ((False, 14, "thin_data"), (True, 3, "no_data")):
        alerts = Timeline().scores(0, *[None] * 20, silent=silent, live=True).alerts
        assert [(a.time, a.causes, a.pages) for a in alerts] == [
            (at(0), ("run_in",), False),
            (at(day), (cause,), True),
        ]


def test_a_new_fault_is_news_and_a_lesser_one_is_not():
    timeline = (
        Timeline().scores(0, 0.1, gaps=("missed_self_reports",)).act(0, "resolve", outcome="unreachable")
    )
    timeline.scores(1, 0.1, gaps=("missed_self_reports",)).scores(2, None, gaps=("silent_device",))
    timeline.scores(3, None, None).scores(5, *[0.1] * 11)
    assert [alert.causes for alert in timeline.alerts] == [("missed_self_reports",), ("silent_device",)]
    assert timeline.story[1] == [(2, "open"), (14, "passed")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"act": "snooze", "note": "x", "until": at(1)}, "give owner"),
        ({"act": "snooze", "owner": "ben", "note": " ", "until": at(1)}, "note"),
        ({"act": "snooze", "owner": "ben", "note": "x", "until": at(15)}, "within the next 14 days"),
        ({"act": "resolve"}, "give outcome"),
        ({"act": "override", "score_time": at(0), "verdict": "at_risk", "note": "x"}, "give polarity"),
    ],
)
def test_an_incomplete_action_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Action(patient_id="p1", time=at(0), by="ana", alert_id="a", **fields)


DAYS = st.fixed_dictionaries(
    {
        "risk": st.sampled_from([None, 0.1, 0.4, 0.6, 0.9, 1.0]),
        "polarity": st.sampled_from(["manic", "depressive"]),
        "episode_polarity": st.sampled_from([None, None, "depressive", "manic"]),
        "gaps": st.sampled_from([(), (), ("not_worn",), ("silent_device",)]),
        "paused": st.sampled_from([False, False, False, True]),
        "then": st.sampled_from(
            [
                None,
                {"what": "acknowledge"},
                {"what": "resolve", "outcome": "false_alarm"},
                {"what": "override", "verdict": "at_risk", "polarity": "manic", "note": "x"},
            ]
        ),
    }
)


@given(days=st.lists(DAYS, min_size=10, max_size=30))
def test_at_most_one_alert_is_open_for_a_kind_and_polarity_and_none_in_a_pause(days):
    timeline = Timeline()
    for day, fields in enumerate(days):
        risk, then = fields.pop("risk"), fields.pop("then")
        timeline.scores(day, risk, **fields)
        still_open = [(a.kind, a.polarity) for a in timeline.alerts if a.status != "resolved"]
        assert len(still_open) == (0 if fields["paused"] else len(set(still_open)))
        if then and timeline.alerts:
            timeline.act(day, **then)
