"""A log as the motion of one robot, which can be sampled at any time."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, LagrangeWarning, LogError
from lagrange_control.logs.log import Log
from lagrange_control.report.curve import Curve
from lagrange_control.report.preview import preview, with_model_effort

Curves = dict[int, Curve]  # by the joint's index in the robot


def time_origin(log: Log) -> float:
    """Pictures show the log's own times, unless those are a wall clock's."""
    return float(log.time[0]) if len(log.time) and abs(log.time[0]) > 1e5 else 0.0


class Replay:
    """Joints are matched by name. One that the log lacks rests at the position nearest zero.

    Whatever is unknown at a time is NaN. A trajectory is replayed along the controller's spline.
    """

    def __init__(self, robot: Robot, log: Log) -> None:
        if not isinstance(robot, Robot) or not isinstance(log, Log):
            raise InputError(f"Expected a Robot and a Log, not {robot!r} and {log!r}.")
        self.robot = robot
        unused = [name for name in log.joint_names if name not in movable_joints(robot)]
        motion = preview(log)
        self.is_preview = motion is not None
        log = log if motion is None else with_model_effort(robot, motion)
        origin = time_origin(log)
        times = log.time - origin
        self.events = [(time - origin, text) for time, text in log.events]

        self.positions = _joint_curves(robot, log, times, log.position)
        if not self.positions:
            raise LogError(
                f"The log has no position for any joint of {robot.name}: "
                f"{', '.join(robot.joint_names)}. Its joints are: {', '.join(log.joint_names)}."
            )
        self.start, self.end = float(times[0]), float(times[-1])
        self.references = _joint_curves(robot, log, times, log.reference_position)
        self.errors: Curves = {}
        if log.position is not None and log.reference_position is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                errors = log.reference_position - log.position
            self.errors = _joint_curves(robot, log, times, errors)
        self.velocities = _joint_curves(robot, log, times, log.velocity)
        self.efforts = _joint_curves(robot, log, times, log.effort)
        self.commands = _joint_curves(robot, log, times, log.command)

        forces = () if log.external_wrench is None else log.external_wrench[:, :3].T
        self._forces = {i: x for i, f in enumerate(forces) if (x := Curve.from_column(times, f))}
        sizes = np.linalg.norm(self.force(times), axis=1) if self._forces else np.zeros(1)
        self.largest_force = float(np.nan_to_num(sizes).max())

        if missing := [n for i, n in enumerate(robot.joint_names) if i not in self.positions]:
            _warn(f"The log has no position for {', '.join(missing)}: drawn at rest.")
        if unused:
            _warn(f"The log has joints that {robot.name} lacks: {', '.join(unused)}.")

    @property
    def duration(self) -> float:
        return self.end - self.start

    def position(self, times: ArrayLike) -> Array:
        """q at one time or at N times, with shape (n,) or (N, n)."""
        return _sample(self.positions, times, self.robot.values("nearest_zero"))

    def reference(self, times: ArrayLike) -> Array:
        """The same for the reference. A joint that has none is where it really was."""
        return _sample(self.positions | self.references, times, self.robot.values("nearest_zero"))

    def force(self, times: ArrayLike) -> Array:
        """The force on the tool, which is zero if the log has none."""
        return _sample(self._forces, times, np.zeros(3))


def movable_joints(robot: Robot) -> set[str]:
    """A driver also reports mimic joints, and those that the settings lock."""
    return {joint.name for joint in robot.joints if joint.movable} | dict(robot.locked).keys()


def _joint_curves(robot: Robot, log: Log, times: Array, values: Array | None) -> Curves:
    columns = dict(zip(log.joint_names, () if values is None else values.T, strict=False))
    return {
        index: curve
        for index, name in enumerate(robot.joint_names)
        if name in columns and (curve := Curve.from_column(times, columns[name]))
    }


def _sample(curves: Curves, times: ArrayLike, default: Array) -> Array:
    values = np.tile(default, (*np.shape(times), 1))
    for index, curve in curves.items():
        values[..., index] = curve.at(times)
    return values


def _warn(message: str) -> None:
    warnings.warn(message, LagrangeWarning, stacklevel=4)
