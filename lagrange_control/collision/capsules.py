"""A guess at a link's shape from its joints and its mass, for where its meshes are missing."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.solid import Solid, capsule
from lagrange_control.description.parts import Link
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach

_MOVABLE = ("revolute", "continuous", "prismatic")
_DENSITY = 1000.0  # kg/m³: a housing with its motor is about as dense as water
_THICKEST = 0.055  # of the arm's length, as a radius
_THINNEST = 0.035  # the same, for a link that carries others


def capsules(robot: Robot, link: Link) -> list[Solid]:
    """Capsules from the link's origin, through its centre of mass, to each joint that it carries.

    Their radius gives the link the density of water. One more lies along the inertia's long axis.
    """
    length, inertial = _arm_length(robot), link.inertial
    ends = [np.array(joint.origin.xyz) for joint in robot.joints if joint.parent == link.name]
    span = max([math.hypot(*end) for end in ends], default=0.0)
    origin, center = np.zeros(3), np.array(inertial.center)
    center *= min(1.0, max(span, 0.1 * length) / max(math.hypot(*center), 1e-9))
    radius = _radius(inertial.mass / _DENSITY, span) if inertial.mass > 0 else np.inf
    radius = float(np.clip(radius, _THINNEST * length * (span > 0.1 * length), _THICKEST * length))
    solids = [capsule(origin, center, radius)]
    # What is bolted to a flange has shapes of its own, and a tool frame has none.
    for joint, end in zip((j for j in robot.joints if j.parent == link.name), ends, strict=True):
        if not (joint.movable or _carries(robot, joint.child, _MOVABLE)):
            end = _pulled_back(center, end, radius)
        solids.append(capsule(center, end, radius))
    if inertial.mass > 0:
        moments, axes = np.linalg.eigh(np.array(inertial.inertia) / inertial.mass)
        rod = np.sqrt(12 * max(moments[2] - moments[0], 0.0))  # a rod's I is m l² / 12
        half = axes[:, 0] * min(rod, max(span, 0.15 * length)) / 2
        solids.append(capsule(center - half, center + half, radius))
        # A hand is wide, and published inertias have it wide along the wrong axis.
        if center.any() and not _carries(robot, link.name, ("revolute", "continuous")):
            across = np.cross(half, center / math.hypot(*center))
            solids.append(capsule(center - across, center + across, radius))
    return solids


def _radius(volume: float, length: float) -> float:
    """Of the capsule with this volume and length."""
    return float(np.roots([4 / 3 * np.pi, np.pi * length, 0.0, -volume]).real.max())


def _pulled_back(start: Array, end: Array, distance: float) -> Array:
    share = max(0.0, 1 - distance / max(float(np.linalg.norm(end - start)), 1e-9))
    return start + share * (end - start)


def _carries(robot: Robot, link: str, kinds: tuple[str, ...]) -> bool:
    carried = {link}
    for joint in robot.joints:
        if joint.parent in carried:
            if joint.kind in kinds:
                return True
            carried.add(joint.child)
    return False


def _arm_length(robot: Robot) -> float:
    """The longest chain of links that move."""
    lengths = chain_reach(robot.joints)
    ends = (x + np.linalg.norm(robot.link(name).inertial.center) for name, x in lengths.items())
    return max(float(max(ends)), 0.05)
