"""Figures on the test patients, with intervals from resampling them, as a page and as JSON."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from markupsafe import Markup
from scipy import sparse
from sklearn.metrics import confusion_matrix

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.experiments.comorbidity.rivals import GAT, Outcomes
from moodwatch.metrics import (
    Bootstrap,
    Curve,
    Difference,
    Estimate,
    Metric,
    curves,
    delong_p,
    holm,
    mcnemar_p,
    statistics,
)
from moodwatch.models import METRICS_FILE, REPORT_FILE
from moodwatch.models.comorbidity import ComorbidityFigures, ComorbidityManifest, Fitted, Pieces, Sets
from moodwatch.reports import (
    FAINT_COLOR,
    SERIES_COLORS,
    as_json,
    as_svg,
    confusion_plot,
    interval_plot,
    line_plot,
    render_page,
    report_axes,
    roc_plot,
)

_NODES_AT_ONCE = 2000
_BINS, _MIN_BIN_CASES = 10, 20
_DRAWN_LINKS = 300


@dataclass(frozen=True)
class Attention:
    """Means over heads and over the admissions that hold both codes."""

    code: str
    neighbor: str
    admissions: int
    uniform: float
    first_layer: float
    second_layer: float


def measure_attention(fitted: Fitted, holds: sparse.csr_array, labels: list[str]) -> list[Attention]:
    """For each link that these admissions hold, in each direction, the commonest first."""
    pieces = Pieces.of(holds, fitted.weights)
    uses, tables, first = np.bincount(pieces.pooling.indices), [], 0
    for run in pieces.in_runs(_NODES_AT_ONCE):
        sets = Sets.of(run, fitted.weights)
        with torch.inference_mode():
            links, shares = fitted.model.attention(sets)
        source, target = links.numpy()
        times = uses[first + sets.owner.numpy()[target]]
        sums = (
            np.column_stack([np.ones(len(target)), 1 / np.bincount(target)[target], *shares.numpy()])
            * times[:, None]
        )
        tables.append(pd.DataFrame(sums, [run.indices[target], run.indices[source]])[source != target])
        first += sets.count
    totals = pd.concat(tables).groupby(level=[0, 1]).sum().sort_values(0, ascending=False, kind="stable")
    return [
        Attention(labels[node], labels[neighbor], round(count), *(total / count for total in rest))
        for (node, neighbor), (count, *rest) in zip(totals.index, totals.to_numpy().tolist(), strict=True)
    ]


@dataclass(frozen=True)
class Rival:
    scores: ComorbidityFigures
    auroc_gap: Difference  # its AUROC less the GAT's, on the same resamples
    holm_p: float | None  # of that gap, corrected within its table
    delong_p: float | None  # these two take admissions as independent
    mcnemar_p: float


@dataclass(frozen=True)
class Uncertainty:
    review_share: Estimate
    accuracy_if_scored: Estimate
    accuracy_if_review: Estimate
    sigma_if_right: Estimate  # medians
    sigma_if_wrong: Estimate
    sigma_auroc: Estimate  # how well each tells the wrong answers from the right
    top_probability_auroc: Estimate


@dataclass(frozen=True)
class HeldOutAdmissions:
    """The test admissions, and figures on them."""

    labels: Int64s
    probabilities: Float64s  # the GAT's
    sample: Bootstrap

    def scores(self, probabilities: Float64s) -> ComorbidityFigures:
        labels, predicted = self.labels, probabilities.argmax(axis=1)
        precisions = [statistics.auprc(labels == k, probabilities[:, k]) for k in self.judged_classes]
        figures = (
            self._auroc(probabilities),
            statistics.mean_of(precisions),
            statistics.macro_f1(labels, predicted),
            statistics.mean(predicted == labels),
            statistics.log_loss(labels, probabilities),
            statistics.ece(labels, probabilities),
        )
        return ComorbidityFigures(*map(self.sample.estimate, figures))

    def rivals(self, outcomes: Outcomes) -> dict[str, Rival | str]:
        run = {name: found for name, found in outcomes.items() if not isinstance(found, str)}
        gaps = [
            self.sample.difference(self._auroc(found), self._auroc(self.probabilities))
            for found in run.values()
        ]
        rivals = {}
        for (name, found), gap, p in zip(run.items(), gaps, holm([gap.p_value for gap in gaps]), strict=True):
            delong = (
                delong_p(self.labels == 1, found[:, 1], self.probabilities[:, 1])
                if found.shape[1] == 2
                else None
            )
            mcnemar = mcnemar_p(*(own.argmax(axis=1) == self.labels for own in (found, self.probabilities)))
            rivals[name] = Rival(self.scores(found), gap, p, delong, mcnemar)
        return {name: found if isinstance(found, str) else rivals[name] for name, found in outcomes.items()}

    def uncertainty(self, sigma: Float64s, review_sigma: float) -> Uncertainty:
        right, flagged = self.probabilities.argmax(axis=1) == self.labels, sigma > review_sigma
        figures = (
            statistics.mean(flagged),
            statistics.ratio(right & ~flagged, ~flagged),
            statistics.ratio(right & flagged, flagged),
            statistics.median(np.where(right, sigma, np.nan)),
            statistics.median(np.where(right, np.nan, sigma)),
            statistics.auroc(~right, sigma),
            statistics.auroc(~right, -self.probabilities.max(axis=1)),
        )
        return Uncertainty(*map(self.sample.estimate, figures))

    @property
    def judged_classes(self) -> list[int]:
        """Of two classes, the second says it all."""
        return [1] if self.probabilities.shape[1] == 2 else np.unique(self.labels).tolist()

    def _auroc(self, probabilities: Float64s) -> Metric:
        return statistics.mean_of(
            [statistics.auroc(self.labels == k, probabilities[:, k]) for k in self.judged_classes]
        )


@dataclass(frozen=True)
class ComorbidityFindings:
    baselines: dict[str, Rival | str]  # text says why a model was not trained
    ablations: dict[str, Rival | str]
    leaks: dict[str, Rival | str]
    uncertainty: Uncertainty
    attention: list[Attention]
    validation_losses: list[float]
    sparseness: str | None


def write_report(
    folder: Path,
    manifest: ComorbidityManifest,
    findings: ComorbidityFindings,
    held_out: HeldOutAdmissions,
    baselines: Outcomes,
    sigma: Float64s,
) -> None:
    about = manifest.model_dump(include={"target", "classes", "counts", "review_sigma"})
    about |= {"simulated": manifest.provenance.simulated, "gat": manifest.held_out[GAT]}
    (folder / METRICS_FILE).write_text(as_json(about | vars(findings)), encoding="utf-8")

    labels, probabilities, classes = held_out.labels, held_out.probabilities, manifest.classes
    models = {GAT: probabilities} | {
        name: found
        for name, found in baselines.items()
        if not isinstance(found, str) and np.ptp(found, axis=0).any()
    }
    predicted = probabilities.argmax(axis=1)
    right, losses = predicted == labels, np.array(findings.validation_losses)
    if len(classes) == 2:
        rocs = {name: curves.roc(labels == 1, found[:, 1]) for name, found in models.items()}
    else:
        rocs = {classes[k]: curves.roc(labels == k, probabilities[:, k]) for k in held_out.judged_classes}
    coverage = {
        "By sigma": curves.risk_coverage(right, sigma),
        "By top probability": curves.risk_coverage(right, -probabilities.max(axis=1)),
    }
    gaps = {name: rival.auroc_gap for name, rival in findings.ablations.items() if isinstance(rival, Rival)}
    pictures = {
        "ranking": interval_plot({name: s.auroc for name, s in manifest.held_out.items()}, "AUROC", 0.5),
        "roc": roc_plot(rocs),
        "confusion": confusion_plot(confusion_matrix(labels, predicted, labels=range(len(classes))), classes),
        "losses": line_plot(
            {GAT: Curve(np.arange(1.0, len(losses) + 1), losses)}, "Epoch", "Validation loss"
        ),
        "reliability": _reliability_plot(labels, models),
        "sigma": _sigma_histogram(sigma, right, manifest.review_sigma),
        "coverage": line_plot(coverage, "Share answered", "Error rate"),
        "ablations": interval_plot(gaps, "Change in AUROC", 0),
        "attention": _attention_plot(findings.attention[:_DRAWN_LINKS]),
    }
    page = render_page(
        __package__, "training.html", manifest=manifest, findings=findings, pictures=pictures, gat=GAT
    )
    (folder / REPORT_FILE).write_text(page, encoding="utf-8")


def _reliability_plot(labels: Int64s, models: dict[str, Float64s]) -> Markup:
    """It spans only the probabilities that occur, which for a rare event are all low."""
    lines, is_binary = {}, models[GAT].shape[1] == 2
    for name, found in models.items():
        happened = labels == (1 if is_binary else found.argmax(axis=1))
        said = found[:, 1] if is_binary else found.max(axis=1)
        bins = curves.reliability(happened, said, round(_BINS / np.quantile(said, 0.99).clip(0.01)))
        kept = bins.rows >= _MIN_BIN_CASES
        lines[name] = Curve(bins.predicted[kept], bins.observed[kept])
    ends = np.array([0, max(line.x.max(initial=0.01) for line in lines.values())])
    return line_plot(lines, "Predicted", "Observed", guides={"Perfect calibration": Curve(ends, ends)})


def _sigma_histogram(sigma: Float64s, right: Bools, review_sigma: float) -> Markup:
    bins = np.linspace(0, max(sigma.max(), review_sigma, 1e-3) * 1.05, 30)
    with report_axes() as axes:
        for name, own, color, dash in zip(
            ("Right", "Wrong"), (right, ~right), SERIES_COLORS, ("-", "--"), strict=False
        ):
            shares = np.histogram(sigma[own], bins)[0] / max(own.sum(), 1)
            axes.stairs(
                shares, bins, color=color, linestyle=dash, linewidth=1.6, label=f"{name} ({own.sum():,})"
            )
        axes.axvline(review_sigma, color=FAINT_COLOR, linestyle=":", label="Review above")
        axes.set(xlabel="Sigma", ylabel="Share of answers")
        axes.legend()
        return as_svg(axes, "Sigma for right and wrong answers")


def _attention_plot(links: list[Attention]) -> Markup:
    uniform, *layers = np.array([(a.uniform, a.first_layer, a.second_layer) for a in links]).reshape(-1, 3).T
    with report_axes() as axes:
        for name, shares, color, marker in zip(
            ("Layer 1", "Layer 2"), layers, SERIES_COLORS, "ox", strict=False
        ):
            axes.plot(uniform, shares, marker, color=color, alpha=0.5, markersize=3, label=name)
        axes.plot([0, 0.5], [0, 0.5], color=FAINT_COLOR, linestyle=":", label="Uniform")
        axes.set(xlabel="Uniform value", ylabel="Mean attention")
        axes.legend()
        return as_svg(axes, "Attention against its uniform value")
