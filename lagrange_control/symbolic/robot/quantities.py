"""A robot's masses, lengths and inertias as series: numbers, or symbols that stand for them."""

import ast
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations_with_replacement, count
from operator import add, mul
from typing import Any

import mpmath
import numpy as np
import sympy
from numpy.typing import NDArray

from lagrange_control.description.geometry import Vector
from lagrange_control.description.robot import Robot
from lagrange_control.description.table.entries import OPERATORS
from lagrange_control.errors import InputError
from lagrange_control.symbolic.robot.series import BITS, Harmonics, Ratio, Series

EXACT_WITHIN = 1e-11  # rad: π/2 written to 11 decimals is π/2
ROUNDED_WITHIN = 2e-3  # rad: 3.14 is 1.6e-3 from π

_PRECISE = mpmath.mp.clone()
_PRECISE.prec = BITS + 16
_MOST_DEGREE = 8  # a series holds powers up to 63, and M multiplies several entries
Matrix = NDArray[Any]  # of Series

_OWN_NAME = "as the robot's file defines it"
_NO_LENGTH = 1e-13  # m: less than this is rounding error, and counts as zero
_NO_SHARE = 2e-11  # likewise, of the largest entry of an inertia tensor or of gravity


def decimal(value: float) -> Fraction:
    """The decimal fraction behind a float: 1/10 for 0.1, and 3/10 for 0.1 + 0.2."""
    return Fraction(f"{value:.15g}")


class Angles:
    """Turns angles and axes into precise numbers, and records what it rounds."""

    def __init__(self, *, rounding: bool) -> None:
        self._rounding = rounding
        self.rounded: list[str] = []
        self.nearly_exact = 0  # how many were kept, though they could have been rounded

    def cos_sin(self, angle: float, what: str) -> tuple[Fraction, Fraction]:
        """The cosine and sine of an angle, to 80 digits."""
        turns = Fraction(round(angle / math.pi * 12), 12)
        error = abs(angle - math.pi * turns)
        exact = error <= EXACT_WITHIN
        if not exact and error <= ROUNDED_WITHIN and turns.denominator in (1, 2, 4):
            exact = self._round(f"{what} from {angle:.12g} to {_multiple_of_pi(turns)}", error)
        given = turns if exact else decimal(angle)
        precise = (_PRECISE.pi if exact else _PRECISE.one) * given.numerator / given.denominator
        return _fraction(_PRECISE.cos(precise)), _fraction(_PRECISE.sin(precise))

    def axis(self, axis: Vector, what: str) -> list[Fraction]:
        """The axis with unit length, to 80 digits."""
        error = math.hypot(*sorted(axis, key=abs)[:2])
        nearest = tuple(round(x) for x in axis)
        if error <= EXACT_WITHIN or (
            error <= ROUNDED_WITHIN and self._round(f"{what} to {nearest}", error)
        ):
            return [Fraction(x) for x in nearest]
        parts = [_PRECISE.mpf(f"{x:.15g}" if abs(x) > EXACT_WITHIN else 0) for x in axis]
        return [_fraction(x / _PRECISE.norm(parts)) for x in parts]

    def _round(self, change: str, error: float) -> bool:
        if self._rounding:
            self.rounded.append(f"Rounded {change}, by {error:.2g} rad.")
        else:
            self.nearly_exact += 1
        return self._rounding


def _fraction(value: mpmath.mpf) -> Fraction:
    return Fraction(int(_PRECISE.nint(_PRECISE.ldexp(value, BITS))), 1 << BITS)


def _multiple_of_pi(turns: Fraction) -> str:
    top = {0: "0", 1: "pi", -1: "-pi"}.get(turns.numerator, f"{turns.numerator} pi")
    return top if turns.denominator == 1 else f"{top}/{turns.denominator}"


