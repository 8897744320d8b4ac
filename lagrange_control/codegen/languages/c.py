"""C99 with no allocation and no state, and C++11 with Eigen and templates on the scalar."""

import math

from lagrange_control.codegen.functions import PAYLOAD_SIZE, Routine
from lagrange_control.codegen.program import (
    Files,
    Program,
    Syntax,
    block_comment,
    c_string,
    indented,
)

_USE = [
    "",
    "Matrices are stored row by row. A result may overwrite an argument. Nothing is allocated",
    "and nothing is kept between calls, so any thread or interrupt handler may call these.",
]
_CPP = Syntax(
    comment="// {}",
    declaration="const Real ",
    angle="const Real s{k} = sin({angle}), c{k} = cos({angle});",
    entries=("{name}", "{name}({i})", "{name}({i}, {j})"),
    calls={
        "abs": "{x} < Real(0) ? Real(-{x}) : {x}",
        "sign": "{x} > Real(0) ? Real(1) : {x} < Real(0) ? Real(-1) : Real(0)",
        "saturate": "{x} > Real(1) ? Real(1) : {x} < Real(-1) ? Real(-1) : {x}",
    },
    constant="Real({})",
)
_TEMPLATES = [
    "/// Each function for any scalar, such as one for automatic differentiation. They have a",
    "/// namespace of their own, so that the plain ones can be passed around by name.",
]
_MOST_ON_THE_STACK = 16384  # entries: Eigen refuses a larger matrix of fixed size


def files(program: Program) -> Files:
    """NAME_dynamics.h, NAME_dynamics.c and NAME_example.c."""
    comment = block_comment([*program.header(program.routines), *_USE])
    return {
        f"{program.name}_dynamics.h": [*comment, "", *_header(program)],
        f"{program.name}_dynamics.c": [*comment, "", *_source(program)],
        f"{program.name}_example.c": _example(program),
    }


def _real(program: Program) -> str:
    return "float" if program.single else "double"


def _signature(program: Program, routine: Routine) -> str:
    real, function = _real(program), routine.function
    arguments = [f"const {real} {name}[{size}]" for name, size in routine.sizes.items()]
    if size := " * ".join(map(str, routine.shape)):
        arguments += [f"{real} {result}[{size}]" for result in function.results]
    returned = "void" if routine.shape else real
    return f"{returned} {program.name}_{function.name}({', '.join(arguments)})"


def _header(program: Program) -> list[str]:
    name, macro = program.name, program.name.upper()
    lines = [f"#ifndef {macro}_DYNAMICS_H", f"#define {macro}_DYNAMICS_H", ""]
    lines += ["#ifdef __cplusplus", 'extern "C" {', "#endif", ""]
    lines += [
        f"#define {macro}_JOINTS {program.size}",
        f"#define {macro}_PARAMETERS {len(program.parameters)}",
        "",
        f"extern const char *const {name}_joint_names[{macro}_JOINTS];",
        f"extern const {_real(program)} {name}_inertial_parameters[{macro}_PARAMETERS];",
    ]
    for routine in program.routines:
        lines += ["", f"/* {routine.function.summary} */", f"{_signature(program, routine)};"]
    return [*lines, "", "#ifdef __cplusplus", "}", "#endif", "", "#endif"]


