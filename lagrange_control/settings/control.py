"""Settings of the controller: its references and its safety layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_control.errors import SettingError
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.force import ForceSettings
from lagrange_control.settings.laws import LawSettings
from lagrange_control.settings.profiles import PROFILES
from lagrange_control.settings.schema import Group, PerJoint, flag, number, per_joint

_EACH = "rad or m"


@dataclass(frozen=True)
class TrajectorySettings(Group):
    """How trajectories are joined, and when they count as done."""

    allow_partial_joints_goal: bool = flag(
        False, "Accept trajectories that leave joints out. Those hold their position."
    )
    blend_distance: PerJoint = per_joint(
        None,
        "The farthest that a trajectory may start from the reference. Default: 0.2 rad, 0.05 m.",
        unit=_EACH,
        low=0,
    )
    blend_acceleration: PerJoint = per_joint(
        10.0,
        "The most that blending, braking and streams use, if the effort limits allow as much.",
        unit="rad/s² or m/s²",
        low=0.01,
    )
    blend_jerk: PerJoint = per_joint(
        None,
        "The most that a stream uses, if `torque_rate_limit` allows as much. Default: "
        "`blend_acceleration` in 0.04 s.",
        unit="rad/s³ or m/s³",
        low=0.01,
    )
    slow_down_trajectories: bool = flag(
        False, "Slow a trajectory that passes a velocity or effort limit, in place of refusing it."
    )
    avoid_collisions: bool = flag(
        False, "Refuse a trajectory that collides, and stop a stream of targets before it does."
    )
    move_speed: float = number(
        0.25,
        "The share of the velocity limits and of `blend_acceleration` that `move_to` uses.",
        low=0.001,
        high=1,
    )
    path_tolerance: PerJoint = per_joint(
        0.0, "The position error that aborts a motion. Zero is unchecked.", unit=_EACH, low=0
    )
    goal_tolerance: PerJoint = per_joint(
        0.0, "The position error allowed at the end. Zero is unchecked.", unit=_EACH, low=0
    )
    stopped_velocity_tolerance: float = number(
        0.01, "The speed allowed at the end. Zero is unchecked.", unit="rad/s or m/s", low=0
    )
    goal_time: float = number(
        0.0, "How late the goal may be reached. Zero waits for ever.", unit="s", low=0
    )


@dataclass(frozen=True)
class SafetySettings(Group):
    """The limits and guards that apply under every law."""

    torque_rate_limit: PerJoint = per_joint(
        None, "How fast the command may change. Default: no limit.", unit="N·m/s", low=1e-6
    )
    max_default_frequency: float = number(
        50.0,
        "A cap on the default `natural_frequency`, for the noise and flexibility of real arms.",
        unit="rad/s",
        low=0.01,
    )
    feedback_limit: PerJoint = per_joint(
        None,
        "A cap on the torque beyond the model's, for first trials. Default: none.",
        unit="N·m",
        low=0,
    )
    max_tracking_error: PerJoint = per_joint(
        None,
        "The error that stops the arm. Default: 0.1 rad or 0.025 m on a real arm, and three times "
        "that in a simulator. It grows to that as ringing lowers the gains.",
        unit=_EACH,
        low=1e-6,
    )
    max_speed: PerJoint = per_joint(
        None,
        "The speed that stops the arm. Default: 1.2 times the velocity limit.",
        unit="rad/s or m/s",
        low=1e-6,
    )
    max_oscillation: PerJoint = per_joint(
        None,
        "The amplitude of velocity, beyond the sensor's noise, from which a lasting oscillation "
        "counts. Zero is unchecked. Default: 0.01 rad/s, 0.0025 m/s.",
        unit="rad/s or m/s",
        low=0,
    )
    saturation_time: float = number(
        0.0, "How long at an effort limit stops the arm. Zero is for ever.", unit="s", low=0
    )
    limit_margin: PerJoint = per_joint(
        None,
        "How far inside a position limit the repulsion starts. Default: 0.04 rad, 0.01 m, and at "
        "most 5% of the range.",
        unit=_EACH,
        low=0,
    )
    standby_damping: PerJoint = per_joint(
        None, "The rate at which motion dies out in standby. Default: ω/3.", unit="1/s", low=0
    )
    transition_time: float = number(
        0.2, "How long a change of mode, law or gains is faded in.", unit="s", low=0, high=10
    )
    state_timeout: float = number(
        0.1, "How long without a state, beyond one period, aborts the motion.", unit="s", low=0.001
    )
    velocity_filter: float = number(
        0.0, "The time constant of a low-pass on measured velocities.", unit="s", low=0, high=0.1
    )


@dataclass(frozen=True)
class ControlSettings(SafetySettings, TrajectorySettings, ForceSettings, LawSettings, ArmSettings):
    """The options of `Controller`."""

    def changed_live(self, values: Mapping[str, Any]) -> "ControlSettings":
        """As `updated`, for a controller that runs. None asks for the profile's default."""
        usual = PROFILES[self.profile]
        new = self.updated({key: usual.get(key) if x is None else x for key, x in values.items()})
        for name, setting in self.schema().items():
            if not setting.live and getattr(new, name) != getattr(self, name):
                raise SettingError(f"{name} cannot change while the controller runs.")
        return new
