"""What to draw for a robot (solids or a skeleton, its tool, torque arrows), and from where."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import astuple
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import (
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Visual,
    rod,
    vector,
)
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model

_ELEVATION = np.radians(22)
_THINNEST = 1e-9  # m
GREY = (0.72, 0.74, 0.76, 1.0)
GHOST = (0.16, 0.67, 0.47, 0.3)
TRAIL = (0.89, 0.29, 0.2, 1.0)
SURFACE = (0.85, 0.75, 0.58, 1.0)
FORCE = (0.6, 0.2, 0.8, 1.0)
FORCE_LENGTH = 0.2  # of the robot's reach, for the arrow of a log's largest force
_HUB = (0.2, 0.45, 0.75, 1.0)
POINTS = 26
SHAFT_WIDTH, HEAD_LENGTH = 0.011, 0.04  # of the robot's size
_LEAST_RADIUS = 0.08  # the same. It clears the meshes of a typical arm, which are not read.
_LONGEST_ARC = 6.0  # rad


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
    return points @ pose[:3, :3].T + pose[:3, 3]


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


def rgb_bytes(rgba: tuple[float, ...]) -> tuple[int, int, int]:
    """A URDF colour's red, green and blue, from 0 to 255."""
    red, green, blue = (round(255 * min(max(x, 0.0), 1.0)) for x in rgba[:3])
    return red, green, blue


def drawable_visuals(
    robot: Robot, can_draw: Callable[[Mesh], bool] = lambda _: False
) -> dict[str, list[Visual]]:
    """The visuals of each link that has any, with a skeleton for missing meshes and visuals."""
    usable = {
        link.name: [x for x in link.visuals if not isinstance(x.shape, Mesh) or can_draw(x.shape)]
        for link in robot.links
    }
    lacking = {link.name for link in robot.links if len(usable[link.name]) < len(link.visuals)}
    moving = [robot.link(joint.child) for joint in robot.joints if joint.movable]
    bare = {name for name, visuals in usable.items() if not visuals}
    if any(usable[link.name] for link in moving):
        bare &= _undrawn_bodies(robot, {name for name in usable if robot.link(name).visuals})
    lacking |= bare

    radius = min(0.025 * reach(robot), 0.04)
    inward = {joint.child: joint for joint in robot.joints}
    outward: dict[str, list[Joint]] = {link.name: [] for link in robot.links}
    for joint in robot.joints:
        outward[joint.parent].append(joint)
    depth = {robot.root: 0}
    for joint in robot.joints:
        depth[joint.child] = depth[joint.parent] + joint.movable
    for name in lacking:
        tapered = radius * (1 - 0.6 * depth[name] / max(6, *depth.values()))
        usable[name] += _skeleton(robot.link(name), inward.get(name), outward[name], tapered)
    return {name: visuals for name, visuals in usable.items() if visuals}


def _undrawn_bodies(robot: Robot, drawn: set[str]) -> set[str]:
    """The links of each moving body that has no visual. A drawn body's bare links are frames."""
    body = {robot.root: robot.root}
    for joint in robot.joints:
        body[joint.child] = joint.child if joint.movable else body[joint.parent]
    shown = {robot.root, *(body[link] for link in drawn)}
    return {link for link in body if body[link] not in shown}


def reach(robot: Robot) -> float:
    """Roughly the length of the longest chain beyond the first joint, in metres."""
    length = {robot.root: 0.0}
    moves = {robot.root: False}
    for joint in robot.joints:
        step = float(np.linalg.norm(joint.origin.xyz)) if moves[joint.parent] else 0.0
        length[joint.child] = length[joint.parent] + step + min(np.ptp(_travel(joint)), 1.0)
        moves[joint.child] = moves[joint.parent] or joint.movable
    ends = (
        length[link.name] + float(np.linalg.norm(link.inertial.center))
        for link in robot.links
        if moves[link.name]
    )
    return max(ends, default=0.0) or 0.5


