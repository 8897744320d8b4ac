"""The classical fourth-order Runge–Kutta method, for q̈ = a(q, v)."""

from collections.abc import Callable
from typing import Any

from lagrange_control.arrays import Array


def runge_kutta(
    acceleration: Callable[..., Array], q: Array, v: Array, h: float, *held: Any
) -> tuple[Array, Array]:
    """q and v after h seconds. `held` are further arguments of `acceleration`, such as a torque."""
    a1 = acceleration(q, v, *held)
    a2 = acceleration(q + h / 2 * v, v2 := v + h / 2 * a1, *held)
    a3 = acceleration(q + h / 2 * v2, v3 := v + h / 2 * a2, *held)
    a4 = acceleration(q + h * v3, v + h * a3, *held)
    middle = a2 + a3
    return q + h * v + h * h / 6 * (a1 + middle), v + h / 6 * (a1 + 2 * middle + a4)
