"""Saving equations, and the formats that programs read: MATLAB, the Wolfram Language and JSON."""

import json
import re
from pathlib import Path
from typing import Any

import sympy
from sympy.printing.mathematica import MCodePrinter
from sympy.printing.octave import OctaveCodePrinter
from sympy.simplify.cse_main import tree_cse

from lagrange_control.errors import InputError, unknown
from lagrange_control.files import PathLike, read_bytes
from lagrange_control.progress import progress
from lagrange_control.symbolic.formats.latex import latex
from lagrange_control.symbolic.formats.text import (
    TextPrinter,
    distinct_names,
    printed,
    symbol_table,
    text,
)
from lagrange_control.symbolic.lagrangian import LagrangianSystem
from lagrange_control.symbolic.names import MARK, comment_text, identifier
from lagrange_control.symbolic.numeric import STICKING_SPEED, parameter_symbols, smoothed

FORMATS = ("text", "latex", "wolfram", "matlab", "json")
_SUFFIXES = {".txt": "text", ".tex": "latex", ".wl": "wolfram", ".json": "json"}
_DYNAMICS = """function dx = {name}_dynamics(t, x, tau, p)
% The state-space form: the rate of x = [q; v] under the inputs tau.
x = x(:);
q = x(1:{n});
v = x({after}:end);
net = {forces} - {name}_coriolis_matrix(q, v, p{t}) * v ...
    - {name}_gravity(q, p{t}) - {name}_friction({friction}, p{t});
dx = [v; {name}_mass_matrix(q, p{t}) \\ net];
end
"""
_SCRIPT = """% Simulates {name} with ode45. Change the parameters, the start or the inputs here.
% With strong damping or with Coulomb friction the equations are stiff: use ode15s.
p = {name}_parameters();
q0 = 0.3 * ones({n}, 1);
v0 = zeros({n}, 1);
tau = @(t, q, v) zeros({inputs}, 1);
duration = 2;

rate = @(t, x) {name}_dynamics(t, x, tau(t, x(1:{n}), x({after}:end)), p);
[t, x] = ode45(rate, [0, duration], [q0; v0], odeset('RelTol', 1e-8, 'AbsTol', 1e-10));

fprintf('q at %g s:%s\\n', t(end), sprintf(' %.9g', x(end, 1:{n})));
if usejava('desktop') || (exist('isguirunning', 'builtin') && isguirunning())
    plot(t, x(:, 1:{n}));
    xlabel('time (s)');
    ylabel('position');
    legend({{{legend}}}, 'Interpreter', 'none');
end
"""
_EQUATIONS = (
    "equations = Thread[massMatrix . accelerations + coriolisMatrix . velocities + gravityVector"
    " + frictionVector == forces{}];"
)


def chosen_format(path: PathLike, format: str | None) -> str:
    """`format`, or else the one that the path's suffix stands for."""
    suffix = Path(path).suffix.lower()
    if format is None and suffix not in _SUFFIXES:
        raise InputError(
            f"The name {path} does not say which format to write. End it in "
            f"{', '.join(_SUFFIXES)}, or give the format: matlab writes a folder."
        )
    if format == "matlab" and (suffix == ".m" or Path(path).expanduser().is_file()):
        raise InputError(f"MATLAB needs a file for each function: give a folder, not {path}.")
    return format or _SUFFIXES[suffix]


def render(equations: LagrangianSystem, format: str, *, steps: bool, digits: int) -> str:
    """The equations in one of the formats that are a single file."""
    if not isinstance(digits, int) or not 1 <= digits <= 17:
        raise InputError(f"digits must be a whole number from 1 to 17, not {digits!r}.")
    if format in ("text", "latex"):
        return (text if format == "text" else latex)(equations, steps=steps, digits=digits)
    if format in ("wolfram", "json"):
        return (wolfram if format == "wolfram" else _json)(equations, steps=steps)
    raise InputError(unknown("format", format, FORMATS))


def contents(
    equations: LagrangianSystem, path: PathLike, format: str | None, *, steps: bool, digits: int
) -> dict[Path, str]:
    """The text of each file that the equations are saved as."""
    format = chosen_format(path, format)
    if format == "matlab":
        files = {Path(path) / name: content for name, content in matlab(equations).items()}
        for target in (file.expanduser() for file in files):
            if target.is_file() and MARK.encode() in read_bytes(target, most=100_000_000):
                raise InputError(
                    f"{target} is from `lagrange codegen`, whose functions have the same names "
                    "but other arguments. It is not overwritten: choose another folder."
                )
        return files
    return {Path(path): render(equations, format, steps=steps, digits=digits)}


def _json(equations: LagrangianSystem, *, steps: bool) -> str:
    def code(part: Any) -> Any:
        return list(map(code, part)) if isinstance(part, list) else printed(TextPrinter, part)

    table = symbol_table(equations)
    result: dict[str, Any] = {
        "name": equations.name,
        "joint_names": equations.joint_names,
        "notes": equations.notes,
        "parameters": {str(x[0]): value for x, value, _ in table if value is not None},
        "meanings": {str(x): meaning for x, meaning in equations.meanings.items()},
    }
    for name, part in parts(equations, steps=steps).items():
        result["".join(f"_{c.lower()}" if c.isupper() else c for c in name)] = code(part)
    if steps:
        links = getattr(equations, "jacobians", ())
        result["jacobians"] = dict(zip(links, result["jacobians"], strict=True))
    return json.dumps(result, indent=2) + "\n"


