"""The pulse channel from end to end: its masks, heart rate, beats and variability, and which to trust.

Beats are the chain of upstrokes that best fits the tracked heart rate. Their variability comes from trusted
intervals, never across a gap or a rejected beat.
"""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s, Int64s
from moodwatch.signals.compiling import compiled
from moodwatch.signals.filters import band_pass, nearby_mean, widened
from moodwatch.signals.heart_rate import (
    FRAME_CENTRES_S,
    FRAME_S,
    STEP_S,
    Track,
    frame_means,
    track_heart_rate,
)
from moodwatch.signals.masks import MIN_MEASURED_S, Reason, Trace, runs
from moodwatch.signals.motion import BAND_HZ, MOVING_G, Motion
from moodwatch.signals.window import GRID_HZ, IN_EPOCH, MARGIN_S, WINDOW_S, SensorProfile

MIN_PAIRS = 10
# Two and a half cycles at the bottom of the LF band.
MIN_SPECTRUM_S = 60
BANDS_HZ = {"lf_ms2": (0.04, 0.15), "hf_ms2": (0.15, 0.4)}
_RESAMPLED_HZ = 2
_FFT_SIZE = 1024
_FREQUENCIES_HZ = np.fft.rfftfreq(_FFT_SIZE, 1 / _RESAMPLED_HZ)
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
MAX_DOUBT_BPM = 3.5
# The tracker finds some path through any noise, but over 40 s that path's clarity stays below this.
MIN_CLARITY = 4.5
_CLARITY_REACH_FRAMES = 10
# Stronger movement shifts the upstroke, even where the heart rate is still clear.
CALM_G = 0.06

