"""What tuning gives back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import Curves
from lagrange_control.autotune.procedure import untuned
from lagrange_control.description.robot import Robot
from lagrange_control.description.urdf.write import edited_urdf
from lagrange_control.errors import RunError
from lagrange_control.files import PathLike, replacing
from lagrange_control.settings.yaml_values import config_text


class TunedJoint(NamedTuple):
    """One joint's measurements, in SI units. What is unknown is NaN."""

    armature: float
    friction: float  # all of it, with any share that the arm makes up for itself
    load_friction: float  # what it gains, as a share of the load
    damping: float
    gravity_error: float  # what holding it takes beyond the model's torque
    command_gain: float  # the torque that it gives for each that is asked, if gravity shows that
    torque_gain: float  # the part of that which the controller now makes up for
    position_noise: float  # RMS while it slides, so with that of steps
    velocity_noise: float
    resonance: float  # Hz
    lacking: float  # the share of its links' inertia that it seems not to have
    unexplained: float  # the share of the probe's torque that the fit leaves
    natural_frequency: float = math.nan
    damping_ratio: float = math.nan
    roll_off: float = math.nan
    motor_stiffness: float = math.nan  # under `mit` and `position`
    motor_damping: float = math.nan
    gain_margin: float = math.nan  # dB, the least across the workspace, with the others closed
    phase_margin: float = math.nan  # degrees, likewise


class ArmMargins(NamedTuple):
    """In dB and degrees, when the feedback of all joints changes together."""

    gain: float
    phase: float


@dataclass(frozen=True, eq=False)
class TunedArm:
    """`Controller(Model(tuned.robot), **tuned.settings)` is the tuned controller."""

    robot: Robot  # with the measured rotors and friction
    settings: dict[str, Any]
    joints: dict[str, TunedJoint]
    delay: float
    rate: float
    duration: float  # of the probe, in the arm's time
    pose: Array
    doubts: tuple[str, ...]
    curves: dict[str, Curves] = field(repr=False)
    config: dict[str, Any]  # the settings, and the robot's new values, by joint name
    margins: ArmMargins | None = None  # the least across the workspace
    margins_at_pose: ArmMargins | None = None
    has_link_encoders: bool = False
    has_new_weights: bool = False  # so `robot` has other links, which no config can hold
    is_simulated: bool = False
    problem: str = ""  # why tuning did not finish

    def save(self, path: PathLike, *, beside: Mapping[str, Any] | None = None) -> None:
        """Write a ROS 2 parameter file, for `--config` and the launch files.

        `beside` has more settings for it, such as those of `load_robot` and of the nodes. If
        the links were weighed, it names a URDF with their weights, which is written next to it.
        """
        if self.has_new_weights:
            with replacing(urdf := weighed_path(path)) as scratch:
                scratch.write_bytes(edited_urdf(self.robot))
            beside = {**(beside or {}), "robot": str(urdf.expanduser().resolve())}
        with replacing(path) as scratch:
            scratch.write_text(self.to_yaml(beside=beside), encoding="utf-8")

    def to_yaml(self, *, beside: Mapping[str, Any] | None = None) -> str:
        """The text that `save` writes."""
        values = {**plain(untuned(beside or {})), **self.config}
        values["tuned_in_simulation"] = self.is_simulated
        note = "# Written by `lagrange tune`. Values by joint name override the URDF's.\n"
        if self.is_simulated:
            note += "# This tuned a simulated arm, so it does not suit a real one.\n"
        if self.problem:
            note += "# Tuning did not finish, so this has no gains, and may lack joints.\n"
        note += "".join(f"# {' '.join(doubt.split())}\n" for doubt in self.doubts)
        return note + config_text(values)


def weighed_path(config: PathLike) -> Path:
    """Where the URDF with the fitted weights goes."""
    return Path(config).with_name(f"{Path(config).stem}_weighed.urdf")


class TuningStopped(RunError):
    """Tuning did not finish, and the arm was braked. `measured` has the joints that were done."""

    def __init__(self, message: str, measured: TunedArm | None, was_interrupted: bool) -> None:
        super().__init__(message)
        self.measured, self.was_interrupted = measured, was_interrupted


def plain(value: Any, digits: int = 17) -> Any:
    """Python's own numbers and lists, which YAML can hold."""
    if isinstance(value, Mapping):
        return {key: plain(item, digits) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    if isinstance(value, float):
        return float(f"{value:.{digits}g}")
    return value if isinstance(value, int) else str(value)
