"""The report of a training run, as a page and as JSON."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from markupsafe import Markup
from sklearn.metrics import confusion_matrix

from moodwatch.arrays import Bools, Float64s, Int64s
from moodwatch.experiments.comorbidity.ablations import GAT, Outcomes
from moodwatch.experiments.comorbidity.attention import Attention
from moodwatch.experiments.comorbidity.held_out import HeldOut, Rival, Uncertainty
from moodwatch.metrics import Curve, curves
from moodwatch.models import METRICS_FILE, REPORT_FILE
from moodwatch.models.comorbidity import ComorbidityManifest
from moodwatch.reports import as_json, figures, render

_BINS, _MIN_BIN_CASES = 10, 20
_DRAWN_LINKS = 300


@dataclass(frozen=True)
class Findings:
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
    findings: Findings,
    held_out: HeldOut,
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
        "ranking": figures.interval_plot(
            {name: s.auroc for name, s in manifest.held_out.items()}, "AUROC", 0.5
        ),
        "roc": figures.roc_plot(rocs),
        "confusion": figures.confusion_plot(
            confusion_matrix(labels, predicted, labels=range(len(classes))), classes
        ),
        "losses": figures.line_plot(
            {GAT: Curve(np.arange(1.0, len(losses) + 1), losses)}, "Epoch", "Validation loss"
        ),
        "reliability": _reliability_plot(labels, models),
        "sigma": _sigma_histogram(sigma, right, manifest.review_sigma),
        "coverage": figures.line_plot(coverage, "Share answered", "Error rate"),
        "ablations": figures.interval_plot(gaps, "Change in AUROC", 0),
        "attention": _attention_plot(findings.attention[:_DRAWN_LINKS]),
    }
    page = render(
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
    return figures.line_plot(
        lines, "Predicted", "Observed", guides={"Perfect calibration": Curve(ends, ends)}
    )


def _sigma_histogram(sigma: Float64s, right: Bools, review_sigma: float) -> Markup:
    bins = np.linspace(0, max(sigma.max(), review_sigma, 1e-3) * 1.05, 30)
    with figures.drawing() as axes:
        for name, own, color, dash in zip(
            ("Right", "Wrong"), (right, ~right), figures.COLORS, ("-", "--"), strict=False
        ):
            shares = np.histogram(sigma[own], bins)[0] / max(own.sum(), 1)
            axes.stairs(
                shares, bins, color=color, linestyle=dash, linewidth=1.6, label=f"{name} ({own.sum():,})"
            )
        axes.axvline(review_sigma, color=figures.FAINT, linestyle=":", label="Review above")
        axes.set(xlabel="Sigma", ylabel="Share of answers")
        axes.legend()
        return figures.as_svg(axes, "Sigma for right and wrong answers")


def _attention_plot(links: list[Attention]) -> Markup:
    uniform, *layers = np.array([(a.uniform, a.first_layer, a.second_layer) for a in links]).reshape(-1, 3).T
    with figures.drawing() as axes:
        for name, shares, color, marker in zip(
            ("Layer 1", "Layer 2"), layers, figures.COLORS, "ox", strict=False
        ):
            axes.plot(uniform, shares, marker, color=color, alpha=0.5, markersize=3, label=name)
        axes.plot([0, 0.5], [0, 0.5], color=figures.FAINT, linestyle=":", label="Uniform")
        axes.set(xlabel="Uniform value", ylabel="Mean attention")
        axes.legend()
        return figures.as_svg(axes, "Attention against its uniform value")
