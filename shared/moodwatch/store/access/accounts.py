"""Who may sign in to the console, who has, and the limit on guessing. Tokens are stored only as hashes."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, text, update

from moodwatch.errors import MoodwatchError
from moodwatch.store.access.gateways import hash_token
from moodwatch.store.care import plan_again
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import accounts, sessions, sign_in_attempts, sign_in_links
from moodwatch.times import HOUR_US, MINUTE_US

WINDOW_US = 15 * MINUTE_US
ATTEMPTS_PER_NAME = 5
ATTEMPTS_PER_ADDRESS = 100  # a whole hospital may share one

_COUNT = text(
    "INSERT INTO sign_in_attempts VALUES (:subject, :now_us, 1) ON CONFLICT (subject_sha256)"
    " DO UPDATE SET attempts = sign_in_attempts.attempts + 1 RETURNING since_us, attempts"
)
IDLE_US = 30 * MINUTE_US
LIFETIME_US = 12 * HOUR_US
LINK_LIFETIME_US = HOUR_US


class Account(NamedTuple):
    name: str
    password_hash: str | None = None
    coordinator: bool = False  # sees every patient, also those with no team
    disabled: bool = False


def add_account(db: Connection, account: Account) -> None:
    if find_account(db, account.name):
        raise MoodwatchError(f"there is an account named {account.name!r} already")
    insert_rows(db, accounts, [account])


def change_account(db: Connection, name: str, **changes: str | bool | None) -> None:
    """Also signs the account out everywhere, and withdraws its link."""
    require_account(db, name)
    if changes.keys() & {"disabled", "coordinator"}:
        plan_again(db)
    db.execute(update(accounts).filter_by(name=name).values(changes))
    for table in (sessions, sign_in_links):
        db.execute(delete(table).filter_by(name=name))


def find_account(db: Connection, name: str) -> Account | None:
    row = db.execute(select(accounts).filter_by(name=name)).first()
    return Account(*row) if row else None


def require_account(db: Connection, name: str) -> Account:
    if account := find_account(db, name):
        return account
    raise MoodwatchError(f"there is no account named {name!r}; `moodwatch account add` makes one")


def list_accounts(db: Connection) -> list[Account]:
    return [Account(*row) for row in db.execute(select(accounts).order_by(accounts.c.name))]


def disabled_names(db: Connection) -> set[str]:
    return set(db.scalars(select(accounts.c.name).where(accounts.c.disabled)))


def replace_accounts(db: Connection, copies: Collection[Account], now_us: int) -> None:
    """For a store whose accounts are kept in another."""
    plan_again(db, now_us=now_us)
    db.execute(delete(accounts))
    insert_rows(db, accounts, list(copies))


def spend_attempt(db: Connection, name: str, address: str | None, now_us: int) -> int:
    """How long to wait in microseconds, or 0. Called before the check, so that parallel guesses count."""
    db.execute(delete(sign_in_attempts).where(sign_in_attempts.c.since_us <= now_us - WINDOW_US))
    limits = [(_subject("address", address), ATTEMPTS_PER_ADDRESS)] if address else []
    for subject, limit in [*limits, (_subject("name", name), ATTEMPTS_PER_NAME)]:
        since_us, attempts = db.execute(_COUNT, {"subject": subject, "now_us": now_us}).one()
        if attempts > limit:
            return int(since_us + WINDOW_US - now_us)
    return 0


def forgive_attempts(db: Connection, name: str, address: str | None = None) -> None:
    """The name starts afresh. The address gets back only this attempt, or an insider could guess on."""
    if address:
        refund = update(sign_in_attempts).values(attempts=sign_in_attempts.c.attempts - 1)
        db.execute(refund.filter_by(subject_sha256=_subject("address", address)))
    db.execute(delete(sign_in_attempts).filter_by(subject_sha256=_subject("name", name)))


def _subject(kind: str, value: str) -> str:
    # People sometimes type their password where the name goes.
    return hash_token(f"{kind}\n{value}")


def start_session(db: Connection, name: str, now_us: int) -> str:
    db.execute(delete(sessions).where(sessions.c.started_us <= now_us - LIFETIME_US))
    token = secrets.token_urlsafe(32)
    insert_rows(db, sessions, [(hash_token(token), name, now_us, now_us)])
    return token


def resume_session(db: Connection, token: str, now_us: int, *, is_activity: bool) -> Account | None:
    """A page that refreshes itself is no activity, or an unattended screen would stay signed in."""
    is_valid = (
        sessions.c.token_sha256 == hash_token(token),
        sessions.c.active_us > now_us - IDLE_US,
        sessions.c.started_us > now_us - LIFETIME_US,
    )
    query = select(accounts).where(accounts.c.name == sessions.c.name, ~accounts.c.disabled, *is_valid)
    row = db.execute(query).first()
    if row and is_activity:
        db.execute(update(sessions).where(*is_valid).values(active_us=now_us))
    return Account(*row) if row else None


def end_session(db: Connection, token: str) -> None:
    db.execute(delete(sessions).filter_by(token_sha256=hash_token(token)))


def issue_link(db: Connection, name: str, now_us: int) -> str:
    """Any earlier link of this account stops working."""
    token = secrets.token_urlsafe(32)
    insert_rows(db, sign_in_links, [(name, hash_token(token), now_us + LINK_LIFETIME_US)], "replace")
    return token


def redeem_link(db: Connection, token: str, now_us: int) -> str | None:
    """The account's name, the first time."""
    is_valid = sign_in_links.c.token_sha256 == hash_token(token), sign_in_links.c.expires_us > now_us
    name: str | None = db.scalar(delete(sign_in_links).where(*is_valid).returning(sign_in_links.c.name))
    return name
