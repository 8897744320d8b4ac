"""Where a reference first collides."""

from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import CollisionChecker

_PIECES = 100  # at a time, so that a control loop on another thread is not held up
_SAG = 5e-4  # rad or m: how far the curve may stray from the straight lines that are checked


def collision_along(
    checker: CollisionChecker,
    sample: Callable[[Array], Array],
    knots: Array,
    margins: Array | float,
) -> str | None:
    """The first loss of a margin, in words. `sample` gives (N, 3, n) states between the `knots`."""
    for first in range(0, max(len(knots) - 1, 1), _PIECES):
        times = _fine_times(sample, knots[first : first + _PIECES + 1])
        if found := checker.first_collision(sample(times)[:, 0], margins):
            return f"at {np.interp(found[0], np.arange(len(times)), times):.2f} s, {found[1]}"
    return None


def _fine_times(sample: Callable[[Array], Array], knots: Array) -> Array:
    if len(knots) == 1:
        return knots
    spans = np.diff(knots)
    inside = knots[:-1, None] + spans[:, None] * [0.01, 0.25, 0.75, 0.99]
    bend = abs(sample(inside.ravel())[:, 2]).reshape(len(spans), -1).max(axis=1)
    steps = np.clip(np.ceil(spans * np.sqrt(bend / (8 * _SAG))), 1, 1000)  # sag = a h² / 8
    return np.interp(np.arange(steps.sum() + 1), np.append(0, steps.cumsum()), knots)
