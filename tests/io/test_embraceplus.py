from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.errors import InputError
from moodwatch.io import embraceplus, read_recording
from moodwatch.io.embraceplus import read_records
from moodwatch.times import DAY_US, HOUR_US
from tests.io.avro_files import array, packed, record, session
from tests.signals.wrist import START_US


def signals(folder, data):
    (folder / "one.avro").write_bytes(data)
    return list(read_recording(folder / "one.avro").signals())


@pytest.mark.parametrize(("factor", "g"), [(None, 1), (1 / 1024, 2)])
def test_either_schema_gives_g_and_each_sensors_own_clock(tmp_path, factor, g):
    acc, eda, temp = signals(tmp_path, session(factor=factor))
    assert acc.values[:, :2].tolist() == [[0, g], [-g / 2, 0]]
    assert (eda.start_us, eda.rate_hz, eda.values.tolist()) == (
        START_US + 5,
        pytest.approx(3.999),
        [-0.0625, 1.5],
    )
    assert (temp.channel, temp.device_model, temp.device_id) == ("temp", "embraceplus", "3YK")


def test_a_folder_is_read_in_order_of_time_whatever_the_names(tmp_path):
    for name, hours in {"a.avro": 9, "b.AVRO": 0, "c.avro": 4}.items():
        (tmp_path / name).write_bytes(session(START_US + hours * HOUR_US))
    starts_us = [signal.start_us for signal in read_recording(tmp_path).signals() if signal.channel == "acc"]
    assert starts_us == [START_US + hours * HOUR_US for hours in (0, 4, 9)]


def test_two_people_are_never_read_as_one(tmp_path):
    (tmp_path / "a.avro").write_bytes(session())
    (tmp_path / "b.avro").write_bytes(session(START_US + DAY_US, wearer="P1 again"))
    assert len(list(read_recording(tmp_path).signals())) == 6
    (tmp_path / "c.avro").write_bytes(session(wearer="P2"))
    with pytest.raises(InputError, match="several participants"):
        list(read_recording(tmp_path).signals())


def test_nothing_beside_an_export_is_passed_over_in_silence(tmp_path):
    (tmp_path / "a.avro").write_bytes(session())
    (tmp_path / "log.csv").write_text("day,remark\n")
    assert "log.csv: ignored" in read_recording(tmp_path).notices[0]
    (tmp_path / "watch.csv").write_text("timestamp,activity\n")
    with pytest.raises(InputError, match="is a folder of recordings"):
        read_recording(tmp_path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"timestamp,x\n", "does not begin as Avro"),
        (session()[:-30], "cut short"),
        (session(start_us=5), "dated before 1990"),
        (session(temp_start_us=START_US - DAY_US), "half an hour apart"),
        (packed(record("Other", x="int"), [{"x": 1}]), "it has no 'rawData'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=rf"one\.avro: .*{cause}"):
        signals(tmp_path, data)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(embraceplus, "MAX_BLOCK_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        signals(tmp_path, packed(record("Zeros", x=array("int")), [{"x": [0] * 20_000}]))


@settings(max_examples=200)
@given(st.integers(0, len(session()) - 1), st.integers(1, 255), st.booleans())
def test_damage_anywhere_gives_signals_or_a_message(tmp_path_factory, at, flip, cut):
    data = bytearray(session())
    data[at] ^= flip
    try:
        found = signals(tmp_path_factory.mktemp("avro"), data[:at] if cut else data)
    except InputError:
        return
    assert not cut
    assert all(signal.values.dtype == np.float32 for signal in found)


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "ints": st.lists(st.integers(-(2**31), 2**31 - 1)),
                "longs": st.lists(st.integers(-(2**63), 2**63 - 1)),
                "floats": st.lists(st.floats(width=32, allow_nan=False)),
                "words": st.none() | st.lists(st.text()),
            }
        ),
        max_size=3,
    ),
    st.sampled_from(["null", "deflate"]),
)
def test_arrays_decode_to_what_fastavro_wrote(records, codec):
    kinds = {"ints": array("int"), "longs": array("long"), "floats": array("float")}
    data = packed(record("All", **kinds, words=["null", array("string")]), records, codec)
    found = read_records(BytesIO(data))
    assert [{k: None if v is None else v.tolist() for k, v in own.items()} for own in found] == records
