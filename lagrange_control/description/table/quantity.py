"""A table's entries: numbers, sums with named parameters, and units."""

import ast
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from lagrange_control.description.geometry import MOST_RADIANS
from lagrange_control.errors import unknown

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
