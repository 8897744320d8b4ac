"""The parameter file that loads the plugin, and chains the stock trajectory controller to it."""

from typing import Any

import numpy as np
import yaml

from lagrange_control.control.config import Config
from lagrange_control.plugin.arm_header import COMMAND_TIMEOUT, GAINS

UPSTREAM = "joint_trajectory_controller"
_GOAL_TOLERANCE = 0.01  # rad: MoveIt starts no motion from farther off
_GOAL_TIME = 0.5  # s: MoveIt waits no longer
_BEYOND_GUARD = 1.5  # so that the guard trips first, and the brake stops the arm


def controllers_yaml(config: Config, package: str, controller: str) -> list[str]:
    """The lines of the file, with `controller` as the plugin's name in the manager."""
    settings, tuning, names = config.settings, config.tuning, list(config.tuning.names)
    gains = {name: getattr(settings, name).resolve(names, np.nan) for name in GAINS}
    ours = {
        "joints": names,
        **{name: _rounded(x) for name, x in gains.items() if np.isfinite(x).all()},
        "payload_mass": float(settings.payload_mass),
        "payload_center": _rounded(settings.payload_center),
        "payload_inertia": _rounded(settings.payload_inertia),
        "command_timeout": COMMAND_TIMEOUT,
        "check_description": True,
    }
    path, goal = (x.resolve(names) for x in (settings.path_tolerance, settings.goal_tolerance))
    path = np.where(path, path, _BEYOND_GUARD * config.thresholds.error)
    goal = np.where(goal, goal, _GOAL_TOLERANCE * tuning.envelope.radian)
    tolerances = zip(names, _rounded(path), _rounded(goal), strict=True)
    theirs = {
        "joints": names,
        "command_joints": [f"{controller}/{name}" for name in names],
        "command_interfaces": ["position", "velocity", "acceleration"],
        "state_interfaces": ["position", "velocity"],
        "allow_partial_joints_goal": settings.allow_partial_joints_goal,
        "constraints": {
            "goal_time": float(settings.goal_time or _GOAL_TIME),
            "stopped_velocity_tolerance": float(settings.stopped_velocity_tolerance),
            **{name: {"trajectory": along, "goal": end} for name, along, end in tolerances},
        },
    }
    manager: dict[str, Any] = {
        controller: {"type": f"{package}/Controller"},
        UPSTREAM: {"type": f"{UPSTREAM}/JointTrajectoryController"},
    }
    if (settings.command_scale.resolve(names, 1.0) != 1).any():
        # From Kilted on, the manager would cut the motors' counts down to the URDF's N·m.
        manager["enforce_command_limits"] = False
    return [
        "# Merge this into the driver's controller file, which sets update_rate.",
        *_section("controller_manager", manager),
        "",
        f"# Gains: {', '.join(GAINS)}. Each is a number, or one for each joint.",
        *_section(controller, ours),
        "",
        "# Give this one the name that MoveIt knows. It never sees a stop downstream: without the",
        "# constraints, it would report success for an arm that was braked.",
        *_section(UPSTREAM, theirs),
    ]


def _rounded(values: Any) -> list[float]:
    return [float(f"{x:.12g}") for x in values]


def _section(node: str, parameters: dict[str, Any]) -> list[str]:
    section = {f"/**/{node}": {"ros__parameters": parameters}}
    return yaml.dump(section, Dumper=_ControllersDumper, sort_keys=False, width=96).splitlines()


class _ControllersDumper(yaml.SafeDumper):
    """ROS reads a plain `y` or `1e3` otherwise than PyYAML, so names in lists are quoted."""

    def represent_list(self, data: Any) -> Any:
        node = self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)
        for item, value in zip(node.value, data, strict=True):
            item.style = '"' if isinstance(value, str) else None
        return node


_ControllersDumper.add_representer(list, _ControllersDumper.represent_list)
