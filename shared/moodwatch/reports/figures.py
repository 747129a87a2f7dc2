"""Figures for reports, as inline SVG. `label` is what a screen reader says; captions belong to the page."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moodwatch.arrays import Float64s, Int64s
from moodwatch.metrics import Curve, Estimate, Reliability

_INK_COLOR, FAINT_COLOR = "#1d2733", "#8793a1"
# Okabe and Ito's colors. Each series also has a dash and a marker of its own.
SERIES_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07d00", "#3d9ccf", "#444444")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
_MARKERS = "os^DvPX"
_MAX_MARKED_POINTS = 25
_SIZE_INCHES = (4.6, 3.4)
_UNIT = (-0.02, 1.02)


@contextmanager
def report_axes(size_inches: tuple[float, float] = _SIZE_INCHES) -> Iterator[Axes]:
    """Axes in the reports' style. Call `as_svg` inside the block."""
    with matplotlib.rc_context(
        {
            "svg.fonttype": "none",
            "svg.hashsalt": "moodwatch",  # or the same report would differ from run to run
            "text.parse_math": False,  # a name with two dollar signs is not a formula
            "font.size": 9.5,
            "font.sans-serif": ["DejaVu Sans"],
            "text.color": _INK_COLOR,
            "axes.labelcolor": _INK_COLOR,
            "axes.edgecolor": FAINT_COLOR,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "legend.fontsize": 9,
            "lines.markersize": 4,
        }
    ):
        yield Figure(figsize=size_inches, layout="constrained").add_subplot()


def as_svg(axes: Axes, label: str) -> Markup:
    text = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(
        text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    # Every figure numbers its groups from 1, and one page may not repeat an id.
    body = re.sub(r'<g id="[^"]*"', "<g", text.getvalue().partition("<svg ")[2])
    return Markup('<svg role="img" aria-label="{}" ').format(label) + Markup(re.sub(r"\s*\n\s*", " ", body))


def line_plot(
    curves: Mapping[str, Curve],
    x_label: str,
    y_label: str,
    *,
    guides: Mapping[str, Curve] | None = None,
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
) -> Markup:
    """`guides` are gray references, such as chance. A guide of one point is drawn as a star."""
    with report_axes() as axes:
        styles = zip(cycle(SERIES_COLORS), cycle(_DASHES), cycle(_MARKERS))
        for curve, (color, dash, marker) in zip(curves.values(), styles, strict=False):
            has_few = len(curve.x) <= _MAX_MARKED_POINTS
            axes.plot(curve.x, curve.y, color=color, linestyle=dash, marker=marker if has_few else "")
            if curve.low is not None and curve.high is not None:
                axes.fill_between(curve.x, curve.low, curve.high, color=color, alpha=0.12, linewidth=0)
        for guide, dash in zip((guides or {}).values(), cycle((":", "--", "-.")), strict=False):
            if len(guide.x) == 1:
                axes.plot(guide.x, guide.y, color=_INK_COLOR, linestyle="", marker="*", markersize=11)
            else:
                axes.plot(guide.x, guide.y, color=FAINT_COLOR, linestyle=dash, linewidth=1.2)
        axes.set(xlabel=x_label, ylabel=y_label, xlim=x_range, ylim=y_range)
        axes.grid(color="#e6eaef", linewidth=0.6)
        names = [*curves, *(guides or ())]
        if len(names) > 1:
            columns = min(max(55 // (max(map(len, names)) + 5), 1), 3)
            axes.figure.legend(axes.lines, names, loc="outside lower center", ncols=columns)
            _make_taller(axes, 0.2 * -(-len(names) // columns))
        return as_svg(axes, f"{y_label} against {x_label}: {', '.join(names)}")


def roc_plot(curves: Mapping[str, Curve]) -> Markup:
    chance = {"Chance": _straight(0, 1)}
    return line_plot(
        curves, "False positive rate", "Sensitivity", guides=chance, x_range=_UNIT, y_range=_UNIT
    )


def precision_recall_plot(curves: Mapping[str, Curve], prevalence: float | None = None) -> Markup:
    chance = None if prevalence is None else {"Chance": _straight(prevalence, prevalence)}
    return line_plot(curves, "Recall", "Precision", guides=chance, x_range=_UNIT, y_range=_UNIT)


def reliability_plot(bins: Mapping[str, Reliability]) -> Markup:
    curves = {name: Curve(held.predicted, held.observed) for name, held in bins.items()}
    ideal = {"Perfect calibration": _straight(0, 1)}
    return line_plot(curves, "Predicted", "Observed", guides=ideal, x_range=_UNIT, y_range=_UNIT)


def interval_plot(estimates: Mapping[str, Estimate], x_label: str, reference: float | None = None) -> Markup:
    """One figure a line, with its interval. `reference` draws an upright line, such as chance."""
    with report_axes((_SIZE_INCHES[0], 0.8 + 0.28 * len(estimates))) as axes:
        values, lows, highs = np.array([(e.value, e.low, e.high) for e in estimates.values()], np.float64).T
        lines = np.arange(len(estimates))
        if reference is not None:
            axes.axvline(reference, color=FAINT_COLOR, linestyle=":")
        axes.hlines(lines, lows, highs, color=SERIES_COLORS[0], linewidth=2)
        axes.plot(values, lines, "o", color=SERIES_COLORS[0], markersize=6)
        axes.set_yticks(lines, list(estimates))
        axes.set(xlabel=x_label, ylim=(len(lines) - 0.4, -0.6))
        axes.grid(axis="x", color="#e6eaef", linewidth=0.6)
        return as_svg(axes, f"{x_label}, with 95% intervals: {', '.join(estimates)}")


def confusion_plot(counts: Int64s | Float64s, classes: Sequence[str]) -> Markup:
    """`counts` has a row for each true class. Shading is by share of the row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with report_axes((_SIZE_INCHES[0], 3.9)) as axes:
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white")
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if shares[row, column] > 0.55 else _INK_COLOR
            axes.text(column + 0.5, row + 0.5, f"{count:,.0f}", ha="center", va="center", color=color)
        middles = np.arange(len(classes)) + 0.5
        axes.set_xticks(middles, classes, rotation=30, ha="right")
        axes.set_yticks(middles, classes)
        axes.set(xlabel="Predicted", ylabel="True", ylim=(len(classes), 0))
        axes.spines[:].set_visible(False)
        return as_svg(axes, "Confusion matrix")


def _make_taller(axes: Axes, inches: float) -> None:
    figure = axes.get_figure(root=True)
    assert figure
    figure.set_figheight(figure.get_figheight() + inches)


def _straight(left: float, right: float) -> Curve:
    return Curve(np.array([0.0, 1.0]), np.array([left, right], np.float64))
