"""Grid: the cells that a path is timed on.

The path's parameter s is a cubic B-spline in σ, which counts the cells. They are short where the
path bends. At both ends s′ = s″ = 0, so a motion with any finite dσ/dt starts and ends at rest with
no acceleration, and the timing needs no boundary conditions.
"""

import numpy as np
from scipy.interpolate import BSpline, PchipInterpolator

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.motion.path import Path

MOST_CELLS = 5_000, 100_000  # of a short path, and of any
_ROUGH = 2e-3  # rad or m: a path whose cells are shorter on average is mostly noise
_LONGEST = 0.2  # rad or m in a cell
_FEWEST = 24
_TURN = 0.25  # rad by which the path's direction changes in a cell
_TWIST = 0.03  # the same for its curvature, times the cell's length
_GRADING = 0.2  # by which a cell may be longer than its neighbour
_RUN_UP = 12  # cells at each end, which grow from nothing


def spline(coefficients: Array, degree: int) -> BSpline:
    """The B-spline in σ whose knots are the whole numbers."""
    return BSpline(np.arange(-degree, len(coefficients) + 1.0), coefficients, degree)


def slope_limited(values: Array, ramp: Array) -> Array:
    """The largest function below `values` that rises and falls no faster than `ramp` rises."""
    rising = np.minimum.accumulate(values - ramp) + ramp
    falling = np.minimum.accumulate((values + ramp)[::-1])[::-1] - ramp
    return np.array(np.minimum(rising, falling))


class Grid:
    """The number of `cells`, and s as a function of σ: `parameter`."""

    def __init__(self, path: Path) -> None:
        nodes = _nodes(path)
        count = len(nodes) - 1
        self.cells = count + _RUN_UP
        sigma = np.arange(-2.0, self.cells + 3)
        index = _run_up(sigma) - _run_up(sigma - count)
        index = index[1:-1] - np.diff(index, 2) / 6  # control points that reproduce a cubic
        index[:3], index[-3:] = 0, count
        controls = PchipInterpolator(np.arange(count + 1), nodes)(np.clip(index, 0, count))
        self.parameter = spline(controls, 3)


def _run_up(sigma: Array) -> Array:
    """The integral of a slope that rises smoothly from 0 to 1 over the run-up."""
    u = np.clip(sigma / _RUN_UP, 0, 1)
    return np.array(_RUN_UP * (u**3 - u**4 / 2) + np.maximum(sigma - _RUN_UP, 0))


def _nodes(path: Path) -> Array:
    knots = path.curve.x
    s = np.interp(np.arange(0, len(knots) - 0.99, 0.25), np.arange(len(knots)), knots)
    for _ in range(3):  # each pass looks where the last one put its nodes
        bend, twist = (np.linalg.norm(path.curve(s, k), axis=1) + 1e-12 for k in (2, 3))
        length = np.minimum(_TURN / bend, np.sqrt(_TWIST / twist))
        length = np.minimum(length, min(_LONGEST, path.length / _FEWEST))
        length = np.maximum(slope_limited(length, _GRADING * s), 1e-9 * path.length)
        index = np.append(0.0, np.cumsum(2 * np.diff(s) / (length[1:] + length[:-1])))
        if index[-1] > (most := np.clip(path.length / _ROUGH, *MOST_CELLS)):
            raise TrajectoryError(
                f"The path needs more than its limit of {most:.0f} cells: it is "
                f"{path.length:.3g} rad or m long, and bends most {path.place(s[bend.argmax()])}. "
                "Split it. If it is a noisy recording, give a larger `tolerance`."
            )
        nodes = np.interp(np.linspace(0, index[-1], int(index[-1]) + 2), index, s)
        s = np.union1d(s, nodes)
    for _ in range(4):  # uneven cells would show as ripples in the speed
        nodes[1:-1] = (nodes[:-2] + 2 * nodes[1:-1] + nodes[2:]) / 4
    return np.array(nodes)
