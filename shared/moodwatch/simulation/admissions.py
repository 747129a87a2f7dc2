"""Stays in a general hospital. Their diagnoses come in planted communities, for the network to find.

Every number here is assumed, and the rate of admissions is set high so that a small cohort has a network.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from moodwatch.events import Admission, Diagnosis, Episode, Known, MoodState
from moodwatch.io import DatedDiagnosis, as_known
from moodwatch.simulation import constants as c
from moodwatch.simulation.clinic import Clinic, state_on
from moodwatch.simulation.course import HiddenCourse
from moodwatch.times import HOUR_US, YEAR_DAYS, from_us

# The first three of each are long-standing, and so are on record when the patient arrives.
COMMUNITIES = {
    "heart": ("I10", "E11.9", "E78.5", "E66.9", "I25.1", "I50.0", "I48.9", "N18.3"),
    "frailty": ("F03", "M81.9", "J44.9", "F05.9", "N39.0", "E86", "J18.9", "R29.6"),
    "distress": ("F41.1", "G47.0", "F43.1", "F45.0", "M79.7", "G43.9", "K58.9", "T43.2"),
    "substances": ("F10.2", "F17.2", "B18.2", "F12.1", "F14.1", "K70.3", "K85.2", "S06.0"),
}
_LONG_STANDING = {code for codes in COMMUNITIES.values() for code in codes[:3]}
_UNRELATED = ("D50.9", "E03.9", "H25.9", "K21.9", "L40.0", "K80.2")
_MOOD_CODES: dict[MoodState, tuple[str, ...]] = {
    "euthymic": ("F31.7",),
    "depressive": ("F31.4", "F32.2", "F33.2"),
    "hypomanic": ("F31.0", "F30.0"),
    "manic": ("F31.1", "F30.1"),
    "mixed": ("F31.6", "F38.0"),
}
_STAYS_PER_YEAR = 1.5  # besides one for each episode that needed a hospital
_MEDIAN_STAY_H, _CONSULTATION_H = 120, 20
_OWN_COMMUNITY_SHARE, _MOOD_LED_SHARE = 0.6, 0.5
_IN_COMMUNITY_SHARE, _STRAY_SHARE, _UNRELATED_SHARE = 0.55, 0.02, 0.08
_MOOD_CODED_SHARE_WELL, _MOOD_CODED_SHARE_ILL = 0.4, 0.9
_WEARABLE_SHARE = 0.6


@dataclass(frozen=True)
class HospitalStay:
    """An admission as a study's tables hold it."""

    row: Known[Admission]
    diagnoses: list[DatedDiagnosis]

    def as_reported(self) -> list[Known[Admission]]:
        return list(as_known([self.row], self.diagnoses))


def draw_stays(clinic: Clinic, course: HiddenCourse, episodes: Sequence[Episode]) -> list[HospitalStay]:
    """From five years before enrolment on. `episodes` are the course's bouts as recorded."""
    rng, calendar = clinic.rng, clinic.calendar
    first_day = -round(c.HISTORY_YEARS * YEAR_DAYS)
    count = rng.poisson(_STAYS_PER_YEAR * (len(calendar) - first_day) / YEAR_DAYS)
    days = rng.integers(first_day, len(calendar), count).tolist()
    days += [bout.start_day + 3 for bout, e in zip(course.bouts, episodes, strict=True) if e.hospitalized]
    own_community = str(rng.choice(list(COMMUNITIES)))

    stays: list[HospitalStay] = []
    discharged_us = 0
    for day in sorted(days):
        admitted_us = clinic.midnight_us(day) + int(rng.integers(4)) * HOUR_US
        ends_us = admitted_us + (_CONSULTATION_H + round(_MEDIAN_STAY_H * rng.lognormal(0, 0.6))) * HOUR_US
        if admitted_us < discharged_us or ends_us > calendar.end_us:
            continue
        discharged_us, state = ends_us, state_on(day, course)
        symptoms = next((b.symptoms for b in course.bouts if b.start_day <= day < b.end_day), (0, 0))
        community = _community(rng, own_community, state)
        fields = {
            "patient_id": clinic.patient_id,
            "admission_id": f"{clinic.patient_id}-{len(stays) + 1:02d}",
            "admitted": from_us(admitted_us),
            "discharged": from_us(discharged_us),
            "consulted": from_us(admitted_us + _CONSULTATION_H * HOUR_US),
            "state": state,
            "mmse": round(min(max(rng.normal(22 if community == "frailty" else 28, 2), 0), 30)),
            **clinic.ratings(*symptoms),
            **(_hrv(rng, *symptoms) if rng.random() < _WEARABLE_SHARE else {}),
        }
        diagnoses = [
            DatedDiagnosis(
                Diagnosis(system="icd10", code=code), admitted_us if code in _LONG_STANDING else ends_us
            )
            for code in _codes(rng, community, state)
        ]
        # Like the episodes, earlier stays become known at enrolment.
        stays.append(
            HospitalStay(
                Known(Admission.model_validate(fields), max(admitted_us, calendar.start_us)), diagnoses
            )
        )
    return stays


def _community(rng: Generator, own: str, state: MoodState) -> str:
    if state != "euthymic" and rng.random() < _MOOD_LED_SHARE:
        return "distress" if state == "depressive" else "substances"
    return own if rng.random() < _OWN_COMMUNITY_SHARE else str(rng.choice(list(COMMUNITIES)))


def _codes(rng: Generator, community: str, state: MoodState) -> list[str]:
    chances = dict.fromkeys(_UNRELATED, _UNRELATED_SHARE)
    for name, codes in COMMUNITIES.items():
        chances |= dict.fromkeys(codes, _IN_COMMUNITY_SHARE if name == community else _STRAY_SHARE)
    coded_share = _MOOD_CODED_SHARE_WELL if state == "euthymic" else _MOOD_CODED_SHARE_ILL
    chances[str(rng.choice(_MOOD_CODES[state]))] = coded_share
    return [code for code, chance in chances.items() if rng.random() < chance]


def _hrv(rng: Generator, depression: float, mania: float) -> dict[str, float]:
    shift = depression * np.array(c.DEPRESSION) + mania * np.array(c.MANIA)
    now = c.Shift(*rng.normal(np.array(c.USUAL) + shift, c.BETWEEN_PATIENT_SD))
    rmssd_ms, lf_hf = np.exp(now.log_hrv), rng.lognormal(0.5, 0.4)
    summaries = {
        "sdnn_ms": 1.4 * rmssd_ms * rng.lognormal(0, 0.15),
        "rmssd_ms": rmssd_ms,
        "lf_ms2": lf_hf * 0.3 * rmssd_ms**2,
        "hf_ms2": 0.3 * rmssd_ms**2,
        "lf_hf": lf_hf,
        "mean_rr_ms": 60_000 / now.heart_rate_bpm,
    }
    return {name: round(float(value), 2) for name, value in summaries.items()}
