"""Where to draw each node: a disc for each community, with its best-linked codes in the middle."""

from dataclasses import dataclass

import numpy as np

from moodwatch.arrays import Float64s, Int64s

MAX_RADIUS = 21.0
_MIN_RADIUS = 12.0
_SPACING = 28.0  # keeps neighbors in a sunflower's spiral over two radii apart
_GAP = 30.0
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Disc:
    x: float
    y: float
    radius: float


def node_radii(counts: Int64s) -> Float64s:
    return np.asarray(_MIN_RADIUS + (MAX_RADIUS - _MIN_RADIUS) * np.sqrt(counts / counts.max(initial=1)))


def place(community: Int64s, strength: Float64s) -> tuple[Float64s, list[Disc]]:
    """Each node's x and y, and each community's disc. Communities are numbered from 0 without a gap."""
    points = np.zeros(len(community), complex)
    discs: list[Disc] = []
    for index in range(community.max(initial=-1) + 1):
        members = np.flatnonzero(community == index)
        spiral = _sunflower(len(members), _SPACING)
        spiral -= spiral.mean()
        radius = float(np.abs(spiral).max()) + MAX_RADIUS + 4
        middle = _first_room(radius, discs)
        points[members[np.argsort(-strength[members], kind="stable")]] = middle + spiral
        discs.append(Disc(middle.real, middle.imag, radius))
    return np.column_stack([points.real, points.imag]), discs


def _sunflower(count: int, spacing: float) -> np.typing.NDArray[np.complex128]:
    turns = np.arange(count)
    return np.asarray(spacing * np.sqrt(turns + 0.5) * np.exp(1j * _GOLDEN_ANGLE * turns))


def _first_room(radius: float, discs: list[Disc]) -> complex:
    """The free place beside a disc that is nearest the middle, of a picture that is wider than it is high."""
    if not discs:
        return 0j
    middles = np.array([complex(disc.x, disc.y) for disc in discs])
    reach = np.array([disc.radius for disc in discs]) + radius + _GAP
    beside = (middles + reach * np.exp(2j * np.pi * np.arange(36)[:, None] / 36)).ravel()
    free = beside[(np.abs(beside[:, None] - middles) >= reach - 1e-6).all(axis=1)]
    offsets = free - middles.mean()
    return complex(free[np.hypot(offsets.real, 1.3 * offsets.imag).argmin()])
