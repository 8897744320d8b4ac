"""The options of `excite` and `identify`, checked as any setting is."""

# ruff: noqa: RUF009

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from lagrange_control.description.parts import Coupling
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, SettingError, unknown
from lagrange_control.settings.schema import (
    Group,
    PerJoint,
    Setting,
    flag,
    integer,
    number,
    per_joint,
)

_RATIO = Setting("number", 1.0, "A joint's part in the speed of a coupled motor.")


@dataclass(frozen=True)
class IdentifyOptions(Group):
    effort_scale: PerJoint = per_joint(None, "The joint's torque for a unit of logged effort.")
    cutoff: float | None = number(None, "The low-pass filter's.", unit="Hz", low=0.5, high=200)
    fit_load_friction: bool = flag(True, "Whether friction may grow with the load.")


@dataclass(frozen=True)
class ExciteOptions(Group):
    pose: PerJoint = per_joint(None, "Where the motion starts and ends.", unit="rad or m")
    reach: PerJoint = per_joint(None, "How far it strays from the pose.", unit="rad or m", low=1e-3)
    position_share: float = number(0.9, "The share of each position range.", low=0.01, high=1)
    velocity_share: float = number(0.5, "The share of each velocity limit.", low=0.01, high=1)
    effort_share: float = number(0.7, "The share of each effort limit.", low=0.01, high=1)
    floor: float = number(0.0, "The floor's height above the root link's origin.", unit="m")
    period: float = number(10.0, "The length of one cycle.", unit="s", low=1, high=120)
    cycles: int = integer(3, "How often the cycle is run.", low=1, high=30)
    harmonics: int = integer(8, "The sines and cosines of each joint.", low=3, high=20)
    rate: float = number(100.0, "The trajectory's points a second.", unit="Hz", low=10, high=1000)
    seed: int = integer(0, "Another seed gives another motion.", low=0)


def require_robot(robot: object, caller: str) -> Robot:
    """`robot`, if it is one."""
    if not isinstance(robot, Robot):
        raise InputError(f"{caller} takes a Robot, not {robot!r}. Get one from load_robot.")
    return robot


def with_couplings(robot: Robot, couplings: Sequence[Mapping[str, float]]) -> Robot:
    """`robot` with a coupling for each {joint: ratio} that it does not have yet."""
    for given in couplings if isinstance(couplings, list | tuple) else [couplings]:
        if not isinstance(given, Mapping):
            raise SettingError(f"A coupling is a dict of joint names and ratios, not {given!r}.")
        ratios = {}
        for name, ratio in given.items():
            if name not in robot.joint_names:
                raise SettingError(f"coupling: {unknown('joint', name, robot.joint_names)}")
            ratios[name] = _RATIO.parse(f"The ratio of {name}", ratio, None)
        if len(ratios) < 2 or not all(ratios.values()):
            raise SettingError(
                "A coupling takes two or more joints, each with a ratio other than 0."
            )
        if all(dict(coupling.ratios) != ratios for coupling in robot.couplings):
            taken = {x.name for x in robot.couplings} | {x.name for x in robot.joints}
            name = next(x for n in range(1, len(taken) + 2) if (x := f"coupling{n}") not in taken)
            added = Coupling(name, tuple(ratios.items()))
            robot = replace(robot, couplings=(*robot.couplings, added))
    return robot
