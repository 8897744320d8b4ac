"""Whether a driver's hardware and controllers take our commands as they are meant."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lagrange_control.description.finding import Finding, several
from lagrange_control.description.robot import Robot
from lagrange_control.description.xml import Element, number, parse_xml
from lagrange_control.errors import SettingError
from lagrange_control.settings import profiles
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.catalog import NOBODY, AllSettings, command_interfaces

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
_GAINS = {"motor_stiffness": "kp", "motor_damping": "kd"}

_TOO_WEAK = 0.5  # of the effort limit: with less, an arm may not carry its own weight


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
        """A key of PROFILES, or None if we do not know the plugin."""
        return _DRIVERS.get(self.plugin.replace("::", "/").partition("/")[0])

    def interface(self, kind: str) -> str:
        """Its name for a command interface."""
        return "external_effort" if self.driver == "trossen" and kind == "effort" else kind

    def parameter(self, name: str) -> str:
        """A hardware parameter in lower case, or nothing."""
        return str(self.element.findtext(f"hardware/param[@name='{name}']", "")).strip().lower()

    def gains(self, kind: str) -> dict[str, float]:
        """OpenArm's "kp" or "kd" by joint. It is NaN where the driver falls back on its own."""
        names = [joint.get("name") for joint in self.element.findall("joint")]
        ours = [joint.get("name") for joint in self.joints]
        texts = {name: self.parameter(f"{kind}{names.index(name) + 1}") for name in ours}
        return {name: _number(text) for name, text in texts.items()}

    def command_interface(self, joint: Element, kind: str) -> Element | None:
        """The element of one of a joint's commands."""
        return joint.find(f"command_interface[@name='{self.interface(kind)}']")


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


def motor_gains(
    description: str, joint_names: Sequence[str], settings: ArmSettings
) -> dict[str, list[float]]:
    """`motor_stiffness` and `motor_damping` where the driver fixes them, and they are not set."""
    found = {}
    components = [x for x in hardware_of(description, joint_names) if x.driver == "openarm"]
    for name, kind in _GAINS.items():
        gains = {joint: x for hardware in components for joint, x in hardware.gains(kind).items()}
        values = [gains.get(joint, math.nan) for joint in joint_names]
        is_wanted = settings.command_interface != "effort" and not getattr(settings, name)
        if is_wanted and all(value >= 0 for value in values):
            found[name] = values
    return found


def _check_gains(
    hardware: Hardware, joint_names: Sequence[str], settings: ArmSettings
) -> Iterator[Finding]:
    """OpenArm's motors always close their own loop, with gains that the driver fixes."""

    def finding(joints: list[str], problem: str, cure: str) -> Finding:
        return Finding("error", "live-gains", several("joint", joints), problem, cure)

    stiffness = hardware.gains("kp")
    if settings.command_interface == "effort":
        if pulled := [joint for joint, kp in stiffness.items() if kp != 0]:
            problem = "Its motor's kp is not zero, and pulls it to the last position command."
            cure = "Set command_interface to mit, or the driver's kp1 to kp7 to zero."
            yield finding(pulled, problem, cure)
        return
    if limp := [joint for joint, kp in stiffness.items() if kp == 0]:
        problem = "Its motor's kp is zero, so nothing would hold it."
        yield finding(limp, problem, "Restore the driver's own kp1 to kp7.")
        return
    for name, kind in _GAINS.items():
        ours = dict(zip(joint_names, getattr(settings, name).resolve(joint_names), strict=True))
        theirs = hardware.gains(kind)
        if not getattr(settings, name):
            problem = f"Its motor's {kind} was not in robot_description at the start."
            yield finding(list(theirs), problem, f"Start the driver first, or set {name}.")
        elif settings.command_interface == "mit" and (
            odd := [joint for joint, x in theirs.items() if abs(x - ours[joint]) > 0.01 * x]
        ):
            problem = f"Its motor's {kind} is {theirs[odd[0]]:g}, but {name} is {ours[odd[0]]:g}."
            yield finding(odd, problem, f"Leave {name} unset.")


