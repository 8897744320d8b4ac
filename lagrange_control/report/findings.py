"""What to look at in a run: its peaks against their limits, and the moments worth a mark."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.guards import Thresholds
from lagrange_control.control.tuning import Tuning
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.report.replay import Curve, Curves, Replay
from lagrange_control.report.text import units_of
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

_AT_LIMIT = 0.999  # of a limit
_QUIET_TIME = 0.25  # s. Crossings of a limit that are closer together get one mark.
_LEAST_UNTRACKED_ROWS = 10


class Peak(NamedTuple):
    joint: int
    time: float
    value: float


class Mark(NamedTuple):
    time: float
    kind: str  # mode, limit or unknown
    text: str


@dataclass(frozen=True, eq=False)
class Signal:
    """A curve for each joint that has one, and every joint's limit."""

    name: str
    curves: Curves
    limits: Array
    units: list[str]
    factor: float = 1.0  # from SI to those units

    def worst(self) -> Peak | None:
        """The peak nearest its limit. If no joint has a limit, the largest."""
        peaks = [Peak(joint, *curve.peak()) for joint, curve in self.curves.items()]
        return max(
            peaks, key=lambda x: (abs(x.value) / self.limits[x.joint], abs(x.value)), default=None
        )


def _thresholds(robot: Robot, settings: ControlSettings) -> Thresholds:
    # The limits that are shown do not depend on inertia, but M must have an inverse to get them.
    model = Model(robot.with_values(armature=robot.values("armature") + 1))
    return Thresholds(Tuning(Envelope(model), settings, settings.rate or DEFAULT_RATE, clamp=True))


def error_limits(robot: Robot, settings: ControlSettings) -> Array:
    """The tracking error at which the controller aborts a motion or stops the arm."""
    tolerance = settings.path_tolerance.resolve(robot.joint_names)
    lowest: Array = np.minimum(*map(_or_no_limit, (_thresholds(robot, settings).error, tolerance)))
    return lowest


def speeds(replay: Replay, settings: ControlSettings) -> Signal:
    """Each joint's velocity, against the speed at which the controller stops the arm."""
    units = [units_of(joint).velocity for joint in replay.robot.coordinates]
    limits = _or_no_limit(_thresholds(replay.robot, settings).speed)
    return Signal("speed", replay.velocities, limits, units)


def _or_no_limit(limits: Array) -> Array:
    """Zero stands for no limit."""
    return np.where(limits > 0, limits, np.inf)


def quantities(replay: Replay, settings: ControlSettings) -> tuple[Signal, Signal]:
    """The tracking error and the torque. Without measured efforts, the command stands in."""
    robot = replay.robot
    units = [units_of(joint) for joint in robot.coordinates]
    limits = error_limits(robot, settings) if replay.errors else np.full(len(units), np.inf)
    name = "torque" if replay.efforts else "command"
    efforts = _or_no_limit(robot.values("effort"))
    return (
        Signal("error", replay.errors, limits, [x.error for x in units], 1e3),
        Signal(name, replay.efforts or replay.commands, efforts, [x.effort for x in units]),
    )


def positions(replay: Replay) -> Signal:
    """What stands in for the error of a log that has no reference."""
    units = [units_of(joint).position for joint in replay.robot.coordinates]
    return Signal("position", replay.positions, np.full(len(units), np.inf), units)


def find_marks(replay: Replay, *watched: Signal) -> list[Mark]:
    """Changes of mode, limits that were reached, and unknown stretches, in order of time."""
    marks = [*_mode_changes(replay), *_unknown_stretches(replay)]
    for quantity in watched:
        for joint, curve in quantity.curves.items():
            name, limit = replay.robot.joint_names[joint], quantity.limits[joint]
            text = f"The {quantity.name} of {name} reached its limit"
            text += f" of {quantity.factor * limit:.4g} {quantity.units[joint]}."
            marks += [Mark(time, "limit", text) for time in _crossings(curve, limit)]
    return sorted(marks)


def _crossings(curve: Curve, limit: float) -> list[float]:
    times = curve.times[np.abs(curve.values) >= _AT_LIMIT * limit]
    return list(times[np.diff(times, prepend=-np.inf) > _QUIET_TIME])


def _unknown_stretches(replay: Replay) -> Iterator[Mark]:
    joints: dict[tuple[float, float], list[str]] = {}
    for joint, curve in replay.positions.items():
        for start, end in curve.gaps().tolist():
            joints.setdefault((start, end), []).append(replay.robot.joint_names[joint])
    for (start, end), names in joints.items():
        which = "every joint" if len(names) == len(replay.robot.joint_names) else ", ".join(names)
        yield Mark(start, "unknown", f"The position of {which} is unknown until {end:.3f} s.")


def _mode_changes(replay: Replay) -> Iterator[Mark]:
    """The log's events. Without any, a stop shows as a reference that equals the position."""
    yield from (Mark(time, "mode", text) for time, text in replay.events)
    if replay.events or not replay.errors:
        return
    times = next(iter(replay.errors.values())).times
    errors = np.array([curve.at(times) for curve in replay.errors.values()])
    known = ~np.isnan(errors).any(axis=0)
    times, is_exact = times[known], (errors[:, known] == 0).all(axis=0)
    edges = np.flatnonzero(np.diff(is_exact, prepend=False, append=False))
    for first, end in edges.reshape(-1, 2):
        if end - first < _LEAST_UNTRACKED_ROWS or end - first == len(times):
            continue
        if not np.ptp(replay.position(times[first:end]), axis=0).any():
            continue  # a perfect simulation holds still with no error too
        if first:
            yield Mark(times[first], "mode", "Tracking ended: the controller stopped or stood by.")
        if end < len(times):
            yield Mark(times[end], "mode", "Tracking began.")
