"""Finds people's names: first one word that must be a name, and then the rest of that name around it."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from moodwatch.privacy import terms
from moodwatch.privacy.lexicon import lexicon
from moodwatch.privacy.words import MAX_NAME_WORDS, MIN_NAME_LETTERS, Span, Word

_AFTER_CUE = (" ", ", ", ": ", ":", " (", " - ", ' "', ', "', ":, ")
_NAMED_THINGS = ("brand", "drug", "medication", "procedure", "test")
_NEVER_ALONE = terms.TITLES | terms.WEAK_TITLES | terms.NAME_PARTICLES | terms.MODALS


def has_title(word: Word) -> bool:
    """As in "Dr. Wood" or "mrs okafor"."""
    title = word.before
    is_sure = title.key in terms.TITLES
    if not (is_sure or title.key in terms.WEAK_TITLES) or not word.is_joined or title.possessive:
        return False
    if title.case == "capital" and (is_sure or title.key == "ms"):
        is_plain = word.kind == "other" or (word.case == "lower" and word.kind in ("ordinary", "clinical"))
        return word.case == "initial" or not is_plain
    # Otherwise MR may be a leaking valve, DR a delayed release and ms a unit of time.
    if title.before.key.isdigit() and title.gap == " ":
        return False
    if is_sure:
        return word.could_be_name or (word.is_capitalized and word.gap == " " and word.key != "i")
    return word.kind == "proper" or (word.is_capitalized and word.could_be_name and word.gap == " ")


def is_introduced(word: Word) -> bool:
    """As in "her son Will", "Name: okafor" or "patient is Hope"."""
    cue = word.before.before if word.before.key == "is" else word.before
    if cue.key not in terms.INTRODUCTIONS or cue.possessive or word.gap not in _AFTER_CUE:
        return False
    is_relation = cue.key in terms.RELATIONS
    is_named = cue.key in terms.NAMING_WORDS and cue.before.key not in _NAMED_THINGS
    if word.kind == "clinical":
        return word.key in terms.ALSO_NAMES and word.is_given and word.before is cue and word.key != "major"
    if word.kind == "other" or word.key in terms.INTRODUCTIONS or word.begins_term or word.is_dosed:
        return False
    if word.case == "capital":
        is_plain = word.kind == "ordinary" and not (is_named or (is_relation and word.stands_out))
        return not (is_plain or word.is_heading)
    if word.kind == "ambiguous":
        is_given = word.is_common_given or (is_relation and word.key == "hope")
        return word.key not in terms.MODALS and (is_given or (is_named and ":" in word.gap))
    if word.kind == "proper":
        return len(word.key) > 2 and (is_relation or is_named or word.key in lexicon().names)
    return (is_relation or is_named or ":" in word.gap) and word.could_be_name


def is_name(word: Word) -> bool:
    """By the lists, its case and what follows it."""
    if word.kind in ("other", "clinical"):
        return False
    if word.kind == "ordinary":
        return word.case == "capital" == word.before.case and _has_credentials(word)
    looks_like_one = _is_capitalized_name(word) if word.case == "capital" else _is_uncased_name(word)
    return looks_like_one and not word.begins_term and not word.is_dosed


def _is_capitalized_name(word: Word) -> bool:
    after = word.after
    has_surname = (
        after.is_joined and after.case == "capital" and (after.is_unusual or after.is_common_surname)
    )
    has_initial = (
        after.gap == " " and after.case == "initial" and (after.dotted or after.key not in ("a", "i"))
    )
    acts = bool(word.possessive) or (after.gap == " " and after.key in terms.PERSON_VERBS)
    if word.kind == "proper":
        return len(word.key) > 2 or word.is_common_given or has_surname or has_initial or acts
    if word.kind == "unknown":
        if acts or has_surname or not word.key.isascii() or (has_initial and after.dotted):
            return True
        is_prefix = after.gap == "-" and after.case == "lower"
        is_running_text = not (word.opens_sentence or word.gap == "," or word.is_heading)
        return (
            len(word.key) >= MIN_NAME_LETTERS
            and not is_prefix
            and (is_running_text or after.key in terms.AUXILIARIES)
        )
    if acts or _is_plainly_given(word) or _has_credentials(word):
        return True
    if word.is_given and (has_surname or has_initial):
        return True
    if word.is_common_given and (
        after.key in terms.AUXILIARIES or (after.key == "and" and after.after.is_given)
    ):
        return True
    if after.gap == " " and after.key.isdigit():  # as in Ward 7
        return False
    is_alone = not (after.is_joined and after.is_capitalized) and word.key not in ("black", "white")
    return word.stands_out and (
        word.is_common_given or (is_alone and (word.is_given or word.is_common_surname))
    )


def _is_uncased_name(word: Word) -> bool:
    """In lower case or in capitals, only the lists can tell."""
    after = word.after
    if word.kind == "proper":
        return len(word.key) >= MIN_NAME_LETTERS or (len(word.key) == 3 and word.is_common_given)
    if word.kind == "unknown":  # as in OKAFOR, Mary
        return word.case == "upper" and after.gap == ", " and after.is_common_given and word.could_be_name
    has_surname = (
        after.gap == " " and after.case == word.case and (after.is_common_surname or after.kind == "proper")
    )
    has_initial = after.gap == " " and after.is_letter and after.dotted
    return _is_plainly_given(word) or (word.is_common_given and (has_surname or has_initial))


def _is_plainly_given(word: Word) -> bool:
    return word.is_common_given and word.key not in terms.PLAIN_GIVEN_NAMES


def _has_credentials(word: Word) -> bool:
    return word.after.key in terms.CREDENTIALS and word.after.gap == ", "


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
    if word.possessive or word.key in terms.INTRODUCTIONS:
        return False
    if name.gap == ", ":
        is_listed_first = word.is_common_surname and name.is_given and word.case == name.case != "lower"
        return is_listed_first and word.could_be_name
    if not name.is_joined:
        return False
    if word.is_letter:
        return word.dotted and word.case == "initial" and word.gap not in ("/", "-")
    if word.key in terms.NAME_PARTICLES:
        return True
    is_plain_word = word.kind == "ambiguous" and (
        word.case != "capital" or not (word.is_given or word.stands_out)
    )
    return word.case == name.case and word.could_be_name and not is_plain_word


def _continues(word: Word) -> bool:
    """Whether it carries on a name that ends at the word before."""
    last = word.before
    if last.possessive or word.key in terms.TITLES:
        return False
    if word.is_letter:
        is_word = word.key in ("a", "i") and word.after.gap == " " and word.after.case == "lower"
        is_shorthand = is_word or word.after.gap.startswith(("/", "-", "&"))
        return (word.dotted and word.after.gap != ".") or (word.case == "initial" and not is_shorthand)
    if word.key in terms.NAME_PARTICLES and word.after.is_joined:
        return word.after.could_be_name or word.after.key in terms.NAME_PARTICLES or word.is_capitalized
    if "." in word.gap:  # the dot of an initial may also end the sentence
        is_listed = word.is_unusual or word.is_common_surname or word.key in lexicon().proper
        is_same_case = (word.case == "lower") == (last.case == "lower")
        return is_listed and is_same_case and (word.could_be_name or word.kind == "ordinary")
    if word.case == "capital":
        if word.kind == "clinical":
            return word.key in terms.ALSO_NAMES or word.key in terms.LONE_EPONYMS
        return word.kind != "other" and not (word.kind == "ordinary" and word.is_heading)
    if word.case == "lower" and last.is_capitalized:
        return word.kind == "proper" and len(word.key) >= MIN_NAME_LETTERS
    if word.kind == "ambiguous":
        return word.is_common_surname and word.key not in terms.MODALS and (last.is_given or word.gap == "-")
    return word.could_be_name and len(word.key) > 2
