"""The state and the small operations that every part of the kernel uses."""

import inspect
from copy import copy
from typing import Annotated, Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.tracing.trace import Part

Scalar = Any  # a number or a truth value, which may be traced
Flag = Annotated[Any, "a truth value"]
Mask = Annotated[Any, "a truth value for each joint"]
TINY = 1e-150  # added to a divisor that may be zero


class Stateful(Part):
    """A part whose state starts at zero or false. An `Array` has a number for each joint."""

    def __init__(self, size: int) -> None:
        at_rest = {Array: np.zeros(size), Mask: nowhere(size), Scalar: 0.0, Flag: np.False_}
        for kind in type(self).__mro__:
            for name, annotation in inspect.get_annotations(kind).items():
                if annotation in at_rest:
                    setattr(self, name, copy(at_rest[annotation]))


def clamp(values: Any, bounds: Any) -> Any:
    """`values` within ±bounds."""
    return np.minimum(np.maximum(values, -bounds), bounds)


def beyond(values: Any, band: Any) -> Any:
    """What is left of `values` outside a dead band."""
    return values - clamp(values, band)


def low_pass(last: Any, new: Any, dt: Scalar, time: Any) -> Any:
    """One step of a first-order filter with this time constant. Zero lets `new` through."""
    return new + (last - new) * (time / (time + dt + TINY))


class Smoothed(Part):
    """A signal through two such filters in a row, which reach half of a step after 1.7 × `time`."""

    halfway: Array
    value: Array

    def __init__(self, shape: int | tuple[int, int], time: float) -> None:
        self.halfway, self.value, self._time = np.zeros(shape), np.zeros(shape), time

    def add(self, new: Array, dt: Scalar) -> None:
        """Go on by `dt`."""
        share = -np.expm1(-dt / self._time)
        self.halfway = self.halfway + share * (new - self.halfway)
        self.value = self.value + share * (self.halfway - self.value)

    def set(self, value: Any, when: Scalar) -> None:
        """Jump to a steady value."""
        self.halfway = np.where(when, value, self.halfway)
        self.value = np.where(when, value, self.value)


def norm(vector: Array) -> Scalar:
    """The length of a vector."""
    return np.sqrt(vector.dot(vector))


def largest(values: Array) -> Mask:
    """True for the first of the largest values alone."""
    return np.arange(len(values)) == np.argmax(values)


def nowhere(size: int) -> Mask:
    """False for every joint."""
    return np.zeros(size, dtype=bool)
