"""Settings from a ROS 2 parameter file, or from NAME=VALUE words."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from lagrange_control.errors import SettingError, unknown, warn
from lagrange_control.files import PathLike, read_bytes
from lagrange_control.settings.catalog import AllSettings, plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import Group, split_key
from lagrange_control.settings.yaml_values import ConfigEntry, compose, entries, typed

NODES = ("lagrange_controller", "lagrange_plant", "lagrange_watchdog")
MOST_BYTES = 2_000_000  # room for a robot_description
_MARKER = "ros__parameters"
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")

Section = list[tuple[str, ConfigEntry]]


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


def read_config(path: PathLike, node: str) -> dict[str, Any]:
    """The checked settings that a file gives one node: its own section over the wildcards'.

    `node` is a bare name, which is found in any one namespace, or a full one such as /left/name.
    A file without `ros__parameters` is a plain mapping of settings for every node.
    """
    content = read_bytes(path, most=MOST_BYTES)
    if not content.strip():
        warn(f"{path} is empty, so it sets nothing.")
    try:
        sections = _sections(list(entries(content)))
        values: dict[str, Any] = {}
        for pattern in _patterns_for(node, list(sections)):
            values.update(section_values(sections[pattern], AllSettings))
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return values


def parse_assignments(words: Iterable[str]) -> dict[str, Any]:
    """The checked settings in words such as `rate=500` or `gravity:=[0, 0, -1.6]`."""
    values = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise SettingError(
                f"{word!r} must have the form NAME=VALUE. Quote a value that holds spaces."
            )
        key = _canonical(name.removesuffix(":").strip(), AllSettings)
        if key.partition(".")[0] not in _ROS_OWN:
            kind = _kind(key, AllSettings)
            plain = kind == "text" and not text.startswith(("'", '"'))
            try:
                node = None if plain else compose(text)
            except SettingError as error:
                raise SettingError(f"{key}={text}: {error}") from None
            value = text if plain else typed(key, node, kind)
            AllSettings().updated({key: value})
            values[key] = value
    return values


def _sections(found: Sequence[ConfigEntry]) -> dict[str, Section]:
    """The entries under each node's full name, with their dotted keys."""
    plain = not any(_MARKER in entry.keys for entry in found)
    sections: dict[str, Section] = {}
    for entry in found:
        keys = entry.keys
        if _MARKER in keys:
            split = keys.index(_MARKER)
            node, keys = "/".join(key.strip("/") for key in keys[:split]), keys[split + 1 :]
        elif near := [key for key in keys if get_close_matches(key, [_MARKER], cutoff=0.8)]:
            raise SettingError(f"line {entry.line}: write {_MARKER}, not {near[0]!r}.")
        elif plain and not keys[0].startswith("/") and keys[0] not in NODES:
            node = ""
        elif entry.empty:
            continue
        else:
            raise SettingError(
                f"line {entry.line}: {keys[-1]!r} must be indented under a node's `{_MARKER}:`."
            )
        section = sections.setdefault(f"/{node or '**'}", [])
        if keys:
            section.append((".".join(keys), entry))
        elif not entry.empty:
            raise SettingError(f"line {entry.line}: {_MARKER} must hold `name: value` lines.")
    return sections


def _patterns_for(node: str, patterns: Sequence[str]) -> list[str]:
    """The sections that address `node`, the most specific last."""
    name = node.rpartition("/")[2]
    ours = dict.fromkeys((*NODES, name))
    last = {pattern: pattern.rpartition("/")[2] for pattern in patterns}
    for given in last.values():
        if given not in ours and get_close_matches(given.lower(), ours, cutoff=0.88):
            raise SettingError(unknown("node", given, ours))
    if patterns and not any(fnmatchcase(own, given) for own in ours for given in last.values()):
        raise SettingError(f"no section is for {name} or /**. It has: {', '.join(patterns)}.")

    chosen = [pattern for pattern in patterns if fnmatchcase(name, last[pattern])]
    if "/" in node:
        chosen = [pattern for pattern in chosen if _matches(pattern, f"/{node.lstrip('/')}")]
    else:
        spaces = {pattern.rpartition("/")[0] for pattern in chosen}
        if len(named := sorted(space for space in spaces if space.strip("/*"))) > 1:
            raise SettingError(
                f"{name} has settings in several namespaces ({', '.join(named)}). "
                "Give a file that holds one."
            )
    return sorted(chosen, key=lambda pattern: (last[pattern] == name, len(pattern.strip("/*"))))


def _matches(pattern: str, node: str) -> bool:
    """As in ROS, * stands for one part of a name, and ** for any number of parts."""
    if "**" in pattern:
        return fnmatchcase(node, pattern) or fnmatchcase(node, pattern.replace("/**/", "/"))
    return pattern.count("/") == node.count("/") and fnmatchcase(node, pattern)


def section_values(section: Section, group: type[Group]) -> Iterator[tuple[str, Any]]:
    """The settings of `group` that these entries give. An error names its line."""
    lines: dict[str, int] = {}
    for given, entry in section:
        key = _canonical(given, group)
        if key.partition(".")[0] in _ROS_OWN or (entry.empty and _is_heading(key)):
            continue
        try:
            if key in lines:
                raise SettingError(f"{key} is set twice; the first time is on line {lines[key]}.")
            lines[key] = entry.line
            value = typed(key, entry.value, _kind(key, group))
            group().updated({key: value})
        except SettingError as error:
            raise SettingError(f"line {entry.line}: {error}") from None
        yield key, value


def _is_heading(key: str) -> bool:
    """Whether this is `joint:` or a joint's name, as when all below it is commented out."""
    return key.partition(".")[0] == "joint" and key.count(".") < 2


def _canonical(key: str, group: type[Group]) -> str:
    """`armature: {elbow: 0.1}` is another way to write joint.elbow.armature."""
    name, _, joint = key.partition(".")
    setting = group.schema().get(name)
    return f"joint.{joint}.{name}" if joint and setting and setting.kind == "per joint" else key


def _kind(key: str, group: type[Group]) -> str:
    schema = group.schema()
    name, joint = split_key(key)
    if name in schema:
        return schema[name].kind
    first, _, rest = key.partition(".")
    if joint is None and (first == "joint" or rest.rpartition(".")[2] in schema):
        raise SettingError(f"Unknown setting {key!r}. For one joint, write joint.<name>.<setting>.")
    raise SettingError(unknown("setting", name, [*schema, "use_sim_time"]))
