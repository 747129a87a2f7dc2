"""How real nights read at noon, without `still`, and with the band taken off for part of the night.

Depresjon has no sleep diary or polysomnography, so the reference is the same night read from all its data.
"""

import json
from collections.abc import Iterator
from datetime import date, time

import numpy as np
import pandas as pd
from support.depresjon import ZONE, people

from moodwatch.epochs import Epochs
from moodwatch.features import EPOCHS_PER_HOUR, WristbandDay, daily_table, day_span_us
from moodwatch.features.sleep import FULL_NIGHT_HOURS
from moodwatch.times import local_time_us

CUTS_PER_NIGHT = 10


def readings(rng: np.random.Generator, epochs: Epochs, day: date) -> Iterator[tuple[str, float]]:
    start_us, end_us = day_span_us(day, ZONE)

    def sleep_hours(grid: Epochs, now_us: int = end_us) -> float:
        return WristbandDay(grid, day, ZONE, now_us).sleep.hours

    grid = epochs.on_grid(start_us, end_us)
    yield "at_noon", sleep_hours(grid, local_time_us(day, ZONE, time(12)))
    grid["still"][:] = np.nan
    yield "from_activity_alone", sleep_hours(grid)
    for _ in range(CUTS_PER_NIGHT):
        # The grid starts at noon. The band comes off between 20:00 and 10:00, for half an hour to ten hours.
        grid = epochs.on_grid(start_us, end_us)
        first = rng.integers(8 * EPOCHS_PER_HOUR, 22 * EPOCHS_PER_HOUR)
        grid.values[first : first + rng.integers(EPOCHS_PER_HOUR // 2, 10 * EPOCHS_PER_HOUR)] = np.nan
        yield "band_taken_off", sleep_hours(grid)


def summarize(table: pd.DataFrame) -> dict[str, float]:
    error = table["hours"] - table["reference"]
    figures = {
        "withheld": error.isna().mean(),
        "within_an_hour": (error.abs() <= 1).mean(),
        "falsely_short": ((error < -1) & (table["hours"] < FULL_NIGHT_HOURS)).mean(),
    }
    return {name: round(float(figure), 4) for name, figure in figures.items()}


def main() -> None:
    rng = np.random.default_rng(0)
    rows, tables = [], []
    for _, epochs in people():
        # The first and last days are cut short.
        tables.append(days := daily_table(epochs, ZONE).iloc[1:-1])
        for day, reference in days[["date", "sleep_hours"]].dropna().itertuples(index=False):
            rows += [(case, hours, reference) for case, hours in readings(rng, epochs, day)]
    nights = pd.concat(tables).drop(columns="date")
    cases = pd.DataFrame(rows, columns=["case", "hours", "reference"]).groupby("case")
    figures = {
        "nights": len(nights),
        "nights_measured": int(nights["sleep_hours"].count()),
        "medians": {name: round(value, 2) for name, value in nights.median().dropna().items()},
        **{str(case): summarize(own) for case, own in cases},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
