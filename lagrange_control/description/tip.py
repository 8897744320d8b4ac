"""Which link is the tool. URDF does not say, so it is inferred from the tree and its names."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lagrange_control.description.parts import Joint

_TOOL = {"tcp", "tool", "ee", "eef", "effector", "endeffector", "grasp"}
_HAND = {"hand", "gripper", "flange"}
_FINGER = re.compile("finger|knuckle|thumb|jaw", re.IGNORECASE)
_WRIST = {"wrist", "roll", "pitch", "yaw", "rotate", "rotation", "base"}
_SENSOR = {"camera", "cam", "optical", "imu", "accelerometer"}


class _Rank(NamedTuple):
    """How likely a link is to be the tool. Earlier fields take priority."""

    moves: bool = False
    on_no_finger: bool = True
    coordinates: int = 0
    # The rest count from the last coordinate outwards.
    on_no_camera: bool = True
    on_no_rigid_finger: bool = True
    tool_names: int = 0
    hand_names: int = 0
    links: int = 0


def tip_link(root: str, joints: Sequence[Joint], coordinates: Collection[str]) -> str:
    """The outermost link on the longest chain of coordinates, short of fingers and cameras."""
    fingers = finger_joints(joints)
    ranks = {root: _Rank()}
    for joint in joints:
        rank, words = ranks[joint.parent], _words(joint.child)
        if joint.name in coordinates:
            rank = _Rank(True, rank.on_no_finger, rank.coordinates + 1)
        ranks[joint.child] = rank._replace(
            on_no_finger=rank.on_no_finger and joint.name not in fingers,
            on_no_camera=rank.on_no_camera and not words & _SENSOR,
            # A tool frame may hang from the frame that carries the fingers.
            on_no_rigid_finger=not _FINGER.search(joint.child)
            and (rank.on_no_rigid_finger or bool(words & _TOOL)),
            tool_names=rank.tool_names + bool(words & _TOOL),
            hand_names=rank.hand_names + bool(words & _HAND),
            links=rank.links + 1,
        )
    return max(reversed(ranks), key=ranks.__getitem__)


def other_arm(joints: Sequence[Joint], coordinates: Collection[str], tip: str) -> str | None:
    """A link that three or more coordinates move which do not move `tip`, if there is one."""
    by_child, chain = {joint.child: joint for joint in joints}, set()
    while tip in by_child:
        chain.add(by_child[tip].name)
        tip = by_child[tip].parent
    others, counts = set(coordinates) - chain - finger_joints(joints), {tip: 0}
    for joint in joints:
        counts[joint.child] = counts[joint.parent] + (joint.name in others)
    if max(counts.values()) < 3:
        return None
    return tip_link(tip, joints, others)


def finger_joints(joints: Sequence[Joint]) -> set[str]:
    """Joints that are named as fingers, and last joints that stand side by side as jaws do."""
    inner: set[str] = set()  # links with a free joint beyond them
    for joint in reversed(joints):
        if joint.free or joint.child in inner:
            inner.add(joint.parent)
    fingers = set()
    bodies: dict[str, str] = {}
    jaws = defaultdict(list)
    for joint in joints:
        body = bodies.get(joint.parent, joint.parent)
        if not joint.movable:
            bodies[joint.child] = body
            continue
        words, last = _words(joint.name), joint.child not in inner
        named = _FINGER.search(f"{joint.name} {joint.child}") or (last and "gripper" in words)
        if named and not words & _WRIST:
            fingers.add(joint.name)
        if last:  # jaws all slide, or else follow one leader
            leader = joint.mimic.leader if joint.mimic else joint.name
            jaws[body, None if joint.kind == "prismatic" else leader].append(joint.name)
    return fingers.union(*(names for names in jaws.values() if len(names) > 1))


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
