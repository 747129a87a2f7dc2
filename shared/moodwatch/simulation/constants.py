"""What the simulator believes about bipolar disorder. Each constant is marked published or assumed.

docs/models/simulator.md names the sources. These were fixed before any model was compared on the simulator:
change one to match a cohort better, never to help a model.
"""

from typing import NamedTuple

from moodwatch.events import Polarity

# The course of the illness
# Assumed: the mean rate while well. With the factors below it gives the published 0.87 a year (Lim 2024).
ONSETS_PER_WELL_YEAR = 1.07
FRAILTY_SHAPE = 1.5  # assumed: gamma spread of that rate over patients
BIPOLAR_I_SHARE = 0.58  # published: 1,641 of 2,847 (BD-Net's cohort)
DEPRESSIVE_SHARE = 0.7  # published: 34.7% of 48.5% who relapsed (Perlis 2006)
POLARITY_CONCENTRATION = 4.0  # assumed: beta spread of that share over patients
# Assumed: what an elevated episode turns out to be in bipolar I. In bipolar II it is hypomania.
ELEVATED_KINDS: dict[Polarity, float] = {"hypomanic": 0.4, "manic": 0.45, "mixed": 0.15}
MEDIAN_EPISODE_DAYS: dict[Polarity, float] = {
    "depressive": 72.5,  # published (Thai registry)
    "manic": 58.0,  # published (Thai registry)
    "hypomanic": 25.0,  # assumed, from a published mean of 30 (Lim 2024)
    "mixed": 72.5,  # assumed
}
EPISODE_DAYS_LOG_SD = 0.6  # assumed
SHORTEST_EPISODE_DAYS = 7  # assumed
HISTORY_YEARS = 5  # assumed: how far back the record goes at enrolment
RECOVERY_DAYS = 14  # assumed: symptoms that return sooner belong to the same episode
EARLY_RELAPSE_EXCESS = 0.8  # assumed: the rate is this much higher just after recovery...
EARLY_RELAPSE_DECAY_DAYS = 90.0  # assumed: ...and falls back at this pace
LAPSE_RATE_RATIO = 2.0  # assumed: while medication is not taken
LOST_SLEEP_RATE_RATIO = 1.5  # assumed: during travel and night shifts

# Warning signs. A flare is a run of mild symptoms; those that end in an onset are its prodrome.
NO_PRODROME_SHARE = 1 / 3  # assumed share of episodes; 80% of patients can name a prodrome (Jackson 2003)
FLARE_CONVERSION = 0.5  # assumed: the other flares fade
MEDIAN_FLARE_DAYS = 14.0  # assumed, from published means near 19 and 20 (Jackson 2003)
FLARE_DAYS_LOG_SD = 0.7  # assumed
LONGEST_FLARE_DAYS = 120  # published for mania (Jackson 2003)
FLARE_LEVEL = (0.35, 0.75)  # assumed range, where a typical episode is 1
EPISODE_LEVEL = (0.8, 1.3)  # assumed range
HYPOMANIA_LEVEL_RATIO = 0.8  # assumed
SYMPTOM_LAG_DAYS = 3.0  # assumed: symptoms build and fade with this time constant
MOOD_DRIFT_SD = 0.12  # assumed: ups and downs that lead nowhere, on the same scale
MOOD_DRIFT_DAYS = 10.0  # assumed


class Shift(NamedTuple):
    """How far a cause moves a day from the patient's usual. `log_` fields are logarithms of ratios."""

    sleep_h: float = 0.0
    phase_h: float = 0.0  # later is positive
    log_activity: float = 0.0
    heart_rate_bpm: float = 0.0
    log_hrv: float = 0.0
    log_eda_tonic: float = 0.0
    log_eda_responses: float = 0.0
    awake_temperature_c: float = 0.0
    mood: float = 0.0
    sleep_quality: float = 0.0
    energy: float = 0.0
    social: float = 0.0
    depressive: float = 0.0
    manic: float = 0.0
    irritability: float = 0.0


# At symptom level 1. Sizes are assumed unless marked; that they scale down to a prodrome is assumed for all.
DEPRESSION = Shift(
    sleep_h=1.5,
    phase_h=1.5,  # direction published (Lim 2024)
    log_activity=-0.35,
    heart_rate_bpm=3.0,
    log_hrv=-0.15,
    log_eda_tonic=-0.3,
    log_eda_responses=-0.67,  # published: 3.00 against 5.89 (Valenzuela-Pascual 2024)
    mood=-24,
    sleep_quality=-18,
    energy=-22,
    social=-20,
    depressive=35,
    irritability=10,
)
MANIA = Shift(
    sleep_h=-2.5,
    phase_h=-1.5,  # direction published (Lim 2024)
    log_activity=0.3,
    heart_rate_bpm=5.0,
    log_hrv=-0.2,
    log_eda_responses=0.1,  # published: 6.49 against 5.89 (Valenzuela-Pascual 2024)
    awake_temperature_c=0.82,  # published (hdl.handle.net/2445/221724)
    mood=16,
    sleep_quality=-8,
    energy=24,
    social=16,
    manic=32,
    irritability=20,
)
# Assumed: the share of patients whose mild symptoms show in each group of fields. Published shares for
# sleep run from 41% (BipoSense) to 77% (Jackson 2003). An episode shows in every group.
SHOWS_EARLY = {"sleep": 0.55, "activity": 0.55, "autonomic": 0.4, "self_report": 0.7}
SENSITIVITY_LOG_SD = 0.3  # assumed: how much the size of each shift differs between patients
INSOMNIA_SHARE = 0.4  # assumed: these patients sleep less when depressed, not more


