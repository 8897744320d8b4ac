"""The solids of a robot and its scene, and the pairs of them that may not touch."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations, groupby

import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array
from lagrange_control.collision.kinematics import levers, upward
from lagrange_control.collision.solid import Solid, capsules, half_space, hull_of, solid_of
from lagrange_control.description.geometry import EVERY_BIT, Visual
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.errors import RobotError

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
