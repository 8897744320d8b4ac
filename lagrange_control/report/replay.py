"""A log as the motion of one robot, and what to look at in it: stops, peaks and unknown parts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_control.arrays import Array
from lagrange_control.control.registry import find_law
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LogError, TrajectoryError, warn
from lagrange_control.logs.log import Conditions, Log
from lagrange_control.report.text import units_of
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.trajectory import Trajectory, is_noisy

LARGEST = 1e6  # in SI units. A larger value means that the run diverged, and counts as unknown.
_MOST_MISSED = 3  # of a joint's usual periods. Drivers that share a topic leave NaN in between.
_LONGEST_BRIDGE = 0.25  # s
_DROPOUT = 0.1  # s without any row, if that is also ten usual periods
EVENT_LAG = 0.1  # s between an event and the rows that show it
_LEAST_UNTRACKED_ROWS = 3
_SAMPLES = 4000
_TRAJECTORY_CHANNELS = {"position", "velocity", "acceleration"}

_AT_LIMIT = 0.999  # of a limit
_QUIET_TIME = 0.25  # s. Crossings of a limit that are closer together get one mark.
_STOP = re.compile(r"Mode: stopped\.|Stopped|Aborted")  # as `simulate` and the node word it


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines between samples. A NaN sample stands in each gap."""

    times: Array
    values: Array

    @classmethod
    def from_column(cls, times: Array, column: Array) -> "Curve | None":
        """The curve of a log's column, or None if it has no known value."""
        rows = np.flatnonzero(np.abs(column) < LARGEST)
        if not len(rows):
            return None
        # The values are copied once, or np.interp would copy the strided column at every call.
        known, values = times if len(rows) == len(times) else times[rows], column[rows]
        steps = np.diff(known)
        period = float(np.median(steps)) if len(steps) else 0.0
        bridge = min(_MOST_MISSED * period, _LONGEST_BRIDGE)
        longest = np.where(np.diff(rows) > 1, bridge, max(_DROPOUT, 10 * period))
        gaps = np.flatnonzero(steps > longest)
        places, middles = (gaps + 1).tolist(), (known[gaps] + steps[gaps] / 2).tolist()
        if known[0] - times[0] > bridge:
            places, middles = [0, *places], [times[0], *middles]
        if times[-1] - known[-1] > bridge:
            places, middles = [*places, len(known)], [*middles, times[-1]]
        if places:
            known, values = np.insert(known, places, middles), np.insert(values, places, np.nan)
        return cls(known, values)

    def at(self, times: ArrayLike) -> Array:
        return np.asarray(np.interp(np.asarray(times), self.times, self.values))

    def peak(self) -> tuple[float, float]:
        """The time and the value of the largest magnitude."""
        row = int(np.nan_to_num(np.abs(self.values), nan=-1.0).argmax())
        return float(self.times[row]), float(self.values[row])

    def gaps(self) -> Array:
        """The start and end of each unknown stretch, with shape (N, 2)."""
        edges = np.flatnonzero(np.diff(np.isnan(self.values), prepend=False, append=False))
        rows = (edges.reshape(-1, 2) - [1, 0]).clip(0, len(self.times) - 1)
        stretches: Array = self.times[rows]
        return stretches


Curves = dict[int, Curve]  # by the joint's index in the robot


