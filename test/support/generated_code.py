"""Compile and run generated code.

Each runner takes {name: {argument: numbers}}, and prints every result.
A line of output is `name function numbers...`, with matrices row by row.
"""

import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


def generate(robot, language, folder, **options):
    """Write a robot's code, and return its Program."""
    return write(Program(robot, **options), language, folder)


def write(program, language, folder):
    """Write a Program's files, and return it."""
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


def _arguments(routine):
    """The runners' variables: q, v and a also stand for torques and loads."""
    return ", ".join({"tau": "a", "load": "a"}.get(x, x) for x in routine.function.arguments)


def run_c(folder, programs, states):
    lines = ["#include <stdio.h>", *(f'#include "{p.name}_dynamics.h"' for p in programs)]
    lines.append("int main(void) {")
    for program in programs:
        real = "float" if program.single else "double"
        lines.append("{")
        for name, x in states[program.name].items():
            lines.append(f"const {real} {name}[] = {{{program.numbers(x)}}}; (void){name};")
        lines.append(f"{real} y[{16 + program.size * len(program.parameters)}];")
        for routine in program.routines:
            name, size = routine.function.name, math.prod(routine.shape)
            call = f"{program.name}_{name}({_arguments(routine)}"
            starts = range(0, size * len(routine.function.results), size)
            each = f"for (int i = 0; i < {starts.stop}; i++)"
            lines.append(f"{each} y[i] = 99;")  # it must write every entry
            results = "".join(f", y + {start}" for start in starts)
            lines.append(f"{call}{results});" if routine.shape else f"y[0] = {call});")
            lines.append(f'printf("\\n{program.name} {name}");')
            lines.append(f'{each} printf(" %.17g", (double)y[i]);')
        lines.append(f'printf("\\n{program.name} inertial_parameters");')
        lines.append(f"for (int i = 0; i < {len(program.parameters)}; i++)")
        lines.append(f'printf(" %.17g", (double){program.name}_inertial_parameters[i]);\n}}')
    (folder / "main.c").write_text("\n".join([*lines, "return 0; }\n"]))
    run(folder, *GCC, "-O0", "main.c", *(f"{p.name}_dynamics.c" for p in programs), "-lm")
    return run(folder, "./a.out")


def run_cpp(folder, programs, states):
    lines = ["#include <cstdio>", *(f'#include "{p.name}_dynamics.hpp"' for p in programs)]
    lines.append(r"""
        void show(double y) { std::printf(" %.17g", y); }
        void show(float y) { show(double(y)); }
        template <class T> void show(const T &y) {
            for (int i = 0; i < y.rows(); i++)
                for (int j = 0; j < y.cols(); j++) show(y(i, j));
        }
        template <class T> void show(const std::tuple<T, T, T> &y) {
            show(std::get<0>(y)); show(std::get<1>(y)); show(std::get<2>(y));
        }
        int main() {""")
    for program in programs:
        lines.append(f"{{ using namespace {program.name}_dynamics;")
        for name, x in states[program.name].items():
            lines.append(f"const Scalar {name}_[] = {{{program.numbers(x)}}};")
            lines.append(f"const Eigen::Matrix<Scalar, {len(x)}, 1> {name}({name}_);")
        for name, call in _calls(program).items():
            lines.append(f'std::printf("\\n{program.name} {name}"); show({name}({call}));')
        lines.append("}")
    (folder / "main.cpp").write_text("\n".join([*lines, "}\n"]))
    run(folder, *GXX, "main.cpp")
    return run(folder, "./a.out")


def _calls(program):
    calls = {routine.function.name: _arguments(routine) for routine in program.routines}
    return calls | {"inertial_parameters": ""}


def run_java(folder, programs, states):
    lines = [
        """public class Main {
        static void show(String name, Object y) {
            String text = java.util.Arrays.deepToString(new Object[] {y});
            System.out.println(name + text.replace('[', ' ').replace(']', ' ').replace(',', ' '));
        }
        public static void main(String[] arguments) { double[] q, v, a, payload;"""
    ]
    for program in programs:
        for name, x in states[program.name].items():
            lines.append(f"{name} = new double[] {{{_list(x)}}};")
        for name, call in _calls(program).items():
            method = re.sub("_(.)", lambda letter: letter[1].upper(), name)
            owner = f"{program.name.capitalize()}Dynamics"
            lines.append(f'show("{program.name} {name}", {owner}.{method}({call}));')
    (folder / "Main.java").write_text("\n".join([*lines, "}}\n"]))
    run(folder, *JAVAC, *(path.name for path in folder.glob("*.java")))
    return run(folder, "java", "Main")


def run_matlab(folder, programs, states):
    lines = ["assert(true, 'load it');", AS_MATLAB]  # Octave's own assert is not MATLAB
    for program in programs:
        for name, x in states[program.name].items():
            lines.append(f"{name} = [{_list(x)}]';")
        for name, call in _calls(program).items():
            results = ["y1", "y2", "y3"] if "derivatives" in name else ["y1"]
            lines.append(f"[{', '.join(results)}] = {program.name}_{name}({call});")
            lines.append(f"fprintf('\\n{program.name} {name}');")
            lines += [f"fprintf(' %.17g', {result}');" for result in results]
    (folder / "main.m").write_text("\n".join([*lines, "warning('off', 'all');"]))
    return run(folder, *OCTAVE, "main.m")


def run_python(folder, programs, states, module="dynamics"):
    lines = ["import sys, numpy"]
    for program in programs:
        lines.append(f"import {program.name}_{module} as m")
        lines += [f"{name} = [{_list(x)}]" for name, x in states[program.name].items()]
        for name, call in _calls(program).items():
            y = f"m.{name}({call})" if call else "m.INERTIAL_PARAMETERS"
            if module == "casadi":
                y = f"[x.full() for x in {y}]" if "derivatives" in name else f"{y}.full()"
            lines.append(f"print('{program.name} {name}', *numpy.ravel({y}))")
    lines.append("assert not {'sympy', 'pinocchio', 'lagrange_control'} & set(sys.modules)")
    return run(folder, sys.executable, "-W", "error", "-c", "\n".join(lines))


def run_casadi(folder, programs, states):
    pytest.importorskip("casadi")
    return run_python(folder, programs, states, "casadi")


RUNNERS = {"c": run_c, "cpp": run_cpp, "java": run_java, "matlab": run_matlab}
RUNNERS |= {"python": run_python, "casadi": run_casadi}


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
        if language == "casadi":
            pytest.importorskip("casadi")
            name += "_casadi"
        return run(folder, sys.executable, "-X", "utf8", "-W", "error", f"{name}_example.py")
    return run(folder, "./a.out")
