"""Masses and inertias that are physically possible, but implausible."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.finding import Finding, several
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach

_DENSEST = 22_600  # kg/m³: osmium
_HEAVIEST_LINK = 5000  # kg
_LIGHTEST_PER_METRE = 0.02  # kg of moving parts for each metre of the robot's size
_LONGEST = 50  # m
_FRAME_MASS = 0.02  # kg; files put less than this on links that are only frames
_MASS_CURE = "Weigh the part and export it again in kg and m, or use `lagrange identify`."


def mass_findings(robot: Robot, mechanism: Mechanism, gravity: Array) -> Iterator[Finding]:
    """`gravity` is the greatest |gᵢ| of each joint."""
    size = max(chain_reach(robot.joints).values())
    moving = sum(body.inertial.mass for body in mechanism.bodies)
    if size > _LONGEST:
        problem = f"Its longest chain of links measures {size:.4g} m."
        yield Finding("warning", "size", "robot", problem, "If these are mm, convert them to m.")
    elif 0 < moving < _LIGHTEST_PER_METRE * size:
        problem = f"All that moves weighs {moving:.3g} kg, and it is {size:.2g} m long."
        yield Finding("warning", "mass-implausible", "robot", problem, _MASS_CURE)
    yield from _link_findings(robot, mechanism, size)
    bare = [body.joint.child for body in mechanism.bodies if body.inertial == Inertial()]
    if bare and moving:
        problem = "It moves and has no mass, so the torques leave it out."
        cure = "Unless it is only a frame between two axes, give it an <inertial>."
        yield Finding("warning", "massless", several("link", bare), problem, cure)
    weight = moving * math.hypot(*robot.gravity)
    # 1.5708 for π/2 leaves a few millionths of the weight on a vertical axis.
    if moving and gravity.max() <= 1e-4 * weight * min(size or 1.0, 1.0):
        problem = "The gravity torque is zero everywhere."
        cure = (
            "That is right for a level arm. If this one stands upright, give gravity in the root "
            "link's frame: a textbook arm in the xy plane needs `--gravity 0 -9.81 0`."
        )
        yield Finding("warning", "gravity-zero", "robot", problem, cure)


def _link_findings(robot: Robot, mechanism: Mechanism, size: float) -> Iterator[Finding]:
    found = defaultdict(list)
    for link in robot.links:
        if mechanism.frames[link.name][0] >= 0:  # the others take no torque
            for problem in _implausibilities(link.inertial, size):
                found[problem].append(link.name)
    for problem, names in found.items():
        yield Finding("warning", "mass-implausible", several("link", names), problem, _MASS_CURE)


def _implausibilities(inertial: Inertial, size: float) -> Iterator[str]:
    mass, tensor = inertial.mass, np.array(inertial.inertia)
    # trace(I) / 2 is the mass times its mean squared distance from the centre.
    second_moment = np.trace(tensor) / 2
    if mass > _HEAVIEST_LINK:
        yield f"Its mass is above {_HEAVIEST_LINK} kg, as if it were given in grams."
    if np.array_equal(tensor, np.eye(3)) or np.array_equal(tensor, np.ones((3, 3))):
        yield "Its moments of inertia are exactly 1 kg·m², which is a placeholder."
    elif size and second_moment > max(mass, _FRAME_MASS) * max(size, 0.3) ** 2 and mass:
        yield "Its inertia would need its mass to be spread wider than the whole robot."
    elif mass > _FRAME_MASS and second_moment > 0:
        # No shape has less inertia than a ball, whose second moment is 3/5 m r².
        radius = (3 * mass / (4 * math.pi * _DENSEST)) ** (1 / 3)
        if second_moment < 0.6 * mass * radius**2:
            yield "Its inertia is so small for its mass that it would be denser than any metal."
    if mass and size and math.hypot(*inertial.center) > max(2 * size, 1.0):
        yield "Its centre of mass lies far outside the robot."
