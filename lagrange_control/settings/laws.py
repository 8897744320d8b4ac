"""Settings of the control laws, and of the observer that runs beside them."""

from dataclasses import dataclass

from lagrange_control.settings.schema import (
    Group,
    PerJoint,
    flag,
    names,
    number,
    numbers,
    per_joint,
    text,
)

_TORQUE = "N·m or N"


@dataclass(frozen=True)
class GainSettings(Group):
    """Which law runs, and the gains that all laws share."""

    law: str = text(
        "computed_torque",
        "The control law: `computed_torque`, `gravity_compensation`, `pid`, `passivity`, "
        "`adaptive`, `robust`, `joint_impedance`, `cartesian_impedance`, `lqr`, or one of your "
        "own.",
    )
    law_parameters: tuple[str, ...] = names("Numbers for a law of your own, each name=value.")
    natural_frequency: PerJoint = per_joint(
        None,
        "ω, with Kp = ω². Default: the least of 0.2 × rate, 20 + 0.03 × rate, "
        "0.15 / (`loop_delay` + half a cycle) and `max_default_frequency`. It is less if a "
        "joint rings.",
        unit="rad/s",
        low=0.01,
        high=10_000,
    )
    damping_ratio: PerJoint = per_joint(1.0, "ζ, with Kd = 2ζω.", low=0.01, high=100)
    integral_ratio: PerJoint = per_joint(
        None,
        "Ki/ω³. Zero turns integral action off. Default: ζ/5, and at most 0.2.",
        low=0,
        high=10,
    )
    min_stiffness: PerJoint = per_joint(
        0.0,
        "A floor on joint stiffness, for wrists that are heavier than the model knows.",
        unit="N·m/rad",
        low=0,
    )
    roll_off: float | None = number(
        None,
        "The time constant of a low-pass on the velocity error, which keeps damping off a gear's "
        "resonance. Default: 1/(8ω) with the default ω on a real arm, and otherwise none.",
        unit="s",
        low=0,
        high=1,
    )
    feedforward_lead: float = number(
        0.0,
        "How far ahead `computed_torque` evaluates the model, so that its torque is right when it "
        "acts. The best value is `loop_delay` plus half a cycle.",
        unit="s",
        low=0,
        high=0.2,
    )
    tuned_inertia: PerJoint = per_joint(
        None,
        "The largest inertia of each joint that `natural_frequency` was chosen for. A payload or "
        "heavier links lower ω in proportion, so that the gain at a resonance does not rise.",
        unit="kg·m² or kg",
        low=1e-12,
    )
    loop_delay: float | None = number(
        None,
        "From a state until the torque that answers it acts. Default: one cycle, but on a real "
        "arm the default gains and the brake allow for 10 ms.",
        unit="s",
        low=0,
        high=0.1,
    )


@dataclass(frozen=True)
class SingleLawSettings(Group):
    """Settings that `gravity_compensation`, `pid`, `adaptive`, `robust` or `lqr` reads alone."""

    guiding_damping: PerJoint = per_joint(
        0.0, "The rate at which motion dies out under `gravity_compensation`.", unit="1/s", low=0
    )
    friction_relief: PerJoint = per_joint(
        0.0, "The share of friction that `gravity_compensation` takes away.", low=0, high=0.9
    )
    pid_p: PerJoint = per_joint(None, "Default: tuned from the model.", unit="N·m/rad", low=0)
    pid_i: PerJoint = per_joint(None, "Default: tuned from the model.", unit="N·m/(rad·s)", low=0)
    pid_d: PerJoint = per_joint(None, "Default: tuned from the model.", unit="N·m·s/rad", low=0)
    lqr_equilibrium: PerJoint = per_joint(
        None,
        "The position that `lqr` holds. Default: the equilibrium nearest to where it engages.",
        unit="rad or m",
    )
    lqr_position_weight: PerJoint = per_joint(
        None,
        "Q's diagonal for the positions. Default: from ω, or 1 if another weight is set.",
        low=0,
    )
    lqr_velocity_weight: PerJoint = per_joint(None, "The same for the velocities.", low=0)
    lqr_effort_weight: PerJoint = per_joint(None, "The same for R's diagonal.", low=1e-9)
    adapt: str = text(
        "payload",
        "Whose inertia `adaptive` estimates: that of the `payload`, or of all `links`.",
        choices=("payload", "links"),
    )
    adapt_friction: bool = flag(True, "Whether `adaptive` estimates friction too.")
    adapt_armature: bool = flag(True, "Whether `adaptive` estimates each rotor's inertia too.")
    adaptation_gain: float = number(
        1.0, "How fast `adaptive` learns, over its default. Zero freezes it.", low=0, high=10
    )
    max_adapted_mass: float | None = number(
        None,
        "The most mass that `adaptive` may add to the payload or to a link. Default: twice that "
        "of all moving links.",
        unit="kg",
        low=1e-6,
        high=1e5,
    )
    robust_relative_error: float = number(
        0.2, "The model's error that `robust` allows for, as a share of its torque.", low=0, high=10
    )
    robust_torque_error: PerJoint = per_joint(
        None,
        "The error that it allows for beyond that. Default: a quarter of the effort limit.",
        unit=_TORQUE,
        low=0,
    )
    robust_layer: float = number(
        1.0, "The width of its boundary layer, over the default.", low=0.5, high=1000
    )


