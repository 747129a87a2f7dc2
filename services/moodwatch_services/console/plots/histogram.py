"""How many fall in each of a few bins."""

from collections.abc import Mapping

from moodwatch_services.console.plots.canvas import Canvas


def histogram(title: str, counts: Mapping[str, int]) -> Canvas:
    listed = "; ".join(f"{label}: {count}" for label, count in counts.items())
    canvas = Canvas(f"{title}. {listed}", (0, len(counts)), (0, 1.18 * max(1, *counts.values())))
    for index, (label, count) in enumerate(counts.items()):
        canvas.box("column", (index + 0.14, index + 0.86), (0, count))
        canvas.label("count", index + 0.5, count, f"{count:,}")
        canvas.label("x-tick", index + 0.5, 0, label)
    return canvas
