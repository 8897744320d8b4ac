"""Equations as plain text."""

import textwrap

import sympy
from sympy.printing.str import StrPrinter

from lagrange_control.progress import progress
from lagrange_control.symbolic.formats.document import Name, preface, sections, symbol_table
from lagrange_control.symbolic.formats.printing import printed
from lagrange_control.symbolic.lagrangian import LagrangianSystem

_WIDTH = 100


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
