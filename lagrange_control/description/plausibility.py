"""Plausibility checks on a loaded robot, whose findings become warnings."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lagrange_control.description.finding import Finding, set_option, several
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach

# Files round their inertias, and a flat plate or a thin rod lies right on the bound.
_ROUNDING = 1e-3
_STRONGEST_GRAVITY = 25.0  # m/s²: Jupiter's


def plausibility_findings(robot: Robot) -> list[Finding]:
    """Impossible inertias, no mass, odd gravity, limits not given, joints locked out of range."""
    checks = (_impossible_inertias, _no_mass, _odd_gravity, _missing_limits, _locked_out_of_range)
    return [finding for check in checks for finding in check(robot)]


def _impossible_inertias(robot: Robot) -> Iterator[Finding]:
    """A real body's principal moments are not negative, and none exceeds the other two's sum."""
    moments = np.linalg.eigvalsh([link.inertial.inertia for link in robot.links]).tolist()
    for link, (least, middle, most) in zip(robot.links, moments, strict=True):
        slack = _ROUNDING * abs(most) + 1e-15
        if least < -slack:
            cause = "one is negative"
        elif least + middle < most - slack:
            cause = "they break the triangle inequality"
        else:
            continue
        problem = (
            f"No body has the principal moments of inertia {least:.3g}, {middle:.3g} and "
            f"{most:.3g} kg·m²: {cause}. They are used as they stand."
        )
        cure = "Export the inertia again, about the centre of mass, or use `lagrange identify`."
        yield Finding("warning", "inertia-impossible", f"link {link.name!r}", problem, cure)


def _no_mass(robot: Robot) -> Iterator[Finding]:
    if not any(robot.link(name).inertial.mass for name in chain_reach(robot.joints)):
        problem = "No link that moves has any mass, so the gravity torque comes out as zero."
        cure = "Give each link its <inertial>, or in a table its `mass`."
        yield Finding("warning", "no-mass", "robot", problem, cure)


def _odd_gravity(robot: Robot) -> Iterator[Finding]:
    if (strength := math.hypot(*robot.gravity)) > _STRONGEST_GRAVITY:
        problem = f"Its gravity is {strength:.4g} m/s², more than on any planet."
        cure = "Give x, y and z in m/s², with decimal points: 0, 0, -9.81."
        yield Finding("warning", "gravity-implausible", "robot", problem, cure)


def _missing_limits(robot: Robot) -> Iterator[Finding]:
    lacking = defaultdict(list)
    for joint in robot.coordinates:
        keys = [key for key in ("effort", "velocity") if math.isinf(getattr(joint, key))]
        keys = [] if joint.passive else keys
        if joint.kind != "continuous" and math.isinf(joint.lower) and math.isinf(joint.upper):
            keys = ["lower", "upper", *keys]
        if keys:
            lacking[tuple(keys)].append(joint.name)
    for limits, names in lacking.items():
        problem = f"These limits are zero or not given, and do not apply: {', '.join(limits)}."
        option = set_option(names[:1], dict.fromkeys(limits, "VALUE"))
        cure = f"Give them in the file, or as in {option}."
        yield Finding("warning", "limit-missing", several("joint", names), problem, cure)


def _locked_out_of_range(robot: Robot) -> Iterator[Finding]:
    for name, position in robot.locked:
        joint = robot.joint(name)
        if not joint.lower <= position <= joint.upper:
            problem = f"It is locked at {position:g}, outside {joint.lower:g} to {joint.upper:g}."
            cure = "Give the position where it really stands, in rad or m."
            yield Finding("warning", "locked-outside", f"joint {name!r}", problem, cure)
