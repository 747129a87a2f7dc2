"""The paper's cohort as a study folder, and small histories whose right answers are plain to see."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from moodwatch.events import Episode
from moodwatch.experiments.recurrence.paper.worlds import draw_cohort
from moodwatch.models.recurrence.graphs import POLARITIES
from moodwatch_services.cli.recurrence import app

ZERO = datetime(2000, 1, 1, tzinfo=UTC)
_DRUGS = ("lithium", "valproate", "quetiapine")


def on(day):
    return ZERO + timedelta(days=int(day))


def episodes(count, patient_id="p1"):
    """Episode n lasts from day 200n to day 200n + 30."""
    return [
        Episode(
            patient_id=patient_id,
            episode_id=f"e{n}",
            start=on(200 * n),
            end=on(200 * n + 30),
            polarity="depressive",
            hamd=26,
        )
        for n in range(count)
    ]


def episode_rows(count, patient_id="p1"):
    return [
        {"patient_id": patient_id, "start": e.start, "end": e.end, "polarity": e.polarity}
        for e in episodes(count)
    ]


def write_tables(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    return folder


def write_cohort(folder, patients, seed=0):
    """Those who relapse are left in that episode, and the others are seen once more after 400 days."""
    cohort, tables = (
        draw_cohort(patients, seed),
        {"patients": [], "episodes": [], "medications": [], "assessments": []},
    )
    courses = cohort.courses
    for row in range(patients):
        who, day, prescribed = {"patient_id": f"s{row:04}"}, 0, []
        for slot in np.flatnonzero(courses.present[row]):
            severity, duration_days, interval_days, rhythm, _ = courses.measures[row, slot]
            start = day + np.nan_to_num(interval_days, nan=300)
            day = start + np.nan_to_num(duration_days, nan=60)
            ratings = {"hamd": np.round(52 * severity), "rhythm_instability": round(rhythm, 3)}
            polarity = POLARITIES[courses.polarity[row, slot]]
            tables["episodes"].append(
                who | {"start": on(start), "end": on(day), "polarity": polarity} | ratings
            )
            if slot == 0 or courses.regimen_changed[row, slot]:
                prescribed.append(on(start))
        for number, (time, end) in enumerate(zip(prescribed, [*prescribed[1:], None], strict=True)):
            tables["medications"].append(who | {"time": time, "end": end, "drug": _DRUGS[number % 3]})
        if cohort.recurred[row]:
            tables["episodes"].append(who | {"start": on(day + 180), "polarity": "depressive"})
        else:
            tables["assessments"].append(who | {"time": on(day + 400), "hamd": 3})
        tables["patients"].append(who | {"timezone": "UTC", "simulated": True})
    return write_tables(folder, **tables)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
