"""A log as a motion of one robot, known at any time."""

import warnings

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, LagrangeWarning, LogError
from lagrange_control.logs.log import Log

FARTHEST = 1e6  # rad or m; past this a run has diverged, and there is nothing to see


class Replay:
    """Joints are matched by name, and time counts from the log's first row.

    Unknown values are bridged by straight lines. A joint that the log lacks rests nearest zero.
    """

    def __init__(self, robot: Robot, log: Log) -> None:
        if not isinstance(robot, Robot) or not isinstance(log, Log):
            raise InputError(f"Expected a Robot and a Log, not {robot!r} and {log!r}.")
        self.duration = log.duration
        self._rest = robot.values("nearest_zero")
        self._position = _curves(robot, log, log.position)
        self._reference = _curves(robot, log, log.reference_position)
        self._times, self._forces, self.largest_force = log.time - log.time[:1], None, 0.0
        if log.external_wrench is not None and len(log.time):
            self._forces = np.nan_to_num(log.external_wrench[:, :3]).clip(-FARTHEST, FARTHEST)
            self.largest_force = float(np.linalg.norm(self._forces, axis=1).max())
        if not self._position:
            raise LogError(
                f"The log has no position for any joint of {robot.name}: "
                f"{', '.join(robot.joint_names)}. Its joints are: {', '.join(log.joint_names)}."
            )
        if missing := [n for i, n in enumerate(robot.joint_names) if i not in self._position]:
            message = f"The log has no position for {', '.join(missing)}: drawn at rest."
            warnings.warn(message, LagrangeWarning, stacklevel=3)

    @property
    def has_reference(self) -> bool:
        return bool(self._reference)

    def position(self, times: Array) -> Array:
        """q at each time, with shape (N, n)."""
        return self._sample(self._position, times)

    def reference(self, times: Array) -> Array:
        """The reference at each time. A joint that has none is where it really was."""
        return self._sample(self._position | self._reference, times)

    def force(self, time: float) -> Array:
        """The force on the tool, which is zero if the log has none."""
        if self._forces is None:
            return np.zeros(3)
        return np.asarray(
            self._forces[max(int(np.searchsorted(self._times, time, "right")) - 1, 0)]
        )

    def _sample(self, curves: dict[int, tuple[Array, Array]], times: Array) -> Array:
        q = np.tile(self._rest, (len(times), 1))
        for index, curve in curves.items():
            q[:, index] = np.interp(times, *curve)
        return q


def _curves(robot: Robot, log: Log, values: Array | None) -> dict[int, tuple[Array, Array]]:
    curves = {}
    time = log.time - log.time[:1]
    for name, column in zip(log.joint_names, () if values is None else values.T, strict=False):
        known = np.abs(column) < FARTHEST
        if name in robot.joint_names and known.any():
            curves[robot.joint_names.index(name)] = (
                time if known.all() else time[known],
                column[known],
            )
    return curves
