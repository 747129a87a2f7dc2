"""The hidden course of the illness, a day at a time, and the true risk of an onset."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from moodwatch.arrays import Float64s, Int64s
from moodwatch.events import Polarity
from moodwatch.simulation import constants as c
from moodwatch.simulation.noise import drift, lagged
from moodwatch.times import HORIZON_DAYS, YEAR_DAYS

_FLARE_SURVIVAL = ndtr(
    -np.log((np.arange(c.LONGEST_FLARE_DAYS + 1) + 0.5) / c.MEDIAN_FLARE_DAYS) / c.FLARE_DAYS_LOG_SD
)
# The chance that a flare of each age, in days, ends on the next day.
_FLARE_END = np.append(1 - _FLARE_SURVIVAL[1:] / _FLARE_SURVIVAL[:-1], 1.0)
_FLARES_PER_ONSET = (1 - c.NO_PRODROME_SHARE) / c.FLARE_CONVERSION


@dataclass(frozen=True)
class Bout:
    """An episode. Days count from enrolment, and `end_day` is the first day well again."""

    start_day: int
    end_day: int
    polarity: Polarity
    level: float

    @property
    def symptoms(self) -> tuple[float, float]:
        """Its levels of depression and of mania."""
        depressed = self.polarity in ("depressive", "mixed")
        return self.level * depressed, self.level * (self.polarity != "depressive")


@dataclass(frozen=True)
class Liability:
    """How often a patient falls ill, and in which direction."""

    onsets_per_day: float
    depressive_share: float
    bipolar_i: bool

    @classmethod
    def draw(cls, rng: Generator) -> "Liability":
        frailty = rng.gamma(c.FRAILTY_SHAPE, 1 / c.FRAILTY_SHAPE)
        shares = c.POLARITY_CONCENTRATION * np.array([c.DEPRESSIVE_SHARE, 1 - c.DEPRESSIVE_SHARE])
        rate = frailty * c.ONSETS_PER_WELL_YEAR / YEAR_DAYS
        return cls(rate, rng.beta(shares[0], shares[1]), rng.random() < c.BIPOLAR_I_SHARE)

    def bout(self, rng: Generator, start_day: int, depressive: bool | None = None) -> Bout:
        polarity: Polarity = "hypomanic"
        if rng.random() < self.depressive_share if depressive is None else depressive:
            polarity = "depressive"
        elif self.bipolar_i:
            kinds, shares = zip(*c.ELEVATED_KINDS.items(), strict=True)
            polarity = kinds[rng.choice(len(kinds), p=shares)]
        days = c.MEDIAN_EPISODE_DAYS[polarity] * rng.lognormal(0, c.EPISODE_DAYS_LOG_SD)
        level = rng.uniform(*c.EPISODE_LEVEL) * (c.HYPOMANIA_LEVEL_RATIO if polarity == "hypomanic" else 1)
        return Bout(start_day, start_day + max(round(days), c.SHORTEST_EPISODE_DAYS), polarity, level)

    def history(self, rng: Generator) -> list[Bout]:
        """The episodes on record at enrolment, oldest first. Everyone enrols while well."""
        bouts: list[Bout] = []
        day = 0
        while True:
            day -= c.RECOVERY_DAYS + round(rng.exponential(1 / self.onsets_per_day))
            if day < -c.HISTORY_YEARS * YEAR_DAYS:
                return bouts[::-1]
            drawn = self.bout(rng, 0)
            bouts.append(Bout(day - drawn.end_day, day, drawn.polarity, drawn.level))
            day -= drawn.end_day


@dataclass(frozen=True)
class HiddenCourse:
    """`symptoms` has a row a day, of depression and mania. `in_episode` rises to 1 as an episode sets in.

    `true_risk` is the chance of an onset in the next seven days, given the patient's own rate, any flare and
    its age, and the coming week's life events. It is NaN in an episode. No observer knows more.
    """

    bouts: list[Bout]
    symptoms: Float64s
    in_episode: Float64s
    true_risk: Float64s


def draw_course(rng: Generator, liability: Liability, rate_ratio: Float64s) -> HiddenCourse:
    """`rate_ratio` scales the patient's rate on each day, and runs `HORIZON_DAYS` past the last."""
    days = len(rate_ratio) - HORIZON_DAYS
    bouts = liability.history(rng)
    recovered_day = bouts[-1].end_day if bouts else -np.inf
    target = np.zeros((days, 2))
    recovered = np.zeros(days)
    flare_age = np.full(days, -1)
    age, depressive, level = -1, False, 0.0
    for day, luck in enumerate(rng.random(days).tolist()):
        if day < recovered_day:
            continue
        onset = None
        if age >= 0:
            if luck < _FLARE_END[age] * c.FLARE_CONVERSION:
                onset = liability.bout(rng, day, depressive)
            age = -1 if luck < _FLARE_END[age] else age + 1
        else:
            rate = liability.onsets_per_day * rate_ratio[day] * _relapse_ratio(day - recovered_day)
            if luck < rate * c.NO_PRODROME_SHARE:
                onset = liability.bout(rng, day)
            elif luck < rate * (c.NO_PRODROME_SHARE + _FLARES_PER_ONSET):
                age, depressive = 0, rng.random() < liability.depressive_share
                level = rng.uniform(*c.FLARE_LEVEL)
        if onset:
            bouts.append(onset)
            recovered_day = onset.end_day
        elif age >= 0:
            target[day, 0 if depressive else 1] = level
        recovered[day], flare_age[day] = recovered_day, age

    coming = np.arange(days)[:, None] + np.arange(1, HORIZON_DAYS + 1)
    rates = liability.onsets_per_day * rate_ratio[coming] * _relapse_ratio(coming - recovered[:, None])
    return _course(rng, bouts, target, _onset_risk(rates, flare_age))


