"""retime: a path's fastest timing, by constraints on a grid and a check between its points.

The unknown is x = (dσ/dt)², a quadratic B-spline. With primes for derivatives by s, the rigid-body
torque is τ = A s̈ + B ṡ² + G, where A = M q′, B = M q″ + C(q, q′) q′ and G = g(q). Both ṡ² and s̈
are linear in x. Rates of change, and viscous friction, have one more factor of √x.
"""

# ruff: noqa: RUF009

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import friction_torque
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.motion.path import Grid, Path, paths_of, spline
from lagrange_control.motion.solver import BASIS, POINTS, ConstraintRows, fastest
from lagrange_control.settings.schema import Group, PerJoint, setting
from lagrange_control.trajectory.spline import Spline, hermite
from lagrange_control.trajectory.trajectory import Trajectory

# Without a jerk limit the acceleration would jump. Franka's limits have about this ratio.
_JERK_PER_SPEED = 2000.0  # 1/s²
_USUAL_SPEED = 10.0  # rad/s or m/s: stands in for a higher or missing limit in that ratio
_ROUNDS = 5
_SAFETY_FACTOR = 1.002  # for what happens between the checks
_WORTH_SOLVING_AGAIN = 1.022  # a slowing of the whole motion
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_CHECKS = np.array([0, 1, 2]) / 3  # of the way between each two points of the result
_RATE_CHECKS = np.array([0, 0.002, 0.2, 0.4, 0.6, 0.8, 0.998])  # rates peak at the ends
# Slowing a motion by a factor divides a demand by this power of it, or more.
_POWERS = {"velocity": 1, "acceleration": 2, "jerk": 3, "torque rate": 1}
_STEP = 1e-6  # of s, for the slopes of A, B and G
_BULGE = 0.1
_NO_RESERVE = 0.999
_OUTSIDE = 1e-4  # rad or m past a position limit, as the controller allows


@dataclass(frozen=True)
class RetimeOptions(Group):
    effort_share: float = setting(0.8, low=0.001, high=1)
    """The share of each effort and torque-rate limit."""
    velocity_share: float = setting(0.8, low=0.001, high=1)
    """The share of each velocity limit."""
    acceleration_limit: PerJoint = setting(None, unit="rad/s² or m/s²", low=1e-4)
    """The highest acceleration."""
    jerk_limit: PerJoint = setting(None, unit="rad/s³ or m/s³", low=1e-4)
    """The highest jerk."""
    torque_rate_limit: PerJoint = setting(None, unit="N·m/s", low=1e-6)
    """How fast a torque may change."""
    tolerance: float | None = setting(None, unit="rad or m", low=0, high=0.1)
    """How far the curve may pass from a point. By default 0.0001, or a recording's noise."""


class TimingLimits:
    """`bounds` has an array for each kind of limit, which is infinite where a joint has none."""

    def __init__(self, model: Model, options: RetimeOptions) -> None:
        model.robot.require_motors("Timing a path")
        self.model, self.options = model, options
        names, velocity = model.joint_names, model.robot.values("velocity")
        jerk = options.jerk_limit.resolve(names, np.inf)
        rate = options.torque_rate_limit.resolve(names, np.inf)
        self.given: dict[str, Array] = {
            "velocity": options.velocity_share * velocity,
            "effort": options.effort_share * model.robot.values("effort"),
            "acceleration": options.acceleration_limit.resolve(names, np.inf),
            "jerk": jerk,
            "torque rate": options.effort_share * rate,
        }
        smooth = _JERK_PER_SPEED * np.minimum(velocity, _USUAL_SPEED)
        self.bounds = {**self.given, "jerk": np.where(np.isfinite(jerk), jerk, smooth)}

    def has(self, kind: str) -> bool:
        """Whether any joint has a limit of this kind."""
        return bool(np.isfinite(self.bounds[kind]).any())

    def demands(self, times: Array, q: Array, v: Array, a: Array) -> dict[str, Array]:
        """What a motion asks of each limit. Rates are those over the step to the next time.

        The torque rate leaves out Coulomb friction, which jumps when a joint turns round.
        """
        rigid = self.model.inverse_dynamics(q, v, a)
        smooth = rigid + v @ self.model.mechanism.drives.damping_matrix

        def rate(values: Array) -> Array:
            steps = np.diff(values, axis=0) / np.diff(times)[:, None]
            return np.vstack([steps, np.zeros_like(values[:1])])

        effort = rigid + self.model.friction(v, load=rigid)
        kinds = ("velocity", "effort", "acceleration", "jerk", "torque rate")
        return dict(zip(kinds, (v, effort, a, rate(a), rate(smooth)), strict=True))


