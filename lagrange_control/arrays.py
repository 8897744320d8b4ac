"""The array type, and the checks on arrays that users hand in."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_control.errors import InputError

Array = NDArray[np.float64]
_EYE = np.eye(3)


def as_numbers(values: ArrayLike, name: str, refusal: type[Exception] = InputError) -> Array:
    """`values` as real numbers, finite or not. An array of floats is not copied."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise refusal(f"{name} must be an array of real numbers: {error}") from None


def as_vector(values: ArrayLike, size: int, name: str) -> Array:
    """A copy of `values` as `size` finite numbers."""
    vector = np.atleast_1d(as_numbers(values, name))
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    if not all_finite(vector):
        raise InputError(f"{name} must be finite, not {vector.tolist()}.")
    return vector.copy()


def as_pose(values: ArrayLike) -> Array:
    """A copy of `values` as a 4 × 4 homogeneous transform."""
    pose = as_numbers(values, "A pose")
    if pose.shape != (4, 4) or not within(pose, 1e6):
        raise InputError("A pose must be a 4 × 4 matrix of finite numbers.")
    rotation, ((a, b, c, _), (d, e, f, _), (g, h, i, _), last) = pose[:3, :3], pose.tolist()
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    if not within(rotation.T.dot(rotation) - _EYE, 1e-3) or determinant < 0 or last != [0, 0, 0, 1]:
        raise InputError("A pose must be a rotation and a translation, over the row 0 0 0 1.")
    return pose.copy()


def all_true(mask: NDArray[np.bool_]) -> bool:
    """`mask.all()`, five times as fast on short arrays: False is a zero byte."""
    return 0 not in mask.tobytes()


def any_true(mask: NDArray[np.bool_]) -> bool:
    """`mask.any()`, in the same way."""
    return 1 in mask.tobytes()


def all_finite(values: Array) -> bool:
    """Whether no entry is NaN or infinite."""
    return all_true(np.isfinite(values))


def within(values: Array, bounds: Array | float) -> bool:
    """Whether every |value| is at most its bound. NaN is within nothing."""
    return 0 not in (abs(values) <= bounds).tobytes()
