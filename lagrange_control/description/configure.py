"""A robot as its file has it, and the settings, to a Robot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lagrange_control.description.finding import Finding, FlawError, flaw, joints_option, set_option
from lagrange_control.description.geometry import Box, Pose, Vector, Visual, vector
from lagrange_control.description.packages import package_path
from lagrange_control.description.parts import Coupling, Joint, Link, Symbol
from lagrange_control.description.robot import STANDARD_GRAVITY, Robot, Scene
from lagrange_control.description.tree import depth_first
from lagrange_control.description.xml import MOST_BYTES, attribute, parse_xml, place, xacro_command
from lagrange_control.errors import RobotError, SettingError, unknown
from lagrange_control.files import read_bytes
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import PerJoint

_LIMITS = ("lower", "upper", "effort", "velocity")
_DRIVES = ("armature", "damping", "friction", "load_friction", "torque_offset")
_OVERRIDES = (*_DRIVES, "spring_stiffness", "spring_rest", *_LIMITS)
MOST_BOXES = 200
_WANTED = "Give MoveIt's .srdf file, or leave `srdf` out."


@dataclass
class Draft:
    """Unvalidated, because a setting may still override a wrong value in it."""

    name: str
    links: list[Link] = field(default_factory=list)
    joints: list[Joint] = field(default_factory=list)
    gravity: Vector = STANDARD_GRAVITY
    couplings: list[Coupling] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    urdf: bytes | None = None
    sliding_speed: float = 0.0
    included: tuple[Path, ...] = ()
    disabled_pairs: set[frozenset[str]] = field(default_factory=set)  # of links that may touch


def configure(draft: Draft, settings: RobotSettings, path: Path | None) -> Robot:
    """Order the tree, choose the coordinates, and override the file's values with the settings."""
    root, joints = depth_first(draft.links, draft.joints)
    names = _coordinates(joints, settings)
    links, boxes = {link.name: link for link in draft.links}, _boxes(settings.boxes)
    pairs, disabled = _read_srdf(settings.srdf, set(links), path)
    pairs |= draft.disabled_pairs
    return Robot(
        name=draft.name,
        links=(links[root], *(links[joint.child] for joint in joints)),
        joints=_overridden(_with_passive(joints, settings.passive_joints), names, settings),
        joint_names=names,
        locked=_locked(joints, names, settings.locked),
        gravity=vector(settings.gravity or draft.gravity),
        couplings=tuple(draft.couplings),
        path=path,
        urdf=draft.urdf,
        symbols=tuple(draft.symbols),
        sliding_speed=draft.sliding_speed,
        included=draft.included,
        scene=Scene(settings.floor, boxes, frozenset(pairs), settings.collision_margin, disabled),
    )


def _coordinates(joints: Sequence[Joint], settings: RobotSettings) -> tuple[str, ...]:
    locked = dict(settings.locked.named)
    if settings.joints:
        if both := ", ".join(name for name in settings.joints if name in locked):
            raise SettingError(f"{both} cannot be both locked and in `joints`. Take it out of one.")
        return settings.joints
    names = tuple(j.name for j in joints if j.free and j.name not in locked)
    for joint in joints:
        if joint.kind in ("floating", "planar") and joint.name not in locked:
            problem = f"It is {joint.kind}, and only joints with one coordinate can move here."
            cure = f"Lock it with {set_option([joint.name], {'locked': 0})}"
            cure += f", or choose the others with {joints_option(names)}." if names else "."
            raise flaw("floating", f"joint {joint.name!r}", problem, cure)
    return names


def _locked(
    joints: Sequence[Joint], names: Sequence[str], setting: PerJoint
) -> tuple[tuple[str, float], ...]:
    by_name = {joint.name: joint for joint in joints if joint.kind != "fixed"}
    for name, position in setting.named:
        key = f"joint.{name}.locked"
        if name not in by_name:
            raise SettingError(f"{key}: {unknown('movable joint', name, by_name)}")
        if mimic := by_name[name].mimic:
            raise SettingError(f"{key}: it mimics {mimic.leader}. Lock that joint instead.")
        if position and not by_name[name].movable:
            raise SettingError(f"{key}: a {by_name[name].kind} joint is locked at 0 only.")
    others = [j.name for j in joints if j.free and j.name not in names]
    if setting.values and not others:
        raise SettingError("`locked` names no joint, and `joints` leaves none out.")
    return tuple(_by_name(setting, others).items())


