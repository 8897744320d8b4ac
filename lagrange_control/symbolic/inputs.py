"""Checks on the expressions and symbols that users pass in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from lagrange_control.errors import InputError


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
            hint = (
                " Write sympy.Eq(left, right), not ==." if zero and isinstance(item, bool) else ""
            )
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
