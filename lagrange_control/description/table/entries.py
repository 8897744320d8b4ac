"""A table's YAML as entries that know their line. A scalar is a formula with a unit."""

import ast
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from operator import add, mul, sub, truediv
from typing import Any

import yaml

from lagrange_control.description.finding import FlawError, flaw, quoted
from lagrange_control.description.geometry import MOST_RADIANS
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.schema import LARGEST
from lagrange_control.settings.yaml_values import compose, pairs

UNITS = {"deg": "angle", "°": "angle", "rad": "angle", "mm": "length", "cm": "length"}
_FUNCTIONS = {"sqrt": math.sqrt, "sin": math.sin, "cos": math.cos}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: add,
    ast.Sub: sub,
    ast.Mult: mul,
    ast.Div: truediv,
}
_PI = ("pi", "π")
RESERVED = (*_PI, *_FUNCTIONS)
_WITH_UNIT = re.compile(rf"(.*?(?:[\s)]|(?<![\w.])[\d.]+))({'|'.join(UNITS)})", re.S)
# Strings, comments and a name right after a number, which Python's parser would warn of or skip.
_NO_FORMULA = re.compile(r"(?<![\w.])[\d.]+(?![eE][-+]?\d)[^\W\d]|[\\'\"#]")
_LONGEST = 200


@dataclass(frozen=True)
class Quantity:
    """A number in SI units and, if a parameter takes part, its formula in Python's notation."""

    value: float = 0.0
    formula: str = ""

    def __str__(self) -> str:
        return f"({self.formula or self.value})"

    def __mul__(self, scale: float) -> "Quantity":
        formula = f"{scale}*{self}" if scale and self.formula else ""
        return Quantity(scale * self.value + 0.0, formula)

    def __add__(self, other: "Quantity") -> "Quantity":
        formula = f"{self}+{other}" if self.formula or other.formula else ""
        return Quantity(self.value + other.value, formula)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * -1.0


def parse_quantity(text: str, parameters: Mapping[str, float]) -> tuple[Quantity, str, set[str]]:
    """An entry, the unit that it was written in, and its parameters. A bad one is a ValueError."""
    if "," in text:
        raise ValueError("Write a decimal point, not a comma.")
    if len(text) > _LONGEST:
        raise ValueError(f"Keep it within {_LONGEST} characters.")
    match = _WITH_UNIT.fullmatch(text.strip())
    formula, unit = match.groups() if match else (text, "")
    formula = " ".join(formula.replace("−", "-").replace("^", "**").split())
    try:
        value = _evaluate(node := _parsed(formula, unit), parameters)
    except SyntaxError:
        raise ValueError(
            "Write a number or a formula, such as 0.4, -pi/2, 90 deg or l1/2, and no m or kg."
        ) from None
    except ArithmeticError:
        raise ValueError("It divides by zero or overflows.") from None
    if unit in ("deg", "°"):  # this order makes 90 deg exactly pi/2
        value, formula = value / 180 * math.pi, f"({formula})*pi/180"
    elif divisor := {"mm": 1000, "cm": 100}.get(unit):
        value, formula = value / divisor, f"({formula})/{divisor}"
    names = {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and x.id in parameters}
    return Quantity(value + 0.0, formula if names else ""), unit, names


def _parsed(formula: str, unit: str) -> ast.expr:
    with suppress(ValueError):  # Python's parser refuses 010, and knows no nan
        return ast.Constant(float(formula))
    if _NO_FORMULA.search(formula):
        raise SyntaxError
    node = ast.parse(formula, mode="eval").body
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    if unit and is_sum and node.col_offset == 0:
        raise ValueError(f"A unit covers the whole entry: write ({formula}) {unit}, or use SI.")
    return node


