"""Give each joint's torque, speed and power against its limits, and the largest payload.

With a trajectory they are those of that motion, and without one the worst over the workspace.
The exit status is 1 if a joint passes a limit.
"""

import argparse
from dataclasses import fields
from pathlib import Path

from lagrange_control.cli import options
from lagrange_control.control.arm import loaded_robot
from lagrange_control.dynamics.model import Model
from lagrange_control.files import check_outputs, writing
from lagrange_control.logs.load import load_log
from lagrange_control.motion.size import SizeOptions, size
from lagrange_control.settings.catalog import all_settings
from lagrange_control.trajectory.trajectory import Trajectory

_ROUNDING = 1.001


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    parser.add_argument("trajectory", nargs="?", type=Path, metavar="TRAJECTORY", help="a CSV file")
    options.add_group(parser, SizeOptions)
    options.add_output(parser, "the torque–speed plot", default="size.png")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.report.motions import sizing_text
    from lagrange_control.report.plots import plot

    given, robot = options.settings_from(arguments), options.robot_from(arguments)
    check_outputs([arguments.output], [*robot.files, arguments.config, arguments.trajectory])
    chosen = SizeOptions.pick(given) | options.group_values(arguments, SizeOptions)
    settings = all_settings({**given, "payload_mass": 0})  # `size` adds the payload itself
    robot = loaded_robot(robot, settings)
    motion = Trajectory.from_log(load_log(arguments.trajectory)) if arguments.trajectory else None
    sizing = size(Model(robot, backend=settings.backend), motion, **chosen)
    with writing([arguments.output]):
        plot(sizing, arguments.output, robot=robot)

    shares = sizing.peak_torque / sizing.effort_limit, sizing.peak_speed / sizing.velocity_limit
    over = [name for name, *x in zip(robot.joint_names, *shares, strict=True) if max(x) > _ROUNDING]
    if arguments.json:
        figures = {item.name: getattr(sizing, item.name) for item in fields(sizing) if item.repr}
        options.print_json({**figures, "over_limit": over, "plot": arguments.output})
    else:
        print(f"Along {arguments.trajectory}:" if motion else "The worst over the workspace:")
        print(sizing_text(sizing))
        print(f"Past a limit: {', '.join(over)}" if over else "Every joint is within its limits.")
        print(f"Wrote {arguments.output}")
    return 1 if over else 0
