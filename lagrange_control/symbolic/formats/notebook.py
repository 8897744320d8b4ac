"""Equations as the mathematics that Jupyter shows."""

import sympy

from lagrange_control.symbolic.algebra import is_short
from lagrange_control.symbolic.formats.latex import formula_printer
from lagrange_control.symbolic.lagrangian import LagrangianSystem

_MOST_COORDINATES = 4  # past this, merely showing a variable would start a long derivation
_MOST_OPERATIONS = 600  # in one matrix: more is unreadable, and slow to typeset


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
    lines += [f"0 &= {math(x)}" for x in (*constraints.holonomic, *constraints.nonholonomic)]
    return r"$$\begin{aligned}" + " \\\\[4pt]\n".join(lines) + r"\end{aligned}$$"
