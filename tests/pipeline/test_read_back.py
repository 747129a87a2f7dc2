"""Whatever is accepted reads back, from the wire and from the store, and can be scored."""

import struct
from datetime import timedelta, timezone
from itertools import count, groupby
from typing import get_args

import msgpack
import pytest
from hypothesis import HealthCheck, assume, given, settings, strategies as st

from moodwatch.events import (
    SELF_REPORT_ITEMS,
    Input,
    Record,
    SelfReport,
    UnreadableMessageError,
    decode,
    encode,
    to_message,
)
from moodwatch.pipeline import set_aside
from moodwatch.privacy import deidentified
from moodwatch.store import count_open_failures
from moodwatch.store.data import read_payload, read_records, read_snapshots
from moodwatch.times import EPOCH_US, MAX_TIME_US
from tests.frozen.examples import every_event
from tests.timelines import at, at_us, reports

EDGES = ["1900-01-01T00:00:00", "1899-12-31T23:59:59", "2199-12-31T23:59:59.999999", "2200-01-01T00:00:00"]
EDGES += ["0001-01-01T00:00:00", "9999-12-31T23:59:59", "1970-01-01T00:00:00", "1969-12-31T23:59:59"]
offsets = st.sampled_from(["Z", "+01:00", "-05:00", "+14:00", "-23:59", "+23:59"])
times = st.builds(str.__add__, st.sampled_from(EDGES), offsets) | st.builds(
    lambda hours, east_h: at(14, hours).astimezone(timezone(timedelta(hours=east_h))).isoformat(),
    st.floats(-400, 400),
    st.integers(-12, 14),
)
texts = st.text(min_size=1, max_size=12) | st.sampled_from(
    [" ", "\0", "a\u2028b", "Mrs Okafor", "\ufeff", "=1"]
)
numbers = st.floats(0, 30) | st.sampled_from([0, -0.0, 5e-324, 20, 1e308, -1e308, float("nan"), True, "7"])
states = st.sampled_from(["depressive", "hypomanic", "manic", "mixed", "euthymic"])
samples = st.lists(st.floats(width=32), min_size=3, max_size=3).map(lambda v: struct.pack("<3f", *v) * 40)
runs = st.fixed_dictionaries(
    {
        "channel": st.sampled_from(["acc", "bvp", "eda", "temp", "counts"]),
        "start_us": st.integers(at_us(13), at_us(14)) | st.sampled_from([0, MAX_TIME_US - 1]),
        "rate_hz": st.sampled_from([0.001, 0.04, 1 / 3, 4, 64, 1024]),
        "values": samples,
    }
)
codes = st.fixed_dictionaries(
    {
        "system": st.sampled_from(["icd9", "icd10"]),
        "code": st.sampled_from(["f319", "38.9", "4", "V1", "F31*"]),
    }
)
epoch_times = st.sampled_from([0, at_us(13), -EPOCH_US, MAX_TIME_US]).map(
    lambda us: struct.pack("<2q", us, us)
)
VALUES = {
    **dict.fromkeys(
        ["time", "start", "end", "until", "score_time", "admitted", "discharged", "consulted"], times
    ),
    **dict.fromkeys(["site", "subtype", "sex", "episode_id", "drug", "drug_class", "text", "note"], texts),
    **dict.fromkeys(["admission_id", "source", "device_id", "by", "owner", "alert_id"], texts),
    **dict.fromkeys(
        [
            *SELF_REPORT_ITEMS,
            "ymrs",
            "hamd",
            "mmse",
            "phq9",
            "phq9_item9",
            "value",
            "sleep_hours",
            "steps",
            "resting_hr",
        ],
        numbers,
    ),
    **dict.fromkeys(["deprivation", "rhythm_instability", "sdnn_ms", "lf_hf"], numbers),
    **dict.fromkeys(["state", "polarity"], states),
    **dict.fromkeys(["start_us", "known_at_us"], epoch_times),
    "date": st.sampled_from(["1900-01-01", "2199-12-31", "2025-03-16", "2200-01-01"]),
    "timezone": st.sampled_from(
        ["Pacific/Kiritimati", "Etc/GMT+12", "Pacific/Apia", "Factory", "utc", "Europe"]
    ),
    "utc_offset_s": st.integers(-12 * 3600, 14 * 3600),
    "birth_year": st.sampled_from([1900, 2199]),
    "status": st.sampled_from(["active", "paused"]),
    "withdrawn": st.booleans(),
    "channels": st.lists(runs, min_size=1, max_size=1),
    "diagnoses": st.lists(codes, max_size=3),
}
EXAMPLES = {type(event): event.model_dump(exclude_none=True) for event in every_event()}


