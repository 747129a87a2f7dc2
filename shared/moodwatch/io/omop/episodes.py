"""Which codes tell of a mood episode, and how a run of them becomes one episode."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from moodwatch.events import OPEN_EPISODE_US, Polarity
from moodwatch.icd import System
from moodwatch.times import DAY_US

RECOVERY_US = 56 * DAY_US

Meaning = Literal[Polarity, "remission", "unspecified"]
# The first that fits the start of the code.
_CODES: dict[System, dict[str, Meaning]] = {
    "icd10": {
        r"F30\.[34]|F31\.7": "remission",
        r"F3[01]\.0": "hypomanic",
        r"F30|F31\.[12]": "manic",
        r"F31\.[345]": "depressive",
        r"F31\.6": "mixed",
        r"F31": "unspecified",
    },
    "icd9": {
        r"296\.[01456][56]": "remission",
        r"296\.[014]": "manic",
        r"296\.5": "depressive",
        r"296\.6": "mixed",
        r"296\.[78]": "unspecified",
    },
}
_BIPOLAR_NAME = re.compile(r"\b(bipolar (\w+ )?(disorder|affective)|(hypo)?mani[ac]\b)")
_OTHER_NAME = re.compile(r"history|h/o|schizo|induced|organic|suspected|\bno\b")
_NAMES: dict[str, Meaning] = {
    "remission": "remission",
    "mixed": "mixed",
    "hypomani": "hypomanic",
    r"\bmani[ac]\b(?!.depress)": "manic",
    r"(?<!manic.)depress": "depressive",
    "": "unspecified",
}


@dataclass(frozen=True, order=True)
class CodedEpisode:
    """A coded condition, or an episode made of several."""

    start_us: int
    end_us: int
    known_at_us: int
    meaning: Meaning
    hospitalized: bool
    has_end: bool  # if not, `end_us` is only the last that is known of it
    is_ongoing: bool = False  # the source says that it, or its stay, was still going on
    only_ends: bool = False  # it was coded as resolved, so it can end an episode but not begin one

    def reaches(self, later: "CodedEpisode") -> bool:
        """Whether `later` comes too soon to be a new episode."""
        return later.start_us <= self.end_us + (OPEN_EPISODE_US if self.is_ongoing else RECOVERY_US)


@lru_cache(maxsize=100_000)
def meaning_of_code(system: System, code: str) -> Meaning | None:
    return next((meaning for pattern, meaning in _CODES[system].items() if re.match(pattern, code)), None)


@lru_cache(maxsize=100_000)
def meaning_of_name(concept_name: str) -> Meaning | None:
    """For sites that code in SNOMED."""
    name = concept_name.lower()
    if not _BIPOLAR_NAME.search(name) or _OTHER_NAME.search(name):
        return None
    return next(meaning for pattern, meaning in _NAMES.items() if re.search(pattern, name))


def join_episodes(mentions: Iterable[CodedEpisode]) -> Iterator[CodedEpisode]:
    """One patient's episodes, in order and without overlap."""
    current = None
    for span in sorted(
        mentions, key=lambda own: (own.start_us, own.meaning == "remission", own.only_ends, own)
    ):
        if span.only_ends:
            if current and not current.has_end and span.meaning == current.meaning and current.reaches(span):
                current = replace(current, end_us=span.end_us, has_end=True, is_ongoing=False)
            continue
        if current and span.meaning == "remission" and span.start_us == current.start_us:
            continue  # coded for the same visit, it tells of the outcome
        if current and (polarity := _joint_polarity(current, span)):
            last = max(current, span, key=lambda own: (own.end_us, own.is_ongoing))
            current = CodedEpisode(
                current.start_us,
                last.end_us,
                min(current.known_at_us, span.known_at_us),
                polarity,
                current.hospitalized or span.hospitalized,
                last.has_end,
                is_ongoing=(current.is_ongoing or span.is_ongoing) and not last.has_end,
            )
            continue
        if current:
            went_on = current.is_ongoing and current.reaches(span)
            end_us = span.start_us if went_on else min(current.end_us, span.start_us)
            yield replace(current, end_us=end_us, has_end=True)
        current = None if span.meaning == "remission" else span
    if current:
        yield current


def _joint_polarity(episode: CodedEpisode, span: CodedEpisode) -> Meaning | None:
    meanings = {episode.meaning, span.meaning}
    if not episode.reaches(span):
        return None
    if len(meanings) == 1:
        return span.meaning
    if meanings == {"hypomanic", "manic"}:
        return "manic"
    return "mixed" if span.start_us == episode.start_us else None
