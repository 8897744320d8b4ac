"""Ways to look at symbolic results that do not use the package's own evaluator."""

import math

import numpy as np
import sympy as sp


def vanishes(expression):
    """Exactly zero: as exponentials, sums of sines and cosines have only one form."""
    entries = expression if isinstance(expression, sp.MatrixBase) else [expression]
    return all(sp.expand(sp.numer(sp.together(x.rewrite(sp.exp)))) == 0 for x in entries)


def evaluate(expression, values):
    """An expression or matrix in floats, with each shared part computed once."""
    known = {symbol: float(value) for symbol, value in values.items()}
    operations = {sp.Add: math.fsum, sp.Mul: math.prod, sp.Pow: lambda x: x[0] ** x[1]}
    operations |= {sp.sin: lambda x: math.sin(*x), sp.cos: lambda x: math.cos(*x)}

    def value(node):
        if node.is_Number:
            return float(node)
        if node not in known:
            parts = [value(x) for x in node.args]
            operation = operations.get(node.func)
            known[node] = operation(parts) if operation else float(node.func(*parts))
        return known[node]

    if isinstance(expression, sp.MatrixBase):
        return np.array([[value(x) for x in row] for row in expression.tolist()]).squeeze()
    return value(expression)


def at(equations, q, v=(), tau=()):
    """The values of a state, and of the parameters."""
    columns = ((equations.q, q), (equations.v, v), (equations.tau, tau))
    state = {x: y for symbols, values in columns for x, y in zip(symbols, values, strict=False)}
    return equations.parameters | state
