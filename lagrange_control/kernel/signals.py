"""The small operations on signals that every part of the kernel uses."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array

Scalar = Any  # a number or a truth value, which may be traced
Mask = Any  # a truth value for each joint
TINY = 1e-150  # added to a divisor that may be zero


def clamp(values: Any, bounds: Any) -> Any:
    """`values` within ±bounds."""
    return np.minimum(np.maximum(values, -bounds), bounds)


def beyond(values: Any, band: Any) -> Any:
    """What is left of `values` outside a dead band."""
    return values - clamp(values, band)


def low_pass(last: Any, new: Any, dt: Scalar, time: Any) -> Any:
    """One step of a first-order filter with this time constant. Zero lets `new` through."""
    return new + (last - new) * (time / (time + dt + TINY))


def norm(vector: Array) -> Scalar:
    """The length of a vector."""
    return np.sqrt(vector.dot(vector))


def largest(values: Array) -> Mask:
    """True for the first of the largest values alone."""
    return np.arange(len(values)) == np.argmax(values)


def nowhere(size: int) -> Mask:
    """False for every joint."""
    return np.zeros(size, dtype=bool)
