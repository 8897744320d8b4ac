"""A curve through joint positions, with no timing, and the grid that it is timed on."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline, CubicSpline, PchipInterpolator

from lagrange_control.arrays import Array, as_numbers
from lagrange_control.description.robot import Robot
from lagrange_control.errors import TrajectoryError, warn
from lagrange_control.motion.solver import slope_limited
from lagrange_control.trajectory.trajectory import MOST_POINTS, Trajectory, denoised, unwrapped

_SAME, _TOLERANCE = 1e-9, 1e-4  # rad or m: points that are nearer are one, and the default
_UNEVEN = 16  # times its neighbour: a line that is longer is kept straight
_FEW = 16  # points, all of which a curve meets exactly
_STILL = 1e-6  # of a trajectory's highest speed
_LARGEST = 1e6
MOST_CELLS = 5_000, 100_000  # of a short path, and of any
_ROUGH = 2e-3  # rad or m: a path whose cells are shorter on average is mostly noise
_LONGEST = 0.2  # rad or m in a cell
_FEWEST = 24
_TURN = 0.25  # rad by which the path's direction changes in a cell
_TWIST = 0.03  # the same for its curvature, times the cell's length
_GRADING = 0.2  # by which a cell may be longer than its neighbour
_RUN_UP = 12  # cells at each end, which grow from nothing


class Path:
    """A natural cubic spline q(s), where s is the length of the lines between the points.

    It leaves out the points that it passes within `tolerance` anyway. Through all of them, the
    rounding of a file would be a ripple that limits the jerk. `labels` name each point's place.
    """

    def __init__(self, points: Array, labels: Array, unit: str, tolerance: float) -> None:
        kept = _distinct(_lengths(points), max(tolerance / 2, 3e-6))
        self._s, self._labels, self._unit = _lengths(points[kept]), labels[kept], unit
        self.start, self.end, self.length = points[0], points[-1], float(self._s[-1])
        if self.length:
            s = _graded(self._s)
            lines = np.column_stack([np.interp(s, self._s, x) for x in points[kept].T])
            self.curve = _thinned_spline(s, lines, tolerance)

    def place(self, s: float) -> str:
        """Where s is, in the user's terms."""
        label = float(np.interp(s, self._s, self._labels))
        if self._unit == "s":
            return f"at {label:.3f} s of the trajectory"
        if abs(label - round(label)) < 0.01:
            return f"at point {round(label)}"
        return f"{label % 1:.0%} of the way from point {int(label)} to point {int(label) + 1}"


def paths_of(robot: Robot, given: ArrayLike | Trajectory, tolerance: float | None) -> list[Path]:
    """The path of an array. Or those of a trajectory, one from each of its stops to the next."""
    if not isinstance(given, Trajectory):
        points, tolerance = _smoothed(_points(given, robot), tolerance)
        return [Path(points, np.arange(len(points), dtype=float), "point", tolerance)]
    given = for_robot(given, robot)
    points, tolerance = _smoothed(given.positions, tolerance)
    if points is not given.positions:
        given = Trajectory(given.times, points)
    speed = abs(given.sample(given.times)[1]).max(axis=1)
    stops = np.flatnonzero(speed[1:-1] <= _STILL * speed.max()) + 1
    # Resample, since sparse points do not determine the curve between them.
    steps = np.clip(np.ceil(abs(np.diff(given.positions, axis=0)).max(axis=1) / 0.01), 1, 50)
    steps = np.maximum(steps, 400 // len(given.times)).astype(int)
    rows = np.append(0, steps.cumsum())
    times = np.interp(np.arange(rows[-1] + 1), rows, given.times)
    points = given.sample(times)[0]
    chords = np.diff(points, axis=0)
    reversals = np.flatnonzero(np.einsum("ni,ni->n", chords[:-1], chords[1:]) < 0) + 1
    ends = [0]
    for stop in np.union1d(rows[stops], reversals).tolist():
        if abs(points[stop] - points[ends[-1]]).max() > 10 * tolerance:  # else it is noise
            ends.append(stop)
    ends.append(len(times) - 1)
    return [Path(points[a : b + 1], times[a : b + 1], "s", tolerance) for a, b in pairwise(ends)]


def for_robot(trajectory: Trajectory, robot: Robot) -> Trajectory:
    """With its columns in the robot's order, and its continuous joints unwrapped."""
    columns = trajectory._columns(robot.joint_names, "Add them, or leave them out of `joints`.")
    tables = trajectory.positions, trajectory.velocities, trajectory.accelerations
    q, v, a = (x if x is None or columns is None else x[:, np.argsort(columns)] for x in tables)
    return Trajectory(trajectory.times, _points(np.asarray(q), robot), v, a)


def _smoothed(points: Array, tolerance: float | None) -> tuple[Array, float]:
    """Without a given tolerance, the noise of a recording is no part of its path."""
    if tolerance is not None:
        return points, tolerance
    smooth, noise = denoised(points)
    if noise:
        warn(f"The path is noisy, and was smoothed by up to {abs(smooth - points).max():.2g}.")
    return smooth, max(_TOLERANCE, 2 * noise)


def _points(given: ArrayLike, robot: Robot) -> Array:
    names = robot.joint_names
    points = as_numbers(given, "A path that is no Trajectory", TrajectoryError)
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
    return unwrapped(points, np.array([joint.kind == "continuous" for joint in robot.coordinates]))


def _lengths(points: Array) -> Array:
    return np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())