def timing(path: Path, limits: TimingLimits) -> tuple[Array, Array]:
    """The times and the states (3, N, n) of the fastest motion.

    The constraints hold at points. Where a limit is passed between them, they are tightened, and
    what is left of that is taken up by slowing the whole motion.
    """
    grid = Grid(path)
    rows, sigma = constraints_along(path, grid, limits).stacked(), _sample_points(path, grid)
    tightening, timings = np.ones(grid.cells), []
    for _ in range(_ROUNDS):
        times, states = _motion(path, grid, fastest(rows, tightening), sigma)
        needed = _time_scaling(times, states, limits)
        slowing = needed.max() * _SAFETY_FACTOR
        timings.append((times * slowing, states / slowing ** np.arange(3)[:, None, None]))
        if slowing < _WORTH_SOLVING_AGAIN:
            break
        by_cell = np.ones(grid.cells)
        np.maximum.at(by_cell, sigma[:-1].astype(int), np.minimum(needed, 2.0))
        tightening *= by_cell
    return min(timings, key=lambda timing: timing[0][-1])


def _sample_points(path: Path, grid: Grid) -> Array:
    """σ at the ends and the middle of each cell, and at the path's knots, where the jerk jumps."""
    fine = np.arange(16 * grid.cells + 1) / 16
    knots = np.interp(path.curve.x, grid.parameter(fine), fine)
    knots = np.unique(np.round(64 * knots)) / 64  # or two times could be too close for a quintic
    return np.union1d(fine[::8], knots)


def _motion(path: Path, grid: Grid, coefficients: Array, sigma: Array) -> tuple[Array, Array]:
    squared_pace, spans = spline(coefficients, 2), np.diff(sigma)
    between = sigma[:-1, None] + spans[:, None] * (_NODES + 1) / 2
    times = np.append(0.0, np.cumsum(squared_pace(between) ** -0.5 @ _WEIGHTS * spans / 2))
    s, ds, dds = (grid.parameter(sigma, order)[:, None] for order in range(3))
    x, dx = (squared_pace(sigma, order)[:, None] for order in range(2))
    q, dq, ddq = (path.curve(s[:, 0], order) for order in range(3))
    states = np.array([q, dq * ds * np.sqrt(x), ddq * ds**2 * x + dq * (dds * x + ds * dx / 2)])
    states[0, 0], states[0, -1], states[1:, [0, -1]] = path.start, path.end, 0.0
    return times, states


def _time_scaling(times: Array, states: Array, limits: TimingLimits) -> Array:
    """For each piece between two points, the factor on the times that keeps it within limits."""
    has_rates = limits.has("torque rate") or limits.options.jerk_limit
    shares = _RATE_CHECKS if has_rates else _CHECKS
    dense = np.append(times[:-1, None] + np.diff(times)[:, None] * shares, times[-1])
    curve = Spline(times, hermite(times, *states), states[0, -1])
    q, v, a = curve.sample_many(dense).transpose(1, 0, 2)
    demands, bounds, model = limits.demands(dense, q, v, a), limits.given, limits.model
    ratios = [
        (abs(demands[kind]) / bounds[kind]).max(axis=1) ** (1 / power)
        for kind, power in _POWERS.items()
    ]
    slowing = np.ones(len(dense))
    over = np.flatnonzero((abs(demands["effort"]) > bounds["effort"]).any(axis=1))
    for factor in 1 + 2e-3 * 1.5 ** np.arange(25):  # gravity and dry friction do not slow down
        if not len(over):
            break
        slowing[over] = factor
        rigid = model.inverse_dynamics(q[over], v[over] / factor, a[over] / factor**2)
        effort = rigid + model.friction(v[over] / factor, load=rigid)
        over = over[(abs(effort) > bounds["effort"]).any(axis=1)]
    return np.array(np.max([slowing, *ratios], axis=0)[:-1].reshape(-1, len(shares)).max(axis=1))


