"""Runs roles side by side in one process, until it is told to stop or one of them fails."""

import asyncio
import logging
import signal
from collections.abc import Callable, Collection, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any, Self

from fastapi import FastAPI
from prometheus_client import REGISTRY, start_http_server
from pydantic import Field, model_validator
from sqlalchemy import Engine
from starlette.types import ASGIApp

from moodwatch.errors import require_extra
from moodwatch.models.scorer import Scorer
from moodwatch_services.gateway.app import create_app
from moodwatch_services.gateway.reception import Reception
from moodwatch_services.listening import HttpSettings, Port, by_path, serve_http
from moodwatch_services.pager.answers import answers_router
from moodwatch_services.pager.service import run_pager
from moodwatch_services.pager.settings import PagerSettings
from moodwatch_streams.embedded import EmbeddedRunner
from moodwatch_streams.estimating import run_estimators
from moodwatch_streams.inlet import Inlet, open_inlet
from moodwatch_streams.metrics import StoreCollector
from moodwatch_streams.resources import open_model, open_store
from moodwatch_streams.settings import Settings, load_settings
from moodwatch_streams.switching import follow_setting
from moodwatch_streams.topics import TICK_S, TOPICS_OF_ROLE

log = logging.getLogger(__name__)
Job = Callable[[], Coroutine[Any, Any, None]]


class ServerSettings(PagerSettings, HttpSettings):
    requests_per_s: Annotated[float, Field(gt=0)] = 500
    metrics_host: str = "127.0.0.1"
    metrics_port: Port | None = None

    @model_validator(mode="after")
    def _links_lead_here(self) -> Self:
        self.console_url = self.console_url.rstrip("/") or self.own_url
        return self


def default_roles(settings: Settings) -> list[str]:
    return [*TOPICS_OF_ROLE, *(["gateway", "console", "pager"] if settings.clock == "wall" else [])]


async def run_roles(settings: ServerSettings, roles: Collection[str]) -> None:
    worker_roles = [role for role in TOPICS_OF_ROLE if role in roles]
    store = open_store(settings)
    needs_model = "scorer" in roles or (worker_roles and not settings.is_deployed)
    model = open_model(settings.model if needs_model else None)
    if model.info.trained_on_simulated and settings.rules.mode == "live":
        log.warning("%s was trained on simulated people; the detector scores everybody else", model.info.name)
    if settings.metrics_port:
        REGISTRY.register(StoreCollector(store))
        start_http_server(settings.metrics_port, settings.metrics_host)

    async with AsyncExitStack() as stack:
        jobs: list[Job] = []
        if needs_model:
            follow_setting(store, model, settings.model)
            jobs.append(partial(run_estimators, settings, store))
        if {"gateway", "console", "radar"} & {*roles}:
            inlet = await stack.enter_async_context(open_inlet(settings))
            if {"gateway", "console"} & {*roles}:
                jobs.append(partial(serve_http, settings, _http_app(settings, roles, store, inlet)))
            if "radar" in roles:
                require_extra("deployed", "aiokafka")
                from moodwatch_services.radar.bridge import run_bridge
                from moodwatch_services.radar.settings import RadarSettings

                jobs.append(partial(run_bridge, load_settings(RadarSettings), store, inlet))
        if "pager" in roles:
            jobs.append(partial(run_pager, settings, store))
        if worker_roles and settings.is_deployed:
            from moodwatch_streams.deployed.worker import run_workers

            jobs.append(partial(run_workers, settings, store, model, worker_roles))
        elif worker_roles:
            jobs.append(partial(run_embedded, EmbeddedRunner(store, settings.rules), model))
        log.info("running %s, %s", ", ".join(roles), "deployed" if settings.is_deployed else "embedded")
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


async def run_embedded(runner: EmbeddedRunner, model: Scorer) -> None:
    while True:
        await asyncio.to_thread(runner.advance, model)
        await asyncio.sleep(TICK_S)


def _http_app(settings: ServerSettings, roles: Collection[str], store: Engine, inlet: Inlet) -> ASGIApp:
    apps: dict[str, ASGIApp] = {}
    if "gateway" in roles:
        gateway = create_app(Reception(store, inlet, settings.rules), settings.requests_per_s)
        answers = apps["/v1/pagerduty/"] = FastAPI(openapi_url=None)
        answers.include_router(answers_router(store))
        apps |= dict.fromkeys(("/v1/", "/healthz", "/openapi.json"), gateway)
    if "console" in roles:
        from moodwatch_services.console.access_store import open_access_store
        from moodwatch_services.console.app import create_console
        from moodwatch_services.console.site import Site

        # Connections of its own, so that writers who wait for the store cannot use them all up.
        own = open_store(settings)
        site = Site(
            own, open_access_store(settings, own), inlet, settings.is_https, settings.behind_tls_proxy
        )
        apps["/"] = create_console(site)
    return by_path(apps)
