"""A table's formulas, such as l1 + l2 or m l²/12, as series in the table's own names."""

import ast
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce

import sympy

from lagrange_control.symbolic.robot.angles import Angles, decimal
from lagrange_control.symbolic.robot.harmonics import Harmonics
from lagrange_control.symbolic.robot.series import Series

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_MOST_DEGREE = 8  # a series holds powers up to 63, and M multiplies several entries


def expression(formula: str) -> sympy.Expr:
    """A formula, as `Quantity` writes it, in SymPy."""

    def of_node(node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=float() | int() as value):
                return sympy.Rational(rational(value))
            case ast.Name(id=name):
                return sympy.Symbol(name)
            case ast.UnaryOp():
                return -of_node(node.operand)
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                return getattr(sympy, name)(of_node(argument))
        assert isinstance(node, ast.BinOp)  # the text is our own
        left, right = of_node(node.left), of_node(node.right)
        if isinstance(node.op, ast.Pow) and right.is_Number and abs(right) > _MOST_DEGREE:
            right = sympy.Float(right)  # an exact power could have any number of digits
        return _OPERATORS[type(node.op)](left, right)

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


class Formulas:
    """Sums, products and sines are multiplied out. Anything else, such as 1/l, is one variable.

    `index` gives the series' variable for a symbol, or for such a subexpression.
    """

    def __init__(
        self, basis: Harmonics, angles: Angles, index: Callable[[sympy.Expr], int]
    ) -> None:
        self._basis, self._angles, self._index = basis, angles, index

    def series(self, formula: sympy.Expr) -> Series:
        """The formula as a series."""
        if formula.is_number:
            exact = formula.is_Rational
            return self._number(
                Fraction(formula.p, formula.q) if exact else rational(float(formula))
            )
        if isinstance(formula, sympy.cos | sympy.sin):
            return self.cos_sin(formula.args[0], "a formula's angle")[
                isinstance(formula, sympy.sin)
            ]
        if _degree(formula) <= _MOST_DEGREE:
            if formula.is_Add or formula.is_Mul:
                join = operator.add if formula.is_Add else operator.mul
                return reduce(join, map(self.series, formula.args))
            if _is_product(formula):
                return reduce(operator.mul, [self.series(formula.base)] * int(formula.exp))
        return Series.variable(self._basis, self._index(formula))

    def cos_sin(self, angle: sympy.Expr, what: str) -> tuple[Series, Series]:
        """The cosine and sine of a formula, by the addition theorems."""
        constant, rest = angle.as_coeff_add(*angle.free_symbols)
        cos, sin = map(self._number, self._angles.cos_sin(float(constant), what))
        for multiple, part in (term.as_coeff_Mul(rational=True) for term in rest):
            c, s = Series.cos_sin(self._basis, self._index(part), Fraction(multiple.p, multiple.q))
            cos, sin = cos * c - sin * s, sin * c + cos * s
        return cos, sin

    def _number(self, value: Fraction) -> Series:
        return Series.number(self._basis, value)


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