def _with_passive(joints: Sequence[Joint], names: Sequence[str]) -> Sequence[Joint]:
    by_name = {joint.name: joint for joint in joints if joint.movable}
    for name in names:
        if name not in by_name:
            raise SettingError(f"passive_joints: {unknown('movable joint', name, by_name)}")
        if mimic := by_name[name].mimic:
            raise SettingError(f"passive_joints: {name} mimics {mimic.leader}. Name that instead.")
    return [replace(joint, passive=joint.name in names) for joint in joints] if names else joints


def _by_name(setting: PerJoint, names: Sequence[str]) -> dict[str, float]:
    """The values that were given: a list is for `names`, and a named value may be any joint's."""
    listed = replace(setting, named=()).resolve(names).tolist() if setting.values else []
    return dict(zip(names, listed, strict=False)) | dict(setting.named)


def _overridden(
    joints: Sequence[Joint], names: Sequence[str], settings: RobotSettings
) -> tuple[Joint, ...]:
    changes: dict[str, dict[str, float]] = {joint.name: {} for joint in joints if joint.movable}
    for key in _OVERRIDES:
        setting = getattr(settings, key)
        for name, _ in setting.named:
            if name not in changes:
                raise SettingError(f"joint.{name}.{key}: {unknown('movable joint', name, changes)}")
        for name, value in _by_name(setting, names).items():
            changes.get(name, {})[key] = value  # Robot refuses an unknown coordinate
    return tuple(_changed(joint, changes.get(joint.name, {})) for joint in joints)


def _changed(joint: Joint, changes: dict[str, float]) -> Joint:
    joint = replace(joint, **changes) if changes else joint  # type: ignore[arg-type]
    if joint.lower > joint.upper:
        problem = f"Its lower limit {joint.lower:g} is above its upper limit {joint.upper:g}."
        option = set_option([joint.name], {"lower": joint.upper, "upper": joint.lower})
        raise flaw("limits", f"joint {joint.name!r}", problem, f"If they are swapped: {option}.")
    if joint.kind == "continuous" and (math.isfinite(joint.lower) or math.isfinite(joint.upper)):
        return replace(joint, kind="revolute")
    return joint


def _boxes(numbers: tuple[float, ...]) -> tuple[Visual, ...]:
    if len(numbers) > 6 * MOST_BOXES:
        raise SettingError(f"boxes has more than the limit of {MOST_BOXES} boxes.")
    rows = [numbers[first : first + 6] for first in range(0, len(numbers), 6)]
    for index, row in enumerate(rows, 1):
        if min(row[3:]) <= 0:
            raise SettingError(
                f"boxes: box {index} has a side of {min(row[3:]):g} m. Each box is the x, y and z "
                "of its centre, and then the lengths of its three sides."
            )
    return tuple(Visual(Box(vector(row[3:])), Pose(vector(row[:3]))) for row in rows)


def _read_srdf(
    source: str, links: set[str], near: Path | None
) -> tuple[set[frozenset[str]], frozenset[str]]:
    """The disabled pairs and links, in MoveIt's order: defaults, then enabled, then disabled."""
    if not source:
        return set(), frozenset()
    path = package_path(source, near) or Path(source.removeprefix("file://"))
    try:
        root = parse_xml(read_bytes(path, most=MOST_BYTES), _WANTED)
        if root.tag != "robot" or root.find("link") is not None:
            raise flaw("format", place(root), "This is no SRDF.", _WANTED)
        for element in filter(xacro_command, root.iter("*")):
            raise flaw("format", place(element), "This is unexpanded xacro.", "Run xacro first.")

        def listed(tag: str) -> set[frozenset[str]]:
            keys = ("link1", "link2")
            return {frozenset(attribute(x, key).strip() for key in keys) for x in root.iter(tag)}

        disabled = {attribute(x, "link").strip() for x in root.iter("disable_default_collisions")}
        pairs = {frozenset((name, link)) for name in disabled for link in links}
        pairs = pairs - listed("enable_collisions") | listed("disable_collisions")
    except FlawError as error:
        raise RobotError(f"{path.name}: {error}") from None
    # An SRDF often covers a gripper that this robot is loaded without.
    known = {pair for pair in pairs if pair <= links}
    if pairs and not known:
        raise RobotError(f"{path.name} names no two links of this robot. Is it another robot's?")
    return known, frozenset(disabled)
