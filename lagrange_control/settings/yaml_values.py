"""YAML text to settings' values, each read as the type that its setting has.

YAML's own guesses would turn the joint `on` into True, `1:30` into 90 and `1e-3` into text, and
would let a repeated key win without a word. So the parser's nodes are read here instead.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml

from lagrange_control.errors import SettingError

MOST_VALUES = 20_000  # counted with every alias expanded
MOST_DEPTH = 20
_FLAGS = dict.fromkeys(("true", "yes", "y", "on"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "off"), False)
_DECIMAL_COMMA = "Decimals take a point, and list items a comma and a space."


@dataclass(frozen=True)
class ConfigEntry:
    """A value that is no mapping, with the keys that lead to it."""

    keys: tuple[str, ...]
    value: yaml.Node
    line: int

    @property
    def empty(self) -> bool:
        return _is_empty(self.value)


def entries(content: bytes) -> Iterator[ConfigEntry]:
    """Every entry of a YAML mapping, in the file's order."""
    root = compose(content)
    if root is None or _is_empty(root):
        return
    if not isinstance(root, yaml.MappingNode):
        raise SettingError("expected `name: value` lines, with a space after each colon.")
    yield from _walk(root, ())


def typed(key: str, node: yaml.Node | None, kind: str) -> Any:
    """A node's value for a setting of this kind. What does not fit is left for the schema."""
    if node is None or _is_empty(node):
        raise SettingError(f"{key} has no value.")
    if isinstance(node, yaml.MappingNode):
        return {_key(name): _scalar(key, item, kind) for name, item in pairs(node)}
    if isinstance(node, yaml.SequenceNode):
        if kind != "names" and _has_decimal_commas(node):
            raise SettingError(f"{key} seems to hold decimal commas. {_DECIMAL_COMMA}")
        return [_scalar(key, item, kind) for item in node.value]
    if kind == "names" and "," in node.value and not getattr(node, "style", None):
        raise SettingError(f"{key} takes a list in brackets, such as [a, b].")
    return _scalar(key, node, kind)


def compose(text: bytes | str) -> yaml.Node | None:
    """The nodes of one YAML document of bounded size, or None if it is empty."""
    try:
        _check_size(text)
        root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        if "'\\t'" in str(error.problem):
            raise SettingError(f"{line}YAML takes spaces, not tabs.") from None
        if "\xa0" in str(getattr(error.problem_mark, "buffer", "")):
            raise SettingError("it holds no-break spaces. Replace them with plain ones.") from None
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        raise SettingError(f"{line}this is not valid YAML: {problem}.") from None
    except SettingError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError):
        raise SettingError("this is not YAML text. Save it as UTF-8.") from None
    return root


def _check_size(text: bytes | str) -> None:
    """Measure the document with its aliases expanded, without expanding them."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            endless = any(anchor == event.anchor for anchor, _ in opened)
            count += MOST_VALUES + 1 if endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, count))
            count += 1
        if count > MOST_VALUES:
            raise SettingError(f"with aliases expanded, it has more than {MOST_VALUES} values.")
        if len(opened) > MOST_DEPTH:
            raise SettingError(f"it is nested more than {MOST_DEPTH} deep.")


def _walk(node: yaml.MappingNode, keys: tuple[str, ...]) -> Iterator[ConfigEntry]:
    for name, value in pairs(node):
        if isinstance(value, yaml.MappingNode) and value.value:
            yield from _walk(value, (*keys, _key(name)))
        else:
            yield ConfigEntry((*keys, _key(name)), value, _line(name))


def pairs(node: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
    """A mapping's keys and values, over those that `<<` merges in. No key may stand twice."""
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for name, value in node.value:
        key = _key(name)
        if key in own:
            first = _line(own[key][0])
            raise SettingError(f"line {_line(name)}: {key!r} is repeated from line {first}.")
        if node.flow_style and key[:1].isdigit() and _is_empty(value):
            raise SettingError(f"line {_line(name)}: {key!r} has no value. {_DECIMAL_COMMA}")
        sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if key == "<<" and all(isinstance(source, yaml.MappingNode) for source in sources):
            for source in reversed(sources):
                merged.update({_key(pair[0]): pair for pair in pairs(source)})
        else:
            own[key] = (name, value)
    return list((merged | own).values())


def _key(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise SettingError(f"line {_line(node)}: a key must be a name.")
    return str(node.value)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_empty(node: yaml.Node) -> bool:
    is_mapping = isinstance(node, yaml.MappingNode)
    return not node.value if is_mapping else node.tag == "tag:yaml.org,2002:null"


def _scalar(key: str, node: yaml.Node, kind: str) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise SettingError(f"{key} takes no nested lists or mappings.")
    if node.tag.startswith("!"):  # xacro's !degrees must not be dropped in silence
        raise SettingError(
            f"{key}: the tag {node.tag} is not read. Give a plain value in SI units."
        )
    text = str(node.value)
    if kind in ("text", "names"):
        return text
    if kind == "flag":
        return _FLAGS.get(text.lower(), text)
    if re.fullmatch(r"[-+]?0\d+", text):
        raise SettingError(f"{key}: {text} has a leading zero, which is octal to ROS. Remove it.")
    if re.fullmatch(r"0[xX][\da-fA-F]{1,8}", text):  # as CAN ids are written
        return int(text, 16)
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return text
    return int(number) if kind == "integer" and number.is_integer() else number


def _has_decimal_commas(node: yaml.SequenceNode) -> bool:
    """Whether the spacing says so: [1,5, 2,5] has them, while [1,5,2,5] and [1, 5] do not."""
    if not node.flow_style or not all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return False
    text = "".join(item.value for item in node.value[:1])
    for before, item in pairwise(node.value):
        text += ("," if item.start_mark.index == before.end_mark.index + 1 else " ") + item.value
    numbers = text.replace(";", " ").split()
    plausible = all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", x) for x in numbers)
    return plausible and len(numbers) > 1 and "," in text


def config_text(values: Mapping[str, Any], node: str = "/**") -> str:
    """A parameter file, in the strict form that ROS takes."""
    section = {node: {"ros__parameters": dict(values)}}
    return yaml.dump(section, Dumper=_Dumper, sort_keys=False, width=96)


class _Dumper(yaml.SafeDumper):
    """ROS takes a bare `y` or `1e3` for no text, and takes no alias or list of mixed types."""

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.represent_scalar("tag:yaml.org,2002:str", data, style='"')
        if isinstance(data, list | tuple):
            kind = str if any(isinstance(item, str) for item in data) else float
            return self.represent_sequence("tag:yaml.org,2002:seq", map(kind, data), True)
        node = super().represent_data(data)
        for key, _ in node.value if isinstance(data, dict) else ():
            key.style = None
        return node

    def ignore_aliases(self, data: Any) -> bool:
        return True
