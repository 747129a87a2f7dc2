"""Changes the model or its threshold while scorers run. A score's time decides which, so none is lost."""

import asyncio
import logging
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.alerts import Fault
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.events import SYSTEM
from moodwatch.models import (
    MANIFEST_FILE,
    Detector,
    Scorer,
    Succession,
    at_threshold,
    load_scorer,
    named_model,
)
from moodwatch.pipeline.rules import TICK_S
from moodwatch.store import reading
from moodwatch.store.data import Switch, bundles
from moodwatch.times import wall_clock_us

log = logging.getLogger(__name__)
DETECTOR = Detector()
# Long enough for the switch to be committed before any score that it governs is due.
NOTICE_US = 5_000_000
_KEPT_LOADED = 3
_RETRY_S = 60
_loaded: dict[str, Scorer | None] = {}
_loading = Lock()


def switch_model(store: Engine, model: Scorer, bundle: Path | None, threshold: float | None = None) -> Switch:
    """`model` is `bundle` as loaded. One that could not embed a note is refused here, in good time.

    Without a `threshold` the model has its own, whatever an earlier switch set.
    """
    if bundle and isinstance(model, Succession):
        raise InputError(bundle, "holds an export's models; name one of the bundles in it")
    _keep(store, model, bundle)
    with store.begin() as db:
        switch = Switch(wall_clock_us() + NOTICE_US, model.info.name, threshold=threshold)
        bundles.write_switch(db, switch)
    return switch


def follow_setting(store: Engine, model: Scorer, bundle: Path | None) -> None:
    """A change of MOODWATCH_MODEL is a switch. A restart without one undoes no switch made by command."""
    with store.begin() as db:
        switches = bundles.read_switches(db)
        is_first = not switches and bundles.any_scorer_so_far(db) in (None, model.info.name)
    set_before = next((s.scorer for s in reversed(switches) if s.by_setting), DETECTOR.info.name)
    if model.info.name == set_before:
        return
    _keep(store, model, bundle)
    threshold = switches[-1].threshold if switches else None
    if threshold and switches[-1].scorer != model.info.name:  # it was chosen for another model's risks
        log.warning("MOODWATCH_MODEL has changed, so the site's threshold of %s no longer applies", threshold)
        threshold = None
    with store.begin() as db:
        if not switches and not is_first:
            bundles.write_switch(db, Switch(0, set_before, by_setting=True))
        time_us = 0 if is_first else wall_clock_us()
        bundles.write_switch(db, Switch(time_us, model.info.name, by_setting=True, threshold=threshold))


def models_in_force(db: Connection, model: Scorer) -> Callable[[int], Scorer]:
    """The model for each scoring time. `model` is the one before any switch."""
    if isinstance(model, Succession):
        return model.at
    switches = bundles.read_switches(db)

    @cache
    def after(count: int) -> Scorer:
        return _latest_that_loads(db, switches[:count], model)

    return lambda time_us: after(bisect_right(switches, time_us, key=lambda switch: switch.time_us))


class ModelWatch:
    """Loads each new bundle before a score needs it, and keeps trying one that will not load."""

    def __init__(self, store: Engine, model: Scorer) -> None:
        self._store, self._model = store, model
        self._unloaded: str | None = None
        self._retry_at_s = time.monotonic() + _RETRY_S

    async def run(self) -> None:
        """Runs until cancelled."""
        while True:
            with suppress(DBAPIError):
                await asyncio.to_thread(self.look)
            await asyncio.sleep(TICK_S)

    def look(self) -> None:
        with reading(self._store) as db:
            name = next((s.scorer for s in reversed(bundles.read_switches(db))), self._model.info.name)
            if name == self._unloaded and time.monotonic() >= self._retry_at_s:
                self._retry_at_s = time.monotonic() + _RETRY_S
                _loaded[name] = _open_stored(db, name)  # without the lock, which a score would wait for
            self._unloaded = None if name == self._model.info.name or _load(db, name) else name

    def faults(self) -> Iterator[Fault]:
        if name := self._unloaded:
            reason = f"a scorer cannot load {name}, so the model before it scores. Its log says why"
            yield Fault(SYSTEM, "model_not_loaded", reason)


def _keep(store: Engine, model: Scorer, bundle: Path | None) -> None:
    if bundle:
        model.check()
    if bundle and (bundle / MANIFEST_FILE).is_file():  # each scorer loads an installed model by its name
        with store.begin() as db:
            bundles.write_bundle_files(db, model.info.name, bundle)


def _latest_that_loads(db: Connection, switches: Sequence[Switch], model: Scorer) -> Scorer:
    for switch in reversed(switches):
        if found := model if switch.scorer == model.info.name else _load(db, switch.scorer):
            return at_threshold(found, switch.threshold)
    return model


def _load(db: Connection, name: str) -> Scorer | None:
    if name == DETECTOR.info.name:
        return DETECTOR
    with _loading:
        if name not in _loaded:
            if len(_loaded) >= _KEPT_LOADED:
                del _loaded[next(iter(_loaded))]
            _loaded[name] = _open_stored(db, name)
        return _loaded[name]


def _open_stored(db: Connection, name: str) -> Scorer | None:
    try:
        with TemporaryDirectory(prefix="moodwatch-") as folder:
            has_bundle = bundles.copy_bundle_files(db, name, Path(folder))
            model = load_scorer(Path(folder)) if has_bundle else named_model(name)
            model.check()
    except DBAPIError:
        raise
    except Exception as error:  # waiting for somebody to mend this would hold up every alert
        cause = error if isinstance(error, MoodwatchError | OSError) else type(error).__name__
        log.error("the model before %s scores in its place: %s", name, cause)
        return None
    return model
