"""Trajectory: timed waypoints, checked for form."""

import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_true, as_numbers, within
from lagrange_control.errors import InputError, LagrangeWarning, TrajectoryError, unknown
from lagrange_control.files import PathLike
from lagrange_control.logs.log import Log
from lagrange_control.trajectory.recording import is_noisy, smoothed, unwrapped
from lagrange_control.trajectory.spline import Spline, hermite, smooth_velocities

MOST_POINTS = 1_000_000
_LARGEST = 1e9  # Beyond any real value, and its powers stay finite.


class Trajectory:
    """Positions of shape (N, n) at increasing times, in seconds from the start.

    Between points the reference is quintic with accelerations, cubic with velocities, and with
    neither a smooth curve that overshoots no point. `efforts` are added to the command, and are
    linear between points. Without `joint_names`, the columns are in the robot's order.
    """

    def __init__(
        self,
        times: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
        *,
        joint_names: Sequence[str] | None = None,
        efforts: ArrayLike | None = None,
    ) -> None:
        self.smoothing = 0.0  # the most that `from_log` moved a recorded position
        self.times = _times(times)
        self.joint_names = None if joint_names is None else _names(joint_names)
        self.positions = self._table(positions, "positions")
        self.velocities = self._optional(velocities, "velocities")
        self.accelerations = self._optional(accelerations, "accelerations")
        self.efforts = self._optional(efforts, "efforts")
        if self.accelerations is not None and self.velocities is None:
            raise TrajectoryError("A trajectory with accelerations needs velocities too.")

    @classmethod
    def from_log(cls, log: Log, *, smooth: bool = True) -> "Trajectory":
        """The motion in a log. Its `effort` is a total torque, so it is not fed forward.

        A noisy recording is smoothed, unless `smooth` is false. A warning and `smoothing` say by
        how much. A plan is left as it is, and so is any log with accelerations.
        """
        if log.position is None:
            raise TrajectoryError("A trajectory needs a <joint>/position column for each joint.")
        velocity, acceleration = (_complete(log, name) for name in ("velocity", "acceleration"))
        # A recording is stamped by a clock, and an hour's lead-in is nobody's intent.
        times = log.time - (log.time[0] if log.time[0] > 3600 else 0.0)
        acceleration = None if velocity is None else acceleration
        names = log.joint_names
        raw = cls(times, log.position, velocity, acceleration, joint_names=names)
        q = unwrapped(raw.positions, True)  # in a recording, any joint's jump by a turn is a wrap
        if not (smooth and acceleration is None and is_noisy(times, q, velocity)):
            return raw
        result = smoothed(times, q)
        motion = cls(result.times, *result.tables, joint_names=names)
        motion.smoothing = float(result.shift.max())
        warnings.warn(
            f"The recording is noisy, so it was smoothed above {result.cutoff:.2g} Hz. That moved "
            f"{names[result.shift.argmax()]} the most, by {1e3 * motion.smoothing:.2g} mrad or mm.",
            LagrangeWarning,
            stacklevel=2,
        )
        return motion

    @property
    def duration(self) -> float:
        """The time of the last point."""
        return float(self.times[-1])

    @cached_property
    def spline(self) -> Spline:
        """The curve through the points, which ends with the last of them."""
        times, q, v = self.times, self.positions, self.velocities
        v = smooth_velocities(times, q) if v is None else v
        return Spline(times, hermite(times, q, v, self.accelerations), q[-1])

    def sample(self, times: ArrayLike) -> tuple[Array, Array, Array]:
        """Position, velocity and acceleration: each (n,) at one time, or (N, n) at N times.

        Before the first point and after the last, the trajectory stands still there.
        """
        given = as_numbers(times, "times")
        if given.ndim > 1 or np.isnan(given).any():
            raise InputError("times must be one number or a list of numbers, in seconds.")
        t, first, last = np.atleast_1d(given), self.times[0], self.times[-1]
        # The spline is at rest from its last knot on, but the last point may still be moving.
        states = self.spline.sample_many(np.clip(t, first, max(np.nextafter(last, 0), first)))
        states[t >= last, 0] = self.positions[-1]
        states[(t < first) | (t > last), 1:] = 0.0
        q, v, a = states.transpose(1, 0, 2) if given.ndim else states[0]
        return q, v, a

    def _columns(self, names: tuple[str, ...], cure: str = "") -> list[int] | None:
        """Each column's place among `names`, or None if they are all there in that order.

        With a `cure` for the message, a joint that is left out raises.
        """
        if (given := self.joint_names) is None or given == names:
            if (count := self.positions.shape[1]) != len(names):
                raise TrajectoryError(
                    f"The trajectory has {count} joints, and the robot has {len(names)}: "
                    f"{', '.join(names)}."
                )
            return None
        for name in given:
            if name not in names:
                raise TrajectoryError(unknown("joint", name, names))
        if cure and (missing := [name for name in names if name not in given]):
            raise TrajectoryError(f"The trajectory lacks {', '.join(missing)}. {cure}")
        return [names.index(name) for name in given]

    def to_log(self) -> Log:
        """The points as a `Log`, without the `efforts`. Unnamed joints are joint1, joint2, …"""
        names = self.joint_names or [f"joint{i + 1}" for i in range(self.positions.shape[1])]
        return Log(tuple(names), self.times, self.positions, self.velocities, self.accelerations)

    def save(self, path: PathLike) -> None:
        """Write the points as CSV, for `lagrange play` or `Trajectory.from_log`."""
        if self.efforts is not None and self.efforts.any():
            problem = "A file has no column for feed-forward efforts, so they are left out."
            warnings.warn(problem, LagrangeWarning, stacklevel=2)
        self.to_log().save(path)

    def _optional(self, values: ArrayLike | None, name: str) -> Array | None:
        if values is None:
            return None
        table = self._table(values, name)
        if table.shape != self.positions.shape:
            raise TrajectoryError(
                f"The {name} have shape {table.shape}, and the positions {self.positions.shape}."
            )
        return table

    def _table(self, values: ArrayLike, name: str) -> Array:
        table = _numbers(values, name)
        count = len(self.times)
        if table.ndim == 1 and count in (1, len(table)):  # one point, or one joint
            table = table.reshape(count, -1)
        if table.ndim != 2 or len(table) != count or not table.size:
            raise TrajectoryError(
                f"The {name} need one row for each of the {count} times, not shape {table.shape}."
            )
        if self.joint_names is not None and table.shape[1] != len(self.joint_names):
            raise TrajectoryError(
                f"The {name} have {table.shape[1]} values for {len(self.joint_names)} joints."
            )
        if not within(table, _LARGEST):
            row, column = np.argwhere(~(np.abs(table) <= _LARGEST))[0]
            joint = self.joint_names[column] if self.joint_names else f"joint {column}"
            raise TrajectoryError(
                f"The {name} hold {table[row, column]} for {joint} at {self.times[row]:g} s."
            )
        return table


