"""inverse_kinematics: the nearest joint positions that give a pose, within limits and free."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.collision.checker import CollisionChecker, checker_for
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.motion.pose_solver import PoseSolver, as_target

_SEEDS = 28  # from everywhere in each round, and half as many from around the start
_ROUNDS = 8
_NEIGHBOURHOOD = 0.5  # rad or m: a solution this near is taken without a search for others
_REFINED = 4  # the solutions of a redundant arm that are moved nearer


def inverse_kinematics(
    model: Model,
    pose: ArrayLike,
    *,
    near: ArrayLike | None = None,
    link: str | None = None,
    avoid_collisions: bool = True,
) -> Array:
    """The joint positions that put `link` (default: the tip) at `pose`, to 0.1 µm and 0.1 µrad.

    A pose that the arm can only come within 0.1 mm of, as when it was rounded, counts as reached.
    `pose` is 4 × 4 in the root link's frame, or three numbers for a position in any orientation.
    Of the solutions found within the limits and free of collision, it gives the nearest to `near`
    (default: zero). The same call gives the same answer. Without a solution it raises
    TrajectoryError, which says by how much the pose is missed, or what collides.
    """
    if not isinstance(model, Model):
        raise InputError(f"inverse_kinematics takes a Model, not {type(model).__name__}.")
    robot = model.robot
    start = robot.values("nearest_zero")
    start = start if near is None else as_vector(near, len(start), "near")
    name = robot.tool(link, "link")
    checker = checker_for(robot) if avoid_collisions else None
    limits = robot.values("lower"), robot.values("upper")
    return nearest_solution(model, name, as_target(pose), start, limits, checker)


def nearest_solution(
    model: Model,
    link: str,
    target: Array,
    near: Array,
    limits: tuple[Array, Array],
    checker: CollisionChecker | None,
) -> Array:
    """Solve from `near`. Unless that solution is close by, restart from random seeds too."""
    solver, random = PoseSolver(model, link, *limits), np.random.default_rng(0)
    low, high = position_range(model.robot)
    moves = (
        abs(model.jacobian(random.uniform(low, high, (2, len(near))), link)).sum(axis=(0, 1)) > 0
    )
    is_redundant = moves.sum() > (3 if target.ndim == 1 else 6)

    def distances(q: Array) -> Array:
        return np.array(np.linalg.norm(q - near, axis=1))

    def free(q: Array) -> np.ndarray:
        return np.ones(len(q), dtype=bool) if checker is None else checker.free(q)

    def moved_nearer(q: Array) -> Array:
        """Along the arm's self-motion towards `near`, as long as that is free."""
        share = np.ones(len(q))
        for _ in range(12):
            trial = solver.null_space_step(q, target, near, share)
            if (rows := np.flatnonzero(abs(trial - q).max(axis=1) > 2e-3)).size == 0:
                break
            trial, errors = solver.solve(trial[rows], target, 6)
            better = (errors == 0) & (distances(trial) < distances(q[rows])) & free(trial)
            q[rows[better]] = trial[better]
            share[rows[~better]] /= 3
        return q

    found, blocked, closest = np.empty((0, len(near))), None, (math.inf, near)
    for round_ in range(_ROUNDS + 1):
        seeds = near[None]
        if round_:
            seeds = random.uniform(low, high, (_SEEDS, len(near)))
            around = near + (high - low) / 10 * random.normal(size=(_SEEDS // 2, len(near)))
            seeds = np.where(moves, np.vstack([seeds, around]), near)
        q, errors = solver.solve(seeds, target, 30 if round_ < 2 else 80)
        closest = min(closest, (errors.min(), q[errors.argmin()]), key=lambda pair: pair[0])
        q = solver.nearest_turns(q[errors == 0], near)
        if not len(q) and not len(found):
            continue
        q = q[np.argsort(distances(q))]
        q = q[np.append(True, abs(np.diff(q, axis=0)).max(axis=1) > 1e-4)[: len(q)]]
        blocked = q[0] if blocked is None else blocked
        q = q[free(q)]
        found = np.vstack([found, moved_nearer(q[:_REFINED]) if is_redundant and len(q) else q])
        if len(found) and (round_ or distances(found).min() < _NEIGHBOURHOOD):
            return np.array(found[distances(found).argmin()])
    if blocked is not None and checker is not None:
        raise TrajectoryError(
            f"{link} reaches the pose only in collision: in the nearest solution, "
            f"{checker.collisions(blocked, checker.margins)[0]}."
        )
    metres, radians = solver.residual(closest[1], target)
    angle = f" and {math.degrees(radians):.3g}°" if target.ndim == 2 else ""
    raise TrajectoryError(
        f"The pose is out of reach: within its limits, the arm brings {link} no nearer than "
        f"{1e3 * metres:.4g} mm{angle}."
    )
