"""Solid: one shape as Coal takes it, with a capsule around it for quick bounds."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import coal
import numpy as np
from lxml import etree
from scipy.spatial import ConvexHull, QhullError

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Pose, Sphere, Vector, Visual
from lagrange_control.description.packages import resolve_mesh
from lagrange_control.description.parts import Link
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach

MOST_MESH_BYTES = 50_000_000
_THINNEST = 1e-6  # m, since Coal needs a volume
_NEARLY_CONVEX = 0.97  # of its hull's volume
_DIRECTIONS = np.array([x for x in product((-1, 0, 1), repeat=3) if any(x)])
_AROUND_A_BALL = 1.13 * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1)[:, None]  # of radius 1
_MOVABLE = ("revolute", "continuous", "prismatic")
_DENSITY = 1000.0  # kg/m³: a housing with its motor is about as dense as water
_THICKEST = 0.055  # of the arm's length, as a radius
_SLIMMEST = 0.035  # the same, for a link that carries others


@dataclass(frozen=True, eq=False)
class Solid:
    """A convex `geometry` at `pose`, all of which is within `radius` of the line between `ends`.

    A mesh that is not convex has its hull there, and its triangles in `mesh`.
    """

    geometry: Any
    pose: Array
    ends: Array  # (2, 3), in the frame of the geometry
    radius: float
    mesh: Any = None

    @property
    def placed_ends(self) -> Array:
        """`ends`, in the frame that `pose` is given in."""
        ends: Array = self.ends @ self.pose[:3, :3].T + self.pose[:3, 3]
        return ends


def solid_of(visual: Visual, near: Path | None) -> Solid | None:
    """A URDF's shape, or None for a mesh that is missing or cannot be read."""
    shape, pose = visual.shape, visual.origin.matrix()
    if isinstance(shape, Mesh):
        path = resolve_mesh(shape.filename, near)
        if path is None or (stat := path.stat()).st_size > MOST_MESH_BYTES:
            return None
        parts = _read_mesh(path, shape.scale, stat.st_mtime_ns)
        return parts and Solid(parts[0], pose, *parts[1:])
    if isinstance(shape, Box):
        size = np.maximum(np.abs(shape.size), _THINNEST)
        end = np.eye(3)[size.argmax()] * size / 2
        radius = float(np.linalg.norm(size / 2 - end))
        return Solid(coal.Box(*size), pose, np.array([-end, end]), radius)
    radius = max(abs(shape.radius), _THINNEST)
    if isinstance(shape, Sphere):
        return Solid(coal.Sphere(radius), pose, np.zeros((2, 3)), radius)
    assert isinstance(shape, Cylinder)
    length = max(abs(shape.length), _THINNEST)
    return Solid(coal.Cylinder(radius, length), pose, _along_z(length), radius)


def capsule(start: Array, end: Array, radius: float) -> Solid:
    """All points within `radius` of a line."""
    length = max(float(np.linalg.norm(end - start)), _THINNEST)
    pose = Pose.between(start, end).matrix()
    return Solid(coal.Capsule(radius, length), pose, _along_z(length), radius)


def hull_of(solids: list[Solid]) -> Solid:
    """One convex solid that holds them all."""
    points = np.vstack(
        [end + solid.radius * _AROUND_A_BALL for solid in solids for end in solid.placed_ends]
    )
    convex, ends, radius = _convex(points, ConvexHull(points, qhull_options="QJ"))
    return Solid(convex, np.eye(4), ends, radius)


def half_space(up: Array, height: float) -> Solid:
    """All that is below a height. No capsule holds it."""
    return Solid(coal.Halfspace(up, height), np.eye(4), np.zeros((2, 3)), np.inf)


def _along_z(length: float) -> Array:
    return np.array([[0.0, 0.0, -length / 2], [0.0, 0.0, length / 2]])


@lru_cache(maxsize=256)
def _read_mesh(path: Path, scale: Vector, _changed: int) -> tuple[Any, Array, float, Any] | None:
    try:
        mesh = coal.MeshLoader().load(str(path), np.multiply(scale, _unit(path)))
        vertices = np.array(mesh.vertices())
        # Coal's own hull needs a build option that not every package has.
        hull = ConvexHull(vertices, qhull_options="QJ")
    except (ValueError, RuntimeError, QhullError, etree.XMLSyntaxError):
        return None
    # A mirror turns the triangles inside out, and the volume negative.
    is_convex = abs(abs(mesh.computeVolume()) / hull.volume - 1) < 1 - _NEARLY_CONVEX
    return *_convex(vertices, hull), None if is_convex else mesh


