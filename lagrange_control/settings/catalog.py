"""Every group of settings as one, for input that may address any part."""

from dataclasses import dataclass

from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.nodes import NodeSettings
from lagrange_control.settings.plant import FlawSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings


@dataclass(frozen=True)
class AllSettings(FlawSettings, NodeSettings, ControlSettings, RobotSettings, SourceSettings):
    """What a config file may hold."""
