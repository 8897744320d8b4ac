"""Poses, and the shapes of links."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array

Vector = tuple[float, float, float]
Rgba = tuple[float, float, float, float]
ZERO: Vector = (0.0, 0.0, 0.0)
EVERY_BIT = (-1, -1)
MOST_RADIANS = 4 * math.pi  # past two turns, a bare number was meant as degrees


def vector(values: ArrayLike) -> Vector:
    """Three numbers as plain, frozen data."""
    x, y, z = np.asarray(values, dtype=np.float64).tolist()
    return x, y, z


def unit(direction: Vector) -> Vector:
    """The direction at unit length. One that has it already keeps every digit."""
    length = math.hypot(*direction)
    return direction if abs(length - 1) < 1e-15 else vector(np.divide(direction, length))


def rotation_about(axis: ArrayLike, angle: float) -> Array:
    """The rotation by `angle` about a unit axis (Rodrigues' formula)."""
    x, y, z = vector(axis)
    cross = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    rotation: Array = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return rotation


def rpy_of_rotation(rotation: Array) -> Vector:
    """Roll, pitch and yaw with R = Rz(yaw) Ry(pitch) Rx(roll), also where pitch is ±π/2."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0] + 0.0)
    rest = rotation_about((0, 0, 1), -yaw) @ rotation
    return math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw


def rpy_of_quaternion(xyzw: tuple[float, float, float, float]) -> Vector:
    """Roll, pitch and yaw of a quaternion of any length but zero."""
    sine = math.hypot(*xyzw[:3])
    axis = np.divide(xyzw[:3], sine or 1.0)
    return rpy_of_rotation(rotation_about(axis, 2 * math.atan2(sine, xyzw[3])))


@dataclass(frozen=True)
class Pose:
    """A frame within another, as URDF gives it: roll, pitch and yaw about fixed axes."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @classmethod
    def from_matrix(cls, transform: Array) -> "Pose":
        """The inverse of `matrix`."""
        return cls(vector(transform[:3, 3]), rpy_of_rotation(transform[:3, :3]))

    @classmethod
    def between(cls, start: ArrayLike, end: ArrayLike) -> "Pose":
        """Halfway between two points, with z towards the second."""
        x, y, z = vector(np.subtract(end, start))
        middle = vector(np.add(start, end) / 2)
        return cls(middle, (0.0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)))

    def matrix(self) -> Array:
        """The 4 × 4 homogeneous transform."""
        roll, pitch, yaw = map(rotation_about, np.eye(3), self.rpy)
        transform = np.eye(4)
        transform[:3, :3] = yaw @ pitch @ roll
        transform[:3, 3] = self.xyz
        return transform


@dataclass(frozen=True)
class Box:
    size: Vector


@dataclass(frozen=True)
class Cylinder:
    """Centred on its origin, along z."""

    radius: float
    length: float


@dataclass(frozen=True)
class Sphere:
    radius: float


@dataclass(frozen=True)
class Mesh:
    filename: str
    scale: Vector = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Visual:
    """A shape in a link's frame, to draw or to collide with.

    Two links' shapes can collide if the first of one's `masks` shares a bit with the second of the
    other's. They are MJCF's contype and conaffinity.
    """

    shape: Box | Cylinder | Sphere | Mesh
    origin: Pose = Pose()
    rgba: Rgba | None = None
    masks: tuple[int, int] = EVERY_BIT


def rod(start: ArrayLike, end: ArrayLike, radius: float, rgba: Rgba) -> Visual:
    """A cylinder from one point to another."""
    length = float(np.linalg.norm(np.subtract(end, start)))
    return Visual(Cylinder(radius, length), Pose.between(start, end), rgba)
