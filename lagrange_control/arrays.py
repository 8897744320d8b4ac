"""The array type, and the checks on arrays that users hand in."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_control.errors import InputError

Array = NDArray[np.float64]


def as_numbers(values: ArrayLike, name: str) -> Array:
    """`values` as real numbers, finite or not. An array of floats is not copied."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def as_vector(values: ArrayLike, size: int, name: str) -> Array:
    """A copy of `values` as `size` finite numbers."""
    vector = np.atleast_1d(as_numbers(values, name))
    if vector.shape != (size,):
        raise InputError(f"{name} must have shape ({size},), not {vector.shape}.")
    if not all_finite(vector):
        raise InputError(f"{name} must be finite, not {vector.tolist()}.")
    return vector.copy()


def all_finite(values: Array) -> bool:
    """Whether no entry is NaN or infinite. Counting is twice as fast as `all` on short arrays."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def within(values: Array, bounds: Array) -> bool:
    """Whether every |value| is at most its bound. NaN is within nothing."""
    return bool(np.count_nonzero(np.abs(values) <= bounds) == values.size)
