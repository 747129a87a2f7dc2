import stat
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

import moodwatch
from moodwatch.errors import MoodwatchError
from moodwatch.events import Chunk, Known, Note
from moodwatch.io import cut_chunks
from moodwatch.recording import Signal
from moodwatch.signals import pack_samples
from moodwatch.signals.packing import unpack_samples
from moodwatch.store import (
    SQLITE_FILE,
    holds_patient,
    metadata,
    migrations,
    open_embedded,
    open_postgres,
    peek_postgres,
)
from moodwatch.store.data import drop_chunks, read_chunks, read_records, write_chunks, write_records
from moodwatch.store.erasure import erase_patient
from moodwatch.times import DAY_US, MAX_TIME_US, SECOND_US
from tests.servers.processes import UnavailableError
from tests.servers.timescale import LocalTimescale, new_database
from tests.timelines import at, at_us, chunks, reports


@pytest.fixture(scope="module")
def plain_postgres():
    try:
        server = LocalTimescale(shared_preload_libraries="")
    except UnavailableError as error:
        pytest.skip(str(error))
    with server:
        yield server.url


@pytest.fixture(params=["sqlite", "timescale", "plain_postgres"])
def db(request, tmp_path):
    is_embedded = request.param == "sqlite"
    store = (
        open_embedded(tmp_path)
        if is_embedded
        else open_postgres(new_database(request.getfixturevalue(request.param)))
    )
    with store.begin() as connection:
        yield connection
    store.dispose()


def test_the_migrations_build_the_tables_that_the_code_expects(db):
    assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_samples_and_epochs_are_hypertables(timescale):
    with open_postgres(new_database(timescale)).begin() as db:
        names = db.exec_driver_sql(
            "SELECT hypertable_name FROM timescaledb_information.hypertables"
        ).scalars()
        assert sorted(names) == ["chunks", "epochs"]


@pytest.mark.parametrize("count", [3, 60], ids=["insert", "copy"])
def test_writing_again_changes_nothing_and_the_first_arrival_counts(db, count):
    sent = chunks(at_us(0), 10 * count)
    later = [Known(known.event, known.known_at_us + DAY_US) for known in sent]
    for batch in (later, sent + later, later):
        write_chunks(db, batch)
        write_records(db, reports(range(count)))

    stored = read_chunks(db, "p1", 0, MAX_TIME_US)
    assert sorted(chunk.known_at_us for chunk in stored) == [known.known_at_us for known in sent]
    assert read_records(db, "p1", MAX_TIME_US) == reports(range(count))


@pytest.mark.parametrize("copies", [1, 30], ids=["insert", "copy"])
def test_text_stays_text(db, copies):
    patient_id = "007'; DROP TABLE records; -- %s"
    notes = [Note(patient_id=patient_id, time=at(day), text='\\N\t"\x00 é 😀 :x') for day in range(copies)]
    write_records(db, [Known(note, day) for day, note in enumerate(notes)])
    assert [known.event for known in read_records(db, patient_id, MAX_TIME_US)] == notes


def test_expired_samples_are_dropped(db):
    write_chunks(db, chunks(at_us(0), 10) + chunks(at_us(2), 10))
    drop_chunks(db, at_us(1))
    assert [chunk.start_us for chunk in read_chunks(db, "p1", 0, MAX_TIME_US)] == [at_us(2)]


def test_erasing_one_patient_leaves_the_others(db):
    for patient_id in ("p1", "p2"):
        write_chunks(db, chunks(at_us(0), 20, patient_id=patient_id))
        write_records(db, reports([0], patient_id=patient_id))
    assert erase_patient(db, "p1", at_us(1)) == 4
    assert (holds_patient(db, "p1"), holds_patient(db, "p2")) == (False, True)


@given(
    values=st.one_of(
        arrays(np.float32, st.tuples(st.integers(1, 40), st.just(3))),
        arrays(np.int32, (20, 3)).map(lambda steps: (steps / 100).astype(np.float32)),
        arrays(np.int8, (20, 3)).map(lambda steps: steps / np.float32(64)),
    )
)
def test_packing_loses_nothing(values):
    signals = [
        Signal("acc", 5, 32, values, "e4", "A1"),
        Signal("bvp", 7, 63.9998, values.ravel(), "e4", "A1"),
    ]
    for found, signal in zip(unpack_samples(pack_samples(Chunk.pack("p1", signals))), signals, strict=True):
        np.testing.assert_array_equal(found.values, signal.values)
        assert {**vars(found), "values": None} == {**vars(signal), "values": None}


def test_a_real_recording_packs_to_a_third_of_its_floats(real_data):
    signals = list(moodwatch.read_recording(real_data / "e4/stress_predict/Raw_data/S02").signals())
    packed = sum(len(pack_samples(known.event)) for known in cut_chunks("p1", signals, 10 * SECOND_US))
    assert packed < sum(signal.values.nbytes for signal in signals) / 3


def test_the_embedded_store_is_private_to_its_owner(tmp_path):
    with open_embedded(tmp_path / "data").begin() as db:
        write_records(db, reports([0]))
        paths = [tmp_path / "data", *(tmp_path / "data").iterdir()]
        assert len(paths) == 4
        assert not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in paths)


def test_the_last_migration_is_the_one_that_is_run():
    assert ScriptDirectory(Path(migrations.__file__).parent).get_heads() == [migrations.REVISION]


def test_the_end_of_a_password_is_not_shown_as_a_host():
    with pytest.raises(MoodwatchError, match=r"^in the database URL, write an @ in the password as %40$"):
        peek_postgres("postgresql://moodwatch:one@two@db.example/moodwatch")


def test_a_damaged_store_gives_a_clear_error(tmp_path):
    (tmp_path / SQLITE_FILE).write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(MoodwatchError, match=f"{SQLITE_FILE}: file is not a database"):
        open_embedded(tmp_path)