def _source(program: Program) -> list[str]:
    name, macro, real = program.name, program.name.upper(), _real(program)
    sin, cos = ("sinf", "cosf") if program.single else ("sin", "cos")
    syntax = Syntax(
        comment="/* {} */",
        declaration=f"const {real} ",
        angle=f"const {real} s{{k}} = {sin}({{angle}}), c{{k}} = {cos}({{angle}});",
        entries=("{name}", "{name}[{i}]", "{name}[{flat}]"),
        calls={
            "abs": "{x} < 0 ? -{x} : {x}",
            "sign": "{x} > 0 ? 1 : {x} < 0 ? -1 : 0",
            "saturate": "{x} > 1 ? 1 : {x} < -1 ? -1 : {x}",
        },
    )
    lines = [f'#include "{name}_dynamics.h"', "", "#include <math.h>", ""]
    lines += [f"const char *const {name}_joint_names[{macro}_JOINTS] = {{"]
    lines += [*indented(f"{c_string(joint)}," for joint in program.robot.joint_names), "};", ""]
    lines += [f"const {real} {name}_inertial_parameters[{macro}_PARAMETERS] = {{"]
    lines += [*indented(f"{row}," for row in program.parameter_rows()), "};"]
    for routine in program.routines:
        results, size = routine.function.results, math.prod(routine.shape)
        prepare = _unused(routine)
        if not routine.shape:
            prepare.append(f"{real} {results[0]} = 0;")
        elif routine.listing.has_zeros:
            prepare += [f"for (int i = 0; i < {size}; i++) {each}[i] = 0;" for each in results]
        body = syntax.body(routine, *prepare) + ([] if routine.shape else [f"return {results[0]};"])
        lines += ["", _signature(program, routine), "{", *indented(body), "}"]
    return lines


def _example(program: Program) -> list[str]:
    name, real, joints = program.name, _real(program), f"{program.name.upper()}_JOINTS"
    run = f"cc -std=c99 -O2 {name}_example.c {name}_dynamics.c -lm && ./a.out"
    main = [
        f"const {real} {x}[{joints}] = {{{program.numbers(y)}}};"
        for x, y in program.example.items()
    ]
    main += [
        f"{real} tau[{joints}];",
        f"{name}_inverse_dynamics(q, v, a, tau);",
        f"for (int i = 0; i < {joints}; i++)",
        f'    printf("%s: %.3f\\n", {name}_joint_names[i], (double)tau[i]);',
    ]
    return _main(program, run, f"{name}_dynamics.h", main)


def _main(program: Program, run: str, included: str, body: list[str]) -> list[str]:
    includes = ["#include <stdio.h>", "", f'#include "{included}"']
    comment = block_comment([*program.example_note(), "", run])
    return [*comment, "", *includes, "", "int main(void)", "{", *indented(body), "}"]


def cpp_files(program: Program) -> Files:
    """NAME_dynamics.hpp and NAME_example.cpp."""
    return {
        f"{program.name}_dynamics.hpp": _cpp_header(program),
        f"{program.name}_example.cpp": _cpp_example(program),
    }


def _cpp_header(program: Program) -> list[str]:
    guard, count = f"{program.name.upper()}_DYNAMICS_HPP", len(program.parameters)
    columns = "PARAMETERS" if program.size * count <= _MOST_ON_THE_STACK else "Eigen::Dynamic"
    lines = [
        *block_comment(program.header(program.routines)),
        "",
        *(f"#ifndef {guard}", f"#define {guard}", ""),
        *("#include <cmath>", "#include <tuple>", "", "#include <Eigen/Core>", ""),
        f"namespace {program.name}_dynamics {{",
        "",
        f"constexpr int JOINTS = {program.size};",
        f"constexpr int PARAMETERS = {count};",
        "constexpr const char *JOINT_NAMES[JOINTS] = {",
        *indented(f"{c_string(joint)}," for joint in program.robot.joint_names),
        "};",
        "",
        f"using Scalar = {'float' if program.single else 'double'};",
        "using Vector = Eigen::Matrix<Scalar, JOINTS, 1>;",
        "using Matrix = Eigen::Matrix<Scalar, JOINTS, JOINTS>;",
        f"using Regressor = Eigen::Matrix<Scalar, JOINTS, {columns}>;",
        "using Parameters = Eigen::Matrix<Scalar, PARAMETERS, 1>;",
        f"using Payload = Eigen::Matrix<Scalar, {PAYLOAD_SIZE}, 1>;",
        "",
        "inline Parameters inertial_parameters()",
        "{",
        "    static const Scalar values[PARAMETERS] = {",
        *indented((f"{row}," for row in program.parameter_rows()), " " * 8),
        "    };",
        "    return Parameters::Map(values);",
        "}",
    ]
    lines += ["", *_TEMPLATES, "namespace generic {"]
    for routine in program.routines:
        lines += ["", *_template(routine)]
    lines += ["", "}  // namespace generic"]
    for routine in program.routines:
        lines += ["", *_plain(routine, program.size)]
    return [*lines, "", f"}}  // namespace {program.name}_dynamics", "", "#endif"]


