"""One path's timing: solved on a grid, turned into points, and checked between them."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.motion.constraints import constraints_along
from lagrange_control.motion.grid import Grid, spline
from lagrange_control.motion.limits import TimingLimits
from lagrange_control.motion.path import Path
from lagrange_control.motion.solver import fastest
from lagrange_control.trajectory.spline import Spline, hermite

_ROUNDS = 5
_SAFETY_FACTOR = 1.002  # for what happens between the checks
_WORTH_SOLVING_AGAIN = 1.022  # a slowing of the whole motion
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_CHECKS = np.array([0, 1, 2]) / 3  # of the way between each two points of the result
_RATE_CHECKS = np.array([0, 0.002, 0.2, 0.4, 0.6, 0.8, 0.998])  # rates peak at the ends
# Slowing a motion by a factor divides a demand by this power of it, or more.
_POWERS = {"velocity": 1, "acceleration": 2, "jerk": 3, "torque rate": 1}


def timing(path: Path, limits: TimingLimits) -> tuple[Array, Array]:
    """The times and the states (3, N, n) of the fastest motion.

    The constraints hold at points. Where a limit is passed between them, they are tightened, and
    what is left of that is taken up by slowing the whole motion.
    """
    grid = Grid(path)
    rows, sigma = constraints_along(path, grid, limits).stacked(), _sample_points(path, grid)
    tightening, timings = np.ones(grid.cells), []
    for _ in range(_ROUNDS):
        times, states = _motion(path, grid, fastest(rows, tightening), sigma)
        needed = _time_scaling(times, states, limits)
        slowing = needed.max() * _SAFETY_FACTOR
        timings.append((times * slowing, states / slowing ** np.arange(3)[:, None, None]))
        if slowing < _WORTH_SOLVING_AGAIN:
            break
        by_cell = np.ones(grid.cells)
        np.maximum.at(by_cell, sigma[:-1].astype(int), np.minimum(needed, 2.0))
        tightening *= by_cell
    return min(timings, key=lambda timing: timing[0][-1])


def _sample_points(path: Path, grid: Grid) -> Array:
    """σ at the ends and the middle of each cell, and at the path's knots, where the jerk jumps."""
    fine = np.arange(16 * grid.cells + 1) / 16
    knots = np.interp(path.curve.x, grid.parameter(fine), fine)
    knots = np.unique(np.round(64 * knots)) / 64  # or two times could be too close for a quintic
    return np.union1d(fine[::8], knots)


def _motion(path: Path, grid: Grid, coefficients: Array, sigma: Array) -> tuple[Array, Array]:
    squared_pace, spans = spline(coefficients, 2), np.diff(sigma)
    between = sigma[:-1, None] + spans[:, None] * (_NODES + 1) / 2
    times = np.append(0.0, np.cumsum(squared_pace(between) ** -0.5 @ _WEIGHTS * spans / 2))
    s, ds, dds = (grid.parameter(sigma, order)[:, None] for order in range(3))
    x, dx = (squared_pace(sigma, order)[:, None] for order in range(2))
    q, dq, ddq = (path.curve(s[:, 0], order) for order in range(3))
    states = np.array([q, dq * ds * np.sqrt(x), ddq * ds**2 * x + dq * (dds * x + ds * dx / 2)])
    states[0, 0], states[0, -1], states[1:, [0, -1]] = path.start, path.end, 0.0
    return times, states


def _time_scaling(times: Array, states: Array, limits: TimingLimits) -> Array:
    """For each piece between two points, the factor on the times that keeps it within limits."""
    has_rates = limits.has("torque rate") or limits.options.jerk_limit
    shares = _RATE_CHECKS if has_rates else _CHECKS
    dense = np.append(times[:-1, None] + np.diff(times)[:, None] * shares, times[-1])
    curve = Spline(times, hermite(times, *states), states[0, -1])
    q, v, a = curve.sample_many(dense).transpose(1, 0, 2)
    demands, bounds, model = limits.demands(dense, q, v, a), limits.given, limits.model
    ratios = [
        (abs(demands[kind]) / bounds[kind]).max(axis=1) ** (1 / power)
        for kind, power in _POWERS.items()
    ]
    slowing = np.ones(len(dense))
    over = np.flatnonzero((abs(demands["effort"]) > bounds["effort"]).any(axis=1))
    for factor in 1 + 2e-3 * 1.5 ** np.arange(25):  # gravity and dry friction do not slow down
        if not len(over):
            break
        slowing[over] = factor
        rigid = model.inverse_dynamics(q[over], v[over] / factor, a[over] / factor**2)
        effort = rigid + model.friction(v[over] / factor, load=rigid)
        over = over[(abs(effort) > bounds["effort"]).any(axis=1)]
    return np.array(np.max([slowing, *ratios], axis=0)[:-1].reshape(-1, len(shares)).max(axis=1))
