"""Write a robot's M, C, g, inverse and forward dynamics, regressor and energies as source code."""

import argparse
import warnings
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lagrange_control.cli import options
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import MARK, Program, operation_table
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.dynamics.singularity import singular_joints, singular_message
from lagrange_control.errors import InputError, LagrangeWarning
from lagrange_control.files import read_bytes, replacing


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("--language", type=str.lower, choices=LANGUAGES, default="c", help="(default: c)")
    add("--float", action="store_true", help="single precision, for c and cpp")
    add("--name", help="the prefix of files and functions (default: the robot's name)")
    options.add_output(parser, "the folder to write to", default=".")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.float and arguments.language not in ("c", "cpp"):
        raise InputError(f"--float is for c and cpp. The {arguments.language} code uses doubles.")
    robot = options.robot_from(arguments)
    program = Program(robot, name=arguments.name, single=arguments.float)
    matrices = [program.evaluate("mass_matrix", q) for q in sample_positions(robot, 8)]
    if singular := singular_joints(np.array(matrices), robot.joint_names):
        program.forward = False
        message = f"Forward dynamics is left out. {singular_message(singular, robot)}"
        warnings.warn(message, LagrangeWarning, stacklevel=1)
    folder = arguments.output.expanduser()
    files = {folder / name: lines for name, lines in LANGUAGES[arguments.language](program).items()}
    _write(files)
    if arguments.json:
        operations = {routine.function.name: routine.counts for routine in program.routines}
        options.print_json(
            {"files": list(files), "joints": robot.joint_names, "operations": operations}
        )
    else:
        print(*operation_table(program.routines), "", *(f"Wrote {x}" for x in files), sep="\n")
    return 0


def _write(files: dict[Path, list[str]]) -> None:
    """Replace nothing until every file is written, and never a file of the user's own."""
    with ExitStack() as stack:
        for path, lines in files.items():
            scratch = stack.enter_context(replacing(path))
            if path.exists() and MARK.encode() not in read_bytes(path, most=100_000_000):
                raise InputError(
                    f"{path} was not generated, and is not overwritten. "
                    "Choose another --output or --name."
                )
            scratch.write_bytes("\n".join([*lines, ""]).encode("ascii"))
