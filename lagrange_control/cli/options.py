"""The options that mean the same in every subcommand."""

import argparse
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lagrange_control.description.load import load_robot
from lagrange_control.description.robot import Robot
from lagrange_control.settings.config import parse_assignments, read_config
from lagrange_control.settings.robot import RobotSettings

CONTROLLER, PLANT = "lagrange_controller", "lagrange_plant"


def add_robot(parser: argparse.ArgumentParser, *, default: str | None = None) -> None:
    """ROBOT, and the options that change how it is loaded."""
    parser.add_argument(
        "robot",
        metavar="ROBOT",
        nargs="?" if default else None,
        default=default,
        help="a URDF, xacro, MJCF or table file, or a bundled name"
        + (f" (default: {default})" if default else ""),
    )
    add = parser.add_argument
    add("--joints", nargs="+", metavar="NAME", help="the joints to use; the others are locked")
    add("--gravity", nargs="+", metavar="G", help="x y z in the root link's frame, in m/s²")
    add("--xacro", nargs="+", action="extend", metavar="NAME:=VALUE", help="arguments for xacro")
    add("--config", type=Path, metavar="FILE", help="a ROS 2 parameter file with settings")
    add("--set", nargs="+", action="extend", metavar="NAME=VALUE", help="settings, over the file's")


def add_output(parser: argparse.ArgumentParser, what: str, *, default: str | None = None) -> None:
    """--output, as a Path."""
    suffix = f" (default: {default})" if default else ""
    parser.add_argument(
        "-o", "--output", type=Path, default=default, metavar="PATH", help=what + suffix
    )


def add_geared(parser: argparse.ArgumentParser) -> None:
    """--geared, which is the plant's setting of that name."""
    flaws = "rotors, friction, flexible gears, delay and noise that the controller is not told of"
    parser.add_argument("--geared", action="store_true", help=f"give the simulated arm {flaws}")


def add_json(parser: argparse.ArgumentParser) -> None:
    """--json."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_graph(parser: argparse.ArgumentParser) -> None:
    """Where a running driver is found."""
    add = parser.add_argument
    add("--namespace", default="", help="the ROS namespace of the driver and the controller")
    add("--wait", type=float, default=10.0, metavar="SECONDS", help="for them (default: 10)")


def split_list(words: Sequence[str]) -> list[str]:
    """A list typed as `a b`, `a,b` or `[a, b]`."""
    return [item.strip() for word in words for item in re.split(r"[,\[\]]", word) if item.strip()]


def settings_from(arguments: argparse.Namespace, node: str = CONTROLLER) -> dict[str, Any]:
    """The settings for one node: the config file's, under those of the command line."""
    values = read_config(arguments.config, node) if arguments.config else {}
    values.update(parse_assignments(arguments.set or []))
    if node == PLANT and getattr(arguments, "geared", False):
        values["geared"] = True
    if arguments.joints:
        values["joints"] = split_list(arguments.joints)
    if arguments.gravity:
        values["gravity"] = split_list(" ".join(arguments.gravity).split())
    if arguments.xacro:
        values["xacro_arguments"] = arguments.xacro
    return values


def robot_from(arguments: argparse.Namespace, node: str = CONTROLLER) -> Robot:
    """The robot that the command line asks for."""
    return load_robot(arguments.robot, **RobotSettings.pick(settings_from(arguments, node)))


def print_json(result: Any) -> None:
    """Print strict JSON: arrays become lists, and what is not finite becomes null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
