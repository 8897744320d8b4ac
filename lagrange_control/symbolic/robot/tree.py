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

    def __init__(
        self, segments: dict[str, SymbolicLink], size: int, quantities: Quantities
    ) -> None:
        self._segments = segments
        self._size = size
        self._array = quantities.array
        self._mounts = {name: x.mount for name, x in segments.items() if x.mount is not None}
        self._root = next(iter(segments))
        self._poses = {self._root: (self._array(np.eye(3, dtype=int)), self._array([0, 0, 0]))}

    def potential_energy(self, gravity: Matrix) -> Series:
        """V = −Σ mᵢ gᵀpᵢ."""
        return _trimmed(-np.dot(gravity, self._moments[self._root][1]))

    def mass_matrix(self) -> Matrix:
        """M, for which the links' kinetic energy is ½ vᵀ M v."""
        M = self._array(np.zeros((self._size, self._size), dtype=int))
        inertias = {
            name: x.inertia - cross_matrix(x.center) @ cross_matrix(x.center * x.mass)
            for name, x in self._segments.items()
        }
        for name, mount in progress(reversed(self._mounts.items()), "M", len(self._mounts)):
            (mass, moment), inertia = self._moments[name], inertias.pop(name)
            if mount.coordinate is not None:
                # The momentum of all that this joint carries, when it alone moves.
                linear = mount.slide * mass + cross_matrix(mount.spin) @ moment
                angular = inertia @ mount.spin + cross_matrix(moment) @ mount.slide
                for other, entry in self._along_joints(name, linear, angular):
                    M[mount.coordinate, other.coordinate] += entry
                    if other is not mount:
                        M[other.coordinate, mount.coordinate] += entry
                if sum(len(x.terms) for x in M[np.triu_indices(self._size)]) > MOST_TERMS:
                    raise too_many_terms()
            if self._joints_to_root(mount.parent):
                inertias[mount.parent] += _moved_inertia(mount, mass, moment, inertia)
        scales = [math.sqrt(entry.largest()) for entry in M.diagonal()]
        for (i, j), entry in np.ndenumerate(M):
            M[i, j] = entry.without_below(_NEGLIGIBLE * scales[i] * scales[j])
        return M

    def pose(self, link: str, *, center: bool) -> tuple[Matrix, Matrix]:
        """A link's rotation, and the position of its origin or centre of mass, in the root."""
        rotation, position = self._pose(link)
        if center:
            position = position + rotation @ self._segments[link].center
        trim = np.vectorize(_trimmed, otypes=[object])
        return trim(rotation), trim(position)

    def jacobian(self, link: str, *, center: bool) -> Matrix:
        """∂p/∂q above the turning joints' axes, in the root's axes."""
        J = self._array(np.zeros((6, self._size), dtype=int))
        for row, entry in enumerate(self.pose(link, center=center)[1]):
            J[row] = [entry.derivative(column) for column in range(self._size)]
        for name in self._joints_to_root(link):
            mount = self._mounts[name]
            J[3:, mount.coordinate] += self.pose(name, center=False)[0] @ mount.spin
        return J

    @cached_property
    def _moments(self) -> dict[str, tuple[Series, Matrix]]:
        """The mass and first moment Σ m r of each link with all that it carries, in its frame."""
        totals = {name: (x.mass, x.center * x.mass) for name, x in self._segments.items()}
        for name, mount in reversed(self._mounts.items()):
            (mass, moment), (own_mass, own_moment) = totals[name], totals[mount.parent]
            moved = mount.rotation @ moment + mount.position * mass
            totals[mount.parent] = (own_mass + mass, own_moment + moved)
        return totals

    def _along_joints(
        self, link: str, linear: Matrix, angular: Matrix
    ) -> Iterator[tuple[SymbolicJoint, Series]]:
        """A momentum's component along each moving joint from `link` to the root."""
        for carrier in self._joints_to_root(link):
            while link != carrier:
                mount = self._mounts[link]
                linear = mount.rotation @ linear
                angular = mount.rotation @ angular + cross_matrix(mount.position) @ linear
                link = mount.parent
            mount = self._mounts[link]
            yield mount, mount.spin @ angular + mount.slide @ linear

    def _path(self, link: str) -> list[str]:
        path = []
        while link != self._root:
            path.append(link)
            link = self._mounts[link].parent
        return path

    def _joints_to_root(self, link: str) -> list[str]:
        return [name for name in self._path(link) if self._mounts[name].coordinate is not None]

    def _pose(self, link: str) -> tuple[Matrix, Matrix]:
        for name in reversed(self._path(link)):
            if name not in self._poses:
                mount = self._mounts[name]
                rotation, position = self._poses[mount.parent]
                self._poses[name] = rotation @ mount.rotation, position + rotation @ mount.position
        return self._poses[link]


def _moved_inertia(mount: SymbolicJoint, mass: Series, moment: Matrix, inertia: Matrix) -> Matrix:
    """An inertia about a link's origin, about its parent's instead: the parallel-axis theorem."""
    R, shift = mount.rotation, cross_matrix(mount.position)
    turned = cross_matrix(R @ moment)
    moved: Matrix = R @ inertia @ R.T - shift @ turned - (turned + shift * mass) @ shift
    return moved


def _trimmed(series: Series) -> Series:
    return series.without_below(_NEGLIGIBLE * min(series.largest(), 1.0))
