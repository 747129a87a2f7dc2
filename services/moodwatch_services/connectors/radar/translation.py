"""Where RADAR-base is, which of its answers mean what, and its records as moodwatch events."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AnyHttpUrl, BaseModel, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import SettingsConfigDict

from moodwatch.arrays import Float64s
from moodwatch.errors import describe_invalid
from moodwatch.events import SELF_REPORT_ITEMS, Chunk, Input, SelfReport, UnreadableMessageError, ZoneChange
from moodwatch.recording import Channel, Signal
from moodwatch.times import MAX_TIME_US, SECOND_US, from_us
from moodwatch_streams.settings import KafkaSettings

# The app sends any questionnaire to the first of these, and RADAR-base's specification shares the others.
_SHARED_TOPICS = (
    "questionnaire_response",
    "questionnaire_audio",
    "questionnaire_audio_without_unscripted",
    "questionnaire_progress_report",
    "questionnaire_sleep_quality",
)
# A position, or an id such as q1, which any questionnaire may have.
_NUMBERED = re.compile(r"(q|question|item)?[\W_]*\d+[a-z]?", re.IGNORECASE)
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


class Question(BaseModel, extra="forbid"):
    """`at_0` and `at_100` are the answers that stand for the two ends of the item's scale."""

    topic: str
    name: Annotated[str, Field(min_length=1)] | None = None  # the questionnaire's
    question: str | Annotated[int, Field(ge=0)]  # its id, or its position where answers carry none
    item: str
    at_0: float
    at_100: float

    @model_validator(mode="after")
    def _is_a_scale(self) -> Self:
        if self.item not in SELF_REPORT_ITEMS:
            raise ValueError(f"item must be one of {', '.join(SELF_REPORT_ITEMS)}")
        if self.at_0 == self.at_100:
            raise ValueError("at_0 and at_100 must differ")
        return self

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        if self.name is None and self.topic in _SHARED_TOPICS and _NUMBERED.fullmatch(str(self.question)):
            raise ValueError(
                f"several questionnaires share {self.topic}, so question {self.question} could be any of"
                ' theirs; add the questionnaire\'s name, as in "name": "ESM"'
            )
        return self

    def belongs_to(self, topic: str, name: str) -> bool:
        """The app ignores letter case in a questionnaire's name."""
        return topic == self.topic and (self.name is None or self.name.casefold() == name.casefold())


class RadarSettings(KafkaSettings):
    """RADAR-base's own Kafka takes the same settings as ours, such as MOODWATCH_RADAR_KAFKA_BROKERS."""

    model_config = SettingsConfigDict(env_prefix="MOODWATCH_RADAR_")

    kafka_brokers: str
    registry_url: AnyHttpUrl
    registry_username: str | None = None
    registry_password: SecretStr | None = None
    project: str  # one installation hosts many studies, whose people are not ours to read
    questions: list[Question] = Field(default_factory=list)
    batch_s: Annotated[float, Field(gt=0, le=60)] = 10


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
