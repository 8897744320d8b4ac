"""A URDF's <joint> elements."""

import math
from dataclasses import replace
from typing import cast

from lagrange_control.description.finding import Finding, flaw
from lagrange_control.description.geometry import Vector, unit
from lagrange_control.description.parts import Joint, JointKind, Mimic
from lagrange_control.description.urdf.link import read_origin
from lagrange_control.description.xml.read import Element, attribute, child, number, numbers, place
from lagrange_control.settings.schema import LARGEST

_X = (1.0, 0.0, 0.0)
_FULL_TURN = 6.2  # rad, however π was rounded


def read_joint(element: Element, findings: list[Finding]) -> Joint:
    """One joint. A limit that the file does not really give is infinite."""
    joint = Joint(
        attribute(element, "name"),
        cast(JointKind, attribute(element, "type").strip()),  # Robot checks it
        attribute(child(element, "parent"), "link"),
        attribute(child(element, "child"), "link"),
        read_origin(element, findings),
    )
    if not joint.movable:  # exporters fill a fixed joint's axis and limits with zeros
        return joint
    limit, dynamics, mimic = (element.find(tag) for tag in ("limit", "dynamics", "mimic"))
    lower, upper = -math.inf, math.inf
    if joint.kind != "continuous":
        lower, upper = _position_limits(element, findings)
    elif 0 < _limit(limit, "upper") - _limit(limit, "lower") < _FULL_TURN:
        problem = "It is continuous, so its lower and upper limits do not apply."
        cure = 'If it has end stops, write type="revolute".'
        findings.append(Finding("warning", "limit-unused", place(limit), problem, cure))
    return replace(
        joint,
        axis=_axis(element, findings),
        lower=lower,
        upper=upper,
        effort=_magnitude(limit, "effort"),
        velocity=_magnitude(limit, "velocity"),
        damping=number(dynamics, "damping"),
        friction=number(dynamics, "friction"),
        armature=number(dynamics, "armature"),
        mimic=None if mimic is None else _mimic(mimic),
    )


def _axis(element: Element, findings: list[Finding]) -> Vector:
    axis = element.find("axis")
    if axis is None or axis.get("xyz") is None:
        problem, cure = "It has no axis, so URDF's default x applies.", 'Add <axis xyz="…"/>.'
        findings.append(Finding("note", "axis", place(element), problem, cure))
    direction = numbers(axis, "xyz", _X)
    if math.hypot(*direction) < 1e-9:
        cure = 'Give its direction, such as xyz="0 0 1", or make the joint fixed.'
        raise flaw("axis", place(axis), "Its axis is zero.", cure)
    return unit(direction)


def _mimic(element: Element) -> Mimic:
    leader = attribute(element, "joint")
    return Mimic(leader, number(element, "multiplier", 1.0), number(element, "offset"))


def _limit(element: Element | None, key: str, default: float = 0.0) -> float:
    """Files write 1e16, the largest double or "inf" where they mean no limit."""
    value = number(element, key, default, largest=math.inf)
    return value if abs(value) <= LARGEST else math.copysign(math.inf, value)


def _magnitude(limit: Element | None, key: str) -> float:
    """Exporters write 0, and Gazebo −1, for a limit that they do not know."""
    value = _limit(limit, key)
    return value if value > 0 else math.inf


def _position_limits(element: Element, findings: list[Finding]) -> tuple[float, float]:
    """The tighter of the hard and the soft limits, as MoveIt takes them."""
    limit, safety = element.find("limit"), element.find("safety_controller")
    lower, upper = _limit(limit, "lower"), _limit(limit, "upper")
    if lower == upper == 0:
        lower, upper = -math.inf, math.inf
    elif limit.get("lower") is None or limit.get("upper") is None:
        problem = "<limit> has only one of lower and upper, so the other is URDF's default 0."
        findings.append(Finding("warning", "missing", place(limit), problem, "Give both."))
    soft_lower = _limit(safety, "soft_lower_limit", -math.inf)
    soft_upper = _limit(safety, "soft_upper_limit", math.inf)
    if soft_lower == soft_upper == 0 or lower >= upper:
        return lower, upper
    if max(lower, soft_lower) >= min(upper, soft_upper):
        problem = "Its soft limits leave no room within its hard limits, and are not used."
        findings.append(Finding("warning", "soft-limits", place(safety), problem, "Correct them."))
        return lower, upper
    return max(lower, soft_lower), min(upper, soft_upper)
