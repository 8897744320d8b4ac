"""What the numbers and names of every link, joint and coupling must satisfy."""

import math
import re
from collections.abc import Sequence
from typing import get_args

from lagrange_control.description.finding import flaw
from lagrange_control.description.parts import Coupling, Joint, JointKind, Link
from lagrange_control.errors import unknown
from lagrange_control.settings.robot import MOST_LOAD_FRICTION
from lagrange_control.settings.schema import LARGEST

_XML_TEXT = re.compile("[\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+")


def check_name(what: str, name: object) -> None:
    """Refuse a name that no URDF could hold."""
    if not isinstance(name, str) or not _XML_TEXT.fullmatch(name):
        problem = "A name must be text, not empty and without control characters."
        raise flaw("name", f"{what} {name!r}", problem, "Rename it.")


def check_numbers(place: str, what: str, values: Sequence[float], size: int) -> None:
    """Refuse anything but `size` numbers, small enough that the dynamics stay finite."""
    try:
        is_valid = len(values) == size and all(-LARGEST <= value <= LARGEST for value in values)
    except (TypeError, ValueError):
        is_valid = False
    if not is_valid:
        problem = f"Its {what} must be {size} finite numbers within ±{LARGEST:g}, not {values}."
        raise flaw("number", place, problem, "Give them in SI units.")


def check_link(link: Link) -> None:
    """Refuse a link that no dynamics can be computed from."""
    check_name("link", link.name)
    place, inertial = f"link {link.name!r}", link.inertial
    check_numbers(place, "mass and centre", (inertial.mass, *inertial.center), 4)
    entries = [entry for row in inertial.inertia for entry in row]
    check_numbers(place, "inertia", entries, 9)
    if inertial.mass < 0:
        raise flaw("mass", place, f"Its mass is negative: {inertial.mass:g} kg.", "Correct it.")
    _, xy, xz, yx, _, yz, zx, zy, _ = entries
    if max(abs(xy - yx), abs(xz - zx), abs(yz - zy)) > 1e-9 * max(map(abs, entries)) + 1e-14:
        cure = "Make the entries on both sides of its diagonal equal."
        raise flaw("inertia", place, "Its inertia tensor is not symmetric.", cure)


def check_joint(joint: Joint) -> None:
    """Refuse a joint that no dynamics can be computed from."""
    check_name("joint", joint.name)
    place = f"joint {joint.name!r}"
    if joint.kind not in get_args(JointKind):
        raise flaw("type", place, unknown("type", joint.kind, get_args(JointKind)), "Correct it.")
    check_numbers(place, "xyz", joint.origin.xyz, 3)
    check_numbers(place, "rpy", joint.origin.rpy, 3)
    check_numbers(place, "axis", joint.axis, 3)
    if joint.movable and abs(math.hypot(*joint.axis) - 1) > 1e-9:
        raise flaw("axis", place, f"Its axis {joint.axis} is no unit vector.", "Normalise it.")
    _check_drive(place, joint)
    _check_load_friction(place, joint)
    check_numbers(place, "spring", (joint.spring_stiffness, joint.spring_rest), 2)
    if joint.spring_stiffness < 0:
        problem = f"Its spring_stiffness is negative: {joint.spring_stiffness:g}."
        raise flaw("drive", place, problem, "Make it 0 or more.")
    mimic = (joint.mimic.multiplier, joint.mimic.offset) if joint.mimic else (1.0, 0.0)
    check_numbers(place, "torque offset and mimic factors", (joint.torque_offset, *mimic), 3)
    if not (joint.lower <= joint.upper and joint.lower <= LARGEST and joint.upper >= -LARGEST):
        problem = f"No position lies between lower = {joint.lower:g} and upper = {joint.upper:g}."
        raise flaw("limits", place, problem, "Make lower the smaller of the two.")
    if not (joint.effort > 0 and joint.velocity > 0):
        problem = f"effort = {joint.effort:g} and velocity = {joint.velocity:g} must be positive."
        raise flaw("limits", place, problem, "Leave out a limit that is not known.")


def check_coupling(coupling: Coupling) -> None:
    """Refuse a coupling that would create energy."""
    check_name("coupling", coupling.name)
    place = f"coupling {coupling.name!r}"
    check_numbers(place, "ratios", [ratio for _, ratio in coupling.ratios], len(coupling.ratios))
    _check_drive(place, coupling)


def _check_load_friction(place: str, joint: Joint) -> None:
    check_numbers(place, "load_friction", (joint.load_friction,), 1)
    if not 0 <= joint.load_friction <= MOST_LOAD_FRICTION:
        problem = f"Its load_friction is {joint.load_friction:g}."
        cure = f"Give the share of the load that the gear loses, from 0 to {MOST_LOAD_FRICTION}."
        raise flaw("drive", place, problem, cure)
    if joint.load_friction and joint.mimic:
        problem = "It has load_friction, but a mimic joint has no load of its own."
        raise flaw("drive", place, problem, f"Give it to {joint.mimic.leader!r}.")


def _check_drive(place: str, drive: Joint | Coupling) -> None:
    values = {"armature": drive.armature, "damping": drive.damping, "friction": drive.friction}
    check_numbers(place, "armature, damping and friction", list(values.values()), 3)
    for name, value in values.items():
        if value < 0:
            raise flaw("drive", place, f"Its {name} is negative: {value:g}.", "Make it 0 or more.")
