"""C99: a header and a source file, with no allocation and no state."""

import math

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
from lagrange_control.codegen.routine import Routine

_USE = [
    "",
    "Matrices are stored row by row. A result may overwrite an argument. Nothing is allocated",
    "and nothing is kept between calls, so any thread or interrupt handler may call these.",
]


def files(program: Program) -> Files:
    """NAME_dynamics.h, NAME_dynamics.c and NAME_example.c."""
    comment = block_comment([*header(program, program.routines), *_USE])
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
        prepare = [f"(void){each};" for each in [*unused(routine), *routine.listing.unused_trig]]
        if not routine.shape:
            prepare.append(f"{real} {results[0]} = 0;")
        elif routine.listing.has_zeros:
            prepare += [f"for (int i = 0; i < {size}; i++) {each}[i] = 0;" for each in results]
        body = syntax.body(routine, *prepare) + ([] if routine.shape else [f"return {results[0]};"])
        lines += ["", _signature(program, routine), "{", *indented(body), "}"]
    return lines


def _example(program: Program) -> list[str]:
    name, joints, example = program.name, f"{program.name.upper()}_JOINTS", program.example
    run = f"cc -std=c99 -O2 {name}_example.c {name}_dynamics.c -lm && ./a.out"
    return [
        *block_comment([*example_note(program), "", run]),
        "",
        "#include <stdio.h>",
        "",
        f'#include "{name}_dynamics.h"',
        "",
        "int main(void)",
        "{",
        *(
            f"    const {_real(program)} {state}[{joints}] = {{{program.numbers(values)}}};"
            for state, values in example.states.items()
        ),
        f"    {_real(program)} tau[{joints}];",
        "",
        f"    {name}_inverse_dynamics(q, v, a, tau);",
        f"    for (int i = 0; i < {joints}; i++)",
        f'        printf("%s: %.3f\\n", {name}_joint_names[i], (double)tau[i]);',
        "    return 0;",
        "}",
    ]
