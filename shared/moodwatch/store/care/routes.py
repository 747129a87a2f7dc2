"""Where pages go, and how each destination has been answering."""

import json
from typing import NamedTuple

from pydantic import SecretStr
from sqlalchemy import Connection, Update, delete, select, update

from moodwatch.alerts import Route
from moodwatch.errors import MoodwatchError
from moodwatch.store.care.escalations import forget_closed, plan_again
from moodwatch.store.care.teams import require_team
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import deliveries, routes


class Condition(NamedTuple):
    failures: int = 0  # in a row
    not_before_us: int = 0
    paced_us: int = 0
    last_sent_us: int | None = None
    error: str | None = None
    answer_error: str | None = None


def save_route(db: Connection, route: Route) -> None:
    """A route of that name is replaced, and what waited for it goes to the new address at once."""
    if route.audience == "team":
        require_team(db, route.recipient or "")
    body = json.dumps(route.model_dump(), default=SecretStr.get_secret_value)
    plan_again(db)
    insert_rows(db, routes, [(route.name, body, *Condition())], "replace")
    _queue_again(db, route.name)


def list_routes(db: Connection) -> list[tuple[Route, Condition]]:
    rows = db.execute(select(routes).order_by(routes.c.name))
    return [(Route.model_validate(body), Condition(*condition)) for _, body, *condition in rows]


def require_route(db: Connection, name: str) -> Route:
    if (body := db.scalar(select(routes.c.body).filter_by(name=name))) is None:
        raise MoodwatchError(f"there is no route named {name!r}; `moodwatch route list` shows them")
    return Route.model_validate(body)


def write_condition(db: Connection, name: str, condition: Condition) -> None:
    """The gateway writes `answer_error` meanwhile, so that is left alone."""
    fields = {field: value for field, value in condition._asdict().items() if field != "answer_error"}
    db.execute(update(routes).filter_by(name=name).values(fields))


def write_answer_error(db: Connection, name: str, error: str | None) -> None:
    db.execute(update(routes).filter_by(name=name).values(answer_error=error))


def retry_route(db: Connection, name: str) -> int:
    """Ends any pause, and queues again what was refused. Returns how many deliveries now wait."""
    require_route(db, name)
    plan_again(db)
    db.execute(update(routes).filter_by(name=name).values(failures=0, not_before_us=0, answer_error=None))
    return _queue_again(db, name)


def remove_route(db: Connection, name: str) -> None:
    """Alerts that still waited for it go to whoever is next."""
    require_route(db, name)
    plan_again(db)
    db.execute(delete(routes).filter_by(name=name))
    db.execute(_change_unsent(name).values(state="withdrawn"))
    forget_closed(db)


def _queue_again(db: Connection, name: str) -> int:
    return db.execute(_change_unsent(name).values(state="pending", due_us=0)).rowcount


def _change_unsent(name: str) -> Update:
    return update(deliveries).filter_by(route=name).where(deliveries.c.state.in_(["pending", "refused"]))
