"""The Fourier series whose regressor is best conditioned, within the `MotionLimits`."""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from lagrange_control.arrays import Array
from lagrange_control.identification.base import base_parameters
from lagrange_control.identification.motion_limits import MotionLimits, heights
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.progress import progress

_ITERATIONS = 100
_NORM_ORDER = 4  # (Σ σᵖ)^(1/p) stands in for the largest singular value, and has a gradient
_AIM = 0.96  # of each limit, since a penalty lets the motion go a little past its aim
_PENALTY = 300.0
_DIFFERENCE_STEP = 1e-6
_GAP = 0.05  # m: a gap that is this much too small costs as much as exceeding a limit by 100%
_GAP_DIFFERENCE_STEP = 1e-5  # above the tolerance of a distance
_DISTINCT = 0.02  # of a column: the least part that must be independent of the other columns


def fourier_basis(times: Array, period: float, harmonics: int) -> Array:
    """B, such that B @ c is a motion's displacement, velocity and acceleration at `times`.

    Its shape is (3, N, 2 × harmonics − 2). Whatever c is, all three are zero when a period ends.
    """
    k = np.arange(1, harmonics + 1)
    rates = 2j * np.pi * k / period
    waves = np.exp(rates * np.append(0.0, times)[:, None]) / k * (rates ** np.c_[:3])[:, None]
    basis = np.dstack([waves.real, waves.imag])
    basis[0] -= basis[0, 0]
    at_rest: Array = basis[:, 1:] @ linalg.null_space(basis[1:, 0])
    return at_rest


