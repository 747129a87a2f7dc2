"""Who is signed in, and the links that sign somebody in once. Tokens are stored only as hashes."""

import secrets

from sqlalchemy import Connection, delete, select, update

from moodwatch.store.access.accounts import Account
from moodwatch.store.access.gateways import hash_token
from moodwatch.store.schema.console import accounts, sessions, sign_in_links
from moodwatch.store.writes import insert_rows
from moodwatch.times import HOUR_US, MINUTE_US

IDLE_US = 30 * MINUTE_US
LIFETIME_US = 12 * HOUR_US
LINK_LIFETIME_US = HOUR_US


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
