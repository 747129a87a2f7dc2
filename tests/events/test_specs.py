"""Every type of event declares all that the rest of the system reads from it."""

from datetime import timedelta
from pathlib import Path
from typing import get_args

import pytest

from moodwatch import events
from moodwatch.events import (
    INPUT_TOPICS,
    RECORD_TYPES,
    TOPICS,
    Input,
    Known,
    Message,
    StrictModel,
    usable_from_us,
)
from moodwatch.events.base import InputSpec, KeyedEvent, RecordSpec
from moodwatch.times import to_us
from tests.timelines import at

DOCS = Path(__file__).parents[2] / "docs/reference"


def each(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


def test_every_type_can_be_decoded_and_imported():
    own = [kind for kind in descendants(StrictModel) if kind.__module__.startswith("moodwatch.events.")]
    typed = {kind for kind in own if "type" in kind.model_fields}
    assert typed == set(get_args(Message))
    assert {kind for kind in typed if issubclass(kind, KeyedEvent)} == set(RECORD_TYPES)
    assert all(getattr(events, kind.__name__) is kind for kind in typed)


@each(get_args(Message))
def test_it_declares_a_topic_of_its_own(kind):
    assert vars(kind)["spec"].topic in TOPICS
    assert isinstance(kind.spec, InputSpec) == (kind in get_args(Input))


@each(RECORD_TYPES)
def test_a_record_declares_its_table_identity_and_timing_in_fields_that_it_has(kind):
    spec = kind.spec
    assert isinstance(spec, RecordSpec)
    assert spec.topic in INPUT_TOPICS
    assert [other for other in RECORD_TYPES if other.spec.table == spec.table] == [kind]
    needed = {*spec.key, spec.dated_by, *spec.hindsight}
    needed |= {"time"} if spec.waits_for_its_time else set()
    needed |= {"end"} if spec.hindsight else set()
    assert needed <= {*kind.model_fields, "known_at"}
    assert f"| `{spec.table}` |" in (DOCS / "studies.md").read_text()


def test_a_self_report_from_a_fast_clock_waits_but_a_planned_medication_does_not():
    when = {"patient_id": "p", "time": at(1) + timedelta(minutes=30)}
    report, medication = events.SelfReport(**when), events.Medication(**when, drug="lithium")
    assert usable_from_us(Known(report, to_us(at(1)))) == to_us(when["time"])
    assert usable_from_us(Known(medication, to_us(at(1)))) == to_us(at(1))
