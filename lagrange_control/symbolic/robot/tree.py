"""The energies and kinematics of a tree of links, in series.

Summing mᵢ Jᵥᵀ Jᵥ + Jωᵀ R I Rᵀ Jω over the links multiplies long expressions, most of whose terms
then cancel. The composite-body recursion gives the same M, and only ever multiplies a long
expression by one joint's sine or cosine.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import INERTIAL_FIELDS, ORIGIN_FIELDS, Joint, Link
from lagrange_control.description.robot import Robot
from lagrange_control.progress import progress
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities, decimal
from lagrange_control.symbolic.robot.series import MOST_TERMS, Series, too_many_terms

_IDENTITY = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
# An angle such as 1.5708 leaves terms in cos³ 1.5708 = 5e-17, which change no float.
_NEGLIGIBLE = 1e-14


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
    labels = {robot.root: "0"}  # the index in a link's symbols: of the coordinate that moves it
    for joint in robot.joints:
        coordinate = dependence(robot, joint).coordinate
        labels[joint.child] = labels[joint.parent] if coordinate is None else str(coordinate + 1)
    joints = {j.child: _joint(robot, j, labels[j.parent], quantities) for j in robot.joints}
    result = {}
    for name, label in labels.items():
        link, meaning = robot.link(name), f"mass of {name}, kg"
        mass = quantities.scalar(link.inertial.mass, name, "mass", f"m{label}", meaning)
        center = (
            _center(robot, link, label, joints, quantities) if mass else quantities.array([0] * 3)
        )
        if _is_named_rod(link, quantities):  # I = m l²/12 across it, with l = 2 |center|
            arm = cross_matrix(center)
            inertia = -(arm @ arm) * (mass * quantities.number(Fraction(1, 3)))
        else:
            inertia = quantities.tensor(link.inertial.inertia, name, label)
        result[name] = SymbolicLink(joints.get(name), mass, center, inertia)
    return result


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


def _joint(robot: Robot, joint: Joint, label: str, quantities: Quantities) -> SymbolicJoint:
    name, follows = joint.name, dependence(robot, joint)
    meaning = f"{{}} of {name} in {joint.parent}, m"
    position = quantities.vector(joint.origin.xyz, name, "", f"l{{}}{label}", meaning)
    rotation = quantities.array(_IDENTITY)
    for about, angle, field in zip(_IDENTITY, joint.origin.rpy, ORIGIN_FIELDS[3:], strict=True):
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
        position = position + rotation @ travel
        return SymbolicJoint(joint.parent, rotation, position, coordinate, still, rate)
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


class SymbolicTree:
    """Links by name, parents first, moved by `size` coordinates."""

    def __init__(self, links: dict[str, SymbolicLink], size: int, quantities: Quantities) -> None:
        self._links = links
        self._size = size
        self._array = quantities.array
        self._joints = {name: x.joint for name, x in links.items() if x.joint is not None}
        self._root = next(iter(links))
        self._poses = {self._root: (self._array(np.eye(3, dtype=int)), self._array([0, 0, 0]))}

    def potential_energy(self, gravity: Matrix) -> Series:
        """V = −Σ mᵢ gᵀpᵢ."""
        return _trimmed(-np.dot(gravity, self._moments[self._root][1]))

    def mass_matrix(self) -> Matrix:
        """M, for which the links' kinetic energy is ½ vᵀ M v."""
        M = self._array(np.zeros((self._size, self._size), dtype=int))
        inertias = {
            name: x.inertia - cross_matrix(x.center) @ cross_matrix(x.center * x.mass)
            for name, x in self._links.items()
        }
        for name, joint in progress(reversed(self._joints.items()), "M", len(self._joints)):
            (mass, moment), inertia = self._moments[name], inertias.pop(name)
            if joint.coordinate is not None:
                # The momentum of all that this joint carries, when it alone moves.
                linear = joint.linear_axis * mass + cross_matrix(joint.angular_axis) @ moment
                angular = inertia @ joint.angular_axis + cross_matrix(moment) @ joint.linear_axis
                for other, entry in self._along_joints(name, linear, angular):
                    M[joint.coordinate, other.coordinate] += entry
                    if other is not joint:
                        M[other.coordinate, joint.coordinate] += entry
                if sum(len(x.terms) for x in M[np.triu_indices(self._size)]) > MOST_TERMS:
                    raise too_many_terms()
            if self._joints_to_root(joint.parent):
                inertias[joint.parent] += _moved_inertia(joint, mass, moment, inertia)
        scales = [math.sqrt(entry.largest()) for entry in M.diagonal()]
        for (i, j), entry in np.ndenumerate(M):
            M[i, j] = entry.without_below(_NEGLIGIBLE * scales[i] * scales[j])
        return M

    def pose(self, link: str, *, center: bool) -> tuple[Matrix, Matrix]:
        """A link's rotation, and the position of its origin or centre of mass, in the root."""
        rotation, position = self._pose(link)
        if center:
            position = position + rotation @ self._links[link].center
        trim = np.vectorize(_trimmed, otypes=[object])
        return trim(rotation), trim(position)

    def jacobian(self, link: str, *, center: bool) -> Matrix:
        """∂p/∂q above the turning joints' axes, in the root's axes."""
        J = self._array(np.zeros((6, self._size), dtype=int))
        for row, entry in enumerate(self.pose(link, center=center)[1]):
            J[row] = [entry.derivative(column) for column in range(self._size)]
        for name in self._joints_to_root(link):
            joint = self._joints[name]
            J[3:, joint.coordinate] += self.pose(name, center=False)[0] @ joint.angular_axis
        return J

    @cached_property
    def _moments(self) -> dict[str, tuple[Series, Matrix]]:
        """The mass and first moment Σ m r of each link with all that it carries, in its frame."""
        totals = {name: (x.mass, x.center * x.mass) for name, x in self._links.items()}
        for name, joint in reversed(self._joints.items()):
            (mass, moment), (own_mass, own_moment) = totals[name], totals[joint.parent]
            moved = joint.rotation @ moment + joint.position * mass
            totals[joint.parent] = (own_mass + mass, own_moment + moved)
        return totals

    def _along_joints(
        self, link: str, linear: Matrix, angular: Matrix
    ) -> Iterator[tuple[SymbolicJoint, Series]]:
        """A momentum's component along each moving joint from `link` to the root."""
        for carrier in self._joints_to_root(link):
            while link != carrier:
                joint = self._joints[link]
                linear = joint.rotation @ linear
                angular = joint.rotation @ angular + cross_matrix(joint.position) @ linear
                link = joint.parent
            joint = self._joints[link]
            yield joint, joint.angular_axis @ angular + joint.linear_axis @ linear

    def _path(self, link: str) -> list[str]:
        path = []
        while link != self._root:
            path.append(link)
            link = self._joints[link].parent
        return path

    def _joints_to_root(self, link: str) -> list[str]:
        return [name for name in self._path(link) if self._joints[name].coordinate is not None]

    def _pose(self, link: str) -> tuple[Matrix, Matrix]:
        for name in reversed(self._path(link)):
            if name not in self._poses:
                joint = self._joints[name]
                rotation, position = self._poses[joint.parent]
                self._poses[name] = rotation @ joint.rotation, position + rotation @ joint.position
        return self._poses[link]


def _moved_inertia(joint: SymbolicJoint, mass: Series, moment: Matrix, inertia: Matrix) -> Matrix:
    """An inertia about a link's origin, about its parent's instead: the parallel-axis theorem."""
    R, shift = joint.rotation, cross_matrix(joint.position)
    turned = cross_matrix(R @ moment)
    moved: Matrix = R @ inertia @ R.T - shift @ turned - (turned + shift * mass) @ shift
    return moved


def _trimmed(series: Series) -> Series:
    return series.without_below(_NEGLIGIBLE * min(series.largest(), 1.0))
