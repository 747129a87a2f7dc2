"""Settings, each read from an environment variable such as MOODWATCH_KAFKA_BROKERS."""

from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch.pipeline import NOON, Rules, Schedule


class FromEnvironment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MOODWATCH_", env_ignore_empty=True, hide_input_in_errors=True
    )


class KafkaSettings(FromEnvironment):
    """All that a gateway needs in order to publish."""

    kafka_brokers: str | None = None
    kafka_topic_prefix: Annotated[str, Field(pattern=r"^[\w.-]*$")] = ""
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("set both MOODWATCH_KAFKA_USERNAME and MOODWATCH_KAFKA_PASSWORD, or neither")
        return self

    @property
    def kafka_uses_tls(self) -> bool:
        return self.kafka_tls or self.kafka_ca_file is not None


class Settings(KafkaSettings):
    data: Path = Path("moodwatch-data")
    database_url: SecretStr | None = None
    model: Path | None = None
    recurrence_model: Path | None = None
    comorbidity_model: Path | None = None
    score_time: time = NOON
    score_every_days: Annotated[int, Field(ge=1, le=28)] = 1
    raw_retention_days: Annotated[int, Field(ge=1, le=3650)] = 7
    kafka_partitions: Annotated[int, Field(ge=1, le=256)] = 8
    kafka_replicas: Annotated[int, Field(ge=1)] | None = None
    kafka_retention_days: Annotated[int, Field(ge=1)] = 3
    # A virtual clock takes its time from `moodwatch publish`. It is for rehearsals, and pages nobody.
    clock: Literal["wall", "virtual"] = "wall"

    @property
    def is_deployed(self) -> bool:
        if (self.kafka_brokers is None) != (self.database_url is None):
            raise MoodwatchError("set both MOODWATCH_KAFKA_BROKERS and MOODWATCH_DATABASE_URL, or neither")
        if self.clock == "virtual" and self.kafka_brokers is None:
            raise MoodwatchError("MOODWATCH_CLOCK=virtual is for Kafka; without it, use `moodwatch replay`")
        return self.kafka_brokers is not None

    @property
    def rules(self) -> Rules:
        schedule = Schedule(self.score_time, self.score_every_days)
        return Rules("live" if self.clock == "wall" else "replay", schedule, self.raw_retention_days)


SettingsT = TypeVar("SettingsT", bound=FromEnvironment)


def load_settings(kind: type[SettingsT], **options: Any) -> SettingsT:
    """Options that were given on the command line win over the environment."""
    try:
        return kind(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        prefix = kind.model_config["env_prefix"]
        named = [{**e, "loc": [f"{prefix}{part}".upper() for part in e["loc"][:1]]} for e in error.errors()]
        raise MoodwatchError(describe_invalid(named)) from None
    except SettingsError as error:
        raise MoodwatchError(f"{error}: it must be JSON") from None
