"""The limits along a path, as constraints on x = (dσ/dt)², a quadratic B-spline over the grid.

With primes for derivatives by s, the rigid-body torque is τ = A s̈ + B ṡ² + G, where A = M q′,
B = M q″ + C(q, q′) q′ and G = g(q). Both ṡ² and s̈ are linear in x, and so are the acceleration and
the torque. Their rates of change, and viscous friction, have one more factor of √x.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import friction_torque
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError
from lagrange_control.motion.grid import Grid
from lagrange_control.motion.limits import TimingLimits
from lagrange_control.motion.path import Path
from lagrange_control.motion.solver import BASIS, POINTS, ConstraintRows

_STEP = 1e-6  # of s, for the slopes of A, B and G
_BULGE = 0.1
_NO_RESERVE = 0.999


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
