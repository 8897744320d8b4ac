"""MATLAB and Octave: a file for each function.

Only scalars, arrays of fixed size, elementary functions and assert are used, as a Simulink MATLAB
Function block asks.
"""

from lagrange_control.codegen.functions import Routine
from lagrange_control.codegen.program import Files, Program, Syntax, indented
from lagrange_control.errors import InputError

_SYNTAX = Syntax(
    comment="% {}",
    declaration="",
    angle="s{k} = sin({angle}); c{k} = cos({angle});",
    entries=("{name}", "{name}({i})", "{name}({i}, {j})"),
    calls={"abs": "abs({x})", "sign": "sign({x})", "saturate": "max(-1, min({x}, 1))"},
    load="double({})",  # with an integer among its operands, MATLAB rounds every result
    first=1,
)
_LONGEST_NAME = 63


def files(program: Program) -> Files:
    """NAME_FUNCTION.m for each function, NAME_inertial_parameters.m and NAME_example.m."""
    name = program.name
    longest = max((f"{name}_{each}" for each in program.functions), key=len)
    if len(longest) > _LONGEST_NAME:
        raise InputError(
            f"MATLAB allows a name {_LONGEST_NAME} characters, and {longest} has {len(longest)}. "
            "Choose a shorter --name."
        )
    written = {
        f"{name}_{each.function.name}.m": _function(program, each) for each in program.routines
    }
    if not program.forward:  # so that one from before the robot changed is not left to be called
        written[f"{name}_forward_dynamics.m"] = _file(
            f"a = {name}_forward_dynamics(~, ~, ~)",
            program.header([], first=1),
            ["error('There is no forward dynamics, because M is singular.');"],
        )
    written[f"{name}_inertial_parameters.m"] = _file(
        f"p = {name}_inertial_parameters()",
        ["The column that the regressor multiplies.", "", *program.header([], first=1)],
        ["p = [ ...", *indented(f"{row}, ..." for row in program.parameter_rows()), "]';"],
    )
    written[f"{name}_example.m"] = [
        *indented(program.example_note(), "% "),
        *(f"{state} = [{program.numbers(x)}]';" for state, x in program.example.items()),
        "",
        f"tau = {name}_inverse_dynamics(q, v, a);",
        "fprintf('joint %d: %.3f\\n', [1:numel(tau); tau']);",
    ]
    return written


def _function(program: Program, routine: Routine) -> list[str]:
    function = routine.function
    rows, columns, *_ = (*routine.shape, 1, 1)
    checks = [
        f"assert(numel({name}) == {size}, '{name} must have {size} entries.');"
        for name, size in routine.sizes.items()
    ]
    results = ", ".join(function.results)
    results = f"[{results}]" if len(function.results) > 1 else results
    zeros = (f"{result} = zeros({rows}, {columns});" for result in function.results)
    return _file(
        f"{results} = {program.name}_{function.name}({', '.join(function.arguments)})",
        [function.summary, "", *program.header([routine], first=1)],
        checks + _SYNTAX.body(routine, *zeros),
    )


def _file(signature: str, comment: list[str], body: list[str]) -> list[str]:
    return [f"function {signature} %#codegen", *indented(comment, "% "), "", *indented(body), "end"]
