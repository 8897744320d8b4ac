"""A config file as keyword arguments, for programs that use the library without the nodes."""

from typing import Any, NamedTuple

from lagrange_control.files import PathLike
from lagrange_control.settings.catalog import plant_values
from lagrange_control.settings.config import read_config
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings


class ConfigFile(NamedTuple):
    """The keyword arguments of `load_robot`, `Controller` and `Plant`."""

    robot: dict[str, Any]
    controller: dict[str, Any]
    plant: dict[str, Any]


def load_config(path: PathLike) -> ConfigFile:
    """Read a ROS 2 parameter file, such as the one that `lagrange tune` writes.

    `robot` is the controller's idea of the arm. Settings of the nodes alone, such as topics, are
    left out.
    """
    controller = read_config(path, "lagrange_controller")
    plant = plant_values(controller, read_config(path, "lagrange_plant"))
    return ConfigFile(
        RobotSettings.pick(controller), ControlSettings.pick(controller), PlantSettings.pick(plant)
    )