def draw_null_course(rng: Generator, liability: Liability, days: int) -> HiddenCourse:
    """Onsets at one rate for every patient on every well day, so that nothing can foretell them."""
    rate = c.ONSETS_PER_WELL_YEAR / YEAR_DAYS
    bouts = liability.history(rng)
    day = 0
    while (day := day + int(rng.geometric(rate))) < days:
        bouts.append(liability.bout(rng, day))
        day = bouts[-1].end_day
    return _course(rng, bouts, np.zeros((days, 2)), np.full(days, 1 - (1 - rate) ** HORIZON_DAYS))


def _course(rng: Generator, bouts: list[Bout], target: Float64s, risk: Float64s) -> HiddenCourse:
    ill = np.zeros(len(target))
    for bout in bouts:
        if bout.start_day >= 0:
            days = slice(bout.start_day, bout.end_day)
            target[days], ill[days], risk[days] = bout.symptoms, 1, np.nan
    ups_and_downs = c.MOOD_DRIFT_SD * drift(rng, target.shape, c.MOOD_DRIFT_DAYS)
    symptoms = lagged(target, c.SYMPTOM_LAG_DAYS) + ups_and_downs
    return HiddenCourse(bouts, symptoms, lagged(ill, c.SYMPTOM_LAG_DAYS), risk)


def _relapse_ratio(days_well: Float64s | float) -> Float64s:
    excess = c.EARLY_RELAPSE_EXCESS * np.exp(-np.abs(days_well) / c.EARLY_RELAPSE_DECAY_DAYS)
    return np.asarray((1 + excess) * (days_well >= c.RECOVERY_DAYS))


def _onset_risk(rates: Float64s, flare_age: Int64s) -> Float64s:
    """Exact, by stepping back from the horizon through the chain that `draw_course` walks forward."""
    well = np.zeros(len(rates))
    flaring = np.zeros((len(rates), len(_FLARE_END)))
    for rate in rates.T[::-1]:
        sudden, flare = rate * c.NO_PRODROME_SHARE, rate * _FLARES_PER_ONSET
        after_end = c.FLARE_CONVERSION + (1 - c.FLARE_CONVERSION) * well[:, None]
        well = sudden + flare * flaring[:, 0] + (1 - sudden - flare) * well
        flaring = _FLARE_END * after_end + (1 - _FLARE_END) * np.roll(flaring, -1, axis=1)
    return np.where(flare_age < 0, well, flaring[np.arange(len(rates)), flare_age])