class LifeEvent(NamedTuple):
    per_year: float
    days: tuple[int, int]
    shift: Shift


# Look-alikes and lapses. All assumed.
LIFE_EVENTS = {
    "travel": LifeEvent(3.0, (3, 14), Shift(sleep_h=-0.9, log_activity=0.2, mood=8, energy=5, social=10)),
    "illness": LifeEvent(
        2.5,
        (3, 10),
        Shift(1.0, 0.5, -0.45, 8.0, -0.3, awake_temperature_c=0.6, mood=-10, energy=-22, social=-15),
    ),
    "exercise": LifeEvent(1.5, (7, 35), Shift(phase_h=-0.5, log_activity=0.3, heart_rate_bpm=2.0, energy=8)),
    "stress": LifeEvent(
        2.5,
        (4, 21),
        Shift(-0.8, 0.4, 0.0, 3.0, -0.15, mood=-9, sleep_quality=-12, depressive=8, irritability=14),
    ),
    "night_shifts": LifeEvent(12.0, (2, 5), Shift(sleep_h=-1.5, phase_h=8.0, sleep_quality=-15, energy=-10)),
    "lapse": LifeEvent(0.8, (14, 60), Shift()),
}
SHIFT_WORKER_SHARE = 0.1  # assumed: nobody else has night shifts
TRAVEL_PHASE_SD_H = 2.5  # assumed
WEEKEND = Shift(sleep_h=0.6, phase_h=0.9, log_activity=-0.05, mood=3, social=6)  # assumed
DAY_TO_DAY_SD = Shift(0.85, 0.6, 0.2, 2.2, 0.14, 0.4, 0.2, 0.35, 7, 11, 8, 10, 5, 4, 7)  # assumed
DAY_TO_DAY_MEMORY_DAYS = 1.0  # assumed

# People at their usual. Assumed, except the response rate (5.89 a minute) and temperature (32.79 C) above.
USUAL = Shift(7.6, 3.5, 4.0, 62.0, 3.6, -0.2, 1.77, 32.79, 55, 58, 52, 52, 16, 10, 20)
BETWEEN_PATIENT_SD = Shift(0.7, 1.0, 0.25, 7.0, 0.35, 0.7, 0.3, 0.7, 8, 10, 8, 11, 7, 5, 8)

# What goes missing
PROMPT_HOURS = (10.0, 13.5, 17.0, 20.5)  # published: four a day (BD-Net's cohort); the hours are assumed
MEAN_REPLY_SHARE = 0.7  # published: 1.4 replies to 2 prompts a day over 145 days (BADAS)
REPLY_LOGIT_SD = 0.8  # assumed
REPLY_LOGIT_PER_MANIA = -0.9  # assumed; the direction is published (PMID 31176107)
REPLY_LOGIT_PER_DEPRESSION = -0.5  # assumed
REPLY_SD = 7.0  # assumed: rating points
CHARGING_MINUTES = (50, 130)  # assumed: off the wrist once a day
BREAKS_PER_YEAR = 14.0  # assumed: the wristband is left off
MEDIAN_BREAK_H = 24.0  # assumed
BREAK_LOG_RATE_PER_SYMPTOM = 0.9  # assumed
DROPOUT_SHARE = (0.02, 0.3)  # assumed range; published losses run from 9% to 49% (Bottcher 2022)
MEAN_DROPOUT_MINUTES = 90.0  # assumed
CONSUMER_WEARABLE_SHARE = 0.3  # assumed

# The clinic. All assumed, except that ratings are weekly (BD-Net's cohort).
MEDIAN_CONFIRMATION_DAYS = 5.0
MEAN_DAYS_BETWEEN_VISITS = 35
MEAN_DAYS_BETWEEN_VISITS_IN_EPISODE = 12
MEDIAN_SIGNING_DELAY_H = 30.0
RATING_ATTENDANCE = 0.85
HOSPITALIZED_SHARE: dict[Polarity, float] = {"depressive": 0.1, "hypomanic": 0, "manic": 0.5, "mixed": 0.35}
# Each site's zone, and how much later its patients sleep, in hours.
SITES = {
    "north": ("Europe/Oslo", -0.3),
    "south": ("Europe/Rome", 0.5),
    "west": ("Europe/London", 0.0),
    "overseas": ("America/New_York", -0.2),
}
