"""Settings of the controller: its references, its force control and its safety layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_control.errors import SettingError
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.laws import LawSettings
from lagrange_control.settings.profiles import PROFILES
from lagrange_control.settings.schema import Group, PerJoint, setting

_EACH = "rad or m"


@dataclass(frozen=True)
class TrajectorySettings(Group):
    """How trajectories are joined, and when they count as done."""

    allow_partial_joints_goal: bool = setting(False)
    """Whether to accept trajectories that leave joints out. Those joints hold their position."""
    blend_distance: PerJoint = setting(None, unit=_EACH, low=0)
    """The largest distance between the reference and a trajectory's start that the controller
    blends over. Default: 0.2 rad or 0.05 m."""
    blend_acceleration: PerJoint = setting(10.0, unit="rad/s² or m/s²", low=0.01)
    """The acceleration limit for blending into a trajectory, for slowing down after one, and for
    streams. The controller uses less if the effort limits require it."""
    blend_jerk: PerJoint = setting(None, unit="rad/s³ or m/s³", low=0.01)
    """The jerk limit for blending, for slowing down and for streams. The controller uses less if
    `torque_rate_limit` requires it. Default: `blend_acceleration` / 0.04 s."""
    slow_down_trajectories: bool = setting(False)
    """Whether to slow down a trajectory that exceeds a velocity or effort limit, instead of
    refusing it."""
    avoid_collisions: bool = setting(True)
    """Whether to refuse a trajectory that collides, and to stop a stream before it collides."""
    move_speed: float = setting(0.25, low=0.001, high=1)
    """The fraction of the velocity limits and of `blend_acceleration` that `move_to` uses.

    A lone or distant joint target is approached at the same fraction of the velocity limits.
    """
    path_tolerance: PerJoint = setting(0.0, unit=_EACH, low=0)
    """The position error at which a motion is aborted. Zero turns the check off."""
    goal_tolerance: PerJoint = setting(None, unit=_EACH, low=0)
    """The position error allowed at the end of a motion. Zero turns the check off. Default: 0.01
    rad or 2.5 mm. For a pose, and under `cartesian_impedance`: 5 mm and 0.05 rad at the tool."""
    stopped_velocity_tolerance: float = setting(0.01, unit="rad/s or m/s", low=0)
    """The speed allowed at the end of a motion. Zero turns the check off."""
    goal_time: float | None = setting(None, unit="s", low=0)
    """How long after the end of a motion the goal may still be reached. Zero waits indefinitely.
    Default: 3 s."""


@dataclass(frozen=True)
class ForceSettings(Group):
    """How a wrench is exerted."""

    approach_speed: float = setting(0.02, unit="m/s", low=1e-4, high=0.25)
    """The tool's speed while it approaches a surface, before it makes contact."""
    approach_distance: float = setting(0.05, unit="m", low=1e-4, high=10)
    """How far the tool may approach without making contact, before the arm is stopped."""
    force_bandwidth: float | None = setting(None, unit="rad/s", low=0.01)
    """The bandwidth of the force control loop. Values above twice the default are clamped. Default:
    ω/2, or less if the loop has a long delay."""


@dataclass(frozen=True)
class SafetySettings(Group):
    """The limits and guards that apply under every law."""

    torque_rate_limit: PerJoint = setting(None, unit="N·m/s", low=1e-6)
    """The slew rate limit: how fast the commanded torque may change. Default: no limit."""
    max_default_frequency: float = setting(50.0, unit="rad/s", low=0.01)
    """An upper bound on the default `natural_frequency`. It allows for the noise and flexibility of
    real arms."""
    feedback_limit: PerJoint = setting(None, unit="N·m", low=0)
    """The largest feedback torque, which is the command minus the model's feedforward. Use it for
    first trials. Default: no limit."""
    max_tracking_error: PerJoint = setting(None, unit=_EACH, low=1e-6)
    """The position error at which the arm is stopped. Default: 0.3 rad or 0.075 m in a simulator,
    and a third of that on a real arm. If an oscillation lowers the gains, the real arm's default
    grows, up to the simulator's."""
    max_speed: PerJoint = setting(None, unit="rad/s or m/s", low=1e-6)
    """The joint speed at which the arm is stopped. Default: 1.2 times the velocity limit."""
    max_oscillation: PerJoint = setting(None, unit="rad/s or m/s", low=0)
    """The velocity amplitude, above the sensor's noise, at which a sustained oscillation trips the
    guard. Zero turns the guard off. Default: 0.03 rad/s or 0.0075 m/s, or half of that where
    the gains would only be lowered, and up to 0.2 rad/s more on a joint that cogging shakes."""
    grip_force: PerJoint = setting(None, unit="N or N·m", low=0)
    """What a finger's joint squeezes with when it is blocked. Zero makes it an ordinary joint.
    Default: under a tracking law, a fifth of the effort limit on each joint that is a finger by its
    name or place."""
    max_blocking_torque: PerJoint = setting(None, unit="N·m", low=0)
    """The torque with which a tracking law may press on something that is in its way, before the
    motion is aborted. A load's weight does not count. Zero turns the check off. Default: a quarter
    of the effort limit."""
    saturation_time: float = setting(0.0, unit="s", low=0)
    """How long a joint may stay at its effort limit before the arm is stopped. Zero turns the guard
    off."""
    limit_margin: PerJoint = setting(None, unit=_EACH, low=0)
    """The distance from a position limit at which the controller starts to push the joint back.
    Default: 0.04 rad or 0.01 m, but at most 5% of the joint's range."""
    standby_damping: PerJoint = setting(None, unit="1/s", low=0)
    """The damping in standby, as the rate at which velocity decays. It is capped at what the loop's
    lag allows. Default: ω/3."""
    transition_time: float = setting(0.2, unit="s", low=0, high=10)
    """The time over which a change of mode, law or gains is faded in, for a bumpless transfer."""
    state_timeout: float = setting(0.1, unit="s", low=0.001)
    """How long states may be missing, beyond one period, before the motion is aborted."""
    velocity_filter: float = setting(0.0, unit="s", low=0, high=0.1)
    """The time constant of a low-pass filter on the measured velocities. Zero turns it off."""


@dataclass(frozen=True)
class ControlSettings(SafetySettings, TrajectorySettings, ForceSettings, LawSettings, ArmSettings):
    """The options of `Controller`."""

    tuned_in_simulation: bool = setting(False, live=False)
    """Tuning sets it for a simulated arm. Such a config is refused for a real one."""

    def changed_live(self, values: Mapping[str, Any]) -> "ControlSettings":
        """As `updated`, for a controller that runs. None asks for the profile's default."""
        usual = PROFILES[self.profile]
        new = self.updated({key: usual.get(key) if x is None else x for key, x in values.items()})
        for name, item in self.schema().items():
            if not item.live and getattr(new, name) != getattr(self, name):
                raise SettingError(f"{name} cannot change while the controller runs.")
        return new
