"""Finds hospitals, streets and towns by the words in and around their names."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from moodwatch.privacy import terms
from moodwatch.privacy.words import MAX_NAME_WORDS, MIN_NAME_LETTERS, Span, Word

_MAX_PHRASE_WORDS = 10
_NEVER_DISTINCT = terms.DEPARTMENTS | terms.FACILITIES | {"general", "med"}

Phrase = list[Word]


def find_places(words: Sequence[Word]) -> Iterator[Span]:
    done = 0
    for word in words:
        if word.start < done:
            continue
        is_address = word.key == "[place]"  # the patterns found it, but not its town
        if not (phrase := [word] if is_address else _phrase_from(word)):
            continue
        if is_address or _is_place(phrase):
            last = _with_surroundings(phrase[-1])
            done = last.end + len(last.possessive)
            yield Span(word.start, done, "PLACE")


def _phrase_from(word: Word) -> Phrase:
    """The name that could begin here: a run of capitalized words and acronyms, with what links them."""
    if not _is_marked(word):
        return [] if word.kind == "other" else _uncased_phrase(word)
    phrase = [word]
    while len(phrase) < _MAX_PHRASE_WORDS:
        last, after = phrase[-1], phrase[-1].after
        ends_sentence = (
            last.dotted and last.key in ("ave", "blvd", "hosp", "rd") and after.key not in terms.PREMISES
        )
        if (after.is_joined or after.gap == " & ") and _is_marked(after) and not ends_sentence:
            phrase.append(after)
        elif _is_link(after):
            phrase += after, after.after
        else:
            break
    return phrase if len(phrase) > 1 or word.case == "capital" else _uncased_phrase(word) or phrase


def _is_marked(word: Word) -> bool:
    is_acronym = word.case == "upper" and (word.is_unusual or word.key in terms.CITY_ACRONYMS)
    return (is_acronym or (word.case == "capital" and word.kind != "other")) and word.key not in terms.TITLES


def _is_link(word: Word) -> bool:
    """As in "University of Utah" and "Brigham and Women's Hospital"."""
    after, follows_facility = word.after, word.before.key in terms.FACILITIES
    if word.key not in ("and", "for", "of") or not (word.gap == after.gap == " " and _is_marked(after)):
        return False
    if word.key == "and":
        return not follows_facility and bool(after.possessive) and after.kind == "ordinary"
    return follows_facility and after.case == "capital"


def _uncased_phrase(word: Word) -> Phrase:
    """As in "st mary's", "at mercy general hospital", "seen at ucsf" or "from boston"."""
    if word.key in terms.PLACE_OPENINGS and word.after.is_joined and word.after.is_given:
        return [] if word.before.key.isdigit() else [word, word.after]
    is_attended = word.before.key in ("at", "to") and word.before.before.key in terms.ATTENDING
    if word.kind == "proper" or is_attended or word.before.key == "at":
        run = [word, *takewhile(lambda part: part.kind != "other", islice(word.following(), 3))]
        while run and not (run[-1].key in terms.FACILITIES or (is_attended and run[-1].kind == "proper")):
            run.pop()
        if len(run) > 1 and (is_attended or word.could_be_name):
            return run
    is_town = word.kind == "proper" or (word.kind == "unknown" and word.before.before.key in terms.RESIDING)
    is_acronym = word.kind == "unknown" and is_attended and word.before.key == "at"
    return (
        [word]
        if (is_town or is_acronym) and _preposition_of(word) and len(word.key) >= MIN_NAME_LETTERS
        else []
    )


def _is_place(phrase: Phrase) -> bool:
    first, last, keys = phrase[0], phrase[-1], {word.key for word in phrase}
    if last.is_heading and all(word.kind == "ordinary" for word in phrase):
        return False
    distinct = [word for word in phrase if word.key not in _NEVER_DISTINCT and word.kind != "other"]
    is_clinical = all(word.kind == "clinical" for word in distinct)
    if len(phrase) > 1 and keys & terms.FACILITIES:
        return not is_clinical or "general" in keys or bool(keys & terms.EPONYMS)
    if is_clinical or any(word.begins_term or word.is_dosed for word in distinct):
        return False
    if len(phrase) > 1 and first.key in terms.PLACE_OPENINGS:
        return first.case != "upper" or phrase[1].is_given  # ST is also part of an ECG
    is_named = any(word.is_unusual for word in distinct)
    if last.key in terms.PLACE_ENDINGS and distinct[0] is not last:
        return is_named or not first.opens_sentence or last.key not in ("health", "medical")
    if first.case == "capital" and last.after.key in terms.PREMISES and last.after.gap == " ":
        return not last.possessive and (is_named or not first.opens_sentence)
    if _has_state(last) and last.case == "capital" and last.after.key not in ("md", "pa"):
        return is_named or _preposition_of(first) is not None
    return _follows_preposition(phrase, distinct)


def _follows_preposition(phrase: Phrase, distinct: Phrase) -> bool:
    first = phrase[0]
    if (preposition := _preposition_of(first)) is None:
        return False
    verb = first.before.before.before if first.before.key in ("our", "the") else first.before.before
    is_attended = verb.key in terms.ATTENDING and preposition == "at" and first.kind == "unknown"
    if is_attended or verb.key in terms.RESIDING or first.key in terms.CITY_ACRONYMS:
        return True
    arrives = preposition == "at" or (verb.key in terms.ARRIVING and preposition in ("from", "to"))
    is_running_text = first.before.case == "lower"
    if all(word.case == "upper" and word.kind != "proper" for word in phrase) or len(first.key) < 3:
        is_measure = first.after.gap in ("-", "/") or first.after.key.isdigit() or first.key in terms.DOSING
        return arrives and is_running_text and not is_measure
    if first.is_common_given and not (arrives or preposition in ("in", "near")):
        return False  # more likely a person
    if any(word.kind == "proper" or (word.kind, word.case) == ("unknown", "capital") for word in distinct):
        return True
    region = phrase[-1].after
    has_region = preposition in ("in", "near") and region.gap == ", " and region.kind == "proper"
    is_name_like = has_region or any(word.kind == "ambiguous" for word in distinct)
    return is_running_text and first.case == "capital" and (arrives or is_name_like)


def _preposition_of(word: Word) -> str | None:
    before = word.before.before if word.before.key in ("our", "the") else word.before
    if word.gap == " @ ":
        return "at"
    return before.key if before.key in terms.PLACE_PREPOSITIONS and word.gap == " " else None


def _has_state(word: Word) -> bool:
    return word.after.gap == ", " and word.after.case == "upper" and word.after.key in terms.STATE_CODES


def _with_surroundings(last: Word) -> Word:
    """The last word of "Elm clinic in Salem, OR", given that of "Elm"."""
    for _ in range(MAX_NAME_WORDS):
        after = last.after
        if (after.is_joined and after.key in terms.PREMISES) or _has_state(last):
            last = after
        elif after.gap == " " and after.key in terms.DISTRICTS and after.after.key in terms.PREMISES:
            last = after.after
        elif town := _town_from(after.after if (after.gap, after.key) == (" ", "in") else after):
            last = town[-1]
        else:
            break
    return last


def _town_from(word: Word) -> Phrase:
    is_linked = word.gap in (", ", "., ") or (word.gap, word.before.key) == (" ", "in")
    if not is_linked or not (word.case == "capital" or word.key in terms.CITY_ACRONYMS):
        return []
    phrase = _phrase_from(word)
    is_person = word.is_common_given and word.after.is_joined and word.after.is_capitalized
    is_named = word.key in terms.CITY_ACRONYMS or any(part.could_be_name for part in phrase)
    return phrase if is_named and not (is_person or word.begins_term or word.is_dosed) else []
