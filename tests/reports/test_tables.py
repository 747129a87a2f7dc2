from moodwatch.events import Alert, Breach, Step
from moodwatch.reports import alert_rows, score_rows
from tests.timelines import at, score


def alert(day, **fields):
    usual = {"alert_id": f"a{day}", "patient_id": "p1", "kind": "onset", "risk_scale": "ranking"}
    return Alert(time=at(day), **usual | fields)


def test_each_opening_has_a_row_with_its_own_reasons_and_lead_time():
    steps = (
        Step(status="open", time=at(0), reasons=("first",)),
        Step(status="open", time=at(10), cause="worsened", onset_risk=0.8, reasons=("worse", "still")),
        Step(status="snoozed", time=at(11), until=at(12)),
        Step(status="open", time=at(12), cause="snooze_ended"),
        Step(status="open", time=at(15), cause="worsened", onset_risk=0.95, reasons=("worst",)),
        Step(status="open", time=at(18), reasons=("YMRS 30",), limits=("ymrs", "short_sleep")),
        Step(status="open", time=at(21), cause="worsened", onset_risk=0.99, reasons=("late",)),
    )
    long = alert(0, onset_risk=0.5, reasons=("late",), history=steps, onset=at(20), lead_time_days=10)
    rows = alert_rows([long, alert(3, kind="technical", reasons=("silent",))])
    names = "time", "round", "onset_risk", "reasons", "limit", "lead_time_days", "onset"
    assert [tuple(row[name] for name in names) for row in rows] == [
        (at(0), 1, 0.5, "first", "", None, None),
        (at(3), 1, None, "silent", "", None, None),
        (at(10), 2, 0.8, "worse; still", "", 10, at(20)),
        (at(15), 4, 0.95, "worst", "", 5, at(20)),
        (at(18), 5, None, "YMRS 30", "ymrs; short_sleep", None, None),
        (at(21), 6, 0.99, "late", "", None, None),
    ]


def test_a_score_names_each_limit_that_is_passed_once():
    passed = [("rating_rise", "manic"), ("rating_rise", "depressive"), ("ymrs", "manic")]
    breaches = [Breach(limit=limit, polarity=pole, reason="why") for limit, pole in passed]
    rows = score_rows([score(0, 0.6, opposite_risk=0.2, breaches=breaches), score(1, None)])
    assert [(row["opposite_risk"], row["limits"]) for row in rows] == [(0.2, "rating_rise; ymrs"), (None, "")]