@st.composite
def accepted(draw, kind):
    """A usual event of this kind, with each odd value that the event's checks let through."""
    event = to_message(fields := EXAMPLES[kind])
    for name in draw(st.permutations(sorted(VALUES.keys() & kind.model_fields.keys()))):
        try:
            event = to_message(changed := fields | {name: draw(VALUES[name])})
            fields = changed
        except UnreadableMessageError:
            continue
    assume(fields is not EXAMPLES[kind])
    return event


@pytest.mark.parametrize("kind", get_args(Input), ids=lambda kind: kind.__name__)
@settings(max_examples=60)
@given(data=st.data())
def test_from_the_wire(kind, data):
    event = data.draw(accepted(kind))
    assert decode(encode(event)) == event


patient_numbers = count()


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(events=st.tuples(*map(accepted, get_args(Input))))
def test_from_the_store_and_then_it_is_scored(any_bench, events):
    bench, own = any_bench, {"patient_id": f"p{next(patient_numbers)}"}
    bench.read(lambda db: [db.exec_driver_sql(f"DELETE FROM {table}") for table in ("wakeups", "progress")])
    events = [event.model_copy(update=own) for event in events]
    bench.submit([known.event for known in reports(range(14), **own)], at_us(14))

    rejections = bench.submit(events, at_us(14, 1))
    scores = [one for one in bench.advance(at_us(15, 13)) if one.type == "score"]

    rejected = [decode(bench.read(read_payload, rejection.rejection_id)) for rejection in rejections]
    stored = [known.event for known in bench.read(read_records, own["patient_id"], MAX_TIME_US)]
    assert {deidentified(event) for event in events if isinstance(event, Record)} - {
        *stored,
        *rejected,
    } == set()
    assert scores
    assert bench.read(count_open_failures) == {}


odd_values = st.recursive(
    st.none()
    | texts
    | times
    | numbers
    | st.integers(-(2**63), 2**64 - 1)
    | st.binary(max_size=9)
    | st.builds(msgpack.Timestamp, st.sampled_from([0, -(2**40), 2**40]))
    | st.just(msgpack.ExtType(1, b"x")),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(texts | st.binary(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_whatever_else_comes_can_be_set_aside(any_bench, data):
    fields = msgpack.unpackb(encode(data.draw(st.sampled_from(every_event()))))
    fields[data.draw(st.sampled_from(sorted(fields)) | texts)] = data.draw(odd_values)
    try:
        event = decode(payload := msgpack.packb(fields))
    except UnreadableMessageError as error:
        [kept] = any_bench.read(set_aside, payload, "ema", error.patient_id, at_us(0), str(error))
        assert any_bench.read(read_payload, kept.rejection_id)
    else:
        assert decode(encode(event)) == event


@pytest.mark.parametrize("time", ["1900-01-01T00:00:00+01:00", "2199-12-31T23:59:59-05:00"])
def test_a_time_that_leaves_the_years_in_utc_is_refused_without_being_quoted(time):
    with pytest.raises(UnreadableMessageError, match="the year must be from 1900 to 2199") as refused:
        to_message({"type": "self_report", "patient_id": "p1", "time": time, "mood": 40})
    assert time[:10] not in str(refused.value)


@pytest.mark.parametrize("moods", [(90, 9), (9, 90), (90, 9, 90), (100, 9, 9, 50.5, 1)])
@pytest.mark.parametrize("is_one_request", [True, False])
def test_of_versions_known_at_once_the_last_stands(any_bench, moods, is_one_request):
    versions = [SelfReport(patient_id="p1", time=at(0, 8), mood=mood) for mood in moods]
    for request in [versions] if is_one_request else [[version] for version in versions]:
        any_bench.submit(request, at_us(0, 9))
    any_bench.advance(at_us(0, 12))

    assert any_bench.read(read_snapshots, ["p1"])["p1"].days[at(0).date()] == {"mood": moods[-1]}
    stored = [known.event.mood for known in any_bench.read(read_records, "p1", MAX_TIME_US)]
    assert stored == [mood for mood, _ in groupby(moods)]
