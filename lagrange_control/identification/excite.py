"""excite: a motion that reveals a robot's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import linalg, optimize

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot, require_robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.files import PathLike, refuse_overwriting
from lagrange_control.identification.motion_limits import MotionLimits, heights, motion_limits
from lagrange_control.identification.options import ExciteOptions
from lagrange_control.identification.parameters import ParameterVector, base_parameters
from lagrange_control.progress import progress
from lagrange_control.trajectory.trajectory import MOST_POINTS, Trajectory

CAUTION = (
    "This motion avoids the arm itself, the floor and the `boxes`. It knows nothing of cables or "
    "other obstacles, and its shapes and torques are only as right as the URDF. "
    "Look at it before you play it, and keep a hand on the stop button."
)
_CHECKS = 250  # points for each harmonic at which the limits are checked
_MARGIN = 0.995  # for what happens between those points
_ITERATIONS = 100
_NORM_ORDER = 4  # (Σ σᵖ)^(1/p) stands in for the largest singular value, and has a gradient
_AIM = 0.96  # of each limit, since a penalty lets the motion go a little past its aim
_PENALTY = 300.0
_DIFFERENCE_STEP = 1e-6
_GAP = 0.05  # m: a gap that is this much too small costs as much as exceeding a limit by 100%
_GAP_DIFFERENCE_STEP = 1e-5  # above the tolerance of a distance
_DISTINCT = 0.02  # of a column: the least part that must be independent of the other columns


@dataclass(frozen=True, eq=False)
class Excitation:
    """A periodic `trajectory` from rest to rest, and the condition number of its base regressor.

    `random_condition` is the median over random motions that fill the same ranges and speeds.
    """

    robot: Robot = field(repr=False)
    trajectory: Trajectory = field(repr=False)
    period: float
    condition: float
    random_condition: float
    _limits: MotionLimits = field(repr=False)

    @property
    def pose(self) -> Array:
        """Where the motion starts and ends."""
        return self._limits.pose.copy()

    def save(self, path: PathLike) -> None:
        """Write the trajectory as CSV."""
        refuse_overwriting(path, self.robot.files)
        self.trajectory.save(path)


def excite(
    robot: Robot,
    *,
    ranges: Mapping[str, Sequence[float]] | None = None,
    floor: float | Literal["robot"] | None = "robot",
    **options: Any,
) -> Excitation:
    """Design a motion for `identify` within the limits, near a pose and free of collision.

    `pose` is where it starts and ends, and `reach` (1 rad or 0.2 m) how far it strays: each a list,
    or a dict by joint. `ranges` gives joints a (lowest, highest) position in place of the reach.
    `floor` is a height above the root link's origin, or None: by default the robot's, else 0.
    It uses `position_share` (0.9), `velocity_share` (0.5) and `effort_share` (0.7) of the URDF's
    limits. It has `cycles` (3) of `period` (10 s), `harmonics` (8) and `rate` (100) points a
    second. `seed` gives another motion.
    """
    if isinstance(floor, str) and floor == "robot":
        floor = require_robot(robot, "excite").scene.floor or 0.0
    chosen = ExciteOptions().updated({**options, "floor": floor})
    if not isinstance(ranges, Mapping | None):
        raise SettingError(f"ranges is a dict of (lowest, highest) by joint name, not {ranges!r}.")
    times = _times(chosen)
    require_robot(robot, "excite").require_motors("An exciting motion")
    parameters = ParameterVector(robot)
    limits = motion_limits(parameters.model, chosen, ranges or {}, floor is not None)
    design = ExcitationDesign(parameters, limits, chosen.period, chosen.harmonics)
    starts = [design.random(chosen.seed * 9 + offset) for offset in range(9)]
    conditions = [design.condition(start) for start in starts]
    coefficients = design.optimised(starts[int(np.argmin(conditions))])

    dense = np.linspace(0, chosen.period, _CHECKS * chosen.harmonics)
    basis = fourier_basis(dense, chosen.period, chosen.harmonics)
    coefficients = _scaled_to_limits(coefficients, basis, parameters.model, limits)
    states = fourier_basis(times, chosen.period, chosen.harmonics) @ coefficients
    states[:, [0, -1]] = 0.0  # exactly at rest, and not just to rounding
    motion = Trajectory(times, limits.pose + states[0], *states[1:], joint_names=robot.joint_names)
    condition = design.condition(coefficients)
    return Excitation(robot, motion, chosen.period, condition, float(np.median(conditions)), limits)


def _times(options: ExciteOptions) -> Array:
    if options.rate < (least := 10 * options.harmonics / options.period):
        raise SettingError(f"With this period and these harmonics, rate must be {least:g} or more.")
    count = round(options.period * options.rate)
    if count * options.cycles >= MOST_POINTS:
        raise SettingError(f"period × cycles × rate must be below {MOST_POINTS} points.")
    return np.arange(count * options.cycles + 1) * options.period / count


def _scaled_to_limits(
    coefficients: Array, basis: Array, model: Model, limits: MotionLimits
) -> Array:
    """The motion, scaled towards the pose until it keeps every limit. A penalty only nears them."""
    overshoot = limits.overshoot(*basis[:2] @ coefficients)
    coefficients = coefficients / np.maximum(1, overshoot / _MARGIN)
    for scale in 0.97 ** np.arange(100):
        q, v, a = scale * basis @ coefficients
        q += limits.pose
        load = model.inverse_dynamics(q, v, a)
        effort = np.abs(load + model.friction(v, load=load)) / limits.effort
        allowed = effort.max() <= _MARGIN and (heights(model, q) >= limits.lowest).all()
        if allowed and limits.clearance.kept_along(q):
            shrunk: Array = scale * coefficients
            return shrunk
    raise SettingError(
        "The arm has no room to move at this pose: even a small motion collides or meets an "
        f"effort limit ({model.joint_names[effort.max(axis=0).argmax()]} is nearest its own). "
        "Give another `pose`, or a larger `effort_share`."
    )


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
        rows = np.where(np.isfinite(limits.effort).all(), 1 / limits.effort, 1.0)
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
                lifted = heights(self._parameters.model, perturbed[0]) - above
                change += (lifted * slopes[3]).sum(axis=1)
            by_state[order, :, joint] += change / _DIFFERENCE_STEP
        shortfall = limits.clearance.shortfall(states[0])
        weight, near = _PENALTY / len(Y) / _GAP**2, np.flatnonzero(shortfall)
        cost += weight * float(shortfall.sum())
        for joint, step in enumerate(_GAP_DIFFERENCE_STEP * np.eye(len(self._unit))):
            change = limits.clearance.shortfall(states[0, near] + step) - shortfall[near]
            by_state[0, near, joint] += weight * change / _GAP_DIFFERENCE_STEP
        return cost, (np.einsum("onk,onj->kj", self._basis, by_state) * self._unit).ravel()

    def _states(self, coefficients: Array) -> Array:
        states = self._basis @ coefficients
        states[0] += self._limits.pose
        return states

    def _regressor(self, states: Array) -> Array:
        q, v, a = states
        direction = np.tanh(v @ self._parameters.ratios.T / self._smoothing)  # a smooth sign(v)
        return self._parameters.regressor(q, v, a, direction)


def _log_condition(Y: Array) -> tuple[float, Array]:
    """log(‖σ‖ₚ ‖1/σ‖ₚ) over the singular values of the stacked Y, and its gradient."""
    U, sigma, Vt = np.linalg.svd(Y.reshape(-1, Y.shape[2]), full_matrices=False)
    sigma = np.maximum(sigma, 1e-12 * sigma[0])
    large, small = sigma**_NORM_ORDER, sigma**-_NORM_ORDER
    slope = (large / large.sum() - small / small.sum()) / sigma
    value = np.log(large.sum() * small.sum()) / _NORM_ORDER
    return float(value), ((U * slope) @ Vt).reshape(Y.shape)
