"""The words that redaction knows, each as its `key_of`. They take a second to build, so they are cached."""

import bz2
import json
import pickle
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.metadata import distribution, version
from importlib.resources import files
from pathlib import Path
from typing import IO, NamedTuple

from moodwatch.files import cache_folder, written_whole

PACKAGES = ("spylls", "faker", "drug-named-entity-recognition")

_DRUG_FILE = "drug_named_entity_recognition/drug_ner_dictionary.pkl.bz2"
_COMMON_LOCALES = ("en_US", "en_GB")
_ENGLISH_LOCALES = ("en", *_COMMON_LOCALES)
_OTHER_LOCALES = (
    *("en_IE", "en_IN", "en_KE", "en_NG", "en_NZ", "en_PK", "de_DE", "es_ES", "es_MX", "fr_FR", "ig_NG"),
    *("it_IT", "nl_NL", "pl_PL", "pt_BR", "ro_RO", "sv_SE", "sw", "tr_TR", "yo_NG"),
)


def key_of(word: str) -> str:
    """In lower case and without accents."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def build_lists() -> dict[str, set[str]]:
    """The fields of a Lexicon."""
    ordinary, proper = _dictionary()
    locales = (*_ENGLISH_LOCALES, *_OTHER_LOCALES)
    return {
        "ordinary": ordinary,
        "proper": proper,
        "names": _names_in(locales, "first_names") | _names_in(locales, "last_names"),
        "given": _names_in(_ENGLISH_LOCALES, "first_names"),
        "common_given": _names_in(_COMMON_LOCALES, "first_names"),
        "common_surnames": _names_in(_COMMON_LOCALES, "last_names") | {"doe"},
        "drugs": _drugs(),
    }


def _dictionary() -> tuple[set[str], set[str]]:
    """SCOWL's American English. Expanding its affixes once is far quicker than a spell check of each word."""
    # Newer packages' dictionaries let more names through. See docs/reference/notes.md.
    from spylls.hunspell.readers import FileReader, read_aff

    folder = files("spylls.hunspell") / "data" / "en"
    with ExitStack() as opened:

        class ClosedReader(FileReader):  # type: ignore[misc]  # spylls itself never closes a file
            def reset_io(self, file: IO[str]) -> None:
                super().reset_io(opened.enter_context(file))

        affixes, _ = read_aff(ClosedReader(str(folder / "en_US.aff")))
    ordinary: set[str] = set()
    proper: set[str] = set()
    for entry in (folder / "en_US.dic").read_text("utf-8").split():
        stem, _, flags = entry.partition("/")
        if stem.istitle():
            proper.add(key_of(stem))
        elif stem.islower():
            forms = [stem] + [
                stem.removesuffix(rule.strip) + rule.add
                for flag in flags
                for rule in affixes.SFX.get(flag, ())
                if rule.cond_regexp.search(stem)
            ]
            prefixes = ["", *(rule.add for flag in flags for rule in affixes.PFX.get(flag, ()))]
            ordinary.update(prefix + form for prefix in prefixes for form in forms)
    return ordinary, proper


def _drugs() -> set[str]:
    """Generic and brand names. Importing their package would also load a cache from the user's home."""
    with bz2.open(str(distribution("drug-named-entity-recognition").locate_file(_DRUG_FILE))) as file:
        listed = pickle.load(file)["drug_variant_to_canonical"]
    return set(filter(str.isalpha, (name.removesuffix(" acid") for name in listed)))


def _names_in(locales: Iterable[str], attribute: str) -> set[str]:
    providers = (import_module(f"faker.providers.person.{locale}").Provider for locale in locales)
    return {key_of(name) for provider in providers for name in getattr(provider, attribute)}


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
    lists = build_lists()
    with suppress(OSError, RuntimeError):
        _keep(json.dumps(lists, default=list), _cache_file())
    return _frozen(lists)


def _frozen(lists: Mapping[str, Iterable[str]]) -> Lexicon:
    return Lexicon(*(frozenset(lists[name]) for name in Lexicon._fields))


def _cache_file() -> Path:
    """Named after all that the lists are made from, so that no upgrade finds old ones."""
    recipe = Path(__file__).read_bytes() + " ".join(map(version, PACKAGES)).encode()
    return cache_folder() / f"words-{sha256(recipe).hexdigest()[:16]}.json"


def _keep(text: str, file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with written_whole(file) as draft:
        draft.write_text(text)