@dataclass(frozen=True)
class ImpedanceSettings(Group):
    """The springs of `joint_impedance` and `cartesian_impedance`."""

    joint_stiffness: PerJoint = per_joint(
        None,
        "Default: the effort limit for each radian, and less on light joints.",
        unit="N·m/rad or N/m",
        low=0,
    )
    joint_damping: PerJoint = per_joint(
        None, "Default: what gives `damping_ratio`.", unit="N·m·s/rad or N·s/m", low=0
    )
    joint_max_error: PerJoint = per_joint(
        None,
        "The deflection past which the spring pulls no harder. Default: 0.5 rad, 0.125 m.",
        unit="rad or m",
        low=1e-6,
    )
    cartesian_stiffness: tuple[float, ...] = numbers(
        (),
        "Along x, y, z and about them, or one value for each three. Default: 500 and 30.",
        unit="N/m, N·m/rad",
        sizes=(2, 6),
        low=0,
    )
    cartesian_damping: tuple[float, ...] = numbers(
        (),
        "In the same order. Default: what gives `damping_ratio`.",
        unit="N·s/m, N·m·s/rad",
        sizes=(2, 6),
        low=0,
    )
    cartesian_axes: str = text(
        "root",
        "Whose axes those are: the `root` link's, or the `tool`'s.",
        choices=("root", "tool"),
    )
    cartesian_max_error: tuple[float, ...] = numbers(
        (0.1, 0.5),
        "The deflection on each axis past which the spring pulls no harder.",
        unit="m, rad",
        sizes=(2, 6),
        low=1e-6,
    )
    cartesian_max_force: tuple[float, ...] = numbers(
        (100.0, 30.0),
        "The largest force and moment of spring and damper together.",
        unit="N, N·m",
        sizes=(2,),
        low=1e-6,
    )
    cartesian_max_speed: tuple[float, ...] = numbers(
        (0.25, 1.0),
        "How fast a target pose is approached.",
        unit="m/s, rad/s",
        sizes=(2,),
        low=1e-6,
    )
    nullspace_posture: PerJoint = per_joint(
        None,
        "The posture to keep, as far as the tool's pose allows. Default: the reference's.",
        unit="rad or m",
    )
    nullspace_frequency: float | None = number(
        None,
        "How firmly it is kept. Zero leaves only damping. At most ω. Default: ω/4, and up to ω "
        "for a gripper.",
        unit="rad/s",
        low=0,
    )


@dataclass(frozen=True)
class ObserverSettings(Group):
    """Contact without a sensor."""

    observer_bandwidth: float | None = number(
        None,
        "How fast external torque is estimated. Default: 150, and at most the rate's value.",
        unit="rad/s",
        low=0.1,
    )
    collision_reaction: str = text(
        "none",
        "What a collision makes the controller do: `stop`, or `comply` by going to standby.",
        choices=("none", "stop", "comply"),
    )
    collision_force: float = number(
        15.0, "The force at the tool that is a collision. Zero is unchecked.", unit="N", low=0
    )
    collision_torque: PerJoint = per_joint(
        None,
        "The external torque that is a collision. Zero is unchecked. Default: a tenth of the "
        "effort limit.",
        unit=_TORQUE,
        low=0,
    )


@dataclass(frozen=True)
class LawSettings(ObserverSettings, ImpedanceSettings, SingleLawSettings, GainSettings):
    """All of the above."""
