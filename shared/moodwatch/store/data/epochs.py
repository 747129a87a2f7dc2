"""Every version of every epoch. A masked feature is NULL."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, select

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import EpochBlock
from moodwatch.store.database import Row, insert_rows
from moodwatch.store.schema import epoch_writes, epochs
from moodwatch.times import DAY_US, MAX_TIME_US, floor_to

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
_WRITES = select(epoch_writes.c.midnight_us, epoch_writes.c.writes).where(
    epoch_writes.c.patient_id == bindparam("patient_id"), epoch_writes.c.midnight_us >= bindparam("start_us")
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
    count_epoch_writes(db, rows)


def count_epoch_writes(db: Connection, changed: Iterable[Sequence[Any]]) -> None:
    """Puts out of date what was measured from these epochs. Each row begins with a patient and a start."""
    days = {(row[0], floor_to(row[1], DAY_US)) for row in changed}
    # In order, so that two writers lock their rows alike.
    insert_rows(db, epoch_writes, [(*day, 1) for day in sorted(days)], "add")


def read_epoch_writes(db: Connection, patient_id: str, start_us: int) -> Sequence[Sequence[int]]:
    """Each UTC day's midnight, and a number that grows whenever its epochs change."""
    return db.execute(_WRITES, {"patient_id": patient_id, "start_us": start_us}).all()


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
