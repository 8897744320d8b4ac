"""Java 8: one class of static methods.

A method may hold 65,535 bytes of bytecode, and HotSpot only interprets one of more than 8,000. So
a long routine is cut into parts below that, which hand values on through an array.
"""

import re

from lagrange_control.codegen.functions import Routine
from lagrange_control.codegen.graph import Statement
from lagrange_control.codegen.program import Files, Program, Syntax, block_comment, indented

_SYNTAX = Syntax(
    comment="// {}",
    declaration="final double ",
    angle="final double s{k} = Math.sin({angle}), c{k} = Math.cos({angle});",
    entries=("{name}[0]", "{name}[{i}]", "{name}[{i}][{j}]"),
    calls={
        "abs": "Math.abs({x})",
        "sign": "Math.signum({x})",
        "saturate": "Math.max(-1.0, Math.min({x}, 1.0))",
    },
)
# Bytes of bytecode, at most: a method, an operand with its sign and operator, and a move between
# a variable and an array.
_METHOD, _OPERAND, _MOVE = 7500, 6, 10
_JOINT = 70  # reading q, v and a, and taking a sine and a cosine


def files(program: Program) -> Files:
    """NameDynamics.java and NameExample.java."""
    name = "".join(word.capitalize() for word in program.name.split("_"))
    return {
        f"{name}Dynamics.java": _dynamics(program, name),
        f"{name}Example.java": _example(program, name),
    }


def _dynamics(program: Program, name: str) -> list[str]:
    members = [
        f"public static final int JOINTS = {program.size};",
        f"public static final int PARAMETERS = {len(program.parameters)};",
        "",
        f"private {name}Dynamics() {{}}",
        "",
        *_constants("String[] jointNames", [_string(joint) for joint in program.robot.joint_names]),
        "",
        *_constants("double[] inertialParameters", program.parameter_rows()),
    ]
    for routine in program.routines:
        members += _methods(routine, program.size)
    members += [
        "",
        "private static void check(double[] state, int size, String name) {",
        "    if (state.length != size) {",
        "        throw new IllegalArgumentException(",
        '            name + " must have " + size + " entries, not " + state.length);',
        "    }",
        "}",
    ]
    comment = block_comment(program.header(program.routines))
    return [*comment, f"public final class {name}Dynamics {{", *indented(members), "}"]


def _constants(method: str, rows: list[str]) -> list[str]:
    return [
        f"public static {method}() {{",
        f"    return new {method.split()[0]} {{",
        *indented((f"{row}," for row in rows), " " * 8),
        "    };",
        "}",
    ]


def _methods(routine: Routine, joints: int) -> list[str]:
    """The public method, which holds the first part, and then a private one for each other."""
    function, results = routine.function, routine.function.results
    name = re.sub("_(.)", lambda letter: letter[1].upper(), function.name)
    array = "double" + "[]" * max(len(routine.shape), 1)
    opening = [variable for variable, *_ in routine.loads]
    opening += [f"{half}{k}" for k, *_ in routine.listing.angles for half in "sc"]
    parts = _parts(routine.listing.statements, joints * _JOINT + len(opening) * _MOVE)
    made = [[s.target for s in part if isinstance(s.target, str)] for part in parts]
    made[0] += opening
    needed = [
        sorted({variable for s in part for variable in s.reads}.difference(own))
        for part, own in zip(parts, made, strict=True)
    ]
    slots = {variable: k for k, variable in enumerate(sorted(set().union(*needed)))}
    bodies = [
        [
            *(f"final double {variable} = work[{slots[variable]}];" for variable in loads),
            *_SYNTAX.assignments(routine, part),
            *(f"work[{slots[variable]}] = {variable};" for variable in own if variable in slots),
        ]
        for part, loads, own in zip(parts, needed, made, strict=True)
    ]
    sizes = "".join(f"[{size}]" for size in routine.shape or (1,))
    first = [f'check({x}, {size}, "{x}");' for x, size in routine.sizes.items()]
    first += _SYNTAX.opening(routine)
    first += [f"final {array} {result} = new double{sizes};" for result in results]
    first += [f"final double[] work = new double[{len(slots)}];"] if len(parts) > 1 else []
    result, summary = ", ".join(results), function.summary
    first += [*bodies[0], *(f"{name}{k}(work, {result});" for k in range(1, len(parts)))]
    returned = array if routine.shape else "double"
    if len(results) > 1:
        returned, summary = f"{array}[]", f"{summary} It returns {result}."
        result = f"new {returned} {{{result}}}"
    first.append(f"return {result};" if routine.shape else f"return {result}[0];")
    arguments = ", ".join(f"double[] {argument}" for argument in function.arguments)
    lines = ["", f"/** {summary} */", f"public static {returned} {name}({arguments}) {{"]
    lines += [*indented(first), "}"]
    filled = ", ".join(f"{array} {each}" for each in results)
    for k, body in enumerate(bodies[1:], 1):
        lines += ["", f"private static void {name}{k}(double[] work, {filled}) {{"]
        lines += [*indented(body), "}"]
    return lines


def _parts(statements: list[Statement], opening: int) -> list[list[Statement]]:
    parts: list[list[Statement]] = [[]]
    size, known = opening + len(statements) // 10, set[str | int]()  # and the calls of the parts
    for statement in statements:
        operands = 1 + len(re.findall("[-+*/]", _SYNTAX.expression(statement.expression)))
        work, reads = operands * _OPERAND + 4 + _MOVE, set(statement.reads)
        if size + work + len(reads - known) * _MOVE > _METHOD:
            parts.append([])
            size, known = 0, set()
        size += work + len(reads - known) * _MOVE
        known |= {*reads, statement.target}
        parts[-1].append(statement)
    return parts


def _string(text: str) -> str:
    r"""A literal. Java expands \u escapes before it reads the code, so ASCII gets octal ones."""

    def escape(match: re.Match[str]) -> str:
        if match[0].isascii():
            return f"\\{ord(match[0]):03o}"
        return "".join(f"\\u{unit}" for unit in match[0].encode("utf-16-be").hex(" ", 2).split())

    return '"' + re.sub(r"[^\w ./:-]", escape, text, flags=re.ASCII) + '"'


def _example(program: Program, name: str) -> list[str]:
    run = f"javac {name}Example.java {name}Dynamics.java && java {name}Example"
    main = [f"double[] {s} = {{{program.numbers(x)}}};" for s, x in program.example.items()]
    main += [
        "",
        f"double[] tau = {name}Dynamics.inverseDynamics(q, v, a);",
        f"String[] names = {name}Dynamics.jointNames();",
        "for (int i = 0; i < tau.length; i++) {",
        '    System.out.printf(java.util.Locale.ROOT, "%s: %.3f%n", names[i], tau[i]);',
        "}",
    ]
    return [
        *block_comment([*program.example_note(), "", run]),
        f"public final class {name}Example {{",
        "    public static void main(String[] arguments) {",
        *indented(main, " " * 8),
        "    }",
        "}",
    ]
