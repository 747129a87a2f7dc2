"""A typed graph as SVG, for the report and for the patient's page. No relation is told by color alone."""

from collections import Counter

from markupsafe import Markup

from moodwatch.models.recurrence import Sketch

_WIDTH, _MARGIN, _RADIUS, _LINE_Y, _MAX_STEP = 520, 26, 15, 62, 96
_LETTERS = {"depressive": "D", "manic": "M", "hypomanic": "H", "mixed": "X"}
# Each relation's name, color and dashes. Changes of medication arch above the line, and rhythm below.
_STYLES = {
    "temporal": ("Next episode", "#2f86c5", "none"),
    "pharmacological": ("Medication changed", "#d55e00", "7 4"),
    "rhythm": ("Rhythm disrupted in both", "#009e73", "2 3"),
}
_LEGEND_X = (8, 140, 316)


def draw_graph(graph: Sketch) -> Markup:
    count = len(graph.polarities)
    step = min((_WIDTH - 2 * _MARGIN) / max(count - 1, 1), _MAX_STEP)
    xs = [round(_WIDTH / 2 + (place - (count - 1) / 2) * step) for place in range(count)]
    depth = max((_sag(last - first) for kind, first, last in graph.edges if kind == "rhythm"), default=0)
    legend_y = _LINE_Y + _RADIUS + depth + 26

    parts = [
        _stroke(kind, _route(kind, xs[first], xs[last], last - first)) for kind, first, last in graph.edges
    ]
    for x, polarity in zip(xs, graph.polarities, strict=True):
        parts.append(f'<circle cx="{x}" cy="{_LINE_Y}" r="{_RADIUS}" fill="none" stroke="currentColor"/>')
        parts.append(_text(x, _LINE_Y + 5, _LETTERS[polarity], 'font-size="15" font-weight="600"'))
    parts += [_text(x, 16, f"{start:%Y}") for x, start in zip(xs, graph.starts, strict=False)]
    for x, (kind, (name, *_)) in zip(_LEGEND_X, _STYLES.items(), strict=True):
        parts += [
            _stroke(kind, f"M{x} {legend_y - 4}h26"),
            _text(x + 33, legend_y, name, 'text-anchor="start"'),
        ]
    letters = " · ".join(f"{letter} {polarity}" for polarity, letter in _LETTERS.items())
    parts.append(_text(_WIDTH // 2, legend_y + 22, letters))
    return Markup(
        '<svg role="img" aria-label="{}" viewBox="0 0 {} {}" font-size="13" text-anchor="middle">{}</svg>'
    ).format(_describe(graph), _WIDTH, legend_y + 30, Markup("".join(parts)))


def _describe(graph: Sketch) -> str:
    counts = Counter(kind for kind, _, _ in graph.edges)
    return (
        f"Episodes in order: {', '.join(graph.polarities)}. Changes of medication:"
        f" {counts['pharmacological']}."
        f" Pairs of episodes with a disrupted rhythm: {counts['rhythm']}."
    )


def _route(kind: str, left: int, right: int, span: int) -> str:
    if kind == "temporal":
        return f"M{left + _RADIUS + 2} {_LINE_Y}H{right - _RADIUS - 3}m-6 -4l6 4l-6 4"
    y, bulge = (_LINE_Y + _RADIUS, _sag(span)) if kind == "rhythm" else (_LINE_Y - _RADIUS, -18)
    return f"M{left + 3} {y}Q{(left + right) // 2} {y + 2 * bulge} {right - 3} {y}"


def _sag(span: int) -> int:
    return 6 + 10 * span


def _stroke(kind: str, route: str) -> str:
    _, color, dashes = _STYLES[kind]
    return f'<path d="{route}" fill="none" stroke="{color}" stroke-width="2" stroke-dasharray="{dashes}"/>'


def _text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" fill="currentColor" {attributes}>{words}</text>'
