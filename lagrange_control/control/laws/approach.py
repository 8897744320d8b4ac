"""The difference of two poses, and the way from one to another at a bounded speed."""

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


def limited(six: Array, bounds: Sequence[float]) -> Array:
    """A twist or wrench, scaled as a whole until both of its halves are within their bounds."""
    values = six.tolist()
    excess = max(math.hypot(*values[:3]) / bounds[0], math.hypot(*values[3:]) / bounds[1])
    return six / excess if excess > 1 else six


class Approach:
    """A pose that moves straight to `target`. It starts and stops smoothly, without overshoot."""

    def __init__(self, pose: Array, twist: Array, target: Array) -> None:
        self.pose, self.twist, self.target = pose.copy(), twist, target

    def wanted(self, rate: float, max_speed: Sequence[float]) -> Array:
        """The twist that would close the gap at `rate`, in 1/s."""
        return limited(rate * pose_error(self.target, self.pose), max_speed)

    def advance(self, wanted: Array, rate: float, dt: float) -> None:
        """Move on. Following `wanted` at four times the rate is critical damping."""
        self.twist = self.twist + (wanted - self.twist) * -math.expm1(-4 * rate * dt)
        step = self.twist * dt
        self.pose[:3, 3] += step[:3]
        self.pose[:3, :3] = pin.exp3(step[3:]).dot(self.pose[:3, :3])
