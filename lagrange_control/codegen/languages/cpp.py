"""C++11: one header, with Eigen's types."""

from lagrange_control.codegen.functions import Routine
from lagrange_control.codegen.languages.syntax import (
    Files,
    Syntax,
    block_comment,
    c_string,
    indented,
    unused,
)
from lagrange_control.codegen.program import Program

_SYNTAX = Syntax(
    comment="// {}",
    declaration="const Scalar ",
    angle="const Scalar s{k} = std::sin({angle}), c{k} = std::cos({angle});",
    entries=("{name}", "{name}({i})", "{name}({i}, {j})"),
)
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
        *block_comment(program.header(program.routines)),
        "",
        *(f"#ifndef {guard}", f"#define {guard}", ""),
        *("#include <cmath>", "", "#include <Eigen/Core>", ""),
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
        "",
        "inline Parameters inertial_parameters()",
        "{",
        "    static const Scalar values[PARAMETERS] = {",
        *indented((f"{row}," for row in program.parameter_rows()), " " * 8),
        "    };",
        "    return Parameters::Map(values);",
        "}",
    ]
    for routine in program.routines:
        lines += ["", *_function(routine)]
    return [*lines, "", f"}}  // namespace {program.name}_dynamics", "", "#endif"]


def _function(routine: Routine) -> list[str]:
    function, result = routine.function, routine.function.result
    kind = "Regressor" if result == "Y" else ("Scalar", "Vector", "Matrix")[len(routine.shape)]
    prepare = [f"(void){each};" for each in [*unused(routine), *routine.listing.unused_halves]]
    if not routine.shape:
        prepare.append(f"{kind} {result} = 0;")
    elif result == "Y":
        prepare.append(f"{kind} {result} = {kind}::Zero(JOINTS, PARAMETERS);")
    else:
        prepare.append(f"{kind} {result} = {kind}::Zero();")
    arguments = ", ".join(f"const Vector &{name}" for name in function.arguments)
    return [
        f"/// {function.summary}",
        f"inline {kind} {function.name}({arguments})",
        "{",
        *indented([*_SYNTAX.body(routine, *prepare), f"return {result};"]),
        "}",
    ]


def _example(program: Program) -> list[str]:
    run = f"c++ -O2 $(pkg-config --cflags eigen3) {program.name}_example.cpp && ./a.out"
    return [
        *block_comment([*program.example_note(), "", run]),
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
