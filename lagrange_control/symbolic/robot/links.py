"""Each link of a robot with the joint that carries it, in series."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import Robot
from lagrange_control.description.symbol import INERTIAL_FIELDS
from lagrange_control.symbolic.robot.angles import decimal
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities
from lagrange_control.symbolic.robot.series import Series

_IDENTITY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@dataclass(frozen=True, eq=False)
class SymbolicJoint:
    """Where a link is in its parent's frame, and how that changes with q[coordinate].

    `angular_axis` and `linear_axis` are the link's velocity in its own axes, when that
    coordinate's rate is one.
    """

    parent: str
    rotation: Matrix
    position: Matrix
    coordinate: int | None
    angular_axis: Matrix
    linear_axis: Matrix


@dataclass(frozen=True, eq=False)
class SymbolicLink:
    """A link: its mass, its centre of mass, and its inertia about that. The root has no joint."""

    joint: SymbolicJoint | None
    mass: Series
    center: Matrix
    inertia: Matrix


def symbolic_links(robot: Robot, quantities: Quantities) -> dict[str, SymbolicLink]:
    """Every link by name, parents first."""
    labels = link_labels(robot)
    joints = {
        j.child: _symbolic_joint(robot, j, labels[j.parent], quantities) for j in robot.joints
    }
    result = {}
    for name, label in labels.items():
        link = robot.link(name)
        mass = quantities.scalar(
            link.inertial.mass, name, "mass", f"m{label}", f"mass of {name}, kg"
        )
        center = quantities.array([0, 0, 0])
        if mass:
            center = _center(robot, link, label, joints, quantities)
        if _is_named_rod(link, quantities):  # I = m l²/12 across it, with l = 2 |center|
            arm = cross_matrix(center)
            inertia = -(arm @ arm) * (mass * quantities.number(Fraction(1, 3)))
        else:
            inertia = quantities.tensor(link.inertial.inertia, name, label)
        result[name] = SymbolicLink(joints.get(name), mass, center, inertia)
    return result


def link_labels(robot: Robot) -> dict[str, str]:
    """The index in each link's symbols: that of the coordinate that moves it, or 0."""
    labels = {robot.root: "0"}
    for joint in robot.joints:
        coordinate = dependence(robot, joint).coordinate
        labels[joint.child] = labels[joint.parent] if coordinate is None else str(coordinate + 1)
    return labels


def cross_matrix(vector: Matrix) -> Matrix:
    """[v]×, for which [v]× w = v × w."""
    x, y, z = vector
    zero = Series(x.basis, {})
    return np.array([[zero, -z, y], [z, zero, -x], [-y, x, zero]])


def _center(
    robot: Robot, link: Link, label: str, joints: dict[str, SymbolicJoint], quantities: Quantities
) -> Matrix:
    """A point mass at the end of its link, or a rod up to it, shares the link's length."""
    inertial, rod = link.inertial, _is_named_rod(link, quantities)
    if any(inertial.center) and (rod or not np.any(inertial.inertia)):
        share = Fraction(1, 2) if rod else Fraction(1)
        for place, end in _ends(robot, link.name, joints):
            center: Matrix = end * quantities.number(share)
            there = np.allclose(place * float(share), inertial.center, 1e-14, 1e-15)
            if there and quantities.agrees(link.name, ("cx", "cy", "cz"), center):
                return center
    meaning = f"{{}} of the centre of mass of {link.name}, m"
    return quantities.vector(inertial.center, link.name, "c", f"lc{{}}{label}", meaning)


def _ends(
    robot: Robot, link: str, joints: dict[str, SymbolicJoint]
) -> Iterator[tuple[Array, Matrix]]:
    """Where the next joints are in a link's frame, in numbers and in series."""
    for joint in robot.joints:
        if joint.parent == link and joint.kind != "prismatic":
            symbolic, origin = joints[joint.child], joint.origin.matrix()
            yield origin[:3, 3], symbolic.position
            if not joint.movable:  # a row of a table is a fixed joint and a moving one
                for place, end in _ends(robot, joint.child, joints):
                    moved = origin[:3, 3] + origin[:3, :3] @ place
                    yield moved, symbolic.position + symbolic.rotation @ end


def _is_named_rod(link: Link, quantities: Quantities) -> bool:
    """Whether a table's link is a slender, uniform rod from its origin, with no named inertia."""
    inertial = link.inertial
    if not quantities.has_names or quantities.is_named(link.name, INERTIAL_FIELDS[4:]):
        return False
    c = np.array(inertial.center)
    rod = inertial.mass * (c @ c * np.eye(3) - np.outer(c, c)) / 3
    return bool(rod.any()) and np.allclose(inertial.inertia, rod, 0, 1e-13 * np.abs(rod).max())


def _symbolic_joint(
    robot: Robot, joint: Joint, label: str, quantities: Quantities
) -> SymbolicJoint:
    name, follows = joint.name, dependence(robot, joint)
    meaning = f"{{}} of {name} in {joint.parent}, m"
    position = quantities.vector(joint.origin.xyz, name, "", f"l{{}}{label}", meaning)
    rotation = quantities.array(_IDENTITY)
    for about, angle, field in zip(
        _IDENTITY, joint.origin.rpy, ("roll", "pitch", "yaw"), strict=True
    ):
        turn = quantities.cos_sin(angle, name, field)
        rotation = _rotation(quantities.array(about), *turn) @ rotation
    still = quantities.array([0, 0, 0])
    if not joint.movable:
        return SymbolicJoint(joint.parent, rotation, position, None, still, still)

    axis = quantities.array(quantities.angles.axis(joint.axis, f"the axis of {name}"))
    multiplier, coordinate = decimal(follows.multiplier), follows.coordinate
    rate = axis * quantities.number(multiplier)
    if joint.kind == "prismatic":
        travel = axis * quantities.number(decimal(follows.offset))
        if coordinate is not None:
            travel = travel + rate * Series.variable(quantities.basis, coordinate)
        return SymbolicJoint(
            joint.parent, rotation, position + rotation @ travel, coordinate, still, rate
        )
    rotation = rotation @ _rotation(axis, *quantities.cos_sin(follows.offset, name, "offset"))
    if coordinate is not None:
        turn = Series.cos_sin(quantities.basis, coordinate, multiplier)
        rotation = rotation @ _rotation(axis, *turn)
    return SymbolicJoint(joint.parent, rotation, position, coordinate, rate, still)


def _rotation(axis: Matrix, cos: Series, sin: Series) -> Matrix:
    """Rodrigues' formula: a aᵀ + sin θ [a]× − cos θ [a]×²."""
    cross = cross_matrix(axis)
    rotation: Matrix = np.outer(axis, axis) + cross * sin - cross @ cross * cos
    return rotation
