"""excite: a motion that reveals a robot's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.files import PathLike, refuse_overwriting
from lagrange_control.identification.design import ExcitationDesign, fourier_basis
from lagrange_control.identification.motion_limits import MotionLimits, heights, motion_limits
from lagrange_control.identification.options import ExciteOptions, require_robot
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.trajectory.trajectory import MOST_POINTS, Trajectory

CAUTION = (
    "This motion avoids the arm itself, the floor and the `boxes`. It knows nothing of cables or "
    "other obstacles, and its shapes and torques are only as right as the URDF. "
    "Look at it before you play it, and keep a hand on the stop button."
)
_CHECKS = 250  # points for each harmonic at which the limits are checked
_MARGIN = 0.995  # for what happens between those points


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
        raise SettingError(
            f"ranges is a dict of joint names and (lowest, highest), not {ranges!r}."
        )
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
    coefficients = coefficients / np.maximum(
        1, limits.overshoot(*basis[:2] @ coefficients) / _MARGIN
    )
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
