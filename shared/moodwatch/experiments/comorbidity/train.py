"""From a study's admissions to a calibrated bundle and its report."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.ablations import GAT, Experiments
from moodwatch.experiments.comorbidity.attention import measure_attention
from moodwatch.experiments.comorbidity.card import model_card
from moodwatch.experiments.comorbidity.features import FEATURE_GROUPS
from moodwatch.experiments.comorbidity.fitting import calibrate, train_network
from moodwatch.experiments.comorbidity.graph import sparseness
from moodwatch.experiments.comorbidity.held_out import HeldOut, Rival
from moodwatch.experiments.comorbidity.network import node_rows
from moodwatch.experiments.comorbidity.problem import Problem, pose
from moodwatch.experiments.comorbidity.report import Findings, write_report
from moodwatch.experiments.progress import Progress, unheard
from moodwatch.metrics import RESAMPLES, Bootstrap
from moodwatch.models import SHARES, Provenance, Split, claim_folder, split_patients, weights_of, write_bundle
from moodwatch.models.comorbidity import (
    PAPER_REVIEW_SIGMA,
    UNLABELLED,
    Cohort,
    ComorbidityManifest,
    Counts,
    Links,
    Node,
    Preset,
    Target,
    Thresholds,
)

_NEEDS = {
    "state": "admissions.csv needs a state, or both a ymrs and a hamd; --label names another column",
    "onset": "it needs euthymic admissions with a discharge date, and dated ratings or episodes after them",
    "label": "its column is nearly empty, or holds one value",
}


@dataclass(frozen=True)
class Plan:
    preset: Preset
    thresholds: Thresholds = field(default_factory=Thresholds)
    seed: int = 0
    trials: int = 0  # of the Bayesian search
    report: bool = True  # it trains a dozen other models
    resamples: int = RESAMPLES


def train(
    cohort: Cohort, target: Target, out: Path, plan: Plan, on_progress: Progress = unheard
) -> tuple[ComorbidityManifest, str | None]:
    """Test patients fit nothing. Validation patients pick the epoch, the scaling and the review threshold.

    Also gives a warning, if the graph has next to nothing in it.
    """
    if len(target.classes) < 2:
        raise InputError(cohort.path, f"has under two classes of {target.name}: {_NEEDS[target.kind]}")
    preset, thresholds, seed = plan.preset, plan.thresholds, plan.seed
    splits, rows = _split(cohort, target, seed)
    problem = pose(cohort, target, rows, thresholds, seed)
    claim_folder(out, ComorbidityManifest)
    if plan.trials:
        from moodwatch.experiments.comorbidity.tuning import search

        searching = partial(on_progress, "Searching")
        preset = search(cohort, target, rows["training"], thresholds, preset, plan.trials, seed, searching)
    model, losses = train_network(problem, preset, seed, partial(on_progress, GAT))
    fitted, validation_sigma = calibrate(model, problem)
    review_sigma = PAPER_REVIEW_SIGMA
    if preset.review_share is not None:
        review_sigma = float(np.quantile(validation_sigma, 1 - preset.review_share))

    test = problem.cases["test"]
    probabilities, sigma = fitted.predict(test.holds)
    held_out = HeldOut(test.labels, probabilities, Bootstrap(cohort.patient[test.rows], plan.resamples, seed))
    experiments = Experiments(cohort, target, rows, thresholds, problem, preset, seed, on_progress)
    outcomes = experiments.baselines() if plan.report else {}
    baselines = held_out.rivals(outcomes)
    manifest = ComorbidityManifest(
        feature_schema=FEATURE_GROUPS,
        provenance=Provenance.of(cohort.name, cohort.is_simulated, seed, splits),
        target_kind=target.kind,
        target=target.name,
        classes=target.classes,
        selection=cohort.selection,
        thresholds=thresholds,
        preset=preset,
        nodes=[Node(**row) for row in node_rows(cohort, problem.graph, problem.community)],
        links=Links(**{name: problem.graph.edges[name].tolist() for name in Links.model_fields}),
        scaling=fitted.scaling,
        review_sigma=review_sigma,
        counts=_count(cohort, target, rows, problem),
        held_out={GAT: held_out.scores(probabilities)}
        | {name: rival.scores for name, rival in baselines.items() if isinstance(rival, Rival)},
    )
    write_bundle(out, manifest, weights_of(model), model_card(manifest))
    warning = sparseness(cohort, rows["training"], thresholds, problem.graph)
    if plan.report:
        findings = Findings(
            baselines=baselines,
            ablations=held_out.rivals(experiments.ablations(fitted)),
            leaks=held_out.rivals(experiments.leaks()),
            uncertainty=held_out.uncertainty(sigma, review_sigma),
            attention=measure_attention(fitted, test.holds, [node.code for node in manifest.nodes]),
            validation_losses=losses,
            sparseness=warning,
        )
        write_report(out, manifest, findings, held_out, outcomes, sigma)
    return manifest, warning


def _split(cohort: Cohort, target: Target, seed: int) -> tuple[dict[str, Split], dict[Split, Int64s]]:
    patients = cohort.table.groupby("patient")["patient_id"]
    strata = zip(target.rarest_of_patients(cohort).tolist(), patients.size().tolist(), strict=True)
    splits = split_patients(dict(zip(patients.first().tolist(), strata, strict=True)), seed)
    own = cohort.table["patient_id"].map(splits)
    return splits, {split: np.flatnonzero(own == split) for split in SHARES}


def _count(cohort: Cohort, target: Target, rows: dict[Split, Int64s], problem: Problem) -> Counts:
    is_labelled = target.labels != UNLABELLED
    return Counts(
        admissions=len(cohort),
        not_selected=cohort.left_out,
        unlabelled=int((~is_labelled).sum()),
        test_abstained=int(is_labelled[rows["test"]].sum()) - len(problem.cases["test"].rows),
        cases={
            split: np.bincount(cases.labels, minlength=len(target.classes)).tolist()
            for split, cases in problem.cases.items()
        },
    )
