"""Keeps the slow factorisations of a law, which hardly change from one cycle to the next."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from lagrange_control.arrays import Array, within

_MOVED = 1e-3  # rad: a Jacobian or an inertia changes by about a thousandth over this

Result = TypeVar("Result")


class PoseCache(Generic[Result]):
    """Calls `compute` with joint positions again only once a joint has moved by 1 mrad."""

    def __init__(self, compute: Callable[[Array], Result], radian: Array) -> None:
        self._compute, self._moved = compute, _MOVED * radian
        self._kept: tuple[Array, Result] | None = None  # one object, so any thread may call

    def __call__(self, q: Array) -> Result:
        """`q` may be several positions in rows."""
        if (kept := self._kept) is None or not within(q - kept[0], self._moved):
            self._kept = kept = np.array(q), self._compute(q)
        return kept[1]
