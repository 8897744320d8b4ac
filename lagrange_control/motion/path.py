"""Path: a curve through joint positions, with no timing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from lagrange_control.arrays import Array, as_numbers
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, TrajectoryError, unknown
from lagrange_control.trajectory.trajectory import MOST_POINTS, Trajectory

_SAME = 1e-9  # rad or m: points that are nearer are one
_FEW = 16  # points, all of which a curve meets exactly
_STILL = 1e-6  # of a trajectory's highest speed
_LARGEST = 1e6


class Path:
    """A natural cubic spline q(s), where s is the length of the lines between the points.

    It leaves out the points that it passes within `tolerance` anyway. Through all of them, the
    rounding of a file would be a ripple that limits the jerk. `labels` name each point's place.
    """

    def __init__(self, points: Array, labels: Array, unit: str, tolerance: float) -> None:
        lengths = np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        distinct = np.append(True, np.diff(lengths) > _SAME)
        self._s, self._labels, self._unit = lengths[distinct], labels[distinct], unit
        self.start, self.end, self.length = points[0], points[-1], float(self._s[-1])
        if self.length:
            self.curve = _thinned_spline(self._s, points[distinct], tolerance)

    def place(self, s: float) -> str:
        """Where s is, in the user's terms."""
        label = float(np.interp(s, self._s, self._labels))
        if self._unit == "s":
            return f"at {label:.3f} s of the trajectory"
        if abs(label - round(label)) < 0.01:
            return f"at point {round(label)}"
        return f"{label % 1:.0%} of the way from point {int(label)} to point {int(label) + 1}"


def paths_of(robot: Robot, given: ArrayLike | Trajectory, tolerance: float) -> list[Path]:
    """The path of an array. Or those of a trajectory, one from each of its stops to the next."""
    if not isinstance(given, Trajectory):
        points = _points(given, robot.joint_names)
        return [Path(points, np.arange(len(points), dtype=float), "point", tolerance)]
    columns = columns_of(given, robot.joint_names)
    speed = abs(given.sample(given.times)[1]).max(axis=1)
    stops = np.flatnonzero(speed[1:-1] <= _STILL * speed.max()) + 1
    # Resample, since sparse points do not determine the curve between them.
    steps = np.clip(np.ceil(abs(np.diff(given.positions, axis=0)).max(axis=1) / 0.01), 1, 50)
    steps = np.maximum(steps, 400 // len(given.times)).astype(int)
    rows = np.append(0, steps.cumsum())
    times = np.interp(np.arange(rows[-1] + 1), rows, given.times)
    points = given.sample(times)[0][:, columns]
    chords = np.diff(points, axis=0)
    reversals = np.flatnonzero(np.einsum("ni,ni->n", chords[:-1], chords[1:]) < 0) + 1
    ends = [0]
    for stop in np.union1d(rows[stops], reversals).tolist():
        if abs(points[stop] - points[ends[-1]]).max() > 10 * tolerance:  # else it is noise
            ends.append(stop)
    ends.append(len(times) - 1)
    return [Path(points[a : b + 1], times[a : b + 1], "s", tolerance) for a, b in pairwise(ends)]


def columns_of(trajectory: Trajectory, names: Sequence[str]) -> list[int]:
    """The trajectory's column for each of the robot's joints."""
    given = trajectory.joint_names
    if given is None:
        _points(trajectory.positions, names)
        return list(range(len(names)))
    for name in given:
        if name not in names:
            raise TrajectoryError(unknown("joint", name, names))
    if missing := [name for name in names if name not in given]:
        raise TrajectoryError(
            f"The trajectory lacks {', '.join(missing)}. Add them, or leave them out of `joints`."
        )
    return [given.index(name) for name in names]


def _points(given: ArrayLike, names: Sequence[str]) -> Array:
    try:
        points = as_numbers(given, "A path that is no Trajectory")
    except InputError as error:
        raise TrajectoryError(str(error)) from None
    if points.ndim == 1 and len(names) == 1:
        points = points[:, None]
    if points.ndim != 2 or points.shape[1] != len(names) or not len(points):
        raise TrajectoryError(
            f"A path has a row for each point and a column for each of the {len(names)} joints "
            f"({', '.join(names)}), not shape {points.shape}."
        )
    if len(points) > MOST_POINTS:
        raise TrajectoryError(f"{len(points)} points are more than the limit of {MOST_POINTS}.")
    for row, column in np.argwhere(~(abs(points) <= _LARGEST))[:1]:
        raise TrajectoryError(f"Point {row} holds {points[row, column]} for {names[column]}.")
    return points


def _thinned_spline(s: Array, points: Array, tolerance: float) -> CubicSpline:
    """Through a few points, and then through the middle one of each piece that misses any."""
    kept = np.arange(len(s))
    if len(s) > _FEW and tolerance:
        kept = np.unique(np.searchsorted(s, np.linspace(0, s[-1], _FEW)))
    while True:
        curve = CubicSpline(s[kept], points[kept], bc_type="natural")
        missed = np.setdiff1d(np.flatnonzero(abs(curve(s) - points).max(axis=1) > tolerance), kept)
        if not len(missed):
            return curve
        after = np.unique(np.searchsorted(kept, missed))
        first, last = kept[after - 1], kept[after]
        middle = np.searchsorted(s, (s[first] + s[last]) / 2)
        kept = np.union1d(kept, np.clip(middle, first + 1, last - 1))