def _distinct(s: Array, near: float) -> np.ndarray:
    """The rows that repeat no other: the ends, and one for each `near` of the way."""
    if s[-1] <= _SAME:
        return np.zeros(1, dtype=int)
    since = s - np.maximum.accumulate(s * np.append(True, np.diff(s) > near))
    is_new = (np.diff(s) > near) | (np.diff(since // near) > 0)
    return np.concatenate([[0], np.flatnonzero(is_new & (s[1:] < s[-1] - near)) + 1, [len(s) - 1]])


def _graded(s: Array) -> Array:
    """With more places on a line beside a short one, whose direction would swing the curve out."""
    spans, steps, added = np.diff(s), 2.0 ** np.arange(1, 40), [s]
    for side, shorter in ((1, np.r_[np.inf, spans[:-1]]), (-1, np.r_[spans[1:], np.inf])):
        for line in np.flatnonzero(spans > _UNEVEN * shorter):
            away = shorter[line] * steps
            added.append(s[line + (side < 0)] + side * away[away < 0.4 * spans[line]])
    return np.unique(np.concatenate(added))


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


def spline(coefficients: Array, degree: int) -> BSpline:
    """The B-spline in σ whose knots are the whole numbers."""
    return BSpline(np.arange(-degree, len(coefficients) + 1.0), coefficients, degree)


class Grid:
    """The `cells` that a path is timed on, which are short where it bends, and its `parameter` s.

    That is a cubic B-spline in σ, which counts the cells. At both ends s′ = s″ = 0, so a motion
    with any finite dσ/dt starts and ends at rest, and the timing needs no boundary conditions.
    """

    def __init__(self, path: Path) -> None:
        nodes = _nodes(path)
        count = len(nodes) - 1
        self.cells = count + _RUN_UP
        sigma = np.arange(-2.0, self.cells + 3)
        index = _run_up(sigma) - _run_up(sigma - count)
        index = index[1:-1] - np.diff(index, 2) / 6  # control points that reproduce a cubic
        index[:3], index[-3:] = 0, count
        controls = PchipInterpolator(np.arange(count + 1), nodes)(np.clip(index, 0, count))
        self.parameter = spline(controls, 3)


def _run_up(sigma: Array) -> Array:
    """The integral of a slope that rises smoothly from 0 to 1 over the run-up."""
    u = np.clip(sigma / _RUN_UP, 0, 1)
    return np.array(_RUN_UP * (u**3 - u**4 / 2) + np.maximum(sigma - _RUN_UP, 0))


def _nodes(path: Path) -> Array:
    knots = path.curve.x
    s = np.interp(np.arange(0, len(knots) - 0.99, 0.25), np.arange(len(knots)), knots)
    for _ in range(3):  # each pass looks where the last one put its nodes
        bend, twist = (np.linalg.norm(path.curve(s, k), axis=1) + 1e-12 for k in (2, 3))
        length = np.minimum(_TURN / bend, np.sqrt(_TWIST / twist))
        length = np.minimum(length, min(_LONGEST, path.length / _FEWEST))
        length = np.maximum(slope_limited(length, _GRADING * s), 1e-9 * path.length)
        index = np.append(0.0, np.cumsum(2 * np.diff(s) / (length[1:] + length[:-1])))
        if index[-1] > (most := np.clip(path.length / _ROUGH, *MOST_CELLS)):
            raise TrajectoryError(
                f"The path needs more than its limit of {most:.0f} cells: it is "
                f"{path.length:.3g} rad or m long, and bends most {path.place(s[bend.argmax()])}. "
                "Split it. If it is a noisy recording, give a larger `tolerance`."
            )
        nodes = np.interp(np.linspace(0, index[-1], int(index[-1]) + 2), index, s)
        s = np.union1d(s, nodes)
    for _ in range(4):  # uneven cells would show as ripples in the speed
        nodes[1:-1] = (nodes[:-2] + 2 * nodes[1:-1] + nodes[2:]) / 4
    return np.array(nodes)
