"""The hardware that a driver's description names, and whether it takes our torques."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from lagrange_control.description.finding import Finding, several
from lagrange_control.description.xml import Element, parse_xml
from lagrange_control.errors import SettingError
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.profiles import IGNORES_EFFORT, PROFILES, SIMULATORS

# The driver behind a hardware plugin, by the plugin's package: class names change with releases.
_DRIVERS = {
    "ur_robot_driver": "ur",
    "franka_hardware": "franka",
    "kuka_sunrise_fri_driver": "kuka",
    "kuka_eac": "kuka",
    "flexiv_hardware": "flexiv",
    "trossen_arm_hardware": "trossen",
    "openarm_hardware": "openarm",
    "dynamixel_hardware_interface": "dynamixel",
    "gz_ros2_control": "gazebo",
    "ign_ros2_control": "gazebo",
    "mujoco_ros2_control": "mujoco",
    "kortex_driver": "kinova",
    "kortex2_driver": "kinova",
    "dsr_hardware2": "doosan",
}


@dataclass(frozen=True)
class Hardware:
    """A `<ros2_control>` element, and those of its joints that we command."""

    element: Element
    joints: tuple[Element, ...]

    @property
    def plugin(self) -> str:
        """The name of its plugin."""
        return str(self.element.findtext("hardware/plugin", "")).strip()

    @property
    def driver(self) -> str | None:
        """A key of PROFILES or IGNORES_EFFORT, or None if we do not know the plugin."""
        return _DRIVERS.get(self.plugin.replace("::", "/").partition("/")[0])

    @property
    def interface(self) -> str:
        """The command interface that takes torques."""
        return "external_effort" if self.driver == "trossen" else "effort"

    def parameter(self, name: str) -> str:
        """A hardware parameter in lower case, or nothing."""
        return str(self.element.findtext(f"hardware/param[@name='{name}']", "")).strip().lower()

    def gains(self, kind: str) -> dict[str, float]:
        """OpenArm's "kp" or "kd" by joint. It is NaN where the driver falls back on its own."""
        names = [joint.get("name") for joint in self.element.findall("joint")]
        ours = [joint.get("name") for joint in self.joints]
        texts = {name: self.parameter(f"{kind}{names.index(name) + 1}") for name in ours}
        return {name: _number(text) for name, text in texts.items()}

    def command_interface(self, joint: Element) -> Element | None:
        """The element of a joint's torque command."""
        return joint.find(f"command_interface[@name='{self.interface}']")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def hardware_of(description: str, joint_names: Collection[str]) -> list[Hardware]:
    """The hardware components that drive any of these joints. A gripper's is left out."""
    if not description:
        return []
    components = []
    for element in parse_xml(description.encode()).findall("ros2_control"):
        if joints := [j for j in element.findall("joint") if j.get("name") in joint_names]:
            components.append(Hardware(element, tuple(joints)))
    return components


def check_hardware(hardware: Hardware, settings: ArmSettings) -> Iterator[Finding]:
    """Whether it takes torques at all, and as the profile assumes."""
    driver, place = hardware.driver, hardware.plugin
    if driver in IGNORES_EFFORT:
        problem = f"{IGNORES_EFFORT[driver]} accepts effort commands and ignores them."
        yield Finding("error", "live-ignored", place, problem, "Use a driver that takes torques.")
        return
    if missing := [j.get("name") for j in hardware.joints if hardware.command_interface(j) is None]:
        problem = f"The driver offers no {hardware.interface} command interface."
        cure = "Add it under <ros2_control>, if the driver supports it."
        yield Finding("error", "live-interface", several("joint", missing), problem, cure)
    if driver == "openarm" and (pulled := [x for x in hardware.gains("kp").items() if x[1] != 0]):
        problem = "Its motor's kp is not zero, and pulls it to the last position command."
        cure = "Set the driver's kp1 to kp7 to zero."
        yield Finding("error", "live-gains", several("joint", list(dict(pulled))), problem, cure)
    if driver is None or driver == settings.profile:
        return
    adds = PROFILES[driver].get("arm_adds_gravity", False)
    problem = f"This is the driver of the profile {driver}, but profile is {settings.profile}."
    cure = f"Set profile to {driver}. If you have changed that driver, set arm_adds_gravity too."
    if settings.profile == "simulation" or adds == settings.arm_adds_gravity:
        yield Finding("warning", "live-profile", place, problem, cure)
    elif adds:
        problem += " The arm adds gravity, so it would get it twice."
        yield Finding("error", "live-gravity", place, problem, cure)
    elif driver in SIMULATORS:
        problem += " Unless it was set up to add gravity, the arm would fall."
        yield Finding("warning", "live-profile", place, problem, cure)
    else:
        problem += " The arm adds no gravity, so it would fall."
        yield Finding("error", "live-gravity", place, problem, cure)


def refuse_wrong_hardware(
    description: str, joint_names: Collection[str], settings: ArmSettings
) -> None:
    """Raise if the driver that published this would ignore our torques, or add to them."""
    if settings.profile == "simulation":
        return
    for hardware in hardware_of(description, joint_names):
        for found in check_hardware(hardware, settings):
            if found.code in ("live-ignored", "live-gravity", "live-gains"):
                raise SettingError(str(found))


def refuse_simulated_tuning(settings: AllSettings) -> None:
    """Raise if gains that were made for a simulated arm are about to drive a real one."""
    if settings.tuned_in_simulation and settings.profile not in SIMULATORS:
        raise SettingError(
            "This config was tuned on a simulated arm, whose rotors, friction and delay are not "
            "yours. Give your own config to `lagrange tune --live`, and use what that writes."
        )
