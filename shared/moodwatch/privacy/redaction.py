"""Replaces the identifiers in a note with marks such as [NAME]. Best-effort: it will miss some."""

from collections.abc import Callable, Iterable

from moodwatch.privacy.patterns import find_patterns
from moodwatch.privacy.people import find_people
from moodwatch.privacy.places import find_places
from moodwatch.privacy.spans import Span, marked
from moodwatch.privacy.words import split_words

# A mark can expose a neighbour that a longer phrase had hidden, so the search is repeated until it finds
# nothing. Real notes settle in the second round. The limit keeps the time linear for any text.
_MAX_ROUNDS = 8
# One for one, so that positions hold: word processors' spaces, dashes and quotes.
_PLAIN_TYPOGRAPHY = str.maketrans(
    "\t\u00a0\u2009\u202f\u2010\u2011\u2012\u2013\u2018\u2019\u02bc\u201c\u201d", "    ----'''\"\""
)


def redact(text: str) -> str:
    """Everything else stays as typed, and redacting the result again changes nothing."""
    for _ in range(_MAX_ROUNDS):
        redacted = _replace(_replace(text, find_patterns), _find_names)
        if redacted == text:
            break
        text = redacted
    return text


def _replace(text: str, find: Callable[[str], Iterable[Span]]) -> str:
    return marked(text, find(text.translate(_PLAIN_TYPOGRAPHY)))


def _find_names(text: str) -> list[Span]:
    words = split_words(text)
    return [*find_places(words), *find_people(words)]
