"""Cuts gaps from real weeks of log(1 + counts per minute) and compares three ways to fill them.

The kernel's constants were chosen on the odd-numbered people, so only the even-numbered are reported.
"""

import json
import time

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import norm
from support.depresjon import ZONE, people

from moodwatch.arrays import Float32s, Float64s, Int64s
from moodwatch.epochs import Epochs
from moodwatch.features import EPOCHS_PER_DAY, EPOCHS_PER_HOUR, impute, local_clock_us
from moodwatch.times import EPOCH_US

WEEK_EPOCHS = 7 * EPOCHS_PER_DAY
GAP_MINUTES = (5, 15, 30, 60, 120)
GAP_EVERY_EPOCHS = 8 * EPOCHS_PER_HOUR
REPEATS = 10
METHODS = ("gp", "linear", "time_of_day")


def cut_gaps(rng: np.random.Generator, truth: Float32s) -> Int64s:
    """The minutes of the gap that each epoch is cut in, or 0. No gap touches another, or a real one."""
    minutes = np.zeros(len(truth), np.int64)
    for block in range(0, len(truth), GAP_EVERY_EPOCHS):
        length = int(rng.choice(GAP_MINUTES)) // 5
        first = block + int(rng.integers(1, GAP_EVERY_EPOCHS - length))
        if np.isfinite(truth[first - 1 : first + length + 1]).all():
            minutes[first : first + length] = 5 * length
    return minutes


def time_of_day_mean(values: Float32s, slot: Int64s) -> Float64s:
    """The week's mean within an hour of each clock time. Seven values from one slot would be far noisier."""
    seen = np.isfinite(values)
    sums, counts = (
        uniform_filter1d(
            np.bincount(slot[seen], weights, EPOCHS_PER_DAY), 2 * EPOCHS_PER_HOUR + 1, mode="wrap"
        )
        for weights in (values[seen], np.ones(seen.sum()))
    )
    return np.asarray(sums / counts)[slot]


def errors(rng: np.random.Generator, week: Epochs) -> pd.DataFrame:
    truth = np.log1p(week["activity"])
    gap_minutes = cut_gaps(rng, truth)
    values = np.where(gap_minutes > 0, np.float32(np.nan), truth)
    steps, seen = np.arange(len(values)), np.isfinite(values)
    slot = local_clock_us(week.start_us, ZONE) // EPOCH_US % EPOCHS_PER_DAY
    imputed = impute(values[:, None])
    table = pd.DataFrame(
        {
            "gap_minutes": gap_minutes,
            "sd": np.sqrt(imputed.variance[:, 0]),
            "gp": imputed.values[:, 0] - truth,
            "linear": np.interp(steps, steps[seen], values[seen]) - truth,
            "time_of_day": time_of_day_mean(values, slot) - truth,
        }
    )
    return table[gap_minutes > 0]


def summarize(table: pd.DataFrame) -> dict[str, float]:
    figures = {"coverage_90": (table["gp"].abs() <= norm.ppf(0.95) * table["sd"]).mean()}
    figures |= {f"{method}_rmse": np.sqrt((table[method] ** 2).mean()) for method in METHODS}
    figures |= {f"{method}_mae": table[method].abs().mean() for method in METHODS}
    return {name: round(float(figure), 3) for name, figure in figures.items()}


def cpu_ms_per_week(rng: np.random.Generator) -> float:
    values = rng.normal(size=(WEEK_EPOCHS, 7)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    impute(values)
    began = time.process_time()
    for _ in range(100):
        impute(values)
    return round((time.process_time() - began) * 10, 2)


def main() -> None:
    rng = np.random.default_rng(0)
    weeks = [
        (name, Epochs(grid.start_us[first : first + WEEK_EPOCHS], grid.values[first : first + WEEK_EPOCHS]))
        for name, grid in people()
        if int(name.split("_")[1]) % 2 == 0
        for first in range(0, len(grid) - WEEK_EPOCHS + 1, WEEK_EPOCHS)
    ]
    table = pd.concat(errors(rng, week).assign(person=name) for name, week in weeks for _ in range(REPEATS))
    assert table.notna().all(axis=None), "every method must fill every gap"
    by_person = pd.DataFrame([summarize(own) for _, own in table.groupby("person")])
    best_baseline = by_person[["linear_rmse", "time_of_day_rmse"]].min(axis=1)
    figures = {
        "people": len(by_person),
        "weeks": len(weeks),
        "epochs_cut": len(table),
        **summarize(table),
        "people_where_gp_is_best": int((by_person["gp_rmse"] < best_baseline).sum()),
        "coverage_90_range_over_people": [by_person["coverage_90"].min(), by_person["coverage_90"].max()],
        "by_gap_minutes": {str(minutes): summarize(own) for minutes, own in table.groupby("gap_minutes")},
        "cpu_ms_per_week_of_7_channels": cpu_ms_per_week(rng),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
