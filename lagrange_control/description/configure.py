"""A draft and the user's settings, to a Robot."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lagrange_control.description.draft import Draft
from lagrange_control.description.finding import flaw, joints_option, set_option
from lagrange_control.description.geometry import vector
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.description.scene import scene_of
from lagrange_control.description.tree import depth_first
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import PerJoint

_LIMITS = ("lower", "upper", "effort", "velocity")
_DRIVES = ("armature", "damping", "friction", "load_friction", "torque_offset")
_OVERRIDES = (*_DRIVES, "spring_stiffness", "spring_rest", *_LIMITS)


def configure(draft: Draft, settings: RobotSettings, path: Path | None) -> Robot:
    """Order the tree, choose the coordinates, and override the file's values with the settings."""
    root, joints = depth_first(draft.links, draft.joints)
    names = _coordinates(joints, settings)
    links = {link.name: link for link in draft.links}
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
        scene=scene_of(settings, set(links), draft.disabled_pairs, path),
    )


def _coordinates(joints: Sequence[Joint], settings: RobotSettings) -> tuple[str, ...]:
    locked = dict(settings.locked.named)
    if settings.joints:
        if both := [name for name in settings.joints if name in locked]:
            raise SettingError(
                f"{', '.join(both)} cannot be both locked and in `joints`. Take it out of one."
            )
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
