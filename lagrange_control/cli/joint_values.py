"""Options that give something for each joint."""

from collections.abc import Sequence

from lagrange_control.cli.options import split_list
from lagrange_control.errors import SettingError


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
