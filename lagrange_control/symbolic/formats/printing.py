"""What the formats share: the order of terms, and names that a language accepts."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import sympy

from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.names import identifier

_MOST_TO_SORT = 400  # operations. Sorting the terms is most of the cost of printing.


def printed(printer: type, expression: sympy.Expr, **attributes: Any) -> str:
    """An expression by a SymPy printer, with its terms sorted if it is short enough to read."""
    short = is_short(expression, _MOST_TO_SORT)
    instance = printer({} if short else {"order": "none"})
    vars(instance).update(attributes)
    return str(instance.doprint(expression)) if short else _long(expression, instance, {})


def _long(node: sympy.Expr, printer: Any, known: dict[sympy.Expr, str]) -> str:
    """Sums and plain products as they stand. SymPy would rebuild each term to find its sign."""
    if node.is_Number:
        return str(printer._print(node))
    if node in known:
        return known[node]
    if node.is_Add:
        first, *terms = (_long(term, printer, known) for term in node.args)
        text = first + "".join(f" - {x[1:].lstrip()}" if x[0] == "-" else f" + {x}" for x in terms)
    elif node.is_Mul and all(map(_is_plain, node.args[node.args[0].is_Number :])):
        parts = [_long(x, printer, known) for x in node.args]
        parts = [
            f"({part})" if x.is_Add else part for x, part in zip(node.args, parts, strict=True)
        ]
        minus = node.args[0] is sympy.S.NegativeOne
        text = "-" * minus + getattr(printer, "times", "*").join(parts[minus:])
    else:
        text = str(printer.doprint(node))
    known[node] = text
    return text


def _is_plain(factor: sympy.Expr) -> bool:
    """Whether a factor needs no fraction, and no brackets but those of a sum."""
    if factor.is_Pow:
        return bool(factor.exp.is_Rational and factor.exp.p > 0)
    return isinstance(factor, sympy.Symbol | sympy.Add | sympy.sin | sympy.cos)


def distinct_names(
    symbols: Iterable[sympy.Symbol], style: Callable[[str], str], reserved: Iterable[str] = ()
) -> dict[sympy.Symbol, str]:
    """A different, plain name for each symbol, in a language's `style`."""
    names: dict[sympy.Symbol, str] = {}
    taken = set(reserved)
    for symbol in symbols:
        name = style(identifier(symbol.name if re.search("[A-Za-z]", symbol.name) else "p"))
        while name in taken:
            name += "x"
        names[symbol] = name
        taken.add(name)
    return names
