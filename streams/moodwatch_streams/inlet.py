"""The way into a running system, whichever kind it is."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.errors import MoodwatchError, require_extra
from moodwatch.events import Input, Note
from moodwatch.pipeline import Rules, take_in_now
from moodwatch.privacy import deidentified
from moodwatch_streams.resources import open_store
from moodwatch_streams.settings import Settings

# Returns only once the events are durable, or else raises InletDownError.
Inlet = Callable[[Sequence[Input]], Awaitable[None]]
_BROKER_PATIENCE_S = 10


class InletDownError(MoodwatchError):
    """Some of the events may have been taken. Sending all of them again does no harm."""


@asynccontextmanager
async def open_inlet(settings: Settings) -> AsyncIterator[Inlet]:
    if not settings.is_deployed:
        yield partial(_to_store, store := open_store(settings, create=False), settings.rules)
        store.dispose()
        return
    if settings.clock == "virtual":
        raise MoodwatchError("on a virtual clock, only `moodwatch publish` can send events")
    require_extra("deployed")
    from aiokafka.errors import KafkaError

    from moodwatch_streams.client import Publisher
    from moodwatch_streams.deployed import check_topics

    await check_topics(settings)
    async with Publisher(settings) as publisher:

        async def to_kafka(events: Sequence[Input]) -> None:
            events = await _with_notes_deidentified(events)
            try:
                await asyncio.wait_for(publisher.publish(events), _BROKER_PATIENCE_S)
            except (KafkaError, TimeoutError):
                raise InletDownError("the broker is down") from None

        yield to_kafka


async def _to_store(store: Engine, rules: Rules, events: Sequence[Input]) -> None:
    events = await _with_notes_deidentified(events)
    try:
        await asyncio.to_thread(take_in_now, store, events, rules)
    except DBAPIError:
        raise InletDownError("the store cannot be written") from None


async def _with_notes_deidentified(events: Sequence[Input]) -> Sequence[Input]:
    """Done here, long notes neither hold the store's lock nor use up the broker's time."""
    if not any(isinstance(event, Note) for event in events):
        return events
    return await asyncio.to_thread(list, map(deidentified, events))
