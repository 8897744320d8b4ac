"""Settings that describe an arm and its driver. Controller and plant must agree on them."""

from dataclasses import dataclass

from lagrange_control.settings.profiles import PROFILES
from lagrange_control.settings.schema import Group, PerJoint, flag, number, numbers, per_joint, text


@dataclass(frozen=True)
class ArmSettings(Group):
    """What the arm does with a command, and what it carries."""

    profile: str = text(
        "simulation",
        "The kind of driver, which gives defaults to other settings. The controller and watchdog "
        "nodes do not start without one.",
        choices=tuple(PROFILES),
        live=False,
    )
    rate: float | None = number(
        None,
        "The control rate, until the controller measures another. Default: 1000.",
        unit="Hz",
        low=10,
        high=20_000,
    )
    arm_adds_gravity: bool = flag(False, "The arm adds its own gravity torque.", live=False)
    arm_adds_friction: float = number(
        0.0, "The share of its friction that the arm makes up for.", low=0, high=1, live=False
    )
    arm_robot: str = text(
        "", "The robot whose gravity the arm adds, if not ours: one without the tool.", live=False
    )
    arm_payload_mass: float = number(
        0.0, "The payload that the arm was told of, and so carries itself.", unit="kg", low=0
    )
    arm_payload_center: tuple[float, ...] = numbers(
        (0.0, 0.0, 0.0), "Its centre of mass in `tool_link`.", unit="m", sizes=(3,), low=-9, high=9
    )
    tool_link: str = text("", "The link that carries the payload. Default: the tip.", live=False)
    payload_mass: float = number(
        0.0, "A payload that the description lacks.", unit="kg", low=0, high=1e4
    )
    payload_center: tuple[float, ...] = numbers(
        (0.0, 0.0, 0.0), "Its centre of mass in `tool_link`.", unit="m", sizes=(3,), low=-9, high=9
    )
    payload_inertia: tuple[float, ...] = numbers(
        (0.0,) * 6,
        "Its inertia about that centre: xx, xy, xz, yy, yz, zz.",
        unit="kg·m²",
        sizes=(6,),
    )
    default_armature: PerJoint = per_joint(
        0.0, "Rotor inertia for joints that have none.", unit="kg·m²", low=0, live=False
    )
    command_scale: PerJoint = per_joint(
        1.0, "What is sent for one N·m.", unit="1/(N·m)", live=False
    )
    effort_scale: PerJoint = per_joint(
        1.0, "The torque for one unit of measured effort.", unit="N·m", live=False
    )
