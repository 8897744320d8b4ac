"""Give a path its fastest timing within a robot's limits, and draw which limit binds where.

The path is a CSV file with a <joint>/position column for each joint. Its times serve only to
shape the curve. The payload, the rotors and the torque-rate limit are those of the config and its
profile.
"""

import argparse
from pathlib import Path

import numpy as np

from lagrange_control.cli import options
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.arm import loaded_robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import warn
from lagrange_control.files import check_outputs, writing
from lagrange_control.logs.load import load_log
from lagrange_control.motion.retime import RetimeOptions, retime
from lagrange_control.motion.screen import collision_along
from lagrange_control.trajectory.trajectory import Trajectory


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    parser.add_argument("path", type=Path, metavar="PATH", help="a CSV file, as `play` takes")
    options.add_group(parser, RetimeOptions)
    options.add_output(parser, "the trajectory; its plot is a .png", default="retimed.csv")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.report.motions import binding_limits
    from lagrange_control.report.plots import plot

    settings = options.checked_settings(arguments)
    model = Model(loaded_robot(options.robot_from(arguments), settings), backend=settings.backend)
    output, picture = options.output_and_companion(arguments.output, "a CSV file", ".png")
    check_outputs([output, picture], [*model.robot.files, arguments.config, arguments.path])
    given = Trajectory.from_log(load_log(arguments.path))
    chosen = {"torque_rate_limit": settings.torque_rate_limit}
    motion = retime(model, given, **chosen | options.group_values(arguments, RetimeOptions))
    with writing([output, picture]):
        motion.save(output)
        plot(motion, picture)

    binding = {
        f"{kind} of {name}": share
        for kind, joints in binding_limits(motion)[2].items()
        for joint, name in enumerate(model.joint_names)
        if (share := float(np.mean(joints == joint))) > 0.005
    }
    binding = dict(sorted(binding.items(), key=lambda item: -item[1]))
    curve = motion.spline
    collision = collision_along(checker_for(model.robot), curve.sample_many, curve.knots, 0.0)
    if collision:
        warn(f"The motion collides: {collision}.")
    if arguments.json:
        figures = {"duration": motion.duration, "binding": binding, "collision": collision}
        options.print_json({"output": output, "plot": picture, **figures})
        return 0
    before = given.duration - given.times[0]
    print(f"Wrote {output} ({motion.duration:.3f} s, from {before:.3f} s) and {picture}")
    for limit, share in list(binding.items())[:5]:
        print(f"{share:4.0%} of the time at the limit on the {limit}")
    return 0
