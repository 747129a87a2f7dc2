"""Draws a recording's signals, with masked spans shaded by reason."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from moodwatch.arrays import Float64s
from moodwatch.signals import Excerpt, Reason, Reasons, runs
from moodwatch.times import DAY_US

_MOST_POINTS = 6000
_COLOURS = {
    Reason.MISSING: "#e3e3e3",
    Reason.CONFLICT: "#8c6d31",
    Reason.OUT_OF_RANGE: "#d6278a",
    Reason.FLAT: "#66c2a5",
    Reason.SATURATED: "#b5cf3b",
    Reason.OFF_WRIST: "#8fb4d9",
    Reason.NO_CONTACT: "#c5b0e0",
    Reason.MOTION: "#ffc680",
    Reason.ARTIFACT: "#f58f8f",
    Reason.NO_PULSE: "#f2e279",
}
_PULSE_ROW = 1
# The label, the row of levels and the row of reasons.
_WRISTBAND_PANELS = [
    ("movement, g", 0, 0),
    ("pulse range", 1, 1),
    ("heart rate, bpm", 4, 1),
    ("EDA, µS", 2, 2),
    ("temperature, °C", 3, 3),
]
_ACTIGRAPH_PANELS = [("counts per minute", 0, 0)]
_WITHOUT_A_VALUE = [Reason.MISSING, Reason.CONFLICT, Reason.OUT_OF_RANGE]


class Overview:
    """Collects a excerpt, and keeps fewer of its points the longer it gets."""

    def __init__(self) -> None:
        self._kept: Excerpt | None = None

    def add(self, piece: Excerpt) -> None:
        sampled = (piece.reasons != Reason.MISSING).any(axis=0)
        start_us, reasons, levels = (
            piece.start_us[sampled],
            piece.reasons[:, sampled],
            piece.levels[:, sampled],
        )
        step_us = piece.step_us
        if kept := self._kept:
            start_us, step_us = np.concatenate((kept.start_us, start_us)), kept.step_us
            reasons, levels = np.hstack((kept.reasons, reasons)), np.hstack((kept.levels, levels))
        while np.count_nonzero(on_step := start_us % step_us == 0) > _MOST_POINTS:
            step_us *= 2
        self._kept = Excerpt(start_us[on_step], step_us, reasons[:, on_step], levels[:, on_step])

    def save(self, path: Path, title: str) -> None:
        kept = self._kept
        panels = _WRISTBAND_PANELS if kept and len(kept.levels) > 1 else _ACTIGRAPH_PANELS
        height = 1.4 + 1.3 * max(len(panels), 2)
        figure = Figure(figsize=(13, height))
        figure.subplots_adjust(left=0.07, right=0.99, top=1 - 0.75 / height, bottom=0.65 / height, hspace=0.1)
        figure.text(0.07, 1 - 0.3 / height, title, size="large", weight="bold", parse_math=False)
        if kept is None or not len(kept.start_us):
            figure.text(0.5, 0.5, "no usable samples", ha="center")
        else:
            _draw(figure, kept, panels)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the font may lack a letter of the title
            figure.savefig(path, dpi=100, pil_kwargs={"compress_level": 2})


def _draw(figure: Figure, excerpt: Excerpt, panels: list[tuple[str, int, int]]) -> None:
    gaps = np.flatnonzero(np.diff(excerpt.start_us) > excerpt.step_us) + 1
    start_us = np.insert(excerpt.start_us, gaps, excerpt.start_us[gaps - 1] + excerpt.step_us)
    reasons = np.insert(excerpt.reasons, gaps, Reason.MISSING, axis=1)
    levels = np.insert(excerpt.levels, gaps, np.nan, axis=1)
    edges = np.append(start_us, start_us[-1] + excerpt.step_us) / DAY_US  # as matplotlib counts dates

    stack = figure.subplots(len(panels), squeeze=False)[:, 0]
    for axes, (label, level_row, reason_row) in zip(stack, panels, strict=True):
        _shade(axes, edges, reasons[reason_row])
        shown = np.where(np.isin(reasons[reason_row], _WITHOUT_A_VALUE), np.nan, levels[level_row])
        axes.plot(edges[:-1], shown, color="#1a1a1a", linewidth=0.6)
        axes.set(xlim=(edges[0], edges[-1]), xticks=[], ylabel=label)
        if level_row == _PULSE_ROW and (shown > 0).any():
            # Artifacts are many times the size of a pulse.
            axes.set_ylim(0, 2 * np.nanpercentile(shown[shown > 0], 90))
        axes.locator_params(axis="y", nbins=4)
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    stack[-1].xaxis.set_major_locator(locator)
    stack[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    stack[-1].set_xlabel("UTC")
    found = [Reason(code) for code in np.unique(reasons) if code]
    keys = [Patch(color=_COLOURS[reason], label=reason.name.lower().replace("_", " ")) for reason in found]
    if keys:
        stack[0].legend(
            handles=keys, ncols=len(keys), loc="lower right", bbox_to_anchor=(1, 1), frameon=False
        )


def _shade(axes: Axes, edges: Float64s, reasons: Reasons) -> None:
    starts, ends = runs(reasons)
    for reason, colour in _COLOURS.items():
        if (own := reasons[starts] == reason).any():
            bars = list(zip(edges[starts[own]], edges[ends[own]] - edges[starts[own]], strict=True))
            axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), color=colour, linewidth=0)
