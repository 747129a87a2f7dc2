import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st

from moodwatch.errors import InputError
from moodwatch.io import e4, read_recording
from moodwatch.io.recordings import find_recordings
from moodwatch.times import HOUR_US
from tests.signals.wrist import START_US, wrist, write_e4


@pytest.fixture
def session(tmp_path):
    return write_e4(tmp_path / "session", wrist(20))


def zipped(folder, inside=""):
    with zipfile.ZipFile(path := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, inside + file.name)
    return path


def samples(path, channel, timezone=None):
    return np.concatenate(
        [s.values for s in read_recording(path, timezone).signals() if s.channel == channel]
    )


def test_long_files_come_in_pieces_that_join_up_in_order_of_time(tmp_path, monkeypatch):
    monkeypatch.setattr(e4, "_BLOCK_BYTES", 1000)
    signals = wrist(60)
    folder = write_e4(tmp_path / "session", signals)
    for path in (folder, zipped(folder, "export/")):
        pieces = list(read_recording(path).signals())
        assert [piece.start_us for piece in pieces] == sorted(piece.start_us for piece in pieces)
        assert max(len(piece.values) for piece in pieces) < 200
        for channel, signal in signals.items():
            own = [piece for piece in pieces if piece.channel == channel]
            assert [START_US, *(piece.end_us for piece in own[:-1])] == [piece.start_us for piece in own]
            np.testing.assert_allclose(samples(path, channel), signal.values, atol=1 / 128)


def test_a_start_given_as_a_date_is_in_the_named_zone(session):
    (session / "TEMP.csv").write_bytes(b"\xef\xbb\xbf2023-11-14 22:15:00\r\n4.0\r\n33.1\r\n\r\n33.2\r\n\r\n")
    in_utc, in_oslo = read_recording(session), read_recording(session, "Europe/Oslo")
    assert "read as UTC" in in_utc.notices[0]
    assert in_oslo.notices == ()
    assert {signal.start_us for signal in in_utc.signals()} == {START_US}
    assert next(in_oslo.signals()).start_us == START_US - HOUR_US
    np.testing.assert_allclose(samples(session, "temp"), [33.1, np.nan, 33.2])


@pytest.mark.parametrize(
    ("separator", "decimal_mark", "ending"),
    [(";", ",", ""), (";", ".", ";;"), ("\t", ",", ""), (",", ".", ",")],
)
def test_a_session_that_a_spreadsheet_saved_reads_the_same(session, separator, decimal_mark, ending):
    exported = list(read_recording(session).signals())
    marks = str.maketrans({",": separator, ".": decimal_mark, "\n": f"{ending}\r\n"})
    for file in session.iterdir():
        file.write_bytes(file.read_text().translate(marks).encode())
    for before, after in zip(exported, read_recording(session).signals(), strict=True):
        assert (after.start_us, after.rate_hz) == (before.start_us, before.rate_hz)
        np.testing.assert_array_equal(after.values, before.values)


def test_an_empty_file_is_a_missing_channel(session):
    (session / "BVP.csv").write_text("")
    recording = read_recording(session)
    assert {signal.channel for signal in recording.signals()} == {"acc", "eda", "temp"}
    assert "BVP.csv: holds no samples" in recording.notices[0]


@pytest.mark.parametrize(("copies", "kept"), [(2, 1), (3, 3), (4, 4)])
def test_an_export_that_holds_its_samples_twice_is_read_once(tmp_path, copies, kept):
    signals = wrist(120)
    repeated = {
        name: replace(own, values=np.concatenate([own.values] * copies)) for name, own in signals.items()
    }
    folder = write_e4(tmp_path / "session", repeated)
    assert len(samples(folder, "bvp")) == len(samples(zipped(folder), "bvp")) == kept * 120 * 64
    assert bool(read_recording(folder).notices) == (copies == 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,eda\n1,2\n3,4\n", "row 1 should hold the start"),
        ("1.7E+09\n4\n1\n", "row 1 should hold the start"),
        ("1700000100\r4\r1\r", "bare carriage return"),
        ("12.0\n4\n1\n", "dated before 1990"),
        ("1700000100000\n4\n1\n", "more than a year from now"),
        ("1700000100\n0\n1\n", "row 2 should hold a rate"),
        ("1700000100\n4\n1\noops\n", "row 4.*oops"),
        ("1700000100\n4\n1.5\n1,5\n", "each row should hold one number"),
        ("1700000100,1700000100\n4,4\n1,5\n", "each row should hold one number"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(session, text, cause):
    (session / "EDA.csv").write_text(text)
    with pytest.raises(InputError, match=rf"EDA\.csv: .*{cause}"):
        samples(session, "eda")


def test_a_zip_past_the_limit_or_with_two_sessions_is_refused(session, monkeypatch):
    path = zipped(session)
    with zipfile.ZipFile(path, "a") as archive:
        archive.write(session / "EDA.csv", "other/EDA.csv")
    with pytest.raises(InputError, match="more than one session"):
        read_recording(path)
    monkeypatch.setattr(e4, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_recording(path)


@given(st.floats(0, 0.999), st.booleans(), st.integers(1, 255))
def test_a_damaged_zip_reads_the_same_or_is_refused(tmp_path_factory, share, cut, flip):
    path = zipped(write_e4(tmp_path_factory.mktemp("zip") / "session", {"bvp": wrist(5)["bvp"]}))
    expected, data = samples(path, "bvp"), bytearray(path.read_bytes())
    at = int(share * len(data))
    data[at] ^= flip
    path.write_bytes(data[:at] if cut else data)
    try:
        found = samples(path, "bvp")
    except InputError:
        return
    np.testing.assert_array_equal(found, expected)


def test_recordings_are_found_at_any_depth(session, tmp_path):
    patient = tmp_path / "patient"
    shutil.copytree(session, patient / "march" / "one")
    for name in ("two.zip", "counts.csv", "notes.txt", "._two.zip", "band/1/a.avro", "band/2/b.avro"):
        (patient / name).parent.mkdir(parents=True, exist_ok=True)
        (patient / name).touch()
    for written_by_clean in ("overview.png", "epochs.csv"):
        (patient / "band" / written_by_clean).touch()
    assert find_recordings(patient) == [
        patient / name for name in ("band", "counts.csv", "march/one", "two.zip")
    ]
    assert find_recordings(session) == [session]
    with pytest.raises(InputError, match="is a folder of recordings"):
        read_recording(patient / "march")
    with pytest.raises(InputError, match="name the folder"):
        read_recording(session / "EDA.csv")
