"""Equations in the Wolfram Language, to be read with Get."""

import re
from typing import Any

import sympy
from sympy.printing.mathematica import MCodePrinter

from lagrange_control.progress import progress
from lagrange_control.symbolic.formats.document import symbol_table
from lagrange_control.symbolic.formats.printing import distinct_names, printed
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.names import comment_text

_EQUATIONS = (
    "equations = Thread[massMatrix . accelerations + coriolisMatrix . velocities + gravityVector"
    " + frictionVector == forces{}];"
)


class _WolframPrinter(MCodePrinter):  # type: ignore[misc]
    names: dict[sympy.Symbol, str]

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self.names[symbol]

    _print_Dummy = _print_Symbol

    def _print_Float(self, number: sympy.Float) -> str:
        """SymPy would write 1.0e-5, which is e − 5 there."""
        mantissa, _, exponent = repr(float(number)).partition("e")
        point = "" if "." in mantissa else "."
        return f"{mantissa}{point}*^{int(exponent)}" if exponent else mantissa

    def _print_sign(self, call: sympy.Expr) -> str:
        return f"Sign[{self._print(call.args[0])}]"

    def _print_Abs(self, call: sympy.Expr) -> str:
        return f"Abs[{self._print(call.args[0])}]"

    def _print_Piecewise(self, cases: sympy.Piecewise) -> str:
        pairs = (f"{{{self._print(x)}, {self._print(condition)}}}" for x, condition in cases.args)
        return f"Piecewise[{{{', '.join(pairs)}}}]"


def parts(equations: LagrangianSystem, *, steps: bool) -> dict[str, Any]:
    """The parts that a program would want, each an expression or nested lists of them."""
    constraints = equations.constraints
    found = {
        "positions": list(equations.q),
        "velocities": list(equations.v),
        "accelerations": list(equations.a),
        "inputs": list(equations.tau),
        "massMatrix": equations.M.tolist(),
        "coriolisMatrix": equations.C.tolist(),
        "gravityVector": list(equations.g),
        "frictionVector": list(equations.friction),
        "forces": list(equations.forces),
        "kineticEnergy": equations.T,
        "potentialEnergy": equations.V,
    }
    if len(constraints):
        found["constraints"] = [*constraints.holonomic, *constraints.nonholonomic]
        found["constraintMatrix"] = constraints.A.tolist()
        found["multipliers"] = list(constraints.multipliers)
    if steps:
        found["christoffelSymbols"] = equations.christoffel.tolist()
        found["jacobians"] = [J.tolist() for J in getattr(equations, "jacobians", {}).values()]
    return found


def wolfram(equations: LagrangianSystem, *, steps: bool) -> str:
    """Assignments to massMatrix, coriolisMatrix, gravityVector and so on."""
    found, table = parts(equations, steps=steps), symbol_table(equations)
    symbols = [x for row in table for x in row[0]]
    symbols += [equations.t, *equations.constraints.multipliers]
    names = distinct_names(symbols, _camel_case, [*found, "equations", "parameterValues"])

    def code(part: Any) -> str:
        if not isinstance(part, list):
            return printed(_WolframPrinter, part, names=names)
        plain = all(getattr(x, "is_Atom", False) for x in part)
        return "{" + (", " if plain else ",\n  ").join(map(code, progress(part, "Writing"))) + "}"

    comments = [f"Equations of motion of {equations.name}, by lagrange_control.", *equations.notes]
    comments += [f"{', '.join(names[x] for x in row[0])}: {row[2]}" for row in table]
    if links := steps and getattr(equations, "jacobians", None):
        comments.append(f"jacobians are those of the centres of mass of {', '.join(links)}")
    values = (
        f"{names[x[0]]} -> {code(sympy.Float(value))}" for x, value, _ in table if value is not None
    )
    lines = [f"(* {comment_text(comment)} *)" for comment in comments]
    lines.append(f"parameterValues = {{{', '.join(values)}}};")
    lines += [f"{name} = {code(part)};" for name, part in found.items()]
    reactions = " + multipliers . constraintMatrix" if len(equations.constraints) else ""
    return "\n".join([*lines, _EQUATIONS.format(reactions), ""])


def _camel_case(name: str) -> str:
    """An underscore is a pattern, and names such as I, E and N belong to the language."""
    rest = re.sub("_([a-z])", lambda match: match[1].upper(), name[1:])
    return name[0].lower() + rest.replace("_", "x")
