"""`moodwatch publish` and `moodwatch export`"""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moodwatch import io, models, pipeline
from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    Bundle,
    DataFolder,
    NewStudy,
    StudyFolder,
    Timezone,
    existing_store,
    settings_with,
    snapshot,
)

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from moodwatch.io import Study
    from moodwatch_streams.settings import Settings


def export(out: NewStudy, data: DataFolder = None) -> None:
    """Write the system's whole history as a study that `replay` can read. It may go on running."""
    with snapshot(data) as db:
        if not (patient_ids := pipeline.stored_patients(db)):
            raise MoodwatchError("the store holds no patients")
        pipeline.export_system(db, terminal.track(patient_ids, "Exporting", len(patient_ids)), out)
    terminal.out.print(f"Wrote {len(patient_ids):,} patients to {out}. It holds health data.")


def publish(
    study: StudyFolder,
    speed: Annotated[
        float | None, typer.Option(min=0.001, help="Times real time.", show_default="as fast as possible")
    ] = None,
    shift: Annotated[
        bool, typer.Option("--shift", help="Move the study's dates so that it ends with the sending.")
    ] = False,
    as_import: Annotated[
        bool, typer.Option("--import", help="Load it into the store as history, which pages nobody.")
    ] = False,
    data: DataFolder = None,
    model: Bundle = None,
    timezone: Timezone = None,
) -> None:
    """Send a study to a running system, as its patients' gateways would."""
    settings = settings_with(data=data, model=model)
    if (speed or shift) and (as_import or settings.clock == "virtual"):
        raise MoodwatchError("history keeps its own times, so --speed and --shift do not apply")
    if model and not as_import:
        raise MoodwatchError("--model scores an import; `moodwatch model use` changes the live model")
    with existing_store(settings) as store:
        opened = _open(study, timezone, store, settings)
        if as_import or settings.clock == "wall":
            _say_which_limits_stay(opened, as_import)
        if as_import:
            _import(opened, store, settings)
        else:
            _send(opened, store, settings, speed, shift)


def _open(folder: Path, timezone: str | None, store: "Engine", settings: "Settings") -> "Study":
    from moodwatch.store import reading
    from moodwatch_streams.profiles import held_profiles

    held = held_profiles(settings, store)

    def enrolled_zone(patient_id: str) -> str | None:
        with reading(store) as db:
            return held.zone(db, patient_id)

    # A rehearsal must read the study as replay does.
    study = io.read_study(folder, timezone, enrolled_zone=enrolled_zone if settings.clock == "wall" else None)
    for notice in study.notices:
        terminal.err.print(notice)
    return study


def _say_which_limits_stay(study: "Study", as_import: bool) -> None:
    from moodwatch.events import LimitChange

    if study.site_limits:
        terminal.err.print("The study's limits for its site are left out; see `moodwatch limit set`.")
    records = (known.event for one in study.patient_ids for known in study.records(one, LimitChange))
    if patient_ids := {record.patient_id for record in records if isinstance(record, LimitChange)}:
        fate = "hold here too" if as_import else "are left out, since only --import brings them"
        terminal.err.print(f"Patients with limits of their own: {len(patient_ids):,}. Those {fate}.")


def _import(study: "Study", store: "Engine", settings: "Settings") -> None:
    from moodwatch.store import refuse_erased
    from moodwatch_streams.profiles import held_profiles
    from moodwatch_streams.publishing import import_patient, study_events

    model = models.load_scorer(settings.model)
    with store.begin() as db:
        refuse_erased(db, study.patient_ids)
    with _checking(study):
        deque(study_events(study), maxlen=0)
    held = held_profiles(settings, store)
    for patient_id in terminal.track(study.patient_ids, "Importing", len(study.patient_ids)):
        import_patient(store, study, patient_id, held, model, settings.rules)
    terminal.out.print(f"Imported {len(study.patient_ids):,} patients. Nobody was paged.")


def _send(study: "Study", store: "Engine", settings: "Settings", speed: float | None, shift: bool) -> None:
    import asyncio

    from moodwatch_streams.profiles import held_profiles
    from moodwatch_streams.publishing import profile_changes, publish_live, publish_on_virtual_clock, spooled

    is_rehearsal = settings.clock == "virtual"
    with ExitStack() as held:
        with _checking(study):
            spool = held.enter_context(spooled(study, is_rehearsal))
        with terminal.progress_bars() as bars:
            on_sent = partial(bars.advance, bars.add_task("Publishing", total=spool.count))
            if is_rehearsal:
                asyncio.run(publish_on_virtual_clock(study, spool, settings, on_sent))
                count = spool.count
            else:
                # Read anew, since checking the files can take long enough for somebody to edit a profile.
                changes = profile_changes(store, study, held_profiles(settings, store))
                count = asyncio.run(publish_live(study, spool, changes, settings, speed, shift, on_sent))
    target = settings.kafka_brokers or settings.data
    terminal.out.print(f"Sent {count:,} events for {len(study.patient_ids):,} patients to {target}.")


@contextmanager
def _checking(study: "Study") -> Iterator[None]:
    shown = len(study.notices)
    with terminal.progress_bars() as bars:
        bars.add_task("Checking every file", total=None)
        yield
    for notice in study.notices[shown:]:
        terminal.err.print(notice)
