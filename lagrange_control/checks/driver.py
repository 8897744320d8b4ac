"""Checks of a running driver's configuration against the robot and the settings."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lagrange_control.checks.hardware import Hardware, check_hardware, hardware_of
from lagrange_control.description.finding import Finding, several
from lagrange_control.description.robot import Robot
from lagrange_control.description.xml import Element, number
from lagrange_control.settings.catalog import AllSettings
from lagrange_control.settings.nodes import NOBODY
from lagrange_control.settings.profiles import EFFORT_NEEDS_SCALE

_TOO_WEAK = 0.5  # of the effort limit: with less, an arm may not carry its own weight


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
    return bool(drivers & EFFORT_NEEDS_SCALE) and not (is_scaled or _reports_torque(components))


def _reports_torque(components: list[Hardware]) -> bool:
    return any(hardware.parameter("use_currents_as_efforts") == "false" for hardware in components)
