"""Settings of the control laws, and of the observer that runs beside them."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, PerJoint, setting

_TORQUE = "N·m or N"


@dataclass(frozen=True)
class LawSettings(Group):
    """Which law runs, the gains that all laws share, and then each law's own."""

    law: str = setting("computed_torque")
    """The control law: `computed_torque`, `gravity_compensation`, `pid`, `passivity`, `adaptive`,
    `robust`, `joint_impedance`, `cartesian_impedance`, `lqr`, or one of your own."""
    law_parameters: tuple[str, ...] = setting(())
    """Numeric parameters for a law of your own, each written as name=value."""
    natural_frequency: PerJoint = setting(None, unit="rad/s", low=0.01, high=10_000)
    """The natural frequency ω of the closed loop, which sets its bandwidth: Kp = ω². Default: the
    smallest of 0.2 × rate, 20 + 0.03 × rate, 0.15 / (`loop_delay` + half a cycle) and
    `max_default_frequency`. The controller lowers the default if a joint oscillates."""
    damping_ratio: PerJoint = setting(1.0, low=0.01, high=100)
    """The damping ratio ζ of the closed loop: Kd = 2ζω."""
    integral_ratio: PerJoint = setting(None, low=0, high=10)
    """The integral gain, as Ki/ω³. The integrator has anti-windup, and zero turns it off. Default:
    ζ/5, but at most 0.2."""
    min_stiffness: PerJoint = setting(0.0, unit="N·m/rad", low=0)
    """A lower bound on each joint's stiffness. Use it for a wrist whose rotor inertia is missing
    from the model."""
    roll_off: PerJoint = setting(None, unit="s", low=0, high=1)
    """The time constant of a low-pass filter on the velocity error. It keeps the damping from
    exciting a gear's resonance. Default: 1/(8ω) on a real arm with the default ω, and otherwise no
    filter."""
    feedforward_lead: float = setting(0.0, unit="s", low=0, high=0.2)
    """Delay compensation: how far ahead in time `computed_torque` evaluates its feedforward. The
    best value is `loop_delay` plus half a cycle."""
    velocity_lag: float = setting(0.0, unit="s", low=0, high=0.2)
    """How late the measured velocity is beside the position, as after a driver's filter.
    `computed_torque` compares it with a reference velocity that is as late."""
    breakaway_friction: PerJoint = setting(0.0, unit="N·m", low=0)
    """The further friction that `computed_torque` feeds forward to a joint that is yet to move.
    It is for an arm that makes up for its own friction only once it moves."""
    presliding: PerJoint = setting(0.0, unit="rad or m", low=0, high=0.1)
    """The travel over which the friction that `computed_torque` feeds forward builds up and
    reverses, as in Dahl's model. Zero makes it a step."""
    tuned_inertia: PerJoint = setting(None, unit="kg·m² or kg", low=1e-12)
    """The largest inertia of each joint that `natural_frequency` was tuned for. If a payload or
    heavier links exceed it, the controller lowers ω in proportion, so that the gain at a gear's
    resonance does not rise."""
    loop_delay: float | None = setting(None, unit="s", low=0, high=0.1)
    """The latency from measuring a state until the resulting torque acts. Default: one cycle. On a
    real arm, the default gains and the brake assume 10 ms unless you set it."""

    # Settings that `gravity_compensation`, `pid`, `adaptive`, `robust` or `lqr` reads alone.
    guiding_damping: PerJoint = setting(0.0, unit="1/s", low=0)
    """The damping under `gravity_compensation`, as the rate at which velocity decays."""
    friction_relief: PerJoint = setting(0.0, low=0, high=0.9)
    """The fraction of the model's friction that `gravity_compensation` compensates for."""
    pid_p: PerJoint = setting(None, unit="N·m/rad", low=0)
    """The proportional gain of `pid`. Default: computed from the model."""
    pid_i: PerJoint = setting(None, unit="N·m/(rad·s)", low=0)
    """The integral gain of `pid`. Default: computed from the model."""
    pid_d: PerJoint = setting(None, unit="N·m·s/rad", low=0)
    """The derivative gain of `pid`. Default: computed from the model."""
    lqr_equilibrium: PerJoint = setting(None, unit="rad or m")
    """The position that `lqr` holds. Default: the equilibrium nearest to the position at which it
    engages."""
    lqr_position_weight: PerJoint = setting(None, low=0)
    """The diagonal of the LQR weight Q for the positions. Default: computed from ω, or 1 if another
    weight is set."""
    lqr_velocity_weight: PerJoint = setting(None, low=0)
    """The diagonal of the LQR weight Q for the velocities. Default: computed from ω and ζ, or 1 if
    another weight is set."""
    lqr_effort_weight: PerJoint = setting(None, low=1e-9)
    """The diagonal of the LQR weight R for the torques. Default: computed from the inertia, or 1 if
    another weight is set."""
    adapt: str = setting("payload", choices=("payload", "links"))
    """Which inertial parameters `adaptive` estimates: those of the `payload`, or those of all
    `links`."""
    adapt_friction: bool = setting(True)
    """Whether `adaptive` also estimates friction."""
    adapt_armature: bool = setting(False)
    """Whether `adaptive` also estimates rotor inertia. Use it on geared arms only: under an unknown
    payload, a light joint without a rotor learns a false one and oscillates."""
    adaptation_gain: float = setting(1.0, low=0, high=10)
    """A factor on the default adaptation rate of `adaptive`. Zero freezes the estimates."""
    max_adapted_mass: float | None = setting(None, unit="kg", low=1e-6, high=1e5)
    """The largest mass that `adaptive` may add to the payload or to a link. Default: twice the mass
    of all moving links."""
    robust_relative_error: float = setting(0.2, low=0, high=10)
    """The model error that `robust` allows for, as a fraction of the model's torque."""
    robust_torque_error: PerJoint = setting(None, unit=_TORQUE, low=0)
    """The constant torque error that `robust` allows for in addition. Default: a quarter of the
    effort limit."""
    robust_layer: float = setting(1.0, low=0.5, high=1000)
    """A factor on the default width of the boundary layer of `robust`. Raise it against chatter."""

    # The springs of `joint_impedance` and `cartesian_impedance`.
    joint_stiffness: PerJoint = setting(None, unit="N·m/rad or N/m", low=0)
    """The stiffness of `joint_impedance`. Default: the effort limit per radian, or less for a light
    joint."""
    joint_damping: PerJoint = setting(None, unit="N·m·s/rad or N·s/m", low=0)
    """The damping of `joint_impedance`. Default: computed from `damping_ratio`."""
    joint_max_error: PerJoint = setting(None, unit="rad or m", low=1e-6)
    """The deflection beyond which the spring torque of `joint_impedance` stops growing. Default:
    0.5 rad or 0.125 m."""
    cartesian_stiffness: tuple[float, ...] = setting((), unit="N/m, N·m/rad", sizes=(2, 6), low=0)
    """The stiffness of `cartesian_impedance`. Give six values, along and about x, y and z, or two,
    for translation and rotation. Default: 500 and 30."""
    cartesian_damping: tuple[float, ...] = setting((), unit="N·s/m, N·m·s/rad", sizes=(2, 6), low=0)
    """The damping of `cartesian_impedance`, in the order of `cartesian_stiffness`. Default:
    computed from `damping_ratio`."""
    cartesian_axes: str = setting("root", choices=("root", "tool"))
    """The axes in which the Cartesian stiffness and damping are given: those of the `root` link or
    of the `tool`."""
    cartesian_max_error: tuple[float, ...] = setting(
        (0.1, 0.5), unit="m, rad", sizes=(2, 6), low=1e-6
    )
    """The deflection on each axis beyond which the Cartesian spring's force stops growing."""
    cartesian_max_force: tuple[float, ...] = setting(
        (100.0, 30.0), unit="N, N·m", sizes=(2,), low=1e-6
    )
    """The largest force and moment that the Cartesian spring and damper exert together."""
    cartesian_max_speed: tuple[float, ...] = setting(
        (0.25, 1.0), unit="m/s, rad/s", sizes=(2,), low=1e-6
    )
    """The largest linear and angular speed at which the tool approaches a target pose."""
    nullspace_posture: PerJoint = setting(None, unit="rad or m")
    """The joint positions that `cartesian_impedance` pulls towards in the null space, without
    moving the tool. Default: the reference."""
    nullspace_frequency: float | None = setting(None, unit="rad/s", low=0)
    """The natural frequency of the null space controller, up to ω. Zero leaves only damping.
    Default: ω/4, or up to ω for a gripper's joints."""

    # Contact without a sensor.
    observer_bandwidth: float | None = setting(None, unit="rad/s", low=0.1)
    """The bandwidth of the momentum observer, which estimates the external torque. Default: 150,
    but at most the control rate in Hz."""
    collision_reaction: str = setting("none", choices=("none", "stop", "comply"))
    """What the controller does when it detects a collision: `none`, `stop`, or `comply`, which goes
    to standby."""
    collision_force: float = setting(15.0, unit="N", low=0)
    """The external force at the tool that counts as a collision. Zero turns the check off."""
    collision_torque: PerJoint = setting(None, unit=_TORQUE, low=0)
    """The external joint torque that counts as a collision. Zero turns the check off. Default: a
    tenth of the effort limit."""
