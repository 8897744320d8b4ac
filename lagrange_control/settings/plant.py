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
        None, "Default: the allowed position nearest zero.", unit="rad or m", live=False
    )
    initial_velocity: PerJoint = per_joint(
        0.0, "The velocity at the start.", unit="rad/s or m/s", low=-1e3, high=1e3, live=False
    )
    seed: int = integer(0, "The seed of everything random.", low=0, live=False)
    delay: float = number(
        0.0, "From a command to its torque, in steps of 1 ms.", unit="s", low=0, high=1, live=False
    )
    position_noise: PerJoint = per_joint(
        0.0, "Standard deviation of measured position.", unit="rad or m", low=0, live=False
    )
    velocity_noise: PerJoint = per_joint(
        0.0, "Standard deviation of measured velocity.", unit="rad/s or m/s", low=0, live=False
    )
    effort_noise: PerJoint = per_joint(
        0.0, "Standard deviation of measured effort.", unit="N·m or N", low=0, live=False
    )
    quantization: PerJoint = per_joint(
        0.0, "One step of the encoder.", unit="rad or m", low=0, live=False
    )
    measure_velocity: bool = flag(True, "Whether states have velocities.", live=False)
    drop_probability: float = number(
        0.0, "The share of states that are lost.", low=0, high=0.99, live=False
    )
    swap_probability: float = number(
        0.0, "The share of states that arrive after the next one.", low=0, high=0.5, live=False
    )
    shuffle_joints: bool = flag(
        False, "Name the joints in another order in every message.", live=False
    )
    mass_scale: float = number(
        1.0, "True masses and inertias over the model's.", low=0.01, high=100, live=False
    )
    hidden_payload_mass: float = number(
        0.0, "A payload that nobody was told of.", unit="kg", low=0, high=1e4, live=False
    )
    hidden_payload_center: tuple[float, ...] = numbers(
        (0.0, 0.0, 0.0), "Its centre of mass in `tool_link`.", unit="m", sizes=(3,), live=False
    )
    hidden_armature: PerJoint = per_joint(
        0.0, "Rotor inertia beyond the model's.", unit="kg·m²", low=0, live=False
    )
    hidden_damping: PerJoint = per_joint(
        0.0, "Viscous friction beyond the model's.", unit="N·m·s/rad", low=0, live=False
    )
    hidden_friction: PerJoint = per_joint(
        0.0, "Coulomb friction beyond the model's.", unit="N·m", low=0, live=False
    )
    hidden_load_friction: PerJoint = per_joint(
        0.0, "Load friction beyond the model's.", low=0, high=MOST_LOAD_FRICTION, live=False
    )
    stiction_ratio: float = number(
        1.0, "Breakaway torque over Coulomb friction.", low=1, high=100, live=False
    )
    geared: bool = flag(
        False,
        "A realistic geared arm. Where the model and these settings give none, each joint gets a "
        "rotor of 1% of its effort limit, 2% of Coulomb and of viscous friction, gears that ring "
        "at 15 Hz, encoder steps of 0.01 mrad and 1 mrad/s of noise, with 4 ms of delay.",
        live=False,
    )
    gear_frequency: PerJoint = per_joint(
        None,
        "The resonance of flexible gears, with the encoder on the motor. Default: rigid.",
        unit="Hz",
        low=0,
        high=500,
        live=False,
    )
    gear_damping_ratio: float = number(0.03, "That resonance's damping.", low=0, high=1, live=False)
    sensor_fault: str = text(
        "none",
        "What goes wrong with the states: a `stray` position now and then, `frozen` positions and "
        "velocities, a `frozen_position`, a wrong `velocity_scale`, an encoder's `slip`, or a "
        "`second_publisher`.",
        choices=FAULTS,
        live=False,
    )
    fault_start: float = number(1.0, "When that fault begins.", unit="s", low=0, live=False)
    fault_joints: tuple[str, ...] = names("The joints that it affects. Default: all.", live=False)
    fault_size: float | None = number(
        None,
        "The offset of `stray` and `slip` (default: 0.09), the factor of `velocity_scale` (−1), or "
        "the position that `second_publisher` sends (0).",
        live=False,
    )
    fault_period: float = number(
        0.1,
        "From one `stray` or `second_publisher` state to the next.",
        unit="s",
        low=0,
        live=False,
    )
    push_force: tuple[float, ...] = numbers(
        (),
        "A force on `tool_link`: x, y, z in the root link's axes, or its size alone for a random "
        "direction.",
        unit="N",
        sizes=(1, 3),
        live=False,
    )
    push_start: float = number(1.0, "When the first push comes.", unit="s", low=0, live=False)
    push_duration: float = number(0.2, "How long a push lasts.", unit="s", low=0, live=False)
    push_period: float = number(
        0.0, "From one push to the next. Zero pushes once.", unit="s", low=0, live=False
    )


_WITHIN_REACH: dict[str, Any] = {"low": -1e3, "high": 1e3, "live": False}


@dataclass(frozen=True)
class WorldSettings(Group):
    """What the tool can touch, besides the robot's `boxes` and `floor`, and its force sensor."""

    planes: tuple[float, ...] = numbers(
        (),
        "Solid planes, six numbers each: a point in the root link's frame, then the normal, which "
        "points out of the solid.",
        unit="m",
        row=6,
        **_WITHIN_REACH,
    )
    hidden_boxes: tuple[float, ...] = numbers(
        (),
        "Boxes that the collision checks do not know, nine numbers each: the centre, the lengths "
        "of the sides, and roll, pitch and yaw.",
        unit="m, rad",
        row=9,
        **_WITHIN_REACH,
    )
    contact_stiffness: tuple[float, ...] = numbers(
        (),
        "One value, or one for each of `boxes`, `hidden_boxes`, `floor` and `planes`, in that "
        "order. Default: 30,000.",
        unit="N/m",
        row=1,
        low=1,
        high=1e8,
        live=False,
    )
    contact_damping: tuple[float, ...] = numbers(
        (), "Likewise. Default: the stiffness × 3 ms.", unit="N·s/m", row=1, low=0, live=False
    )
    contact_friction: tuple[float, ...] = numbers(
        (), "Coulomb's coefficient, likewise. Default: 0.3.", row=1, low=0, high=2, live=False
    )
    tool_points: tuple[float, ...] = numbers(
        (),
        "The points that touch, as x, y, z in `tool_link`. Default: its origin.",
        unit="m",
        row=3,
        **_WITHIN_REACH,
    )
    tool_radius: float = number(
        0.0, "The radius of a sphere around each of those.", unit="m", low=0, high=10, live=False
    )
    wrench_sensor: bool = flag(
        False, "`simulate` gives the controller a force–torque sensor's readings.", live=False
    )
    wrench_link: str = text("", "Where that sensor sits. Default: `tool_link`.", live=False)
    wrench_bias: tuple[float, ...] = numbers(
        (0.0,) * 6, "What it reads with no load.", unit="N, N·m", sizes=(6,), live=False
    )
    wrench_noise: tuple[float, ...] = numbers(
        (0.0, 0.0),
        "The standard deviation of its forces and of its moments.",
        unit="N, N·m",
        sizes=(2,),
        low=0,
        live=False,
    )


@dataclass(frozen=True)
class PlantSettings(WorldSettings, FlawSettings, ArmSettings):
    """The options of `Plant`."""
