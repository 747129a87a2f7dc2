"""The one place where a worker waits out a store or a broker that is down."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import psycopg
from aiokafka.errors import KafkaError
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError

from moodwatch_streams.inlet import InletDownError


class OutageError(Exception):
    """Another service is down, and worth waiting for."""


# COPY runs on the driver itself, whose errors SQLAlchemy does not wrap.
_STORE_OUTAGES = OperationalError, InterfaceError, InternalError, psycopg.OperationalError
OUTAGES = *_STORE_OUTAGES, KafkaError, InletDownError, OutageError
_FIRST_PAUSE_S = 0.2
_LONGEST_PAUSE_S = 5.0

log = logging.getLogger(__name__)
ResultT = TypeVar("ResultT")


async def retry_on_outage(attempt: Callable[[], Awaitable[ResultT]]) -> ResultT:
    pause_s = _FIRST_PAUSE_S
    while True:
        try:
            return await attempt()
        except OUTAGES as error:
            # The error's text could quote a row.
            log.warning("waiting %.1f s after %s", pause_s, type(getattr(error, "orig", error)).__name__)
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
