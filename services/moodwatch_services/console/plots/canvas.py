"""A chart that fills any width. Paths stretch with it, while text and marks keep their size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from moodwatch.arrays import Bools
from moodwatch.signals import runs


class Item(NamedTuple):
    """Positions are percentages from the top left. `kind` is a class of the stylesheet."""

    kind: str
    text: str = ""
    x: float = 0
    y: float = 0
    width: float = 100
    height: float = 100


@dataclass
class Canvas:
    description: str  # for those who cannot see it
    x_range: tuple[float, float]
    y_range: tuple[float, float]  # bottom, top
    boxes: list[Item] = field(default_factory=list)
    paths: list[Item] = field(default_factory=list)
    marks: list[Item] = field(default_factory=list)
    labels: list[Item] = field(default_factory=list)

    def line(self, kind: str, xs: ArrayLike, ys: ArrayLike) -> None:
        """Broken wherever a value is NaN. A point on its own becomes a dot."""
        points = self._points(xs, ys)
        pieces = (f"M{' '.join(points[first:last])}h.001" for first, last in stretches(np.isfinite(ys)))
        self.paths.append(Item(kind, "".join(pieces)))

    def area(self, kind: str, xs: ArrayLike, ys: ArrayLike) -> None:
        self.paths.append(Item(kind, f"M{' '.join(self._points(xs, ys))}Z"))

    def band(self, kind: str, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike) -> None:
        bottom, top = self._points(xs, lows), self._points(xs, highs)
        outlines = (
            bottom[first:last] + top[first:last][::-1] for first, last in stretches(np.isfinite(highs))
        )
        self.paths.append(Item(kind, "".join(f"M{' '.join(outline)}Z" for outline in outlines)))

    def box(
        self,
        kind: str,
        xs: tuple[float, float] | None,
        ys: tuple[float, float] | None = None,
        title: str = "",
    ) -> None:
        left, right = map(self._x, xs or self.x_range)
        top, bottom = sorted(map(self._y, ys or self.y_range))
        if right > left:
            self.boxes.append(Item(kind, title, left, top, round(right - left, 2), round(bottom - top, 2)))

    def mark(self, shape: str, x: float, y: float, title: str) -> None:
        if self.x_range[0] <= x <= self.x_range[1]:
            self.marks.append(Item(shape, title, self._x(x), self._y(y)))

    def label(self, kind: str, x: float, y: float, text: str) -> None:
        self.labels.append(Item(kind, text, self._x(x), self._y(y)))

    def x_ticks(self, ticks: Iterable[tuple[float, str]]) -> None:
        for x, text in ticks:
            self.paths.insert(0, Item("grid", f"M{self._x(x)},0V100"))
            self.label("x-tick", x, self.y_range[0], text)

    def y_ticks(self, ticks: Iterable[tuple[float, str]]) -> None:
        for y, text in ticks:
            self.paths.insert(0, Item("grid", f"M0,{self._y(y)}H100"))
            self.label("y-tick", self.x_range[0], y, text)

    def _x(self, x: float) -> float:
        return _percent(x, *self.x_range)

    def _y(self, y: float) -> float:
        return _percent(y, self.y_range[1], self.y_range[0])

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        (left, right), (bottom, top) = self.x_range, self.y_range
        shares = np.subtract(xs, left) / (right - left), np.subtract(ys, top) / (bottom - top)
        return [f"{x:.2f},{y:.2f}" for x, y in (100 * np.column_stack(shares).clip(0, 1)).tolist()]


def stretches(flags: Bools) -> list[tuple[int, int]]:
    """Where each run of True starts, and where it ends (exclusive)."""
    return [(first, last) for first, last in np.transpose(runs(flags)).tolist() if flags[first]]


def round_ticks(low: float, high: float, most: int = 4) -> list[float]:
    """At most about `most` round numbers from `low` to `high`."""
    magnitude = 10.0 ** np.floor(np.log10((high - low) / most))
    step = next(size * magnitude for size in (1, 2, 2.5, 5, 10) if (high - low) / (size * magnitude) <= most)
    return [float(count * step) for count in range(ceil(low / step), floor(high / step + 1e-9) + 1)]


def _percent(value: float, first: float, last: float) -> float:
    return round(min(max(100 * float((value - first) / (last - first)), 0), 100), 2)


def histogram(title: str, counts: Mapping[str, int]) -> Canvas:
    listed = "; ".join(f"{label}: {count}" for label, count in counts.items())
    canvas = Canvas(f"{title}. {listed}", (0, len(counts)), (0, 1.18 * max(1, *counts.values())))
    for index, (label, count) in enumerate(counts.items()):
        canvas.box("column", (index + 0.14, index + 0.86), (0, count))
        canvas.label("count", index + 0.5, count, f"{count:,}")
        canvas.label("x-tick", index + 0.5, 0, label)
    return canvas
