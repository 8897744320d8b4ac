"""Robot: the plain, frozen data that everything else is computed from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Vector
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling, Joint, Link
from lagrange_control.errors import InputError, unknown

STANDARD_GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True)
class Robot:
    """A tree of links and joints, and the choice of which joints are coordinates.

    `links` starts with the root. `joints` holds every joint, depth-first from the root.
    `joint_names` are the coordinates, in the order of q. A mimic joint follows its leader, and
    any other movable joint is locked: at its entry in `locked`, else nearest zero.
    """

    name: str
    links: tuple[Link, ...] = field(repr=False)
    joints: tuple[Joint, ...] = field(repr=False)
    joint_names: tuple[str, ...]
    locked: tuple[tuple[str, float], ...] = ()
    gravity: Vector = STANDARD_GRAVITY
    couplings: tuple[Coupling, ...] = ()
    path: Path | None = field(default=None, compare=False)
    urdf: bytes | None = field(default=None, compare=False, repr=False)  # as read, after xacro

    @cached_property
    def _links_by_name(self) -> dict[str, Link]:
        return {link.name: link for link in self.links}

    @cached_property
    def _joints_by_name(self) -> dict[str, Joint]:
        return {joint.name: joint for joint in self.joints}

    def link(self, name: str) -> Link:
        """The link of this name."""
        if name not in self._links_by_name:
            raise InputError(unknown("link", name, self._links_by_name))
        return self._links_by_name[name]

    def joint(self, name: str) -> Joint:
        """The joint of this name, whether it is a coordinate or not."""
        if name not in self._joints_by_name:
            raise InputError(unknown("joint", name, self._joints_by_name))
        return self._joints_by_name[name]

    @property
    def coordinates(self) -> tuple[Joint, ...]:
        """The joints of `joint_names`, in that order."""
        return tuple(self.joint(name) for name in self.joint_names)

    @property
    def root(self) -> str:
        """The link whose frame gravity, poses and Jacobians are given in."""
        return self.links[0].name

    @cached_property
    def tip(self) -> str:
        """The default tool: the outermost link that the longest chain of coordinates carries."""
        depth = {self.root: (0, 0)}
        for joint in self.joints:
            coordinates, links = depth[joint.parent]
            if joint.name in self.joint_names:
                depth[joint.child] = (coordinates + 1, 0)
            else:  # a gripper's locked finger is no tool frame
                depth[joint.child] = (coordinates, links + (-1000 if joint.movable else 1))
        return max(reversed(depth), key=depth.__getitem__)

    def values(self, attribute: str) -> Array:
        """One attribute of every coordinate, such as "lower", "effort" or "nearest_zero"."""
        return np.array([getattr(joint, attribute) for joint in self.coordinates], dtype=np.float64)

    def with_values(self, **attributes: Array) -> "Robot":
        """A copy whose coordinates have other attributes: the counterpart of `values`."""
        changed = {
            joint.name: replace(joint, **{key: float(x[i]) for key, x in attributes.items()})  # type: ignore[arg-type]
            for i, joint in enumerate(self.coordinates)
        }
        return replace(self, joints=tuple(changed.get(joint.name, joint) for joint in self.joints))

    def with_inertials(self, inertials: Mapping[str, Inertial]) -> "Robot":
        """A copy in which the named links have other inertials."""
        changed = {name: replace(self.link(name), inertial=x) for name, x in inertials.items()}
        return replace(self, links=tuple(changed.get(link.name, link) for link in self.links))

    def with_payload(self, payload: Inertial, link: str | None = None) -> "Robot":
        """A copy that carries `payload`, given in the frame of `link` (default: the tip)."""
        name = link or self.tip
        return self.with_inertials({name: self.link(name).inertial + payload})
