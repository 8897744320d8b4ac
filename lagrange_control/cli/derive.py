"""Give a robot's equations of motion, M(q) a + C(q, v) v + g(q) + friction(v) = τ, in closed form.

They are printed as text, or written as LaTeX, Wolfram Language, JSON or MATLAB functions.
"""

import argparse

from lagrange_control.cli.options import add_json, add_output, add_robot, robot_from
from lagrange_control.errors import InputError
from lagrange_control.files import check_outputs, write_all, writing
from lagrange_control.symbolic.derive import derive
from lagrange_control.symbolic.formats.output import FORMATS, chosen_format, contents, render


def configure(parser: argparse.ArgumentParser) -> None:
    add_robot(parser)
    add = parser.add_argument
    add(
        "--symbolic",
        "--symbolic-parameters",
        action="store_true",
        help="keep masses, lengths, inertias and gravity as symbols (always so for matlab)",
    )
    add("--steps", action="store_true", help="show the Jacobians, energies and Christoffel symbols")
    add(
        "--round-angles",
        action="store_true",
        help="take 1.5708 for π/2 and 3.14 for π, and list each change to the model",
    )
    add("--format", choices=FORMATS, help="default: as the suffix of --output says, else text")
    add("--digits", type=int, default=6, metavar="N", help="of text and LaTeX (default: 6)")
    add_output(parser, "a .txt, .tex, .wl or .json file, or a folder for matlab")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.json and arguments.format not in (None, "json"):
        raise InputError(f"Choose either --json or --format {arguments.format}.")
    output, format = arguments.output, "json" if arguments.json else arguments.format
    format = chosen_format(output, format) if output else format or "text"
    if format == "matlab" and not output:
        raise InputError("MATLAB needs a file for each function: give a folder with --output.")
    robot = robot_from(arguments)
    if output and format != "matlab":  # whose files are known only afterwards
        check_outputs([output], [*robot.files, arguments.config])
    equations = derive(
        robot,
        symbolic_parameters=arguments.symbolic or format == "matlab",
        round_angles=arguments.round_angles,
    )
    options = {"steps": arguments.steps, "digits": arguments.digits}
    if output:
        files = contents(equations, output, format, **options)
        check_outputs(files)
        with writing(list(files)):
            write_all(files)
        print(*(f"Wrote {path}" for path in files), sep="\n")
    else:
        print(render(equations, format, **options), end="")
    return 0
