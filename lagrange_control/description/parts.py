"""Links, joints and couplings: what a robot is made of, and what their numbers must satisfy."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.finding import flaw
from lagrange_control.description.geometry import Pose, Vector, Visual, rotation_about
from lagrange_control.description.inertial import Inertial
from lagrange_control.errors import unknown
from lagrange_control.settings.robot import MOST_LOAD_FRICTION
from lagrange_control.settings.schema import LARGEST

JointKind = Literal["revolute", "continuous", "prismatic", "fixed", "floating", "planar"]
ORIGIN_FIELDS = ("x", "y", "z", "roll", "pitch", "yaw")
INERTIAL_FIELDS = ("mass", "cx", "cy", "cz", "ixx", "ixy", "ixz", "iyy", "iyz", "izz")
GRAVITY_FIELDS = ("gx", "gy", "gz")
DRIVE_FIELDS = ("armature", "damping", "friction", "torque_offset")
SPRING_FIELDS = ("spring_stiffness", "spring_rest")
_XML_TEXT = re.compile("[\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]+")


@dataclass(frozen=True)
class Link:
    name: str
    inertial: Inertial = field(default_factory=Inertial)
    visuals: tuple[Visual, ...] = ()
    collisions: tuple[Visual, ...] = ()


@dataclass(frozen=True)
class Mimic:
    """position = multiplier × the leader's position + offset."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """A joint as URDF has it. The axis has unit length, and a limit not given is infinite."""

    name: str
    kind: JointKind
    parent: str
    child: str
    origin: Pose = field(default_factory=Pose)
    axis: Vector = (1.0, 0.0, 0.0)
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf
    velocity: float = math.inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    torque_offset: float = 0.0
    mimic: Mimic | None = None
    load_friction: float = 0.0  # the Coulomb friction that each unit of load adds
    passive: bool = False  # it has no motor
    spring_stiffness: float = 0.0  # it stores ½ spring_stiffness (position − spring_rest)²
    spring_rest: float = 0.0

    @property
    def movable(self) -> bool:
        """Whether one number gives this joint's position."""
        return self.kind in ("revolute", "continuous", "prismatic")

    @property
    def free(self) -> bool:
        """Whether this joint can be a coordinate: it moves, and follows no other."""
        return self.movable and self.mimic is None

    @property
    def nearest_zero(self) -> float:
        """The allowed position nearest zero."""
        return min(max(0.0, self.lower), self.upper)

    def transform(self, position: float) -> Array:
        """The 4 × 4 pose of the child link in the parent link's frame."""
        motion = np.eye(4)
        if self.kind == "prismatic":
            motion[:3, 3] = np.multiply(self.axis, position)
        elif self.movable:
            motion[:3, :3] = rotation_about(self.axis, position)
        return self.origin.matrix() @ motion


@dataclass(frozen=True)
class Coupling:
    """A motor that turns with Σ ratio × joint velocity, as in a differential wrist."""

    name: str
    ratios: tuple[tuple[str, float], ...]
    armature: float = 0.0
    damping: float = 0.0
    friction: float = 0.0


@dataclass(frozen=True)
class Symbol:
    """A field that a table gives by a `formula` in its parameters, whose number is `value`.

    `owner` is a link for INERTIAL_FIELDS, "" for GRAVITY_FIELDS, and a joint for the other fields.
    `parameters` is the table's list: each one's name, its number, and any formula of its own.
    """

    formula: str
    value: float
    owner: str
    field: str
    parameters: tuple[tuple[str, float, str], ...]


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
    for name, triple in (*vars(joint.origin).items(), ("axis", joint.axis)):
        check_numbers(place, name, triple, 3)
    if joint.movable and abs(math.hypot(*joint.axis) - 1) > 1e-9:
        raise flaw("axis", place, f"Its axis {joint.axis} is no unit vector.", "Normalise it.")
    _check_drive(place, joint, "load_friction", "spring_stiffness")
    if joint.load_friction > MOST_LOAD_FRICTION:
        problem = f"Its load_friction is {joint.load_friction:g}."
        cure = f"Give the share of the load that the gear loses, from 0 to {MOST_LOAD_FRICTION}."
        raise flaw("drive", place, problem, cure)
    if joint.load_friction and joint.mimic:
        problem = "It has load_friction, but a mimic joint has no load of its own."
        raise flaw("drive", place, problem, f"Give it to {joint.mimic.leader!r}.")
    mimic = (joint.mimic.multiplier, joint.mimic.offset) if joint.mimic else (1.0, 0.0)
    others = joint.torque_offset, joint.spring_rest, *mimic
    check_numbers(place, "torque offset, spring rest and mimic factors", others, 4)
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


def _check_drive(place: str, drive: Joint | Coupling, *more: str) -> None:
    for name in ("armature", "damping", "friction", *more):
        check_numbers(place, name, (value := getattr(drive, name),), 1)
        if value < 0:
            raise flaw("drive", place, f"Its {name} is negative: {value:g}.", "Make it 0 or more.")
