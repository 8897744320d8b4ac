"""retime: a path's fastest timing within an arm's limits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.motion.limits import RetimeOptions, TimingLimits
from lagrange_control.motion.path import Path, paths_of
from lagrange_control.motion.timing import timing
from lagrange_control.trajectory.trajectory import Trajectory

_OUTSIDE = 1e-4  # rad or m past a position limit, as the controller allows


class RetimedTrajectory(Trajectory):
    """What `retime` returns: a `Trajectory` that knows its limits, which `plot` then shows."""

    def __init__(self, limits: TimingLimits, times: Array, states: Sequence[Array]) -> None:
        super().__init__(times, *states, joint_names=limits.model.joint_names)
        self._limits = limits

    def usage(self, times: ArrayLike) -> dict[str, Array]:
        """The share of each kind of limit that each joint uses at increasing times: (N, n) each."""
        t = Trajectory(times, times).times
        demands, bounds = self._limits.demands(t, *self.sample(t)), self._limits.bounds
        return {
            kind: abs(demands[kind]) / bounds[kind] for kind in bounds if self._limits.has(kind)
        }


def retime(model: Model, path: ArrayLike | Trajectory, **options: Any) -> RetimedTrajectory:
    """The fastest motion along a path, from rest to rest, with a continuous acceleration.

    `path` has shape (N, n), and is taken as a smooth curve through its points. A `Trajectory`
    gives its own curve and keeps its stops. Collisions are not checked.

    It uses `effort_share` (0.8) and `velocity_share` (0.8) of the robot's limits. The effort
    includes friction, rotors and the model's payload. `acceleration_limit`, `jerk_limit` and
    `torque_rate_limit` are optional, each one number, a list or a dict by joint. `effort_share`
    applies to the torque rate too. The curve passes within `tolerance` of each point. By default
    that is 1e-4, and a noisy recording is smoothed first, with a warning.
    """
    if not isinstance(model, Model):
        raise InputError(f"retime takes a Model, not {type(model).__name__}. Use Model(robot).")
    limits = TimingLimits(model, RetimeOptions().updated(options))
    return timed(paths_of(model.robot, path, limits.options.tolerance), limits)


def timed(
    paths: list[Path], limits: TimingLimits, *, from_outside: bool = False
) -> RetimedTrajectory:
    """The paths, one after the other. `from_outside` lets them start beyond a position limit."""
    kinds = ("velocity", "effort", "acceleration", "torque rate")
    if not any(map(limits.has, kinds)) and not limits.options.jerk_limit:
        raise TrajectoryError(
            "The robot has no velocity or effort limit, so no timing is the fastest. Load it with "
            "`velocity` or `effort`, or give an `acceleration_limit`."
        )
    start = paths[0].start
    lower, upper = (limits.model.robot.values(end) for end in ("lower", "upper"))
    if from_outside:
        lower, upper = np.minimum(lower, start), np.maximum(upper, start)
    for path in paths:
        _require_within(path, lower, upper, limits.model.joint_names)
    all_times, all_states = [np.zeros(1)], [np.array([[start], [0 * start], [0 * start]])]
    for path in (path for path in paths if path.length):
        times, states = timing(path, limits)
        all_times.append(all_times[-1][-1] + times[1:])
        all_states.append(states[:, 1:])
    return RetimedTrajectory(limits, np.concatenate(all_times), list(np.hstack(all_states)))


def _require_within(path: Path, lower: Array, upper: Array, names: Sequence[str]) -> None:
    s, q = np.zeros(1), path.start[None]
    if path.length:
        knots = path.curve.x
        s = np.interp(
            np.linspace(0, len(knots) - 1, 2000 + 8 * len(knots)), range(len(knots)), knots
        )
        q = path.curve(s)
    excess = np.maximum(lower - q, q - upper)
    row, joint = np.unravel_index(excess.argmax(), excess.shape)
    if excess[row, joint] > _OUTSIDE:
        raise TrajectoryError(
            f"The path takes {names[joint]} to {q[row, joint]:.5g} {path.place(float(s[row]))}, "
            f"outside its limits of {lower[joint]:.5g} to {upper[joint]:.5g}. Move the points "
            "inwards, or add some where the curve swings out between them."
        )
