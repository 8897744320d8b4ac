"""Inverse kinematics: the joint positions that give a pose, or a straight line of poses."""

import math

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from lagrange_control.arrays import Array, as_numbers, as_pose, as_vector
from lagrange_control.collision.checker import CollisionChecker, checker_for
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.errors import InputError, TrajectoryError

TOLERANCE = 1e-7  # m and rad
TYPED = 1e-4  # m: the rounding of a pose, which an arm with few joints cannot follow
_LEVER = 0.3  # m: an error of one radian counts as this far
_LONGEST_STEP = 1.0  # rad or m
_TURN = 2 * np.pi
_SEEDS = 28  # from everywhere in each round, and half as many from around the start
_ROUNDS = 8
_NEIGHBOURHOOD = 0.5  # rad or m: a solution this near is taken without a search for others
_REFINED = 4  # the solutions of a redundant arm that are moved nearer
_LONGEST = 0.04  # rad or m: a joint's step between two points
_FEWEST = 20  # steps
_SMALLEST = 1e-5  # of the line: a step that still fails has met a singularity or a limit


def as_target(pose: ArrayLike) -> Array:
    """A 4 × 4 pose with an exact rotation, or three numbers for a position alone."""
    if as_numbers(pose, "A pose").shape == (3,):
        return as_vector(pose, 3, "A position")
    target = as_pose(pose)
    left, _, right = np.linalg.svd(target[:3, :3])
    target[:3, :3] = left @ right
    return target


class PoseSolver:
    """Levenberg–Marquardt steps on a link's pose error, within the position limits."""

    def __init__(self, model: Model, link: str, lower: Array, upper: Array) -> None:
        self._dynamics, self._link, self.lower, self.upper = model.unchecked, link, lower, upper
        self.joint_names = model.joint_names
        # A whole turn changes nothing, unless a mimic joint follows by a fraction of it.
        self._periodic = np.ones(len(lower), dtype=bool)
        for body in model.mechanism.bodies:
            if body.joint.kind == "prismatic" or body.multiplier % 1:
                self._periodic[body.coordinate] = False
        self._endless = self._periodic & (upper - lower >= _TURN)

    def errors(self, q: Array, target: Array) -> Array:
        """For each row of q, the link's pose error, with angles scaled to metres."""
        poses = np.array([self._dynamics.pose(row, self._link) for row in q])
        if target.ndim == 1:
            return np.array(target - poses[:, :3, 3])
        turns = target[:3, :3] @ poses[:, :3, :3].transpose(0, 2, 1)
        angles = np.array([pin.log3(turn) for turn in turns])
        return np.hstack([target[:3, 3] - poses[:, :3, 3], _LEVER * angles])

    def residual(self, q: Array, target: Array) -> tuple[float, float]:
        """How far one position leaves the link from the target, in metres and in radians."""
        error = self.errors(q[None], target)[0]
        return float(np.linalg.norm(error[:3])), float(np.linalg.norm(error[3:])) / _LEVER

    def solve(self, seeds: Array, target: Array, steps: int) -> tuple[Array, Array]:
        """Where each seed ends, and the size of its error there: zero for a solution."""
        q = np.clip(seeds, self.lower, self.upper)
        errors = self.errors(q, target)
        size, damping = np.linalg.norm(errors, axis=1), np.full(len(q), 0.1)
        for _ in range(steps):
            rows = np.flatnonzero((size > TOLERANCE * _LEVER) & (damping < 1e4))
            if not len(rows):
                break
            trial = self._stepped(q[rows], errors[rows], damping[rows] * size[rows] ** 2 + 1e-12)
            new = self.errors(trial, target)
            new_size = np.linalg.norm(new, axis=1)
            better = new_size < size[rows]
            stuck = better & (new_size > 0.999 * size[rows])
            damping[rows] *= np.where(stuck, 100, np.where(better, 0.5, 10))
            rows = rows[better]
            q[rows], errors[rows], size[rows] = trial[better], new[better], new_size[better]
        return q, size * (size > np.where(damping < 1e4, TOLERANCE * _LEVER, TYPED))

    def null_space_step(self, q: Array, target: Array, near: Array, share: Array) -> Array:
        """A null-space step from each solution, by `share` of the way to `near`."""
        pull = share[:, None] * (near - q)
        return self._stepped(q, self.errors(q, target), np.full(len(q), 1e-10), pull)

    def nearest_turns(self, q: Array, near: Array) -> Array:
        """The same poses, with each joint on the turn within its limits that is nearest `near`."""
        fewest, most = np.ceil((self.lower - q) / _TURN), np.floor((self.upper - q) / _TURN)
        turns = np.clip(np.round((near - q) / _TURN), fewest, most)
        return np.array(q + _TURN * turns * self._periodic)

    def _stepped(self, q: Array, errors: Array, damping: Array, pull: Array | None = None) -> Array:
        """q + p + Jᵀ (J Jᵀ + λ)⁻¹ (e − J p), with the joints that would pass a limit held at it."""
        size = errors.shape[1]
        J = np.array([self._dynamics.jacobian(row, self._link)[:size] for row in q])
        J[:, 3:] *= _LEVER
        base = np.zeros_like(q) if pull is None else pull
        free, moved = np.ones_like(q, dtype=bool), q
        for _ in range(3):
            usable = J * free[:, None]
            normal = usable @ usable.transpose(0, 2, 1) + damping[:, None, None] * np.eye(size)
            force = np.linalg.solve(normal, errors[..., None] - J @ base[..., None])
            step = base + (force * usable).sum(axis=1)
            moved = q + step / np.maximum(1, abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP)
            outside = (moved < self.lower) | (moved > self.upper)
            if pull is None and (around := outside & self._endless).any():
                moved = moved - _TURN * np.sign(step) * around
                outside &= ~around
            if not (outside & free).any():
                break
            base = np.where(outside, np.clip(moved, self.lower, self.upper) - q, base)
            free &= ~outside
        return np.clip(moved, self.lower, self.upper)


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


