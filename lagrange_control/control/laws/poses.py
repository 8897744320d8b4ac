"""The difference of two poses, and other six-vectors: linear first, in the root link's axes."""

import math
from collections.abc import Sequence

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array


def pose_error(target: Array, pose: Array) -> Array:
    """The translation and the rotation vector from `pose` to `target`, in the root link's axes."""
    error = np.empty(6)
    error[:3] = target[:3, 3] - pose[:3, 3]
    error[3:] = pin.log3(target[:3, :3].dot(pose[:3, :3].T))
    return error


def limited(vector: Array, bounds: Sequence[float]) -> Array:
    """A twist or wrench, scaled as a whole until both of its halves are within their bounds."""
    values = vector.tolist()
    excess = max(math.hypot(*values[:3]) / bounds[0], math.hypot(*values[3:]) / bounds[1])
    return vector / excess if excess > 1 else vector


def moved(pose: Array, step: Array) -> Array:
    """`pose` after a translation and a rotation vector: the inverse of `pose_error`."""
    result = pose.copy()
    result[:3, 3] += step[:3]
    result[:3, :3] = pin.exp3(step[3:]).dot(pose[:3, :3])
    return result


def six(values: tuple[float, ...]) -> Array:
    """One number for each axis, from six or from one for each three."""
    return np.repeat(values, 6 // len(values))
