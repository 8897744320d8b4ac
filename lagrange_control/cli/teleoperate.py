"""Let one arm follow another that is guided by hand, with force feedback, until Ctrl-C."""

import argparse
import contextlib
import math

from lagrange_control.arms.teleoperation import teleoperate
from lagrange_control.cli import arm, options
from lagrange_control.dynamics.model import Model


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("leader", metavar="LEADER", help=f"its address: {options.ADDRESSES}")
    add("follower", metavar="FOLLOWER", help="the same")
    options.add_output(parser, "record both: a.csv gives a.leader.csv and a.follower.csv")
    felt = "the share of the follower's forces that the hand feels (default: 1)"
    add("--feedback", type=float, default=1.0, metavar="SHARE", help=felt)
    add("--duration", type=float, default=math.inf, metavar="SECONDS", help="(default: no end)")
    add("--yes", action="store_true", help="move without asking")


def run(arguments: argparse.Namespace) -> int:
    robot, given = options.robot_from(arguments), arm.control_settings(arguments)
    with (
        arm.connected(arguments.leader, robot, arguments) as leader,
        arm.connected(arguments.follower, robot, arguments) as follower,
    ):
        print("The leader will float, and the follower will move to its pose. Hold the leader.")
        arm.confirm(arguments)
        given |= {"feedback": arguments.feedback, "log": arguments.output}
        with (
            contextlib.suppress(KeyboardInterrupt),
            teleoperate(leader, follower, Model(robot), **given) as running,
        ):
            print("Following. Ctrl-C ends it.", flush=True)
            running.wait(arguments.duration)
    return 0
