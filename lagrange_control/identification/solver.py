"""The most probable parameters that are physically possible, by Newton's method."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from lagrange_control.arrays import Array
from lagrange_control.identification.prior import Prior

_MOST_STEPS = 300
_ROUGHLY, _EXACTLY = 0.1, 1e-6  # gains in log probability that are not worth another step


def solve(R: Array, target: Array, prior: Prior, start: Array) -> Array:
    """Minimise ½ ‖R θ − target‖² + prior.cost(θ), from a possible `start`.

    The prior is a barrier, so this is an interior-point method: the data's weight grows tenfold at
    a time, and θ stays clear of the feasible set's boundary, where Newton's steps would be tiny.
    """
    misfit = R @ start - target
    removable = np.sum((R @ np.linalg.lstsq(R, misfit, rcond=None)[0]) ** 2)
    weight, values = 100 / max(removable, 100), start
    while weight < 1:
        values = _descend(np.sqrt(weight) * R, np.sqrt(weight) * target, prior, values, _ROUGHLY)
        weight *= 10
    return _descend(R, target, prior, values, _EXACTLY)


def solve_positive(matrix: Array, right: Array) -> Array:
    """matrix⁻¹ right, for a positive semidefinite matrix whose entries have very mixed units."""
    scale = np.maximum(np.diag(matrix), 1e-24) ** -0.5
    factor = linalg.cho_factor(scale * matrix * scale[:, None] + 1e-13 * np.eye(len(scale)))
    solution: Array = (scale * linalg.cho_solve(factor, (scale * right.T).T).T).T
    return solution


def _descend(R: Array, target: Array, prior: Prior, values: Array, tolerance: float) -> Array:
    def cost(values: Array) -> float:
        return float(np.sum((R @ values - target) ** 2)) / 2 + prior.cost(values)

    bounded = np.concatenate([np.zeros(10 * len(prior.body_weights), bool), prior.nonnegative])
    information, current = R.T @ R, cost(values)
    for _ in range(_MOST_STEPS):
        gradient, hessian = prior.derivatives(values)
        gradient += R.T @ (R @ values - target)
        step = _newton_step(gradient, hessian + information, bounded & (values <= 0))
        gain = -gradient @ step
        if gain < tolerance:
            break
        falling = bounded & (step < 0)
        length = np.min(-values[falling] / step[falling] * (1 + 1e-9), initial=1.0)
        for _ in range(40):
            trial = values + length * step
            trial[falling] = np.maximum(trial[falling], 0.0)
            if (lower := cost(trial)) <= current - 0.1 * length * gain + 1e-12 * abs(current):
                break
            length /= 2
        else:  # rounding hides any further gain
            break
        values, current = trial, lower
    return values


def _newton_step(gradient: Array, hessian: Array, at_zero: NDArray[np.bool_]) -> Array:
    """The step in which nothing that has come down to zero goes below it."""
    held = at_zero & (gradient > 0)
    while True:
        step, free = np.zeros_like(gradient), ~held
        step[free] = -solve_positive(hessian[np.ix_(free, free)], gradient[free])
        if not np.any(at_zero & (step < 0)):
            return step
        held |= at_zero & (step < 0)
