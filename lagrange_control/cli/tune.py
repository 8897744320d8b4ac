"""Measure an arm's rotors, friction, gears and delay, and choose gains that keep 6 dB and 40°.

It rocks one joint at a time round the pose that the arm is in, within 0.2 rad and 1 rad/s, for
about ten seconds each. Without --live or --arm, the arm is a simulated one.
"""

import argparse
import contextlib
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arms.arm import is_simulated
from lagrange_control.autotune.analysis import analyze_probe
from lagrange_control.autotune.probe_range import OVERSHOOT, POSE_REACH, REACH, probe_unit
from lagrange_control.autotune.procedure import probe_settings, run_probe
from lagrange_control.autotune.result import TunedArm, TuningStopped, weighed_path
from lagrange_control.autotune.tune import TunableArm, checked_poses, tune
from lagrange_control.cli import arm, options
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.realtime import signals_to
from lagrange_control.description.load import load_robot
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError
from lagrange_control.files import check_outputs, writing
from lagrange_control.ros.base.isolation import require_ros
from lagrange_control.settings.catalog import plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings, WorldSettings
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.simulation.plant import Plant
from lagrange_control.trajectory.demo import demo_start
from lagrange_control.trajectory.envelope import Envelope

_SECONDS_A_JOINT = 10
_INTERRUPTED = 130
_POSES = "under mit or position: also weigh the links in N poses, up to 0.6 rad away"
_KNOWN_MASS = "and weigh them again with this mass, which you are asked to fix to the tool"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    options.add_output(parser, "the config file; its report is a .html", default="tuned.yaml")
    options.add_geared(parser)
    add = parser.add_argument
    add("--rate", metavar="HZ", help="the simulated arm's control rate (default: 1000)")
    add("--poses", type=int, default=0, metavar="N", help=_POSES)
    add("--known-mass", type=float, default=0.0, metavar="KG", help=_KNOWN_MASS)
    add("--live", action="store_true", help="tune a running driver, through the setting `profile`")
    add("--yes", action="store_true", help="move without asking")
    add("--use-sim-time", action="store_true", help="with --live: the driver publishes /clock")
    options.add_arm(parser)
    options.add_graph(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    robot = options.robot_from(arguments)
    output, page = options.output_and_companion(arguments.output, "the config file", ".html")
    is_real = arguments.live or bool(arguments.arm and not is_simulated(arguments.arm))
    if is_real and arguments.geared:
        raise InputError("--geared describes a simulated arm, so it does not go with a real one.")
    outputs = [output, page, weighed_path(output)]
    is_weighed = arguments.arm or options.checked_settings(arguments).command_interface != "effort"
    check_outputs(outputs[: 3 if is_weighed else 2], [*robot.files, arguments.config])
    given = options.settings_from(arguments) | ({"rate": arguments.rate} if arguments.rate else {})
    # A simulated arm's flaws are no part of the result.
    kept = ControlSettings.pick(given) | {
        key: value for key, value in given.items() if key not in PlantSettings.pick(given)
    }
    saved = kept | _start_and_world(options.settings_from(arguments, options.PLANT))
    with contextlib.ExitStack() as stack:  # the result is saved first, since closing may wait
        try:
            tuned = _tuned(arguments, robot, kept, stack)
        except TuningStopped as stop:
            print(f"error: Tuning stopped. {stop}", file=sys.stderr)
            if stop.measured is not None:  # beside an earlier tuning, which is worth more
                partial = output.with_suffix(f".partial{output.suffix}")
                _report(arguments, stop.measured, saved, partial)
            return _INTERRUPTED if stop.was_interrupted else 1
        _report(arguments, tuned, saved, output)
    return 0


def _tuned(
    arguments: argparse.Namespace, robot: Robot, given: dict[str, Any], stack: contextlib.ExitStack
) -> TunedArm:
    device: TunableArm
    if arguments.arm:
        connected = arm.connected(arguments.arm, robot, arguments, takes_gains=False)
        device = stack.enter_context(connected)
        _announce(robot, arguments.poses)
        arm.confirm(arguments)
    elif arguments.live:
        return _live(arguments, robot, given)
    else:
        device = _simulated(arguments, given)
    weighing = {"poses": arguments.poses, "known_mass": arguments.known_mass}
    return tune(robot, device, **weighing, **ControlSettings.pick(given))


def _start_and_world(plant: dict[str, Any]) -> dict[str, Any]:
    """Where a simulation of the tuned arm starts, and what its tool can touch."""
    start = {key: value for key, value in plant.items() if key.endswith("initial_position")}
    return start | WorldSettings.pick(plant)


def _uninterrupted() -> contextlib.AbstractContextManager[None]:
    """Whoever stops a moving arm may press Ctrl-C several times, which must lose nothing."""
    return signals_to(signal.SIG_IGN)


def _simulated(arguments: argparse.Namespace, given: dict[str, Any]) -> Plant:
    flaws = plant_values(given, options.settings_from(arguments, options.PLANT))
    model = Model(load_robot(arguments.robot, **RobotSettings.pick(flaws)))
    plant = Plant(model, **PlantSettings.pick(flaws | demo_start(model.robot, flaws)))
    if not any("initial_position" in key for key in flaws):
        envelope = Envelope(model)
        ranges = (REACH + OVERSHOOT) * probe_unit(envelope)
        plant.place(np.clip(plant.position, envelope.lower + ranges, envelope.upper - ranges))
    return plant


def _announce(robot: Robot, poses: int) -> None:
    further = f" Then all move to {poses} poses, up to {POSE_REACH:g} rad away." * bool(poses)
    _say(
        f"Each of {', '.join(robot.joint_names)} will rock and hum for about {_SECONDS_A_JOINT} s, "
        f"within 0.2 rad of where it is, as soon as the driver takes our commands.{further} That "
        "keeps clear of the arm itself, and of any `floor` and `boxes`. Nothing else is checked."
    )


def _live(arguments: argparse.Namespace, robot: Robot, given: dict[str, Any]) -> TunedArm:
    require_ros("--live")
    from lagrange_control.ros.tools.live_tuning import tuning_session

    settings = {**probe_settings(given), "robot": arguments.robot}
    settings["use_sim_time"] = arguments.use_sim_time
    for key in ("gravity", "rate"):  # these come from the command line as words
        if key in settings:
            settings[key] = np.array(settings[key], dtype=float).tolist()
    with contextlib.ExitStack() as stack:
        session = stack.enter_context(tuning_session(settings, arguments.namespace, arguments.wait))
        controller = session.controller
        robot = controller.model.robot
        checker = checker_for(robot)
        weighing = checked_poses(robot, controller.settings, arguments.poses, arguments.known_mass)
        _announce(robot, arguments.poses)
        if not session.has_fallback:
            _say("Neither a watchdog nor handback_controller will hold the arm afterwards.")
        arm.confirm(arguments)
        commanding = stack.enter_context(contextlib.ExitStack())
        commanding.enter_context(session.commanding())
        session.await_driver(_say, may_ask=not arguments.yes)
        probed = run_probe(controller, checker, session.wait, weighing)
        with contextlib.suppress(RunError, KeyboardInterrupt):
            session.wait(0.5)
            session.hold(_say, may_ask=not arguments.yes)
        with _uninterrupted():  # this is the handback
            commanding.close()
        with contextlib.suppress(KeyboardInterrupt):
            stack.close()
    with _uninterrupted():
        _say("Fitting the measurements, which takes a few seconds.")
        return analyze_probe(probed, robot, ControlSettings.pick(given))


def _say(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


def _report(
    arguments: argparse.Namespace, tuned: TunedArm, given: dict[str, Any], output: Path
) -> None:
    urdf = [weighed_path(output)] * tuned.has_new_weights
    with _uninterrupted():
        try:
            with writing([output, *urdf], precious=not tuned.is_simulated):
                tuned.save(output, beside=given)
        except InputError:  # the disk has filled up meanwhile, say
            _say(f"Save this config by hand:\n{tuned.to_yaml(beside=given)}")
            raise
    from lagrange_control.report import tuning  # Matplotlib is slow to import

    page, step = output.with_suffix(".html"), _next_step(arguments, tuned, output)
    with writing([page], precious=not tuned.is_simulated):
        tuning.write_page(tuned, page, [output, *urdf], step)
    if arguments.json:
        figures = ("delay", "rate", "duration", "pose", "doubts", "problem", "settings")
        result: dict[str, Any] = {name: getattr(tuned, name) for name in figures}
        result["joints"] = {name: joint._asdict() for name, joint in tuned.joints.items()}
        for name in ("margins", "margins_at_pose"):
            result[name] = getattr(tuned, name) and getattr(tuned, name)._asdict()
        options.print_json({**result, "output": output, "report": page})
        return
    print(*tuning.tables(tuned), tuning.summary(tuned), sep="\n\n")
    for doubt in tuned.doubts:
        _say(f"warning: {doubt}")
    if not tuned.problem:
        _say(tuning.verdict(tuned))
    print(f"Wrote {', '.join(map(str, [output, *urdf]))} and {page}")
    if not tuned.problem:
        print(f"Next: {step}")


def _next_step(arguments: argparse.Namespace, tuned: TunedArm, config: Path) -> str:
    """The command to run now."""
    robot = str(weighed_path(config) if tuned.has_new_weights else arguments.robot)
    if tuned.is_simulated:
        kind = options.checked_settings(arguments, options.PLANT).drive_kind
        flaws = ["--geared"] * arguments.geared + ["--set", f"drive_kind={kind}"] * bool(kind)
        return shlex.join(["lagrange", "simulate", robot, "--config", str(config), *flaws])
    if arguments.arm:
        words = [robot, "--config", str(config), "--arm", arguments.arm, "-o", "shown.csv"]
        return shlex.join(["lagrange", "record", *words])
    launch = ["ros2", "launch", "lagrange_control", "hardware.launch.py"]
    return shlex.join([*launch, f"config:={config}"])
