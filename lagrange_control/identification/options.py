"""The options of `excite` and `identify`, checked as any setting is."""

# ruff: noqa: RUF009

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from lagrange_control.description.parts import Coupling
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError, unknown
from lagrange_control.settings.schema import Group, PerJoint, Setting, setting

_RATIO = Setting("number", 1.0, "A joint's part in the speed of a coupled motor.")


@dataclass(frozen=True)
class IdentifyOptions(Group):
    effort_scale: PerJoint = setting(None)
    """The joint's torque for a unit of logged effort."""
    cutoff: float | None = setting(None, unit="Hz", low=0.5, high=200)
    """The low-pass filter's."""
    fit_load_friction: bool = setting(True)
    """Whether friction may grow with the load."""


@dataclass(frozen=True)
class ExciteOptions(Group):
    pose: PerJoint = setting(None, unit="rad or m")
    """Where the motion starts and ends. Default: near zero, and free of collision."""
    reach: PerJoint = setting(None, unit="rad or m", low=1e-3)
    """How far it strays from the pose. Default: 1 rad or 0.2 m."""
    position_share: float = setting(0.9, low=0.01, high=1)
    """The share of each position range."""
    velocity_share: float = setting(0.5, low=0.01, high=1)
    """The share of each velocity limit."""
    effort_share: float = setting(0.7, low=0.01, high=1)
    """The share of each effort limit."""
    floor: float = setting(0.0, unit="m")
    """The floor's height above the root link's origin, or none. Default: the config's, else 0."""
    period: float = setting(10.0, unit="s", low=1, high=120)
    """The length of one cycle."""
    cycles: int = setting(3, low=1, high=30)
    """How often the cycle is run."""
    harmonics: int = setting(8, low=3, high=20)
    """The sines and cosines of each joint."""
    rate: float = setting(100.0, unit="Hz", low=10, high=1000)
    """The trajectory's points a second."""
    seed: int = setting(0, low=0)
    """Another seed gives another motion."""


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