def straight_line(
    solver: PoseSolver, start: Array, ends: tuple[Array, Array], goal: Array | None
) -> Array:
    """Points from `start`, as the link goes from one of `ends` to the other at an even rate.

    The ends are poses, between which it turns about one axis, or positions. With `goal`, the last
    point has those joint positions. Otherwise the joints move as little as they can.
    """
    points, done, step = [start], 0.0, 1 / _FEWEST
    while done < 1:
        share = 1.0 if done + 1.25 * step >= 1 else done + step
        seed, target = points[-1], _between(*ends, share)
        if goal is not None:
            seed = seed + (goal - seed) * (share - done) / (1 - done)
        (q,), (error,) = solver.solve(seed[None], target, 15)
        change = abs(q - points[-1]).max()
        if not error and change < _LONGEST:
            points.append(q)
            done, step = share, min(step * (1.5 if change < _LONGEST / 2 else 1), 1 / _FEWEST)
        elif (step := step / 2) < _SMALLEST:
            raise TrajectoryError(
                f"The straight line fails {done:.0%} of the way: {_cause(solver, q, error)}. "
                "Move by the joints instead, or plan the motion with MoveIt."
            )
    return np.array(points)


def _between(first: Array, last: Array, share: float) -> Array:
    target = first + share * (last - first)
    if target.ndim == 2:
        turn = Rotation.from_matrix(last[:3, :3] @ first[:3, :3].T).as_rotvec()
        target[:3, :3] = Rotation.from_rotvec(share * turn).as_matrix() @ first[:3, :3]
    return target


def _cause(solver: PoseSolver, q: Array, error: float) -> str:
    for joint in np.flatnonzero(np.minimum(q - solver.lower, solver.upper - q) < 1e-3)[:1]:
        return f"{solver.joint_names[joint]} reaches its limit"
    if error:
        return "it leaves the arm's reach"
    return "the arm would have to jump, at a singularity or to another branch of its solutions"
