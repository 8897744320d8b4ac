"""The difference of two poses, and other six-vectors: linear first, in the root link's axes."""

from typing import Any

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.kernel.signals import TINY, largest, norm


def pose_error(target: Array, pose: Array) -> Array:
    """The translation and the rotation vector from `pose` to `target`."""
    turn = rotation_vector(target[:3, :3].dot(pose[:3, :3].T))
    return np.concatenate([target[:3, 3] - pose[:3, 3], turn])


def rotation_vector(R: Any) -> Any:
    """The axis times the angle. Traced, it goes by the quaternion q, which holds at half a turn."""
    if isinstance(R, np.ndarray):
        return pin.log3(R)
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = R
    rows = [
        [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
        [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
        [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
        [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
    ]
    outer = np.stack([np.stack(row) for row in rows])  # 4 q qᵀ, so each row is along ±q
    q = largest(outer.diagonal()) @ outer
    q = np.where(q[0] < 0, -q, q)
    sine = norm(q[1:])
    return q[1:] * (2 * np.arctan2(sine, q[0]) / (sine + TINY))


def limited(vector: Array, bounds: Any) -> Any:
    """A twist or wrench, scaled as a whole until both of its halves are within their bounds."""
    excess = np.maximum(norm(vector[:3]) / bounds[0], norm(vector[3:]) / bounds[1])
    return vector / np.maximum(excess, 1.0)


def both_halves(rotation: Array) -> Array:
    """The 6 × 6 matrix that turns a twist or a wrench."""
    zero = np.zeros((3, 3))
    top, bottom = np.concatenate([rotation, zero], 1), np.concatenate([zero, rotation], 1)
    return np.concatenate([top, bottom])


def six(values: tuple[float, ...]) -> Array:
    """One number for each axis, from six or from one for each three."""
    return np.repeat(np.array(values, dtype=float), 6 // len(values))