class ExcitationDesign:
    """The cost of a motion: the log of its condition number, plus a penalty for passing a limit.

    The base regressor's columns are scaled by their size over the whole range, and its rows by the
    joints' effort limits, so that the condition number does not depend on units. Columns that
    no motion can identify, such as a finger's inertia, are left out, or they would dominate it.
    """

    def __init__(
        self, parameters: ParameterVector, limits: MotionLimits, period: float, harmonics: int
    ) -> None:
        self._parameters, self._limits = parameters, limits
        times = np.linspace(0, period, 15 * harmonics, endpoint=False)
        self._basis = fourier_basis(times, period, harmonics)
        self._half = (limits.upper - limits.lower) / 2
        frequency = np.pi * harmonics / period
        self._unit = np.minimum(self._half, limits.speed / frequency)  # of a coefficient
        self._smoothing = 0.1 * np.maximum(np.abs(parameters.ratios) @ self._unit * frequency, 1e-9)
        columns = np.array(base_parameters(parameters).columns)
        rows = (
            1 / limits.effort if np.isfinite(limits.effort).all() else np.ones_like(limits.effort)
        )
        random = np.random.default_rng(0).uniform(-1, 1, (3, 300, len(rows)))
        q = limits.lower + self._half * (1 + random[0])
        v, a = random[1] * self._unit * frequency, random[2] * self._unit * frequency**2
        Y = parameters.regressor(q, v, a)[..., columns] * rows[:, None]
        sizes = np.maximum(np.linalg.norm(Y, axis=(0, 1)), 1e-300)
        R, order = linalg.qr((Y / sizes).reshape(-1, len(sizes)), mode="r", pivoting=True)
        distinct = order[np.abs(np.diag(R)) > _DISTINCT]
        self._columns, self._scale = columns[distinct], rows[:, None] / sizes[distinct]

    def random(self, seed: int) -> Array:
        """The coefficients of a random motion, as large as the ranges and speeds allow."""
        shape = (self._basis.shape[2], len(self._unit))
        coefficients = np.random.default_rng(seed).normal(size=shape)
        return coefficients / self._limits.overshoot(*self._basis[:2] @ coefficients) * _AIM

    def optimised(self, start: Array) -> Array:
        """The coefficients of the best motion near `start`."""
        steps = iter(progress(range(_ITERATIONS), "Designing"))
        result = optimize.minimize(
            self.cost,
            (start / self._unit).ravel(),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: next(steps, None),
            options={"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "maxcor": 30},
        )
        coefficients: Array = result.x.reshape(start.shape) * self._unit
        return coefficients

    def condition(self, coefficients: Array) -> float:
        """The scaled base regressor's largest singular value over its smallest."""
        Y = self._parameters.regressor(*self._states(coefficients))[..., self._columns]
        return float(np.linalg.cond((Y * self._scale).reshape(-1, len(self._columns))))

    def cost(self, unknowns: Array) -> tuple[float, Array]:
        """The cost and its gradient. The unknowns are the coefficients in their own units."""
        limits, theta = self._limits, self._parameters.values
        states = self._states(unknowns.reshape(-1, len(self._unit)) * self._unit)
        Y, above = self._regressor(states), heights(self._parameters.model, states[0])
        cost, by_base = _log_condition(Y[..., self._columns] * self._scale)
        values = (states[0] - limits.pose, states[1], Y @ theta, above)
        bounds: tuple[tuple[Any, Any, Any], ...] = (
            (limits.lower - limits.pose, limits.upper - limits.pose, self._half),
            (-limits.speed, limits.speed, limits.speed),
            (-limits.effort, limits.effort, limits.effort),
            ((limits.lowest + 0.01) / _AIM, np.inf, 0.2),
        )
        slopes = []
        for value, (low, high, unit) in zip(values, bounds, strict=True):
            excess = (value - np.clip(value, _AIM * low, _AIM * high)) / unit
            cost += _PENALTY / len(Y) * float(np.sum(excess**2))
            slopes.append(2 * _PENALTY / len(Y) * excess / unit)

        # Each sample's Y depends on its own state alone, so one finite difference serves them all.
        by_Y = slopes[2][..., None] * theta
        by_Y[..., self._columns] += by_base * self._scale
        by_state = np.stack([slopes[0], slopes[1], np.zeros_like(slopes[0])])
        for order, joint in np.ndindex(3, len(self._unit)):
            perturbed = states.copy()
            perturbed[order, :, joint] += _DIFFERENCE_STEP
            change = np.einsum("njp,njp->n", self._regressor(perturbed) - Y, by_Y)
            if order == 0 and slopes[3].any():
                change += ((heights(self._parameters.model, perturbed[0]) - above) * slopes[3]).sum(
                    1
                )
            by_state[order, :, joint] += change / _DIFFERENCE_STEP
        shortfall = limits.clearance.shortfall(states[0])
        weight, near = _PENALTY / len(Y) / _GAP**2, np.flatnonzero(shortfall)
        cost += weight * float(shortfall.sum())
        for joint, step in enumerate(
            _GAP_DIFFERENCE_STEP * np.eye(len(self._unit)) if len(near) else ()
        ):
            change = limits.clearance.shortfall(states[0, near] + step) - shortfall[near]
            by_state[0, near, joint] += weight * change / _GAP_DIFFERENCE_STEP
        return cost, (np.einsum("onk,onj->kj", self._basis, by_state) * self._unit).ravel()

    def _states(self, coefficients: Array) -> Array:
        states = self._basis @ coefficients
        states[0] += self._limits.pose
        return states

    def _regressor(self, states: Array) -> Array:
        q, v, a = states
        direction = np.tanh(
            v @ self._parameters.ratios.T / self._smoothing
        )  # sign(v) has no gradient
        return self._parameters.regressor(q, v, a, direction)


def _log_condition(Y: Array) -> tuple[float, Array]:
    """log(‖σ‖ₚ ‖1/σ‖ₚ) over the singular values of the stacked Y, and its gradient."""
    U, sigma, Vt = np.linalg.svd(Y.reshape(-1, Y.shape[2]), full_matrices=False)
    sigma = np.maximum(sigma, 1e-12 * sigma[0])
    large, small = sigma**_NORM_ORDER, sigma**-_NORM_ORDER
    slope = (large / large.sum() - small / small.sum()) / sigma
    value = np.log(large.sum() * small.sum()) / _NORM_ORDER
    return float(value), ((U * slope) @ Vt).reshape(Y.shape)
