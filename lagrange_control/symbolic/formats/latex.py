"""Equations as a LaTeX document that needs only the amsmath, geometry and longtable packages.

Formulas are set as running mathematics with plain brackets, which TeX can break after any plus or
minus sign. A real arm's entries run over many lines, or pages.
"""

import re
import textwrap
import unicodedata
from collections.abc import Callable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from lagrange_control.progress import progress
from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.formats.text import (
    Name,
    TextPrinter,
    preface,
    printed,
    sections,
    symbol_table,
)
from lagrange_control.symbolic.lagrangian import LagrangianSystem

_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath}
\usepackage[margin=25mm]{geometry}
\usepackage{longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{5pt}
\binoppenalty=0
\relpenalty=10000
\newcommand{\formula}[1]{{\raggedright\leftskip=4em\hspace*{-2em}$\displaystyle #1$\par}}
\newcommand{\continued}[1]{{\raggedright\leftskip=4em\parskip=0pt$\displaystyle #1$\par}}
\begin{document}"""
_LONGEST_PARAGRAPH = 20_000  # characters; TeX holds a whole paragraph in its fixed memory
_LONGEST_FRACTION = 12  # operations; a fraction cannot be broken
_WIDEST_MATRIX = 90  # characters
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|"
    "upsilon|phi|varphi|chi|psi|omega|ell|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
_MOST_COORDINATES = 4  # past this, merely showing a variable would start a long derivation
_MOST_OPERATIONS = 600  # in one matrix: more is unreadable, and slow to typeset


class _LatexPrinter(LatexPrinter):  # type: ignore[misc]
    digits: int
    names: dict[sympy.Symbol, str]
    times = r"\, "

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return self.names.get(symbol) or _symbol(symbol.name)

    def _print_Float(self, number: sympy.Float) -> str:
        return _number(float(number), self.digits)

    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(super()._print_Rational(number)).replace(r"\frac", r"\tfrac")

    def _print_Mul(self, product: sympy.Mul) -> str:
        coefficient, rest = product.as_coeff_Mul()
        if coefficient.is_Integer and is_short(product, _LONGEST_FRACTION):
            return str(super()._print_Mul(product))
        factors = rest.as_ordered_factors() if self.order != "none" else sympy.Mul.make_args(rest)
        factors = sorted(factors, key=lambda x: not (x.is_Pow and x.exp.is_negative))
        parts = [f"({self._print(x)})" if x.is_Add else self._print(x) for x in factors]
        if abs(coefficient) != 1:
            parts.insert(0, self._print(abs(coefficient)))
        return "- " * bool(coefficient < 0) + self.times.join(parts)

    def _print_Pow(self, power: sympy.Pow) -> str:
        if power.exp.is_Integer and power.exp < 0 and not is_short(power, _LONGEST_FRACTION):
            return f"({self._print(power.base)})^{{{power.exp}}}"
        return str(super()._print_Pow(power))

    def _print_Function(self, call: sympy.Expr, exp: Any = None) -> str:
        if not isinstance(call, sympy.sin | sympy.cos):
            return str(super()._print_Function(call, exp))
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"{{\{call.func.__name__}{power}({self._print(call.args[0])})}}"


def formula_printer(equations: LagrangianSystem, digits: int) -> Callable[[sympy.Expr], str]:
    """Writes an expression as LaTeX, with dots over the velocities and accelerations."""
    names = {}
    for q, v, a in zip(equations.q, equations.v, equations.a, strict=True):
        names[v], names[a] = _symbol(q.name, r"\dot"), _symbol(q.name, r"\ddot")
    return lambda expression: printed(_LatexPrinter, expression, digits=digits, names=names)


def latex(equations: LagrangianSystem, *, steps: bool, digits: int) -> str:
    """A whole document, for pdflatex."""
    math = formula_printer(equations, digits)
    lines = [_PREAMBLE, rf"\section*{{Equations of motion of {_escaped(equations.name)}}}"]
    lines += [_escaped(paragraph) + "\n" for paragraph in preface(equations, digits)]
    lines += [r"\subsection*{Symbols}", r"\begin{longtable}[l]{llp{0.6\textwidth}}"]
    for symbols, value, meaning in symbol_table(equations):
        number = "" if value is None else f"${_number(value, digits)}$"
        words = re.sub(r"\\symbol\{94\}2$", "$^2$", _escaped(meaning))
        lines.append(rf"${', '.join(map(math, symbols))}$ & {number} & {words} \\")
    lines.append(r"\end{longtable}")
    for section in sections(equations, steps=steps):
        lines += [rf"\subsection*{{{_escaped(section.title)}}}", _escaped(section.remark)]
        lines.append(rf"\[ {section.rule[1]} \]" + "\n" if section.rule else "")
        if section.results == []:
            lines.append("Every entry is zero.")
        elif section.whole and all(_fits(matrix, digits) for _, matrix in section.whole):
            for name, matrix in section.whole:
                rows = " \\\\\n".join(" & ".join(map(math, row)) for row in matrix.tolist())
                lines += _paragraphs(rf"{name} = \begin{{bmatrix}} {rows} \end{{bmatrix}}")
            continue
        for left, right in progress(section.results or [], section.title):
            if isinstance(left, Name):
                name = left.latex + f"_{{{','.join(map(str, left.indices))}}}" * bool(left.indices)
            else:
                name = math(left)
            lines += _paragraphs(f"{name} = {math(right)}")
    return "\n".join([*lines, r"\end{document}", ""])


def _fits(matrix: sympy.Matrix, digits: int) -> bool:
    """Whether a matrix is narrower than the page, judged by its characters as text."""
    if matrix.cols > 10 or not is_short(matrix, 200):  # amsmath allows ten columns
        return False
    widths = [
        [len(printed(TextPrinter, x, digits=digits)) for x in row] for row in matrix.T.tolist()
    ]
    return sum(max(column) + 3 for column in widths) <= _WIDEST_MATRIX


def _paragraphs(formula: str) -> list[str]:
    formula = re.sub(r"\\left\(|\\right\)", lambda match: match[0][-1], formula)
    pieces, start, depth = [], 0, 0
    for match in re.finditer(r"\{|\}|\\left|\\right|\\begin|\\end| [+-] ", formula):
        if match[0][0] != " ":
            depth += 1 if match[0] in ("{", r"\left", r"\begin") else -1
        elif not depth and match.start() - start > _LONGEST_PARAGRAPH:
            pieces.append(formula[start : match.end()] + "{}")
            start = match.end()
    pieces.append(formula[start:])
    commands = [r"\formula"] + [r"\continued"] * (len(pieces) - 1)
    return [
        textwrap.fill(f"{command}{{{piece}}}", 100, break_long_words=False, break_on_hyphens=False)
        for command, piece in zip(commands, pieces, strict=True)
    ]


def _number(value: float, digits: int) -> str:
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return rf"{mantissa}{{\cdot}}10^{{{int(exponent)}}}" if exponent else mantissa


def _symbol(name: str, accent: str = "") -> str:
    """theta1 as θ₁, and Ixx2 as I with the subscript xx2."""
    spelled = "".join(_greek_name(c) for c in name).lstrip("\\")
    match = re.fullmatch(rf"({_GREEK}|[A-Za-z])_?(\w*)", spelled, re.ASCII)
    if not match:
        return rf"{accent}{{\text{{{_escaped(name)}}}}}"
    head, tail = match.groups()
    if re.match("[A-Za-z]{4}", spelled) and len(head) == 1 and not re.match("I[xyz]{2}|lc", name):
        head, _, tail = re.sub(r"(\d.*)", r"_\1", spelled, count=1).partition("_")
        head = rf"\mathit{{{head}}}"  # a word, such as mass
    elif len(head) > 1:
        head = "\\" + head
    parts = [rf"\{x}" if re.fullmatch(_GREEK, x) else x for x in tail.split("_") if x]
    return f"{accent}{{{head}}}" + f"_{{{','.join(parts)}}}" * bool(parts)


def _greek_name(character: str) -> str:
    words = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    if words[:1] != ["GREEK"] or len(words) != 4:
        return character
    return words[3].lower() if words[1] == "SMALL" else words[3].capitalize()


def _escaped(text: str) -> str:
    """Text that TeX prints as it is. A character that pdflatex may lack shows as its number."""

    def escape(match: re.Match[str]) -> str:
        c = match[0]
        if c in "#$%&_":
            return "\\" + c
        if c.isascii() and c.isprintable():
            return rf"\symbol{{{ord(c)}}}" if c == "^" else rf"\texttt{{\symbol{{{ord(c)}}}}}"
        return c if re.match("[À-ÏÑ-ÖØ-Ýß-ïñ-öø-ý]", c) else f"(U+{ord(c):04X})"

    return re.sub(r"[^A-Za-z0-9 .,:;()/+='*!?@-]", escape, text).replace("--", "-{}-")


def notebook_latex(equations: LagrangianSystem) -> str:
    """The equation of motion and its parts. A part that is too long is only named."""
    math, constraints = formula_printer(equations, 6), equations.constraints

    def part(name: str, attribute: str) -> str:
        if len(equations.q) <= _MOST_COORDINATES:
            matrix = getattr(equations, attribute)
            if is_short(matrix, _MOST_OPERATIONS):
                return f"{name} &= {bracketed(matrix)}"
        return rf"{name} &\quad\text{{is too long to show here: see .{attribute} or .save()}}"

    def bracketed(matrix: sympy.Matrix) -> str:
        rows = r" \\ ".join(" & ".join(map(math, row)) for row in matrix.tolist())
        return rf"\begin{{bmatrix}} {rows} \end{{bmatrix}}"

    has_friction = any(entry != 0 for entry in equations.friction)
    left = r"M\,\ddot q + C\,\dot q + g" + r" + \mathit{friction}" * has_friction
    right = bracketed(equations.forces) + r" + A^\top\lambda" * bool(len(constraints))
    lines = [f"&{left} = {right}", part("M", "M"), part("C", "C"), part("g", "g")]
    if has_friction:
        lines.append(part(r"\mathit{friction}", "friction"))
    lines += [f"0 &= {math(x)}" for x in constraints.given]
    return r"$$\begin{aligned}" + " \\\\[4pt]\n".join(lines) + r"\end{aligned}$$"