def constraints_along(path: Path, grid: Grid, limits: TimingLimits) -> ConstraintRows:
    """Every limit at three points of each cell. Arrays are (3, joints, points, cells) or less."""
    sigma = np.arange(grid.cells) + POINTS[:, None]
    s, ds, dds = (grid.parameter(sigma, order) for order in range(3))
    ddds = grid.parameter(sigma[1], 3)
    along = np.append(s[:2].T, s[2, -1])  # a cell's last point is the next one's first
    spread = 2 * np.arange(grid.cells) + np.arange(3)[:, None]

    def on_grid(table: Array) -> Array:
        return table.T[:, spread]

    x, dx, ddx = BASIS.transpose(0, 2, 1)[:, :, None, :, None]
    from_end = np.minimum(np.arange(grid.cells), np.arange(grid.cells)[::-1])
    speed_squared = ds**2 * x
    # In the outermost cells the acceleration bulges between the points.
    acceleration = (dds * x + ds * dx / 2) * (1 + _BULGE / (1 + from_end) ** 2)
    jerk = ddds * x + 1.5 * dds * dx + ds * ddx / 2  # over √x
    q, *slopes = (path.curve(along, order) for order in range(4))
    dq, ddq, dddq = map(on_grid, slopes)
    a = ddq * speed_squared + dq * acceleration
    bound = {kind: values[:, None, None] for kind, values in limits.bounds.items()}
    rows = ConstraintRows()
    rows.add(((dq / bound["velocity"]) ** 2).max(axis=0, keepdims=True) * speed_squared)
    j = ds * (dddq * speed_squared + 3 * ddq * acceleration) + dq * jerk
    j = j / bound["jerk"]
    if not limits.options.jerk_limit:  # smoothness needs only the joints that are worst off
        worst = np.array([abs(slope / bound["jerk"]).argmax(axis=0) for slope in (dq, dddq)])
        j = np.take_along_axis(j, worst[None], axis=1)
    for side in (1, -1):
        rows.add(rooted=side * j)
        if limits.has("acceleration"):
            rows.add(side * a / bound["acceleration"])
    if not (limits.has("effort") or limits.has("torque rate")):
        return rows

    model, drives = limits.model, limits.model.mechanism.drives
    terms = _torque_terms(model, q, slopes[0], slopes[1])
    A, B, G = map(on_grid, terms)
    viscous = on_grid(slopes[0] @ drives.damping_matrix) * ds
    coulomb = friction_torque(drives.ratios, 0.0, drives.friction, slopes[0], np.sign)
    for side in (1, -1):
        # Friction jumps where a joint turns round, so the worse side counts for the points nearby.
        dry = on_grid(maximum_filter1d(side * (coulomb + drives.torque_offset), 3, axis=0))
        loss = maximum_filter1d(side * np.sign(slopes[0]), 3, axis=0) * drives.load_friction
        gain = side * (1 + on_grid(loss))
        _require_reserve(path, s, gain * G + dry, limits)
        rows.add(
            gain * (A * acceleration + B * speed_squared) / bound["effort"],
            (gain * G + dry) / bound["effort"],
            root=side * viscous / bound["effort"],
        )
    if limits.has("torque rate"):
        nudged = (here + _STEP * slope for here, slope in zip((q, *slopes), slopes, strict=False))
        dA, dB, dG = map(on_grid, (_torque_terms(model, *nudged) - terms) / _STEP)
        rate = ds * (dB * speed_squared + (2 * B + dA) * acceleration) + A * jerk
        damped = np.einsum("ij,cjpk->cipk", drives.damping_matrix, a)
        for scale in (1 / bound["torque rate"], -1 / bound["torque rate"]):
            rows.add(scale * damped, rooted=scale * rate, root=scale * ds * dG)
    return rows


def _torque_terms(model: Model, q: Array, dq: Array, ddq: Array) -> Array:
    """A, B and G."""
    G = model.gravity(q)
    A, B = model.inverse_dynamics(q, 0 * dq, dq), model.inverse_dynamics(q, dq, ddq)
    return np.array([A - G, B - G, G])