def extreme_rows(values: Array, bins: int = 1500) -> NDArray[np.intp]:
    """The rows, in order, of the two ends and of each bin's lowest and highest value.

    Taking every k-th row would hide spikes. A bin with no known value leaves a gap in the curve,
    and a shorter gap is bridged: a line needs two known points in a row to be seen at all.
    """
    count = len(values)
    size = -(-count // bins)
    if size <= 2:
        return np.arange(count)
    table = np.pad(values, (0, -count % size), mode="edge").reshape(-1, size)
    unknown = np.isnan(table)
    starts = np.arange(0, count, size)
    lowest = starts + np.where(unknown, np.inf, table).argmin(axis=1)
    highest = starts + np.where(unknown, -np.inf, table).argmax(axis=1)
    return np.unique(np.concatenate([[0, count - 1], lowest, highest]))


def preview(log: Log) -> Log | None:
    """The controller's spline through a trajectory's points, or None if the log is a recording.

    A recording has efforts, a reference, unknown values or sensor noise.
    """
    known = {name: x for name, x in log.channels.items() if not np.isnan(x).all()}
    if not {"position"} <= known.keys() <= _TRAJECTORY_CHANNELS or len(log.time) < 2:
        return None
    try:
        points = replace(log, time=log.time - log.time[0])
        trajectory = Trajectory.from_log(points, smooth=False)
    except TrajectoryError:
        return None
    if is_noisy(trajectory.times, trajectory.positions, trajectory.velocities):
        return None
    times = np.union1d(trajectory.times, np.linspace(0, trajectory.duration, _SAMPLES))
    return Log(log.joint_names, log.time[0] + times, *trajectory.sample(times))


def with_model_effort(robot: Robot, motion: Log) -> Log:
    """A preview with the torque that it needs, if it moves every joint of the robot."""
    if not set(robot.joint_names) <= set(motion.joint_names):
        return motion
    model, motion = Model(robot), motion.select(robot.joint_names)
    q, v, a = motion.require("position", "velocity", "acceleration")
    rigid = model.inverse_dynamics(q, v, a)
    return replace(motion, effort=rigid + model.friction(v, load=rigid))


def time_origin(log: Log) -> float:
    """Pictures show the log's own times, unless those are a wall clock's."""
    return float(log.time[0]) if len(log.time) and abs(log.time[0]) > 1e5 else 0.0


def untracked_rows(log: Log) -> NDArray[np.intp]:
    """The first row and the end of each stretch in which the controller followed no reference.

    Its events say so, or it has the position as its reference. So has a perfect hold, but nothing
    happens in that.
    """
    if log.position is None or log.reference_position is None:
        return np.empty((0, 2), dtype=np.intp)
    is_known = np.isfinite(log.position) & np.isfinite(log.reference_position)
    differs = (is_known & (log.position != log.reference_position)).any(axis=1)
    modes = [event for event in log.events if event.text.startswith("Mode: ")]
    is_engaged = np.array([True, *(x.text.startswith("Mode: engaged") for x in modes)])
    differs &= is_engaged[np.searchsorted([x.time for x in modes], log.time)]
    rows = np.flatnonzero(is_known.any(axis=1))
    edges = np.flatnonzero(np.diff(~differs[rows], prepend=False, append=False))
    stretches = []
    for first, last in zip(rows[edges[::2]], rows[edges[1::2] - 1], strict=True):
        q, start, end = log.position[first : last + 1], log.time[first], log.time[last]
        if len(q) >= _LEAST_UNTRACKED_ROWS and (
            (np.fmax.reduce(q) > np.fmin.reduce(q)).any()
            or any(start - EVENT_LAG <= event.time <= end for event in log.events)
        ):
            stretches.append((first, last + 1))
    return np.array(stretches, dtype=np.intp).reshape(-1, 2)


def tracked_reference(log: Log) -> Array | None:
    """The reference, with NaN where the controller followed none."""
    if log.reference_position is None:
        return None
    reference = log.reference_position.copy()
    for first, end in untracked_rows(log):
        reference[first:end] = np.nan
    return None if np.isnan(reference).all() else reference


class Replay:
    """Joints are matched by name. One that the log lacks rests at the position nearest zero.

    Whatever is unknown at a time is NaN. A trajectory is replayed along the controller's spline,
    with the torque that `robot` needs for it.
    """

    def __init__(self, robot: Robot, log: Log) -> None:
        if not isinstance(robot, Robot) or not isinstance(log, Log):
            raise InputError(f"Expected a Robot and a Log, not {robot!r} and {log!r}.")
        self.robot, self.log = robot, log
        unused = [name for name in log.joint_names if name not in movable_joints(robot)]
        motion = preview(log)
        self.is_preview = motion is not None
        log = log if motion is None else with_model_effort(robot, motion)
        times = log.time - time_origin(log)

        self.positions = _joint_curves(robot, log, times, log.position)
        if not self.positions:
            raise LogError(
                f"The log has no position for any joint of {robot.name}: "
                f"{', '.join(robot.joint_names)}. Its joints are: {', '.join(log.joint_names)}."
            )
        self.start, self.end = float(times[0]), float(times[-1])
        self.untracked = times[untracked_rows(log) - np.array([0, 1])]
        self.references = _joint_curves(robot, log, times, reference := tracked_reference(log))
        self.errors: Curves = {}
        if log.position is not None and reference is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                self.errors = _joint_curves(robot, log, times, reference - log.position)
        self.velocities = _joint_curves(robot, log, times, log.velocity)
        self.efforts = _joint_curves(robot, log, times, log.effort)
        self.commands = _joint_curves(robot, log, times, log.command)

        self.margins = _curves(times, log.margins.values())
        force = np.empty((0, 3)) if log.external_wrench is None else log.external_wrench[:, :3]
        self._forces = _curves(times, force.T)
        sizes = np.linalg.norm(force.clip(-LARGEST, LARGEST), axis=1)
        self.largest_force = float(np.max(sizes, where=sizes < LARGEST, initial=0.0))
        self.force_size = _curves(times, [sizes] if self.largest_force else [])

        if missing := [n for i, n in enumerate(robot.joint_names) if i not in self.positions]:
            warn(f"The log has no position for {', '.join(missing)}: drawn at rest.")
        if unused:
            warn(f"The log has joints that {robot.name} lacks: {', '.join(unused)}.")

    @property
    def duration(self) -> float:
        return self.end - self.start

    def position(self, times: ArrayLike) -> Array:
        """q at one time or at N times, with shape (n,) or (N, n)."""
        return _sample(self.positions, times, self.robot.values("nearest_zero"))

    def reference(self, times: ArrayLike) -> Array:
        """The same for the reference. A joint that has none is where it really was."""
        return _sample(self.positions | self.references, times, self.robot.values("nearest_zero"))

    def is_tracking(self, time: float) -> bool:
        return not any(start <= time <= end for start, end in self.untracked)

    def force(self, times: ArrayLike) -> Array:
        """The force on the tool, which is zero if the log has none."""
        return _sample(self._forces, times, np.zeros(3))


def movable_joints(robot: Robot) -> set[str]:
    """A driver also reports mimic joints, and those that the settings lock."""
    return {joint.name for joint in robot.joints if joint.movable} | dict(robot.locked).keys()


def _curves(times: Array, columns: Iterable[Array]) -> Curves:
    return {i: curve for i, x in enumerate(columns) if (curve := Curve.from_column(times, x))}


def _joint_curves(robot: Robot, log: Log, times: Array, values: Array | None) -> Curves:
    columns = dict(zip(log.joint_names, () if values is None else values.T, strict=False))
    return _curves(times, (columns.get(name, np.empty(0)) for name in robot.joint_names))


def _sample(curves: Curves, times: ArrayLike, default: Array) -> Array:
    values = np.tile(default, (*np.shape(times), 1))
    for index, curve in curves.items():
        values[..., index] = curve.at(times)
    return values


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
