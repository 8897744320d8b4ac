"""What a setting is, and how values from users are checked against it.

A group of settings is a frozen dataclass whose fields come from `setting`, each with its meaning
as a docstring under it. Keyword arguments, config files, ROS parameters and the parameter
reference all go through `Group`.
"""

import ast
import inspect
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array
from lagrange_control.errors import SettingError, unknown

LARGEST = 1e9  # No physical setting comes near this, and products of a few stay finite.


@dataclass(frozen=True)
class PerJoint:
    """One number for all joints or a list in joint order, with exceptions by joint name."""

    setting: str = field(default="", compare=False)  # its name, once it has been given
    values: tuple[float, ...] = ()
    named: tuple[tuple[str, float], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.values or self.named)

    def resolve(self, joint_names: Sequence[str], default: ArrayLike = 0.0) -> Array:
        """One number for each joint, `default` where none was given."""
        size = len(joint_names)
        if len(self.values) not in (0, 1, size):
            raise SettingError(
                f"{self.setting} has {len(self.values)} values. Give one, or one for each of the "
                f"{size} joints: {', '.join(joint_names)}."
            )
        result: Array = np.full(size, self.values or default, dtype=np.float64)
        for name, value in self.named:
            if name not in joint_names:
                problem = unknown("joint", name, joint_names)
                raise SettingError(f"joint.{name}.{self.setting}: {problem}")
            result[joint_names.index(name)] = value
        return result


_KINDS = {
    bool: "flag",
    str: "text",
    int: "integer",
    float: "number",
    float | None: "number",
    tuple[str, ...]: "names",
    tuple[float, ...]: "numbers",
    PerJoint: "per joint",
}


@dataclass(frozen=True)
class Setting:
    """The type, default, range, unit and meaning of one setting."""

    kind: str
    default: Any
    meaning: str = ""
    unit: str = ""
    low: float = -LARGEST
    high: float = LARGEST
    sizes: tuple[int, ...] = ()
    row: int = 0  # a list of numbers that is a table has this many in each row
    choices: tuple[str, ...] = ()
    live: bool = True

    def parse(self, name: str, value: Any, current: Any) -> Any:
        """`value` in this setting's own type. Nothing, or something empty, asks for the default."""
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, PerJoint):
            return value
        if is_unset(value) and (value != "" or self.kind != "text" or self.choices):
            return self.default
        if self.kind == "flag":
            return _of_type(name, value, bool, "true or false")
        if self.kind == "text":
            return self._text(name, value)
        if self.kind == "names":
            return _names(name, value)
        if self.kind == "number":
            return self._number(name, value)
        if self.kind == "integer":
            return self._integer(name, value)
        if self.kind == "numbers":
            return self._numbers(name, value)
        if isinstance(value, Mapping):
            given = {str(j): self._number(f"joint.{j}.{name}", x) for j, x in value.items()}
            named = tuple({**dict(current.named), **given}.items())
            return PerJoint(name, current.values, named)
        return PerJoint(name, self._numbers(name, value), current.named)

    def _text(self, name: str, value: Any) -> str:
        text: str = _of_type(name, str(value) if isinstance(value, Path) else value, str, "text")
        if self.choices and text not in self.choices:
            raise SettingError(unknown(name, text, self.choices))
        return text

    def _number(self, name: str, value: Any) -> float:
        try:  # YAML hands over 1e-3 as text.
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if math.isnan(number):
            hint = " Decimals take a point." if isinstance(value, str) and "," in value else ""
            raise SettingError(f"{name} must be a number, not {value!r}.{hint}")
        if not self.low <= number <= self.high:
            limits = f"{self.low:g} and {self.high:g} {self.unit}".rstrip()
            raise SettingError(f"{name} must be between {limits}, not {number:g}.")
        return number

    def _integer(self, name: str, value: Any) -> int:
        number = self._number(name, value)
        if not number.is_integer():
            raise SettingError(f"{name} must be a whole number, not {number:g}.")
        return int(number)

    def _numbers(self, name: str, value: Any) -> tuple[float, ...]:
        items = _as_list(value)
        if self.row:
            rows = [_as_list(x.tolist() if isinstance(x, np.ndarray) else x) for x in items]
            items = [item for row in rows for item in row]
            if len(items) % self.row or {len(row) for row in rows} not in ({1}, {self.row}):
                raise SettingError(f"{name} takes {self.row} numbers for each. {self.meaning}")
        numbers = tuple(self._number(name, item) for item in items)
        if self.sizes and len(numbers) not in self.sizes:
            sizes = " or ".join(map(str, self.sizes))
            raise SettingError(f"{name} takes {sizes} numbers, not {len(numbers)}.")
        return numbers