def _require_reserve(path: Path, s: Array, static: Array, limits: TimingLimits) -> None:
    """Raise where gravity and friction alone exceed a limit, since the arm could not stop there."""
    effort = limits.bounds["effort"]
    share = static / effort[:, None, None]
    joint, point, cell = np.unravel_index(share.argmax(), share.shape)
    if share[joint, point, cell] >= _NO_RESERVE:
        limited = limits.model.robot.coordinates[joint]
        unit = "N" if limited.kind == "prismatic" else "N·m"
        needed = static[joint, point, cell]
        cure = "Change the path or the payload"
        raise TrajectoryError(
            f"No timing can do: {limited.name} needs {needed:.4g} {unit} against gravity and "
            f"friction {path.place(float(s[point, cell]))}, and may use {effort[joint]:.4g} of its "
            f"{limited.effort:.4g} {unit}. "
            + (f"{cure}, or raise `effort_share`." if needed < limited.effort else f"{cure}.")
        )


class RetimedTrajectory(Trajectory):
    """What `retime` returns: a `Trajectory` that knows its limits, which `plot` then shows."""

    def __init__(self, limits: TimingLimits, times: Array, states: Sequence[Array]) -> None:
        super().__init__(times, *states, joint_names=limits.model.joint_names)
        self._limits = limits

    def usage(self, times: ArrayLike) -> dict[str, Array]:
        """The share of each kind of limit that each joint uses at increasing times: (N, n) each."""
        t = Trajectory(times, times).times
        demands, bounds = self._limits.demands(t, *self.sample(t)), self._limits.bounds
        return {
            kind: abs(demands[kind]) / bounds[kind] for kind in bounds if self._limits.has(kind)
        }


def retime(model: Model, path: ArrayLike | Trajectory, **options: Any) -> RetimedTrajectory:
    """The fastest motion along a path, from rest to rest, with a continuous acceleration.

    `path` has shape (N, n), and is taken as a smooth curve through its points. A `Trajectory`
    gives its own curve and keeps its stops. Collisions are not checked.

    It uses `effort_share` (0.8) and `velocity_share` (0.8) of the robot's limits. The effort
    includes friction, rotors and the model's payload. `acceleration_limit`, `jerk_limit` and
    `torque_rate_limit` are optional, each one number, a list or a dict by joint. `effort_share`
    applies to the torque rate too. The curve passes within `tolerance` of each point. By default
    that is 1e-4, and a noisy recording is smoothed first, with a warning.
    """
    if not isinstance(model, Model):
        raise InputError(f"retime takes a Model, not {type(model).__name__}. Use Model(robot).")
    limits = TimingLimits(model, RetimeOptions().updated(options))
    return timed(paths_of(model.robot, path, limits.options.tolerance), limits)


def timed(
    paths: list[Path], limits: TimingLimits, *, from_outside: bool = False
) -> RetimedTrajectory:
    """The paths, one after the other. `from_outside` lets them start beyond a position limit."""
    kinds = ("velocity", "effort", "acceleration", "torque rate")
    if not any(map(limits.has, kinds)) and not limits.options.jerk_limit:
        raise TrajectoryError(
            "The robot has no velocity or effort limit, so no timing is the fastest. Load it with "
            "`velocity` or `effort`, or give an `acceleration_limit`."
        )
    start = paths[0].start
    lower, upper = (limits.model.robot.values(end) for end in ("lower", "upper"))
    if from_outside:
        lower, upper = np.minimum(lower, start), np.maximum(upper, start)
    for path in paths:
        _require_within(path, lower, upper, limits.model.joint_names)
    all_times, all_states = [np.zeros(1)], [np.array([[start], [0 * start], [0 * start]])]
    for path in (path for path in paths if path.length):
        times, states = timing(path, limits)
        all_times.append(all_times[-1][-1] + times[1:])
        all_states.append(states[:, 1:])
    return RetimedTrajectory(limits, np.concatenate(all_times), list(np.hstack(all_states)))


def _require_within(path: Path, lower: Array, upper: Array, names: Sequence[str]) -> None:
    s, q = np.zeros(1), path.start[None]
    if path.length:
        knots = path.curve.x
        s = np.interp(
            np.linspace(0, len(knots) - 1, 2000 + 8 * len(knots)), range(len(knots)), knots
        )
        q = path.curve(s)
    excess = np.maximum(lower - q, q - upper)
    row, joint = np.unravel_index(excess.argmax(), excess.shape)
    if excess[row, joint] > _OUTSIDE:
        raise TrajectoryError(
            f"The path takes {names[joint]} to {q[row, joint]:.5g} {path.place(float(s[row]))}, "
            f"outside its limits of {lower[joint]:.5g} to {upper[joint]:.5g}. Move the points "
            "inwards, or add some where the curve swings out between them."
        )
