"""Tells rest from activity in five-minute epochs, on any device."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.signals import compiled

MIN_WORN_SHARE = 0.5
# An epoch that is stiller than this counts for rest, and one that is less still counts against it.
REST_STILLNESS = 0.55
# Within rest, an epoch that is at least this still is asleep.
SLEEP_STILLNESS = 0.35
# Entering and leaving rest costs what this many wholly still epochs earn, so shorter spells are not rest.
SHORTEST_REST_EPOCHS = 5.5
# Rest carries across a gap in the data of up to this many epochs.
LONGEST_BRIDGE_EPOCHS = 18.5

# Without `still`, an epoch is half still at this share of the busy level (the 90th percentile of activity).
# The bounds hold for milli-g and for counts, and keep a span that is all sleep or all bustle in its place.
_QUIET_SHARE_OF_BUSY = 0.12
_QUIET_ACTIVITY_BOUNDS = (5.0, 80.0)


@dataclass(frozen=True)
class Rest:
    """Three flags for each epoch."""

    seen: Bools  # worn, and its movement measured
    resting: Bools  # within a sustained spell of stillness, which may bridge a stir or a short gap
    asleep: Bools  # seen, resting and still


def find_rest(grid: Epochs) -> Rest:
    stillness = _stillness(grid)
    seen = ~np.isnan(stillness)
    round_trip = SHORTEST_REST_EPOCHS * (1 - REST_STILLNESS)
    evidence = np.where(seen, stillness - REST_STILLNESS, -round_trip / LONGEST_BRIDGE_EPOCHS)
    resting = _best_spells(evidence.astype(np.float64), round_trip)
    return Rest(seen, resting, resting & (stillness >= SLEEP_STILLNESS))


def while_worn(grid: Epochs, feature: str) -> Float32s:
    """The feature, masked wherever the band was mostly off the wrist."""
    values = grid[feature]
    return np.where((grid["worn"] < MIN_WORN_SHARE) | np.isinf(values), np.float32(np.nan), values)


def _stillness(grid: Epochs) -> Float32s:
    still, activity = while_worn(grid, "still"), while_worn(grid, "activity")
    measured = ~np.isnan(activity)
    lacking = np.isnan(still) & measured
    if lacking.any():
        ordered = np.sort(activity[measured])
        quiet = np.clip(_QUIET_SHARE_OF_BUSY * ordered[len(ordered) * 9 // 10], *_QUIET_ACTIVITY_BOUNDS)
        still[lacking] = 0.5 ** np.minimum(np.maximum(activity[lacking], 0) / quiet, 10) ** 2
    return still


@compiled
def _best_spells(evidence: Float64s, spell_cost: float) -> Bools:
    """The spells that hold the most evidence, less `spell_cost` for each: a two-state Viterbi path."""
    # With two states, the path follows from how far the best path into rest leads the best one out of it.
    lead = evidence.copy()
    previous = -spell_cost
    for step in range(len(evidence)):
        previous = lead[step] = evidence[step] + min(max(previous, -spell_cost), 0.0)
    resting = np.empty(len(evidence), np.bool_)
    inside = False
    for step in range(len(evidence) - 1, -1, -1):
        inside = resting[step] = lead[step] > (-spell_cost if inside else 0.0)
    return resting
