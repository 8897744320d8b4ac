"""C++11: one header, with Eigen's types, and templates on the scalar."""

from lagrange_control.codegen.comments import example_note, header
from lagrange_control.codegen.languages.syntax import (
    Files,
    Syntax,
    block_comment,
    c_string,
    indented,
    unused,
)
from lagrange_control.codegen.program import Program
from lagrange_control.codegen.routine import PAYLOAD_SIZE, Routine

_SYNTAX = Syntax(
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
    """NAME_dynamics.hpp and NAME_example.cpp."""
    return {
        f"{program.name}_dynamics.hpp": _header(program),
        f"{program.name}_example.cpp": _example(program),
    }


def _header(program: Program) -> list[str]:
    guard, count = f"{program.name.upper()}_DYNAMICS_HPP", len(program.parameters)
    columns = "PARAMETERS" if program.size * count <= _MOST_ON_THE_STACK else "Eigen::Dynamic"
    lines = [
        *block_comment(header(program, program.routines)),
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
        *(
            [f"using Payload = Eigen::Matrix<Scalar, {PAYLOAD_SIZE}, 1>;"]
            if program.payload
            else []
        ),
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
    prepare = [f"(void){each};" for each in [*unused(routine), *routine.listing.unused_trig]]
    prepare += [f"{kind} {result} = {zero};" for result in function.results]
    results = ", ".join(function.results)
    body = ["using std::cos;", "using std::sin;"] if routine.listing.angles else []
    body += _SYNTAX.body(routine, *prepare)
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


def _example(program: Program) -> list[str]:
    run = f"c++ -O2 $(pkg-config --cflags eigen3) {program.name}_example.cpp && ./a.out"
    return [
        *block_comment([*example_note(program), "", run]),
        "",
        "#include <cstdio>",
        "",
        f'#include "{program.name}_dynamics.hpp"',
        "",
        "int main()",
        "{",
        f"    using namespace {program.name}_dynamics;",
        "    Vector q, v, a;",
        *(f"    {name} << {program.numbers(x)};" for name, x in program.example.states.items()),
        "",
        "    const Vector tau = inverse_dynamics(q, v, a);",
        "    for (int i = 0; i < JOINTS; i++)",
        '        std::printf("%s: %.3f\\n", JOINT_NAMES[i], static_cast<double>(tau(i)));',
        "}",
    ]
