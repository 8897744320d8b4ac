"""The extremes of M and g over a robot's range of positions."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import position_range, sample_positions
from lagrange_control.dynamics.singularity import singular_joints
from lagrange_control.progress import progress

SAMPLES = 1000
_BATCH = 50
_CLIMBS = 3
_FIRST_STEP, _LAST_STEP = 0.25, 1e-3  # of each joint's range


@dataclass(frozen=True, eq=False)
class Extremes:
    """Found by sampling, so the true extremes may lie a little further out."""

    eigenvalues: tuple[float, float]  # the least and the greatest of M
    singular: list[str]
    gravity: Array  # the greatest |gᵢ|, for each joint
    gravity_positions: Array  # row i is where joint i meets it


def extremes(model: Model) -> Extremes:
    """Sample M and g, and climb from the worst samples of each gᵢ."""
    positions = sample_positions(model.robot, SAMPLES)
    least, greatest, singular = np.inf, -np.inf, set()
    for batch in np.split(positions, SAMPLES // _BATCH):
        matrices = model.mass_matrix(batch)
        values = np.linalg.eigvalsh(matrices)
        least, greatest = min(least, values.min()), max(greatest, values.max())
        if values.min() < 0:  # an impossible inertia may show at a few poses only
            singular.update(singular_joints(matrices, model.joint_names))
    singular.update(model.singular_joints)
    ranked = np.argsort(-np.abs(model.gravity(positions)), axis=0)
    size = len(model.joint_names)
    starts = _CLIMBS if size <= 20 else 1
    peaks = [
        max((_climb(model, i, positions[k]) for k in ranked[:starts, i]), key=lambda peak: peak[0])
        for i in progress(range(size), "gravity")
    ]
    return Extremes(
        (float(least), float(greatest)),
        [name for name in model.joint_names if name in singular],
        np.array([torque for torque, _ in peaks]),
        np.array([position for _, position in peaks]),
    )


def _climb(model: Model, joint: int, q: Array) -> tuple[float, Array]:
    """A local maximum of |g[joint]|, by steps along the signs of its gradient.

    g = ∂V/∂q, so the gradient of g[joint] is the derivative of g along that one joint.
    """
    lower, upper = position_range(model.robot)
    gravity = model.unchecked.gravity
    nudge = 1e-6 * np.eye(len(q))[joint]
    steps, before = np.full(len(q), _FIRST_STEP), np.zeros(len(q))
    best = (0.0, q)
    for _ in range(100):
        g = gravity(q)
        if abs(g[joint]) > best[0]:
            best = (float(abs(g[joint])), q)
        uphill = np.sign((gravity(q + nudge) - gravity(q - nudge)) * g[joint])
        steps[uphill * before < 0] /= 2
        if steps.max() < _LAST_STEP:
            break
        q, before = np.clip(q + uphill * steps * (upper - lower) / 4, lower, upper), uphill
    return best
