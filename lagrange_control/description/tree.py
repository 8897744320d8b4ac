"""Links and joints as one tree: their order, checks for loops and loose links, and the tool."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from lagrange_control.description.finding import flaw, several
from lagrange_control.description.parts import Joint, Link
from lagrange_control.errors import unknown

MOST_LINKS = 2000
MOST_MOVABLE_JOINTS = 200  # Pinocchio's scratch memory grows with the cube of this
_TOOL = {"tcp", "tool", "ee", "eef", "effector", "endeffector", "grasp"}
_HAND = {"hand", "gripper", "flange"}
_FINGER = re.compile("finger|knuckle|thumb|jaw", re.IGNORECASE)
_WRIST = {"wrist", "roll", "pitch", "yaw", "rotate", "rotation", "base"}
_SENSOR = {"camera", "cam", "optical", "imu", "accelerometer"}


def depth_first(links: Sequence[Link], joints: Sequence[Joint]) -> tuple[str, list[Joint]]:
    """The root link's name, and the joints depth-first from it, siblings in the order given."""
    check_size(len(links), sum(joint.movable for joint in joints))
    refuse_repeats("link", (link.name for link in links))
    refuse_repeats("joint", (joint.name for joint in joints))
    names = dict.fromkeys(link.name for link in links)
    parent_joint: dict[str, Joint] = {}
    children = defaultdict(list)
    for joint in joints:
        for link in (joint.parent, joint.child):
            if link not in names:
                cure = "Correct the name, or add that link."
                raise flaw("tree", f"joint {joint.name!r}", unknown("link", link, names), cure)
        if (other := parent_joint.setdefault(joint.child, joint)) is not joint:
            raise _loop([other.name, joint.name], f"Both have the child {joint.child!r}")
        children[joint.parent].append(joint)
    roots = [name for name in names if name not in parent_joint]
    if len(roots) > 1:
        place = several("link", roots, most=10)
        problem = f"There are {len(roots)} roots: no joint has any of these as its child."
        raise flaw("tree", place, problem, "Attach all but one with a joint, or remove them.")
    ordered = []
    waiting = children[roots[0]][::-1] if roots else []
    while waiting:
        ordered.append(waiting.pop())
        waiting += children[ordered[-1].child][::-1]
    if len(ordered) < len(joints):
        reached = {joint.name for joint in ordered}
        start = next(joint.name for joint in joints if joint.name not in reached)
        above = {j.name: parent_joint[j.parent].name for j in joints if j.name not in reached}
        raise _loop(_cycle(start, above), "A link is its own ancestor")
    return roots[0], ordered


def chain_reach(joints: Sequence[Joint]) -> dict[str, float]:
    """For each link that moves, the length of the chain from the first moving joint to it, in m."""
    reach: dict[str, float] = {}
    for joint in joints:
        if joint.parent in reach:
            reach[joint.child] = reach[joint.parent] + math.hypot(*joint.origin.xyz)
        elif joint.movable:
            reach[joint.child] = 0.0
    return reach


def check_size(links: int, movable_joints: int) -> None:
    """Refuse an empty robot, and one past the stated limits."""
    if not links:
        raise flaw("tree", "robot", "It has no links.", "Give the file that describes them.")
    for count, most, what in (
        (links, MOST_LINKS, "links"),
        (movable_joints, MOST_MOVABLE_JOINTS, "movable joints"),
    ):
        if count > most:
            problem = f"It has {count} {what}, and the limit is {most}."
            raise flaw("size", "robot", problem, "Describe one robot in each file.")


def check_mimics(joints: Mapping[str, Joint]) -> None:
    """Refuse a mimic joint whose chain of leaders does not end at a joint of its own."""
    leaders = {name: j.mimic.leader for name, j in joints.items() if j.mimic and j.movable}
    for name, leader in leaders.items():
        if leader not in joints:
            cure = "Correct or remove its <mimic>."
            raise flaw("mimic", f"joint {name!r}", unknown("joint", leader, joints), cure)
        if cycle := _cycle(name, leaders):
            problem = "These joints mimic one another, so none of them leads."
            raise flaw("mimic", several("joint", cycle), problem, "Remove one <mimic>.")


def refuse_repeats(what: str, names: Iterable[str]) -> None:
    """Raise if a name stands twice."""
    for name, count in Counter(names).items():
        if count > 1:
            problem = f"This name stands {count} times."
            raise flaw("name", f"{what} {name!r}", problem, "Rename or remove all but one.")


def _cycle(start: str, following: Mapping[str, str]) -> list[str]:
    """The cycle that the path from `start` runs into, if any."""
    seen: dict[str, int] = {}
    while start in following and start not in seen:
        seen[start] = len(seen)
        start = following[start]
    return list(seen)[seen[start] :] if start in seen else []


def _loop(names: Sequence[str], cause: str) -> Exception:
    cure = "A robot must be a tree: remove one joint, and use <mimic> for a parallel linkage."
    return flaw("tree", several("joint", names, most=10), f"{cause}, which closes a loop.", cure)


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
