"""digiBP (Sagorac Gruichich et al. 2021): will next week's YMRS or Hamilton be 8 or more?"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from moodwatch.arrays import Float64s
from moodwatch.errors import InputError
from moodwatch.events import Assessment
from moodwatch.experiments.validation.folds import held_out_risks
from moodwatch.features import MEASURES, RAISED, SUMMARY_MEASURES, Chart, History, Week, WeekBuilder
from moodwatch.io import Study
from moodwatch.metrics import Bootstrap, Metric, statistics
from moodwatch.models import Detector
from moodwatch.times import DAY_US, MAX_TIME_US, to_us

_FOLDS = 10
_ITEMS = ["depressive", "manic", "irritability"]
_SUMMARIES = [measure.name for measure in SUMMARY_MEASURES]
_OURS = ("usual_reports", "variability", "summaries", "departure")
# Each baseline's inputs, and the blocks of ours that are added to them, one regression for each.
_ADDED = {"ratings": ("reports", "usual_ratings", *_OURS), "reports": _OURS}
_NAMES = {"ratings": "this week's ratings", "reports": "self-reports"}

Blocks = dict[str, Float64s]


def validate_digibp(study: Study) -> dict[str, Any]:
    cases = [(person, *case) for person, name in enumerate(study.patient_ids) for case in _cases(study, name)]
    if not cases:
        raise InputError(study.path, "holds no YMRS and Hamilton ratings that are a week apart")
    people, blocks, outcomes = zip(*cases, strict=True)
    person, happened = np.array(people), np.array(outcomes)
    sample = Bootstrap(person)

    def auroc(*feature_sets: tuple[str, ...]) -> Metric:
        tables = [
            np.array([np.concatenate([own[n] for n in names]) for own in blocks]) for names in feature_sets
        ]
        return statistics.auroc(
            happened, held_out_risks(tables, happened, person, StratifiedGroupKFold(_FOLDS))
        )

    results = {}
    for inputs, added in _ADDED.items():
        alone, with_ours = auroc((inputs,)), auroc(*((inputs, block) for block in added))
        results[_NAMES[inputs]] = {
            "alone": sample.estimate(alone),
            "with_ours": sample.estimate(with_ours),
            "gain": sample.difference(with_ours, alone),
        }
    return {"people": len(set(people)), "weeks": len(happened), "raised": happened.sum(), "auroc": results}


def _cases(study: Study, patient_id: str) -> Iterator[tuple[Blocks, bool]]:
    """The features at each rating, from what was known then, and whether the next rating was raised."""
    records = study.records(patient_id)
    builder = WeekBuilder(History(patient_id, records, *study.epochs(patient_id)))
    chart = Chart(patient_id, records)
    chart.advance(MAX_TIME_US)
    for now, then in pairwise(sorted(chart.all_of(Assessment), key=lambda rating: rating.time)):
        known = [score for score in (then.ymrs, then.hamd) if score is not None]
        is_raised = any(score >= RAISED for score in known)
        if round((to_us(then.time) - to_us(now.time)) / DAY_US) == 7 and (is_raised or len(known) == 2):
            yield _blocks(builder.week_at(to_us(now.time))), is_raised


def _blocks(week: Week) -> Blocks:
    names = [measure.name for measure in MEASURES]
    daily = pd.DataFrame(week.daily, columns=names)
    ratings = pd.DataFrame([(r.ymrs, r.hamd) for r in week.assessments] or [(None, None)], dtype=float)
    ratings["higher"] = ratings.max(axis=1)  # the question is about whichever is higher
    reports, usual = daily[_ITEMS].mean(), pd.Series(week.baseline.centre, names)[_ITEMS]
    blocks = {
        "ratings": ratings.iloc[-1],
        "reports": reports,
        "usual_ratings": ratings.mean(),
        "usual_reports": usual.fillna(reports),
        "variability": daily[_ITEMS].std(),
        "summaries": pd.concat([daily[_SUMMARIES].mean(), daily[_SUMMARIES].std()]),
        "departure": pd.Series([np.nan if week.shortfall else Detector().predict([week])[0].onset_risk]),
    }
    return {name: block.to_numpy(np.float64) for name, block in blocks.items()}
