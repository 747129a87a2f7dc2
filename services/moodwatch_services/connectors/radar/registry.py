"""Confluent's framing: a zero byte, the schema's id in the registry, and then Avro."""

import json
from io import BytesIO
from typing import Any

import httpx
from fastavro import parse_schema, schemaless_reader
from fastavro.types import Schema

from moodwatch.errors import MoodwatchError
from moodwatch.events import UnreadableMessageError
from moodwatch_streams.deployed import OutageError

_HEADER_BYTES = 5
_SCHEMA_NOT_FOUND = 40403


class Registry:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._schemas: dict[bytes, Schema | None] = {}

    async def learn(self, payloads: list[bytes]) -> None:
        """Fetch the schemas that these payloads need and that are not known yet."""
        headers = {payload[:_HEADER_BYTES] for payload in payloads if _is_framed(payload)}
        for header in headers:
            if self._schemas.get(header) is None:
                self._schemas[header] = await self._fetch(int.from_bytes(header[1:], "big"))

    def decode(self, payload: bytes) -> dict[str, Any]:
        if (schema := self._schemas.get(payload[:_HEADER_BYTES])) is None:
            cause = (
                "the registry has no such Avro schema"
                if _is_framed(payload)
                else "not in Confluent's framing"
            )
            raise UnreadableMessageError(cause)
        try:
            record = schemaless_reader(BytesIO(payload[_HEADER_BYTES:]), schema, None)
        except (EOFError, ValueError, IndexError, OverflowError, MemoryError):
            record = None
        if not isinstance(record, dict):
            raise UnreadableMessageError("does not match its Avro schema")
        return record

    async def _fetch(self, schema_id: int) -> Schema | None:
        try:
            response = await self._client.get(f"schemas/ids/{schema_id}")
        except httpx.TransportError as error:
            raise OutageError from error
        if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise OutageError
        try:
            answer = response.json()
            # A wrong address gives 404 too, and must not send every record to `rejected`.
            if answer.get("error_code") == _SCHEMA_NOT_FOUND or answer.get("schemaType", "AVRO") != "AVRO":
                return None
            return parse_schema(json.loads(answer["schema"]))
        except (ValueError, KeyError, AttributeError):
            raise MoodwatchError(
                f"the schema registry answered {response.status_code} without a schema;"
                " check MOODWATCH_RADAR_REGISTRY_URL and its password"
            ) from None


def _is_framed(payload: bytes) -> bool:
    return len(payload) >= _HEADER_BYTES and payload[0] == 0
