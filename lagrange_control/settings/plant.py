"""Settings of the simulated arm."""

from dataclasses import dataclass
from typing import Any

from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.robot import MOST_LOAD_FRICTION
from lagrange_control.settings.schema import (
    Group,
    PerJoint,
    flag,
    integer,
    names,
    number,
    numbers,
    per_joint,
    text,
)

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
class FlawSettings(Group):
    """Where the plant starts, and how it differs from its model."""

    initial_position: PerJoint = per_joint(
        None,
        "The position at the start. Default: the allowed position nearest to zero.",
        unit="rad or m",
        live=False,
    )
    initial_velocity: PerJoint = per_joint(
        0.0, "The velocity at the start.", unit="rad/s or m/s", low=-1e3, high=1e3, live=False
    )
    seed: int = integer(0, "The seed for all noise and random faults.", low=0, live=False)
    delay: float = number(
        0.0,
        "The delay from a command until its torque acts, in steps of 1 ms.",
        unit="s",
        low=0,
        high=1,
        live=False,
    )
    position_noise: PerJoint = per_joint(
        0.0, "The standard deviation of the measured position.", unit="rad or m", low=0, live=False
    )
    velocity_noise: PerJoint = per_joint(
        0.0,
        "The standard deviation of the measured velocity.",
        unit="rad/s or m/s",
        low=0,
        live=False,
    )
    effort_noise: PerJoint = per_joint(
        0.0, "The standard deviation of the measured effort.", unit="N·m or N", low=0, live=False
    )
    quantization: PerJoint = per_joint(
        0.0, "The encoder's resolution.", unit="rad or m", low=0, live=False
    )
    measure_velocity: bool = flag(True, "Whether the states include velocities.", live=False)
    drop_probability: float = number(
        0.0, "The probability that a state is lost.", low=0, high=0.99, live=False
    )
    swap_probability: float = number(
        0.0, "The probability that a state arrives after the next one.", low=0, high=0.5, live=False
    )
    shuffle_joints: bool = flag(
        False, "Whether each message lists the joints in a different order.", live=False
    )
    mass_scale: float = number(
        1.0,
        "The ratio of the true masses and inertias to the model's.",
        low=0.01,
        high=100,
        live=False,
    )
    hidden_payload_mass: float = number(
        0.0,
        "The mass of a payload that the controller does not know about.",
        unit="kg",
        low=0,
        high=1e4,
        live=False,
    )
    hidden_payload_center: tuple[float, ...] = numbers(
        (0.0, 0.0, 0.0),
        "The hidden payload's centre of mass, in the frame of `tool_link`.",
        unit="m",
        sizes=(3,),
        live=False,
    )
    hidden_armature: PerJoint = per_joint(
        0.0, "Rotor inertia in addition to the model's.", unit="kg·m²", low=0, live=False
    )
    hidden_damping: PerJoint = per_joint(
        0.0, "Viscous friction in addition to the model's.", unit="N·m·s/rad", low=0, live=False
    )
    hidden_friction: PerJoint = per_joint(
        0.0, "Coulomb friction in addition to the model's.", unit="N·m", low=0, live=False
    )
    hidden_load_friction: PerJoint = per_joint(
        0.0,
        "Load-dependent friction in addition to the model's.",
        low=0,
        high=MOST_LOAD_FRICTION,
        live=False,
    )
    stiction_ratio: float = number(
        1.0,
        "The ratio of static friction (the breakaway torque) to Coulomb friction.",
        low=1,
        high=100,
        live=False,
    )
    geared: bool = flag(
        False,
        "Whether to simulate a typical geared arm. Unless the model or other settings give them, "
        "each joint gets a rotor inertia of 1% of its effort limit, Coulomb and viscous friction "
        "of 2% each, a gear resonance at 15 Hz, encoder steps of 0.01 mrad, 1 mrad/s of velocity "
        "noise, and 4 ms of delay.",
        live=False,
    )
    drive_kind: str = text(
        "",
        "A ready set of flaws: `harmonic` drives as in a UR, or low-cost `can` motors as in an "
        "OpenArm. Other settings override them.",
        choices=("", "harmonic", "can"),
        live=False,
    )
    gear_frequency: PerJoint = per_joint(
        None,
        "The resonance frequency of flexible gears. Default: rigid gears.",
        unit="Hz",
        low=0,
        high=500,
        live=False,
    )
    gear_damping_ratio: float = number(
        0.03, "The damping ratio of the gears' resonance.", low=0, high=1, live=False
    )
    link_encoder: bool = flag(
        False, "Whether positions are read behind the gears. Velocities are not.", live=False
    )
    backlash: PerJoint = per_joint(
        0.0, "The whole gap in flexible gears.", unit="rad or m", low=0, high=0.2, live=False
    )
    gear_error: PerJoint = per_joint(
        0.0, "The amplitude of flexible gears' position ripple.", unit="rad or m", low=0, live=False
    )
    cogging: PerJoint = per_joint(
        0.0, "The amplitude of the motors' torque ripple.", unit="N·m or N", low=0, live=False
    )
    ripple_cycles: PerJoint = per_joint(
        200.0, "The cycles of both ripples in a turn of the joint.", low=0, live=False
    )
    can_velocity_range: PerJoint = per_joint(
        0.0,
        "Above zero, CAN frames carry velocities in 12 bits over ± this, and positions in 16 bits "
        "over ±12.5 rad.",
        unit="rad/s",
        low=0,
        live=False,
    )
    can_effort_range: PerJoint = per_joint(
        0.0,
        "Above zero, CAN frames carry torques in 12 bits over ± this.",
        unit="N·m",
        low=0,
        live=False,
    )
    sensor_fault: str = text(
        "none",
        "A sensor fault to inject: an occasional `stray` position, `frozen` positions and "
        "velocities, a `frozen_position` alone, a wrong `velocity_scale`, an encoder's `slip`, or "
        "a `second_publisher`.",
        choices=FAULTS,
        live=False,
    )
    fault_start: float = number(
        1.0, "The time at which the sensor fault begins.", unit="s", low=0, live=False
    )
    fault_joints: tuple[str, ...] = names(
        "The joints that the sensor fault affects. Default: all.", live=False
    )
    fault_size: float | None = number(
        None,
        "The size of the sensor fault: the offset of `stray` and `slip` (default: 0.09), the "
        "factor of `velocity_scale` (default: −1), or the position that `second_publisher` sends "
        "(default: 0).",
        live=False,
    )
    fault_period: float = number(
        0.1,
        "The time between two states from `stray` or `second_publisher`.",
        unit="s",
        low=0,
        live=False,
    )
    push_force: tuple[float, ...] = numbers(
        (),
        "A disturbance force on `tool_link`. Give x, y, z in the root link's axes, or only a "
        "magnitude for a random direction.",
        unit="N",
        sizes=(1, 3),
        live=False,
    )
    push_start: float = number(1.0, "The time of the first push.", unit="s", low=0, live=False)
    push_duration: float = number(0.2, "How long a push lasts.", unit="s", low=0, live=False)
    push_period: float = number(
        0.0,
        "The time from one push to the next. Zero pushes only once.",
        unit="s",
        low=0,
        live=False,
    )


