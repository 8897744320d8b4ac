"""The joint positions that take a link along a straight line."""

import numpy as np
from scipy.spatial.transform import Rotation

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.motion.pose_solver import PoseSolver

_LONGEST = 0.04  # rad or m: a joint's step between two points
_FEWEST = 20  # steps
_SMALLEST = 1e-5  # of the line: a step that still fails has met a singularity or a limit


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
