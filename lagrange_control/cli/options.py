"""The options that mean the same in every subcommand."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lagrange_control.description.load import load_robot
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, SettingError
from lagrange_control.settings.catalog import AllSettings, all_settings
from lagrange_control.settings.config import parse_assignments, read_config
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import Group

CONTROLLER, PLANT = "lagrange_controller", "lagrange_plant"
ADDRESSES = "franka://HOST, damiao://INTERFACE or sim://"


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
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """--xacro, --config and --set."""
    add = parser.add_argument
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


def add_arm(parser: argparse.ArgumentParser) -> None:
    """--arm."""
    parser.add_argument("--arm", metavar="ADDRESS", help=f"work without ROS, on {ADDRESSES}")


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


def robot_from(arguments: argparse.Namespace) -> Robot:
    """The robot that the command line asks for."""
    return load_robot(arguments.robot, **RobotSettings.pick(settings_from(arguments)))


def checked_settings(arguments: argparse.Namespace, node: str = CONTROLLER) -> AllSettings:
    """Every setting of one node, with its profile's and the general defaults."""
    return all_settings(settings_from(arguments, node))


def output_and_companion(output: Path, what: str, suffix: str) -> tuple[Path, Path]:
    """--output, and the picture or page that is written beside it."""
    if output.is_dir() or output.suffix.lower() == suffix:
        raise InputError(f"--output names {what}, which {output} cannot be.")
    return output, output.with_suffix(suffix)


def print_json(result: Any) -> None:
    """Print strict JSON: arrays become lists, and what is not finite becomes null."""
    text = json.dumps(result, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))


def add_group(parser: argparse.ArgumentParser, group: type[Group]) -> None:
    """An option for each setting of a group."""
    for name, setting in group.schema().items():
        notes = [setting.unit, "one, in joint order, or JOINT=X" * (setting.kind == "per joint")]
        if isinstance(setting.default, int | float) and "Default" not in setting.meaning:
            notes.append(f"default: {setting.default:g}")
        meaning = (setting.meaning[0].lower() + setting.meaning[1:]).rstrip(".")
        parser.add_argument(
            "--" + name.replace("_", "-"),
            nargs="+" if setting.kind in ("per joint", "numbers") else None,
            metavar="NAME" if setting.kind == "text" else "X",
            help=meaning + (f" ({'; '.join(filter(None, notes))})" if any(notes) else ""),
        )


def group_values(arguments: argparse.Namespace, group: type[Group]) -> dict[str, Any]:
    """Those of a group's options that were given."""
    given = {name: x for name in group.schema() if (x := getattr(arguments, name)) is not None}
    return {
        name: per_joint(x, "--" + name.replace("_", "-")) if isinstance(x, list) else x
        for name, x in given.items()
    }


def per_joint(words: Sequence[str] | None, option: str) -> list[str] | dict[str, str] | None:
    """Values in joint order, or JOINT=VALUE for some of the joints."""
    items = split_list([word if "=" in word else ",".join(word.split()) for word in words or []])
    if any("=" in item for item in items):
        return by_name(items, option)
    return items or None


def by_name(items: Sequence[str], option: str, default: str | None = None) -> dict[str, str]:
    """JOINT=VALUE items. Given a `default`, JOINT alone will do."""
    values = {}
    for item in items:
        name, equals, value = item.rpartition("=") if "=" in item else (item, "", default)
        if value is None:
            raise SettingError(f"{option}: {item!r} names no joint. Write JOINT=VALUE.")
        name = name.removesuffix(":").strip() if equals else name
        if name in values:
            raise SettingError(f"{option} names {name} twice.")
        values[name] = value
    return values
