"""PoseSolver: numerical inverse kinematics from many seeds at once."""

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers, as_pose, as_vector
from lagrange_control.dynamics.model import Model

TOLERANCE = 1e-7  # m and rad
TYPED = 1e-4  # m: the rounding of a pose, which an arm with few joints cannot follow
_LEVER = 0.3  # m: an error of one radian counts as this far
_LONGEST_STEP = 1.0  # rad or m
_TURN = 2 * np.pi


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
