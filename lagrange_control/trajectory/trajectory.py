"""Trajectory: timed waypoints, checked for form, and smoothed if they are a noisy recording."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from lagrange_control.arrays import Array, all_true, as_numbers, within
from lagrange_control.errors import InputError, TrajectoryError, unknown, warn
from lagrange_control.files import PathLike
from lagrange_control.logs.log import Log
from lagrange_control.trajectory.spline import Spline, hermite, smooth_velocities

MOST_POINTS = 1_000_000
_LARGEST = 1e9  # Beyond any real value, and its powers stay finite.

_FEWEST_POINTS, _FEWEST_ROWS, _WIDEST = 30, 100, 600
_NOISE = 3e-5, 5e-3  # rad or m: less is within any tolerance, and more is a path
_WRAP = 5.0  # rad
_LONGEST_STEP = 0.11  # s: points further apart are waypoints
_MOST_SAMPLES = 1_000_000
_ROUGH = 0.2  # rad/s² by which the acceleration jumps about from point to point
_CUTOFFS = (8.0, 5.5, 4.0, 3.0, 2.0)  # Hz: deliberate hand motion is slower than these
_STEP = 0.01  # s between the points of the result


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
        warn(
            f"The recording is noisy, so it was smoothed above {result.cutoff:.2g} Hz. That moved "
            f"{names[result.shift.argmax()]} the most, by {1e3 * motion.smoothing:.2g} mrad or mm."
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
            warn("A file has no column for feed-forward efforts, so they are left out.")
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
        warn(f"{log.joint_names[joint]} has no {channel}, so that of every joint is ignored.")
        return None
    return values


def _numbers(values: ArrayLike, name: str) -> Array:
    array = np.atleast_1d(as_numbers(values, f"The {name}", TrajectoryError)).copy()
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


class Smoothed(NamedTuple):
    """The new points, the cutoff in Hz, and the most that each joint's positions have moved."""

    times: Array
    tables: tuple[Array, Array, Array]
    cutoff: float
    shift: Array


def is_noisy(times: Array, q: Array, v: Array | None) -> bool:
    """Whether the curve through the points owes much of its acceleration to noise.

    A plan's acceleration may jump too, but not at most of its points.
    """
    if len(times) < _FEWEST_POINTS or _step(times) > _LONGEST_STEP:
        return False
    h = np.diff(times)[:, None]
    slope = np.diff(q, axis=0) / h
    acceleration = np.diff(slope, axis=0) / ((h[1:] + h[:-1]) / 2)
    jumps = abs(np.diff(acceleration, 2, axis=0))
    if v is not None:  # what a cubic needs to reconcile them with the positions
        jumps += (6 * abs(slope - (v[1:] + v[:-1]) / 2) / h)[2:-1]
    for joint, is_moving in enumerate((slope[2:-1] != 0).T):
        if is_moving.sum() >= _FEWEST_POINTS / 3:
            usual = np.percentile(abs(acceleration[1:-1][is_moving, joint]), 75)
            if np.median(jumps[is_moving, joint]) > max(_ROUGH, 0.3 * usual):
                return True
    return False


def low_pass(values: Array, cutoff: float, step: float) -> Array:
    """Each column through a Butterworth filter, forwards and backwards to cancel its lag."""
    from scipy.signal import butter, sosfiltfilt  # slow to import, and seldom needed

    sections = butter(4, cutoff, fs=1 / step, output="sos")
    padding = min(len(values) - 1, round(3 / (cutoff * step)))
    return np.asarray(sosfiltfilt(sections, values, axis=0, padlen=padding))


def smoothed(times: Array, q: Array) -> Smoothed:
    """A low-pass without lag, at the lowest cutoff that takes off no more than the noise."""
    duration = times[-1] - times[0]
    even = np.linspace(times[0], times[-1], round(duration / _step(times)) + 1)
    rate = (len(even) - 1) / duration
    raw = np.column_stack([np.interp(even, times, column) for column in q.T])
    cutoff = min(_CUTOFFS[0], rate / 4)
    best = lightest = low_pass(raw, cutoff, 1 / rate)
    noise = np.maximum(4 * (raw - lightest).std(axis=0), 2e-4)
    for lower in (x for x in _CUTOFFS if x < rate / 4):
        if (abs((trial := low_pass(raw, lower, 1 / rate)) - lightest) > noise).any():
            break
        cutoff, best = lower, trial
    # The filter rings a little, and a recording may touch a joint's limit.
    low, high = best.min(axis=0), best.max(axis=0)
    floor, ceiling = (np.clip(x, q.min(axis=0), q.max(axis=0)) for x in (low, high))
    best = floor + (best - low) * (ceiling - floor) / np.maximum(high - low, 1e-300)
    curve = CubicSpline(even, best)
    points = np.linspace(times[0], times[-1], min(math.ceil(duration / _STEP) + 1, len(even)))
    tables = curve(points), curve(points, 1), curve(points, 2)
    return Smoothed(points, tables, cutoff, abs(curve(times) - q).max(axis=0))


def unwrapped(q: Array, is_continuous: np.ndarray | bool) -> Array:
    """Without the jumps of an angle that is given within one turn, as from π to −π.

    A step is such a jump if it is an ordinary one the short way round. Other turns are meant.
    """
    if len(q) < 3 or not np.any(is_continuous):
        return q
    steps = np.diff(q, axis=0)
    ordinary = np.where(abs(steps) < math.pi, abs(steps), 0.0).max(axis=0)
    jumps = (abs(steps) > _WRAP) & (math.tau - abs(steps) < 2 * ordinary) & is_continuous
    turns = np.sign(steps) * jumps * (np.ptp(q, axis=0) < math.tau + 1e-3)
    return np.vstack([q[:1], q[1:] - math.tau * turns.cumsum(axis=0)])


def denoised(q: Array) -> tuple[Array, float]:
    """Rows without their noise, if they have any, and the standard deviation of that."""
    noise = 0.0
    for rows in (q[::k] for k in (1, 4, 16, 64) if len(q) >= k * _FEWEST_ROWS):
        # Far enough apart, noise is white. Then 80% of these are within 10.7 σ and 39 σ.
        fourth, sixth = (np.percentile(abs(np.diff(rows, k, axis=0)), 80, axis=0) for k in (4, 6))
        sigma = fourth / 10.7 * (sixth > 3 * fourth)
        noise = max(noise, float((sigma * (sigma < _NOISE[1])).max()))
    if noise < _NOISE[0]:
        return q, 0.0
    from scipy.signal import savgol_filter  # slow to import, and seldom needed

    best, window = q, 9
    while window < min(len(q) / 4, _WIDEST):
        if abs((trial := savgol_filter(q, window, 3, axis=0)) - q).max() > 6 * noise:
            break
        best, window = trial, 2 * window - 1
    return np.clip(best, q.min(axis=0), q.max(axis=0)), noise


def _step(times: Array) -> float:
    return max(float(np.median(np.diff(times))), (times[-1] - times[0]) / (_MOST_SAMPLES - 1))