def _skeleton(
    link: Link, inward: Joint | None, outward: list[Joint], radius: float
) -> Iterator[Visual]:
    origin = np.zeros(3)
    if inward is not None and inward.kind in ("revolute", "continuous"):
        half = 1.7 * radius * np.array(inward.axis)
        yield rod(-half, half, 1.5 * radius, _HUB)
    elif inward is not None and inward.kind == "prismatic":
        yield Visual(Sphere(1.4 * radius), rgba=_HUB)

    ends = [np.array(joint.origin.xyz) for joint in outward]
    if not outward and link.inertial.mass > 0:
        ends.append(np.array(link.inertial.center))
    for end in ends:
        if np.linalg.norm(end) > 1e-6:
            yield rod(origin, end, radius, GREY)
            yield Visual(Sphere(radius), Pose(vector(end)), GREY)
    for joint in outward:
        if np.ptp(travel := _travel(joint)) > 0:
            first, last = (joint.transform(x)[:3, 3] for x in travel)
            yield rod(first, last, 0.5 * radius, GREY)


def _travel(joint: Joint) -> tuple[float, float]:
    """The stretch of rail that a sliding joint needs."""
    if joint.kind != "prismatic":
        return 0.0, 0.0
    return min(max(joint.lower, -1.0), 0.0), max(min(joint.upper, 1.0), 0.0)


def link_poses(model: Model, q: Array, link: str) -> Array:
    """As `model.pose`, but all NaN where a joint that moves the link is NaN."""
    unknown = np.isnan(q)
    poses = model.pose(np.where(unknown, 0.0, q), link)
    if unknown.any():
        moves_link = model.jacobian(model.robot.values("nearest_zero"), link).any(axis=0)
        poses[(unknown & moves_link).any(axis=-1)] = np.nan
    return poses


class Tool:
    """The point whose path and error are shown: the tool frame, or else the last link's far end.

    A link's origin lies on its own joint, where that joint's error would not show.
    """

    def __init__(self, model: Model, vertices: Mapping[str, Array], link: str = "") -> None:
        """`vertices` are those of each link's shapes, in the link's frame."""
        robot = model.robot
        self._model, self._offset = model, np.zeros(3)
        self.link = self.name = robot.link(link or robot.tip).name
        has_own_joint = any(x.child == self.link and x.movable for x in robot.joints)
        if has_own_joint and not link and self.link in vertices:
            points = vertices[self.link]
            centre = (points.min(axis=0) + points.max(axis=0)) / 2
            if (distance := np.linalg.norm(centre)) > 1e-4:
                direction = centre / distance
                self._offset = direction * (points @ direction).max()
                self.name = f"the far end of {self.link}"

    def position(self, q: Array) -> Array:
        """In the root link's frame, with shape (3,) or (N, 3)."""
        point: Array = link_poses(self._model, q, self.link)[..., :3, :] @ [*self._offset, 1.0]
        return point

    def error(self, q: Array, reference: Array) -> tuple[float, float]:
        """The distance in m and the angle in rad between the tool's poses at q and `reference`."""
        distance = np.linalg.norm(self.position(reference) - self.position(q))
        actual, wanted = (link_poses(self._model, x, self.link)[:3, :3] for x in (q, reference))
        # |R₁ − R₂| = 2√2 sin(θ/2), which keeps its digits at small angles.
        sine = np.minimum(np.linalg.norm(wanted - actual) / np.sqrt(8), 1.0)
        return float(distance), float(2 * np.arcsin(sine))


