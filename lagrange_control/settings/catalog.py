"""Every group of settings as one, for input that may address any part."""

from dataclasses import dataclass

from lagrange_control.settings.robot import RobotSettings, SourceSettings


@dataclass(frozen=True)
class AllSettings(RobotSettings, SourceSettings):
    """What a config file may hold."""