def _matrix(routine: Routine, real: str) -> str:
    """The type of each result."""
    if not routine.shape:
        return real
    rows, columns, *_ = (*routine.shape, 1)
    fixed = rows * columns <= _MOST_ON_THE_STACK
    return f"Eigen::Matrix<{real}, {rows}, {columns if fixed else 'Eigen::Dynamic'}>"


def _returned(routine: Routine, matrix: str) -> str:
    count = len(routine.function.results)
    return matrix if count == 1 else f"std::tuple<{', '.join([matrix] * count)}>"


def _template(routine: Routine) -> list[str]:
    function, kind = routine.function, _matrix(routine, "Real")
    sizes = ", ".join(map(str, routine.shape))
    zero = f"{kind}::Zero({sizes})" if routine.shape else "Real(0)"
    prepare = _unused(routine)
    prepare += [f"{kind} {result} = {zero};" for result in function.results]
    results = ", ".join(function.results)
    body = ["using std::cos;", "using std::sin;"] if routine.listing.angles else []
    body += _CPP.body(routine, *prepare)
    body.append(f"return std::make_tuple({results});" if "," in results else f"return {results};")
    arguments = (f"const Eigen::Matrix<Real, {size}, 1> &{x}" for x, size in routine.sizes.items())
    return [
        f"/// {function.summary}",
        "template <typename Real>",
        _returned(routine, kind),
        f"{function.name}({', '.join(arguments)})",
        "{",
        *indented(body),
        "}",
    ]


def _plain(routine: Routine, joints: int) -> list[str]:
    function = routine.function
    names = {(joints,): "Vector", (joints, joints): "Matrix"}
    kind = names.get(routine.shape, _matrix(routine, "Scalar"))
    kind = "Regressor" if function.results == ("Y",) else kind
    typed = (f"const {'Payload' if x == 'payload' else 'Vector'} &{x}" for x in function.arguments)
    order = f" It returns {', '.join(function.results)}." if len(function.results) > 1 else ""
    return [
        f"/// {function.summary}{order}",
        f"inline {_returned(routine, kind)} {function.name}({', '.join(typed)})",
        "{",
        f"    return generic::{function.name}({', '.join(function.arguments)});",
        "}",
    ]


def _cpp_example(program: Program) -> list[str]:
    run = f"c++ -O2 $(pkg-config --cflags eigen3) {program.name}_example.cpp && ./a.out"
    main = [
        f"using namespace {program.name}_dynamics;",
        "Vector q, v, a;",
        *(f"{name} << {program.numbers(x)};" for name, x in program.example.items()),
        "const Vector tau = inverse_dynamics(q, v, a);",
        "for (int i = 0; i < JOINTS; i++)",
        '    printf("%s: %.3f\\n", JOINT_NAMES[i], static_cast<double>(tau(i)));',
    ]
    return _main(program, run, f"{program.name}_dynamics.hpp", main)


def _unused(routine: Routine) -> list[str]:
    """Against warnings: the arguments that this robot does not need, and unread sines."""
    read = {variable for statement in routine.listing.statements for variable in statement.reads}
    read |= {argument for _, argument, _ in routine.loads}
    halves = (f"{half}{angle.target}" for angle in routine.listing.angles for half in "sc")
    return [f"(void){x};" for x in (*routine.function.arguments, *halves) if x not in read]