_FRAME_OF_SECOND = np.clip((np.arange(WINDOW_S) + 1 - FRAME_S // 2) // STEP_S, 0, len(FRAME_CENTRES_S) - 1)


def hrv_features(time_s: Float64s, interval_s: Float64s) -> dict[str, float]:
    """`interval_s` is NaN where it is not trusted. What cannot be measured is left out."""
    interval_ms = 1000 * interval_s
    known = ~np.isnan(interval_ms)
    steps_ms = np.diff(interval_ms)[known[1:] & known[:-1]]
    if len(steps_ms) < MIN_PAIRS:
        return {}
    features = {"rmssd_ms": np.sqrt((steps_ms**2).mean()), "sdnn_ms": interval_ms[known].std(ddof=1)}

    starts, ends = runs(known)
    length_s = time_s[ends - 1] - time_s[starts]
    long = known[starts] & (length_s >= MIN_SPECTRUM_S)
    if long.any():
        stretches = [slice(start, end) for start, end in zip(starts[long], ends[long], strict=True)]
        spectra = [_power_by_bin(time_s[beats], interval_ms[beats]) for beats in stretches]
        power = np.average(spectra, axis=0, weights=length_s[long])
        for name, (low_hz, high_hz) in BANDS_HZ.items():
            features[name] = power[(low_hz <= _FREQUENCIES_HZ) & (high_hz > _FREQUENCIES_HZ)].sum()
    return features


def _power_by_bin(time_s: Float64s, interval_ms: Float64s) -> Float64s:
    """A Hann periodogram of one unbroken stretch, which sums to its variance."""
    even_ms = np.interp(np.arange(time_s[0], time_s[-1], 1 / _RESAMPLED_HZ), time_s, interval_ms)
    taper = np.hanning(len(even_ms))
    spectrum = np.fft.rfft((even_ms - even_ms.mean()) * taper, _FFT_SIZE)
    # Joining beats with straight lines is a low-pass filter, which would halve the top of the HF band.
    beat_s = interval_ms.mean() / 1000
    passed = np.sinc(np.minimum(_FREQUENCIES_HZ * beat_s, 0.5)) ** 4
    return np.asarray(2 * np.abs(spectrum) ** 2 / (_FFT_SIZE * (taper**2).sum() * passed))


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


@dataclass(frozen=True)
class Pulse:
    bpm: Float64s  # for each of FRAME_CENTRES_S; NaN where there is no estimate
    trusted: Bools  # likewise
    beats: Beats
    beating: Bools  # the seconds with a trusted rate and little movement, which could mimic one

    def within(self, seconds: Bools) -> "Pulse":
        """Without the frames and the beats that lie outside those seconds."""
        kept = seconds[FRAME_CENTRES_S] & (frame_means(seconds) >= 0.75)
        bpm = np.where(kept, self.bpm, np.nan)
        return Pulse(bpm, self.trusted & kept, self.beats.within(seconds), self.beating & seconds)


def measure_pulse(bvp: Trace, motion: Motion, profile: SensorProfile) -> Pulse:
    """Also masks the seconds in which the sensor is stuck, saturated or dark."""
    bvp.mask(bvp.spread == 0, Reason.FLAT)
    bvp.mask(_saturated(bvp), Reason.SATURATED)
    usable = bvp.usable
    if usable.sum() < FRAME_S:
        none = np.zeros(len(FRAME_CENTRES_S), np.bool_)
        return Pulse(
            np.full(len(none), np.nan), none, Beats(np.empty(0), none[:0]), np.zeros(WINDOW_S, np.bool_)
        )

    pulse = band_pass(bvp.values[0], *BAND_HZ, GRID_HZ["bvp"])
    pulse.reshape(WINDOW_S, -1)[~usable] = 0
    track = track_heart_rate(pulse, usable, motion)
    calm = ~widened((motion.level_g > CALM_G) | ~usable, 1)
    beats = find_beats(pulse, usable, calm, track, profile.bvp_polarity)

    clear = nearby_mean(track.clarity, track.covered, _CLARITY_REACH_FRAMES, at_least=5) > MIN_CLARITY
    # A faint signal counts as dark unless it holds a lasting pulse, since some exports are in another unit.
    faint = nearby_mean(bvp.spread < profile.bvp_dark_range, usable, MARGIN_S) > 0.25
    lasting = (
        nearby_mean(track.clarity, track.covered, 3 * _CLARITY_REACH_FRAMES, at_least=15) > 1.3 * MIN_CLARITY
    )
    bvp.mask(faint & ~lasting[_FRAME_OF_SECOND], Reason.NO_CONTACT)
    # Under movement an unclear track is still the best guess. On a still wrist it is only noise.
    moving = track.motion_g > MOVING_G
    bvp.mask(~widened(clear | moving, _CLARITY_REACH_FRAMES)[_FRAME_OF_SECOND], Reason.NO_PULSE)
    trusted = clear & (track.doubt_bpm < MAX_DOUBT_BPM)
    beating = (trusted & (track.motion_g < CALM_G))[_FRAME_OF_SECOND]
    return Pulse(_refined_bpm(track, beats), trusted, beats, beating).within(bvp.usable)


def mask_untrusted(bvp: Trace, pulse: Pulse, motion: Motion) -> None:
    """Say why a second adds nothing to the epoch's heart rate."""
    untrusted = ~pulse.trusted[_FRAME_OF_SECOND]
    bvp.mask(untrusted & widened(motion.level_g > MOVING_G, FRAME_S // 2), Reason.MOTION)
    bvp.mask(untrusted, Reason.NO_PULSE)


def pulse_features(pulse: Pulse) -> dict[str, float]:
    bpm = pulse.bpm[pulse.trusted & IN_EPOCH[FRAME_CENTRES_S]]
    if len(bpm) * STEP_S < MIN_MEASURED_S:
        return {}
    own = IN_EPOCH[pulse.beats.second]
    return {
        "heart_rate_bpm": bpm.mean(),
        **hrv_features(pulse.beats.time_s[own], pulse.beats.interval_s[own]),
    }


def _saturated(bvp: Trace) -> Bools:
    """Seconds that swing from rail to rail, or that mostly lie on one."""
    by_second = bvp.values.reshape(WINDOW_S, -1)
    rails = by_second == by_second.max(), by_second == by_second.min()
    if sum(map(np.count_nonzero, rails)) < GRID_HZ["bvp"]:
        return np.zeros(WINDOW_S, np.bool_)
    high, low = (rail.mean(axis=1) for rail in rails)
    return widened(((np.minimum(high, low) >= 0.125) | (high + low >= 0.75)) & bvp.usable, 1)


def _refined_bpm(track: Track, beats: Beats) -> Float64s:
    """At rest the rate swings within a frame, and counting its beats follows that better than a spectrum."""
    if len(beats.time_s) < 2:
        return track.bpm
    edges_s = FRAME_CENTRES_S + np.array([[-FRAME_S / 2], [FRAME_S / 2]])
    first, last = np.interp(edges_s, beats.time_s, np.arange(len(beats.time_s)), np.nan, np.nan)
    change_bpm = (last - first) * 60 / FRAME_S - track.bpm
    # A count that is far off has a gap in it, or has missed a beat.
    change_bpm = np.where(np.abs(change_bpm) < 60 / FRAME_S, change_bpm, 0)
    refined: Float64s = track.bpm + 0.7 * change_bpm / (1 + (track.motion_g / MOVING_G) ** 4)
    return refined
