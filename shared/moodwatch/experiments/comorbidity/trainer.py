"""From a study's admissions to a calibrated bundle and its report."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.features import FEATURE_GROUPS
from moodwatch.experiments.comorbidity.fitting import Problem, calibrate, pose, search, train_network
from moodwatch.experiments.comorbidity.graph import sparseness
from moodwatch.experiments.comorbidity.network import node_rows
from moodwatch.experiments.comorbidity.report import (
    ComorbidityFindings,
    HeldOutAdmissions,
    Rival,
    measure_attention,
    write_report,
)
from moodwatch.experiments.comorbidity.rivals import GAT, Experiments
from moodwatch.experiments.jobs import Progress, unheard
from moodwatch.experiments.trainer import Trainer
from moodwatch.metrics import RESAMPLES, Bootstrap
from moodwatch.models import SHARES, Provenance, Split, Weights, split_patients, weights_of
from moodwatch.models.comorbidity import (
    PAPER_REVIEW_SIGMA,
    PASSES,
    UNLABELLED,
    AdmissionCohort,
    ComorbidityFigures,
    ComorbidityManifest,
    Counts,
    GatPreset,
    GraphThresholds,
    Links,
    Node,
    Target,
)
from moodwatch.reports import ModelCard, number, table, with_interval

_NEEDS = {
    "state": "admissions.csv needs a state, or both a ymrs and a hamd; --label names another column",
    "onset": "it needs euthymic admissions with a discharge date, and dated ratings or episodes after them",
    "label": "its column is nearly empty, or holds one value",
}


@dataclass(frozen=True)
class ComorbidityPlan:
    preset: GatPreset
    thresholds: GraphThresholds = field(default_factory=GraphThresholds)
    seed: int = 0
    trials: int = 0  # of the Bayesian search
    report: bool = True  # it trains a dozen other models
    resamples: int = RESAMPLES


class ComorbidityTrainer(Trainer[ComorbidityManifest]):
    """Validation patients pick the epoch, the scaling and the review threshold."""

    manifest_type = ComorbidityManifest

    def __init__(
        self, cohort: AdmissionCohort, target: Target, plan: ComorbidityPlan, on_progress: Progress = unheard
    ) -> None:
        """Refuses a study with too little to learn from."""
        if len(target.classes) < 2:
            raise InputError(cohort.path, f"has under two classes of {target.name}: {_NEEDS[target.kind]}")
        self._cohort, self._target, self._plan, self._on_progress = cohort, target, plan, on_progress
        self._splits, self._rows = _split(cohort, target, plan.seed)
        self._problem = pose(cohort, target, self._rows, plan.thresholds, plan.seed)
        # Says so, if the graph has next to nothing in it.
        self.warning = sparseness(cohort, self._rows["training"], plan.thresholds, self._problem.graph)

    def fit(self) -> tuple[ComorbidityManifest, Weights]:
        cohort, target, rows, problem = self._cohort, self._target, self._rows, self._problem
        preset, thresholds, seed = self._plan.preset, self._plan.thresholds, self._plan.seed
        if trials := self._plan.trials:
            searching = partial(self._on_progress, "Searching")
            preset = search(cohort, target, rows["training"], thresholds, preset, trials, seed, searching)
        network, self._losses = train_network(problem, preset, seed, partial(self._on_progress, GAT))
        self._fitted, sigma = calibrate(network, problem)
        self._others = Experiments(cohort, target, rows, thresholds, problem, preset, seed, self._on_progress)
        share = preset.review_share
        manifest = ComorbidityManifest(
            feature_schema=FEATURE_GROUPS,
            provenance=Provenance.of(cohort.name, cohort.is_simulated, seed, self._splits),
            target_kind=target.kind,
            target=target.name,
            classes=target.classes,
            selection=cohort.selection,
            thresholds=thresholds,
            preset=preset,
            nodes=[Node(**row) for row in node_rows(cohort, problem.graph, problem.community)],
            links=Links(**{name: problem.graph.edges[name].tolist() for name in Links.model_fields}),
            scaling=self._fitted.scaling,
            review_sigma=PAPER_REVIEW_SIGMA if share is None else float(np.quantile(sigma, 1 - share)),
            counts=_count(cohort, target, rows, problem),
            held_out={},
        )
        return manifest, weights_of(network)

    def held_out(self, manifest: ComorbidityManifest) -> dict[str, ComorbidityFigures]:
        test, plan = self._problem.cases["test"], self._plan
        probabilities, self._sigma = self._fitted.predict(test.holds)
        sample = Bootstrap(self._cohort.patient[test.rows], plan.resamples, plan.seed)
        self._test = HeldOutAdmissions(test.labels, probabilities, sample)
        self._outcomes = self._others.baselines() if plan.report else {}
        self._baselines = self._test.rivals(self._outcomes)
        rivals = {name: rival.scores for name, rival in self._baselines.items() if isinstance(rival, Rival)}
        return {GAT: self._test.scores(probabilities), **rivals}

    def card(self, manifest: ComorbidityManifest) -> ModelCard:
        counts = manifest.counts
        cases = {split: sum(by_class) for split, by_class in counts.cases.items()}
        rows = (
            [name, with_interval(s.auroc), number(s.log_loss.value, 3), number(s.ece.value, 3)]
            for name, s in manifest.held_out.items()
        )
        return ModelCard(
            title=f"PsychoGraph-Net, {manifest.preset.name} preset",
            purpose=f"From an admission's codes alone, it estimates: {manifest.target}"
            f" ({', '.join(manifest.classes)}).",
            sizes=f"{cases['training']:,} admissions for training, {cases['validation']:,} for validation and"
            f" {cases['test']:,} for testing, split by patient, and {counts.unlabelled:,} without a label",
            facts=[
                f"Graph: {len(manifest.nodes):,} codes and {len(manifest.links.source):,} links, from"
                f" training patients. It abstained on {counts.test_abstained:,} more test admissions, which"
                " had none of them.",
                f"It asks for review where the SD over {PASSES} passes is above {manifest.review_sigma:.3f}.",
            ],
            figures=table(["Held-out patients", "AUROC (95% interval)", "Log loss", "ECE"], rows),
        )

    def report(self, out: Path, manifest: ComorbidityManifest) -> None:
        if not self._plan.report:
            return
        test, holds = self._test, self._problem.cases["test"].holds
        findings = ComorbidityFindings(
            baselines=self._baselines,
            ablations=test.rivals(self._others.ablations(self._fitted)),
            leaks=test.rivals(self._others.leaks()),
            uncertainty=test.uncertainty(self._sigma, manifest.review_sigma),
            attention=measure_attention(self._fitted, holds, [node.code for node in manifest.nodes]),
            validation_losses=self._losses,
            sparseness=self.warning,
        )
        write_report(out, manifest, findings, test, self._outcomes, self._sigma)


def _split(
    cohort: AdmissionCohort, target: Target, seed: int
) -> tuple[dict[str, Split], dict[Split, Int64s]]:
    patients = cohort.table.groupby("patient")["patient_id"]
    strata = zip(target.rarest_of_patients(cohort).tolist(), patients.size().tolist(), strict=True)
    splits = split_patients(dict(zip(patients.first().tolist(), strata, strict=True)), seed)
    own = cohort.table["patient_id"].map(splits)
    return splits, {split: np.flatnonzero(own == split) for split in SHARES}


def _count(cohort: AdmissionCohort, target: Target, rows: dict[Split, Int64s], problem: Problem) -> Counts:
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
