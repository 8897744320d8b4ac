"""What to draw for each link: its own visuals, or bones and hubs where they cannot be shown."""

from collections.abc import Callable, Iterator

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Cylinder, Mesh, Pose, Sphere, Visual, vector
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import Robot

GREY = (0.72, 0.74, 0.76, 1.0)
GHOST = (0.16, 0.67, 0.47, 0.3)
TRAIL = (0.89, 0.29, 0.2, 1.0)
SURFACE = (0.85, 0.75, 0.58, 1.0)
FORCE = (0.6, 0.2, 0.8, 1.0)
FORCE_LENGTH = 0.2  # of the robot's reach, for the arrow of a log's largest force
_HUB = (0.2, 0.45, 0.75, 1.0)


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
        yield _rod(-half, half, 1.5 * radius, _HUB)
    elif inward is not None and inward.kind == "prismatic":
        yield Visual(Sphere(1.4 * radius), rgba=_HUB)

    ends = [np.array(joint.origin.xyz) for joint in outward]
    if not outward and link.inertial.mass > 0:
        ends.append(np.array(link.inertial.center))
    for end in ends:
        if np.linalg.norm(end) > 1e-6:
            yield _rod(origin, end, radius, GREY)
            yield Visual(Sphere(radius), Pose(vector(end)), GREY)
    for joint in outward:
        if np.ptp(travel := _travel(joint)) > 0:
            first, last = (joint.transform(x)[:3, 3] for x in travel)
            yield _rod(first, last, 0.5 * radius, GREY)


def _travel(joint: Joint) -> tuple[float, float]:
    """The stretch of rail that a sliding joint needs."""
    if joint.kind != "prismatic":
        return 0.0, 0.0
    return min(max(joint.lower, -1.0), 0.0), max(min(joint.upper, 1.0), 0.0)


def _rod(
    start: Array, end: Array, radius: float, rgba: tuple[float, float, float, float]
) -> Visual:
    x, y, z = end - start
    rpy = vector([0.0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)])
    length = float(np.linalg.norm(end - start))
    return Visual(Cylinder(radius, length), Pose(vector((start + end) / 2), rpy), rgba)
