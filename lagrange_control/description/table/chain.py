"""The serial chain that a table's rows are built into, link by link."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagrange_control.description.draft import Draft
from lagrange_control.description.geometry import (
    ZERO,
    Cylinder,
    Pose,
    Sphere,
    Vector,
    Visual,
    vector,
)
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint, JointKind, Link
from lagrange_control.description.symbol import (
    DRIVE_FIELDS,
    INERTIAL_FIELDS,
    ORIGIN_FIELDS,
    SPRING_FIELDS,
    Symbol,
)
from lagrange_control.description.table.entries import ZEROS, Entry, Triple
from lagrange_control.description.table.quantity import Quantity

_MOTION_KEYS = ("lower", "upper", "velocity", "spring_rest")  # these may name their unit
_NUMBER_KEYS = (*_MOTION_KEYS, "effort", "load_friction", "spring_stiffness", *DRIVE_FIELDS)
JOINT_KEYS = ("name", "link", "type", "passive", *_NUMBER_KEYS)
_BLUE, _DARK, _ORANGE = (0.2, 0.45, 0.75, 1.0), (0.2, 0.21, 0.23, 1.0), (0.95, 0.55, 0.15, 1.0)


@dataclass(frozen=True)
class Row:
    """One joint of the table, and the link after it. They are numbered from 1."""

    entry: Entry
    fields: Mapping[str, Entry]
    number: int

    def name(self, key: str, stem: str) -> str:
        """The text under `key`, else the stem with the row's number."""
        return self.fields[key].text() if key in self.fields else f"{stem}{self.number}"

    def quantity(self, key: str, kind: str) -> Quantity:
        """The quantity under `key`, else zero."""
        return self.fields[key].quantity(kind) if key in self.fields else Quantity()

    @property
    def type(self) -> str | None:
        """The joint's type, if the row gives it."""
        types = ("revolute", "continuous", "prismatic")
        return self.fields["type"].choice(types) if "type" in self.fields else None


class Chain:
    """Builds a draft outwards from `base_link`, and records the fields that use parameters."""

    def __init__(
        self, draft: Draft, parameters: Mapping[str, float], formulas: Mapping[str, str]
    ) -> None:
        """`formulas` are those of the parameters that follow from others."""
        self.draft, self._numbers, self._formulas = draft, parameters, formulas
        self._parameters = tuple((x, y, formulas.get(x, "")) for x, y in parameters.items())
        draft.links.append(Link("base_link"))

    def add_fixed(self, link: str, xyz: Triple = ZEROS, rpy: Triple = ZEROS) -> None:
        """Add a link on a fixed joint."""
        self._add(f"{link}_joint", "fixed", link, xyz, rpy)

    def add_moving(
        self, row: Row, link: str, sliding: bool, axis: Vector, xyz: Triple, rpy: Triple = ZEROS
    ) -> None:
        """Add a link on the row's joint."""
        unit = "length" if sliding else "angle"
        given = {key: row.quantity(key, unit * (key in _MOTION_KEYS)) for key in _NUMBER_KEYS}
        values = {key: x.value for key, x in given.items() if key in row.fields}
        if values.get("lower") == values.get("upper") == 0:  # not given, as in a URDF
            del values["lower"], values["upper"]
        for key in ("effort", "velocity"):
            values[key] = values.get(key) or math.inf
        limited = "lower" in values or "upper" in values
        kind: JointKind = "prismatic" if sliding else "revolute" if limited else "continuous"
        passive = (
            "passive" in row.fields and row.fields["passive"].choice(("true", "false")) == "true"
        )
        self._add(
            row.name("name", "joint"), kind, link, xyz, rpy, axis=axis, passive=passive, **values
        )
        named = (*DRIVE_FIELDS, *SPRING_FIELDS)
        self.record_symbols(row.name("name", "joint"), named, [given[key] for key in named])

    def set_inertial(self, body: Sequence[Quantity]) -> None:
        """Give the newest link its INERTIAL_FIELDS."""
        mass, x, y, z, xx, xy, xz, yy, yz, zz = (quantity.value for quantity in body)
        inertial = Inertial(mass, (x, y, z), ((xx, xy, xz), (xy, yy, yz), (xz, yz, zz)))
        link = self.draft.links[-1] = replace(self.draft.links[-1], inertial=inertial)
        self.record_symbols(link.name, INERTIAL_FIELDS, body)

    def record_symbols(
        self, owner: str, fields: Sequence[str], quantities: Sequence[Quantity]
    ) -> None:
        """Record the fields that follow from the parameters."""
        for field, quantity in zip(fields, quantities, strict=True):
            name, factor = quantity.symbol or ("", 1.0)
            if name in self._numbers:
                symbol = Symbol(name, self._numbers[name], owner, field, factor)
            elif quantity.named:
                symbol = Symbol(quantity.formula, quantity.value, owner, field)
            else:
                continue
            is_plain = name in self._numbers and name not in self._formulas
            self.draft.symbols.append(
                symbol if is_plain else replace(symbol, parameters=self._parameters)
            )

    def add_visuals(self) -> None:
        """Add visuals: a hub on each axis, a bar to the next frame, and a ball for a point mass."""
        links, joints = self.draft.links, self.draft.joints
        radius = 0.02 * (sum(math.hypot(*joint.origin.xyz) for joint in joints) or 1.0)
        for i, link in enumerate(links):
            visuals = []
            if i and joints[i - 1].movable:
                half = 2 * radius * np.array(joints[i - 1].axis)
                visuals.append(_bar(vector(-half), vector(half), 1.6 * radius, _DARK))
            if i < len(joints) and joints[i].origin.xyz != ZERO:
                visuals.append(_bar(ZERO, joints[i].origin.xyz, radius, _BLUE))
            if link.inertial.mass and not np.any(link.inertial.inertia):
                visuals.append(Visual(Sphere(2.2 * radius), Pose(link.inertial.center), _ORANGE))
            links[i] = replace(link, visuals=tuple(visuals))

    def _add(
        self, name: str, kind: JointKind, link: str, xyz: Triple, rpy: Triple, **more: Any
    ) -> None:
        origin = Pose(values_of(xyz), values_of(rpy))
        self.draft.joints.append(Joint(name, kind, self.draft.links[-1].name, link, origin, **more))
        self.draft.links.append(Link(link))
        self.record_symbols(name, ORIGIN_FIELDS, (*xyz, *rpy))


def values_of(triple: Triple) -> Vector:
    """Three quantities as numbers."""
    return triple[0].value, triple[1].value, triple[2].value


def _bar(start: Vector, end: Vector, radius: float, rgba: Any) -> Visual:
    x, y, z = vector(np.subtract(end, start))
    rpy = (0.0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
    middle = vector(np.add(start, end) / 2)
    return Visual(Cylinder(radius, math.hypot(x, y, z)), Pose(middle, rpy), rgba)
