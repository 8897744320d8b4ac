"""What `simulate` and `demo` share: their settings, their motion, and what they leave behind."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.cli import options
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.controller import Controller
from lagrange_control.description.geometry import Visual
from lagrange_control.description.load import load_robot
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LagrangeError
from lagrange_control.files import check_outputs, writing
from lagrange_control.logs.log import Log
from lagrange_control.settings.catalog import all_settings, plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.surfaces import Surfaces

_FILES = ("run.csv", "run.png", "run.gif")


def add_options(parser: argparse.ArgumentParser, output: str) -> None:
    """The options of a simulated run."""
    options.add_output(parser, "the folder for the log, plots and animation", default=output)
    options.add_json(parser)
    options.add_geared(parser)
    add = parser.add_argument
    add("--law", help="the control law (default: computed_torque)")
    add("--rate", metavar="HZ", help="the control rate (default: 1000)")
    add("--backend", help="pinocchio or compiled (default: pinocchio)")
    add("--no-pictures", action="store_true", help="write the log only")


class Bench:
    """The controller's and the plant's settings, each from its own part of the config file."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        flags = {name: getattr(arguments, name) for name in ("law", "rate", "backend")}
        flags = {name: value for name, value in flags.items() if value is not None}
        self.controller_settings = {**options.settings_from(arguments), **flags}
        own = {**options.settings_from(arguments, options.PLANT), **flags}
        self.plant_settings = plant_values(self.controller_settings, own)
        self.model = _model(arguments.robot, self.controller_settings)
        self._plant_model = self.model
        if RobotSettings.pick(self.plant_settings) != RobotSettings.pick(self.controller_settings):
            self._plant_model = _model(arguments.robot, self.plant_settings)
        self._arguments = arguments
        inputs = *self.model.robot.files, arguments.config, getattr(arguments, "trajectory", None)
        if arguments.output.exists() and not arguments.output.is_dir():
            raise InputError(f"{arguments.output} is a file, and --output takes a folder.")
        names = _FILES[:1] if arguments.no_pictures else _FILES
        self._outputs = [arguments.output / name for name in names]
        check_outputs(self._outputs, inputs)

    def controller(self) -> Controller:
        """An engaged controller."""
        controller = Controller(self.model, **ControlSettings.pick(self.controller_settings))
        controller.engage()
        return controller

    def plant(self, **state: Any) -> Plant:
        """The plant, at the `position` and `velocity` given or else those of the settings."""
        return Plant(self._plant_model, **state, **PlantSettings.pick(self.plant_settings))

    def surfaces(self) -> tuple[Visual, ...]:
        return Surfaces(self._plant_model.robot, all_settings(self.plant_settings)).visuals

    def report(self, log: Log, figures: Mapping[str, Any], problem: str = "") -> int:
        """Write the files, print the result, and give the exit status."""
        arguments = self._arguments
        result = {"robot": self.model.robot.name, **_tracking(log), **figures}
        result |= _collision(self._plant_model.robot, log)
        world = None if arguments.no_pictures else self.surfaces()
        with writing(self._outputs):
            files = _write(self.model, log, arguments.output, world)
        if arguments.json:
            options.print_json({**result, "problem": problem or None, "files": files})
        else:
            for name, value in result.items():
                print(f"{_LABELS[name][0]:<22}{_LABELS[name][1].format(value)}")
            print(f"{'Wrote':<22}{', '.join(map(str, files))}")
            if problem:
                print(f"The run failed. {problem}")
        return 1 if problem else 0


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


def _model(robot: str, settings: dict[str, Any]) -> Model:
    loaded = load_robot(robot, **RobotSettings.pick(settings))
    return Model(loaded, backend=all_settings(settings).backend)


def _tracking(log: Log) -> dict[str, Any]:
    figures: dict[str, Any] = {"duration": log.duration}
    if log.reference_position is not None and log.position is not None:
        error = 1e3 * abs(log.reference_position - log.position)
        # After a stop the reference follows the arm, and those zeros would flatter the RMS.
        error = error[: len(error) - np.argmax(error[::-1].max(axis=1) > 0)]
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
        print(f"warning: The arm starts in a collision: {found[1]}. {cure}", file=sys.stderr)
    return {"collision": f"at {log.time[round(found[0])]:.2f} s, {found[1]}"} if found else {}


def _write(model: Model, log: Log, folder: Path, world: tuple[Visual, ...] | None) -> list[Path]:
    """The log and, with a `world` to show, the pictures."""
    table, plots, animation = (folder / name for name in _FILES)
    log.save(table)
    if world is None:
        return [table]
    from lagrange_control.report.animation import animate  # Matplotlib is slow to import
    from lagrange_control.report.plots import plot

    plot(log, plots, robot=model.robot)
    animate(model.robot, log, animation, surfaces=world)
    return [table, plots, animation]
