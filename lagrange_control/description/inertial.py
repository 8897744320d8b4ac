"""A rigid body's mass, centre of mass and inertia."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Vector, vector

PARAMETER_NAMES = ("m", "mx", "my", "mz", "Ixx", "Ixy", "Iyy", "Ixz", "Iyz", "Izz")
_LOWER_TRIANGLE = np.tril_indices(3)  # xx, xy, yy, xz, yz, zz: Pinocchio's order


@dataclass(frozen=True)
class Inertial:
    """Mass, centre of mass in the link's frame, and inertia about it in the link's axes."""

    mass: float = 0.0
    center: Vector = (0.0, 0.0, 0.0)
    inertia: tuple[Vector, Vector, Vector] = ((0.0, 0.0, 0.0),) * 3

    @classmethod
    def from_arrays(cls, mass: float, center: ArrayLike, inertia: ArrayLike) -> "Inertial":
        """From a centre of mass and a 3 × 3 tensor about it."""
        x, y, z = map(vector, np.asarray(inertia))
        return cls(float(mass), vector(center), (x, y, z))

    @classmethod
    def from_moments(cls, mass: float, center: ArrayLike, moments: ArrayLike) -> "Inertial":
        """From a centre of mass and xx, xy, xz, yy, yz, zz about it."""
        return cls.from_arrays(mass, center, np.take(moments, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]))

    @classmethod
    def from_parameters(cls, parameters: Array) -> "Inertial":
        """The inverse of `parameters`."""
        mass = parameters[0]
        center = parameters[1:4] / mass if mass else np.zeros(3)
        about_origin = np.zeros((3, 3))
        about_origin[_LOWER_TRIANGLE] = about_origin.T[_LOWER_TRIANGLE] = parameters[4:]
        return cls.from_arrays(mass, center, about_origin - _parallel_axis(mass, center))

    def parameters(self) -> Array:
        """The ten numbers that the dynamics are linear in, inertia about the frame's origin."""
        center = np.array(self.center)
        about_origin = np.array(self.inertia) + _parallel_axis(self.mass, center)
        return np.concatenate([[self.mass], self.mass * center, about_origin[_LOWER_TRIANGLE]])

    def transformed(self, transform: Array) -> "Inertial":
        """The same body, seen from a frame in which ours has the 4 × 4 pose `transform`."""
        rotation = transform[:3, :3]
        center = rotation @ self.center + transform[:3, 3]
        return self.from_arrays(self.mass, center, rotation @ self.inertia @ rotation.T)

    def __add__(self, other: "Inertial") -> "Inertial":
        if other == Inertial():
            return self
        if self == Inertial():
            return other
        return self.from_parameters(self.parameters() + other.parameters())


def _parallel_axis(mass: float, center: Array) -> Array:
    shift: Array = mass * (center @ center * np.eye(3) - np.outer(center, center))
    return shift
