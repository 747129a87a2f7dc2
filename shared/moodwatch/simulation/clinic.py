"""What the clinic records, and how late: episodes, ratings, medication and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.random import Generator

from moodwatch.arrays import Bools
from moodwatch.events import Assessment, Episode, Known, Medication, MoodState, Note, Record
from moodwatch.simulation import constants as c
from moodwatch.simulation.body import Calendar
from moodwatch.simulation.course import Bout, HiddenCourse
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US, floor_to, from_us, local_time_us, to_us

_MILD_LEVEL, _MARKED_LEVEL = 0.3, 0.75  # assumed
_IMPRESSION_SD = 0.15  # assumed: a short visit gives a rough view of the symptoms
_MENTION_SHARE = 0.6  # assumed

_WELL = (
    "Mood is steady and affect is full. No concerns raised today.",
    "Doing well since the last visit. Denies low mood, racing thoughts or suicidal ideation.",
    "Euthymic. Keeps a regular routine and is managing at work.",
    "Some ordinary ups and downs, with no sign of relapse.",
)
# For depression and then mania: mild, and marked.
_UNWELL = (
    (
        (
            "Feels flatter than usual and has been cancelling plans.",
            "More tired lately, with less interest in hobbies. Still working.",
            "A little withdrawn today. Finds mornings harder.",
        ),
        (
            "Persistently low, with anhedonia, guilt and poor concentration.",
            "Depressed and slowed. Spends most of the day in bed and has stopped working.",
            "Tearful and hopeless. Passive thoughts of death, no plan.",
        ),
    ),
    (
        (
            "Brighter and more talkative than usual, with several new projects.",
            "Staying up later without feeling tired. Somewhat restless.",
            "Partner has noticed more irritability and spending.",
        ),
        (
            "Elated, with pressured speech and flight of ideas. Sleeps very little.",
            "Grandiose and disinhibited. Sees no need for treatment.",
            "Agitated, distractible and overactive, with reckless spending.",
        ),
    ),
)
_EVENTS = {
    "travel": "Has been travelling.",
    "illness": "Has a viral infection.",
    "exercise": "Has taken up regular training.",
    "stress": "Under pressure at work and at home.",
    "night_shifts": "Working nights this week.",
    "lapse": "Admits to missing most doses of medication.",
}
_PLANS = ("Continue the current plan.", "Reviewed early warning signs. Follow up as arranged.")
# All assumed.
_VISIT_US = 14 * HOUR_US
_WELL_POINTS, _HAMD_PER_LEVEL, _YMRS_PER_LEVEL, _RATER_SD = 2.5, 17.0, 18.0, 2.0
_RESPONSE_SHARE, _SWITCH_SHARE = 0.65, 0.5
_DRUGS = {
    "lithium": "lithium",
    "valproate": "anticonvulsant",
    "lamotrigine": "anticonvulsant",
    "quetiapine": "antipsychotic",
    "aripiprazole": "antipsychotic",
}


def write_note(rng: Generator, symptoms: Sequence[float], life_events: Sequence[str]) -> str:
    seen = [level + rng.normal(0, _IMPRESSION_SD) for level in symptoms]
    findings: list[Sequence[str]] = [
        phrases[int(level > _MARKED_LEVEL)]
        for phrases, level in zip(_UNWELL, seen, strict=True)
        if level > _MILD_LEVEL
    ]
    sentences = [str(rng.choice(phrases)) for phrases in findings or [_WELL]]
    sentences += [_EVENTS[event] for event in life_events if rng.random() < _MENTION_SHARE]
    return " ".join([*sentences, str(rng.choice(_PLANS))])


@dataclass(frozen=True)
class Clinic:
    rng: Generator
    patient_id: str
    zone: ZoneInfo
    calendar: Calendar

    def episodes(self, course: HiddenCourse) -> list[Known[Episode]]:
        """Each episode as it stands when the study ends, known from when its onset was confirmed."""
        return [self._episode(bout) for bout in course.bouts]

    def _episode(self, bout: Bout) -> Known[Episode]:
        rng, start_us = self.rng, self.midnight_us(bout.start_day)
        delay_days = min(
            c.MEDIAN_CONFIRMATION_DAYS * rng.lognormal(0, 0.6), bout.end_day - bout.start_day - 1
        )
        confirmed_us = start_us + int(delay_days) * DAY_US + _VISIT_US
        start = from_us(start_us)
        episode = Episode(
            patient_id=self.patient_id,
            episode_id=f"{start:%Y-%m-%dT%H:%M:%SZ}",
            start=start,
            polarity=bout.polarity,
        )
        outcome = self.ratings(*bout.symptoms) | {
            "end": from_us(self.midnight_us(bout.end_day)),
            "responded": rng.random() < _RESPONSE_SHARE,
            "hospitalized": rng.random() < c.HOSPITALIZED_SHARE[bout.polarity],
        }
        if bout.end_day <= len(self.calendar):
            episode = episode.model_copy(update=outcome)
        # The history is taken at enrolment, and a closing review confirms what is still open.
        return Known(episode, min(max(confirmed_us, self.calendar.start_us), self.calendar.end_us))

    def assessments(self, course: HiddenCourse) -> list[Known[Record]]:
        records: list[Known[Record]] = []
        for day in range(int(self.rng.integers(5)), len(self.calendar), 7):
            if self.rng.random() < c.RATING_ATTENDANCE:
                time_us = self.midnight_us(day) + _VISIT_US
                ratings = self.ratings(*course.symptoms[day])
                rated = Assessment(
                    patient_id=self.patient_id,
                    time=from_us(time_us),
                    ymrs=ratings["ymrs"],
                    hamd=ratings["hamd"],
                    state=state_on(day, course),
                )
                records.append(Known(rated, time_us))
        return records

    def medications(self, course: HiddenCourse, lapsed: Bools) -> list[Known[Record]]:
        """A row for each stretch of one drug, taken or not. The clinic hears of a change weeks later."""
        days = len(self.calendar)
        switches = {
            b.end_day for b in course.bouts if 0 < b.end_day < days and self.rng.random() < _SWITCH_SHARE
        }
        changes = sorted({0, *switches, *(np.flatnonzero(np.diff(lapsed[:days])) + 1).tolist()})
        drug = ""
        records: list[Known[Record]] = []
        for day in changes:
            if day == 0 or day in switches:
                drug = str(self.rng.choice([other for other in _DRUGS if other != drug]))
            time_us = self.midnight_us(day)
            heard_days = 0 if day == 0 or day in switches else self.rng.integers(c.MEAN_DAYS_BETWEEN_VISITS)
            medication = Medication(
                patient_id=self.patient_id,
                time=from_us(time_us),
                drug=drug,
                drug_class=_DRUGS[drug],
                adherent=not lapsed[day],
            )
            records.append(Known(medication, time_us + int(heard_days) * DAY_US))
        return records

    def notes(self, course: HiddenCourse, events: dict[str, Bools]) -> list[Known[Record]]:
        records: list[Known[Record]] = []
        day = 0
        while day < len(self.calendar):
            time_us = self.midnight_us(day) + _VISIT_US
            going_on = [name for name, days in events.items() if days[day]]
            text = write_note(self.rng, course.symptoms[day].tolist(), going_on)
            delay_us = floor_to(int(c.MEDIAN_SIGNING_DELAY_H * self.rng.lognormal() * HOUR_US), MINUTE_US)
            note = Note(patient_id=self.patient_id, time=from_us(time_us), text=text)
            records.append(Known(note, time_us + delay_us))
            well = state_on(day, course) == "euthymic"
            mean_days = c.MEAN_DAYS_BETWEEN_VISITS if well else c.MEAN_DAYS_BETWEEN_VISITS_IN_EPISODE
            day += 1 + int(self.rng.gamma(4, mean_days / 4))
        return records

    def ratings(self, depression: float, mania: float) -> dict[str, float]:
        points = np.array([_HAMD_PER_LEVEL * depression, _YMRS_PER_LEVEL * mania]) + _WELL_POINTS
        hamd, ymrs = np.rint(self.rng.normal(points, _RATER_SD).clip(0, 52)).tolist()
        return {"hamd": hamd, "ymrs": ymrs}

    def midnight_us(self, day: int) -> int:
        return local_time_us(self.calendar.first_day + timedelta(day), self.zone)


def as_reported(confirmed: Known[Episode]) -> list[Known[Record]]:
    """The bare onset when it is confirmed, and then the whole row when the episode ends."""
    episode = confirmed.event
    if episode.end is None or to_us(episode.end) <= confirmed.known_at_us:
        return [confirmed]
    onset = Episode(**episode.model_dump(include={"patient_id", "episode_id", "start", "polarity"}))
    return [Known(onset, confirmed.known_at_us), Known(episode, to_us(episode.end))]


def state_on(day: int, course: HiddenCourse) -> MoodState:
    return next((b.polarity for b in course.bouts if b.start_day <= day < b.end_day), "euthymic")
