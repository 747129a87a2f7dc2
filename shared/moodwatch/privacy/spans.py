"""What the finders hand over."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

Label = Literal["NAME", "PLACE", "DATE", "AGE", "CONTACT", "ID"]
MARK = re.compile(rf"\[(?:{'|'.join(get_args(Label))})\]")


class Span(NamedTuple):
    start: int
    end: int
    label: Label


def marked(text: str, spans: Iterable[Span]) -> str:
    """Spans that overlap become one mark, with the label of the first and longest."""
    parts: list[str] = []
    done = 0
    for start, end, label in sorted(spans, key=lambda span: (span.start, -span.end)):
        if start >= done:
            parts += text[done:start], f"[{label}]"
        done = max(done, end)
    return "".join([*parts, text[done:]])
