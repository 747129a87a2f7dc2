"""Simulated patients, streamed through the embedded runner on a fast clock."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.epochs import Epochs
from moodwatch.errors import MoodwatchError
from moodwatch.events import Episode, Input, Known
from moodwatch.features import History, WeekBuilder
from moodwatch.io import cut_chunks
from moodwatch.models import Scorer
from moodwatch.pipeline import Rules, follow_setting, run_history
from moodwatch.simulation import SimulatedPatient, simulate_patient
from moodwatch.store.data import Output
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, MINUTE_US, floor_to, to_us
from moodwatch_streams.embedded import EmbeddedRunner

BUNDLE = Path(__file__).parent.with_name("demo_bundle")
_SEED = 2718  # not the bundle's, so it has seen none of these patients
_WEEKS = 12
_CANDIDATES = range(604, 3000)  # the first suits both models as shipped; a rebuilt one may need the search
_SHORTEST_HISTORY_US = 35 * DAY_US
_LONGEST_STREAM_US = 7 * DAY_US
_UPLOAD_US = HOUR_US  # how often the simulated phones send their one-minute chunks
IMPORT = Rules("import")
LIVE = Rules("live")  # pages nobody all the same: the demo has no route and runs no pager


@dataclass(frozen=True)
class Story:
    """A patient whose onset the model foresees, and one who stays well."""

    patients: tuple[SimulatedPatient, SimulatedPatient]
    start_us: int
    end_us: int


def simulate(index: int) -> SimulatedPatient:
    return simulate_patient(_SEED, index, _WEEKS)


def choose_story(model: Scorer) -> Story:
    well, chosen = None, None
    for index in _CANDIDATES:
        patient = simulate(index)
        if not any(
            to_us(episode.end or episode.start) > patient.calendar.start_us for episode in patient.episodes
        ):
            well = well or patient
        elif chosen is None and (span_us := _span_of_clear_warning(patient, model)):
            chosen = patient, span_us
        if well and chosen:
            return Story((chosen[0], well), *chosen[1])
    raise MoodwatchError("this model foresees none of the simulated onsets clearly enough to show one")


def tell(story: Story, model: Scorer, store: Engine) -> Iterator[tuple[int, list[Output]]]:
    """Imports the earlier weeks as epochs, streams the rest, and yields the clock with what came of it."""
    follow_setting(store, model, BUNDLE if model.info.trained_on_simulated else None)
    for patient in story.patients:
        with store.begin() as db:
            run_history(db, history_until(patient, story.start_us), story.start_us, model, IMPORT)
    now_us = story.start_us
    runner = EmbeddedRunner(store, LIVE, lambda: now_us)
    uploads_us = range(story.start_us + _UPLOAD_US, story.end_us + _UPLOAD_US, _UPLOAD_US)
    with ThreadPoolExecutor(1) as phones:
        coming = phones.submit(_upload, story.patients, uploads_us[0])
        for now_us in uploads_us:
            events, coming = coming.result(), phones.submit(_upload, story.patients, now_us + _UPLOAD_US)
            runner.submit(events)
            yield now_us, runner.advance(model)


def _upload(patients: Sequence[SimulatedPatient], now_us: int) -> list[Input]:
    events: list[Known[Input]] = []
    for patient in patients:
        events += cut_chunks(
            patient.profile.patient_id, patient.signals(now_us - _UPLOAD_US, now_us), MINUTE_US
        )
        events += [known for known in patient.records if now_us - _UPLOAD_US < known.known_at_us <= now_us]
    return [known.event for known in events]


def history_until(patient: SimulatedPatient, until_us: int) -> History:
    known_at_us = patient.epochs.start_us + EPOCH_US
    kept = known_at_us <= until_us
    records = [known for known in patient.records if known.known_at_us <= until_us]
    epochs = Epochs(patient.epochs.start_us[kept], patient.epochs.values[kept])
    return History(patient.profile.patient_id, records, epochs, known_at_us[kept])


def _span_of_clear_warning(patient: SimulatedPatient, model: Scorer) -> tuple[int, int] | None:
    """From before a calm patient's risk jumps to just after the onset is confirmed, if that is short."""
    onsets = (k for k in patient.records if isinstance(k.event, Episode) and k.event.end is None)
    for known in onsets:
        assert isinstance(known.event, Episode)
        onset_us, end_us = to_us(known.event.start), known.known_at_us + HOUR_US
        if onset_us < patient.calendar.start_us + _SHORTEST_HISTORY_US or end_us - onset_us > 3 * DAY_US:
            continue
        builder = WeekBuilder(history_until(patient, onset_us))
        noons_us = [
            LIVE.schedule.first_from_us(onset_us - days * DAY_US, patient.profile.zone)
            for days in range(MAX_LEAD_DAYS, 1, -1)
        ]
        weeks = [builder.week_at(noon_us) for noon_us in noons_us]
        if any(week.shortfall or week.current_episode for week in weeks):
            continue
        # Waveforms clean to slightly other epochs than these, so the rise needs a margin on each side.
        ratios = [prediction.onset_risk / model.info.alert_threshold for prediction in model.predict(weeks)]
        rise = next((day for day, ratio in enumerate(ratios) if ratio > 0.9), None)
        if rise is not None and max(ratios[rise : rise + 2]) > 1.05:
            start_us = floor_to(noons_us[rise] - DAY_US - 2 * HOUR_US, HOUR_US)
            if end_us - start_us <= _LONGEST_STREAM_US:
                return start_us, end_us
    return None
