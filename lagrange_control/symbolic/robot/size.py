"""Which joints are parallel, and so how long a robot's equations will be."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.errors import InputError

MOST_JOINTS = 24
MOST_IN_CHAIN = 12
MOST_DIRECTIONS = 8  # seven joints and a gripper. Each makes M up to five times longer.
MOST_TERMS = 300_000

_PARALLEL = 0.01  # rad. Grouping changes the length of the equations, never their value.


def too_large(reason: str) -> InputError:
    """The error for a robot that exceeds a limit."""
    return InputError(
        f"This robot is too large for closed-form equations: {reason}. Choose fewer joints with "
        "--joints (in Python, load_robot's joints); the others are locked. For numbers at any "
        "size, use Model or `lagrange codegen`."
    )


def too_many_terms() -> InputError:
    """The error for a robot that proves too large while M is being built."""
    return too_large(
        f"M has more than {MOST_TERMS:,} terms. If its angles are typed as 1.5708, --round-angles "
        "removes most of them; so do numbers in place of --symbolic"
    )


def parallel_groups(mechanism: Mechanism, size: int) -> list[int]:
    """A group for each coordinate, shared by joints that turn in a row about parallel axes.

    Raises InputError for a robot past the limits above.
    """
    if len(mechanism.bodies) > MOST_JOINTS:
        raise too_large(f"{len(mechanism.bodies)} joints move, and the limit is {MOST_JOINTS}")
    groups = list(range(size))
    # For each body: the last turning axis in its frame, and that joint's coordinate.
    turning: dict[int, tuple[Array, int] | None] = {GROUND: None}
    chain, directions = {GROUND: 0}, {GROUND: 0}
    for index, body in enumerate(mechanism.bodies):
        chain[index], directions[index] = chain[body.parent] + 1, directions[body.parent]
        last = turning[body.parent]
        turning[index] = last = last and (body.placement[:3, :3].T @ last[0], last[1])
        if body.joint.kind == "prismatic":
            continue
        turning[index] = (np.array(body.joint.axis), body.coordinate)
        if last and np.linalg.norm(np.cross(last[0], body.joint.axis)) < _PARALLEL:
            kept, merged = sorted((groups[last[1]], groups[body.coordinate]))
            groups = [kept if group == merged else group for group in groups]
        else:
            directions[index] += 1
    if (longest := max(chain.values())) > MOST_IN_CHAIN:
        raise too_large(f"{longest} joints move in one chain, and the limit is {MOST_IN_CHAIN}")
    if (most := max(directions.values())) > MOST_DIRECTIONS:
        raise too_large(
            f"one chain turns about {most} axes that are not parallel to the one before, and the "
            f"limit is {MOST_DIRECTIONS}"
        )
    return groups