def expression(formula: str) -> sympy.Expr:
    """A formula, as `Quantity` writes it, in SymPy."""

    def of_node(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=float() | int() as value):
                return sympy.Rational(rational(value))
            case ast.Name(id=name):
                return sympy.pi if name in ("pi", "π") else sympy.Symbol(name)
            case ast.UnaryOp():
                return of_node(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return getattr(sympy, name)(of_node(argument))
        assert isinstance(node, ast.BinOp)  # the table's reader has checked the text
        left, right = of_node(node.left), of_node(node.right)
        if not isinstance(node.op, ast.Pow):
            return OPERATORS[type(node.op)](left, right)
        is_long = right.is_number and (left.is_number or abs(right) > _MOST_DEGREE)
        return left ** (right.evalf() if is_long else right)  # exact, it could have any length

    return of_node(ast.parse(formula, mode="eval").body)


def definitions(
    parameters: Sequence[tuple[str, float, str]], names: Iterable[str]
) -> dict[sympy.Symbol, sympy.Expr]:
    """The formulas of these parameters, and of those that they need, from the last to the first."""
    needed, found = set(map(sympy.Symbol, names)), {}
    for name, _, formula in reversed(parameters):
        if formula and (symbol := sympy.Symbol(name)) in needed:
            found[symbol] = expression(formula)
            needed |= found[symbol].free_symbols
    return found


def rational(value: float) -> Fraction:
    """The simple fraction behind a float: 1/3 for the factor in l/3."""
    simple = Fraction(value).limit_denominator(12)
    return simple if float(simple) == value else decimal(value)


def _is_product(formula: sympy.Expr) -> bool:
    return bool(formula.is_Pow and formula.exp.is_Integer and formula.exp > 0)


def _degree(formula: sympy.Expr) -> float:
    if formula.is_Add:
        return max(map(_degree, formula.args))
    if formula.is_Mul:
        return math.fsum(map(_degree, formula.args))
    if _is_product(formula):
        return _degree(formula.base) * int(formula.exp)
    return float(not formula.is_number)


class Quantities:
    """Makes a series for each number of a robot, and names the symbols among them.

    A quantity is known by its owner (a joint or link) and its field, as in `Robot.symbols`. What
    is zero stays zero, unless the robot gives it a name.
    """

    def __init__(
        self, robot: Robot, basis: Harmonics, states: Sequence[Any], symbolic: bool, rounding: bool
    ) -> None:
        """`states` are q, and then the other symbols whose names are taken."""
        self.basis = basis
        self.angles = Angles(rounding=rounding)
        self.symbols = list(states[0])  # the series' variables, by index
        self.values: dict[sympy.Symbol, float] = {}
        self.meanings: dict[sympy.Symbol, str] = {}
        self._symbolic = symbolic
        named = robot.symbols if symbolic else ()
        formulas = {(x.owner, x.field): expression(x.formula) for x in named}
        self._named = {key: formula for key, formula in formulas.items() if formula.free_symbols}
        self.has_names = bool(self._named)
        table = named[0].parameters if named else ()
        self._numbers = {name: number for name, number, _ in table}
        names = {x.name for formula in self._named.values() for x in formula.free_symbols}
        self._definitions = definitions(table, names)
        names |= {x.name for formula in self._definitions.values() for x in formula.free_symbols}
        self._taken = {symbol.name for state in states for symbol in state}
        if clashes := sorted(self._taken & names):
            raise InputError(
                f"The robot's symbol {clashes[0]} is also the name of a position, velocity, "
                "acceleration or torque. Call it something else."
            )
        self._taken |= names

    def number(self, value: Ratio) -> Series:
        """A constant."""
        return Series.number(self.basis, value)

    def array(self, values: Any) -> Matrix:
        """A vector or matrix of constants."""
        array: Matrix = np.frompyfunc(self.number, 1, 1)(np.array(values, dtype=object))
        return array

    def is_named(self, owner: str, fields: Sequence[str]) -> bool:
        """Whether the robot has a symbol of its own for any of these."""
        return any((owner, field) in self._named for field in fields)

    def agrees(self, owner: str, fields: Sequence[str], series: Matrix) -> bool:
        """Whether each of these fields that the robot names is equal to its series."""
        return not any(
            x - self.scalar(0.0, owner, field, "", _OWN_NAME)
            for field, x in zip(fields, series, strict=True)
            if self.is_named(owner, [field])
        )

    def scalar(self, value: float, owner: str, field: str, name: str, meaning: str) -> Series:
        """One quantity. A symbol that is made for it has a positive value."""
        if (formula := self._named.get((owner, field))) is not None:
            self._add_names(formula, meaning)
            return self._series(formula)
        if not (value and self._symbolic):
            return self.number(decimal(value))
        variable = Series.variable(self.basis, self._index(self._unused(name), abs(value), meaning))
        return variable if value > 0 else -variable

    def vector(
        self, values: Sequence[float], owner: str, prefix: str, name: str, meaning: str
    ) -> Matrix:
        """Fields prefix + x, y, z. `name` has {} for the letter, left out if one is enough."""
        least = _NO_SHARE * max(map(abs, values)) if prefix == "g" else _NO_LENGTH
        kept = [x if abs(x) > least else 0.0 for x in values]
        several = bool(np.count_nonzero(kept) > 1)
        entries = []
        for x, letter in zip(kept, "xyz", strict=True):
            words = meaning.replace("{}", ("-" if x < 0 else "") + letter, 1)
            entries.append(
                self.scalar(x, owner, prefix + letter, name.format(letter * several), words)
            )
        return np.array(entries)

    def tensor(self, values: Sequence[Sequence[float]], link: str, label: str) -> Matrix:
        """A link's inertia about its centre of mass."""
        least = _NO_SHARE * np.abs(values).max()
        tensor = self.array(np.zeros((3, 3), dtype=int))
        for i, j in combinations_with_replacement(range(3), 2):
            value, axes = values[i][j] if abs(values[i][j]) > least else 0.0, "xyz"[i] + "xyz"[j]
            entry = ("-" if value < 0 else "") + axes
            meaning = f"{entry} inertia of {link} about its centre of mass, kg m^2"
            tensor[i, j] = tensor[j, i] = self.scalar(
                value, link, f"i{axes}", f"I{axes}{label}", meaning
            )
        return tensor

    def cos_sin(self, angle: float, joint: str, field: str) -> tuple[Series, Series]:
        """The cosine and sine of a fixed angle. It is a symbol only if the robot names it."""
        if (formula := self._named.get((joint, field))) is not None:
            self._add_names(formula, f"{field} of {joint}, rad" if formula.is_Symbol else _OWN_NAME)
            return self._cos_sin(formula, f"the {field} of {joint}")
        cos, sin = self.angles.cos_sin(angle, f"the {field} of {joint}")
        return self.number(cos), self.number(sin)

    def define(self) -> dict[sympy.Symbol, sympy.Expr]:
        """The formula of each symbol so far that has one. Its own symbols join `values`."""
        used = {}
        for symbol, formula in self._definitions.items():
            if symbol in self.values:
                used[symbol] = formula
                self._add_names(formula)
        return used

    def _series(self, formula: sympy.Expr) -> Series:
        """Sums, products and sines are multiplied out. Anything else, as 1/l, is one variable."""
        if formula.is_Rational:
            return self.number(Fraction(formula.p, formula.q))
        if formula.is_number:
            return self.number(rational(float(formula)))
        if isinstance(formula, sympy.cos | sympy.sin):
            cos, sin = self._cos_sin(formula.args[0], "a formula's angle")
            return sin if isinstance(formula, sympy.sin) else cos
        if _degree(formula) <= _MOST_DEGREE:
            if formula.is_Add or formula.is_Mul:
                return reduce(add if formula.is_Add else mul, map(self._series, formula.args))
            if _is_product(formula):
                return reduce(mul, [self._series(formula.base)] * int(formula.exp))
        return Series.variable(self.basis, self._variable(formula))

    def _cos_sin(self, angle: sympy.Expr, what: str) -> tuple[Series, Series]:
        """The cosine and sine of a formula, by the addition theorems."""
        constant, rest = sympy.expand_mul(angle).as_coeff_add(*angle.free_symbols)
        cos, sin = map(self.number, self.angles.cos_sin(float(constant), what))
        for multiple, part in (term.as_coeff_Mul(rational=True) for term in rest):
            c, s = Series.cos_sin(
                self.basis, self._variable(part), Fraction(multiple.p, multiple.q)
            )
            cos, sin = cos * c - sin * s, sin * c + cos * s
        return cos, sin

    def _add_names(self, formula: sympy.Expr, meaning: str = _OWN_NAME) -> None:
        """A parameter has a field's meaning only if it is all of that field, but for the sign."""
        for symbol in sorted(formula.free_symbols, key=str):
            value = self._numbers[symbol.name]
            is_plain = formula in (symbol, -symbol) and value > 0
            self._index(symbol.name, value, meaning if is_plain else _OWN_NAME)

    def _index(self, name: str, value: float, meaning: str) -> int:
        symbol = sympy.Symbol(name)
        self.values.setdefault(symbol, float(value))
        if self.meanings.get(symbol, _OWN_NAME) == _OWN_NAME:
            self.meanings[symbol] = meaning
        return self._variable(symbol)

    def _variable(self, part: sympy.Expr) -> int:
        """The variable for a parameter, or for a part of a formula that is not multiplied out."""
        if part not in self.symbols:
            self.symbols.append(part)
        return self.symbols.index(part)

    def _unused(self, name: str) -> str:
        """m2 for the first mass that joint 2 moves, then m2_2, m2_3 for those fixed to it."""
        numbers = count(2)
        candidate = name
        while candidate in self._taken:
            candidate = f"{name}_{next(numbers)}"
        self._taken.add(candidate)
        return candidate