def _unit(path: Path) -> float:
    """A COLLADA file's unit, in metres. Coal drops it together with the file's up axis."""
    if path.suffix.lower() != ".dae":
        return 1.0
    unit = etree.parse(path, etree.XMLParser(recover=True, huge_tree=True)).find("{*}asset/{*}unit")
    return 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))


def _convex(vertices: Array, hull: ConvexHull) -> tuple[Any, Array, float]:
    """Coal's shape, and the ends and radius of a capsule around it."""
    corners = vertices[hull.vertices]
    points, faces = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    points.extend(list(corners))
    faces.extend(coal.Triangle(*x) for x in np.searchsorted(hull.vertices, hull.simplices).tolist())
    return coal.Convex(points, faces), *_capsule_around(corners)


def _capsule_around(points: Array) -> tuple[Array, float]:
    """The ends and radius of a capsule along the points' longest principal axis."""
    axes = np.linalg.eigh(np.cov(points.T))[1]
    local = points @ axes
    middle = (local.min(axis=0) + local.max(axis=0)) / 2
    across, along = np.linalg.norm((local - middle)[:, :2], axis=1), local[:, 2]
    radius = float(across.max())
    cap = np.sqrt(radius**2 - across**2 + 1e-18)
    ends = np.array([[*middle[:2], (along + cap).min()], [*middle[:2], (along - cap).max()]])
    return ends @ axes.T, radius


def capsules(robot: Robot, link: Link) -> list[Solid]:
    """Capsules from the link's origin, through its centre of mass, to each joint that it carries.

    Their radius gives the link the density of water. One more lies along the inertia's long axis.
    """
    length, inertial = _arm_length(robot), link.inertial
    ends = [np.array(joint.origin.xyz) for joint in robot.joints if joint.parent == link.name]
    span = max([math.hypot(*end) for end in ends], default=0.0)
    origin, center = np.zeros(3), np.array(inertial.center)
    center *= min(1.0, max(span, 0.1 * length) / max(math.hypot(*center), 1e-9))
    radius = _radius(inertial.mass / _DENSITY, span) if inertial.mass > 0 else np.inf
    radius = float(np.clip(radius, _SLIMMEST * length * (span > 0.1 * length), _THICKEST * length))
    solids = [capsule(origin, center, radius)]
    # What is bolted to a flange has shapes of its own, and a tool frame has none.
    for joint, end in zip((j for j in robot.joints if j.parent == link.name), ends, strict=True):
        if not (joint.movable or _carries(robot, joint.child, _MOVABLE)):
            end = _pulled_back(center, end, radius)
        solids.append(capsule(center, end, radius))
    if inertial.mass > 0:
        moments, axes = np.linalg.eigh(np.array(inertial.inertia) / inertial.mass)
        rod = np.sqrt(12 * max(moments[2] - moments[0], 0.0))  # a rod's I is m l² / 12
        half = axes[:, 0] * min(rod, max(span, 0.15 * length)) / 2
        solids.append(capsule(center - half, center + half, radius))
        # A hand is wide, and published inertias have it wide along the wrong axis.
        if center.any() and not _carries(robot, link.name, ("revolute", "continuous")):
            across = np.cross(half, center / math.hypot(*center))
            solids.append(capsule(center - across, center + across, radius))
    return solids


def _radius(volume: float, length: float) -> float:
    """Of the capsule with this volume and length."""
    return float(np.roots([4 / 3 * np.pi, np.pi * length, 0.0, -volume]).real.max())


def _pulled_back(start: Array, end: Array, distance: float) -> Array:
    share = max(0.0, 1 - distance / max(float(np.linalg.norm(end - start)), 1e-9))
    return start + share * (end - start)


def _carries(robot: Robot, link: str, kinds: tuple[str, ...]) -> bool:
    carried = {link}
    for joint in robot.joints:
        if joint.parent in carried:
            if joint.kind in kinds:
                return True
            carried.add(joint.child)
    return False


def _arm_length(robot: Robot) -> float:
    """The longest chain of links that move."""
    lengths = chain_reach(robot.joints)
    ends = (x + np.linalg.norm(robot.link(name).inertial.center) for name, x in lengths.items())
    return max(float(max(ends)), 0.05)