def torque_arrow(model: Model, joint: Joint, size: float, sign: float) -> Array:
    """The longest arrow's points in the child link's frame, from its tip backwards.

    It curls round a revolute joint, and runs beside a prismatic one.
    """
    robot = model.robot
    rest = robot.values("nearest_zero")
    to_child = np.linalg.inv(model.pose(rest, joint.child))
    radius, hulls = _LEAST_RADIUS * size, []
    for link in (joint.parent, joint.child):
        for visual in filter(is_solid, robot.link(link).visuals):
            points = transformed(vertices([visual]), to_child @ model.pose(rest, link))
            hulls.append(ConvexHull(points).equations)
            if isinstance(visual.shape, Cylinder | Sphere):
                radius = max(radius, min(visual.shape.radius, 0.2 * size) + 3 * SHAFT_WIDTH * size)

    axis = sign * np.array(joint.axis)
    across = np.linalg.svd(axis[None])[2][1]
    behind = np.r_[0, np.linspace(HEAD_LENGTH * size / radius, _LONGEST_ARC, POINTS - 1)]

    def arrow(shift: float, start: float) -> Array:
        slides = joint.kind == "prismatic"
        angles, heights = start - behind * (not slides), shift - behind * slides
        circle = np.outer(np.cos(angles), across) + np.outer(np.sin(angles), np.cross(axis, across))
        points: Array = radius * (circle + np.outer(heights, axis))
        return points

    def hidden(points: Array) -> float:
        """Points near the tip count most, since a small torque shows only those."""
        distances = [(points @ x[:, :3].T + x[:, 3]).max(axis=1) for x in hulls]
        is_inside = np.min([np.full(POINTS, np.inf), *distances], axis=0) < SHAFT_WIDTH * size
        return float(is_inside @ 0.8 ** np.arange(POINTS))

    places = product((0, 0.5, -0.5, 1, -1), np.arange(8) * np.pi / 4)
    return min((arrow(*place) for place in places), key=hidden)


def gravity_axes(gravity: tuple[float, float, float]) -> Array:
    """Three orthonormal rows, of which the last points against gravity."""
    size = np.linalg.norm(gravity)
    up = -np.array(gravity) / size if size else np.array([0.0, 0.0, 1.0])
    side = np.cross(up, np.eye(3)[int(abs(up[0]) > 0.9)])
    side /= np.linalg.norm(side)
    return np.array([np.cross(side, up), side, up])


def floor_height(heights: Array) -> float:
    """The floor is level with the root link, unless the robot mostly hangs below that."""
    return float(heights.min()) if -heights.min() > 2 * heights.max() else 0.0


def grid_spacing(width: float, cells: int = 16) -> float:
    """The 1, 2 or 5 times a power of ten that puts at most `cells` cells across `width`."""
    decade = 10.0 ** np.floor(np.log10(width / cells))
    return float(next(decade * step for step in (1, 2, 5, 10) if decade * step >= width / cells))


def plane_normal(model: Model) -> Array | None:
    """The common axis of a robot that moves in one plane, else None."""
    rest = model.robot.values("nearest_zero")
    turns: list[Array] = []
    slides: list[Array] = []
    for joint in (body.joint for body in model.mechanism.bodies):
        axis = model.pose(rest, joint.child)[:3, :3] @ joint.axis
        (slides if joint.kind == "prismatic" else turns).append(axis)
    if not turns:
        return None
    normal = turns[0]
    parallel = all(abs(axis @ normal) > 0.999 for axis in turns)
    return normal if parallel and all(abs(axis @ normal) < 0.05 for axis in slides) else None


def view_axes(points: Array, normal: Array | None, frame: Array) -> Array:
    """Camera axes for a robot's `points`, its `plane_normal` and its `gravity_axes`."""
    if normal is not None and abs(normal @ frame[2]) > 0.9:  # a level plane, from above
        return _camera_axes(normal * np.sign(normal @ frame[2]), frame[1])
    if normal is not None:
        return _camera_axes(normal, frame[2])
    # From a little above, turned so that the points spread across the picture.
    level = points @ frame[:2].T
    right = np.linalg.eigh(level.T @ level)[1][:, -1]
    # Not quite side-on, which would look flat.
    azimuth = np.arctan2(right[1], right[0]) % np.pi - np.pi / 2 + 0.45
    flat = np.cos(_ELEVATION) * np.array([np.cos(azimuth), np.sin(azimuth)])
    return _camera_axes(np.append(flat, np.sin(_ELEVATION)) @ frame, frame[2])


def _camera_axes(towards_viewer: Array, up: Array) -> Array:
    right = np.cross(up, towards_viewer)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(right, towards_viewer), -towards_viewer])