class _Renaming:
    names: dict[sympy.Symbol, str]

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self.names[symbol]

    _print_Dummy = _print_Symbol


class _MatlabPrinter(_Renaming, OctaveCodePrinter):  # type: ignore[misc]
    def _print_Float(self, number: sympy.Float) -> str:
        return repr(float(number))


def matlab(equations: LagrangianSystem) -> dict[str, str]:
    """Each file's text, by its name."""
    if len(equations.constraints):
        raise InputError(
            "MATLAB is written for systems without constraints only, since ode45 would drift off "
            "them. Use simulate, or another format."
        )
    name, t = identifier(equations.name), equations.t
    fields = distinct_names(parameter_symbols(equations), str)
    names = {symbol: f"p.{field}" for symbol, field in fields.items()} | {t: "t"}
    for letter, column in (("q", equations.q), ("v", equations.v), ("tau", equations.tau)):
        names |= {symbol: f"{letter}({i})" for i, symbol in enumerate(column, 1)}
    time = ", t" if t in equations.free_symbols else ""
    friction = smoothed(equations.friction, equations.v)
    state = "q, v" if friction.has(*equations.q) else "v"
    losses = "Friction."
    if friction != equations.friction:
        losses += f" Coulomb's builds up over a speed of {STICKING_SPEED:g}."
    functions = {
        "mass_matrix": ("M", "q", equations.M, "The mass matrix."),
        "coriolis_matrix": ("C", "q, v", equations.C, "The Coriolis matrix."),
        "gravity": ("g", "q", equations.g, "The forces that hold the system still."),
        "friction": ("f", state, friction, losses),
        "potential_energy": ("V", "q", sympy.Matrix([equations.V]), "The potential energy."),
    }
    if equations.V.has(*equations.v):
        del functions["potential_energy"]
    forces = "tau(:)"
    if equations.forces != equations.tau:
        applied = smoothed(equations.forces, equations.v)
        functions["forces"] = ("Q", "q, v, tau", applied, "The generalised forces.")
        forces = f"{name}_forces(q, v, tau, p{time})"
    files = {
        part: f"function {result} = {name}_{part}({arguments}, p{time})\n"
        f"% {summary} p is as from {name}_parameters.\n{_body(result, matrix, names)}end\n"
        for part, (result, arguments, matrix, summary) in functions.items()
    }
    files["parameters"] = _parameters(equations, name, fields)
    common = {"name": name, "n": len(equations.q), "after": len(equations.q) + 1}
    files["dynamics"] = _DYNAMICS.format(**common, t=time, forces=forces, friction=state)
    legend = ", ".join(f"'{comment_text(joint)}'" for joint in equations.joint_names)
    files["simulate"] = _SCRIPT.format(**common, inputs=len(equations.tau), legend=legend)
    return {f"{name}_{part}.m": text for part, text in files.items()}


def _body(result: str, matrix: sympy.Matrix, names: dict[sympy.Symbol, str]) -> str:
    # `cse` would also regroup the terms of sums, which takes minutes on a real arm.
    steps, entries = tree_cse(list(matrix), sympy.numbered_symbols(cls=sympy.Dummy), order="none")
    names = names | {symbol: f"s{i}" for i, (symbol, _) in enumerate(steps, 1)}
    lines = [
        f"{names[symbol]} = {printed(_MatlabPrinter, value, names=names)};"
        for symbol, value in progress(steps, result)
    ]
    lines.append(f"{result} = zeros({matrix.rows}, {matrix.cols});")
    for place, entry in enumerate(progress(entries, result)):
        if entry != 0:
            row, column = divmod(place, matrix.cols)
            code = printed(_MatlabPrinter, entry, names=names)
            lines.append(f"{result}({row + 1}, {column + 1}) = {code};")
    return "\n".join([*lines, ""])


def _parameters(equations: LagrangianSystem, name: str, fields: dict[sympy.Symbol, str]) -> str:
    comments = [f"The parameters of {equations.name}, by lagrange_control.", *equations.notes]
    comments += [f"q({i}) is {joint}." for i, joint in enumerate(equations.joint_names, 1)]
    lines = [f"function p = {name}_parameters()", *(f"% {comment_text(x)}" for x in comments)]
    lines.append("p = struct();")
    for symbol, field in fields.items():
        value = equations.parameters.get(symbol)
        meaning = equations.meanings.get(symbol, symbol.name)
        meaning += ": give it a value" if value is None else ""
        lines.append(f"p.{field} = {'NaN' if value is None else value}; % {comment_text(meaning)}")
    return "\n".join([*lines, "end", ""])


class _WolframPrinter(_Renaming, MCodePrinter):  # type: ignore[misc]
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
        found["constraints"] = list(constraints.given)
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
