"""Simulate a robot in this process: along a trajectory or the demo motion, or unpowered."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from lagrange_control.arrays import Array, as_vector
from lagrange_control.cli import options, runs
from lagrange_control.control.modes import Mode
from lagrange_control.errors import InputError
from lagrange_control.logs.load import load_log
from lagrange_control.simulation.run import simulate
from lagrange_control.trajectory.demo import demo_motion, demo_start
from lagrange_control.trajectory.goal import Outcome
from lagrange_control.trajectory.trajectory import Trajectory

_SETTLING = 0.5  # s after the motion
_USUAL_DURATION = 10.0
_NUDGE = 0.05  # rad/s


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
    runs.add_options(parser, "lagrange_run")


def run(arguments: argparse.Namespace) -> int:
    bench = runs.Bench(arguments)
    size = len(bench.model.joint_names)
    position = _state(arguments.position, size, "--position")
    velocity = _state(arguments.velocity, size, "--velocity")
    if arguments.unpowered:
        return _unpowered(bench, position, velocity, arguments.duration)
    if bench.model.robot.passive_joints and not arguments.trajectory:
        return balance(bench, position, velocity, arguments.duration)
    if not (arguments.trajectory or arguments.hold or arguments.position):
        bench.plant_settings |= demo_start(bench.model.robot, bench.plant_settings)
    return follow(
        bench, arguments.trajectory, position, velocity, arguments.duration, hold=arguments.hold
    )


def follow(
    bench: runs.Bench,
    path: Path | None = None,
    position: Array | None = None,
    velocity: Array | None = None,
    duration: float | None = None,
    *,
    hold: bool = False,
) -> int:
    """Run the controller along a trajectory file or the demo motion, and report."""
    controller, plant = bench.controller(), bench.plant(position=position, velocity=velocity)
    trajectory = Trajectory.from_log(load_log(path)) if path else None
    if trajectory is not None and position is None and not plant.settings.initial_position:
        first = dict(zip(trajectory.joint_names or (), trajectory.positions[0], strict=True))
        start = [first.get(n, q) for n, q in zip(plant.joint_names, plant.position, strict=True)]
        robot = plant.model.robot
        plant.place(np.clip(start, robot.values("lower"), robot.values("upper")), plant.velocity)
    if hold:  # refuses a pose that the effort limits cannot hold
        trajectory = Trajectory([_USUAL_DURATION - _SETTLING], [plant.position])
    elif trajectory is None:
        trajectory = demo_motion(controller.loaded_model, plant.position)
    goal = controller.follow(trajectory)
    if duration is None:
        duration = trajectory.duration + _SETTLING
    log = simulate(plant, controller, duration)
    problem = "" if controller.mode is Mode.ENGAGED else controller.cause
    if goal.outcome not in (None, Outcome.SUCCEEDED):
        problem = goal.message
    return bench.report(log, {}, problem)


def balance(
    bench: runs.Bench,
    position: Array | None = None,
    velocity: Array | None = None,
    duration: float | None = None,
) -> int:
    """An arm with passive joints follows no demo motion. By default lqr catches it off balance."""
    bench.controller_settings.setdefault("law", "lqr")
    controller, plant = bench.controller(), bench.plant(position=position, velocity=velocity)
    if position is None and velocity is None and not plant.settings.initial_position:
        given = controller.settings.lqr_equilibrium.resolve(plant.joint_names, plant.position)
        plant.place(bench.model.equilibrium(given), _NUDGE * ~bench.model.robot.actuated)
    log = simulate(plant, controller, _USUAL_DURATION if duration is None else duration)
    log = replace(log, reference_position=None)  # it follows the arm, and would show no error
    return bench.report(log, {}, "" if controller.mode is Mode.ENGAGED else controller.cause)


def _unpowered(
    bench: runs.Bench, position: Array | None, velocity: Array | None, duration: float | None
) -> int:
    bench.plant_settings["arm_adds_gravity"] = False
    plant = bench.plant(position=position, velocity=velocity)

    def energy() -> float:
        model, q = plant.model, plant.position
        return float(model.kinetic_energy(q, plant.velocity) + model.potential_energy(q))

    before = energy()
    log = simulate(plant, None, _USUAL_DURATION if duration is None else duration)
    return bench.report(log, {"energy_change": energy() - before})


def _state(words: list[str] | None, size: int, flag: str) -> Array | None:
    if words is None:
        return None
    items = options.split_list(" ".join(words).split())
    if len(items) != size:
        raise InputError(f"{flag} takes {size} numbers, one for each joint, not {len(items)}.")
    return as_vector(items, size, flag)
