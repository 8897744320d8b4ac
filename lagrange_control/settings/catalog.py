"""The nodes' own settings, and every group as one, for input that may address any part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import FlawSettings, WorldSettings
from lagrange_control.settings.profiles import NO_HANDBACK, under_profile
from lagrange_control.settings.robot import RobotSettings, SourceSettings
from lagrange_control.settings.schema import Group, setting

NOBODY = "none"  # as `handback_controller`


@dataclass(frozen=True)
class NodeSettings(Group):
    """Topics, and the other nodes that ours work with."""

    state_topic: str = setting("joint_states", live=False)
    """The topic of the driver's joint states."""
    command_topic: str = setting("effort_controller/commands", live=False)
    """The topic for the commands: in ros2_control, `<forward controller>/commands`. For any other
    interface, its name replaces the word `effort`, as in `position_controller/commands`."""
    command_type: str = setting(
        "Float64MultiArray", choices=("Float64MultiArray", "JointState"), live=False
    )
    """The message type of the commands."""
    controller_manager: str = setting("controller_manager", live=False)
    """The name of the controller manager that runs the forward controller."""
    handback_controller: str = setting("")
    """The ros2_control controller that takes over the arm when the node exits or loses its
    feedback. `none` turns the handback off. Default: a trajectory controller for the same
    joints."""
    program_topic: str = setting("", live=False)
    """A std_msgs/Bool topic that is false while the arm ignores commands."""
    wrench_topic: str = setting("", live=False)
    """The WrenchStamped topic of a force–torque sensor, for force control. Default: no sensor."""
    autostart: bool = setting(True, live=False)
    """Whether the controller's lifecycle node configures and activates itself."""
    publish_rate: float = setting(50.0, unit="Hz", low=10, high=500, live=False)
    """The rate of the monitoring topics, such as `~/controller_state` and `~/markers`."""
    poll_time: float = setting(0.00025, unit="s", low=0, high=0.005, live=False)
    """How long the controller busy-waits for a state, before and after it is due. Zero turns that
    off, which saves CPU time but adds latency."""
    watchdog_timeout: float = setting(0.05, unit="s", low=0.005, high=10, live=False)
    """How long commands may be missing, beyond one period, before the watchdog takes over."""
    lockstep: bool = setting(False, live=False)
    """Whether the plant waits for a command before each step, and publishes /clock."""


@dataclass(frozen=True)
class AllSettings(
    WorldSettings, FlawSettings, NodeSettings, ControlSettings, RobotSettings, SourceSettings
):
    """What a config file may hold."""

    @property
    def command_topics(self) -> dict[str, str]:
        """The topic of each ros2_control interface that is commanded. The first is the main one."""
        main, *others = command_interfaces(self)
        if self.command_type == "JointState":
            return dict.fromkeys((main, *others), self.command_topic)
        head, word, tail = self.command_topic.rpartition("effort")
        if word:
            return {interface: head + interface + tail for interface in (main, *others)}
        return {main: self.command_topic} | {x: f"{x}_controller/commands" for x in others}

    @property
    def why_no_handback(self) -> str | None:
        """Why a position controller would not hold the arm after us."""
        return NO_HANDBACK.get(self.profile) if self.command_interface == "effort" else None


def command_interfaces(settings: ArmSettings) -> tuple[str, ...]:
    """What is sent to the motors, by ros2_control's names."""
    if settings.command_interface != "mit":
        return (settings.command_interface,)
    gains = () if settings.motor_stiffness else ("kp", "kd")
    return ("effort", "position", "velocity", *gains)


def plant_values(controller: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A plant is the arm that the controller was told of, except where its own values differ."""
    shared = (SourceSettings, RobotSettings, ArmSettings, NodeSettings)
    return {**{k: v for group in shared for k, v in group.pick(controller).items()}, **own}


def all_settings(values: Mapping[str, Any]) -> AllSettings:
    """Every setting: `values`, else their profile's, else the default."""
    return AllSettings().updated(under_profile(values))
