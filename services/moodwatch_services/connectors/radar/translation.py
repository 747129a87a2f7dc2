"""RADAR-base's records as moodwatch events: a record for each sample becomes a chunk for each minute."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from moodwatch.arrays import Float64s
from moodwatch.errors import describe_invalid
from moodwatch.events import Chunk, Input, SelfReport, UnreadableMessageError, ZoneChange
from moodwatch.recording import Channel, Signal
from moodwatch.times import MAX_TIME_US, SECOND_US, from_us
from moodwatch_services.connectors.radar.settings import Question

# The rates are the device's. RADAR-base's own specification files give the pulse's wrongly.
SENSOR_TOPICS: dict[str, tuple[Channel, int, tuple[str, ...]]] = {
    "android_empatica_e4_acceleration": ("acc", 32, ("x", "y", "z")),
    "android_empatica_e4_blood_volume_pulse": ("bvp", 64, ("bloodVolumePulse",)),
    "android_empatica_e4_electrodermal_activity": ("eda", 4, ("electroDermalActivity",)),
    "android_empatica_e4_temperature": ("temp", 4, ("temperature",)),
}
# With the sign that makes `offset` positive east. The questionnaire app counts west, as JavaScript does.
ZONE_TOPICS = {"questionnaire_timezone": -1, "application_time_zone": 1}
_CHUNK_S = 60


class Translation:
    """Collects one batch of records, which may be unordered and repeated."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions = questions
        self._samples: defaultdict[tuple[str, str, str], list[list[float]]] = defaultdict(list)
        self._records: list[Input] = []  # in order, since of one record's versions the last stands

    def add(self, topic: str, patient_id: str, device_id: str, value: Mapping[str, Any]) -> None:
        try:
            if not 0 < value["time"] < MAX_TIME_US / SECOND_US:
                raise UnreadableMessageError("time is no plausible count of seconds since 1970")
            if topic in SENSOR_TOPICS:
                row = [value["time"], *(float(value[field]) for field in SENSOR_TOPICS[topic][2])]
                self._samples[patient_id, device_id, topic].append(row)
            elif record := self._record(topic, patient_id, value):
                self._records.append(record)
        except KeyError as error:
            raise UnreadableMessageError(f"has no field {error}") from None
        except ValidationError as error:
            raise UnreadableMessageError(describe_invalid(error.errors())) from None
        except (TypeError, ValueError):
            raise UnreadableMessageError("a value that should be a number is not") from None

    def events(self) -> Iterator[Input]:
        yield from self._records
        for (patient_id, device_id, topic), rows in self._samples.items():
            channel, rate_hz, _ = SENSOR_TOPICS[topic]
            for first_slot, values in _runs(np.array(rows), rate_hz):
                shaped = (values if channel == "acc" else values[:, 0]).astype(np.float32)
                start_us = first_slot * (SECOND_US // rate_hz)
                yield Chunk.pack(
                    patient_id, [Signal(channel, start_us, rate_hz, shaped, "e4", device_id[:128])]
                )

    def _record(self, topic: str, patient_id: str, value: Mapping[str, Any]) -> Input | None:
        time = from_us(round(value["time"] * SECOND_US))
        if topic in ZONE_TOPICS:
            offset_s = ZONE_TOPICS[topic] * value["offset"]
            return ZoneChange(patient_id=patient_id, time=time, utc_offset_s=offset_s)
        questions = [own for own in self._questions if own.belongs_to(topic, str(value.get("name")))]
        ratings = defaultdict(list)
        for position, answer in enumerate(value["answers"]):
            for question in questions:
                is_asked = question.question in (answer.get("questionId"), position)
                if is_asked and answer["value"] != "":  # a skipped question has an empty answer
                    share = (float(answer["value"]) - question.at_0) / (question.at_100 - question.at_0)
                    ratings[question.item].append(100 * share)
        means = {item: sum(values) / len(values) for item, values in ratings.items()}
        return SelfReport.model_validate({"patient_id": patient_id, "time": time, **means}) if means else None


def _runs(rows: Float64s, rate_hz: int) -> Iterator[tuple[int, Float64s]]:
    """Each sample takes its nearest slot of the UTC grid, so its place does not depend on its batch."""
    rows[:, 0] = np.rint(rows[:, 0] * rate_hz)
    rows = np.unique(rows, axis=0)
    slots = rows[:, 0].astype(np.int64)
    # Samples that differ for one slot travel in separate runs, and the cleaner settles the conflict.
    layers = np.arange(len(slots)) - np.searchsorted(slots, slots)
    for layer in range(min(layers.max() + 1, 2)):
        own = np.flatnonzero(layers == layer)
        for run in np.split(own, np.flatnonzero(np.diff(slots[own] // (_CHUNK_S * rate_hz))) + 1):
            offsets = slots[run] - slots[run[0]]
            values = np.full((offsets[-1] + 1, rows.shape[1] - 1), np.nan)
            values[offsets] = rows[run, 1:]
            yield int(slots[run[0]]), values
