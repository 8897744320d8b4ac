"""Every group of settings as one, for input that may address any part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.nodes import NodeSettings
from lagrange_control.settings.plant import FlawSettings, WorldSettings
from lagrange_control.settings.profiles import NO_HANDBACK, under_profile
from lagrange_control.settings.robot import RobotSettings, SourceSettings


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
