"""Settings of the simulated arm."""

from dataclasses import dataclass

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.robot import MOST_LOAD_FRICTION
from lagrange_control.settings.schema import Group, PerJoint, setting

FAULTS = (
    "none",
    "stray",
    "frozen",
    "frozen_position",
    "velocity_scale",
    "slip",
    "second_publisher",
)


@dataclass(frozen=True)
class FlawSettings(Group, live=False):
    """Where the plant starts, and how it differs from its model."""

    initial_position: PerJoint = setting(None, unit="rad or m")
    """The position at the start. Default: the allowed position nearest to zero."""
    initial_velocity: PerJoint = setting(0.0, unit="rad/s or m/s", low=-1e3, high=1e3)
    """The velocity at the start."""
    seed: int = setting(0, low=0)
    """The seed for all noise and random faults."""
    delay: float = setting(0.0, unit="s", low=0, high=1)
    """The delay from a command until its torque acts, in steps of 1 ms."""
    position_noise: PerJoint = setting(0.0, unit="rad or m", low=0)
    """The standard deviation of the measured position."""
    velocity_noise: PerJoint = setting(0.0, unit="rad/s or m/s", low=0)
    """The standard deviation of the measured velocity."""
    effort_noise: PerJoint = setting(0.0, unit="N·m or N", low=0)
    """The standard deviation of the measured effort."""
    quantization: PerJoint = setting(0.0, unit="rad or m", low=0)
    """The encoder's resolution."""
    measure_velocity: bool = setting(True)
    """Whether the states include velocities."""
    drop_probability: float = setting(0.0, low=0, high=0.99)
    """The probability that a state is lost."""
    swap_probability: float = setting(0.0, low=0, high=0.5)
    """The probability that a state arrives after the next one."""
    shuffle_joints: bool = setting(False)
    """Whether each message lists the joints in a different order."""
    mass_scale: float = setting(1.0, low=0.01, high=100)
    """The ratio of the true masses and inertias to the model's."""
    hidden_payload_mass: float = setting(0.0, unit="kg", low=0, high=1e4)
    """The mass of a payload that the controller does not know about."""
    hidden_payload_center: tuple[float, ...] = setting((0.0, 0.0, 0.0), unit="m", sizes=(3,))
    """The hidden payload's centre of mass, in the frame of `tool_link`."""
    hidden_armature: PerJoint = setting(0.0, unit="kg·m²", low=0)
    """Rotor inertia in addition to the model's."""
    hidden_damping: PerJoint = setting(0.0, unit="N·m·s/rad", low=0)
    """Viscous friction in addition to the model's."""
    hidden_friction: PerJoint = setting(0.0, unit="N·m", low=0)
    """Coulomb friction in addition to the model's."""
    hidden_load_friction: PerJoint = setting(0.0, low=0, high=MOST_LOAD_FRICTION)
    """Load-dependent friction in addition to the model's."""
    stiction_ratio: float = setting(1.0, low=1, high=100)
    """The ratio of static friction (the breakaway torque) to Coulomb friction."""
    geared: bool = setting(False)
    """Whether to simulate a typical geared arm. Unless the model or other settings give them, each
    joint gets a rotor inertia of 1% of its effort limit, Coulomb and viscous friction of 2% each, a
    gear resonance at 15 Hz, encoder steps of 0.01 mrad, 1 mrad/s of velocity noise, and 4 ms of
    delay."""
    drive_kind: str = setting("", choices=("", "harmonic", "can"))
    """A ready set of flaws: `harmonic` drives as in a UR, or low-cost `can` motors as in an
    OpenArm. Other settings override them."""
    gear_frequency: PerJoint = setting(None, unit="Hz", low=0, high=500)
    """The resonance frequency of flexible gears. Default: rigid gears."""
    gear_damping_ratio: float = setting(0.03, low=0, high=1)
    """The damping ratio of the gears' resonance."""
    link_encoder: bool = setting(False)
    """Whether positions are read behind the gears. Velocities are not."""
    backlash: PerJoint = setting(0.0, unit="rad or m", low=0, high=0.2)
    """The whole gap in flexible gears."""
    gear_error: PerJoint = setting(0.0, unit="rad or m", low=0)
    """The amplitude of flexible gears' position ripple."""
    cogging: PerJoint = setting(0.0, unit="N·m or N", low=0)
    """The amplitude of the motors' torque ripple."""
    ripple_cycles: PerJoint = setting(200.0, low=0)
    """The cycles of both ripples in a turn of the joint."""
    can_velocity_range: PerJoint = setting(0.0, unit="rad/s", low=0)
    """Above zero, CAN frames carry velocities in 12 bits over ± this, and positions in 16 bits over
    ±12.5 rad."""
    can_effort_range: PerJoint = setting(0.0, unit="N·m", low=0)
    """Above zero, CAN frames carry torques in 12 bits over ± this."""
    sensor_fault: str = setting("none", choices=FAULTS)
    """A sensor fault to inject: an occasional `stray` position, `frozen` positions and velocities,
    a `frozen_position` alone, a wrong `velocity_scale`, an encoder's `slip`, or a
    `second_publisher`."""
    fault_start: float = setting(1.0, unit="s", low=0)
    """The time at which the sensor fault begins."""
    fault_joints: tuple[str, ...] = setting(())
    """The joints that the sensor fault affects. Default: all."""
    fault_size: float | None = setting(None)
    """The size of the sensor fault: the offset of `stray` and `slip` (default: 0.09), the factor of
    `velocity_scale` (default: −1), or the position that `second_publisher` sends (default: 0)."""
    fault_period: float = setting(0.1, unit="s", low=0)
    """The time between two states from `stray` or `second_publisher`."""
    push_force: tuple[float, ...] = setting((), unit="N", sizes=(1, 3))
    """A disturbance force on `tool_link`. Give x, y, z in the root link's axes, or only a magnitude
    for a random direction."""
    push_start: float = setting(1.0, unit="s", low=0)
    """The time of the first push."""
    push_duration: float = setting(0.2, unit="s", low=0)
    """How long a push lasts."""
    push_period: float = setting(0.0, unit="s", low=0)
    """The time from one push to the next. Zero pushes only once."""