def is_unset(value: Any) -> bool:
    """None, an empty list, or the empty text that `ros2 param dump` writes for those."""
    return value is None or (isinstance(value, list | tuple | str) and not value)


def _as_list(value: Any) -> Sequence[Any]:
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
    return value if is_list else [value]


def _of_type(name: str, value: Any, kind: type, description: str) -> Any:
    if not isinstance(value, kind):
        raise SettingError(f"{name} must be {description}, not {value!r}.")
    return value


def _names(name: str, value: Any) -> tuple[str, ...]:
    # YAML reads a joint called 1 as a number.
    items = [str(item) if type(item) is int else item for item in _as_list(value)]
    return tuple(_of_type(name, item, str, "a list of names") for item in items if item != "")


def setting(default: Any, **details: Any) -> Any:
    """A field of a `Group`, whose annotation gives its kind. `details` are those of `Setting`."""
    return Setting("", default, **details)


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """The docstring under each attribute, by class and name. Python itself discards them."""
    return {
        (group.name, ast.unparse(item.target)): " ".join(str(below.value.value).split())
        for group in ast.parse(inspect.getsource(sys.modules[module])).body
        if isinstance(group, ast.ClassDef)
        for item, below in pairwise(group.body)
        if isinstance(item, ast.AnnAssign) and isinstance(below, ast.Expr)
        if isinstance(below.value, ast.Constant)
    }


SomeGroup = TypeVar("SomeGroup", bound="Group")


@dataclass(frozen=True)
class Group:
    """Checked, immutable values for the settings of one part."""

    _schema: ClassVar[dict[str, Setting]] = {}

    def __init_subclass__(cls, live: bool = True) -> None:
        """With `live=False`, none of the group's own settings can change while it runs."""
        bases = [base for base in reversed(cls.__bases__) if issubclass(base, Group)]
        cls._schema = {name: x for base in bases for name, x in base._schema.items()}
        for name, x in vars(cls).copy().items():
            if isinstance(x, Setting):
                meaning = _docstrings(cls.__module__)[cls.__name__, name]
                kind, default = _KINDS[cls.__annotations__[name]], x.default
                if kind == "per joint":  # With no default, the code that reads it supplies one.
                    default = PerJoint(values=() if default is None else (default,))
                x = replace(x, kind=kind, default=default, meaning=meaning, live=live and x.live)
                cls._schema[name] = x
                setattr(cls, name, default)

    @classmethod
    def schema(cls) -> Mapping[str, Setting]:
        """Every setting of this group, by name."""
        return cls._schema

    def updated(self: SomeGroup, values: Mapping[str, Any]) -> SomeGroup:
        """A copy with `values`, each checked. `joint.<name>.<setting>` sets a single joint."""
        schema = self.schema()
        changes: dict[str, Any] = {}
        for key, value in values.items():
            name, joint = split_key(key)
            if name not in schema:
                raise SettingError(unknown("setting", name, schema))
            if joint is not None and schema[name].kind != "per joint":
                raise SettingError(f"{key}: {name} cannot be set for a single joint.")
            current = changes.get(name, getattr(self, name))
            changes[name] = schema[name].parse(
                name, value if joint is None else {joint: value}, current
            )
        return replace(self, **changes)

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that belong to this group."""
        schema = cls.schema()
        return {key: value for key, value in values.items() if split_key(key)[0] in schema}


def split_key(key: str) -> tuple[str, str | None]:
    """The setting that a key names, and its joint if it has the form joint.<name>.<setting>."""
    if key.startswith("joint.") and key.count(".") >= 2:
        joint, _, name = key.removeprefix("joint.").rpartition(".")
        return name, joint
    return key, None
