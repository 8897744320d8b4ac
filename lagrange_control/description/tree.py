"""Links and joints as one tree: their order, and checks for loops and loose links."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lagrange_control.description.finding import flaw, several
from lagrange_control.description.parts import Joint, Link
from lagrange_control.errors import unknown

MOST_LINKS = 2000
MOST_MOVABLE_JOINTS = 200  # Pinocchio's scratch memory grows with the cube of this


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
