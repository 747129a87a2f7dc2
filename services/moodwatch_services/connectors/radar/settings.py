"""Where RADAR-base is, and which of its answers mean what."""

import re
from typing import Annotated, Self

from pydantic import AnyHttpUrl, BaseModel, Field, SecretStr, model_validator
from pydantic_settings import SettingsConfigDict

from moodwatch.events import SELF_REPORT_ITEMS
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
