"""Every version of every epoch. A masked feature is NULL."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import numpy as np
from sqlalchemy import Connection, bindparam, select

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import EpochBlock
from moodwatch.store.database import Row, insert_rows
from moodwatch.store.schema import epochs
from moodwatch.times import MAX_TIME_US

_ROWS_PER_FETCH = 1024
_COLUMNS = list(epochs.columns)[1:]
_VERSIONS = (
    select(*_COLUMNS)
    .where(
        epochs.c.patient_id == bindparam("patient_id"),
        epochs.c.start_us >= bindparam("start_us"),
        epochs.c.start_us < bindparam("end_us"),
    )
    .order_by(epochs.c.start_us, epochs.c.known_at_us)
)


def write_epochs(db: Connection, blocks: Iterable[EpochBlock]) -> None:
    # SQLite stores NaN as NULL, and its driver binds a float far faster than None.
    null = np.nan if db.dialect.name == "sqlite" else None
    rows: list[Row] = []
    for block in blocks:
        versions, known_at_us = block.unpack()
        values = versions.values.astype(object)
        values[~np.isfinite(versions.values)] = null
        ids = [block.patient_id] * len(versions)
        rows += zip(ids, versions.start_us.tolist(), known_at_us.tolist(), *values.T.tolist(), strict=True)
    insert_rows(db, epochs, rows)


def read_latest_epochs(db: Connection, patient_id: str, count: int) -> Epochs:
    """The newest version of each of the last epochs."""
    starts = select(epochs.c.start_us).filter_by(patient_id=patient_id).distinct()
    start_us: list[int] = list(db.scalars(starts.order_by(epochs.c.start_us.desc()).limit(count)))
    versions, _ = read_epochs(db, patient_id, min(start_us, default=0))
    return versions.newest()


def read_epochs(
    db: Connection, patient_id: str, start_us: int = 0, end_us: int = MAX_TIME_US
) -> tuple[Epochs, Int64s]:
    """The versions in order of start and then of age, and when each became known."""
    with db.execute(_VERSIONS, {"patient_id": patient_id, "start_us": start_us, "end_us": end_us}) as found:
        # Straight from the driver: this is most of a score's time. A double holds any microsecond until 2255.
        rows = chain.from_iterable(iter(partial(found.cursor.fetchmany, _ROWS_PER_FETCH), []))
        table = np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, len(_COLUMNS))
    return Epochs(table[:, 0].astype(np.int64), table[:, 2:].astype(np.float32)), table[:, 1].astype(np.int64)
