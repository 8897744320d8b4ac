"""The energies and kinematics of a tree of links, in series.

Summing mᵢ Jᵥᵀ Jᵥ + Jωᵀ R I Rᵀ Jω over the links multiplies long expressions, most of whose terms
then cancel. The composite-body recursion gives the same M, and only ever multiplies a long
expression by one joint's sine or cosine.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lagrange_control.progress import progress
from lagrange_control.symbolic.robot.links import SymbolicJoint, SymbolicLink, cross_matrix
from lagrange_control.symbolic.robot.quantities import Matrix, Quantities
from lagrange_control.symbolic.robot.series import Series
from lagrange_control.symbolic.robot.size import MOST_TERMS, too_many_terms

# An angle such as 1.5708 leaves terms in cos³ 1.5708 = 5e-17, which change no float.
_NEGLIGIBLE = 1e-14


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
