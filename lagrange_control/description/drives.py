"""Drives: the rotors and the friction between a robot's motors and its links."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagrange_control.arrays import Array

Sign = Callable[[Any], Any]  # of each speed in an array


def friction_torque(ratios: Any, damping: Any, coulomb: Any, v: Any, sign: Sign) -> Any:
    """Rᵀ (damping ω + coulomb sign ω), for drives that turn at ω = R v.

    The arrays may hold numbers, SymPy expressions or the traced values of the code generator.
    """
    speeds = v.dot(ratios.T)
    return (damping * speeds + coulomb * sign(speeds)).dot(ratios)


@dataclass(frozen=True, eq=False)
class Drives:
    """Every rotor and source of friction: one row for each body, then one for each coupling.

    The drives turn at ω = R v, where R is `ratios`, and take from the joints

        friction(v, load) = Rᵀ (damping ω + friction sign ω) + load_friction |load| sign v + offset.

    The load is the torque that a joint passes on to its links: the inverse dynamics, less any
    external torque. Gears lose a share of it, as their teeth are pressed together.
    """

    ratios: Array
    armature: Array
    damping: Array
    friction: Array
    torque_offset: Array  # for each coordinate
    load_friction: Array  # for each coordinate
    sliding_speed: float

    def losses(self, v: Array, load: Array | None = None, sign: Sign | None = None) -> Array:
        """friction(v, load), for one state or a batch. Without `load`, that of an unloaded arm."""
        sign = sign or self.direction
        if self._is_viscous_only:
            torque: Array = v.dot(self.damping_matrix)
        else:
            torque = friction_torque(self.ratios, self.damping, self.friction, v, sign)
            torque += self.torque_offset
        if load is not None and self.has_load_friction:
            torque = torque + self.load_friction * abs(load) * sign(v)
        return torque

    def coulomb_level(self, load: Array | None = None) -> Array:
        """The most Coulomb friction that each joint can have: what it holds at rest."""
        if load is None or not self.has_load_friction:
            return self._unloaded_level
        return self._unloaded_level + self.load_friction * abs(load)

    def load_under(self, v: Array, effort: Array) -> Array:
        """The load that sliding joints pass on of the motors' `effort`.

        It solves effort = load + friction(v, load). Since `load_friction` is below 1, the load has
        the sign of the effort minus the unloaded friction.
        """
        left = effort - self.losses(v)
        return left / self.effort_per_load(v, left)

    def effort_per_load(self, v: Array, load: Array) -> Array:
        """∂ effort/∂ load: above 1 while the motor drives the load, and below while it brakes."""
        slope: Array = 1 + self.load_friction * self.direction(v) * np.sign(load)
        return slope

    def direction(self, speeds: Array) -> Array:
        """sign(speed), or a ramp from −1 to 1 within ±`sliding_speed`."""
        if not self.sliding_speed:
            return np.sign(speeds)
        return np.maximum(np.minimum(speeds / self.sliding_speed, 1.0), -1.0)

    def matrix(self, coefficients: Array) -> Array:
        """Rᵀ diag(coefficients) R: the rotors' part of M, or the damping matrix."""
        return self.ratios.T @ (coefficients[:, None] * self.ratios)

    def with_friction_share(self, share: float) -> "Drives":
        """These drives with a share of their friction, for an arm that compensates for the rest."""
        return replace(
            self,
            damping=share * self.damping,
            friction=share * self.friction,
            load_friction=share * self.load_friction,
        )

    @cached_property
    def damping_matrix(self) -> Array:
        """D, with viscous friction D v."""
        return self.matrix(self.damping)

    @cached_property
    def has_load_friction(self) -> bool:
        """Whether friction depends on the load. If not, callers can skip computing it."""
        return bool(self.load_friction.any())

    @cached_property
    def _is_viscous_only(self) -> bool:
        return not (self.friction.any() or self.torque_offset.any())

    @cached_property
    def _unloaded_level(self) -> Array:
        level: Array = self.friction @ abs(self.ratios)
        return level
