"""Runs roles side by side in one process, until it is told to stop or one of them fails.

Each role's code is imported only where it runs, which keeps a lone gateway or pager small and quick to start.
"""

import asyncio
import logging
import signal
import sys
import traceback
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import AsyncExitStack
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any

from prometheus_client import REGISTRY, start_http_server
from sqlalchemy import Engine
from starlette.types import ASGIApp

from moodwatch.errors import MoodwatchError, require_extra
from moodwatch.models import load_scorer
from moodwatch.pipeline import TICK_S, TOPICS_OF_ROLE
from moodwatch_services.listening import by_path, listen, serve_http
from moodwatch_services.settings import ServerSettings
from moodwatch_streams.metrics import StoreCollector
from moodwatch_streams.resources import open_store
from moodwatch_streams.settings import Settings, load_settings
from moodwatch_streams.timekeeping import BrokerClock, Timekeeper
from moodwatch_streams.watchdog import Probe, Watchdog

if TYPE_CHECKING:
    from moodwatch.models import Scorer
    from moodwatch_streams.embedded import EmbeddedRunner
    from moodwatch_streams.inlet import Inlet


log = logging.getLogger(__name__)

_MOST_CAUSES = 5


class _DiscreetFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        if error and not record.name.startswith("moodwatch"):
            record.msg, record.args = "an unforeseen error", None  # libraries repeat the message here
        return super().format(record)

    def formatException(self, exc_info: "logging._SysExcInfoType") -> str:
        parts, error = list[str](), exc_info[1]
        while error is not None and len(parts) < _MOST_CAUSES:
            name = (
                f"{type(error).__name__}: {error}"
                if isinstance(error, MoodwatchError)
                else type(error).__name__
            )
            parts.append("".join(traceback.format_tb(error.__traceback__)) + name)
            error = error.__cause__
        return "\nwhich came from\n".join(parts)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_DiscreetFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    # Libraries stay at errors only, since below that they may quote a record.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    for package in ("moodwatch", "moodwatch_services", "moodwatch_streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    sys.excepthook = _log_last_error


def _log_last_error(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    log.critical("stopped by an unforeseen error", exc_info=(kind, error, trace))


Job = Callable[[], Coroutine[Any, Any, None]]


def default_roles(settings: Settings) -> list[str]:
    return [*TOPICS_OF_ROLE, *(["gateway", "console", "pager"] if settings.clock == "wall" else [])]


async def run_roles(settings: ServerSettings, roles: Collection[str]) -> None:
    async with AsyncExitStack() as stack:
        # The port first, so that a second server started by mistake ends before it has switched the model.
        listener = stack.enter_context(listen(settings)) if {"gateway", "console"} & {*roles} else None
        store = open_store(settings)
        is_live = settings.rules.mode == "live"
        probes: list[Probe] = [Timekeeper(store).look] if is_live else []
        _serve_metrics(settings, store)
        jobs: list[Job] = []
        if listener or "radar" in roles:
            from moodwatch_streams.inlet import open_inlet

            inlet = await stack.enter_async_context(open_inlet(settings))
            if listener:
                jobs.append(partial(serve_http, settings, _http_app(settings, roles, store, inlet), listener))
            if "radar" in roles:
                require_extra("deployed")
                from moodwatch_services.connectors.radar import RadarSettings, run_bridge

                jobs.append(partial(run_bridge, load_settings(RadarSettings), store, inlet))
        if "pager" in roles:
            from moodwatch_services.pager import run_pager

            jobs.append(partial(run_pager, settings, store))
        jobs += _worker_jobs(settings, store, [role for role in TOPICS_OF_ROLE if role in roles], probes)
        if is_live:
            jobs.append(Watchdog(store, probes).run)
        where = "deployed" if settings.is_deployed else f"embedded in {settings.data.resolve()}"
        log.info("running %s, %s", ", ".join(roles), where)
        await run_until_stopped(*jobs)


async def run_until_stopped(*jobs: Job) -> None:
    told_to_stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    tasks = [asyncio.create_task(job()) for job in (told_to_stop.wait, *jobs)]
    ended, running = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in running:
        task.cancel()
    await asyncio.gather(*running, return_exceptions=True)
    for task in ended:
        task.result()


async def run_embedded(runner: "EmbeddedRunner", model: "Scorer") -> None:
    while True:
        await asyncio.to_thread(runner.advance, model)
        await asyncio.sleep(TICK_S)


def _serve_metrics(settings: ServerSettings, store: Engine) -> None:
    if settings.metrics_port is None:
        return
    REGISTRY.register(StoreCollector(store))
    try:
        start_http_server(settings.metrics_port, settings.metrics_host)
    except OSError as error:
        raise MoodwatchError(
            f"cannot serve metrics on {settings.metrics_host}:{settings.metrics_port}: {error.strerror};"
            " give each process its own MOODWATCH_METRICS_PORT"
        ) from None


def _worker_jobs(
    settings: Settings, store: Engine, roles: Collection[str], probes: list[Probe]
) -> Iterator[Job]:
    """The embedded runner does the work of all four roles, whichever is named. Adds to `probes`."""
    if not roles:
        return
    from moodwatch.pipeline import ModelWatch, follow_setting
    from moodwatch_streams.side_models import run_side_models

    is_scoring = "scorer" in roles or not settings.is_deployed
    model = load_scorer(settings.model if is_scoring else None)
    if model.info.trained_on_simulated and settings.rules.mode == "live":
        log.warning("%s was trained on simulated people; the detector scores everybody else", model.info.name)
    if is_scoring:
        follow_setting(store, model, settings.model)
        probes.append((model_watch := ModelWatch(store, model)).faults)
        yield model_watch.run
        yield partial(run_side_models, settings, store)
    if settings.is_deployed:
        from moodwatch_streams.deployed import run_workers

        probes.append((broker_clock := BrokerClock()).faults)
        yield partial(run_workers, settings, store, model, roles, broker_clock)
    else:
        from moodwatch_streams.embedded import EmbeddedRunner

        yield partial(run_embedded, EmbeddedRunner(store, settings.rules), model)


def _http_app(settings: ServerSettings, roles: Collection[str], store: Engine, inlet: "Inlet") -> ASGIApp:
    apps: dict[str, ASGIApp] = {}
    if "gateway" in roles:
        from moodwatch_services.gateway import Reception, create_app
        from moodwatch_services.pager import create_answers_app

        apps["/v1/pagerduty/"] = create_answers_app(store)
        gateway = create_app(Reception(store, inlet, settings.rules), settings.requests_per_s)
        apps |= dict.fromkeys(("/v1/", "/healthz", "/openapi.json"), gateway)
    if "console" in roles:
        from moodwatch_services.console import Site, create_console, open_access_store

        # Connections of its own, so that writers who wait for the store cannot use them all up.
        own = open_store(settings)
        site = Site(
            own, open_access_store(settings, own), inlet, settings.is_https, settings.behind_tls_proxy
        )
        apps["/"] = create_console(site)
    return by_path(apps)
