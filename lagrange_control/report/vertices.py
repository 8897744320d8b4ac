"""Boxes, cylinders and spheres as the points whose convex hull they are."""

from collections.abc import Iterable
from dataclasses import astuple
from itertools import product

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Sphere, Visual

_THINNEST = 1e-9  # m


def is_solid(visual: Visual) -> bool:
    """Whether it is a primitive that can be seen. Files hold empty or clear placeholders."""
    if isinstance(visual.shape, Mesh) or (visual.rgba and visual.rgba[3] <= 0):
        return False
    return bool(np.all(np.hstack(astuple(visual.shape)) > _THINNEST))


def vertices(visuals: Iterable[Visual], spacing: float = np.inf) -> Array:
    """Points (N, 3) in the link's frame, about `spacing` metres apart on curved surfaces."""
    clouds = [transformed(_points(x, spacing), x.origin.matrix()) for x in visuals if is_solid(x)]
    return np.vstack([np.empty((0, 3)), *clouds])


def transformed(points: Array, pose: Array) -> Array:
    moved: Array = points @ pose[:3, :3].T + pose[:3, 3]
    return moved


def _points(visual: Visual, spacing: float) -> Array:
    shape = visual.shape
    if isinstance(shape, Box):
        return np.array(list(product(*((-side / 2, side / 2) for side in shape.size))))
    assert isinstance(shape, Cylinder | Sphere)
    sides = 4 * int(np.clip(np.pi / 2 * shape.radius / spacing, 6, 24))
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    if isinstance(shape, Cylinder):
        rings = [(shape.radius, z) for z in (-shape.length / 2, shape.length / 2)]
    else:
        polar = np.linspace(0, np.pi, sides // 2 + 1)
        rings = list(zip(shape.radius * np.sin(polar), shape.radius * np.cos(polar), strict=True))
    return np.array([(r * np.cos(a), r * np.sin(a), z) for r, z in rings for a in angles])
