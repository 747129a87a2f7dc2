"""The pager role. Each route's messages go out in a task of their own, so a dead one delays no other."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from sqlalchemy import Engine

from moodwatch.errors import MoodwatchError
from moodwatch.store import reading
from moodwatch.times import wall_clock_us
from moodwatch_services.pager.deliveries import Batch, claim, settle, sign_on
from moodwatch_services.pager.http import Line, Request
from moodwatch_services.pager.senders import send_all
from moodwatch_services.pager.settings import PagerSettings
from moodwatch_streams.stoppages import stalled_worker

log = logging.getLogger(__name__)


def stalled_role(store: Engine, now_us: int) -> str | None:
    with reading(store) as db:
        return stalled_worker(db, now_us)


def open_monitor(settings: PagerSettings) -> Line | None:
    if settings.heartbeat_url is None:
        return None
    try:
        url = settings.heartbeat_url.get_secret_value()
        return Line(url, internal=True, timeout_s=settings.page_timeout_s)
    except MoodwatchError as error:
        raise MoodwatchError(f"MOODWATCH_HEARTBEAT_URL: {error}") from None


async def beat(monitor: Line) -> None:
    try:
        error = (await monitor.send(Request("GET", {}))).error
    except MoodwatchError as refusal:
        error = str(refusal)
    if error:
        log.warning("the heartbeat did not arrive: %s", error)


ResultT = TypeVar("ResultT")

_POLL_S = 0.1
_SETTLE_WITHIN_S = 2
_PARTING_S = 5
_SIGN_ON_EVERY_S = 30


async def run_pager(settings: PagerSettings, store: Engine) -> None:
    """Runs until cancelled."""
    if settings.rules.mode != "live":
        raise MoodwatchError("a virtual clock pages nobody, so it has no pager")
    pager = _Pager(settings, store)
    try:
        while True:
            await pager.turn()
    finally:
        await pager.stop()


class _Pager:
    def __init__(self, settings: PagerSettings, store: Engine) -> None:
        self._settings = settings
        self._store = store
        self._monitor = open_monitor(settings)
        self._next_beat_s = self._next_sign_on_s = 0.0
        self._beating: asyncio.Task[None] | None = None
        self._sending: dict[asyncio.Task[None], Batch] = {}
        self._ended: list[Batch] = []
        self._settle_by_s = 0.0
        self._store_thread = ThreadPoolExecutor(1)  # not the shared pool, which slow look-ups can fill

    async def turn(self) -> None:
        busy = {batch.route.name for batch in self._sending.values()}
        for batch in await self._in_store(partial(claim, self._store, self._settings, busy)):
            sending = send_all(batch.route, batch.messages, batch.replies, self._settings.page_timeout_s)
            self._sending[asyncio.create_task(sending)] = batch
        await self._beat_if_due()
        if time.monotonic() >= self._next_sign_on_s:
            self._next_sign_on_s = time.monotonic() + _SIGN_ON_EVERY_S
            await self._in_store(partial(sign_on, self._store))
        if not self._sending:
            await self._settle()
            await asyncio.sleep(_POLL_S)
            return
        done, _ = await asyncio.wait(self._sending, timeout=_POLL_S, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
            if not self._ended:
                self._settle_by_s = time.monotonic() + min(
                    _SETTLE_WITHIN_S, self._settings.page_timeout_s / 2
                )
            self._ended.append(self._sending.pop(task))
        # In a rush, new pages leave before the old ones are written up.
        if time.monotonic() > self._settle_by_s or not all(batch.is_routine for batch in self._ended):
            await self._settle()

    async def _settle(self) -> None:
        if not self._ended:
            return
        await self._in_store(partial(settle, self._store, self._ended))
        for batch in self._ended:
            for error in {reply.error for reply in batch.replies.values() if reply.error}:
                log.warning("the route %s: %s", batch.route.name, error)
        self._ended = []

    async def stop(self) -> None:
        """Hands back what it holds, so that the next pager need not wait for the leases."""
        tasks = [*self._sending, *([self._beating] if self._beating else [])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._ended = [*self._ended, *self._sending.values()]
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settle(), _PARTING_S)
        if self._monitor:
            await self._monitor.close()
        self._store_thread.shutdown(wait=False)

    async def _beat_if_due(self) -> None:
        """From the pager's own loop, so that a pager that hangs is as silent as a dead one."""
        is_beating = self._beating and not self._beating.done()
        if self._monitor is None or is_beating or time.monotonic() < self._next_beat_s:
            return
        self._next_beat_s = time.monotonic() + self._settings.heartbeat_every_s
        if role := await self._in_store(partial(stalled_role, self._store)):
            log.warning("no heartbeat: the %s is down or far behind", role)
        else:
            self._beating = asyncio.create_task(beat(self._monitor))

    async def _in_store(self, work: Callable[[int], ResultT]) -> ResultT:
        """`work` is given the time at which it starts."""

        def attempt() -> "asyncio.Future[ResultT]":
            return asyncio.get_running_loop().run_in_executor(
                self._store_thread, lambda: work(wall_clock_us())
            )

        if not self._settings.is_deployed:
            return await attempt()
        from moodwatch_streams.deployed import retry_on_outage

        return await retry_on_outage(attempt)
