"""A replay's model against each baseline, on the same patients."""

from collections.abc import Iterator
from typing import Any

from moodwatch.evaluation.bootstrap import Difference
from moodwatch.evaluation.cohort import Cohort
from moodwatch.evaluation.onset_figures import daily_risks, ranking
from moodwatch.evaluation.significance import delong_p, holm, mcnemar_p
from moodwatch.evaluation.state_figures import Forecasts

Comparison = dict[str, Any]


def comparisons(cohort: Cohort, forecasts: Forecasts | None) -> list[Comparison]:
    found = [*_of_alerts(cohort), *_of_risks(cohort), *(_of_states(forecasts) if forecasts else ())]
    found = [comparison for comparison in found if comparison["difference"].value is not None]
    corrected = holm([comparison["difference"].p_value for comparison in found])
    return [comparison | {"holm_p_value": p} for comparison, p in zip(found, corrected, strict=True)]


def _comparison(
    figure: str, baseline: str, difference: Difference, test: str | None = None, p: float | None = None
) -> Comparison:
    return {"figure": figure, "baseline": baseline, "difference": difference, "test": test, "test_p_value": p}


def _of_alerts(cohort: Cohort) -> Iterator[Comparison]:
    own, difference = cohort.verdicts["model"], cohort.sample.difference
    yield _comparison(
        "sensitivity", "random", difference(own.sensitivity, cohort.verdicts["random"].sensitivity)
    )
    if other := cohort.verdicts.get("detector"):
        gap = difference(own.sensitivity, other.sensitivity)
        yield _comparison("sensitivity", "detector", gap, "McNemar", mcnemar_p(own.caught, other.caught))
        gap = difference(own.false_per_year, other.false_per_year)
        yield _comparison("false_alerts_per_patient_year", "detector", gap)


def _of_risks(cohort: Cohort) -> Iterator[Comparison]:
    risks, at_risk = daily_risks(cohort), cohort.at_risk
    risk = risks.pop("model")
    own = ranking(cohort, risk)
    for baseline, other in risks.items():
        gaps = {name: cohort.sample.difference(own[name], m) for name, m in ranking(cohort, other).items()}
        p = delong_p(cohort.happened[at_risk], risk[at_risk], other[at_risk])
        yield _comparison("auroc", baseline, gaps["auroc"], "DeLong", p)
        yield _comparison("auprc", baseline, gaps["auprc"])


def _of_states(forecasts: Forecasts) -> Iterator[Comparison]:
    own = forecasts.of_model()
    gaps = {name: forecasts.sample.difference(own[name], m) for name, m in forecasts.of_record().items()}
    p = mcnemar_p(forecasts.right, forecasts.on_record == forecasts.truth)
    yield _comparison("accuracy", "state_on_record", gaps["accuracy"], "McNemar", p)
    yield _comparison("macro_f1", "state_on_record", gaps["macro_f1"])
