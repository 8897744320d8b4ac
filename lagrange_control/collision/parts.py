"""The solids of a robot and its scene, as Coal takes them, and the pairs that may not touch."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, groupby, product
from pathlib import Path
from typing import Any

import coal
import numpy as np
from lxml import etree
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from lagrange_control.arrays import Array
from lagrange_control.collision.kinematics import levers, upward
from lagrange_control.description.geometry import (
    EVERY_BIT,
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Vector,
    Visual,
)
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.description.packages import resolve_mesh
from lagrange_control.description.parts import Link
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach
from lagrange_control.errors import RobotError

MOST_MESH_BYTES = 50_000_000
_THINNEST = 1e-6  # m, since Coal needs a volume
_NEARLY_CONVEX = 0.97  # of its hull's volume
_DIRECTIONS = np.array([x for x in product((-1, 0, 1), repeat=3) if any(x)])
_AROUND_A_BALL = 1.13 * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1)[:, None]  # of radius 1
_MOVABLE = ("revolute", "continuous", "prismatic")
_DENSITY = 1000.0  # kg/m³: a housing with its motor is about as dense as water
_THICKEST = 0.055  # of the arm's length, as a radius
_SLIMMEST = 0.035  # the same, for a link that carries others

MOST_PARTS = 632  # which make 200,000 pairs
_DUMMY_MASS = 0.05  # kg: a lighter link without a shape only joins two joints
_FINGER_REACH = 0.25  # m: two branches that reach no farther are a gripper's, meant to close
SAMPLE_RANGE = 0.04  # m: how far the gaps of the samples are measured
_ALWAYS = 0.95  # of the samples, as in MoveIt's setup assistant
_OFTEN = 0.4  # the same for capsules, which overlap where real links are shaped not to
_RARELY = 0.1  # two links of a real arm seldom touch in more
_COARSE = 0.25  # shapes that overlap so often around a joint are coarser than their links
_TIGHT_GAP = 0.01  # m

Flags = NDArray[np.bool_]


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
        return self.ends @ self.pose[:3, :3].T + self.pose[:3, 3]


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


@dataclass(frozen=True, eq=False)
class Part:
    """A link's solid in the frame of its body, or an obstacle on the ground."""

    name: str
    body: int
    solid: Solid
    is_obstacle: bool = False
    is_guessed: bool = False
    is_fixture: bool = False  # a link such as a table, which stands still and is no arm's base
    masks: tuple[int, int] = EVERY_BIT  # as a Visual's


def parts_of(robot: Robot, mechanism: Mechanism) -> list[Part]:
    """The links' shapes, and then the obstacles."""
    shapes = _shapes(robot, mechanism)
    is_bare = not any(shapes.values())
    shaped = {mechanism.frames[name][0] for name in shapes if shapes[name]} | {GROUND}
    moved = {joint.child for joint in robot.joints if joint.movable}
    parts = []
    for link in robot.links:
        body, pose = mechanism.frames[link.name]
        solids = [(solid_of(shape, robot.path), shape.masks) for shape in shapes[link.name]]
        guessed = any(solid is None for solid, _ in solids)
        guessed |= body not in shaped and link.inertial.mass > _DUMMY_MASS
        guessed |= is_bare and (link.inertial.mass > 0 or link.name in moved)
        solids += [(solid, EVERY_BIT) for solid in capsules(robot, link)] if guessed else []
        parts += [
            Part(link.name, body, replace(x, pose=pose @ x.pose), is_guessed=guessed, masks=masks)
            for x, masks in solids
            if x is not None
        ]
    if len(parts) + len(robot.scene.boxes) >= MOST_PARTS:
        groups = (list(group) for _, group in groupby(parts, key=lambda part: part.name))
        parts = [
            replace(x[0], solid=hull_of([y.solid for y in x]), masks=EVERY_BIT) if x[1:] else x[0]
            for x in groups
        ]
    before = _shaped_ancestors(robot, parts)
    bases = {before[name] for name in moved if mechanism.frames[name][0] != GROUND}
    for index, part in enumerate(parts):
        if part.body == GROUND and part.name not in bases and not part.is_guessed:
            parts[index] = replace(part, is_fixture=True)
    for index, box in enumerate(robot.scene.boxes, 1):
        solid = solid_of(box, None)
        assert solid is not None
        parts.append(Part(f"box {index}", GROUND, solid, is_obstacle=True))
    if robot.scene.floor is not None:
        floor = half_space(upward(robot), robot.scene.floor)
        parts.append(Part("floor", GROUND, floor, is_obstacle=True))
    return parts


def _shapes(robot: Robot, mechanism: Mechanism) -> dict[str, tuple[Visual, ...]]:
    """The <collision> elements. Visuals stand in on a moving body, or a robot, that has none."""
    shaped = {mechanism.frames[link.name][0] for link in robot.links if link.collisions}
    shaped |= {GROUND} if shaped else set()
    return {
        link.name: link.collisions if mechanism.frames[link.name][0] in shaped else link.visuals
        for link in robot.links
    }


