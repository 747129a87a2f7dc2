"""`moodwatch publish`"""

from collections import deque
from contextlib import ExitStack
from functools import partial
from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    Bundle,
    DataFolder,
    StudyFolder,
    Timezone,
    open_study,
    settings_with,
)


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
    import asyncio

    from moodwatch_streams import publishing
    from moodwatch_streams.resources import open_model, open_store
    from moodwatch_streams.spool import spooled, study_events

    settings = settings_with(data=data, model=model)
    if (speed or shift) and (as_import or settings.clock == "virtual"):
        raise MoodwatchError("history keeps its own times, so --speed and --shift do not apply")
    patients = open_study(study, timezone)
    is_rehearsal = settings.is_deployed and settings.clock == "virtual"
    with ExitStack() as held:
        shown = len(patients.notices)
        with terminal.progress_bars() as bars:
            bars.add_task("Checking every file", total=None)
            if as_import:
                deque(study_events(patients), maxlen=0)
            else:
                spool = held.enter_context(spooled(patients, with_actions=is_rehearsal))
        for notice in patients.notices[shown:]:
            terminal.err.print(notice)

        if as_import:
            store, scorer = open_store(settings, create=False), open_model(settings.model)
            for patient_id in terminal.track(patients.patient_ids, "Importing", len(patients.patient_ids)):
                publishing.import_patient(store, patients, patient_id, scorer, settings.rules)
            terminal.out.print(f"Imported {len(patients.patient_ids)} patients. Nobody was paged.")
            return
        with terminal.progress_bars() as bars:
            on_sent = partial(bars.advance, bars.add_task("Publishing", total=spool.count))
            if is_rehearsal:
                asyncio.run(publishing.publish_on_virtual_clock(patients, spool, settings, on_sent))
            else:
                asyncio.run(publishing.publish_live(patients, spool, settings, speed, shift, on_sent))
    target = settings.kafka_brokers or settings.data
    terminal.out.print(f"Sent {spool.count:,} events for {len(patients.patient_ids)} patients to {target}.")
