"""Equations as plain text, and the printing of long expressions that every format shares."""

import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from lagrange_control.progress import progress
from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.formats.document import Name, preface, sections, symbol_table
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.names import identifier

_MOST_TO_SORT = 400  # operations. Sorting the terms is most of the cost of printing.
_WIDTH = 100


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


class TextPrinter(StrPrinter):  # type: ignore[misc]
    """SymPy's own notation. Without `digits`, a float reads back exactly."""

    digits: int | None = None

    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number)) if self.digits is None else f"{float(number):.{self.digits}g}"


def text(equations: LagrangianSystem, *, steps: bool, digits: int) -> str:
    """A page of lines no wider than a terminal."""
    lines = _heading(f"Equations of motion of {equations.name}", "=")[1:]
    for paragraph in preface(equations, digits):
        lines += _wrapped(paragraph)
    lines += _heading("Symbols", "-")
    rows = [
        (", ".join(map(str, symbols)), "" if value is None else f"= {value:.{digits}g}", meaning)
        for symbols, value, meaning in symbol_table(equations)
    ]
    lefts = [f"{names} {value}" for names, value, _ in rows]
    width = max(map(len, lefts))
    lines += [_visible(f"{x:{width}}  {row[2]}") for x, row in zip(lefts, rows, strict=True)]
    for section in sections(equations, steps=steps):
        lines += _heading(section.title, "-") + _wrapped(section.remark)
        if section.rule:
            lines += [f"    {section.rule[0]}"] + [""] * bool(section.results)
        if section.results == []:
            lines.append("Every entry is zero.")
        for left, right in progress(section.results or [], section.title):
            if isinstance(left, Name):
                name = left.text + (f"[{','.join(map(str, left.indices))}]" * bool(left.indices))
            else:
                name = printed(TextPrinter, left, digits=digits)
            formula = f"{name} = {printed(TextPrinter, right, digits=digits)}"
            lines += _wrapped(formula.replace("**", "^"), "    ")
    return "\n".join(lines) + "\n"


def _heading(title: str, underline: str) -> list[str]:
    return ["", _visible(title), underline * len(title)]


def _wrapped(paragraph: str, indent: str = "") -> list[str]:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.wrap(_visible(paragraph), _WIDTH, subsequent_indent=indent, **options)  # type: ignore[arg-type]


def _visible(line: str) -> str:
    """The line without control characters, which a name might hold."""
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)