def check_hardware(
    hardware: Hardware, joint_names: Sequence[str], settings: ArmSettings
) -> Iterator[Finding]:
    """Whether it takes our commands at all, and as the profile assumes."""
    driver, place = hardware.driver, hardware.plugin
    by_position = settings.command_interface == "position"
    if driver in profiles.IGNORES_EFFORT and not by_position:
        problem = f"{profiles.IGNORES_EFFORT[driver]} accepts effort commands and ignores them."
        yield Finding("error", "live-ignored", place, problem, f"Set profile to {driver}.")
        return
    if driver == "openarm":
        yield from _check_gains(hardware, joint_names, settings)
    for kind in command_interfaces(settings):
        missing = [j for j in hardware.joints if hardware.command_interface(j, kind) is None]
        if missing and not (driver == "openarm" and kind in _GAINS.values()):
            problem = f"The driver offers no {hardware.interface(kind)} command interface."
            cure = "Add it under <ros2_control>, or choose another command_interface."
            if kind in _GAINS.values():
                cure = "Give the gains that it uses as motor_stiffness and motor_damping."
            joints = several("joint", [joint.get("name") for joint in missing])
            yield Finding("error", "live-interface", joints, problem, cure)
    if driver is None or driver == settings.profile or by_position:
        return
    adds = profiles.PROFILES[driver].get("arm_adds_gravity", False)
    problem = f"This is the driver of the profile {driver}, but profile is {settings.profile}."
    cure = f"Set profile to {driver}. If you have changed that driver, set arm_adds_gravity too."
    if settings.profile == "simulation" or adds == settings.arm_adds_gravity:
        yield Finding("warning", "live-profile", place, problem, cure)
    elif adds:
        problem += " The arm adds gravity, so it would get it twice."
        yield Finding("error", "live-gravity", place, problem, cure)
    elif driver in profiles.SIMULATORS:
        problem += " Unless it was set up to add gravity, the arm would fall."
        yield Finding("warning", "live-profile", place, problem, cure)
    else:
        problem += " The arm adds no gravity, so it would fall."
        yield Finding("error", "live-gravity", place, problem, cure)


def refuse_wrong_hardware(
    description: str, joint_names: Sequence[str], settings: ArmSettings
) -> None:
    """Raise if the driver that published this would ignore our torques, or add to them."""
    if settings.profile == "simulation":
        return
    settings = settings.updated(motor_gains(description, joint_names, settings))
    for hardware in hardware_of(description, joint_names):
        for found in check_hardware(hardware, joint_names, settings):
            if found.code in ("live-ignored", "live-gravity", "live-gains"):
                raise SettingError(str(found))


def refuse_guesses(given: Mapping[str, Any], settings: AllSettings) -> None:
    """Raise if a default profile, or gains for a simulated arm, are about to drive a real one."""
    if not given.get("profile"):
        raise SettingError(
            "Set `profile`, since a wrong guess doubles gravity on a real arm. Choose from: "
            f"{', '.join(profiles.PROFILES)}."
        )
    if settings.tuned_in_simulation and settings.profile not in profiles.SIMULATORS:
        raise SettingError(
            "This config was tuned on a simulated arm, whose rotors, friction and delay are not "
            "yours. Give your own config to `lagrange tune --live`, and use what that writes."
        )


class Forward(NamedTuple):
    """A forward controller's parameters."""

    interface_name: str
    joints: tuple[str, ...]
    program: int = 0  # the fingerprint of our plugin, which claims every interface itself


class Survey(NamedTuple):
    """What the driver's nodes reported. A field is empty if they did not."""

    description: str = ""
    enforces_limits: bool = False  # the manager's enforce_command_limits
    forwards: Mapping[str, Forward] = {}  # by the interface that we send to each


def check_driver(survey: Survey, robot: Robot, settings: AllSettings) -> list[Finding]:
    """All that would keep our commands from reaching the joints as they were meant."""
    names = robot.joint_names
    motors = [joint.name for joint in robot.coordinates if not joint.passive]
    components = hardware_of(survey.description, motors)
    findings = [found for x in components for found in check_hardware(x, names, settings)]
    if survey.enforces_limits and settings.command_interface != "position":
        scale = settings.command_scale.resolve(names, 1.0)
        needed = dict(zip(names, abs(scale) * robot.values("effort"), strict=True))
        findings += [found for hardware in components for found in _limits(hardware, needed)]
    if settings.profile != "simulation" and settings.command_type == "Float64MultiArray":
        findings += _forward_controllers(survey, robot, settings)
    is_named = settings.handback_controller not in ("", NOBODY)
    if is_named and (reason := settings.why_no_handback):
        problem = f"Handing back will not hold the arm. {reason}"
        cure = "Bring the arm to a rest on a support before you end the controller."
        findings.append(Finding("warning", "live-handback", "handback_controller", problem, cure))
    return [*findings, *_effort_unit(components, settings)]


