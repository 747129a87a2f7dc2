"""A note as a chain of words, each with what its spelling and its neighbours say about it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple, cast, get_args

from moodwatch.privacy import terms
from moodwatch.privacy.lexicon import key_of, lexicon

Label = Literal["NAME", "PLACE", "DATE", "AGE", "CONTACT", "ID"]
MARK = re.compile(rf"\[(?:{'|'.join(get_args(Label))})\]")
Case = Literal["lower", "capital", "initial", "upper"]
Kind = Literal[
    "other",  # a number, a mark or a function word
    "clinical",
    "ordinary",
    "ambiguous",  # an ordinary word and also a name, such as Brown
    "proper",
    "unknown",
]
MAX_NAME_WORDS = 6
MIN_NAME_LETTERS = 4  # without a capital or a cue to go by
_MAX_ACRONYM_LETTERS = 5

_LETTERS = r"(?:[^\W_]|[\u0300-\u036f])+"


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


_WORD = re.compile(
    rf"({MARK.pattern}|(?:[OoDd]'(?=\w{{3}}))?{_LETTERS}(?:'(?:[tT]|ll|ve|re|d|m)\b)?)"
    r"('[sS]\b|(?<=[sS])'(?!\w))?"
)
_LIST_LINKS = ("and", "or", "plus", "versus", "vs")
_TWO_SYLLABLES = re.compile(r"[aeiouy][^aeiouy]+[aeiouy]")
_LINE_END = re.compile(r"\r?\n")
_SENTENCE_BREAK = re.compile(r"[.!?:\n\r•*\"]|\s-")


@dataclass(slots=True, eq=False, repr=False)
class Word:
    start: int
    end: int  # before any 's
    key: str
    case: Case
    kind: Kind
    possessive: str
    dotted: bool
    gap: str  # what stands between the word before and this one, with any run of spaces as one
    before: "Word"
    after: "Word"

    @property
    def is_capitalized(self) -> bool:
        return self.case in ("capital", "initial")

    @property
    def is_letter(self) -> bool:
        return len(self.key) == 1 and self.key.isalpha()

    @property
    def is_unusual(self) -> bool:
        return self.kind in ("proper", "unknown")

    @property
    def could_be_name(self) -> bool:
        if self.kind == "unknown" and self.case != "capital":  # most of these are abbreviations
            return len(self.key) >= MIN_NAME_LETTERS and bool(_TWO_SYLLABLES.search(self.key))
        return self.is_unusual or self.kind == "ambiguous"

    @property
    def is_given(self) -> bool:
        return self.key in lexicon().given

    @property
    def is_common_given(self) -> bool:
        return self.key in lexicon().common_given

    @property
    def is_common_surname(self) -> bool:
        return self.key in lexicon().common_surnames

    @property
    def is_joined(self) -> bool:
        """Whether it could be part of one name with the word before."""
        is_shortened = self.before.key in terms.SHORTENED or self.before.is_letter
        return self.gap in (" ", "-", "_") or (self.gap in (".", ". ") and is_shortened)

    @property
    def is_heading(self) -> bool:
        return self.after.gap.startswith(":")

    @property
    def stands_out(self) -> bool:
        """Whether a capital here would be one in running text."""
        return (self.before.case == "lower" or self.before.kind == "other") and not self.opens_sentence

    @property
    def opens_sentence(self) -> bool:
        return not self.before.key or (not self.is_joined and bool(_SENTENCE_BREAK.search(self.gap)))

    def following(self) -> Iterator["Word"]:
        word = self.after
        while word.is_joined:
            yield word
            word = word.after

    @property
    def begins_term(self) -> bool:
        """As in "Wilson's disease" or "Young Mania Rating Scale"."""
        is_eponym = self.key in terms.EPONYMS
        if not is_eponym and self.is_common_given:
            return self.after.key == "wort"
        owner = self if self.possessive and not is_eponym else None
        for word in islice(self.following(), MAX_NAME_WORDS):
            if word.key in terms.CONDITIONS:
                return not (owner and owner.is_given)
            if word.key in terms.INSTRUMENTS:
                return owner is None
            if word.key in terms.FACILITIES or (word.is_common_given and word.key not in terms.EPONYMS):
                return False
            if not (word.is_capitalized or word.gap == "-" or word.key in terms.QUALIFIERS):
                return False
        return False

    @property
    def is_dosed(self) -> bool:
        """Whether it stands where a drug would, which keeps one that no list has."""
        after, before = self.after, self.before
        if after.is_joined and after.key[0].isdigit():
            unit = after.key.lstrip("0123456789") or after.after.key
            if unit in terms.DOSING and not (self.is_common_given or self.is_common_surname):
                return True
        if (
            self.kind != "unknown"
            or self.possessive
            or after.key in terms.PERSON_VERBS
            or after.case == "capital"
        ):
            return False
        verb = before.before if before.key in ("of", "to") else before
        if (after.is_joined and after.key in terms.DOSING) or (
            self.gap == " " and verb.key in terms.PRESCRIBING
        ):
            return True
        beside = [before.before if before.key in _LIST_LINKS else before if self.gap == ", " else self]
        beside.append(after.after if after.key in _LIST_LINKS else self)
        return after.key not in terms.AUXILIARIES and any(
            w.kind == "clinical" and w.key in lexicon().drugs for w in beside
        )


# Stands before the first word and after the last, so that every word has neighbours.
_EDGE = Word(0, 0, "", "lower", "other", "", False, "\n", cast(Word, None), cast(Word, None))
_EDGE.before = _EDGE.after = _EDGE


def split_words(text: str) -> list[Word]:
    words: list[Word] = []
    last, done = _EDGE, 0
    for match in _WORD.finditer(text):
        gap = text[done : match.start()]
        if "\n" in gap and _runs_on(last):
            gap = _LINE_END.sub(" ", gap, count=1)
        gap = re.sub(" +", " ", gap) if "  " in gap else gap
        key, case, kind = _describe(match[1])
        dotted = text.startswith(".", match.end())
        word = Word(match.start(), match.end(1), key, case, kind, match[2] or "", dotted, gap, last, _EDGE)
        if words:
            last.after = word
        words.append(word)
        last, done = word, match.end()
    if words:
        words[0].gap = "\n"
    return words


def _runs_on(word: Word) -> bool:
    """Whether a line that ends in this word was only wrapped."""
    is_cue = word.key in terms.RELATIONS or word.key in terms.PLACE_PREPOSITIONS
    return word.key in terms.SHORTENED or (is_cue and word.case == "lower")


@lru_cache(65_536)
def _describe(spelling: str) -> tuple[str, Case, Kind]:
    key = key_of(spelling)
    if not key.replace("'", "").isalpha():
        return key, "lower", "other"
    case: Case = "lower"
    if spelling.isupper():
        case = "initial" if len(key) == 1 else "upper"
    elif spelling[0].isupper():
        # SSRIs and QTc are acronyms, and McKay is a name.
        if spelling[1].isupper() or spelling[-1].isupper():
            return key, "upper", "clinical" if len(key) <= _MAX_ACRONYM_LETTERS else kind_of(key)
        case = "capital"
    return key, case, kind_of(key)


def kind_of(key: str) -> Kind:
    is_contraction = "'" in key and not key.startswith(("o'", "d'"))
    if len(key) == 1 or key in terms.FUNCTION_WORDS or is_contraction:
        return "other"
    if key in terms.KEPT or key.removesuffix("s") in terms.KEPT:
        return "clinical"
    is_name = key in lexicon().names
    if key in lexicon().ordinary:
        is_familiar = key in lexicon().common_given or key in lexicon().common_surnames
        return "ambiguous" if is_familiar or (is_name and key in lexicon().proper) else "ordinary"
    if key not in lexicon().given and key in lexicon().drugs:
        return "clinical"
    if not is_name and terms.MEDICAL_FORM.search(key):
        return "clinical"
    return "proper" if is_name or key in lexicon().proper else "unknown"
