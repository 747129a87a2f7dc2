"""Keeps a failure on one patient's data from stopping the work for everybody else."""

import logging
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Counter
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from moodwatch.pipeline.rules import Rules

log = logging.getLogger(__name__)

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class Isolated(NamedTuple, Generic[ItemT, ResultT]):
    results: list[ResultT]
    failed: list[ItemT]


def isolate(
    stage: str,
    items: Sequence[ItemT],
    work: Callable[[Sequence[ItemT]], Sequence[ResultT]],
    rules: Rules,
    db: Connection | None = None,
) -> Isolated[ItemT, ResultT]:
    """Does `work` on all the items at once or, if that fails, on halves until the culprits are found.

    What a failed attempt wrote to `db` is undone. The store's own trouble is nobody's failure, and is raised.
    So is everything in a replay or an import, where somebody is waiting to be told.
    """
    if not items or rules.mode != "live":
        return Isolated(list(work(items)) if items else [], [])
    try:
        with db.begin_nested() if db else nullcontext():
            return Isolated(list(work(items)), [])
    except Exception as error:
        if db and _is_the_stores(error, db):
            raise
        if len(items) == 1:
            FAILURES.labels(stage).inc()
            log.error("%s failed for one patient, and goes on for the others: %s", stage, _whereabouts(error))
            return Isolated([], list(items))
    half = len(items) // 2
    first, second = (isolate(stage, part, work, rules, db) for part in (items[:half], items[half:]))
    return Isolated(first.results + second.results, first.failed + second.failed)


def _is_the_stores(error: BaseException, db: Connection) -> bool:
    driver = db.dialect.loaded_dbapi
    cause = error.orig if isinstance(error, DBAPIError) else error  # COPY runs on the driver itself
    return isinstance(cause, driver.Error) and not isinstance(cause, driver.DataError | driver.IntegrityError)


def _whereabouts(error: Exception) -> str:
    """Without the error's message, which may quote a record."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    return f"{type(error).__name__} at " + " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames)


FAILURES = Counter("moodwatch_failures", "Failures of a stage on one patient's data.", ["stage"])
