"""Which CAN motor drives which joint: ready lists for OpenArm and YAM, and files for other arms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError, unknown
from lagrange_control.files import PathLike, read_bytes
from lagrange_control.settings.config import section_values
from lagrange_control.settings.schema import Group, PerJoint, setting
from lagrange_control.settings.yaml_values import entries

# The makers' gains, from openarm_ros2's v10_simple_hardware.hpp and i2rt's yam.yml. The wrists
# have less damping here, since a light simulated one rang with theirs.
_READY = {
    "openarm": ([70, 70, 70, 60, 10, 10, 10], [2.75, 2.5, 2, 2, 0.25, 0.25, 0.25]),
    "yam": ([80, 80, 80, 10, 10, 10], [5, 5, 5, 0.25, 0.25, 0.25]),
}
_OPENARM_FINGER = 0.044 / -1.0472  # m/rad


@dataclass(frozen=True)
class MotorList(Group):
    """The motors on one bus."""

    fd: bool = setting(False)
    """Whether the bus is CAN FD."""
    id: PerJoint = setting(None, low=1, high=15)
    """The motor's CAN id."""
    scale: PerJoint = setting(1.0)
    """The joint's travel for one radian of the motor. It is negative for a flipped motor."""
    offset: PerJoint = setting(0.0)
    """The joint's position at the motor's zero."""
    stiffness: PerJoint = setting(None, low=0, high=500)
    """The motor's kp while it is parked."""
    damping: PerJoint = setting(None, low=0, high=5)
    """The motor's kd while it is parked."""


def motor_list(robot: Robot, motors: PathLike) -> MotorList:
    """The list of this name, or from this file. Without either, the robot's name tells."""
    name = str(motors or robot.name).lower()
    if name in _READY:
        return MotorList().updated(_ready(name, robot))
    if not motors or not Path(motors).suffix:
        raise SettingError(
            f"{unknown('motor list', str(motors or robot.name), _READY)} Give one of those, or a "
            "YAML file, as in damiao://can0?motors=FILE."
        )
    content = read_bytes(motors, most=100_000)
    try:
        section = [(".".join(entry.keys), entry) for entry in entries(content)]
        listed = MotorList().updated(dict(section_values(section, MotorList)))
        for item in (listed.scale, listed.offset, listed.stiffness, listed.damping):
            item.resolve(robot.joint_names)  # so that a misspelt joint is blamed on this file
        ids = listed.id.resolve(robot.joint_names)
        if (ids % 1).any() or len({0, *ids}) <= len(ids):
            raise SettingError(f"Each of {', '.join(robot.joint_names)} needs an `id` of its own.")
    except SettingError as error:
        raise SettingError(f"{motors}: {error}") from None
    return listed


def _ready(arm: str, robot: Robot) -> dict[str, Any]:
    (stiffness, damping), names = _READY[arm], robot.joint_names
    size, prefix = len(stiffness), names[0].removesuffix("joint1")
    wanted = [f"{prefix}joint{k + 1}" for k in range(size)]
    values = {"fd": arm == "openarm", "id": [*range(1, size + 1)]}
    values |= {"stiffness": stiffness, "damping": damping}
    if arm == "openarm" and list(names) == [*wanted, f"{prefix}finger_joint1"]:
        finger = {"id": [*range(1, 9)], "stiffness": [*stiffness, 5], "damping": [*damping, 0.1]}
        slides = robot.coordinates[-1].kind == "prismatic"  # a finger that turns has no gear
        return values | finger | {"scale": [1] * size + [_OPENARM_FINGER if slides else 1]}
    if list(names) != wanted:
        raise SettingError(
            f"The motor list {arm} is for one arm's joint1 to joint{size}, in that order. Choose "
            f"those with `joints`, from: {', '.join(names)}."
        )
    return values
