"""What the admissions with each code are like. Each function gives its group of features, in their order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from moodwatch.arrays import Float64s, Int64s
from moodwatch.events import HRV_SUMMARIES
from moodwatch.models.comorbidity import UNLABELLED, Target, days_between
from moodwatch.times import YEAR_DAYS

RATINGS = ("ymrs", "hamd", "mmse")
SEASONS = ("december_to_february", "march_to_may", "june_to_august", "september_to_november")
_PRIOR_ADMISSIONS = 20
_READMISSION_DAYS = 30


@dataclass(frozen=True)
class Averages:
    """Over each node's admissions, less those that lack the value. A rare code is drawn toward the cohort."""

    members: sparse.csr_array  # (nodes, admissions)

    def mean(self, values: ArrayLike) -> Float64s:
        values = np.asarray(values, np.float64)
        is_known = np.isfinite(values)
        overall = values[is_known].mean() if is_known.any() else np.nan
        sums = self.members @ np.nan_to_num(values) + _PRIOR_ADMISSIONS * overall
        return np.asarray(sums / (self.members @ is_known + _PRIOR_ADMISSIONS))

    def sd(self, values: "pd.Series[float]") -> Float64s:
        centered = values - values.mean()
        variance: Float64s = self.mean(centered**2) - self.mean(centered) ** 2
        return np.sqrt(np.maximum(variance, 0))

    def correlation(self, one: "pd.Series[float]", other: "pd.Series[float]") -> Float64s:
        one, other = one.where(other.notna()), other.where(one.notna())
        spread = self.sd(one) * self.sd(other)
        return (self.mean(one * other) - self.mean(one) * self.mean(other)) / np.where(spread, spread, np.nan)


def scales(of: Averages, table: pd.DataFrame, target: Target, rows: Int64s) -> list[Float64s]:
    ymrs, hamd, mmse = (table[name] for name in RATINGS)
    shares = [
        (ymrs >= 20).where(ymrs.notna()),
        (hamd >= 14).where(hamd.notna()),
        (mmse <= 24).where(mmse.notna()),
    ]
    if target.kind == "label":
        # The paper's three shares are the rates of its classes. Another label brings its own.
        labels = pd.Series(target.labels[rows])
        for index in range(1, min(len(target.classes), len(shares) + 1)):
            shares[index - 1] = (labels == index).where(labels != UNLABELLED)
    paired = table[["mmse", "age"]].where(mmse.notna() & table["age"].notna())
    given_sex = paired - paired.groupby(table["female"], dropna=False).transform("mean")
    return [
        *(figure(table[name]) for name in RATINGS for figure in (of.mean, of.sd)),
        *map(of.mean, shares),
        of.correlation(ymrs, hamd),
        of.correlation(given_sex["mmse"], given_sex["age"]),
        of.mean(table[list(RATINGS)].isna().mean(axis=1)),
    ]


def hrv(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    return [figure(table[name]) for name in HRV_SUMMARIES for figure in (of.mean, of.sd)]


def temporal(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    month, weekday = table["local"].dt.month, table["local"].dt.day_of_week
    stays = table[table["admitted"].notna()].sort_values("admitted").groupby("patient")
    days_since_last = days_between(stays["discharged"].shift(1), table["admitted"])
    days_to_next = days_between(table["discharged"], stays["admitted"].shift(-1))
    is_followed = days_between(table["discharged"], table["admitted"].max()) >= _READMISSION_DAYS
    readmitted = (days_to_next <= _READMISSION_DAYS).where(is_followed)
    years = days_between(table["admitted"].min(), table["admitted"]) / YEAR_DAYS
    # The slope of the code's share of admissions on time, over that share.
    trend = of.mean(years - years.mean()) / (years.var() or np.nan)
    return [
        *(
            of.mean(wave(2 * np.pi * turns))
            for turns in (month / 12, weekday / 7)
            for wave in (np.sin, np.cos)
        ),
        *(of.mean((month % 12 // 3 == season).where(month.notna())) for season in range(len(SEASONS))),
        *(of.mean(days.reindex(table.index)) for days in (table["stay_days"], readmitted, days_since_last)),
        trend,
    ]


def demographic(of: Averages, table: pd.DataFrame) -> list[Float64s]:
    return [of.mean(table[name]) for name in ("age", "female", "deprivation", "isolated")]