def _evaluate(node: ast.expr, parameters: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return float(value)
        case ast.Name(id=name) if name in parameters or name in _PI:
            return parameters.get(name, math.pi)
        case ast.Name(id=name):
            problem = unknown("parameter", name, parameters)
            raise ValueError(f"{problem} Define it under `parameters`; a joint's q is implied.")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return _evaluate(node.operand, parameters) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            if abs(x := _evaluate(argument, parameters)) > MOST_RADIANS and name != "sqrt":
                raise ValueError(f"{name} takes radians: write {name}({x:g} * pi/180).")
            return _FUNCTIONS[name](x)
        case ast.BinOp() if type(node.op) in OPERATORS or isinstance(node.op, ast.Pow):
            left, right = (_evaluate(side, parameters) for side in (node.left, node.right))
            return float(OPERATORS.get(type(node.op), math.pow)(left, right))
    raise SyntaxError


Triple = tuple[Quantity, Quantity, Quantity]
ZEROS: Triple = (Quantity(), Quantity(), Quantity())
# The Robotics Toolbox's names, whose nearest spelling here would be another quantity.
_OUR_KEYS = {
    "offset": "`theta`, or `d` for a prismatic joint",
    "qlim": "`lower` and `upper`",
    "m": "`mass`",
    "r": "`center`",
    "I": "`inertia`",
}


@dataclass(frozen=True)
class Entry:
    """One value in the file. All entries share the parameters."""

    node: yaml.Node
    key: str
    parameters: dict[str, float] = field(default_factory=dict)
    converted: set[str] = field(default_factory=set)  # the parameters that came with a unit

    def flaw(self, problem: str, cure: str) -> FlawError:
        """The error for a flaw at this entry."""
        return flaw("table", f"{self.key}, line {self.node.start_mark.line + 1}", problem, cure)

    def fields(self, allowed: Collection[str] | None = None) -> dict[str, "Entry"]:
        """This entry as a mapping, whose keys are among `allowed`."""
        if not isinstance(self.node, yaml.MappingNode):
            cure = "Name each value, with a space after the colon, as in {a: 0.5, alpha: 90 deg}."
            raise self.flaw("This must hold `key: value` pairs.", cure)
        with _as_flaw():
            found = pairs(self.node)
        fields: dict[str, Entry] = {}
        for key_node, node in found:
            at_key = replace(self, node=key_node)
            key = at_key.text()
            if allowed is not None and key not in allowed:
                if key in _OUR_KEYS and self.key == "joints":
                    raise at_key.flaw(f"Unknown key {key!r}.", f"Write {_OUR_KEYS[key]}.")
                raise at_key.flaw(unknown("key", key[:80], allowed), "Correct or remove it.")
            fields[key] = replace(self, node=node, key=key)
        return fields

    def items(self, size: int | None = None) -> list["Entry"]:
        """This entry as a list, of `size` items if that is given."""
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.flaw("This must be a list.", "Write [a, b, c], or a line with - for each.")
        if size is not None and len(self.node.value) != size:
            problem = f"This must have {size} items, not {len(self.node.value)}."
            raise self.flaw(problem, "Separate them with commas, and write decimals with a point.")
        return [replace(self, node=node) for node in self.node.value]

    def text(self) -> str:
        """This entry as one word or number."""
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value.strip():
            raise self.flaw("This must be a single value.", "Give one, or remove the key.")
        if not self.node.tag.startswith("tag:yaml.org"):  # xacro's !degrees must not be dropped
            raise self.flaw(
                f"The tag {quoted(self.node.tag)} is not read.", "Write 90 deg, or 5 mm."
            )
        return str(self.node.value).strip()

    def choice(self, choices: Sequence[str]) -> str:
        """This entry as one of `choices`."""
        word = self.text().lower().replace("-", "_").replace(" ", "_")
        if word not in choices:
            raise self.flaw(unknown(self.key, word[:80], choices), "Correct it.")
        return word

    def quantity(self, kind: str | None = "") -> Quantity:
        """This entry in SI units. An "angle" or a "length" may name its unit.

        None is for a parameter, which may name any.
        """
        text = self.text()
        if kind and self.key == "velocity":
            text = text.removesuffix("/s")
        try:
            quantity, unit, names = parse_quantity(text, self.parameters)
        except ValueError as error:
            raise self.flaw(f"{quoted(text)} cannot be read.", str(error)) from None
        if not abs(quantity.value) <= LARGEST:
            raise self.flaw(f"{quoted(text)} is not finite, or too large.", "Give it in SI units.")
        if unit and kind is not None and UNITS[unit] != kind:
            raise self.flaw(f"{unit} is no unit for this entry.", "Give it in SI units.")
        if unit and (twice := self.converted & names):
            problem = f"{min(twice)} has a unit already, so {quoted(text)} would convert it twice."
            raise self.flaw(problem, f"Leave out {unit} here.")
        if kind is None and (unit or self.converted & names):
            self.converted.add(self.key)
        is_bare_angle = kind == "angle" and self.key != "velocity" and not unit
        if is_bare_angle and abs(quantity.value) > MOST_RADIANS:
            problem = f"{quoted(text)} is more than two turns, since angles are in radians."
            raise self.flaw(problem, f"Write `{text} deg`, or `{text} rad` if that is meant.")
        return quantity

    def triple(self, kind: str = "") -> Triple:
        """This entry as three quantities."""
        x, y, z = (item.quantity(kind) for item in self.items(3))
        return x, y, z


def parse_table(content: bytes) -> Entry:
    """The whole file as one entry."""
    with _as_flaw():
        node = compose(content)
    if node is None:
        raise flaw("table", "table", "It is empty.", "Give a `convention` and `joints`.")
    return Entry(node, "table")


@contextmanager
def _as_flaw() -> Iterator[None]:
    """Report an error of the YAML reader as a flaw of the table."""
    try:
        yield
    except SettingError as error:
        line, problem = re.findall(r"(?:(line \d+): )?(.+)", str(error))[0]
        problem = problem[0].upper() + problem[1:]
        raise flaw("table", line or "table", problem, "Correct the file.") from None
