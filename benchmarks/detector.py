"""The detector's false alerts on real people's days, what it catches when a change is planted in them, and
the technical alerts that real patients' gaps raise.

LifeSnaps' people have no known mood disorder, so each of their onset alerts counts as false. The planted
changes are assumed, at sizes that the literature reports before episodes. They are no real onsets.
"""

import json

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from support.real_data import real_data

import moodwatch
from moodwatch.times import YEAR_DAYS

FULL_CHANGE = pd.DataFrame(
    {"sleep_hours": [-2.0, 1.5], "log_steps": np.log([1.3, 0.65]), "resting_hr": [3.0, 2.0]},
    index=["manic", "depressive"],
)
GROWING_DAYS, FORTNIGHT, LEAD_IN_DAYS, MIN_NIGHTS = 7, 14, 28, 8
END = pd.Timestamp("2030-01-01")  # of every copy, so that none is scored long after its data


def fortnights(daily):
    """Each person's days up to the end of each fortnight that has enough nights in it and before it."""
    for _, own in daily.groupby("patient_id"):
        day = (own["date"] - own["date"].min()).dt.days
        for first in range(LEAD_IN_DAYS, day.max() + 1, FORTNIGHT):
            nights = (day - first)[own["sleep_hours"] > 0]
            if (
                min(nights.between(-LEAD_IN_DAYS, -1).sum(), nights.between(0, FORTNIGHT - 1).sum())
                >= MIN_NIGHTS
            ):
                yield own.assign(day=day - first).query("day < @FORTNIGHT")


def copy_of(days, name, polarity):
    grown = ((days["day"] + 1) / GROWING_DAYS).clip(0, 1)
    full = FULL_CHANGE.loc[polarity] if polarity in FULL_CHANGE.index else FULL_CHANGE.iloc[0] * 0
    slept = days["sleep_hours"]
    return pd.DataFrame(
        {
            "patient_id": f"{polarity} {name}",
            "date": END + pd.to_timedelta(days["day"] - FORTNIGHT, "D"),
            "sleep_hours": slept.mask(
                (slept > 0) & (grown > 0), (slept + grown * full.sleep_hours).clip(lower=0.5)
            ),
            "steps": (days["steps"] * np.exp(grown * full.log_steps)).round(),
            "resting_hr": days["resting_hr"] + grown * full.resting_hr,
        }
    )


def in_last_fortnight(table):
    table = table[table["time"] >= (END - pd.Timedelta(days=FORTNIGHT)).tz_localize("UTC")]
    return table.assign(planted=table["patient_id"].str.split().str[0])


def on_lifesnaps(folder):
    daily = pd.read_csv(folder / "daily.csv", parse_dates=["date"])
    false_alerts = (moodwatch.replay(folder, timezone="UTC").alerts["kind"] == "onset").sum()
    cases = list(fortnights(daily))
    kinds = ("none", *FULL_CHANGE.index)
    copies = pd.concat(copy_of(days, name, kind) for name, days in enumerate(cases) for kind in kinds)
    found = moodwatch.replay({"daily": copies}, timezone="UTC")
    highest = in_last_fortnight(found.scores).groupby(["planted", "patient_id"])["onset_risk"].max().fillna(0)
    changed, unchanged = highest.drop("none"), highest["none"]
    caught = (
        in_last_fortnight(found.alerts)
        .query("polarity == planted")
        .groupby("planted")["patient_id"]
        .nunique()
    )
    return {
        "years": len(daily) / YEAR_DAYS,
        "fortnights": len(cases),
        "false_alerts": int(false_alerts),
        "false_alerts_per_year": false_alerts / len(daily) * YEAR_DAYS,
        "caught": caught.mean() / len(cases),
        **{f"caught_{polarity}": count / len(cases) for polarity, count in caught.items()},
        "auroc": mannwhitneyu(changed, unchanged).statistic / len(changed) / len(unchanged),
    }


def burden_of(folder):
    found = moodwatch.replay(folder)
    onsets = found.alerts.query("kind == 'onset'")
    return {
        "scored_years": found.metrics["scored_patient_years"],
        "by_the_detector": int(onsets["limit"].isna().sum()),
        "by_limits": int(onsets["limit"].notna().sum()),
        "technical": found.metrics["alerts"]["technical"],
    }


if __name__ == "__main__":
    studies = real_data() / "studies"
    burdens = {name: burden_of(studies / name) for name in ("digibp", "jang")}
    print(json.dumps({"lifesnaps": on_lifesnaps(studies / "lifesnaps"), **burdens}))