def candidate_pairs(
    robot: Robot, mechanism: Mechanism, parts: list[Part]
) -> tuple[NDArray[np.intp], Array]:
    """The indices of the pairs to check, and how fast each coordinate can close each one's gap.

    Left out are parts of one body, links that a joint joins, fingers, and what the files disable.
    """
    if len(parts) > MOST_PARTS:
        raise RobotError(f"{len(parts)} links and boxes are too many: the limit is {MOST_PARTS}.")
    reach = np.zeros((len(parts), len(mechanism.bodies)))
    for row, part in zip(reach, parts, strict=True):
        ends = part.solid.placed_ends
        radius = part.solid.radius + float(np.linalg.norm(ends[1] - ends[0])) / 2
        row[:] = levers(robot, mechanism, part.body, ends.mean(axis=0), radius)
    allowed = {
        *robot.scene.disabled_pairs,
        *map(frozenset, _shaped_ancestors(robot, parts).items()),
    }

    def is_checked(first: Part, second: Part) -> bool:
        if first.body == second.body:
            return False
        if second.is_obstacle:
            return first.name not in robot.scene.disabled_links
        can_meet = first.masks[0] & second.masks[1] or first.masks[1] & second.masks[0]
        if not can_meet or frozenset((first.name, second.name)) in allowed:
            return False
        # Across one joint, a guessed capsule is too coarse to check.
        inner, outer = sorted((first.body, second.body))
        are_neighbors = mechanism.bodies[outer].parent == inner
        is_coarse = are_neighbors and (first.is_guessed or second.is_guessed)
        return first.is_fixture or second.is_fixture or not is_coarse

    every = combinations(range(len(parts)), 2)
    checked = [(i, k) for i, k in every if is_checked(parts[i], parts[k])]
    pairs = np.array(checked, int).reshape(-1, 2)
    first, second = reach[pairs[:, 0]], reach[pairs[:, 1]]
    first, second = first * (second == 0), second * (first == 0)  # a shared joint moves both
    turning = np.array([body.joint.kind != "prismatic" for body in mechanism.bodies])
    shared = ((reach[pairs[:, 0]] > 0) & (reach[pairs[:, 1]] > 0)).any(axis=1)
    small = ((first + second) * turning).max(axis=1) < _FINGER_REACH
    fingers = first.any(axis=1) & second.any(axis=1) & small & shared
    coordinates = np.eye(len(robot.joint_names))[[body.coordinate for body in mechanism.bodies]]
    return pairs[~fingers], (first + second)[~fingers] @ coordinates


def _shaped_ancestors(robot: Robot, parts: list[Part]) -> dict[str, str]:
    """For each link, the nearest link before it that has a shape."""
    shaped = {part.name for part in parts if not part.is_obstacle}
    before = {robot.root: robot.root}
    for joint in robot.joints:
        before[joint.child] = joint.parent if joint.parent in shaped else before[joint.parent]
    return before


def exemptions(
    pairs: list[tuple[Part, Part]], gaps: Array, joints: Array
) -> tuple[Flags, Array, Array]:
    """For each pair: whether it is checked, its widest margin, and the overlap that is allowed.

    `gaps` is (samples, pairs), and `joints` counts those between the two shapes.
    """
    is_obstacle = np.array([second.is_obstacle for _, second in pairs], dtype=bool)
    # An arm hits its table at half of all positions, however exact the shapes are.
    is_fixture = np.array([one.is_fixture or other.is_fixture for one, other in pairs], dtype=bool)
    is_guess = np.array([one.is_guessed or other.is_guessed for one, other in pairs], dtype=bool)
    always = (gaps <= 0).mean(axis=0) >= np.where(is_guess & ~is_fixture, _OFTEN, _ALWAYS)
    # An obstacle is exempt only where no joint changes the gap, as under a turning base.
    fixed = (np.ptp(gaps, axis=0) < 1e-4) & (gaps.max(axis=0) < SAMPLE_RANGE)
    checked = ~np.where(is_obstacle, fixed, always)

    links = defaultdict(list)
    for pair in np.flatnonzero(checked & ~is_obstacle & ~is_fixture):
        links[pairs[pair][0].name, pairs[pair][1].name].append(pair)
    close = np.full(len(pairs), np.inf)  # the gap that two links' capsules are rarely within
    for group in links.values():
        between = gaps[:, group].min(axis=1)
        is_coarse = (between <= 0).mean() >= _COARSE
        if is_guess[group[0]] and (rare := np.quantile(between, _RARELY)) < SAMPLE_RANGE:
            close[group], is_coarse = rare, rare < _TIGHT_GAP
        if is_coarse and joints[group[0]] <= 2:
            checked[group] = False

    # Links that are built close together cannot keep a wide margin.
    usual = np.median(gaps, axis=0)
    widest = np.where((usual < SAMPLE_RANGE) & ~is_obstacle, usual / 2, np.inf)
    widest = np.minimum(widest, close / 4)
    return checked, np.maximum(widest, 0.0), np.maximum(-close, 0.0)
