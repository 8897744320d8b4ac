"""A compiled MJCF model's frames and geoms, as poses and shapes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import (
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Visual,
    rpy_of_quaternion,
    vector,
)

_SPHERE, _CAPSULE, _ELLIPSOID, _CYLINDER, _BOX, _MESH = range(2, 8)  # mjtGeom
_SHOWN_GROUPS = 3  # MuJoCo's viewer hides the others


def frame(position: Array, wxyz: Array | None = None) -> Array:
    """A 4 × 4 transform."""
    w, x, y, z = (1.0, 0.0, 0.0, 0.0) if wxyz is None else wxyz
    return Pose(vector(position), rpy_of_quaternion((x, y, z, w))).matrix()


def shapes(model: Any, body: int, meshes: Path) -> tuple[tuple[Visual, ...], tuple[Visual, ...]]:
    """A body's visuals and collision shapes. An ellipsoid becomes its box; a plane is left out."""
    visuals, collisions = [], []
    for geom in model.body_geomadr[body] + np.arange(model.body_geomnum[body]):
        material = model.geom_matid[geom]
        rgba = model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]
        origin = frame(model.geom_pos[geom], model.geom_quat[geom])
        masks = _masks(model, geom)
        for shape, within in _parts(model, geom, meshes):
            pose = Pose.from_matrix(origin @ within)
            if model.geom_group[geom] < _SHOWN_GROUPS:
                visuals.append(Visual(shape, pose, tuple(rgba.tolist()), masks))
            if any(masks):
                collisions.append(Visual(shape, pose, None, masks))
    return tuple(visuals), tuple(collisions)


def _masks(model: Any, geom: int) -> tuple[int, int]:
    """Each explicit <pair> has a bit of its own, above the 32 of contype and conaffinity."""
    first, second = (
        int(own[geom]) % (1 << 32) + sum(1 << (32 + k) for k, x in enumerate(paired) if x == geom)
        for own, paired in (
            (model.geom_contype, model.pair_geom1),
            (model.geom_conaffinity, model.pair_geom2),
        )
    )
    return first, second


def excluded_pairs(model: Any, bodies: Sequence[str]) -> set[frozenset[str]]:
    """The bodies of each <exclude>, unless a <pair> of their geoms overrules it."""
    signatures = set(model.exclude_signature.tolist()) - set(model.pair_signature.tolist())
    return {frozenset(bodies[k] for k in divmod(x, 1 << 16)) for x in signatures}


def _parts(
    model: Any, geom: int, meshes: Path
) -> list[tuple[Box | Cylinder | Sphere | Mesh, Array]]:
    kind, size, here = model.geom_type[geom], model.geom_size[geom], np.eye(4)
    radius, half = size[:2].tolist()
    if kind == _SPHERE:
        return [(Sphere(radius), here)]
    if kind in (_CYLINDER, _CAPSULE):
        ends = [frame(np.array([0, 0, z])) for z in (-half, half) if kind == _CAPSULE]
        return [(Cylinder(radius, 2 * half), here), *((Sphere(radius), end) for end in ends)]
    if kind == _MESH and model.mesh_pathadr[mesh := model.geom_dataid[geom]] >= 0:
        file = model.paths[model.mesh_pathadr[mesh] :].partition(b"\0")[0].decode()
        centred = frame(model.mesh_pos[mesh], model.mesh_quat[mesh])  # by MuJoCo, not in the file
        shape = Mesh(str(meshes / file), vector(model.mesh_scale[mesh]))
        return [(shape, np.asarray(np.linalg.inv(centred)))]
    return [(Box(vector(2 * size)), here)] if kind in (_BOX, _ELLIPSOID, _MESH) else []
