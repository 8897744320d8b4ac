"""What is usable but suspicious in a loaded robot. Loading warns of these."""

import math
from collections.abc import Iterator

import numpy as np

from lagrange_control.description.finding import Finding, set_option
from lagrange_control.description.robot import Robot

# Files round their inertias, and a flat plate or a thin rod lies right on the bound.
_ROUNDING = 1e-3


def suspicions(robot: Robot) -> list[Finding]:
    """Impossible inertias, limits that are not given, and joints locked out of their range."""
    return [*_impossible_inertias(robot), *_missing_limits(robot), *_locked_out_of_range(robot)]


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


def _missing_limits(robot: Robot) -> Iterator[Finding]:
    for joint in robot.coordinates:
        keys = [key for key in ("effort", "velocity") if math.isinf(getattr(joint, key))]
        names = list(keys)
        if joint.kind != "continuous" and math.isinf(joint.lower) and math.isinf(joint.upper):
            keys, names = ["lower", "upper", *keys], ["position", *names]
        if keys:
            problem = f"Its {' or '.join(names)} limit is zero or not given, so none applies."
            option = set_option([joint.name], dict.fromkeys(keys, "VALUE"))
            cure = f"Give it in the file, or with {option}."
            yield Finding("warning", "limit-missing", f"joint {joint.name!r}", problem, cure)


def _locked_out_of_range(robot: Robot) -> Iterator[Finding]:
    for name, position in robot.locked:
        joint = robot.joint(name)
        if not joint.lower <= position <= joint.upper:
            problem = f"It is locked at {position:g}, outside {joint.lower:g} to {joint.upper:g}."
            cure = "Give the position where it really stands, in rad or m."
            yield Finding("warning", "locked-outside", f"joint {name!r}", problem, cure)