_WITHIN_REACH: dict[str, Any] = {"low": -1e3, "high": 1e3, "live": False}


@dataclass(frozen=True)
class WorldSettings(Group):
    """What the tool can touch, besides the robot's `boxes` and `floor`, and its force sensor."""

    planes: tuple[float, ...] = numbers(
        (),
        "Solid planes that the tool can touch. Each has six numbers: a point in the root link's "
        "frame, and then the outward normal.",
        unit="m",
        row=6,
        **_WITHIN_REACH,
    )
    hidden_boxes: tuple[float, ...] = numbers(
        (),
        "Boxes that the tool can touch, but that the collision checks do not know about. Each has "
        "nine numbers: the centre, the side lengths, and roll, pitch and yaw.",
        unit="m, rad",
        row=9,
        **_WITHIN_REACH,
    )
    contact_stiffness: tuple[float, ...] = numbers(
        (),
        "The stiffness of the surfaces. Give one value, or one for each surface in the order "
        "`boxes`, `hidden_boxes`, `floor`, `planes`. Default: 30,000.",
        unit="N/m",
        row=1,
        low=1,
        high=1e8,
        live=False,
    )
    contact_damping: tuple[float, ...] = numbers(
        (),
        "The damping of the surfaces, in the order of `contact_stiffness`. Default: the stiffness "
        "× 3 ms.",
        unit="N·s/m",
        row=1,
        low=0,
        live=False,
    )
    contact_friction: tuple[float, ...] = numbers(
        (),
        "The friction coefficient of the surfaces, in the order of `contact_stiffness`. Default: "
        "0.3.",
        row=1,
        low=0,
        high=2,
        live=False,
    )
    tool_points: tuple[float, ...] = numbers(
        (),
        "The tool's contact points, each as x, y, z in the frame of `tool_link`. Default: that "
        "link's origin.",
        unit="m",
        row=3,
        **_WITHIN_REACH,
    )
    tool_radius: float = number(
        0.0,
        "The radius of a sphere around each of the `tool_points`.",
        unit="m",
        low=0,
        high=10,
        live=False,
    )
    wrench_sensor: bool = flag(
        False,
        "Whether `simulate` passes the readings of a force–torque sensor to the controller.",
        live=False,
    )
    wrench_link: str = text(
        "", "The link at which the force–torque sensor measures. Default: `tool_link`.", live=False
    )
    wrench_bias: tuple[float, ...] = numbers(
        (0.0,) * 6,
        "The force–torque sensor's reading with no load.",
        unit="N, N·m",
        sizes=(6,),
        live=False,
    )
    wrench_noise: tuple[float, ...] = numbers(
        (0.0, 0.0),
        "The standard deviations of the sensor's forces and moments.",
        unit="N, N·m",
        sizes=(2,),
        low=0,
        live=False,
    )


@dataclass(frozen=True)
class PlantSettings(WorldSettings, FlawSettings, ArmSettings):
    """The options of `Plant`."""