@dataclass(frozen=True)
class WorldSettings(Group, live=False):
    """What the tool can touch, besides the robot's `boxes` and `floor`, and its force sensor."""

    planes: tuple[float, ...] = setting((), unit="m", row=6, low=-1e3, high=1e3)
    """Solid planes that the tool can touch. Each has six numbers: a point in the root link's frame,
    and then the outward normal."""
    hidden_boxes: tuple[float, ...] = setting((), unit="m, rad", row=9, low=-1e3, high=1e3)
    """Boxes that the tool can touch, but that the collision checks do not know about. Each has nine
    numbers: the centre, the side lengths, and roll, pitch and yaw."""
    contact_stiffness: tuple[float, ...] = setting((), unit="N/m", row=1, low=1, high=1e8)
    """The stiffness of the surfaces. Give one value, or one for each surface in the order `boxes`,
    `hidden_boxes`, `floor`, `planes`. Default: 30,000."""
    contact_damping: tuple[float, ...] = setting((), unit="N·s/m", row=1, low=0)
    """The damping of the surfaces, in the order of `contact_stiffness`. Default: the stiffness × 3
    ms."""
    contact_friction: tuple[float, ...] = setting((), row=1, low=0, high=2)
    """The friction coefficient of the surfaces, in the order of `contact_stiffness`. Default:
    0.3."""
    tool_points: tuple[float, ...] = setting((), unit="m", row=3, low=-1e3, high=1e3)
    """The tool's contact points, each as x, y, z in the frame of `tool_link`. Default: that link's
    origin."""
    tool_radius: float = setting(0.0, unit="m", low=0, high=10)
    """The radius of a sphere around each of the `tool_points`."""
    wrench_sensor: bool = setting(False)
    """Whether `simulate` passes the readings of a force–torque sensor to the controller."""
    wrench_link: str = setting("")
    """The link at which the force–torque sensor measures. Default: `tool_link`."""
    wrench_bias: tuple[float, ...] = setting((0.0,) * 6, unit="N, N·m", sizes=(6,))
    """The force–torque sensor's reading with no load."""
    wrench_noise: tuple[float, ...] = setting((0.0, 0.0), unit="N, N·m", sizes=(2,), low=0)
    """The standard deviations of the sensor's forces and moments."""


@dataclass(frozen=True)
class PlantSettings(WorldSettings, FlawSettings, ArmSettings):
    """The options of `Plant`."""
