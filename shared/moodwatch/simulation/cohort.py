"""Simulated patients. Each depends only on the seed, the index and the length of the study."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from moodwatch.arrays import Bools, Float64s
from moodwatch.epochs import Epochs
from moodwatch.events import SELF_REPORT_ITEMS, DailySummary, Episode, Known, Profile, Record, SelfReport
from moodwatch.recording import Signal
from moodwatch.simulation import constants as c
from moodwatch.simulation.admissions import HospitalStay, draw_stays
from moodwatch.simulation.body import (
    Body,
    Calendar,
    DailyLife,
    draw_body,
    draw_days,
    draw_life_events,
    onset_rate_ratio,
)
from moodwatch.simulation.clinic import Clinic, as_reported
from moodwatch.simulation.course import HiddenCourse, Liability, draw_course, draw_null_course
from moodwatch.simulation.wristband import SimulatedE4, draw_epochs
from moodwatch.times import HORIZON_DAYS, MINUTE_US, from_us

_STEPS_PER_MG = 130.0  # assumed
_SUMMARY_SHARE = 0.88  # published as a share of weeks (Lipschitz 2024)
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


def draw_self_reports(
    rng: Generator, patient_id: str, calendar: Calendar, days: DailyLife, course: HiddenCourse, body: Body
) -> list[Known[Record]]:
    shape = len(calendar), len(c.PROMPT_HOURS)
    minutes = np.rint(60 * (np.array(c.PROMPT_HOURS) + rng.uniform(-1, 1, shape))).astype(np.int64)
    times_us = calendar.midnight_us[:-1, None] + minutes * MINUTE_US
    reluctance = course.symptoms.clip(0) @ [c.REPLY_LOGIT_PER_DEPRESSION, c.REPLY_LOGIT_PER_MANIA]
    willing = expit(rng.normal(logit(c.MEAN_REPLY_SHARE), c.REPLY_LOGIT_SD) + reluctance)
    replied = (rng.random(shape) < willing[:, None]) & ~body.asleep[(times_us - body.start_us) // MINUTE_US]
    felt = np.stack([days[item] for item in SELF_REPORT_ITEMS], axis=1)[:, None]
    ratings = np.rint(felt + rng.normal(0, c.REPLY_SD, (*shape, len(SELF_REPORT_ITEMS)))).clip(0, 100) + 0.0
    reports: list[Known[Record]] = []
    for time_us, row in zip(times_us[replied].tolist(), ratings[replied].tolist(), strict=True):
        items = dict(zip(SELF_REPORT_ITEMS, row, strict=True))
        reports.append(Known(SelfReport(patient_id=patient_id, time=from_us(time_us), **items), time_us))
    return reports


def draw_daily_summaries(
    rng: Generator, patient_id: str, calendar: Calendar, days: DailyLife
) -> list[Known[Record]]:
    if rng.random() >= c.CONSUMER_WEARABLE_SHARE:
        return []
    count = len(calendar)
    sleep_hours = (days["sleep_h"] + rng.normal(0, 0.4, count)).clip(1, 14).round(1)
    steps = (_STEPS_PER_MG * np.exp(days["log_activity"] + rng.normal(0, 0.2, count))).round()
    resting_hr = (days["heart_rate_bpm"] + rng.normal(0, 1, count)).round()
    return [
        Known(
            DailySummary(
                patient_id=patient_id,
                date=calendar.first_day + timedelta(day),
                sleep_hours=sleep_hours[day],
                steps=steps[day],
                resting_hr=resting_hr[day],
            ),
            int(calendar.midnight_us[day + 1]),
        )
        for day in np.flatnonzero(rng.random(count) < _SUMMARY_SHARE).tolist()
    ]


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
    stays: list[HospitalStay]
    true_risk: Float64s
    lived: HiddenCourse
    life_events: dict[str, Bools]


@dataclass(frozen=True)
class SimulatedPatient(ClinicPatient):
    """One who also has a phone and a wristband. The clinic sees the `epochs`, and not the `body`."""

    epochs: Epochs
    body: Body
    wristband: SimulatedE4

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
        wristband=SimulatedE4(body, (seed, index)),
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
