"""CasADi: one Python module of `casadi.Function`s, whose zeros are structural."""

from lagrange_control.codegen.comments import header
from lagrange_control.codegen.languages.python import constants, docstring, example
from lagrange_control.codegen.languages.syntax import Files, Syntax, indented
from lagrange_control.codegen.program import Program
from lagrange_control.codegen.routine import Routine

_SYNTAX = Syntax(
    comment="# {}",
    declaration="",
    angle="s{k}, c{k} = ca.sin({angle}), ca.cos({angle})",
    entries=("{name}[0]", "{name}[{i}]", "{name}[{i}, {j}]"),
    calls={
        "abs": "ca.fabs({x})",
        "sign": "ca.sign({x})",
        "saturate": "ca.fmax(-1.0, ca.fmin({x}, 1.0))",
    },
    end="",
)
_USE = ["", "Each function is a casadi.Function of columns. Call it with numbers, SX or MX."]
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
    """NAME_casadi.py and NAME_casadi_example.py, which may lie beside the NumPy module."""
    name = f"{program.name}_casadi"
    return {
        f"{name}.py": _module(program),
        f"{name}_example.py": example(program, name, ".full().ravel()"),
    }


def _module(program: Program) -> list[str]:
    lines = [
        *docstring([*header(program, program.routines), *_USE]),
        "import casadi as ca",
        "",
        *constants(program, "ca.DM"),
        "",
        *_FUNCTION.splitlines(),
    ]
    for routine in program.routines:
        lines += ["", "", *_function(routine)]
    return lines


def _function(routine: Routine) -> list[str]:
    function = routine.function
    return [
        f"@_function({routine.sizes}, {list(function.results)}, {(*routine.shape, 1, 1)[:2]})",
        f"def {function.name}({', '.join((*function.arguments, *function.results))}):",
        *indented([f'"""{function.summary}"""', *_SYNTAX.body(routine)]),
    ]
