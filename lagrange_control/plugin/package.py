"""A colcon package for one arm: the shell beside this file, and that arm's traced step."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control import __version__
from lagrange_control.checks.hardware import (
    motor_gains,
    refuse_guesses,
    refuse_wrong_hardware,
)
from lagrange_control.codegen.program import Files
from lagrange_control.control.arm import DEFAULT_RATE
from lagrange_control.control.config import Config, build_config
from lagrange_control.control.registry import with_law_named
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.plugin.hosted import COMMAND_TIMEOUT, Hosted, traced_update
from lagrange_control.plugin.sources import arm_header, description_header, step_source
from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.settings.yaml_values import config_text
from lagrange_control.symbolic.names import MARK, identifier
from lagrange_control.tracing.dynamics import MOST_BODIES
from lagrange_control.tracing.trace import Layout
from lagrange_control.trajectory.goal import GOAL_TOLERANCE

_SHELL = Path(__file__).with_name("shell")
_PACKAGE, _CONTROLLER = "arm_controller", "effort_controller"  # as the sources have them
_COMMENTS = {".hpp": "// {}", ".cpp": "// {}", ".txt": "# {}", ".yaml": "# {}"}
_USUAL_RATES = 100.0, 125.0, 200.0, 250.0, 333.0, 400.0, 500.0, 750.0, 1000.0, 2000.0
_UPSTREAM = "joint_trajectory_controller"
_GOAL_TIME = 0.5  # s: MoveIt waits no longer
_BEYOND_GUARD = 1.5  # so that the guard trips first, and the brake stops the arm


def package_files(robot: Robot, values: Mapping[str, Any], name: str | None = None) -> Files:
    """Each file's lines, by its path from the folder that is to hold the package."""
    description, values = (robot.urdf or b"").decode(errors="replace"), with_law_named(values)
    nodes = all_settings(values)
    refuse_guesses(values, nodes)
    refuse_wrong_hardware(description, robot.joint_names, nodes)
    values = {**values, **motor_gains(description, robot.joint_names, nodes)}
    settings = group_under_profile(ControlSettings, ControlSettings.pick(values))
    model = Model(robot)
    config = build_config(model, settings, settings.rate or DEFAULT_RATE)
    if not config.tuning.dynamics.is_traceable:
        raise SettingError(f"The plugin is for robots of at most {MOST_BODIES} moving links.")
    layout, program = traced_update(Hosted(config))
    layouts = [layout, *_at_other_rates(model, config, layout)]
    package = f"{identifier(robot.name if name is None else name).lower()}_controller"
    # The plugin takes the name of the forward controller that it replaces.
    topic = next(iter(nodes.command_topics.values()))
    controller = identifier(Path(topic).parent.name or _CONTROLLER)

    def source(path: Path) -> list[str]:
        text = path.read_text(encoding="utf-8").replace(_CONTROLLER, controller)
        return text.replace(_PACKAGE, package).splitlines()

    files = {f"src/{path.name}": source(path) for path in sorted(_SHELL.glob("*pp"))}
    files |= {path.stem: source(path) for path in sorted(_SHELL.glob("*.in"))}
    files |= {
        "model/step.cpp": step_source(package, layout, program),
        "model/arm.hpp": arm_header(package, layouts, program),
        "model/description.hpp": description_header(package, robot),
        "config/controllers.yaml": _controllers_yaml(config, package, controller),
    }
    return {f"{package}/{path}": [_mark(path), *lines] for path, lines in files.items()}


def _at_other_rates(model: Model, config: Config, layout: Layout) -> list[Layout]:
    """The manager's rate is the driver's choice. Those with unstable gains are left out."""
    layouts = []
    # A user's law may have read the rate into its code.
    for rate in _USUAL_RATES if config.kernel.law is config.law else ():
        with suppress(SettingError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            other = Layout(Hosted(build_config(model, config.settings, rate, config)))
            if rate != config.tuning.rate and other.structure == layout.structure:
                layouts.append(other)
    return layouts


def _mark(path: str) -> str:
    return _COMMENTS.get(Path(path).suffix, "<!-- {} -->").format(f"{MARK} {__version__}.")


def _controllers_yaml(config: Config, package: str, controller: str) -> list[str]:
    """The lines of the file, with `controller` as the plugin's name in the manager."""
    settings, tuning, names = config.settings, config.tuning, list(config.tuning.names)
    ours = {"joints": names, "command_timeout": COMMAND_TIMEOUT, "check_description": True}
    path, goal = (x.resolve(names) for x in (settings.path_tolerance, settings.goal_tolerance))
    path = np.where(path, path, _BEYOND_GUARD * config.kernel.tracking_error.bound)
    goal = np.where(goal, goal, GOAL_TOLERANCE * tuning.envelope.radian)
    tolerances = zip(names, _rounded(path), _rounded(goal), strict=True)
    theirs = {
        "joints": names,
        "command_joints": [f"{controller}/{name}" for name in names],
        "command_interfaces": ["position", "velocity", "acceleration"],
        # kuka_drivers has no velocity state.
        "state_interfaces": ["position", *["velocity"] * (settings.profile != "kuka")],
        "allow_partial_joints_goal": settings.allow_partial_joints_goal,
        "constraints": {
            "goal_time": float(settings.goal_time or _GOAL_TIME),
            "stopped_velocity_tolerance": float(settings.stopped_velocity_tolerance),
            **{name: {"trajectory": along, "goal": end} for name, along, end in tolerances},
        },
    }
    manager: dict[str, Any] = {
        controller: {"type": f"{package}/Controller"},
        _UPSTREAM: {"type": f"{_UPSTREAM}/JointTrajectoryController"},
    }
    if (settings.command_scale.resolve(names, 1.0) != 1).any():
        # From Kilted on, the manager would cut the motors' counts down to the URDF's N·m.
        manager["enforce_command_limits"] = False
    return [
        "# Merge this into the driver's controller file, which sets update_rate.",
        *_section("controller_manager", manager),
        "",
        "# Gains and payload are compiled in. lagrange_controller can change them as it runs.",
        *_section(controller, ours),
        "",
        "# Give this one the name that MoveIt knows. It never sees a stop downstream: without the",
        "# constraints, it would report success for an arm that was braked.",
        *_section(_UPSTREAM, theirs),
    ]


def _rounded(values: Any) -> list[float]:
    return [float(f"{x:.12g}") for x in values]


def _section(node: str, parameters: dict[str, Any]) -> list[str]:
    return config_text(parameters, f"/**/{node}").splitlines()
