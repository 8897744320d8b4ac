"""From SymPy expressions to straight-line code, in time proportional to their length.

SymPy's own `cse` and `lambdify` take minutes on a real arm's equations.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import mpmath
import sympy
from sympy.printing.pycode import MpmathPrinter, PythonCodePrinter

from lagrange_control.errors import InputError

_MOST_OPERANDS = 50  # in one statement, since Python's compiler recurses on each
# Functions that SymPy 1.9 cannot print as Python, and what to write each in terms of.
_REWRITES = (
    ([sympy.Heaviside, sympy.Min, sympy.Max], sympy.Piecewise),
    ([sympy.sinc], sympy.sin),
    ([sympy.sec, sympy.csc, sympy.cot], "sincos"),
    ([sympy.coth, sympy.sech, sympy.csch], sympy.exp),
    ([sympy.acot], sympy.atan),
)


def python_function(
    outputs: Sequence[sympy.Expr], arguments: Sequence[sympy.Symbol], *, precise: bool = False
) -> Callable[..., list[Any]]:
    """A function from the arguments' values to the outputs'. `precise` computes with mpmath.

    The code holds none of the symbols' names.
    """
    names = {symbol: f"x{i}" for i, symbol in enumerate(arguments)}
    lines = [f"def function({', '.join(names.values())}):"]
    printer = (MpmathPrinter if precise else PythonCodePrinter)()

    def assign(code: str) -> str:
        lines.append(f"    y{len(lines)} = {code}")
        return f"y{len(lines) - 1}"

    def value(node: sympy.Expr) -> str:
        if node.is_Number:
            return f"({node.p if node.is_Integer else float(node)!r})"
        if node not in names:
            if node.is_Add or node.is_Mul:
                operands = [value(argument) for argument in node.args]
                sign = "+" if node.is_Add else "*"
                while len(operands) > 1:
                    operands[-_MOST_OPERANDS:] = [assign(sign.join(operands[-_MOST_OPERANDS:]))]
                names[node] = operands[0]
            elif node.is_Pow and node.exp.is_Integer:
                names[node] = assign(f"{value(node.base)}**{value(node.exp)}")
            else:
                names[node] = assign(_printed(node, names, printer))
        return names[node]

    results = [value(output) for output in outputs]
    lines.append(f"    return [{', '.join(results)}]")
    scope: dict[str, Any] = {"math": math, "mpmath": mpmath}
    exec("\n".join(lines), scope)
    function: Callable[..., list[Any]] = scope["function"]
    return function


def _printed(node: sympy.Expr, names: Mapping[sympy.Expr, str], printer: Any) -> str:
    renamed = node.xreplace({x: sympy.Symbol(names[x]) for x in node.free_symbols})
    for functions, plainer in _REWRITES:
        if renamed.has(*functions):
            renamed = renamed.rewrite(functions, plainer)
    try:
        code = str(printer.doprint(renamed))
    except NotImplementedError:
        code = "#"
    if "#" in code:  # older SymPy reports what it cannot print in a comment
        raise InputError(f"{node} cannot be evaluated: Python's math module lacks that function.")
    return code


def shared_parts(
    outputs: Sequence[sympy.Expr],
) -> tuple[list[tuple[sympy.Symbol, sympy.Expr]], list[sympy.Expr]]:
    """A symbol for each function and sum that recurs, and the outputs in those symbols."""
    seen, repeated, waiting = set(), set(), list(outputs)
    while waiting:
        node = waiting.pop()
        if node in seen:
            repeated.add(node)
        elif isinstance(node, sympy.Expr) and not isinstance(node, sympy.Piecewise):
            seen.add(node)
            waiting.extend(node.args)
    steps: list[tuple[sympy.Symbol, sympy.Expr]] = []
    done: dict[sympy.Expr, sympy.Expr] = {}

    def rebuilt(node: sympy.Expr) -> sympy.Expr:
        if node.is_Atom or node not in seen:
            return node
        if node not in done:
            done[node] = node.func(*map(rebuilt, node.args))
            if node in repeated and (node.is_Add or node.is_Function):
                steps.append((sympy.Dummy(), done[node]))
                done[node] = steps[-1][0]
        return done[node]

    results = [rebuilt(output) for output in outputs]
    return steps, results
