"""A small Kafka client for gateway authors. See docs/reference/sending.md."""

import asyncio
import ssl
from collections.abc import Iterable
from types import TracebackType
from typing import Any, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from moodwatch.errors import MoodwatchError
from moodwatch.events import Input, Message, Note, Tick, Topic, encode, input_topic_of
from moodwatch.privacy import deidentified
from moodwatch_streams.settings import KafkaSettings

_REQUEST_TIMEOUT_MS = 15_000


class BrokerError(MoodwatchError):
    """Kafka cannot be reached, or will not let us in."""


def tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    return ssl.create_default_context(cafile=settings.kafka_ca_file) if settings.kafka_uses_tls else None


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any aiokafka client."""
    if settings.kafka_brokers is None:
        raise MoodwatchError("MOODWATCH_KAFKA_BROKERS is not set")
    options: dict[str, Any] = {
        "bootstrap_servers": [broker.strip() for broker in settings.kafka_brokers.split(",")],
        "request_timeout_ms": _REQUEST_TIMEOUT_MS,
        "ssl_context": tls_context(settings),
        "security_protocol": "SSL" if settings.kafka_uses_tls else "PLAINTEXT",
    }
    if settings.kafka_password:
        options["security_protocol"] = f"SASL_{options['security_protocol']}"
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


def broker_error(settings: KafkaSettings, cause: BaseException) -> BrokerError:
    return BrokerError(
        f"cannot use Kafka at {settings.kafka_brokers} ({type(cause).__name__});"
        " check that it runs, and the TLS and SASL settings"
    )


class Publisher:
    """Use as `async with Publisher() as publisher`. Notes are de-identified before they are sent.

    Sending something twice does no harm.
    """

    def __init__(self, settings: KafkaSettings | None = None) -> None:
        self._settings = settings or KafkaSettings()
        self._producer = AIOKafkaProducer(
            **connection_options(self._settings),
            enable_idempotence=True,
            linger_ms=20,
            max_batch_size=262_144,
        )

    async def __aenter__(self) -> Self:
        try:
            await self._producer.start()
        except KafkaError as error:
            await self._producer.stop()
            raise broker_error(self._settings, error) from None
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._producer.stop()

    async def publish(self, events: Iterable[Input]) -> None:
        """Returns once every in-sync replica has the events."""
        await asyncio.gather(*[await self.enqueue(input_topic_of(event), event) for event in events])

    async def enqueue(
        self, topic: Topic, message: Message, *, partition: int | None = None, known_at_us: int | None = None
    ) -> "asyncio.Future[object]":
        """Returns a future for the broker's answer. Only a virtual clock heeds `known_at_us`."""
        if isinstance(message, Note):
            message = await asyncio.to_thread(deidentified, message)
        patient_id = None if isinstance(message, Tick) else message.patient_id
        answer: asyncio.Future[object] = await self._producer.send(
            self._settings.kafka_topic_prefix + topic,
            encode(message),
            key=patient_id.encode() if patient_id else None,
            partition=partition,
            headers=None if known_at_us is None else [(KNOWN_AT_HEADER, str(known_at_us).encode())],
        )
        return answer


KNOWN_AT_HEADER = "known_at_us"
