"""The words that redaction knows. They take a second to build, so they are kept in the user's cache."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from moodwatch.cache import cache_folder
from moodwatch.drafts import written_whole
from moodwatch.privacy import word_lists


class Lexicon(NamedTuple):
    ordinary: frozenset[str]  # written in lower case, with every inflection
    proper: frozenset[str]  # written with a capital; a word may be in both
    names: frozenset[str]
    given: frozenset[str]  # in English
    common_given: frozenset[str]
    common_surnames: frozenset[str]
    drugs: frozenset[str]


@cache
def lexicon() -> Lexicon:
    """A cache that cannot be read or written costs only time."""
    with suppress(OSError, RuntimeError, ValueError, KeyError, TypeError):
        return _frozen(json.loads(_cache_file().read_bytes()))
    lists = word_lists.build_lists()
    with suppress(OSError, RuntimeError):
        _keep(json.dumps(lists, default=list), _cache_file())
    return _frozen(lists)


def _frozen(lists: Mapping[str, Iterable[str]]) -> Lexicon:
    return Lexicon(*(frozenset(lists[name]) for name in Lexicon._fields))


def _cache_file() -> Path:
    """Named after all that the lists are made from, so that no upgrade finds old ones."""
    recipe = Path(word_lists.__file__).read_bytes() + " ".join(map(version, word_lists.PACKAGES)).encode()
    return cache_folder() / f"words-{sha256(recipe).hexdigest()[:16]}.json"


def _keep(text: str, file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(file) as draft:
        draft.write_text(text)