def refusal(survey: Survey, robot: Robot, settings: AllSettings) -> str | None:
    """The first error for which a node must send nothing."""
    # Named commands may go past the ros2_control tags, as to Isaac Sim.
    harmless = ["live-current", *["live-interface"] * (settings.command_type == "JointState")]
    errors = (x for x in check_driver(survey, robot, settings) if x.severity == "error")
    return next((str(found) for found in errors if found.code not in harmless), None)


def _limits(hardware: Hardware, needed: Mapping[str, float]) -> Iterator[Finding]:
    for joint in hardware.joints:
        name = joint.get("name")
        most, cause = _largest_command(hardware, joint)
        if most == 0 or most < 0.99 * needed[name] < math.inf:
            problem = (
                f"The controller manager cuts its commands to ±{most:.3g}, by {cause}, "
                f"and its effort limit needs {needed[name]:.3g}."
            )
            cure = (
                "Set the manager's enforce_command_limits to false, or put "
                '<limits enable="false"/> in the joint\'s effort command interface.'
            )
            is_too_weak = most <= _TOO_WEAK * needed[name]
            yield Finding("error" if is_too_weak else "warning", "live-limits", name, problem, cure)


def _largest_command(hardware: Hardware, joint: Element) -> tuple[float, str]:
    """What ros2_control's joint limiters pass at rest, and the part of the URDF that sets it."""
    interface = hardware.command_interface(joint, "effort")
    joints = hardware.element.getparent().findall("joint")
    own = next((other for other in joints if other.get("name") == joint.get("name")), None)
    if hardware.interface("effort") != "effort" or interface is None or own is None:
        return math.inf, ""
    switches = [*joint.findall("limits"), *interface.findall("limits")]
    limit, safety = own.find("limit"), own.find("safety_controller")
    if limit is None or any(switch.get("enable", "").lower() == "false" for switch in switches):
        return math.inf, ""
    bounds = [(number(limit, "effort"), "the URDF's effort limit")]
    if safety is not None:  # it allows k_velocity × the speed that is left to the limit
        soft = number(safety, "k_velocity") * number(limit, "velocity")
        bounds.append((soft, "k_velocity in the URDF's <safety_controller>"))
    return min(bounds)


def _forward_controllers(survey: Survey, robot: Robot, settings: AllSettings) -> Iterator[Finding]:
    for kind, place in settings.command_topics.items():
        plugin = next((x for x in survey.forwards.values() if x.program), None)
        if (forward := plugin or survey.forwards.get(kind)) is None:
            cure = "Load it inactive, as docs/drivers.md shows, or set command_topic."
            yield Finding("warning", "live-forward", place, "No forward controller answers.", cure)
            continue
        if forward.interface_name and not forward.interface_name.endswith(kind):
            problem = f"Its controller would take our {kind} as a {forward.interface_name}."
            cure = f"Set its interface_name to {kind}, or command_topic to another controller's."
            yield Finding("error", "live-interface", place, problem, cure)
        if odd := sorted(set(forward.joints) ^ set(robot.joint_names)):
            problem = f"Its controller and the robot do not share the {several('joint', odd)}."
            cure = "Check with --joints and that controller's list, which the nodes use."
            yield Finding("warning", "live-forward", place, problem, cure)


def _effort_unit(components: list[Hardware], settings: AllSettings) -> Iterator[Finding]:
    if _reports_torque(components):
        problem = "This UR driver reports N·m, which may leave out gravity, and not a current."
        cure = "Set effort_scale to 1, or start the driver with use_currents_as_efforts:=true."
        scaled = any(value != 1 for value in settings.effort_scale.values)
        yield Finding("error" if scaled else "note", "live-current", "states", problem, cure)
    elif effort_is_current([], settings):
        problem = "This driver's measured effort is a motor current."
        cure = "Set effort_scale, and run this again."
        yield Finding("warning", "live-current", "states", problem, cure)


def effort_is_current(components: list[Hardware], settings: AllSettings) -> bool:
    """Whether the profile or the driver's description says so, and no scale makes it a torque."""
    drivers = {settings.profile, *(hardware.driver for hardware in components)}
    is_scaled = bool(settings.effort_scale.setting)
    return bool(drivers & profiles.EFFORT_NEEDS_SCALE) and not (
        is_scaled or _reports_torque(components)
    )


def _reports_torque(components: list[Hardware]) -> bool:
    return any(hardware.parameter("use_currents_as_efforts") == "false" for hardware in components)
