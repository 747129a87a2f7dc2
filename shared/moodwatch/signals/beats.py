"""Heartbeats: the chain of pulse upstrokes that best fits the tracked heart rate."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.signals.compiling import compiled
from moodwatch.signals.filters import nearby_mean
from moodwatch.signals.heart_rate import FRAME_CENTRES_S, Track
from moodwatch.signals.masks import runs
from moodwatch.signals.window import GRID_HZ, WINDOW_S

_RATE_HZ = GRID_HZ["bvp"]
# What an interval that strays from the tracked period costs, against upstrokes that are worth about 2 each.
_STIFFNESS = 16.0
_RESTART_COST = 3.0
# A beat's shape is compared with the mean of its neighbours', in samples around the upstroke.
_BEFORE, _AFTER, _MOST_SHIFT, _NEIGHBOURS = 16, 24, 3, 10

MIN_LIKENESS = 0.8
MAX_STRAY = 0.3  # from the tracked period, as a share of it
MAX_SIZE_RATIO = 1.7
MIN_RUN_BEATS = 5  # noise passes the other checks now and then, but not this often in a row


@dataclass(frozen=True)
class Beats:
    time_s: Float64s  # from the start of the window
    trusted: Bools

    @property
    def interval_s(self) -> Float64s:
        """Since the beat before, and NaN unless both are trusted."""
        interval_s = np.full(len(self.time_s), np.nan)
        interval_s[1:] = np.where(self.trusted[1:] & self.trusted[:-1], np.diff(self.time_s), np.nan)
        return interval_s

    @property
    def second(self) -> Int64s:
        return self.time_s.astype(np.int64)

    def within(self, seconds: Bools) -> "Beats":
        """The beats in those seconds. One that follows a beat left out loses its trust, and its interval."""
        kept = seconds[self.second]
        trusted = self.trusted.copy()
        trusted[1:] &= kept[:-1]
        return Beats(self.time_s[kept], trusted[kept])


def find_beats(pulse: Float32s, usable: Bools, calm: Bools, track: Track, polarity: int) -> Beats:
    """Beats in the `usable` seconds. Only those in `calm` ones can be trusted."""
    slope, typical = _upright_slope(pulse, usable, polarity)
    middle = slope[_RATE_HZ:-_RATE_HZ]
    rises, falls = middle > slope[_RATE_HZ - 1 : -_RATE_HZ - 1], middle >= slope[_RATE_HZ + 1 : 1 - _RATE_HZ]
    peaks = np.flatnonzero((middle > 0) & rises & falls) + _RATE_HZ
    peaks = peaks[usable[peaks // _RATE_HZ]]
    period_s = 60 / np.interp(peaks / _RATE_HZ, FRAME_CENTRES_S, track.bpm)
    chosen = _best_chain(peaks / _RATE_HZ, slope[peaks] / typical[peaks // _RATE_HZ], period_s)
    shift, likeness, size = _match_neighbours(slope, peaks[chosen])
    time_s = (peaks[chosen] + shift) / _RATE_HZ

    fits = np.abs(np.diff(time_s) / period_s[chosen][1:] - 1) < MAX_STRAY
    fits &= (size[1:] < MAX_SIZE_RATIO * size[:-1]) & (size[:-1] < MAX_SIZE_RATIO * size[1:])
    good = (likeness > MIN_LIKENESS) & calm[time_s.astype(np.int64)]
    # Either end of an odd interval may be the one at fault.
    good[1:] &= fits
    good[:-1] &= fits
    starts, ends = runs(good)
    return Beats(time_s, good & (ends - starts >= MIN_RUN_BEATS).repeat(ends - starts))


def _upright_slope(pulse: Float32s, usable: Bools, polarity: int) -> tuple[Float32s, Float64s]:
    """The slope, signed so that a beat's fast edge rises, and its root mean square around each second."""
    slope = np.zeros_like(pulse)
    np.subtract(pulse[2:], pulse[:-2], out=slope[1:-1])
    by_second = slope.reshape(WINDOW_S, -1)
    squares = by_second * by_second
    typical = np.fmax(np.sqrt(nearby_mean(np.einsum("sn->s", squares) / _RATE_HZ, usable, 1)), 1e-20)
    skew = (np.einsum("sn,sn->s", squares, by_second) / _RATE_HZ / typical**3)[usable].mean()
    # The device's usual polarity holds unless the shape clearly says otherwise.
    return (slope if skew + 0.2 * polarity >= 0 else -slope), typical


