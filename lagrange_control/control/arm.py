"""The robot with what the settings add to it, and the gravity that the arm adds itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.load import load_robot
from lagrange_control.description.mechanism import GROUND, mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import SIMULATORS
from lagrange_control.settings.schema import PerJoint

DEFAULT_RATE = 1000.0


def tool_link(robot: Robot, settings: ArmSettings) -> str:
    """The link that carries payloads and feels pushes."""
    return robot.link(settings.tool_link or robot.tip).name


def point_mass(mass: float, center: Sequence[float]) -> Inertial:
    """A payload with no inertia of its own."""
    return Inertial.from_arrays(mass, center, np.zeros((3, 3)))


def declared_payload(settings: ArmSettings) -> Inertial:
    """The payload that the settings give, in the tool link's frame."""
    mass, center = settings.payload_mass, settings.payload_center
    return Inertial.from_moments(mass, center, settings.payload_inertia)


def loaded_robot(robot: Robot, settings: ArmSettings, *, payload: bool = True) -> Robot:
    """`robot` with the known payload, and the profile's rotor inertia where it has none."""
    load = declared_payload(settings)
    if np.linalg.eigvalsh(load.inertia)[0] < -1e-12:
        raise SettingError("payload_inertia has a negative moment. It is xx, xy, xz, yy, yz, zz.")
    armature = robot.values("armature")
    armature = np.where(armature, armature, settings.default_armature.resolve(robot.joint_names))
    robot = robot.with_values(armature=armature)
    tool_link(robot, settings)  # checks the name
    return robot.with_payload(load, settings.tool_link) if payload and load.mass else robot


def arms_own_robot(robot: Robot, settings: ArmSettings) -> Robot | None:
    """The robot as an arm that adds gravity knows it, or None if the arm adds none."""
    if not settings.arm_adds_gravity:
        return None
    if not settings.arm_robot:
        return robot.without_springs()  # an arm adds only the springs that `arm_robot` gives it
    own = load_robot(settings.arm_robot, joints=robot.joint_names, gravity=robot.gravity)
    known = {joint.name for joint in own.joints if joint.movable and joint.mimic is None}
    locked = {**dict(own.locked), **{name: q for name, q in robot.locked if name in known}}
    return replace(own, locked=tuple(locked.items()))


def with_arm_payload(own: Robot, robot: Robot, settings: ArmSettings) -> Robot:
    """The arm's own robot, with the payload that it was told of."""
    if not settings.arm_payload_mass:
        return own
    # That payload is placed in our tool link, which the arm's description may lack.
    body, pose = mechanism(robot).frames[tool_link(robot, settings)]
    link = robot.root if body == GROUND else mechanism(robot).bodies[body].joint.child
    payload = point_mass(settings.arm_payload_mass, settings.arm_payload_center)
    return own.with_payload(payload.transformed(pose), link)


def scale_of(setting: PerJoint, joint_names: Sequence[str]) -> Array:
    """A scale for each joint. It may be negative, for a flipped motor, but not zero."""
    scale = setting.resolve(joint_names, 1.0)
    if (abs(scale) < 1e-9).any():
        raise SettingError(f"{setting.setting} must not be zero.")
    return scale


def require_speed_limits(robot: Robot, settings: ControlSettings) -> None:
    """Raise if a real arm has a motor on which no speed would trip a guard."""
    speeds = settings.max_speed.resolve(robot.joint_names, robot.values("velocity"))
    unguarded = np.array(robot.joint_names)[np.isinf(speeds) & robot.actuated]
    if len(unguarded) and settings.profile not in SIMULATORS:
        raise SettingError(
            f"There is no velocity limit for {', '.join(unguarded)}, so nothing would stop a "
            "runaway. Give it in the URDF, or as the setting `velocity`."
        )
