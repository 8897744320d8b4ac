"""Checking, simplifying, differentiating and solving the expressions that users wrote."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.simplify.fu import TR8

from lagrange_control.errors import InputError

_MOST_TO_EXPAND = 2000  # operations; longer expressions are left as they are
_MOST_TO_CANCEL = 120
_MOST_FOR_TRIGSIMP = 40  # trigsimp takes seconds on longer ones


def expressions(given: Any, name: str, *, zero: bool = False) -> list[sympy.Expr]:
    """One expression or several, as a list. If they are to be `zero`, equations count too."""
    if isinstance(given, Mapping | Set | sympy.Dict | sympy.Set):  # would give keys, in any order
        raise InputError(f"{name} must be a list, in order, not a {type(given).__name__}.")
    several = isinstance(given, Iterable | sympy.MatrixBase) and not isinstance(given, str)
    result = []
    for item in given if several else [given]:
        if isinstance(item, sympy.MatrixBase):
            result += expressions(item, name, zero=zero)
            continue
        try:  # strict, since text would be run as code
            value = sympy.sympify(item, strict=True)
        except sympy.SympifyError:
            value = None
        if isinstance(value, sympy.Eq):
            if not zero:
                raise InputError(f"{name} takes expressions, not the equation {value}.")
            value = value.lhs - value.rhs
        if not isinstance(value, sympy.Expr) or value.is_Matrix:
            hint = " Write sympy.Eq(left, right), not ==." * (zero and isinstance(item, bool))
            raise InputError(f"{name} must be made of SymPy expressions, not {item!r}.{hint}")
        if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
            raise InputError(f"{name} must be real and finite, not {value}.")
        result.append(value)
    return result


def plain_symbols(
    given: list[sympy.Expr], name: str, q: sympy.Matrix, v: sympy.Matrix, t: sympy.Symbol
) -> list[sympy.Expr]:
    """The expressions with x(t) and its derivative, as `dynamicsymbols` has them, as symbols."""
    by_name = {str(x): (x, rate) for x, rate in zip(q, v, strict=True)}
    rates = {str(rate): rate for rate in v}
    result = []
    for expression in given:
        for rate in expression.atoms(sympy.Derivative):
            if t in rate.variables and rate.expr.has(*q, *v):  # SymPy would make it zero
                raise InputError(
                    f"{name} holds {rate}, but a plain symbol does not change with time. Write "
                    f"the velocities as {list(v)}."
                )
        if expression.has(sympy.Derivative):
            expression = expression.doit()
        swaps = {}
        for call in expression.atoms(AppliedUndef):
            if call.args == (t,) and call.name in by_name:
                swaps[call], swaps[call.diff(t)] = by_name[call.name]
            elif call.args == (t,) and call.name in rates:
                swaps[call] = rates[call.name]
            else:
                raise InputError(
                    f"{name} holds the unknown function {call}. Write it out, or make it a symbol "
                    "and one of the inputs."
                )
        if higher := [x for x in expression.atoms(sympy.Derivative) if x not in swaps]:
            raise InputError(f"{name} may hold positions and velocities, but not {higher[0]}.")
        result.append(expression.xreplace(swaps))
    return result


def require_distinct_names(symbols: Iterable[sympy.Symbol]) -> None:
    """Raise if two different symbols print alike, as Symbol("x") and Symbol("x", real=True) do."""
    names = Counter(str(symbol) for symbol in set(symbols))
    if twice := sorted(name for name, times in names.items() if times > 1):
        raise InputError(
            f"Two different symbols are called {twice[0]}. SymPy tells them apart by assumptions "
            "such as real=True: use one of them everywhere."
        )


def derivative(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """∂ expression/∂ symbol, where every symbol is real whether or not it was declared so."""
    if not expression.has(sympy.Abs, sympy.sign, sympy.Heaviside):
        return expression.diff(symbol)
    real = {x: sympy.Dummy(real=True) for x in expression.free_symbols | {symbol}}
    slope = expression.xreplace(real).diff(real[symbol])
    slope = slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    return slope.xreplace({dummy: x for x, dummy in real.items()})


def jacobian(column: sympy.Matrix, symbols: sympy.Matrix) -> sympy.Matrix:
    """The matrix of ∂ columnᵢ/∂ symbolsⱼ."""
    return sympy.ImmutableMatrix(
        len(column), len(symbols), lambda i, j: derivative(column[i], symbols[j])
    )


@lru_cache(maxsize=1024, typed=True)  # the same entry stands in many places of M and Γ
def simplify(expression: sympy.Expr) -> sympy.Expr:
    """The shortest of a few equal forms. It finds sin² + cos² = 1, and cos(q1 − q2)."""
    if expression.is_Atom or not is_short(expression, _MOST_TO_EXPAND):
        return expression
    # In floats, terms that should cancel would leave 1e-17.
    floats = {x: sympy.Rational(f"{float(x):.15g}") for x in expression.atoms(sympy.Float)}
    forms = [expression.xreplace(floats)]
    forms.append(sympy.expand(forms[0]))
    if expression.has(sympy.sin, sympy.cos):
        summed, before = forms[-1], None
        while summed != before and is_short(summed, _MOST_TO_EXPAND):
            summed, before = sympy.expand(TR8(summed)), summed
        waves = sorted(summed.atoms(sympy.sin, sympy.cos), key=sympy.default_sort_key)
        forms += [summed, sympy.collect(summed, waves)]
        shortest = min(forms, key=sympy.count_ops)
        if shortest.is_Add and is_short(shortest, _MOST_FOR_TRIGSIMP):
            forms.append(sympy.trigsimp(shortest))
    best = min([*forms, *map(sympy.factor_terms, forms)], key=sympy.count_ops)
    if floats:
        decimals = [x for x in best.atoms(sympy.Rational) if x.q > 4]
        best = best.xreplace({x: sympy.Float(float(Fraction(x.p, x.q))) for x in decimals})
    return best


def is_short(expression: sympy.Basic, most: int) -> bool:
    """Whether an expression has at most `most` operations, without counting those past that."""
    waiting = list(expression) if isinstance(expression, sympy.MatrixBase) else [expression]
    while waiting and most >= 0:
        arguments = waiting.pop().args
        most -= max(len(arguments) - 1, 1) if arguments else 0
        waiting.extend(arguments)
    return most >= 0


def product(matrix: sympy.Matrix, column: sympy.Matrix) -> sympy.Matrix:
    """matrix × column. SymPy's own product examines every entry, which is slow for long ones."""
    rows = [zip(row, column, strict=True) for row in matrix.tolist()]
    return sympy.ImmutableMatrix([sympy.Add(*(x * y for x, y in row if x != 0)) for row in rows])


def quotient(top: sympy.Expr, bottom: sympy.Expr) -> sympy.Expr:
    """top/bottom, without the factors that all their terms share."""
    plain = top / bottom
    if not is_short(plain, _MOST_TO_CANCEL) or plain.has(sympy.Float):
        return plain
    cancelled = (sympy.factor_terms(x) / sympy.factor_terms(bottom) for x in (top, simplify(top)))
    return min(plain, *cancelled, key=sympy.count_ops)


def adjugate(matrix: sympy.Matrix) -> tuple[sympy.Matrix, sympy.Expr]:
    """The adjugate and the determinant, whose ratio is the inverse."""
    cofactors = matrix.adjugate(method="berkowitz") if matrix.rows > 1 else sympy.eye(1)
    cofactors = sympy.ImmutableMatrix(cofactors).applyfunc(simplify)
    return cofactors, simplify(matrix[0, :].dot(cofactors[:, 0]))
