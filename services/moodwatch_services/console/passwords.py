"""Passwords, which are kept only as Argon2id hashes."""

import secrets
from functools import cache
from unicodedata import normalize

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from moodwatch.errors import MoodwatchError

MIN_CHARACTERS, MAX_CHARACTERS = 12, 256
_MIN_DISTINCT_CHARACTERS = 5
_HASHER = PasswordHasher()


def hash_password(password: str, name: str) -> str:
    if not MIN_CHARACTERS <= len(password) <= MAX_CHARACTERS:
        raise MoodwatchError(f"a password has {MIN_CHARACTERS} to {MAX_CHARACTERS} characters")
    if len(set(password.casefold().replace(name.casefold(), ""))) < _MIN_DISTINCT_CHARACTERS:
        raise MoodwatchError("that password is too easy to guess; try a few unrelated words")
    return _HASHER.hash(_as_typed_anywhere(password))


def is_password(password: str, password_hash: str | None) -> bool:
    """Takes as long without a hash, so that timing does not tell which accounts exist."""
    try:
        return _HASHER.verify(password_hash or _unguessable_hash(), _as_typed_anywhere(password))
    except VerifyMismatchError:
        return False


@cache
def _unguessable_hash() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _as_typed_anywhere(password: str) -> str:
    # Keyboards differ in how they compose an accented letter.
    return normalize("NFKC", password)
