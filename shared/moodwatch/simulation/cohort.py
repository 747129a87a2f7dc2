"""Simulated patients. Each depends only on the seed, the index and the length of the study."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools, Float64s
from moodwatch.epochs import Epochs
from moodwatch.events import Episode, Known, Profile, Record
from moodwatch.horizon import HORIZON_DAYS
from moodwatch.recording import Signal
from moodwatch.simulation import constants as c
from moodwatch.simulation.admissions import Stay, draw_stays
from moodwatch.simulation.body import Body, draw_body
from moodwatch.simulation.clinic import Clinic, as_reported
from moodwatch.simulation.course import Course, Liability, draw_course, draw_null_course
from moodwatch.simulation.life import Calendar, draw_days, draw_life_events, onset_rate_ratio
from moodwatch.simulation.phone import draw_daily_summaries, draw_self_reports
from moodwatch.simulation.readings import draw_epochs
from moodwatch.simulation.waveforms import Wristband

DEFAULT_START = date(2025, 1, 6)
# Each part draws from a stream of its own. A new part goes last, and then changes no other.
_STREAMS = (
    "person",
    "life",
    "illness",
    "chance",
    "daily",
    "physical",
    "sensor",
    "phone",
    "clinic",
    "hospital",
)


@dataclass(frozen=True)
class ClinicPatient:
    """`records` are what a clinic would see. `true_risk` and the rest are hidden from it.

    `episodes` stand as at the study's end, with those before enrolment. `true_risk` has one value a day: the
    chance at noon of an onset within seven days, or NaN in an episode.
    """

    profile: Profile
    calendar: Calendar
    records: list[Known[Record]]
    episodes: list[Episode]
    stays: list[Stay]
    true_risk: Float64s
    lived: Course
    life_events: dict[str, Bools]


@dataclass(frozen=True)
class SimulatedPatient(ClinicPatient):
    """One who also has a phone and a wristband. The clinic sees the `epochs`, and not the `body`."""

    epochs: Epochs
    body: Body
    wristband: Wristband

    def signals(self, start_us: int, end_us: int) -> list[Signal]:
        """The E4 waveforms of [start_us, end_us). They break where the recording dropped out."""
        return self.wristband.signals(start_us, end_us)


def simulate_patient(
    seed: int, index: int, weeks: int, *, null: bool = False, start: date = DEFAULT_START
) -> SimulatedPatient:
    """With `null`, the data follow one course of illness and the recorded episodes another."""
    patient = simulate_clinic_patient(seed, index, weeks, null=null, start=start)
    streams = _streams(seed, index)
    profile, calendar, lived = patient.profile, patient.calendar, patient.lived
    _, site_phase_h = c.SITES[str(profile.site)]
    days = draw_days(streams["daily"], calendar, lived, patient.life_events, site_phase_h)
    body = draw_body(streams["physical"], calendar, days, lived)
    records = [
        *patient.records,
        *draw_self_reports(streams["phone"], profile.patient_id, calendar, days, lived, body),
        *draw_daily_summaries(streams["phone"], profile.patient_id, calendar, days),
    ]
    return SimulatedPatient(
        **vars(replace(patient, records=_known_by_the_end(records, calendar))),
        epochs=draw_epochs(streams["sensor"], body),
        body=body,
        wristband=Wristband(body, (seed, index)),
    )


def simulate_clinic_patient(
    seed: int, index: int, weeks: int, *, null: bool = False, start: date = DEFAULT_START
) -> ClinicPatient:
    """The same patient without a phone or a wristband, which is much faster."""
    streams = _streams(seed, index)
    person = streams["person"]
    liability = Liability.draw(person)
    site = str(person.choice(list(c.SITES)))
    profile = Profile(
        patient_id=f"{'null' if null else 'sim'}{seed}-{index:04d}",
        timezone=c.SITES[site][0],
        site=site,
        subtype="BD-I" if liability.bipolar_i else "BD-II",
        sex=str(person.choice(["female", "male"])),
        birth_year=start.year - int(person.triangular(18, 25, 65)),
        simulated=True,
    )
    calendar = Calendar.of(start, 7 * weeks, profile.zone)
    events = draw_life_events(streams["life"], len(calendar) + HORIZON_DAYS)
    lived = draw_course(streams["illness"], liability, onset_rate_ratio(events))
    recorded = draw_null_course(streams["chance"], liability, len(calendar)) if null else lived

    clinic = Clinic(streams["clinic"], profile.patient_id, profile.zone, calendar)
    confirmed = clinic.episodes(recorded)
    episodes = [episode.event for episode in confirmed]
    stays = draw_stays(replace(clinic, rng=streams["hospital"]), recorded, episodes)
    records: list[Known[Record]] = [
        Known(profile, 0),
        *(report for episode in confirmed for report in as_reported(episode)),
        *clinic.assessments(recorded),
        *clinic.medications(lived, events["lapse"]),
        *clinic.notes(lived, events),
        *(report for stay in stays for report in stay.as_reported()),
    ]
    records = _known_by_the_end(records, calendar)
    return ClinicPatient(profile, calendar, records, episodes, stays, recorded.true_risk, lived, events)


def _streams(seed: int, index: int) -> dict[str, Generator]:
    return dict(zip(_STREAMS, np.random.default_rng([seed, index]).spawn(len(_STREAMS)), strict=True))


def _known_by_the_end(records: list[Known[Record]], calendar: Calendar) -> list[Known[Record]]:
    return sorted((r for r in records if r.known_at_us <= calendar.end_us), key=lambda r: r.known_at_us)
