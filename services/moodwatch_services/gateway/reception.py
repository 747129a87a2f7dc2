"""Decides what a gateway may send, and makes it durable before saying so."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import msgpack
from fastapi import HTTPException
from more_itertools import chunked
from pydantic import BaseModel
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.errors import InputError
from moodwatch.events import (
    Chunk,
    Input,
    Known,
    Topic,
    UnreadableMessageError,
    encode,
    patient_named_in,
    to_message,
)
from moodwatch.pipeline import Rules, refusal, set_aside
from moodwatch.privacy import deidentified_payload
from moodwatch.store import reading
from moodwatch.store.access import Gateway, find_gateway, serves_all
from moodwatch.times import wall_clock_us
from moodwatch_services.gateway.limits import RETRY_AFTER, store_is_down
from moodwatch_streams.inlet import Inlet, InletDownError
from moodwatch_streams.metrics import REJECTIONS

ResultT = TypeVar("ResultT")
SUFFIX_OF_MEDIA_TYPE = {"application/zip": ".zip", "application/avro": ".avro"}
_CHUNKS_PER_BATCH = 50


class Refused(BaseModel):
    index: int
    reason: str


class Receipt(BaseModel):
    """Accepted events are durable. Rejected ones are kept for an operator; do not send them again."""

    accepted: int = 0
    rejected: list[Refused] = []


@dataclass(frozen=True)
class Door:
    """One endpoint: the types of event that it takes, and the topic that they go to."""

    types: tuple[str, ...]
    topic: Topic


@dataclass(frozen=True)
class Reception:
    store: Engine
    inlet: Inlet
    rules: Rules

    async def identify(self, token: str | None) -> Gateway:
        if token and (gateway := await self.in_store(lambda db: find_gateway(db, token))):
            return gateway
        raise HTTPException(401, "a valid gateway token is needed", {"WWW-Authenticate": "Bearer"})

    async def authorize(self, gateway: Gateway, patient_ids: Collection[str]) -> None:
        if not await self.in_store(lambda db: serves_all(db, gateway.name, patient_ids)):
            raise HTTPException(
                403, "a patient in this request is not assigned to this gateway; nothing was taken"
            )

    async def receive(self, door: Door, items: Sequence[object]) -> Receipt:
        """`items` are events, or the fields of events."""
        now_us = wall_clock_us()
        accepted, refused = [], []
        for index, item in enumerate(items):
            try:
                accepted.append(self._to_event(door, item, now_us))
            except UnreadableMessageError as error:
                payload = encode(item) if isinstance(item, Input) else msgpack.packb(item, default=str)
                refused.append((index, payload, error))

        def keep_refused(db: Connection) -> None:
            for payload, (_, _, error) in zip(payloads, refused, strict=True):
                set_aside(db, payload, door.topic, error.patient_id, now_us, str(error))

        if refused:
            # Before the transaction, so that a long note does not hold the store's lock.
            payloads = await asyncio.to_thread(list, (deidentified_payload(raw) for _, raw, _ in refused))
            await self.in_store(keep_refused, writes=True)
            REJECTIONS.inc(len(refused))
        try:
            await self.inlet(accepted)
        except InletDownError as error:
            raise HTTPException(503, f"{error}; send the request again", RETRY_AFTER) from None
        rejected = [Refused(index=index, reason=str(error)) for index, _, error in refused]
        return Receipt(accepted=len(accepted), rejected=rejected)

    async def in_store(self, work: Callable[[Connection], ResultT], writes: bool = False) -> ResultT:
        def in_transaction() -> ResultT:
            with self.store.begin() if writes else reading(self.store) as db:
                return work(db)

        try:
            return await asyncio.to_thread(in_transaction)
        except DBAPIError:
            raise store_is_down() from None

    def _to_event(self, door: Door, item: object, now_us: int) -> Input:
        if isinstance(item, dict) and len(door.types) == 1:
            item.setdefault("type", door.types[0])
        if isinstance(item, dict) and item.get("type") not in door.types:
            raise UnreadableMessageError(
                f"type must be one of {', '.join(door.types)}", patient_named_in(item)
            )
        event = item if isinstance(item, Input) else to_message(item)
        assert isinstance(event, Input)
        if reason := refusal(Known(event, now_us), self.rules):
            raise UnreadableMessageError(reason, event.patient_id)
        return event


_SENSORS = Door(("chunk",), "sensors")


async def receive_upload(
    reception: Reception, patient_id: str, media_type: str, body: AsyncIterator[bytes]
) -> Receipt:
    if media_type not in SUFFIX_OF_MEDIA_TYPE:
        raise HTTPException(415, f"Content-Type must be {' or '.join(SUFFIX_OF_MEDIA_TYPE)}")
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload").with_suffix(SUFFIX_OF_MEDIA_TYPE[media_type])
        with path.open("wb") as file:
            async for piece in body:
                file.write(piece)

        def read() -> Iterator[Chunk]:
            from moodwatch.io import chunks_of_recording  # with pandas, which few gateways need

            return (known.event for known in chunks_of_recording(patient_id, path, None))

        try:
            # Reading it through first means that a damaged file is refused whole.
            await asyncio.to_thread(lambda: sum(1 for _ in read()))
        except InputError as error:
            name = Path(str(error.path)).relative_to(folder)
            raise HTTPException(422, f"{name}: {error.cause}") from None

        receipt, batches = Receipt(), chunked(read(), _CHUNKS_PER_BATCH)
        while batch := await asyncio.to_thread(next, batches, None):
            part = await reception.receive(_SENSORS, batch)
            seen = receipt.accepted + len(receipt.rejected)
            receipt.accepted += part.accepted
            receipt.rejected += [Refused(index=seen + one.index, reason=one.reason) for one in part.rejected]
        return receipt
