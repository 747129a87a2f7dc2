"""Finds people's names: first one word that must be a name, and then the rest of that name around it."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from moodwatch.privacy import clinical, cues
from moodwatch.privacy.lexicon import lexicon
from moodwatch.privacy.name_signs import has_title, is_introduced, is_name
from moodwatch.privacy.spans import Span
from moodwatch.privacy.words import MAX_NAME_WORDS, MIN_NAME_LETTERS, Word

_NEVER_ALONE = cues.TITLES | cues.WEAK_TITLES | cues.NAME_PARTICLES | cues.MODALS


def find_people(words: Sequence[Word]) -> Iterator[Span]:
    """A word that is a name once in a note is one throughout it."""
    found: set[str] = set()
    done = 0
    for word in words:
        if word.start >= done and (has_title(word) or is_introduced(word) or is_name(word)):
            name = [*_leading(word), word, *takewhile(_continues, islice(word.following(), MAX_NAME_WORDS))]
            found.update(part.key for part in name if part.could_be_name)
            last = name[-1]
            done = last.end + (last.is_letter and last.dotted and not last.possessive)
            yield Span(name[0].start, done, "NAME")
    found -= _NEVER_ALONE
    for word in words:
        if word.key in found and (word.is_capitalized or word.kind != "ambiguous") and not word.begins_term:
            yield Span(word.start, word.end, "NAME")


def _leading(word: Word) -> list[Word]:
    leading: list[Word] = []
    while len(leading) < MAX_NAME_WORDS:
        if has_title(word):
            return [word.before, *leading]
        if not _precedes(word.before):
            break
        leading.insert(0, word := word.before)
    return leading


def _precedes(word: Word) -> bool:
    """Whether it is an initial, a given name, or the surname in "Brown, Mary"."""
    name = word.after
    if word.possessive or word.key in cues.INTRODUCTIONS:
        return False
    if name.gap == ", ":
        is_listed_first = word.is_common_surname and name.is_given and word.case == name.case != "lower"
        return is_listed_first and word.could_be_name
    if not name.is_joined:
        return False
    if word.is_letter:
        return word.dotted and word.case == "initial" and word.gap not in ("/", "-")
    if word.key in cues.NAME_PARTICLES:
        return True
    is_plain_word = word.kind == "ambiguous" and (
        word.case != "capital" or not (word.is_given or word.stands_out)
    )
    return word.case == name.case and word.could_be_name and not is_plain_word


def _continues(word: Word) -> bool:
    """Whether it carries on a name that ends at the word before."""
    last = word.before
    if last.possessive or word.key in cues.TITLES:
        return False
    if word.is_letter:
        is_word = word.key in ("a", "i") and word.after.gap == " " and word.after.case == "lower"
        is_shorthand = is_word or word.after.gap.startswith(("/", "-", "&"))
        return (word.dotted and word.after.gap != ".") or (word.case == "initial" and not is_shorthand)
    if word.key in cues.NAME_PARTICLES and word.after.is_joined:
        return word.after.could_be_name or word.after.key in cues.NAME_PARTICLES or word.is_capitalized
    if "." in word.gap:  # the dot of an initial may also end the sentence
        is_listed = word.is_unusual or word.is_common_surname or word.key in lexicon().proper
        is_same_case = (word.case == "lower") == (last.case == "lower")
        return is_listed and is_same_case and (word.could_be_name or word.kind == "ordinary")
    if word.case == "capital":
        if word.kind == "clinical":
            return word.key in clinical.ALSO_NAMES or word.key in clinical.LONE_EPONYMS
        return word.kind != "other" and not (word.kind == "ordinary" and word.is_heading)
    if word.case == "lower" and last.is_capitalized:
        return word.kind == "proper" and len(word.key) >= MIN_NAME_LETTERS
    if word.kind == "ambiguous":
        return word.is_common_surname and word.key not in cues.MODALS and (last.is_given or word.gap == "-")
    return word.could_be_name and len(word.key) > 2
