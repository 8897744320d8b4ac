"""A table's YAML as entries that know their line. Every scalar stays text until it is asked for."""

import ast
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import yaml

from lagrange_control.description.finding import FlawError, flaw, quoted
from lagrange_control.description.geometry import MOST_RADIANS
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.schema import LARGEST
from lagrange_control.settings.yaml_values import compose, pairs

UNITS = {"deg": "angle", "°": "angle", "rad": "angle", "mm": "length", "cm": "length"}
_FUNCTIONS = {"sqrt": math.sqrt, "sin": math.sin, "cos": math.cos}
_PI = ("pi", "π")
RESERVED = (*_PI, *_FUNCTIONS)
_WITH_UNIT = re.compile(rf"(.*?(?:[\s)]|(?<![\w.])[\d.]+))({'|'.join(UNITS)})", re.S)
# Strings, comments and a name right after a number, which Python's parser would warn of or skip.
_NO_FORMULA = re.compile(r"(?<![\w.])[\d.]+(?![eE][-+]?\d)[^\W\d]|[\\'\"#]")
_LONGEST = 200


@dataclass(frozen=True)
class Quantity:
    """value = constant + Σ factor × parameter, with the constant under the name "".

    What is not linear in the parameters stands under its formula, as if that were a name.
    """

    value: float = 0.0
    factors: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, value: float) -> "Quantity":
        """A plain number."""
        return cls(value, {"": value} if value else {})

    @classmethod
    def of_formula(cls, value: float, pattern: str, *operands: "Quantity") -> "Quantity":
        """The result of an operation that is not linear. `pattern` has {} for each operand."""
        finite = all(math.isfinite(operand.value) for operand in operands)
        if not (finite and any(operand.named for operand in operands)):
            return cls.of(value)
        return cls(value, {pattern.format(*(f"({x.formula})" for x in operands)): 1.0})

    @property
    def formula(self) -> str:
        """The quantity in Python's notation, in SI units."""
        terms = (f"{x!r}*{name}" if name else repr(x) for name, x in self.factors.items())
        return " + ".join(terms) or "0.0"

    @property
    def symbol(self) -> tuple[str, float] | None:
        """The name and the factor, if this is a multiple of one parameter or formula."""
        return next(iter(self.factors.items())) if self.named and len(self.factors) == 1 else None

    @property
    def named(self) -> bool:
        """Whether any parameter takes part."""
        return any(self.factors)

    def __mul__(self, scale: float) -> "Quantity":
        factors = {name: scale * factor for name, factor in self.factors.items() if scale}
        return Quantity(scale * self.value + 0.0, factors)

    def __add__(self, other: "Quantity") -> "Quantity":
        names = {**self.factors, **other.factors}
        sums = {name: self.factors.get(name, 0.0) + other.factors.get(name, 0.0) for name in names}
        return Quantity(self.value + other.value, {name: x for name, x in sums.items() if x})

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * -1.0


def parse_quantity(text: str, parameters: Mapping[str, float]) -> tuple[Quantity, str | None]:
    """An entry in SI units, and the unit that it was written in. A bad one is a ValueError."""
    if "," in text:
        raise ValueError("Write a decimal point, not a comma.")
    if len(text) > _LONGEST:
        raise ValueError(f"Keep it within {_LONGEST} characters.")
    match = _WITH_UNIT.fullmatch(text.strip())
    formula, unit = match.groups() if match else (text, None)
    formula = " ".join(formula.replace("−", "-").replace("^", "**").split())
    try:
        quantity = _evaluate(_parsed(formula, unit), parameters)
    except SyntaxError:
        raise ValueError(
            "Write a number or a formula, such as 0.4, -pi/2, 90 deg or l1/2, and no m or kg."
        ) from None
    except ArithmeticError:
        raise ValueError("It divides by zero or overflows.") from None
    if unit in ("deg", "°"):  # this order makes 90 deg exactly pi/2
        return _divided(quantity, 180) * math.pi, unit
    return _divided(quantity, {"mm": 1000, "cm": 100}.get(unit or "", 1)), unit


def _parsed(formula: str, unit: str | None) -> ast.expr:
    with suppress(ValueError):  # Python's parser refuses 010, and knows no nan
        return ast.Constant(float(formula))
    if _NO_FORMULA.search(formula):
        raise SyntaxError
    node = ast.parse(formula, mode="eval").body
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    if unit and is_sum and node.col_offset == 0:
        raise ValueError(f"A unit covers the whole entry: write ({formula}) {unit}, or use SI.")
    return node


def _divided(quantity: Quantity, divisor: float) -> Quantity:
    factors = {name: factor / divisor for name, factor in quantity.factors.items()}
    return Quantity(quantity.value / divisor, factors)


def _evaluate(node: ast.expr, parameters: Mapping[str, float]) -> Quantity:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return Quantity.of(float(value))
        case ast.Name(id=name) if name in _PI:
            return Quantity.of(math.pi)
        case ast.Name(id=name) if name in parameters:
            return Quantity(parameters[name], {name: 1.0})
        case ast.Name(id=name):
            problem = unknown("parameter", name, parameters)
            raise ValueError(f"{problem} Define it under `parameters`; a joint's q is implied.")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return _evaluate(node.operand, parameters) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            x = (inner := _evaluate(argument, parameters)).value
            if name != "sqrt" and abs(x) > MOST_RADIANS:
                raise ValueError(f"{name} takes radians: write {name}({x:g} * pi/180).")
            return Quantity.of_formula(_FUNCTIONS[name](x), name + "{}", inner)
        case ast.BinOp():
            left, right = (_evaluate(side, parameters) for side in (node.left, node.right))
            return _operate(left, node.op, right)
    raise SyntaxError


def _operate(left: Quantity, operator: ast.operator, right: Quantity) -> Quantity:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if left.named and right.named:
            return Quantity.of_formula(left.value * right.value, "({}*{})", left, right)
        case ast.Mult():
            return right * left.value if right.named else left * right.value
        case ast.Div() if right.named:
            return Quantity.of_formula(left.value / right.value, "({}/{})", left, right)
        case ast.Div():
            return _divided(left, right.value)
        case ast.Pow():
            return Quantity.of_formula(math.pow(left.value, right.value), "({}**{})", left, right)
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
            quantity, unit = parse_quantity(text, self.parameters)
        except ValueError as error:
            raise self.flaw(f"{quoted(text)} cannot be read.", str(error)) from None
        if not abs(quantity.value) <= LARGEST:
            raise self.flaw(f"{quoted(text)} is not finite, or too large.", "Give it in SI units.")
        if unit and kind is not None and UNITS[unit] != kind:
            raise self.flaw(f"{unit} is no unit for this entry.", "Give it in SI units.")
        if unit and (twice := self.converted.intersection(quantity.factors)):
            problem = f"{min(twice)} has a unit already, so {quoted(text)} would convert it twice."
            raise self.flaw(problem, f"Leave out {unit} here.")
        if kind is None and (unit or self.converted.intersection(quantity.factors)):
            self.converted.add(self.key)
        if (
            kind == "angle"
            and self.key != "velocity"
            and not unit
            and abs(quantity.value) > MOST_RADIANS
        ):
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
