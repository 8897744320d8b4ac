"""Trajectory: timed waypoints, checked for form."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers
from lagrange_control.errors import InputError, LagrangeWarning, TrajectoryError
from lagrange_control.logs.log import Log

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
        self.times = _times(times)
        self.joint_names = None if joint_names is None else _names(joint_names)
        self.positions = self._table(positions, "positions")
        self.velocities = self._optional(velocities, "velocities")
        self.accelerations = self._optional(accelerations, "accelerations")
        self.efforts = self._optional(efforts, "efforts")
        if self.accelerations is not None and self.velocities is None:
            raise TrajectoryError("A trajectory with accelerations needs velocities too.")

    @classmethod
    def from_log(cls, log: Log) -> "Trajectory":
        """The motion in a log. Its `effort` is a total torque, so it is not fed forward."""
        if log.position is None:
            raise TrajectoryError("A trajectory needs a <joint>/position column for each joint.")
        velocity, acceleration = (_complete(log, name) for name in ("velocity", "acceleration"))
        # A recording is stamped by a clock, and an hour's lead-in is nobody's intent.
        times = log.time - (log.time[0] if log.time[0] > 3600 else 0.0)
        acceleration = None if velocity is None else acceleration
        return cls(times, log.position, velocity, acceleration, joint_names=log.joint_names)

    @property
    def duration(self) -> float:
        """The time of the last point."""
        return float(self.times[-1])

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
        for row, column in np.argwhere(~(np.abs(table) <= _LARGEST))[:1]:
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
    for row in np.flatnonzero(~((times >= 0) & (times <= _LARGEST)))[:1]:
        raise TrajectoryError(f"Point {row} is at {times[row]:g} s. Times count up from zero.")
    for row in np.flatnonzero(np.diff(times) < 1e-10)[:1]:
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
