"""Simulate a robot in this process: along a trajectory or the demo motion, or unpowered."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import lagrange_control
from lagrange_control.arrays import Array, as_vector
from lagrange_control.cli import options
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.controller import Controller
from lagrange_control.description.load import load_robot
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LagrangeError, warn
from lagrange_control.files import check_outputs, writing
from lagrange_control.kernel.modes import Mode
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Log
from lagrange_control.report.replay import tracked_reference
from lagrange_control.settings.catalog import all_settings, plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.run import simulate
from lagrange_control.simulation.surfaces import Surfaces
from lagrange_control.trajectory.demo import demo_motion, demo_start
from lagrange_control.trajectory.goal import Outcome
from lagrange_control.trajectory.trajectory import Trajectory

_SETTLING = 0.5  # s after the motion
_USUAL_DURATION = 10.0
_NUDGE = 0.05  # rad/s
_FILES = ("run.csv", "run.png", "run.gif")
_LABELS = {
    "robot": ("Robot", "{}"),
    "duration": ("Duration", "{:.2f} s"),
    "rms_error_mrad": ("Tracking error, RMS", "{:.3g} mrad"),
    "max_error_mrad": ("Tracking error, peak", "{:.3g} mrad"),
    "worst_joint": ("Worst joint", "{}"),
    "collision": ("Collision", "{}"),
    "energy_change": ("Change of energy", "{:.3g} J"),
    "rate": ("Rate", "{:.1f} Hz"),
    "answered": ("States answered", "{:.2%}"),
    "median_latency_ms": ("Latency, median", "{:.3f} ms"),
    "p99_latency_ms": ("Latency, 99th centile", "{:.3f} ms"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    motion = parser.add_mutually_exclusive_group().add_argument
    motion("--trajectory", type=Path, metavar="CSV", help="the motion (default: the demo's)")
    motion("--hold", action="store_true", help="hold the starting position")
    motion("--unpowered", action="store_true", help="apply no torque")
    add = parser.add_argument
    add("--position", nargs="+", metavar="Q", help="the start (default: the motion's, or zero)")
    add("--velocity", nargs="+", metavar="V", help="the starting velocity (default: zero)")
    add("--duration", type=float, metavar="SECONDS", help="(default: the motion's, or 10)")
    add_options(parser, "lagrange_run")


def add_options(parser: argparse.ArgumentParser, output: str) -> None:
    """The options of a simulated run, which `demo` shares."""
    options.add_output(parser, "the folder for the log, plots and animation", default=output)
    add_bench(parser)
    parser.add_argument("--law", help="the control law (default: computed_torque)")
    parser.add_argument("--no-pictures", action="store_true", help="write the log only")


def add_bench(parser: argparse.ArgumentParser) -> None:
    """The options of a `Bench`."""
    options.add_json(parser)
    options.add_geared(parser)
    parser.add_argument("--rate", metavar="HZ", help="the control rate (default: 1000)")
    parser.add_argument("--backend", help="pinocchio or compiled (default: pinocchio)")


class Bench:
    """The controller's and the plant's settings, each from its own part of the config file."""

    def __init__(self, arguments: argparse.Namespace, outputs: list[Path] | None = None) -> None:
        """It makes sure that `outputs` can be written: by default, the log and its pictures."""
        flags = {x: vars(arguments).get(x) for x in ("law", "rate", "backend")}
        flags = {name: value for name, value in flags.items() if value is not None}
        self.controller_settings = options.settings_from(arguments) | flags
        own = options.settings_from(arguments, options.PLANT) | flags
        self.plant_settings = plant_values(self.controller_settings, own)
        ours, theirs = map(RobotSettings.pick, (self.controller_settings, self.plant_settings))
        backend = all_settings(self.controller_settings).backend
        self.model = self.plant_model = Model(load_robot(arguments.robot, **ours), backend=backend)
        if theirs != ours:
            self.plant_model = self.model.with_robot(load_robot(arguments.robot, **theirs))
        if outputs is None:
            if arguments.output.is_file():
                raise InputError(f"{arguments.output} is a file, and --output takes a folder.")
            outputs = [arguments.output / x for x in _FILES[: 1 if arguments.no_pictures else 3]]
        self.start: dict[str, Array] = {}  # the position and velocity, over the settings'
        self.duration: float | None = None
        self._outputs, self._is_json = outputs, arguments.json
        inputs = *self.model.robot.files, arguments.config, vars(arguments).get("trajectory")
        check_outputs(outputs, inputs)

    def prepare_demo_motion(self) -> None:
        """Start in a working pose. Without one, let links that overlap at zero go on doing so."""
        robot = self.model.robot
        self.plant_settings |= demo_start(robot, self.plant_settings)
        is_at_zero = not all_settings(self.plant_settings).initial_position
        if is_at_zero and checker_for(robot, warn=False).collisions(robot.values("nearest_zero")):
            self.controller_settings.setdefault("avoid_collisions", False)

    def controller(self) -> Controller:
        """An engaged controller."""
        controller = Controller(self.model, **ControlSettings.pick(self.controller_settings))
        controller.engage()
        return controller

    def plant(self) -> Plant:
        """The plant, at the start."""
        return Plant(self.plant_model, **self.start, **PlantSettings.pick(self.plant_settings))

    def simulate(self, plant: Plant, controller: Controller | None, usual: float) -> Log:
        return simulate(plant, controller, usual if self.duration is None else self.duration)

    def report(self, log: Log, figures: Mapping[str, Any], problem: str = "") -> int:
        """Write the files, print the result, and give the exit status."""
        robot, (table, *pictures) = self.model.robot, self._outputs
        result = {"robot": robot.name, **_tracking(log), **figures}
        result |= _collision(self.plant_model.robot, log)
        with writing(self._outputs):
            log.save(table)
            if pictures:  # Matplotlib is imported only now
                lagrange_control.plot(log, pictures[0], robot=robot)
                world = Surfaces(self.plant_model.robot, all_settings(self.plant_settings))
                lagrange_control.animate(robot, log, pictures[1], surfaces=world.visuals)
        if self._is_json:
            options.print_json({**result, "problem": problem or None, "files": self._outputs})
        else:
            for name, value in result.items():
                print(f"{_LABELS[name][0]:<22}{_LABELS[name][1].format(value)}")
            print(f"{'Wrote':<22}{', '.join(map(str, self._outputs))}")
            if problem:
                print(f"The run failed. {problem}")
        return 1 if problem else 0


def run(arguments: argparse.Namespace) -> int:
    bench = Bench(arguments)
    bench.duration, size = arguments.duration, len(bench.model.joint_names)
    for name, words in (("position", arguments.position), ("velocity", arguments.velocity)):
        if not words:
            continue
        items = options.split_list(" ".join(words).split())
        if len(items) != size:
            raise InputError(
                f"--{name} takes {size} numbers, one for each joint, not {len(items)}."
            )
        bench.start[name] = as_vector(items, size, f"--{name}")
    if arguments.unpowered:
        return _unpowered(bench)
    if bench.model.robot.passive_joints and not arguments.trajectory:
        return balance(bench)
    if not (arguments.trajectory or arguments.hold or arguments.position):
        bench.prepare_demo_motion()
    return follow(bench, arguments.trajectory, hold=arguments.hold)


def follow(bench: Bench, path: Path | None = None, *, hold: bool = False) -> int:
    """Run the controller along a trajectory file or the demo motion, and report."""
    controller, plant = bench.controller(), bench.plant()
    trajectory = Trajectory.from_log(load_log(path)) if path else None
    if trajectory and "position" not in bench.start and not plant.settings.initial_position:
        first = dict(zip(trajectory.joint_names or (), trajectory.positions[0], strict=True))
        start = [first.get(n, q) for n, q in zip(plant.joint_names, plant.position, strict=True)]
        robot = plant.model.robot
        plant.place(np.clip(start, robot.values("lower"), robot.values("upper")), plant.velocity)
    if hold:  # refuses a pose that the effort limits cannot hold
        trajectory = Trajectory([_USUAL_DURATION - _SETTLING], [plant.position])
    elif trajectory is None:
        trajectory = demo_motion(controller.loaded_model, plant.position)
    goal = controller.follow(trajectory)
    log = bench.simulate(plant, controller, trajectory.duration + _SETTLING)
    problem = "" if controller.mode is Mode.ENGAGED else controller.cause
    if goal.outcome not in (None, Outcome.SUCCEEDED):
        problem = goal.message
    return bench.report(log, {}, problem)


def balance(bench: Bench) -> int:
    """An arm with passive joints follows no demo motion. By default lqr catches it off balance."""
    bench.controller_settings.setdefault("law", "lqr")
    controller, plant = bench.controller(), bench.plant()
    if not bench.start and not plant.settings.initial_position:
        given = controller.settings.lqr_equilibrium.resolve(plant.joint_names, plant.position)
        plant.place(bench.model.equilibrium(given), _NUDGE * ~bench.model.robot.actuated)
    log = bench.simulate(plant, controller, _USUAL_DURATION)
    log = replace(log, reference_position=None)  # it follows the arm, and would show no error
    return bench.report(log, {}, "" if controller.mode is Mode.ENGAGED else controller.cause)


def _unpowered(bench: Bench) -> int:
    bench.plant_settings["arm_adds_gravity"] = False
    plant = bench.plant()

    def energy() -> float:
        model, q = plant.model, plant.position
        return float(model.kinetic_energy(q, plant.velocity) + model.potential_energy(q))

    before = energy()
    log = bench.simulate(plant, None, _USUAL_DURATION)
    return bench.report(log, {"energy_change": energy() - before})


def _tracking(log: Log) -> dict[str, Any]:
    figures: dict[str, Any] = {"duration": log.duration}
    # After a stop the reference follows the arm, and those zeros would flatter the RMS.
    if (reference := tracked_reference(log)) is not None and log.position is not None:
        error = 1e3 * abs(reference - log.position)[~np.isnan(reference).all(axis=1)]
        figures["rms_error_mrad"] = np.sqrt(np.mean(error**2))
        figures["max_error_mrad"] = error.max()
        figures["worst_joint"] = log.joint_names[error.max(axis=0).argmax()]
    return figures


def _collision(robot: Robot, log: Log) -> dict[str, str]:
    if log.position is None or log.joint_names != robot.joint_names:
        return {}
    try:
        found = checker_for(robot).first_collision(log.position, 0.0)
    except LagrangeError as error:  # which is no reason to lose the run
        return {"collision": f"not checked. {error}"}
    if found and not found[0]:
        cure = "Set initial_position to a pose that is free."
        warn(f"The arm starts in a collision: {found[1]}. {cure}")
    return {"collision": f"at {log.time[round(found[0])]:.2f} s, {found[1]}"} if found else {}
