"""Options that give something for each joint."""

import argparse
from collections.abc import Sequence
from typing import Any

from lagrange_control.cli.options import split_list
from lagrange_control.errors import SettingError
from lagrange_control.settings.schema import Group


def add_group(parser: argparse.ArgumentParser, group: type[Group]) -> None:
    """An option for each setting of a group."""
    for name, setting in group.schema().items():
        notes = [setting.unit, "one, in joint order, or JOINT=X" * (setting.kind == "per joint")]
        notes += [f"default: {setting.default:g}"] if isinstance(setting.default, float) else []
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
