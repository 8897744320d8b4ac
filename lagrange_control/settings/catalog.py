"""Every group of settings as one, for input that may address any part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.nodes import NodeSettings
from lagrange_control.settings.plant import FlawSettings, WorldSettings
from lagrange_control.settings.profiles import under_profile
from lagrange_control.settings.robot import RobotSettings, SourceSettings


@dataclass(frozen=True)
class AllSettings(
    WorldSettings, FlawSettings, NodeSettings, ControlSettings, RobotSettings, SourceSettings
):
    """What a config file may hold."""


def plant_values(controller: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A plant is the arm that the controller was told of, except where its own values differ."""
    shared = (SourceSettings, RobotSettings, ArmSettings, NodeSettings)
    return {**{k: v for group in shared for k, v in group.pick(controller).items()}, **own}


def all_settings(values: Mapping[str, Any]) -> AllSettings:
    """Every setting: `values`, else their profile's, else the default."""
    return AllSettings().updated(under_profile(values))