@compiled
def _best_chain(time_s: Float64s, strength: Float64s, period_s: Float64s) -> Bools:
    """Dynamic programming over the candidates, for the strongest chain with the least odd intervals."""
    count = len(time_s)
    score, previous = np.zeros(count), np.zeros(count, np.int64)
    best, oldest = -1, 0  # the best chain that ends before `oldest`, from which one may start afresh
    for beat in range(count):
        while time_s[beat] - time_s[oldest] > 1.7 * period_s[beat]:
            if best < 0 or score[oldest] > score[best]:
                best = oldest
            oldest += 1
        score[beat], previous[beat] = (score[best] - _RESTART_COST if best >= 0 else 0.0), best
        for earlier in range(oldest, beat):
            ratio = (time_s[beat] - time_s[earlier]) / period_s[beat]
            linked = score[earlier] - _STIFFNESS * (ratio - 1) ** 2 / ratio
            if ratio > 0.5 and linked > score[beat]:
                score[beat], previous[beat] = linked, earlier
        score[beat] += strength[beat]
    for beat in range(oldest, count):
        if best < 0 or score[beat] > score[best]:
            best = beat
    chosen = np.zeros(count, np.bool_)
    while best >= 0:
        chosen[best] = True
        best = previous[best]
    return chosen


@compiled
def _match_neighbours(slope: Float32s, peaks: Int64s) -> tuple[Float64s, Float64s, Float64s]:
    """For each beat: the shift in samples that best matches its neighbours, the correlation, and its size.

    Matching the whole upstroke times a beat finer than a sample, and more steadily than its peak would.
    """
    count, length = len(peaks), _BEFORE + _AFTER
    found = np.zeros((3, count))
    # Running totals of the shapes, each scaled to unit size, give any run of neighbours by subtraction.
    totals = np.zeros((count + 1, length))
    for beat in range(count):
        first, energy = peaks[beat] - _BEFORE, 0.0
        for k in range(length):
            energy += np.float64(slope[np.uint64(first + k)]) ** 2
        found[2, beat] = size = np.sqrt(energy)
        for k in range(length):
            totals[beat + 1, k] = totals[beat, k] + slope[np.uint64(first + k)] * (1 / size)

    template, match = np.zeros(length), np.zeros(2 * _MOST_SHIFT + 1)
    for beat in range(count):
        oldest, end = max(beat - _NEIGHBOURS, 0), min(beat + _NEIGHBOURS + 1, count)
        template_energy = 0.0
        for k in range(length):
            template[k] = totals[end, k] - totals[beat + 1, k] + totals[beat, k] - totals[oldest, k]
            template_energy += template[k] ** 2
        for shift in range(len(match)):
            first, product, energy = peaks[beat] - _BEFORE - _MOST_SHIFT + shift, 0.0, 0.0
            for k in range(length):
                value = np.float64(slope[np.uint64(first + k)])
                product += template[k] * value
                energy += value**2
            match[shift] = product / np.sqrt(energy * template_energy)
        for shift in range(1, len(match) - 1):
            before, top, after = match[shift - 1], match[shift], match[shift + 1]
            if before < top >= after and top > found[1, beat]:
                found[0, beat] = shift - _MOST_SHIFT + (before - after) / (2 * (before - 2 * top + after))
                found[1, beat] = top
    return found[0], found[1], found[2]
