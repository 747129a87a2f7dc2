"""Runs the side models beside the scorer, embedded or deployed. No failure here ends the server."""

import asyncio
import logging
from pathlib import Path

from sqlalchemy import Engine

from moodwatch.errors import MoodwatchError
from moodwatch.models import SideModel, load_side_model
from moodwatch.pipeline import TICK_S, make_next_estimate, schedule_renewals
from moodwatch.store import reading
from moodwatch.store.data import Kind, furthest_through_us
from moodwatch_streams.settings import Settings

log = logging.getLogger(__name__)

_RETRY_S = 60


async def run_side_models(settings: Settings, store: Engine) -> None:
    """Runs until cancelled, with or without a side model."""
    bundles: dict[Kind, Path | None] = {
        "recurrence": settings.recurrence_model,
        "comorbidity": settings.comorbidity_model,
    }
    jobs = [_keep_running(settings, store, kind, bundle) for kind, bundle in bundles.items() if bundle]
    await asyncio.gather(*jobs, asyncio.Future())


async def _keep_running(settings: Settings, store: Engine, kind: Kind, bundle: Path) -> None:
    while True:
        try:
            await _run(settings, store, kind, await asyncio.to_thread(load_side_model, kind, bundle))
        except Exception as error:
            # Any other error's message may quote a record.
            cause = error if isinstance(error, MoodwatchError) else type(error).__name__
            log.error("no %s estimates for now, trying again in %d s: %s", kind, _RETRY_S, cause)
        await asyncio.sleep(_RETRY_S)


async def _run(settings: Settings, store: Engine, kind: Kind, model: SideModel) -> None:
    if model.info.trained_on_simulated and settings.rules.mode == "live":
        log.warning("%s was trained on simulated people, and estimates for nobody else", model.info.name)
    is_renewed = False
    while True:
        through_us = await asyncio.to_thread(_complete_through_us, store)
        while await asyncio.to_thread(make_next_estimate, store, kind, model, through_us, settings.rules):
            pass
        if through_us and not is_renewed:
            await asyncio.to_thread(schedule_renewals, store, kind, model, through_us)
            is_renewed = True
        await asyncio.sleep(TICK_S)


def _complete_through_us(store: Engine) -> int:
    """Everything known by this time is in the store."""
    with reading(store) as db:
        # A scorer gets only as far as the slowest partition of the inputs.
        return furthest_through_us(db, "clock")
