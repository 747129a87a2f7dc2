"""A replay's main figures for each site, subtype, sex, age band and medication."""

from collections import Counter
from typing import Any

import numpy as np

from moodwatch.evaluation import metrics
from moodwatch.evaluation.cohort import Cohort
from moodwatch.evaluation.onset_figures import ranking, scored_years, sensitivity, yearly_rate
from moodwatch.evaluation.outcomes import NOT_RECORDED
from moodwatch.evaluation.state_figures import Forecasts

MAX_GROUPS = 12  # of one factor; the smallest beyond that are pooled
_POOLED = "all others"


def subgroup_figures(cohort: Cohort, forecasts: Forecasts | None) -> dict[str, dict[str, Any]]:
    own, monitored, years = cohort.verdicts["model"], cohort.scores["monitored"], scored_years(cohort)
    auroc, estimate = ranking(cohort, cohort.days.risk)["auroc"], cohort.sample.estimate

    def figures(members: list[int]) -> dict[str, Any]:
        rows = np.isin(cohort.days.patient, members)
        found = {
            "patients": len(members),
            "scored_share": estimate(
                metrics.sensitivity(rows & monitored, np.isfinite(cohort.scores["risk"]))
            ),
            "alerts_per_patient_year": yearly_rate(cohort, cohort.scores["alerted"] & rows, years * rows),
        }
        if cohort.source:
            found |= {
                "onsets": np.count_nonzero(cohort.days.onsets & rows),
                "sensitivity": sensitivity(cohort, own, rows),
                "false_alerts_per_patient_year": yearly_rate(
                    cohort, own.false_alerts * rows, own.well_years * rows
                ),
                "auroc": estimate(metrics.among(rows, auroc)),
            }
        if forecasts:
            accuracy = metrics.sensitivity(np.isin(forecasts.patient, members), forecasts.right)
            found["state_accuracy"] = forecasts.sample.estimate(accuracy)
        return found

    return {
        factor: {group: figures(members) for group, members in groups.items()}
        for factor in cohort.outcomes[0].groups
        if (groups := _members(cohort, factor)).keys() != {NOT_RECORDED}
    }


def _members(cohort: Cohort, factor: str) -> dict[str, list[int]]:
    own_groups = [outcome.groups[factor] for outcome in cohort.outcomes]
    sizes = Counter(group for groups in own_groups for group in sorted(groups))
    largest = {group for group, _ in sizes.most_common(MAX_GROUPS)}
    members: dict[str, list[int]] = {}
    for patient, groups in enumerate(own_groups):
        for group in {group if group in largest else _POOLED for group in groups}:
            members.setdefault(group, []).append(patient)
    # "under 30" comes before "30 to 44", and what is no real group comes last.
    order = sorted(
        members, key=lambda g: (g in (NOT_RECORDED, _POOLED), not g.startswith("under "), g.lower(), g)
    )
    return {group: members[group] for group in order}
