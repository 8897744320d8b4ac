"""A rigid body's mass, centre of mass and inertia.

Its pseudo-inertia is the 4 × 4 matrix J = ∫ [p; 1] [p; 1]ᵀ dm. Some body has these parameters
exactly when J is positive semidefinite (Wensing, Kim and Slotine, 2018).
"""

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
        center, turned = transform[:3] @ (*self.center, 1.0), rotation @ self.inertia @ rotation.T
        return self.from_arrays(self.mass, center, (turned + turned.T) / 2)

    def __add__(self, other: "Inertial") -> "Inertial":
        if other == Inertial():
            return self
        if self == Inertial():
            return other
        return self.from_parameters(self.parameters() + other.parameters())


def _parallel_axis(mass: float, center: Array) -> Array:
    return mass * (center @ center * np.eye(3) - np.outer(center, center))


def _unit_matrix(parameters: Array) -> Array:
    inertia = np.zeros((3, 3))
    inertia[np.tril_indices(3)] = inertia.T[np.tril_indices(3)] = parameters[4:]
    matrix = np.zeros((4, 4))
    matrix[:3, :3] = np.trace(inertia) / 2 * np.eye(3) - inertia
    matrix[3, :3] = matrix[:3, 3] = parameters[1:4]
    matrix[3, 3] = parameters[0]
    return matrix


BASIS = np.array([_unit_matrix(unit) for unit in np.eye(10)])  # ∂J/∂parameter
TO_PARAMETERS = np.linalg.pinv(BASIS.reshape(10, 16).T)  # from J, flattened


def to_matrix(parameters: Array) -> Array:
    """J, of shape (…, 4, 4), from parameters of shape (…, 10)."""
    return np.tensordot(parameters, BASIS, 1)


def to_parameters(matrix: Array) -> Array:
    """The inverse of `to_matrix`, for one body."""
    return TO_PARAMETERS @ matrix.ravel()


def ball(mass: float, center: Array, radius: float) -> Inertial:
    """A solid ball."""
    return Inertial.from_arrays(mass, center, 0.4 * mass * radius**2 * np.eye(3))


def mass_covariance(inertial: Inertial) -> Array:
    """The covariance of the mass about its centre, in m². No eigenvalue can be negative."""
    inertia = np.array(inertial.inertia)
    covariance: Array = (np.trace(inertia) / 2 * np.eye(3) - inertia) / inertial.mass
    return covariance


def is_possible(inertial: Inertial) -> bool:
    """Whether some body, or empty space, has this inertial."""
    if inertial.mass <= 0:
        return inertial.mass == 0 and not np.any(inertial.inertia)
    extents = np.linalg.eigvalsh(mass_covariance(inertial))
    return bool(extents[0] >= -1e-12 * extents[-1])


def with_least_extent(inertial: Inertial, least: float) -> Inertial:
    """The nearest body whose mass has a standard deviation of `least` metres in every direction."""
    if inertial.mass <= 0:
        return Inertial()
    extents, axes = np.linalg.eigh(mass_covariance(inertial))
    moment = inertial.mass * (axes * np.maximum(extents, least**2)) @ axes.T
    inertia = np.trace(moment) * np.eye(3) - moment
    return Inertial.from_arrays(inertial.mass, inertial.center, inertia)


def congruence_map(before: Array, after: Array) -> Array:
    """The map A nearest the identity with A J_before Aᵀ = J_after.

    Applied to each part of a body, it keeps every part possible and gives the right sum.
    """
    root = np.linalg.cholesky(before)
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ after @ inverse.T)
    mapping: Array = root @ (vectors * np.sqrt(values)) @ vectors.T @ inverse
    return mapping
