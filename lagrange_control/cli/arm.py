"""--arm: a command on an arm that is driven from this process, without ROS."""

import argparse
import sys
from typing import Any

from lagrange_control.arms.arm import Arm, connect, is_simulated
from lagrange_control.arms.run import SIMULATED_TUNING
from lagrange_control.cli import options
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, RunError, SettingError
from lagrange_control.settings.catalog import plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings


def connected(
    address: str, robot: Robot, arguments: argparse.Namespace, *, takes_gains: bool = True
) -> Arm:
    """The arm at this address. A simulated one has the config's flaws."""
    if getattr(arguments, "live", False):
        raise InputError("Give either --live, for a ROS driver, or --arm.")
    given = options.settings_from(arguments)
    if is_simulated(address):
        flaws = plant_values(given, options.settings_from(arguments, options.PLANT))
        return connect(address, robot, **PlantSettings.pick(flaws))
    if takes_gains and given.get("tuned_in_simulation"):
        raise SettingError(SIMULATED_TUNING)
    return connect(address, robot)


def control_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those of `Controller`."""
    return ControlSettings.pick(options.settings_from(arguments))


def confirm(arguments: argparse.Namespace) -> None:
    """Raise unless the user agrees that the arm moves."""
    if not arguments.yes:
        question = "Is the workspace clear, and the emergency stop at hand? Type yes to move:"
        print(question, file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RunError("Nothing was sent.")
