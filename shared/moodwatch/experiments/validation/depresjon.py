"""Depresjon (Garcia-Ceja et al. 2018): depressed patients against controls, from two weeks of actigraphy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.experiments.validation.folds import held_out_risks
from moodwatch.features import daily_table, local_clock_us, measure_rhythm
from moodwatch.io import read_recording, read_table
from moodwatch.metrics import Bootstrap, statistics
from moodwatch.signals import clean_in_pieces
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US

ZONE = ZoneInfo("Europe/Oslo")
_DAYS = 2, 366
_PART_OF_DAY_US = 4 * HOUR_US
# Not the hours worn, which say who left the watch lying.
_DAILY = [
    *("sleep_onset_h", "wake_h", "sleep_hours", "nap_hours", "sleep_efficiency"),
    *("activity_mean", "activity_phase_h"),
]


class Person(NamedTuple):
    name: str
    epochs: Epochs  # a dense grid
    counts: Float32s  # of each minute


class Features(NamedTuple):
    overall: Float64s
    days: Float64s  # a row for each


def read_people(folder: Path) -> Iterator[Person]:
    """Cut to the declared days. The files run on with the watch lying still, mostly those of controls."""
    table = read_table(folder / "scores.csv", ["number", "days"])
    names, days = table.cells["number"].str.lower(), table.numbers("days", *_DAYS)
    is_named = names.str.fullmatch(r"(condition|control)_\d+").to_numpy(bool)
    table.refuse(~is_named, "number", "is not a name such as condition_1 or control_1")
    table.refuse(names.duplicated().to_numpy(bool), "number", "is there twice")
    table.refuse(np.isnan(days), "days", "is missing")
    for name, own_days in sorted(zip(names, days, strict=True), key=lambda row: (len(row[0]), row[0])):
        recording = read_recording(folder / name.split("_")[0] / f"{name}.csv", ZONE.key)
        epochs = Epochs.from_frame(dict(clean_in_pieces(recording))["epochs"].to_pandas())
        span_us = int(epochs.start_us[0]), int(epochs.start_us[0]) + int(own_days) * DAY_US
        counts = np.concatenate([signal.between(*span_us).values for signal in recording.signals()])
        yield Person(name, epochs.on_grid(*span_us), counts)


def validate_depresjon(folder: Path) -> dict[str, Any]:
    people = list(read_people(folder))
    is_patient = np.array([person.name.startswith("condition") for person in people])
    sample, figures = Bootstrap(np.arange(len(people))), {}
    for name, features_of in {"simple": _simple, "sleep and rhythm": _sleep_and_rhythm}.items():
        risk = _risks(list(map(features_of, people)), is_patient)
        figures[name] = {
            "mcc": statistics.mcc(is_patient, risk >= 0.5),
            "sensitivity": statistics.sensitivity(is_patient, risk >= 0.5),
            "specificity": statistics.specificity(is_patient, risk >= 0.5),
            "auroc": statistics.auroc(is_patient, risk),
        }
    return {
        "people": len(people),
        "patients": is_patient.sum(),
        "features": {
            name: {key: sample.estimate(m) for key, m in own.items()} for name, own in figures.items()
        },
        "mcc_gain": sample.difference(figures["sleep and rhythm"]["mcc"], figures["simple"]["mcc"]),
    }


def _risks(features: Sequence[Features], is_patient: Bools) -> Float64s:
    """The mean of a regression on people and of a forest on their days, whose settings are not tuned."""
    person = np.arange(len(features))
    overall = np.array([own.overall for own in features])
    risks = held_out_risks([overall], is_patient, person, LeaveOneGroupOut(), balanced=True)
    whose = np.repeat(person, [len(own.days) for own in features])
    forest = RandomForestClassifier(min_samples_leaf=3, class_weight="balanced", random_state=0)
    days = np.concatenate([own.days for own in features])
    by_day = cross_val_predict(
        forest, days, is_patient[whose], groups=whose, cv=LeaveOneGroupOut(), method="predict_proba"
    )
    return (risks + np.bincount(whose, by_day[:, 1]) / np.bincount(whose)) / 2


def _simple(person: Person) -> Features:
    """The mean and spread of the log counts, and the share of minutes without any."""

    def of(counts: Float32s) -> Float64s:
        logged = np.log1p(counts)
        return np.array([logged.mean(), logged.std(), np.mean(logged == 0)], np.float64)

    counts = person.counts[person.counts >= 0]
    days = np.array_split(counts, max(round(len(counts) * MINUTE_US / DAY_US), 1))
    return Features(of(counts), np.array(list(map(of, days))))


def _sleep_and_rhythm(person: Person) -> Features:
    epochs, whole_days = person.epochs, slice(1, -1)
    days = daily_table(epochs, ZONE)[_DAILY].iloc[whole_days]
    days["activity_mean"] = np.log1p(days["activity_mean"])
    # How active, how still and how uneven each part of each local day is.
    activity, spread = np.log1p(epochs["activity"]), np.log1p(epochs["activity_sd"])
    table = pd.DataFrame({"activity": activity, "still": epochs["still"], "uneven": spread - activity})
    day, clock_us = np.divmod(local_clock_us(epochs.start_us, ZONE), DAY_US)
    parts = table.groupby([day, clock_us // _PART_OF_DAY_US]).mean().unstack().iloc[whole_days]
    overall = np.concatenate([days.mean(), days.std(), measure_rhythm(epochs, ZONE)], dtype=np.float64)
    return Features(overall, np.hstack([days, parts], dtype=np.float64))
