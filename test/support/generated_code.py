"""Compile and run generated code. Each runner takes {name: states (3, n)} and prints every result.

A line of output is `name function numbers...`, with matrices row by row.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lagrange_control.codegen.functions import FUNCTIONS
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import Program

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion"]
GCC = ["gcc", "-std=c99", "-O1", *WARNINGS, "-Wmissing-prototypes", "-Wvla", "-Werror"]
EIGEN = Path(os.environ.get("EIGEN3_INCLUDE_DIR", "/usr/include/eigen3"))
GXX = ["g++", "-std=c++11", "-trigraphs", *WARNINGS, "-Werror", "-isystem", str(EIGEN)]
JAVAC = [
    "javac",
    "-J-XX:TieredStopAtLevel=1",
    "-J-XX:+UseSerialGC",
    "--release",
    "8",
    "-Xlint:all,-options",
    "-Werror",
]
OCTAVE = ["octave", "--no-gui", "--norc", "--quiet", "--no-history"]
# Stop at any syntax that only Octave has.
AS_MATLAB = "warning('error', 'Octave:language-extension');"
CALLS = {name: ", ".join("qva"[: len(each.arguments)]) for name, each in FUNCTIONS.items()}


def generate(robot, language, folder, **options):
    """Write a robot's code, and return its Program."""
    program = Program(robot, **options)
    for name, lines in LANGUAGES[language](program).items():
        (folder / name).write_text("\n".join([*lines, ""]), encoding="ascii")
    return program


def run(folder, *command):
    """The output of a command, which must succeed."""
    if not str(command[0]).startswith("./") and not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    if command[0] == "g++" and not EIGEN.is_dir():
        pytest.skip("Eigen is not installed")
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[:3000]
    return done.stdout.decode()


def _list(values):
    return ", ".join(map(repr, values.tolist()))


def run_c(folder, programs, states):
    lines = ["#include <stdio.h>", *(f'#include "{p.name}_dynamics.h"' for p in programs)]
    lines.append("int main(void) {")
    for program in programs:
        real = "float" if program.single else "double"
        lines.append("{")
        for name, x in zip("qva", states[program.name], strict=True):
            lines.append(f"const {real} {name}[] = {{{program.numbers(x)}}};")
        lines.append(f"{real} y[{program.size * len(program.parameters)}];")
        for routine in program.routines:
            name, size = routine.function.name, "*".join(map(str, (1, *routine.shape)))
            call = f"{program.name}_{name}({CALLS[name]}"
            lines.append(
                f"for (int i = 0; i < {size}; i++) y[i] = 99;"
            )  # it must write every entry
            lines.append(f"{call}, y);" if routine.shape else f"y[0] = {call});")
            lines.append(f'printf("\\n{program.name} {name}");')
            lines.append(f'for (int i = 0; i < {size}; i++) printf(" %.17g", (double)y[i]);')
        lines.append(f'printf("\\n{program.name} inertial_parameters");')
        lines.append(f"for (int i = 0; i < {len(program.parameters)}; i++)")
        lines.append(f'printf(" %.17g", (double){program.name}_inertial_parameters[i]);\n}}')
    (folder / "main.c").write_text("\n".join([*lines, "return 0; }\n"]))
    run(folder, *GCC, "main.c", *(f"{p.name}_dynamics.c" for p in programs), "-lm")
    return run(folder, "./a.out")


def run_cpp(folder, programs, states):
    lines = ["#include <cstdio>", *(f'#include "{p.name}_dynamics.hpp"' for p in programs)]
    lines.append(r"""
        void show(const char *name, double y) { std::printf("\n%s %.17g", name, y); }
        void show(const char *name, float y) { show(name, double(y)); }
        template <class T> void show(const char *name, const T &y) {
            std::printf("\n%s", name);
            for (int i = 0; i < y.rows(); i++)
                for (int j = 0; j < y.cols(); j++) std::printf(" %.17g", double(y(i, j)));
        }
        int main() {""")
    for program in programs:
        lines.append(f"{{ using namespace {program.name}_dynamics; Vector q, v, a;")
        for name, x in zip("qva", states[program.name], strict=True):
            lines.append(f"{name} << {program.numbers(x)};")
        for name, call in (CALLS | {"inertial_parameters": ""}).items():
            lines.append(f'show("{program.name} {name}", {name}({call}));')
        lines.append("}")
    (folder / "main.cpp").write_text("\n".join([*lines, "}\n"]))
    run(folder, *GXX, "main.cpp")
    return run(folder, "./a.out")


def run_java(folder, programs, states):
    lines = [
        """public class Main {
        static void show(String name, Object y) {
            String text = java.util.Arrays.deepToString(new Object[] {y});
            System.out.println(name + text.replace('[', ' ').replace(']', ' ').replace(',', ' '));
        }
        public static void main(String[] arguments) { double[] q, v, a;"""
    ]
    for program in programs:
        for name, x in zip("qva", states[program.name], strict=True):
            lines.append(f"{name} = new double[] {{{_list(x)}}};")
        for name, call in (CALLS | {"inertial_parameters": ""}).items():
            method = name[0] + name.title().replace("_", "")[1:]
            owner = f"{program.name.capitalize()}Dynamics"
            lines.append(f'show("{program.name} {name}", {owner}.{method}({call}));')
    (folder / "Main.java").write_text("\n".join([*lines, "}}\n"]))
    run(folder, *JAVAC, *(path.name for path in folder.glob("*.java")))
    return run(folder, "java", "Main")


def run_matlab(folder, programs, states):
    lines = ["assert(true, 'load it');", AS_MATLAB]  # Octave's own assert is not MATLAB
    for program in programs:
        for name, x in zip("qva", states[program.name], strict=True):
            lines.append(f"{name} = [{_list(x)}]';")
        for name, call in (CALLS | {"inertial_parameters": ""}).items():
            lines.append(f"fprintf('\\n{program.name} {name}');")
            lines.append(f"fprintf(' %.17g', {program.name}_{name}({call})');")
    (folder / "main.m").write_text("\n".join([*lines, "warning('off', 'all');"]))
    return run(folder, *OCTAVE, "main.m")


def run_python(folder, programs, states):
    lines = ["import sys, numpy"]
    for program in programs:
        lines.append(f"import {program.name}_dynamics as m")
        lines.append(f"q, v, a = {states[program.name].tolist()}")
        lines += [f"print('{program.name} {f}', *m.{f}({x}).flat)" for f, x in CALLS.items()]
        lines.append(f"print('{program.name} inertial_parameters', *m.INERTIAL_PARAMETERS)")
    lines.append("assert not {'sympy', 'pinocchio', 'lagrange_control'} & set(sys.modules)")
    return run(folder, sys.executable, "-W", "error", "-c", "\n".join(lines))


RUNNERS = {"c": run_c, "cpp": run_cpp, "java": run_java, "matlab": run_matlab, "python": run_python}


def run_example(folder, language, name):
    """What the example beside the code prints."""
    if language == "c":
        run(folder, *GCC, f"{name}_example.c", f"{name}_dynamics.c", "-lm")
    elif language == "cpp":
        run(folder, *GXX, f"{name}_example.cpp")
    elif language == "java":
        run(folder, *JAVAC, *(path.name for path in folder.glob("*.java")))
        utf8 = ["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]
        return run(folder, "java", *utf8, next(folder.glob("*Example.java")).stem)
    elif language == "matlab":
        return run(folder, *OCTAVE, f"{name}_example.m")
    else:
        return run(folder, sys.executable, "-X", "utf8", "-W", "error", f"{name}_example.py")
    return run(folder, "./a.out")
