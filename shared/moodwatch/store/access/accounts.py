"""Who may sign in to the console."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select, update

from moodwatch.errors import MoodwatchError
from moodwatch.store.care import plan_again
from moodwatch.store.schema.access import accounts, sessions, sign_in_links
from moodwatch.store.writes import insert_rows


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
