"""Send a trajectory to a running controller, and record the run.

It works with lagrange_controller and with joint_trajectory_controller. It leads in slowly from
where the arm is, and refuses a motion that collides. Ctrl-C stops the arm and keeps the recording.
"""

import argparse
import signal
import time
from collections.abc import Callable
from pathlib import Path

from lagrange_control.arms.run import run as run_arm
from lagrange_control.arrays import Array
from lagrange_control.cli import arm, options
from lagrange_control.cli.record import Recording
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.arm import loaded_robot
from lagrange_control.control.controller import Controller
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError
from lagrange_control.files import refuse_overwriting
from lagrange_control.logs.load import load_log
from lagrange_control.motion.move import with_lead_in
from lagrange_control.motion.screen import collision_along
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import AllSettings, all_settings
from lagrange_control.trajectory.demo import demo_motion
from lagrange_control.trajectory.goal import Outcome
from lagrange_control.trajectory.trajectory import Trajectory

Plan = Callable[[Array], Trajectory]  # the whole motion, from where the arm is


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("trajectory", nargs="?", type=Path, metavar="TRAJECTORY", help="a CSV file")
    add("--demo", action="store_true", help="play the demo motion in place of a file")
    options.add_output(parser, "record the run in this CSV file")
    options.add_graph(parser)
    options.add_arm(parser)
    topic = "lagrange_controller/joint_trajectory"
    add(
        "--trajectory-topic",
        default=topic,
        metavar="TOPIC",
        help=f"where the controller listens (default: {topic})",
    )
    add("--yes", action="store_true", help="move without asking")


def run(arguments: argparse.Namespace) -> int:
    if arguments.demo == bool(arguments.trajectory):
        raise InputError("Give either a trajectory file or --demo.")
    given, robot = options.settings_from(arguments), options.robot_from(arguments)
    settings = all_settings(given)
    is_waived = "avoid_collisions" in given and not settings.avoid_collisions
    model, names = Model(loaded_robot(robot, settings)), robot.joint_names
    motion = None if arguments.demo else Trajectory.from_log(load_log(arguments.trajectory))
    if arguments.output:
        refuse_overwriting(arguments.output, [*robot.files, arguments.trajectory, arguments.config])

    def plan(here: Array) -> Trajectory:
        whole, lead = with_lead_in(model, motion or demo_motion(model, here), here)
        distance = abs(whole.positions[1] - here)
        print(
            f"The arm will move for {whole.duration:.1f} s. In the first {lead:.1f} s it goes to "
            f"the start, {names[distance.argmax()]} by {distance.max():.2f}."
        )
        print(_clearance(model, whole, may_collide=is_waived))
        return whole

    if arguments.arm:
        _on_arm(arguments, robot, plan)
    else:
        _on_ros(arguments, settings, names, plan)
    print(f"Done. Wrote {arguments.output}." if arguments.output else "Done.")
    return 0


def _on_arm(arguments: argparse.Namespace, robot: Robot, plan: Plan) -> None:
    with arm.connected(arguments.arm, robot, arguments) as device:
        given = device.settings_for(arm.control_settings(arguments))
        controller, whole = Controller(Model(robot), **given), plan(device.measure().position)
        arm.confirm(arguments)
        with run_arm(device, controller, log=arguments.output) as running:
            goal = controller.follow(whole, stream=False)
            while goal.outcome is None:
                running.wait(0.02)
            if goal.outcome is not Outcome.SUCCEEDED:
                raise RunError(f"The motion failed. {goal.message}")


def _on_ros(
    arguments: argparse.Namespace, settings: AllSettings, names: tuple[str, ...], plan: Plan
) -> None:
    require_ros("lagrange play")
    from lagrange_control.ros.base.parameters import PublishedDescription
    from lagrange_control.ros.tools.client import MarginRecorder, Recorder, Sender, play, tool_node

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # which stops the arm too
    with tool_node("play", arguments.namespace) as node:
        description, recording = PublishedDescription(node), None
        recorder = Recorder(node, settings.state_topic, names)
        sender = Sender(node, arguments.trajectory_topic)
        recorder.batch(arguments.wait)
        sender.connect(arguments.wait)
        time.sleep(0.5)  # a controller that has just started needs a state too
        whole = plan(recorder.batch()[-1].table[0])
        if arguments.output:
            margins = MarginRecorder(node)
            recording = Recording(arguments.output, names, settings, description.read(), margins)
        arm.confirm(arguments)
        play(sender, recorder, whole, recording.keep if recording else lambda _: None)


def _clearance(model: Model, motion: Trajectory, *, may_collide: bool) -> str:
    spline, checker = motion.spline, checker_for(model.robot)
    if found := collision_along(checker, spline.sample_many, spline.knots, 0.0):
        if may_collide:
            return f"THE MOTION COLLIDES: {found}."
        raise RunError(
            f"Nothing was sent, since the motion collides: {found}. If those shapes are wrong, add "
            "--set avoid_collisions=false."
        )
    if checker.guessed or checker.unchecked:
        return "No collision was found, but some links' shapes are missing, so there may be one."
    return "It is clear of the arm itself, and of any `floor` and `boxes`. Nothing else is checked."
