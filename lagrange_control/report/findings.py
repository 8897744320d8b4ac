"""What to look at in a run: its stops, its peaks against their limits, and its unknown parts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.registry import find_law
from lagrange_control.description.robot import Robot
from lagrange_control.logs.events import Conditions
from lagrange_control.logs.log import Log
from lagrange_control.report.replay import EVENT_LAG, Curves, Replay, time_origin, untracked_rows
from lagrange_control.report.text import units_of
from lagrange_control.settings.control import ControlSettings

_AT_LIMIT = 0.999  # of a limit
_QUIET_TIME = 0.25  # s. Crossings of a limit that are closer together get one mark.
_STOP = re.compile(r"Mode: stopped\.|Stopped|Aborted")  # as `simulate` and the node word it


class Peak(NamedTuple):
    joint: int
    time: float
    value: float


class Mark(NamedTuple):
    time: float
    kind: str  # stop, mode, limit or unknown
    text: str


@dataclass(frozen=True, eq=False)
class Signal:
    """A curve for each joint that has one, and every joint's limit. Monitors count as joints."""

    name: str
    labels: Sequence[str]
    curves: Curves
    limits: Array
    units: Sequence[str]
    factor: float = 1.0  # from SI to those units

    def peaks(self) -> list[Peak]:
        """Each curve's, from the one nearest its limit down. Without limits, from the largest."""
        peaks = [Peak(joint, *curve.peak()) for joint, curve in self.curves.items()]
        return sorted(peaks, key=lambda x: (-self.share(x), -abs(x.value)))

    def share(self, peak: Peak) -> float:
        return float(abs(peak.value) / self.limits[peak.joint])


def with_settings(log: Log, robot: Robot, settings: ControlSettings) -> Log:
    """The log, with the limits that the settings name if it carries none. No default is assumed."""
    if log.conditions and log.conditions.limits:
        return log
    names = robot.joint_names
    tolerance = settings.path_tolerance.resolve(names)
    error = np.where(tolerance > 0, tolerance, np.inf)
    guard = settings.max_tracking_error.resolve(names, np.inf)
    if np.isfinite(guard).any() and find_law(settings.law, may_import=True).is_stiff:
        error = np.minimum(error, guard)
    given = {"error": error, "speed": settings.max_speed.resolve(names, np.inf)}
    limits = {kind: dict(zip(names, x, strict=True)) for kind, x in given.items()}
    return replace(log, conditions=replace(log.conditions or Conditions(), limits=limits))


def limits_of(log: Log, robot: Robot | None, kind: str, names: Sequence[str]) -> Array:
    """These joints' limits of error, speed or effort: the run's, else the robot's, else none."""
    field = {"speed": "velocity", "effort": "effort"}.get(kind)
    limits = {x.name: getattr(x, field) or np.inf for x in robot.joints} if robot and field else {}
    limits |= log.conditions.limits.get(kind, {}) if log.conditions else {}
    return np.array([limits.get(name, np.inf) for name in names])


def mode_marks(log: Log) -> list[Mark]:
    """The log's events. Those that end tracking are stops, and so is an end without an event."""
    marks, was_stopped = [], False
    for time, text in log.events:
        is_stopped = bool(_STOP.match(text))
        marks.append(Mark(time, "stop" if is_stopped and not was_stopped else "mode", text))
        was_stopped = is_stopped and text.startswith("Mode")  # later notices repeat the mode
    for first, end in untracked_rows(log):
        near = [x for x in marks if abs(x.time - log.time[first]) <= EVENT_LAG]
        if log.time[first] > log.time[0] and not any(x.kind == "stop" for x in near):
            unexplained = Mark(log.time[first], "", "Tracking ended. The log does not say why.")
            cause = min(near, key=lambda x: abs(x.time - log.time[first]), default=unexplained)
            marks = [*(x for x in marks if x is not cause), cause._replace(kind="stop")]
        if end < len(log.time) and not log.events:
            marks.append(Mark(log.time[end], "mode", "Tracking began."))
    return sorted(x._replace(time=float(x.time - time_origin(log))) for x in marks)


class Findings:
    """A replay's signals, and its marks in order of time."""

    def __init__(self, replay: Replay) -> None:
        robot, log, names = replay.robot, replay.log, replay.robot.joint_names
        units = [units_of(joint) for joint in robot.coordinates]

        def of_joints(name: str, curves: Curves, kind: str, unit: str) -> Signal:
            limits, own = limits_of(log, robot, kind, names), [getattr(x, unit) for x in units]
            return Signal(name, names, curves, limits, own, 1e3 if kind == "error" else 1.0)

        self.position = of_joints("position", replay.positions, "", "position")
        self.error = of_joints("error", replay.errors, "error", "error")
        self.speed = of_joints("speed", replay.velocities, "speed", "velocity")
        name = "torque" if replay.efforts else "command"
        self.torque = of_joints(name, replay.efforts or replay.commands, "effort", "effort")
        self.force = Signal("force", ["tool"], replay.force_size, np.array([np.inf]), ["N"])
        monitors, trips = [f"{name} monitor" for name in log.margins], np.ones(len(log.margins))
        self.margin = Signal("margin", monitors, replay.margins, trips, ["%"] * len(trips), 100.0)
        reached = (mark for x in (self.error, self.torque, self.speed) for mark in _crossings(x))
        self.marks = sorted([*mode_marks(log), *_unknown_stretches(replay), *reached])


def _crossings(signal: Signal) -> Iterator[Mark]:
    for joint, curve in signal.curves.items():
        limit = signal.limits[joint]
        text = f"The {signal.name} of {signal.labels[joint]} reached its limit"
        text += f" of {signal.factor * limit:.4g} {signal.units[joint]}."
        times = curve.times[np.abs(curve.values) >= _AT_LIMIT * limit]
        for time in times[np.diff(times, prepend=-np.inf) > _QUIET_TIME]:
            yield Mark(time, "limit", text)


def _unknown_stretches(replay: Replay) -> Iterator[Mark]:
    joints: dict[tuple[float, float], list[str]] = {}
    for joint, curve in replay.positions.items():
        for start, end in curve.gaps().tolist():
            joints.setdefault((start, end), []).append(replay.robot.joint_names[joint])
    for (start, end), names in joints.items():
        which = "every joint" if len(names) == len(replay.robot.joint_names) else ", ".join(names)
        yield Mark(start, "unknown", f"The position of {which} is unknown until {end:.3f} s.")
