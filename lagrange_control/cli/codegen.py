"""Write a robot's M, C, g, inverse and forward dynamics, regressor and energies as source code.

By choice it adds derivatives, friction, links' kinematics, and a payload given at run time. For
ros2_control, it writes a whole controller package.
"""

import argparse
from collections.abc import Container
from pathlib import Path

import numpy as np

from lagrange_control.cli import options
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import Program, operation_table
from lagrange_control.dynamics.sampling import sample_positions, singular_joints, singular_message
from lagrange_control.errors import InputError, warn
from lagrange_control.files import is_users_own, read_bytes, write_all, writing
from lagrange_control.symbolic.names import MARK

_PLUGIN = "ros2_control"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add(
        "--language",
        type=str.lower,
        choices=[*LANGUAGES, _PLUGIN],
        default="c",
        help="(default: c)",
    )
    add("--float", action="store_true", help="single precision, for c and cpp")
    add("--name", help="the prefix of files and functions (default: the robot's name)")
    add("--derivatives", action="store_true", help="add those of inverse and forward dynamics")
    add("--friction", action="store_true", help="add friction(v) and friction_with_load(v, load)")
    add(
        "--link",
        action="append",
        default=[],
        help="add this link's pose, Jacobian and bias acceleration (may be repeated)",
    )
    add(
        "--payload",
        nargs="?",
        const="",
        metavar="LINK",
        help="add a form of the dynamics that takes a payload on this link (default: the tip)",
    )
    options.add_output(parser, "the folder to write to", default=".")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.float and arguments.language not in ("c", "cpp"):
        raise InputError(f"--float is for c and cpp. The {arguments.language} code uses doubles.")
    if arguments.language == _PLUGIN:
        return _write_plugin(arguments)
    robot = options.robot_from(arguments)
    program = Program(
        robot,
        name=arguments.name,
        single=arguments.float,
        derivatives=arguments.derivatives,
        friction=arguments.friction,
        links=arguments.link,
        payload=robot.tip if arguments.payload == "" else arguments.payload,
    )
    matrices = [program.evaluate("mass_matrix", q) for q in sample_positions(robot, 8)]
    if singular := singular_joints(np.array(matrices), robot.joint_names):
        program.forward = False
        warn(f"Forward dynamics is left out. {singular_message(singular, robot)}")
    folder = arguments.output.expanduser()
    files = {folder / name: lines for name, lines in LANGUAGES[arguments.language](program).items()}
    _write(files)
    if arguments.language == "matlab" and (stale := _left_over(folder, program.name, files)):
        message = f"{', '.join(stale)}: left from an earlier run, and perhaps of another model."
        warn(f"{message} Delete them, or ask for them again.")
    if arguments.json:
        operations = {routine.function.name: routine.counts for routine in program.routines}
        options.print_json(
            {"files": list(files), "joints": robot.joint_names, "operations": operations}
        )
    else:
        print(*operation_table(program.routines), "", *(f"Wrote {x}" for x in files), sep="\n")
    return 0


def _write_plugin(arguments: argparse.Namespace) -> int:
    from lagrange_control.plugin.package import package_files  # only this needs Pinocchio

    extras = arguments.derivatives or arguments.friction or arguments.link
    if extras or arguments.payload is not None:
        raise InputError(
            f"--derivatives, --friction, --link and --payload are not for {_PLUGIN}. The plugin "
            "takes its friction and its payload from the settings."
        )
    robot, folder = options.robot_from(arguments), arguments.output.expanduser()
    package = package_files(robot, options.settings_from(arguments), arguments.name)
    files = {folder / name: lines for name, lines in package.items()}
    config = next(path for path in files if path.suffix == ".yaml")
    if is_users_own(config):  # it is there to be edited, and launch files know it by its name
        files[fresh := config.with_suffix(".new.yaml")] = files.pop(config)
        warn(f"{config} was edited, and is kept. Carry over what has changed in {fresh.name}.")
    _write(files)
    if arguments.json:
        options.print_json({"files": list(files), "joints": robot.joint_names})
    else:
        print(f"Wrote the package {folder / Path(min(package)).parts[0]}. Build it with colcon.")
    return 0


def _left_over(folder: Path, name: str, written: Container[Path]) -> list[str]:
    """MATLAB has a file for each function, so one that was not asked for again stays callable."""
    optional = "*_derivatives *_with_payload friction* pose_* jacobian_* bias_acceleration_*"
    paths = {path for each in optional.split() for path in folder.glob(f"{name}_{each}.m")}
    return sorted(path.name for path in paths if path not in written and _is_generated(path))


def _is_generated(path: Path) -> bool:
    return MARK.encode() in read_bytes(path, most=100_000_000)


def _write(files: dict[Path, list[str]]) -> None:
    """Replace nothing until every file is written. One that was edited gets a numbered name."""
    for path in files:
        if path.exists() and not _is_generated(path):
            raise InputError(
                f"{path} is not from `lagrange codegen`, and is not overwritten. "
                "Choose another --output or --name."
            )
    with writing(list(files)):
        write_all({path: "\n".join([*lines, ""]) for path, lines in files.items()})
