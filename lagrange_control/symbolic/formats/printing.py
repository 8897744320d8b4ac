"""What the formats share: the order of terms, and names that a language accepts."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import sympy

from lagrange_control.symbolic.names import identifier
from lagrange_control.symbolic.tidy import is_short

_MOST_TO_SORT = 400  # operations. Sorting the terms is most of the cost of printing.


def printed(printer: type, expression: sympy.Expr, **attributes: Any) -> str:
    """An expression by a SymPy printer, with its terms sorted if it is short enough to read."""
    instance = printer({} if is_short(expression, _MOST_TO_SORT) else {"order": "none"})
    vars(instance).update(attributes)
    return str(instance.doprint(expression))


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
