"""Each link of a robot with the joint that carries it, in series."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import Robot
from lagrange_control.symbolic.angles import decimal
from lagrange_control.symbolic.quantities import Matrix, Quantities
from lagrange_control.symbolic.series import Series

_IDENTITY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


@dataclass(frozen=True, eq=False)
class Mount:
    """Where a link is in its parent's frame, and how that changes with q[coordinate].

    `spin` and `slide` are the link's angular and linear velocity in its own axes, when that
    coordinate's rate is one.
    """

    parent: str
    rotation: Matrix
    position: Matrix
    coordinate: int | None
    spin: Matrix
    slide: Matrix


@dataclass(frozen=True, eq=False)
class Segment:
    """A link: its mass, its centre of mass, and its inertia about that. The root has no mount."""

    mount: Mount | None
    mass: Series
    center: Matrix
    inertia: Matrix


def segments(robot: Robot, quantities: Quantities) -> dict[str, Segment]:
    """Every link by name, parents first."""
    labels = link_labels(robot)
    mounts = {j.child: _mount(robot, j, labels[j.parent], quantities) for j in robot.joints}
    result = {}
    for name, label in labels.items():
        link = robot.link(name)
        mass = quantities.scalar(
            link.inertial.mass, name, "mass", f"m{label}", f"mass of {name}, kg"
        )
        center = _center(robot, link, label, mounts, quantities) if mass else None
        result[name] = Segment(
            mounts.get(name),
            mass,
            quantities.array([0, 0, 0]) if center is None else center,
            quantities.tensor(link.inertial.inertia, name, label),
        )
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
    zero = Series(x.waves, {})
    return np.array([[zero, -z, y], [z, zero, -x], [-y, x, zero]])


def _center(
    robot: Robot, link: Link, label: str, mounts: dict[str, Mount], quantities: Quantities
) -> Matrix:
    inertial = link.inertial
    if not np.any(inertial.inertia) and not quantities.is_named(link.name, ("cx", "cy", "cz")):
        for joint in robot.joints:  # a point mass at the end of its link shares the link's length
            at_end = joint.parent == link.name and joint.origin.xyz == inertial.center
            if at_end and joint.kind != "prismatic":
                return mounts[joint.child].position
    meaning = f"{{}} of the centre of mass of {link.name}, m"
    return quantities.vector(inertial.center, link.name, "c", f"lc{{}}{label}", meaning)


def _mount(robot: Robot, joint: Joint, label: str, quantities: Quantities) -> Mount:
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
        return Mount(joint.parent, rotation, position, None, still, still)

    axis = quantities.array(quantities.angles.axis(joint.axis, f"the axis of {name}"))
    multiplier, coordinate = decimal(follows.multiplier), follows.coordinate
    rate = axis * quantities.number(multiplier)
    if joint.kind == "prismatic":
        travel = axis * quantities.number(decimal(follows.offset))
        if coordinate is not None:
            travel = travel + rate * Series.variable(quantities.waves, coordinate)
        return Mount(joint.parent, rotation, position + rotation @ travel, coordinate, still, rate)
    rotation = rotation @ _rotation(axis, *quantities.cos_sin(follows.offset, name, "offset"))
    if coordinate is not None:
        turn = Series.cos_sin(quantities.waves, coordinate, multiplier)
        rotation = rotation @ _rotation(axis, *turn)
    return Mount(joint.parent, rotation, position, coordinate, rate, still)


def _rotation(axis: Matrix, cos: Series, sin: Series) -> Matrix:
    """Rodrigues' formula: a aᵀ + sin θ [a]× − cos θ [a]×²."""
    cross = cross_matrix(axis)
    rotation: Matrix = np.outer(axis, axis) + cross * sin - cross @ cross * cos
    return rotation
