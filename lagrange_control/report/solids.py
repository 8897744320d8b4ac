"""Boxes, cylinders and spheres as a renderer needs them: their outline, and where rays meet them.

All is in the shape's own frame. Rays are parallel, so they share one unit direction.
"""

from dataclasses import astuple
from itertools import product

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Box, Cylinder, Sphere

Solid = Box | Cylinder | Sphere

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)])
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def has_volume(shape: Solid) -> bool:
    """Files hold shapes of size zero as placeholders."""
    return bool(np.all(np.hstack(astuple(shape)) > 0))


def outline(shape: Solid, direction: Array) -> Array:
    """Points, of shape (N, 3), whose convex hull is the silhouette seen along `direction`."""
    if isinstance(shape, Box):
        corners: Array = _CORNERS * shape.size
        return corners
    if isinstance(shape, Cylinder):
        half = np.array([0.0, 0.0, shape.length / 2])
        return np.vstack([shape.radius * _CIRCLE - half, shape.radius * _CIRCLE + half])
    across = np.linalg.svd(direction[None])[2][1:]
    circle: Array = shape.radius * _CIRCLE[:, :2] @ across
    return circle


def first_hit(shape: Solid, starts: Array, direction: Array) -> tuple[Array, Array]:
    """How far rays from `starts` (3, N) go to enter the shape, and its normals (3, N) there.

    The rays are those inside the silhouette, so each is taken to hit. A convex solid is the
    overlap of slabs and round parts, and a ray is inside it once it has entered the last of them.
    """
    if isinstance(shape, Sphere):
        return _enter_round(starts, direction, shape.radius)
    if isinstance(shape, Box):
        parts = [_enter_slab(starts, direction, axis, shape.size[axis]) for axis in range(3)]
    else:
        flat = np.array([1.0, 1.0, 0.0])
        parts = [
            _enter_slab(starts, direction, 2, shape.length),
            _enter_round(starts * flat[:, None], direction * flat, shape.radius),
        ]
    distance, normal = parts[0]
    for other_distance, other_normal in parts[1:]:
        normal = np.where(other_distance > distance, other_normal, normal)
        distance = np.maximum(distance, other_distance)
    return distance, normal


def _enter_slab(starts: Array, direction: Array, axis: int, width: float) -> tuple[Array, Array]:
    side = -np.sign(direction[axis])
    if abs(direction[axis]) < 0.02:  # edge-on, where a pixel's error would become a large one
        return np.full(starts.shape[1], -np.inf), np.zeros((3, 1))
    return (side * width / 2 - starts[axis]) / direction[axis], side * np.eye(3)[:, [axis]]


def _enter_round(starts: Array, direction: Array, radius: float) -> tuple[Array, Array]:
    """The smaller root t of |start + t direction| = radius."""
    a = float(direction @ direction)
    if a < 0.02**2:
        return np.full(starts.shape[1], -np.inf), np.zeros((3, 1))
    b = direction @ starts
    c = np.einsum("in,in->n", starts, starts) - radius**2
    distance = (-b - np.sqrt(np.maximum(b * b - a * c, 0.0))) / a
    return distance, (starts + direction[:, None] * distance) / radius