def _complete(log: Log, channel: str) -> Array | None:
    """A channel of a log, unless a joint lacks it."""
    values: Array | None = getattr(log, channel)
    if values is None or np.isnan(values).all():
        return None
    for joint in np.flatnonzero(np.isnan(values).all(axis=0))[:1]:
        problem = f"{log.joint_names[joint]} has no {channel}, so that of every joint is ignored."
        warnings.warn(problem, LagrangeWarning, stacklevel=3)
        return None
    return values


def _numbers(values: ArrayLike, name: str) -> Array:
    try:
        array = np.atleast_1d(as_numbers(values, f"The {name}")).copy()
    except InputError as error:
        raise TrajectoryError(str(error)) from None
    array.flags.writeable = False
    return array


def _times(values: ArrayLike) -> Array:
    times = _numbers(values, "times")
    if times.ndim != 1 or not times.size:
        raise TrajectoryError("A trajectory needs a list of at least one time and point.")
    if len(times) > MOST_POINTS:
        raise TrajectoryError(f"{len(times)} points are more than the limit of {MOST_POINTS}.")
    if not all_true(is_valid := (times >= 0) & (times <= _LARGEST)):
        row = is_valid.argmin()
        raise TrajectoryError(f"Point {row} is at {times[row]:g} s. Times count up from zero.")
    if not all_true(is_later := times[1:] - times[:-1] >= 1e-10):
        row = is_later.argmin()
        raise TrajectoryError(
            f"Times must increase, but point {row + 1} at {times[row + 1]:g} s follows "
            f"{times[row]:g} s."
        )
    return times


def _names(joint_names: Sequence[str]) -> tuple[str, ...]:
    names = (joint_names,) if isinstance(joint_names, str) else tuple(joint_names)
    if not names:
        raise TrajectoryError("The trajectory names no joints.")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise TrajectoryError(f"The trajectory names joint {repeated!r} twice.")
    return names
