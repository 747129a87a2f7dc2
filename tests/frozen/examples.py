"""The simulated events behind `v1`, and the samples that the tests expect to find there."""

from datetime import date

import numpy as np

from moodwatch import events as e
from moodwatch.epochs import FEATURES, Epochs
from moodwatch.recording import Signal
from moodwatch.times import EPOCH_US
from tests.timelines import at, at_us

PATIENT = "sim-1"


def signals(start_us, seconds):
    """A pulse of 75, and channels for each of the ways in which the store packs samples. All repeat."""

    def signal(channel, rate_hz, period):
        count = round(seconds * rate_hz)
        values = np.resize(np.float32(period), (count, *np.shape(period)[1:]))
        return Signal(channel, start_us, rate_hz, values, "e4", "A01")

    pulse = np.rint(6000 * np.sin(2 * np.pi * 5 * np.arange(256) / 256)) / 100
    return [
        signal("acc", 32, np.array([[0, 1, 64], [-1, 0, 63], [1, 0, 65]]) / 64),
        signal("bvp", 64, pulse),
        signal("eda", 4, [2.000123, 2.000456, 2.000789, 2.000456]),
        signal("temp", 4, [33 + 1 / 3, 33 + 3 / 7, np.nan, 33 + 1 / 3, 33 + 3 / 7]),
    ]


def epoch_values():
    values = np.arange(2 * len(FEATURES), dtype=np.float32).reshape(2, -1) / 32
    values[1, 3] = np.nan
    return values


def every_event():
    """Every type, and between them every field."""
    own, when = {"patient_id": PATIENT}, {"patient_id": PATIENT, "time": at(1, 9.5)}
    onset = {"episode_id": "e1", "polarity": "manic", "withdrawn": False}
    starts_us = at_us(1) + EPOCH_US * np.arange(2)
    snooze = e.Action(
        **when, act="snooze", by="ana", alert_id="a1", round=1, owner="ben", note="Call first", until=at(3)
    )
    verdict = {"score_time": at(0, 12), "verdict": "at_risk", "polarity": "manic", "note": "Seen today"}
    risk = {"onset_risk": 0.25, "risk_scale": "probability", "polarity": "manic", "preference": "confident"}
    hrv = {"sdnn_ms": 41, "rmssd_ms": 29, "lf_ms2": 600, "hf_ms2": 300, "lf_hf": 2, "mean_rr_ms": 800}
    stay = {"admitted": at(-199), "consulted": at(-198), "discharged": at(-190)}
    ratings = {"ymrs": 24, "hamd": 6, "mmse": 28, "state": "manic"}
    codes = [e.Diagnosis(system="icd10", code="F31.1"), e.Diagnosis(system="icd9", code="401.9")]
    person = {"site": "north", "subtype": "I", "sex": "female", "birth_year": 1985, "preference": "all"}
    outcome = {"ymrs": 28, "hamd": 5, "responded": True, "hospitalized": False, "rhythm_instability": 0.5}
    scales = {"phq9": 4, "phq8": 4, "phq9_item9": 0, "asrm": 2, "qids": 3, "madrs": 5}
    breach = e.Breach(limit="ymrs", polarity="manic", reason="rated 24", rated=at(1), points=24)
    outage = e.Outage(source="summary", last_day=date(2025, 3, 1), habitual=True)
    history = [
        e.Step(status="open", time=at(0, 12)),
        e.Step(status="snoozed", time=at(1), by="ana", owner="ben", note="Call first", until=at(3)),
        e.Step(
            status="open", time=at(2, 12), cause="worsened", onset_risk=0.75, reasons=["why"], limits=["ymrs"]
        ),
    ]
    return [
        e.Chunk.pack(PATIENT, signals(at_us(1), 2)),
        e.EpochBlock.pack(PATIENT, Epochs(starts_us, epoch_values()), starts_us + 2 * EPOCH_US),
        e.SelfReport(**when, **{item: 10 * place + 0.5 for place, item in enumerate(e.SELF_REPORT_ITEMS)}),
        e.DailySummary(
            **own, date=date(2025, 3, 4), sleep_hours=6.5, steps=8200, resting_hr=61, source="watch"
        ),
        e.ZoneChange(**when, utc_offset_s=3600),
        e.Profile(**own, **person, timezone="Europe/Oslo", simulated=True, deprivation=1.5, isolated=False),
        e.Enrollment(**when, status="active"),
        e.Assessment(**when, ymrs=3, hamd=4, state="euthymic", **scales),
        e.LimitChange(**when, limit="short_sleep", value=2, off=False, by="ana", note="Works nights"),
        e.Episode(**own, **onset, **outcome, start=at(-200), end=at(-170)),
        e.Medication(**when, drug="lithium", end=at(90), drug_class="mood_stabilizer", adherent=True),
        e.Note(**when, text="Sleeps less, naïve about it.\nNo change of plan."),
        e.Admission(**own, **stay, **ratings, **hrv, admission_id="a1", diagnoses=codes),
        snooze,
        e.Action(**when, act="resolve", by="ana", alert_id="a1", outcome="care_adjusted"),
        e.Action(**when, **verdict, act="override", by="ana"),
        e.Score(
            **when | risk,
            **{"status": "review", "scorer": "bdnet-1", "alert_threshold": 0.125, "onset_risk_sd": 0.0625},
            **{"state_probabilities": {"euthymic": 0.5, "manic": 0.5}, "entropy_nats": 0.69},
            **{"reasons": ["less sleep"], "influences": {"sleep": 0.125}, "episode_polarity": "depressive"},
            **{"gaps": ["not_worn"], "silent": True, "paused": True, "trained_on_simulated": True},
            **{
                "opposite_risk": 0.125,
                "opposite_reasons": ["low mood"],
                "breaches": [breach],
                "outages": [outage],
            },
            live=True,
        ),
        e.OnsetConfirmed(**own, **onset, onset=at(5, 12)),
        e.ActionDue(**when, action=snooze),
        e.Departure(**when, status="discharged"),
        e.Alert(
            **own | risk,
            **{"alert_id": "a1", "time": at(0, 12), "kind": "onset", "reasons": ["less sleep"]},
            **{
                "live": True,
                "live_since": at(1),
                "episode_id": "e1",
                "onset": at(5, 12),
                "lead_time_days": 5,
            },
            **{"history": history, "round": 2, "causes": ["not_worn"], "is_switch": True, "raised_by": "ana"},
            **{"confident": True, "may_share": True, "limits": ["ymrs"]},
        ),
        e.Tick(),
        e.Rejection(**when, rejection_id="r1", topic="ema", reason="mood: Input should be a valid number"),
    ]
