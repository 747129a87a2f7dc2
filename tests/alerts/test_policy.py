from moodwatch.alerts import PolicyState, credit_onset, weigh_score
from moodwatch.events import OnsetConfirmed
from tests.timelines import at, score


def alerts_of(scores):
    state = PolicyState()
    changed = ((one.time, alert) for one in scores for alert in weigh_score(state, one).alerts.values())
    return [
        alert
        for time, alert in changed
        if time in (alert.time, alert.live_since) and alert.status != "resolved"
    ]


def onset_days(risks, **fields):
    raised = alerts_of(score(day, risk, **fields) for day, risk in enumerate(risks))
    return [(alert.time - at(0)).days for alert in raised if alert.kind == "onset"]


def confirmed(day):
    return OnsetConfirmed(patient_id="p1", episode_id="e1", onset=at(day), polarity="manic")


def test_a_risk_that_hovers_at_the_threshold_alerts_once():
    assert onset_days([0.1, *[0.51, 0.45] * 10]) == [1]


def test_a_second_rise_alerts_only_after_the_refractory_week():
    assert onset_days([0.6, 0.1, 0.6, *[0.1] * 5, 0.6]) == [0, 8]


def test_a_rise_that_begins_in_the_refractory_week_alerts_when_the_week_is_over():
    assert onset_days([0.6, 0.1, 0.1, 0.1, 0.1, 0.1, 0.6, 0.6, 0.6]) == [0, 7]


def test_missing_data_closes_an_onset_alert_only_once_it_is_stale():
    assert onset_days([0.6, *[None] * 10, 0.6]) == [0]
    assert onset_days([0.6, *[None] * 20, 0.6]) == [0, 21]


def test_an_alert_raised_on_history_pages_under_its_own_id_if_the_risk_returns():
    unheard, heard = alerts_of(
        [score(0, 0.9), score(1, 0.1), score(2, 0.9, live=True), score(3, 0.9, live=True)]
    )
    assert (heard.alert_id, heard.status, heard.pages, unheard.pages) == (
        unheard.alert_id,
        "open",
        True,
        False,
    )


def test_in_an_episode_only_a_switch_towards_mania_alerts():
    assert onset_days([0.9], episode_polarity="manic") == []
    assert onset_days([0.9], episode_polarity="depressive", polarity="depressive") == []
    assert onset_days([0.9], episode_polarity="depressive") == [0]


def test_going_silent_is_news_even_during_the_run_in():
    raised = alerts_of(score(day, None, silent=day >= 3) for day in range(6))
    assert [alert.time for alert in raised] == [at(0), at(3)]


def test_a_score_delivered_twice_alerts_once():
    assert len(alerts_of([score(0, 0.9), score(9, 0.1), score(0, 0.9)])) == 1


def test_a_corrected_onset_date_corrects_the_lead_time():
    alerts = alerts_of([score(0, 0.9)])

    [credited] = credit_onset(alerts, confirmed(4))
    assert credited.lead_time_days == 4
    assert credit_onset([credited], confirmed(4)) == []
    assert credit_onset([credited], confirmed(6))[0].lead_time_days == 6
    assert credit_onset([credited], confirmed(-1)) == alerts
    assert credit_onset(alerts, confirmed(15)) == []


def test_an_alert_passes_to_the_next_onset_when_the_first_is_corrected_away():
    second = confirmed(9).model_copy(update={"episode_id": "e2"})
    [credited] = credit_onset(alerts_of([score(0, 0.9)]), second, confirmed(4))
    [moved] = credit_onset([credited], second, confirmed(-30))
    assert [(alert.episode_id, alert.lead_time_days) for alert in (credited, moved)] == [("e1", 4), ("e2", 9)]


def test_an_alert_that_opened_again_gets_credit_from_that_opening():
    state = PolicyState()
    for day, risk in enumerate([*[0.6] * 20, 0.9]):
        changes = weigh_score(state, score(day, risk))
    [reopened] = changes.alerts.values()
    assert [alert.lead_time_days for alert in credit_onset([reopened], confirmed(23))] == [3]
    assert [alert.lead_time_days for alert in credit_onset([reopened], confirmed(10))] == [10]
