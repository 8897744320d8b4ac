"""Inertias regrouped, so that each body keeps only what its own joint can move.

A revolute joint cannot turn the part of its body that is symmetric about the axis: m, m·cz, and
Iyy taken from both Ixx and Iyy. A prismatic joint cannot turn the inertia tensor. That part moves
as if it were fixed to the parent, so it is added to the parent's inertia, and the torques stay
the same (Gautier and Khalil's base parameters).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen.graph import Terms, terms, zeros
from lagrange_control.codegen.skeleton import LinkFrame, Skeleton
from lagrange_control.codegen.spatial import Inertia, Transform
from lagrange_control.description.inertial import PARAMETER_NAMES
from lagrange_control.description.mechanism import Mechanism

_MOVED = {  # by whether the joint slides
    False: np.isin(PARAMETER_NAMES, ("m", "mz", "Iyy")),
    True: np.char.startswith(PARAMETER_NAMES, "I"),
}
_XX, _YY = PARAMETER_NAMES.index("Ixx"), PARAMETER_NAMES.index("Iyy")
_ROUNDING = 1e-14


@dataclass(frozen=True)
class RegroupedInertias:
    """Each body's regrouped inertia, the ground's, and each drive's rotor inertia."""

    bodies: list[Inertia]
    ground: Inertia
    rotors: Terms

    @classmethod
    def from_table(cls, skeleton: Skeleton, table: Terms) -> "RegroupedInertias":
        """From the numbers of `parameter_table`, or from Values that stand for them."""
        count = len(skeleton.segments)
        *rows, ground = table[: 10 * (count + 1)].reshape(-1, 10)
        bodies = [
            Inertia.from_parameters(np.where(_MOVED[segment.sliding], 0.0, row))
            for segment, row in zip(skeleton.segments, rows, strict=True)
        ]
        return cls(bodies, Inertia.from_parameters(ground), table[10 * (count + 1) :])

    def carrying(self, payload: Terms, frame: LinkFrame) -> "RegroupedInertias":
        """With a payload on a link: m, its centre, and xx, xy, xz, yy, yz, zz about that."""
        mass, center, (xx, xy, xz, yy, yz, zz) = payload[0], payload[1:4], payload[4:]
        central = Inertia.from_parameters(terms([mass, *zeros(3), xx, xy, yy, xz, yz, zz]))
        in_link = Transform(center, ()).inertia_to_parent(central)
        added = frame.placement.transform().inertia_to_parent(in_link)
        bodies = [x.plus(added) if k == frame.body else x for k, x in enumerate(self.bodies)]
        return replace(self, bodies=bodies)


def table_size(skeleton: Skeleton) -> int:
    """The length of `parameter_table`."""
    return 10 * (len(skeleton.segments) + 1) + len(skeleton.ratios)


def parameter_table(skeleton: Skeleton, mechanism: Mechanism) -> Array:
    """Ten regrouped numbers for each body, ten for the ground, then the rotor inertias."""
    rows = np.zeros((len(skeleton.segments) + 1, 10))  # the last row is row GROUND
    rows[-1] = mechanism.ground.parameters()
    for index, segment in reversed(list(enumerate(skeleton.segments))):
        own = Inertia.from_parameters(terms(mechanism.bodies[index].inertial.parameters()))
        whole = rows[index] + _numbers(segment.link.transform().inertia_to_parent(own))
        moved = np.where(_MOVED[segment.sliding], whole, 0.0)
        if not segment.sliding:
            moved[_XX] = moved[_YY]
        rows[index] = _without_rounding(whole - moved, whole)
        transferred = Inertia.from_parameters(terms(moved))
        rows[segment.parent] += _numbers(
            segment.placement.transform().inertia_to_parent(transferred)
        )
    return np.concatenate([rows.ravel(), mechanism.drives.armature])


def _numbers(inertia: Inertia) -> Array:
    return inertia.parameters().astype(np.float64)


def _without_rounding(kept: Array, whole: Array) -> Array:
    """Zero for what is left of a cancellation. The mass and Izz, which M needs, always stay."""
    tensor = np.abs(whole[4:]).max()
    scale = np.array([0.0, *[math.sqrt(abs(whole[0]) * tensor)] * 3, *[tensor] * 5, 0.0])
    return np.where(np.abs(kept) < _ROUNDING * scale, 0.0, kept)
