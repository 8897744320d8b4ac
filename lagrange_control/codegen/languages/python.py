"""Python: one module for NumPy, which takes batches too, or one of `casadi.Function`s."""

from dataclasses import replace

from lagrange_control.codegen.program import Files, Program, Syntax, indented

_SYNTAX = Syntax(
    comment="# {}",
    declaration="",
    angle="s{k}, c{k} = np.sin({angle}), np.cos({angle})",
    entries=("{name}[...]", "{name}[{i}]", "{name}[{i}, {j}]"),
    calls={"abs": "np.abs({x})", "sign": "np.sign({x})", "saturate": "np.clip({x}, -1.0, 1.0)"},
    end="",
)
_USE = ["", "Each function takes states of shape (n,), or batches of shape (N, n)."]
_EVALUATE = '''
def _evaluate(unrolled, count, shape, *states, payload=None):
    """Run unrolled code, in which each variable is a number, or a number for each sample."""
    states = [np.asarray(state, dtype=float) for state in states]
    given = states[0].shape
    if given[-1:] != (JOINTS,) or len(given) > 2 or any(x.shape != given for x in states):
        shapes = [state.shape for state in states]
        raise ValueError(f"States must all have shape ({JOINTS},) or (N, {JOINTS}), not {shapes}.")
    if payload is not None:
        if np.shape(payload) not in ((10,), given[:-1] + (10,)):
            raise ValueError(f"A payload has shape (10,) or (N, 10), not {np.shape(payload)}.")
        states.append(np.broadcast_to(np.asarray(payload, dtype=float), given[:-1] + (10,)))
    results = [np.zeros(given[:-1] + shape) for _ in range(count)]
    if len(given) == 1:
        unrolled(*states, *results)
    else:
        for first in range(0, given[0], 2048):  # few enough for the variables to stay in the cache
            rows = slice(first, first + 2048)
            unrolled(*(x[rows].T for x in states), *(np.moveaxis(y[rows], 0, -1) for y in results))
    return tuple(results) if count > 1 else results[0][()]
'''
_CASADI = replace(
    _SYNTAX,
    angle="s{k}, c{k} = ca.sin({angle}), ca.cos({angle})",
    entries=("{name}[0]", "{name}[{i}]", "{name}[{i}, {j}]"),
    calls={
        "abs": "ca.fabs({x})",
        "sign": "ca.sign({x})",
        "saturate": "ca.fmax(-1.0, ca.fmin({x}, 1.0))",
    },
)
_CASADI_USE = ["", "Each function is a casadi.Function of columns. Call it with numbers, SX or MX."]
_FUNCTION = '''
def _function(sizes, results, shape):
    """Turns unrolled code into a casadi.Function, by running it once on symbols."""

    def build(unrolled):
        inputs = [ca.SX.sym(name, size) for name, size in sizes.items()]
        outputs = [ca.SX(*shape) for _ in results]
        unrolled(*inputs, *outputs)
        return ca.Function(unrolled.__name__, inputs, outputs, list(sizes), results)

    return build
'''


def files(program: Program) -> Files:
    """NAME_dynamics.py and NAME_example.py."""
    return {
        f"{program.name}_dynamics.py": _module(program),
        f"{program.name}_example.py": example(program, f"{program.name}_dynamics"),
    }


def _module(program: Program) -> list[str]:
    lines = _opening(program, _USE, "numpy as np", "np.array")
    private = ["", *_EVALUATE.splitlines()]
    for routine in program.routines:
        function, arguments = routine.function, ", ".join(routine.function.arguments)
        results, count = ", ".join(function.results), len(function.results)
        summary = function.summary + (f" It returns {results}." if count > 1 else "")
        passed = arguments.replace("payload", "payload=np.asarray(payload)")
        lines += ["", "", f"def {function.name}({arguments}):", f'    """{summary}"""']
        lines.append(f"    return _evaluate(_{function.name}, {count}, {routine.shape}, {passed})")
        private += ["", "", f"def _{function.name}({arguments}, {results}):"]
        private += indented(_SYNTAX.body(routine) or ["pass"])
    return lines + private


def example(program: Program, module: str, to_array: str = "") -> list[str]:
    """A script that calls `module`. `to_array` follows a result to make a flat array of it."""
    return [
        *docstring(program.example_note()),
        f"from {module} import JOINT_NAMES, inverse_dynamics",
        "",
        *(f"{state} = [{program.numbers(x)}]" for state, x in program.example.items()),
        "",
        f"for name, tau in zip(JOINT_NAMES, inverse_dynamics(q, v, a){to_array}):",
        '    print(f"{name}: {tau:.3f}")',
    ]


def _opening(program: Program, use: list[str], library: str, array: str) -> list[str]:
    """All that precedes the functions. `array` is the library's function that makes a vector."""
    return [
        *docstring([*program.header(program.routines), *use]),
        f"import {library}",
        "",
        f"JOINTS = {program.size}",
        "JOINT_NAMES = (",
        *indented(f"{joint!a}," for joint in program.robot.joint_names),
        ")",
        f"INERTIAL_PARAMETERS = {array}([",
        *indented(f"{row}," for row in program.parameter_rows()),
        "])",
    ]


def docstring(lines: list[str]) -> list[str]:
    """A module's opening comment."""
    return ['"""', *lines, '"""', ""]


def casadi_files(program: Program) -> Files:
    """NAME_casadi.py and NAME_casadi_example.py, which may lie beside the NumPy module."""
    name = f"{program.name}_casadi"
    return {
        f"{name}.py": _casadi_module(program),
        f"{name}_example.py": example(program, name, ".full().ravel()"),
    }


def _casadi_module(program: Program) -> list[str]:
    lines = [*_opening(program, _CASADI_USE, "casadi as ca", "ca.DM"), "", *_FUNCTION.splitlines()]
    for routine in program.routines:
        function, shape = routine.function, (*routine.shape, 1, 1)[:2]
        lines += ["", "", f"@_function({routine.sizes}, {list(function.results)}, {shape})"]
        lines.append(f"def {function.name}({', '.join((*function.arguments, *function.results))}):")
        lines += indented([f'"""{function.summary}"""', *_CASADI.body(routine)])
    return lines
