"""Spatial motions, forces and inertias, and their transforms with the fewest operations."""

from dataclasses import dataclass
from typing import NamedTuple

from lagrange_control.codegen.graph import Scalar, Terms, is_zero, terms, zeros

X, Y, Z = range(3)
CYCLES = ((X, Y, Z), (Y, Z, X), (Z, X, Y))


def cross(a: Terms, b: Terms) -> Terms:
    """a × b."""
    return terms([a[j] * b[k] - a[k] * b[j] for _, j, k in CYCLES])


def along_z(length: Scalar) -> Terms:
    """(0, 0, length)."""
    return terms([0.0, 0.0, length])


class Spatial(NamedTuple):
    """A motion (ω, velocity at the origin) or a force (moment about the origin, force)."""

    angular: Terms
    linear: Terms

    def plus(self, other: "Spatial") -> "Spatial":
        return Spatial(self.angular + other.angular, self.linear + other.linear)

    def dot(self, other: "Spatial") -> Scalar:
        """The power of a force in a motion."""
        return self.angular @ other.angular + self.linear @ other.linear


@dataclass(frozen=True)
class Inertia:
    """m, h = Σ m r and the tensor about the origin. A regrouped one may be non-physical."""

    mass: Scalar
    moment: Terms
    tensor: Terms

    @classmethod
    def from_parameters(cls, parameters: Terms) -> "Inertia":
        """From ten numbers, in the order of Inertial.parameters."""
        m, hx, hy, hz, xx, xy, yy, xz, yz, zz = parameters
        return cls(m, terms([hx, hy, hz]), terms([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]))

    def parameters(self) -> Terms:
        """The inverse of `from_parameters`."""
        lower = [self.tensor[row, column] for row in range(3) for column in range(row + 1)]
        return terms([self.mass, *self.moment, *lower])

    def plus(self, other: "Inertia") -> "Inertia":
        return Inertia.from_parameters(self.parameters() + other.parameters())

    def times(self, motion: Spatial) -> Spatial:
        """The momentum (I ω + h × u, m u + ω × h)."""
        w, u = motion
        return Spatial(
            self.tensor @ w + cross(self.moment, u), u * self.mass + cross(w, self.moment)
        )


@dataclass(frozen=True)
class AxisRotation:
    """A rotation R about a coordinate axis: 4 multiplications a vector, and none at 90°."""

    axis: int
    cos: Scalar
    sin: Scalar

    def vector(self, vector: Terms) -> Terms:
        """R v."""
        _, i, j = CYCLES[self.axis]
        turned = vector.copy()
        turned[i] = self.cos * vector[i] - self.sin * vector[j]
        turned[j] = self.sin * vector[i] + self.cos * vector[j]
        return turned

    def inverse(self) -> "AxisRotation":
        return AxisRotation(self.axis, self.cos, -self.sin)

    def matrix(self, matrix: Terms) -> Terms:
        """R A Rᵀ."""
        half = terms([self.vector(column) for column in matrix.T])
        return terms([self.vector(row) for row in half.T])

    def symmetric(self, matrix: Terms) -> Terms:
        """R A Rᵀ for a symmetric A. Keeping the trace saves half of the work."""
        if is_zero(self.cos) or is_zero(self.sin):
            return self.matrix(matrix)
        k, i, j = CYCLES[self.axis]
        square, product = self.sin * self.sin, self.sin * self.cos
        difference = matrix[i, i] - matrix[j, j]
        moved = difference * square + (2.0 * matrix[i, j]) * product
        turned = zeros(3, 3)
        turned[k] = turned[:, k] = self.vector(matrix[k])
        turned[i, i], turned[j, j] = matrix[i, i] - moved, matrix[j, j] + moved
        turned[i, j] = turned[j, i] = difference * product + matrix[i, j] * (1.0 - 2.0 * square)
        return turned


@dataclass(frozen=True)
class Transform:
    """A frame in its parent: translated by `shift`, in the parent's axes, and then rotated."""

    shift: Terms
    rotations: tuple[AxisRotation, ...]

    def to_parent(self, vector: Terms) -> Terms:
        for rotation in reversed(self.rotations):
            vector = rotation.vector(vector)
        return vector

    def to_child(self, vector: Terms) -> Terms:
        for rotation in self.rotations:
            vector = rotation.inverse().vector(vector)
        return vector

    def motion_to_child(self, motion: Spatial) -> Spatial:
        w, u = motion
        return Spatial(self.to_child(w), self.to_child(u + cross(w, self.shift)))

    def force_to_parent(self, force: Spatial) -> Spatial:
        linear = self.to_parent(force.linear)
        return Spatial(self.to_parent(force.angular) + cross(self.shift, linear), linear)

    def matrix_to_parent(self, matrix: Terms) -> Terms:
        for rotation in reversed(self.rotations):
            matrix = rotation.matrix(matrix)
        return matrix

    def inertia_to_parent(self, inertia: Inertia) -> Inertia:
        """The parallel-axis theorem, with h′ = h + m p: I′ = I − [p]ₓ[h]ₓ − [h′]ₓ[p]ₓ."""
        tensor = inertia.tensor.copy()
        for rotation in reversed(self.rotations):
            tensor = rotation.symmetric(tensor)
        p, before = self.shift, self.to_parent(inertia.moment)
        after = before + p * inertia.mass
        spread = p * (before + after)
        for i, j, k in CYCLES:
            tensor[i, i] += spread[j] + spread[k]
            tensor[i, j] = tensor[j, i] = tensor[i, j] - (p[i] * before[j] + after[i] * p[j])
        return Inertia(inertia.mass, after, tensor)
