"""What an E4 records of a simulated body: waveforms, or the epochs that the cleaner would make of them.

Each hour of waveforms is drawn from its own seed, so any cut gives the same samples.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import COLUMN, Epochs
from moodwatch.recording import Channel, Signal
from moodwatch.simulation.body import EPOCH_MINUTES, Body, by_epoch
from moodwatch.simulation.noise import drift
from moodwatch.times import EPOCH_S, EPOCH_US, HOUR_US

RATES_HZ: dict[Channel, int] = {"acc": 32, "eda": 4, "bvp": 64, "temp": 4}
ACC_STEPS_PER_G = 64
BURST_S = 15  # a minute's movement falls in its first seconds; only a busy minute is filled
FULL_MINUTE_MG = 70.0
RESPONSE_SHARE_OF_TONIC = 0.06
RESPONSE_LOG_SD = 0.3

_BLOCK_EPOCHS = HOUR_US // EPOCH_US
_BVP_PER_G, _SLIP_BVP_PER_G = 600, 400
_ROOM_C = 23.0
_COOLING = np.exp(-np.arange(0, EPOCH_S, 1 / RATES_HZ["temp"]) / 120)
_PHASE = np.linspace(0, 1, 256, endpoint=False)
_PULSE = np.exp(-(((_PHASE - 0.25) / 0.13) ** 2)) + 0.35 * np.exp(-(((_PHASE - 0.55) / 0.17) ** 2))
_PULSE = (_PULSE - _PULSE.mean()).astype(np.float32)
_RESPONSE_S = np.arange(0, 20, 1 / RATES_HZ["eda"])
_RESPONSE = np.exp(-_RESPONSE_S / 2.5) - np.exp(-_RESPONSE_S / 0.75)
_RESPONSE /= _RESPONSE.max()
_NOISE_MG = 7.2
_SMALLEST_RESPONSE_US = 0.022


def moving_seconds(movement_mg: Float64s) -> Float64s:
    """For how many seconds of each minute the wrist moves."""
    return np.where(movement_mg > 0, np.rint(60 * movement_mg / FULL_MINUTE_MG).clip(BURST_S, 60), 0)


class SimulatedE4:
    def __init__(self, body: Body, seed: tuple[int, ...]) -> None:
        self._body = body
        self._seed = seed
        # A stream asks for the same hour many times over.
        self._block = lru_cache(maxsize=2)(self._draw_block)

    def signals(self, start_us: int, end_us: int) -> list[Signal]:
        """For each unbroken run of recording in [start_us, end_us), one signal a channel."""
        origin_us = self._body.start_us
        first = max((start_us - origin_us) // EPOCH_US, 0)
        last = max(-((origin_us - end_us) // EPOCH_US), 0)
        edges = np.flatnonzero(np.diff(self._body.recorded[first:last], prepend=False, append=False)) + first
        runs = [run for begin, end in edges.reshape(-1, 2).tolist() for run in self._run(begin, end)]
        cuts = [run.between(start_us, end_us) for run in runs]
        return [replace(cut, values=cut.values.copy()) for cut in cuts if len(cut.values)]

    def _run(self, first: int, last: int) -> list[Signal]:
        blocks = [self._block(at) for at in range(first // _BLOCK_EPOCHS, (last - 1) // _BLOCK_EPOCHS + 1)]
        skipped = first % _BLOCK_EPOCHS
        signals = []
        for channel, rate_hz in RATES_HZ.items():
            values = np.concatenate([block[channel] for block in blocks])
            values = values[skipped * EPOCH_S * rate_hz : (skipped + last - first) * EPOCH_S * rate_hz]
            signals.append(Signal(channel, self._body.start_us + first * EPOCH_US, rate_hz, values, "e4"))
        return signals

    def _draw_block(self, index: int) -> dict[Channel, Float32s]:
        body, rng = self._body, np.random.default_rng([*self._seed, index])
        epochs = slice(index * _BLOCK_EPOCHS, (index + 1) * _BLOCK_EPOCHS)
        worn = body.worn[epochs]
        movement_mg = body.movement_mg[epochs.start * EPOCH_MINUTES : epochs.stop * EPOCH_MINUTES]
        shake_g = _shake_g(movement_mg * np.repeat(worn, EPOCH_MINUTES))
        swing = _swing(rng, shake_g)

        def on_wrist(channel: Channel) -> Bools:
            return np.repeat(worn, EPOCH_S * RATES_HZ[channel])

        def smooth(levels: Float64s) -> Float64s:
            """At 4 Hz, through the middle of each epoch, and so unbroken from block to block."""
            near = np.arange(max(epochs.start - 1, 0), min(epochs.stop + 1, len(levels)))
            samples = EPOCH_S * RATES_HZ["eda"]
            return np.interp(
                epochs.start + np.arange(len(worn) * samples) / samples, near + 0.5, levels[near]
            )

        pulse = _pulse(rng, body.heart_rate_bpm[epochs], body.rmssd_ms[epochs])
        # The accelerometer sees only part of what disturbs the pulse: the band also slips on the skin.
        jolt = _BVP_PER_G * swing[:, 0] + _SLIP_BVP_PER_G * _swing(rng, shake_g)[:, 0]
        artifact = np.repeat(jolt, RATES_HZ["bvp"] // RATES_HZ["acc"])
        bvp = on_wrist("bvp") * (100 * pulse + artifact) + 0.5 * rng.standard_normal(len(pulse), np.float32)
        eda = _conductance(rng, smooth(body.eda_tonic_us), smooth(body.eda_responses_per_min))
        # Off the wrist, the case cools to the room within an epoch.
        was_worn = body.worn[np.maximum(epochs.start + np.arange(len(worn)) - 1, 0)]
        warmth = np.where(on_wrist("temp"), 1, np.outer(was_worn, _COOLING).ravel())
        temperature_c = _ROOM_C + (smooth(body.temperature_c) - _ROOM_C) * warmth
        return {
            "acc": _acceleration(rng, swing, shake_g, self._posture(index), self._posture(index + 1)),
            "bvp": np.round(bvp, 2).astype(np.float32),
            "eda": np.round(eda * on_wrist("eda"), 6).astype(np.float32),
            "temp": np.round(temperature_c, 2).astype(np.float32),
        }

    def _posture(self, index: int) -> Float64s:
        """Where gravity points as a block begins: set by the last block in which the wrist moved."""
        body, minutes = self._body, _BLOCK_EPOCHS * EPOCH_MINUTES
        while index > 0:
            worn = np.repeat(body.worn[(index - 1) * _BLOCK_EPOCHS : index * _BLOCK_EPOCHS], EPOCH_MINUTES)
            if (body.movement_mg[(index - 1) * minutes : index * minutes] * worn).any():
                break
            index -= 1
        return np.random.default_rng([*self._seed, index, 1]).normal(0, 0.5, 2)


def _shake_g(movement_mg: Float64s) -> Float64s:
    """The size of the movement in each second, such that each minute keeps its mean."""
    seconds = moving_seconds(movement_mg)[:, None]
    return ((np.arange(60) < seconds) * movement_mg[:, None] * 60 / np.maximum(seconds, 1) / 1000).ravel()


def _swing(rng: Generator, shake_g: Float64s) -> Float32s:
    """A wrist that circles at a wandering 1 to 2 Hz, so that the size of its acceleration is `shake_g`."""
    rate_hz = RATES_HZ["acc"]
    pace_hz = (1.4 + 0.3 * drift(rng, len(shake_g), 2)).clip(0.8, 2.1)
    angle = (2 * np.pi * (np.cumsum(np.repeat(pace_hz / rate_hz, rate_hz)) % 1)).astype(np.float32)
    size_g = np.repeat(shake_g.astype(np.float32), rate_hz)
    across = size_g * np.cos(angle)
    return np.stack([size_g * np.sin(angle), 0.6 * across, 0.8 * across], axis=1)


def _acceleration(
    rng: Generator, swing: Float32s, shake_g: Float64s, first_posture: Float64s, last_posture: Float64s
) -> Float32s:
    moving = shake_g > 0
    # The wrist turns only while it moves, and ends where the next block begins.
    walk = np.cumsum(rng.normal(0, 0.03, (len(moving), 2)) * moving[:, None], axis=0)
    progress = (np.cumsum(moving) / max(moving.sum(), 1))[:, None]
    pitch, roll = (first_posture + walk + progress * (last_posture - first_posture - walk[-1])).T
    gravity = np.stack([np.sin(pitch), np.cos(pitch) * np.sin(roll), np.cos(pitch) * np.cos(roll)], axis=1)
    total = np.repeat(gravity.astype(np.float32), RATES_HZ["acc"], axis=0) + swing
    # Triangular noise makes the rounding error the same size in every posture.
    noise = rng.random(total.shape, np.float32) - rng.random(total.shape, np.float32)
    steps = np.rint(total * ACC_STEPS_PER_G + noise)
    return np.asarray(steps.clip(-128, 127) / ACC_STEPS_PER_G, np.float32)


def _pulse(rng: Generator, heart_rate_bpm: Float64s, rmssd_ms: Float64s) -> Float32s:
    """Whole beats fill each epoch. Their intervals vary with breathing and with slower waves."""
    counts = np.rint(heart_rate_bpm * EPOCH_MINUTES).astype(np.int64)
    mean_s = np.repeat(EPOCH_S / counts, counts)
    breaths = np.cumsum(mean_s * (0.25 + 0.02 * drift(rng, len(mean_s), 10)))
    variation = np.sin(2 * np.pi * breaths) + 1.2 * drift(rng, len(mean_s), 8)
    intervals_s = []
    for varied, rmssd in zip(np.split(variation, np.cumsum(counts)[:-1]), rmssd_ms, strict=True):
        scale_s = rmssd / 1000 / np.sqrt(np.mean(np.diff(varied) ** 2))
        intervals_s.append(EPOCH_S / len(varied) + (varied - varied.mean()) * scale_s)
    beats_s = np.cumsum(np.concatenate([[0], *intervals_s]))
    times_s = np.arange(len(counts) * EPOCH_S * RATES_HZ["bvp"]) / RATES_HZ["bvp"]
    # Phase 0.25 is the peak of the pulse, which thus falls on the beat.
    phase = np.interp(times_s, beats_s, (np.arange(len(beats_s)) + 0.25) * len(_PULSE))
    return np.asarray(_PULSE[phase.astype(np.int64) % len(_PULSE)])


def _conductance(rng: Generator, tonic_us: Float64s, responses_per_min: Float64s) -> Float64s:
    # Responses come at loosely regular gaps, since a sweat gland needs seconds to refill.
    expected = np.cumsum(responses_per_min) / (60 * RATES_HZ["eda"])
    due = np.cumsum(rng.gamma(6, 1 / 6, int(2 * expected[-1]) + 10))
    onsets = np.searchsorted(expected, due[due < expected[-1]])
    bursts = np.zeros(len(tonic_us))
    bursts[onsets] = (
        RESPONSE_SHARE_OF_TONIC * tonic_us[onsets] * rng.lognormal(0, RESPONSE_LOG_SD, len(onsets))
    )
    return tonic_us + np.convolve(bursts, _RESPONSE)[: len(bursts)] + rng.normal(0, 0.001, len(bursts))


def draw_epochs(rng: Generator, body: Body) -> Epochs:
    """What the cleaner would make of the waveforms, without drawing them.

    The numbers here were measured by running the cleaner on the waveforms. A test holds the two together,
    so that a patient shows no change when their epochs give way to waveforms.
    """
    count = len(body.worn)

    def scatter(log_sd: float) -> Float64s:
        return rng.lognormal(0, log_sd, count)

    moving = moving_seconds(body.movement_mg) / 60
    minute_mg = np.hypot(0.955 * body.movement_mg, _NOISE_MG * moving) + _NOISE_MG * (1 - moving)
    activity = by_epoch(minute_mg)
    moving_share, luck = by_epoch(moving), rng.random(count)
    has_beats = (moving_share < 0.95) | (luck < np.interp(activity, [70, 115, 150, 220], [0.9, 0.45, 0.1, 0]))
    has_spectrum = luck < np.interp(moving_share, [0.2, 0.4, 0.8], [1, 0.6, 0])
    rmssd_ms = np.where(has_beats, 0.925 * body.rmssd_ms * scatter(0.03), np.nan)
    power_ms2 = np.where(has_spectrum, rmssd_ms**2, np.nan)

    typical_us = RESPONSE_SHARE_OF_TONIC * body.eda_tonic_us
    seen_share = ndtr(np.log(typical_us / _SMALLEST_RESPONSE_US) / RESPONSE_LOG_SD)
    responses = np.rint(EPOCH_MINUTES * body.eda_responses_per_min * seen_share * scatter(0.1))
    features = {
        "activity": activity,
        "activity_sd": np.sqrt(np.maximum(by_epoch(minute_mg**2) - activity**2, 0.01)),
        "still": by_epoch(body.movement_mg == 0),
        "heart_rate_bpm": body.heart_rate_bpm,
        "rmssd_ms": rmssd_ms,
        "sdnn_ms": 1.33 * rmssd_ms * scatter(0.1),
        "lf_ms2": 0.32 * power_ms2 * scatter(0.35),
        "hf_ms2": 0.54 * power_ms2 * scatter(0.17),
        "eda_tonic_us": body.eda_tonic_us,
        "eda_phasic_us": 0.0007 + 0.065 * typical_us * body.eda_responses_per_min**0.9 * scatter(0.12),
        "eda_responses_per_min": responses / EPOCH_MINUTES,
        "eda_response_amplitude_us": np.where(responses > 0, np.maximum(typical_us, 0.025), np.nan),
        "temperature_c": body.temperature_c,
    }
    epochs = Epochs.masked(body.start_us + EPOCH_US * np.arange(count, dtype=np.int64))
    for name, values in features.items():
        epochs.values[:, COLUMN[name]] = values
    epochs.values[~body.worn] = np.nan
    epochs.values[:, COLUMN["worn"]] = body.worn
    return Epochs(epochs.start_us[body.recorded], epochs.values[body.recorded])
