"""A YAML table of DH rows or screws, to links and joints.

A DH row becomes a moving and a fixed joint, so that no entry is mixed with another, and link i has
the textbook's frame i. Screws, with T(q) = exp([S₁] q₁) ⋯ exp([Sₙ] qₙ) M, are given in the base
frame at q = 0. There, link i's frame has the base's axes and lies on the axis of joint i.
"""

import keyword
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import yaml

from lagrange_control.description import parts
from lagrange_control.description.configure import Draft
from lagrange_control.description.geometry import (
    ZERO,
    Pose,
    Sphere,
    Vector,
    Visual,
    rod,
    rpy_of_rotation,
    unit,
)
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.table.entries import (
    RESERVED,
    ZEROS,
    Entry,
    Quantity,
    Triple,
    parse_table,
)
from lagrange_control.description.tree import check_size

_MOTION_KEYS = ("lower", "upper", "velocity", "spring_rest")  # these may name their unit
_NUMBER_KEYS = (*_MOTION_KEYS, "effort", "load_friction", "spring_stiffness", *parts.DRIVE_FIELDS)
JOINT_KEYS = ("name", "link", "type", "passive", *_NUMBER_KEYS)
_BLUE, _DARK, _ORANGE = (0.2, 0.45, 0.75, 1.0), (0.2, 0.21, 0.23, 1.0), (0.95, 0.55, 0.15, 1.0)
MOST_TABLE_BYTES = 250_000
_KEYS = ("name", "convention", "parameters", "gravity", "base", "joints", "tool")
_CONVENTIONS = ("dh", "modified_dh", "poe")
_ALIASES = {"standard_dh": "dh", "mdh": "modified_dh"}
DH_KEYS = ("a", "alpha", "d", "theta")
_TYPES = ("revolute", "continuous", "prismatic")
_O = Quantity()
POE_KEYS = ("screw", "axis", "point")
_ROUNDING = 1e-3  # people type 0.707
BODY_KEYS = ("mass", "center", "inertia", "point_mass", "rod")
_TENSOR = parts.INERTIAL_FIELDS[4:]
_UPPER = np.triu_indices(3)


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

    def choice(self, key: str, choices: Sequence[str]) -> str | None:
        """The word under `key`, if the row gives one."""
        return self.fields[key].choice(choices) if key in self.fields else None


class Chain:
    """Builds a draft outwards from `base_link`, and records the fields that use parameters."""

    def __init__(self, draft: Draft, parameters: tuple[tuple[str, float, str], ...]) -> None:
        self.draft, self._parameters = draft, parameters
        draft.links.append(parts.Link("base_link"))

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
        kind: parts.JointKind = "prismatic" if sliding else "revolute" if limited else "continuous"
        passive = row.choice("passive", ("true", "false")) == "true"
        name = row.name("name", "joint")
        self._add(name, kind, link, xyz, rpy, axis=axis, passive=passive, **values)
        named = (*parts.DRIVE_FIELDS, *parts.SPRING_FIELDS)
        self.record_symbols(name, named, [given[key] for key in named])

    def set_inertial(self, body: Sequence[Quantity]) -> None:
        """Give the newest link its INERTIAL_FIELDS."""
        values = [quantity.value for quantity in body]
        inertial = Inertial.from_moments(values[0], values[1:4], values[4:])
        link = self.draft.links[-1] = replace(self.draft.links[-1], inertial=inertial)
        self.record_symbols(link.name, parts.INERTIAL_FIELDS, body)

    def record_symbols(
        self, owner: str, fields: Sequence[str], quantities: Sequence[Quantity]
    ) -> None:
        """Record the fields that follow from the parameters."""
        self.draft.symbols += [
            parts.Symbol(x.formula, x.value, owner, field, self._parameters)
            for field, x in zip(fields, quantities, strict=True)
            if x.formula
        ]

    def add_visuals(self) -> None:
        """Add visuals: a hub on each axis, a bar to the next frame, and a ball for a point mass."""
        links, joints = self.draft.links, self.draft.joints
        radius = 0.02 * (sum(math.hypot(*joint.origin.xyz) for joint in joints) or 1.0)
        for i, link in enumerate(links):
            visuals = []
            if i and joints[i - 1].movable:
                half = 2 * radius * np.array(joints[i - 1].axis)
                visuals.append(rod(-half, half, 1.6 * radius, _DARK))
            if i < len(joints) and joints[i].origin.xyz != ZERO:
                visuals.append(rod(ZERO, joints[i].origin.xyz, radius, _BLUE))
            if link.inertial.mass and not np.any(link.inertial.inertia):
                visuals.append(Visual(Sphere(2.2 * radius), Pose(link.inertial.center), _ORANGE))
            links[i] = replace(link, visuals=tuple(visuals))

    def _add(
        self, name: str, kind: parts.JointKind, link: str, xyz: Triple, rpy: Triple, **more: Any
    ) -> None:
        origin = Pose(values_of(xyz), values_of(rpy))
        self.draft.joints.append(
            parts.Joint(name, kind, self.draft.links[-1].name, link, origin, **more)
        )
        self.draft.links.append(parts.Link(link))
        self.record_symbols(name, parts.ORIGIN_FIELDS, (*xyz, *rpy))


def values_of(triple: Triple) -> Vector:
    """Three quantities as numbers."""
    return triple[0].value, triple[1].value, triple[2].value


def read_table(content: bytes, default_name: str) -> Draft:
    """The serial arm that a table describes, from `base_link` to `tool`."""
    table = parse_table(content)
    fields = table.fields(_KEYS)
    for key in ("convention", "joints"):
        if key not in fields:
            cure = f"A table needs `convention` ({', '.join(_CONVENTIONS)}) and a list of `joints`."
            raise table.flaw(f"It has no `{key}`.", cure)
    convention = fields["convention"].choice((*_CONVENTIONS, *_ALIASES))
    convention = _ALIASES.get(convention, convention)
    parameters = tuple(_read_parameters(fields["parameters"])) if "parameters" in fields else ()
    entries = fields["joints"].items()
    check_size(1, len(entries))
    if not entries:
        raise fields["joints"].flaw("There are no joints.", "Add a row for each.")
    keys = (*(POE_KEYS if convention == "poe" else DH_KEYS), *JOINT_KEYS, *BODY_KEYS)
    rows = [Row(entry, entry.fields(keys), number) for number, entry in enumerate(entries, 1)]

    draft = Draft(fields["name"].text() if "name" in fields else default_name)
    chain = Chain(draft, parameters)
    if "gravity" in fields:
        gravity = fields["gravity"].triple()
        draft.gravity = values_of(gravity)
        chain.record_symbols("", parts.GRAVITY_FIELDS, gravity)
    if "base" in fields:
        chain.add_fixed("link0", *_pose(fields["base"]))
    xyz, rpy = _pose(fields["tool"]) if "tool" in fields else (ZEROS, ZEROS)
    if convention == "dh":
        build_standard(chain, rows)
    elif convention == "modified_dh":
        build_modified(chain, rows, xyz)
    else:
        xyz = build_screws(chain, rows, xyz if "tool" in fields else None)
    has_end = convention == "dh" or "tool" in fields or draft.joints[-1].kind == "prismatic"
    if not has_end and "point_mass" in rows[-1].fields:
        cure = "Say where the `tool` is, or give `mass` and `center`."
        raise rows[-1].fields["point_mass"].flaw("The last link has no far end.", cure)
    chain.add_fixed("tool", xyz, rpy)
    chain.add_visuals()
    return draft


def _read_parameters(entry: Entry) -> Iterator[tuple[str, float, str]]:
    """Each one's name, value and formula, which may use those before it."""
    for name, value in entry.fields().items():
        plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name)
        if not plain or name in RESERVED or keyword.iskeyword(name):
            raise value.flaw("This cannot name a parameter.", "Choose a word such as l1 or m_2.")
        quantity = value.quantity(None)
        entry.parameters[name] = quantity.value
        yield name, quantity.value, quantity.formula


def _pose(entry: Entry) -> tuple[Triple, Triple]:
    """xyz and rpy, from a mapping of them or from the rows of a 4 × 4 transform."""
    if not isinstance(entry.node, yaml.SequenceNode):
        fields = entry.fields(("xyz", "rpy"))
        return (
            fields["xyz"].triple("length") if "xyz" in fields else ZEROS,
            fields["rpy"].triple("angle") if "rpy" in fields else ZEROS,
        )
    cure = "Write {xyz: […], rpy: […]}, or the four rows of a homogeneous transform."
    if len(entry.items()) != 4:
        raise entry.flaw("This is no pose.", cure)
    rows = [[item.quantity("length") for item in row.items(4)] for row in entry.items()]
    matrix = np.array([[quantity.value for quantity in row] for row in rows])
    rotation = matrix[:3, :3]
    is_orthogonal = np.allclose(rotation @ rotation.T, np.eye(3), atol=2e-3)
    if not is_orthogonal or np.linalg.det(rotation) < 0 or matrix[3].tolist() != [0, 0, 0, 1]:
        raise entry.flaw("This is no rigid transform.", cure)
    roll, pitch, yaw = map(Quantity, rpy_of_rotation(rotation))
    return (rows[0][3], rows[1][3], rows[2][3]), (roll, pitch, yaw)


def build_standard(chain: Chain, rows: Sequence[Row]) -> None:
    """Rz(θ) Tz(d) Tx(a) Rx(α), with q added to θ or d. Frame i lies at the far end of link i."""
    for row in rows:
        link = row.name("link", "link")
        _along_z(chain, row, f"{link}_axis")
        _along_x(chain, row, link)
        a, y, z = _offset(row)
        chain.set_inertial(read_body(row.fields, near=(a * -1, y, z * -1), far=ZEROS))


def build_modified(chain: Chain, rows: Sequence[Row], tool: Triple) -> None:
    """Rx(α) Tx(a) Rz(θ) Tz(d), as in Craig. Frame i lies at the near end of link i."""
    for row, far in zip(rows, [*map(_offset, rows[1:]), tool], strict=True):
        link = row.name("link", "link")
        _along_x(chain, row, f"{link}_axis")
        _along_z(chain, row, link)
        chain.set_inertial(read_body(row.fields, near=ZEROS, far=far))


def _along_z(chain: Chain, row: Row, link: str) -> None:
    xyz, rpy = (_O, _O, row.quantity("d", "length")), (_O, _O, row.quantity("theta", "angle"))
    slides = row.choice("type", _TYPES) == "prismatic"
    chain.add_moving(row, link, slides, (0.0, 0.0, 1.0), xyz, rpy)


def _along_x(chain: Chain, row: Row, link: str) -> None:
    a, alpha = row.quantity("a", "length"), row.quantity("alpha", "angle")
    chain.add_fixed(link, (a, _O, _O), (alpha, _O, _O))


def _offset(row: Row) -> Triple:
    """(a, −d sin α, d cos α): where a modified row puts its frame, in the frame before."""
    d, alpha = row.quantity("d", "length"), row.quantity("alpha", "angle")
    if alpha.formula:  # `derive` then finds the link's far end by itself
        d = Quantity(d.value)
    sin, cos = (f(alpha.value) for f in (math.sin, math.cos))
    sin, cos = (0.0 if abs(x) < 1e-15 else x for x in (sin, cos))  # cos(pi/2) is 6e-17
    return row.quantity("a", "length"), d * -sin, d * cos


def build_screws(chain: Chain, rows: Sequence[Row], tool: Triple | None) -> Triple:
    """Add the rows, and return the tool's position in the last link's frame."""
    lines = [_line(row) for row in rows]
    points = [ZEROS]
    for _, _, point in lines:
        points.append(point or points[-1])  # a slide has a direction but no place
    points.append(tool or points[-1])
    for i, (row, (sliding, axis, _)) in enumerate(zip(rows, lines, strict=True)):
        before, here, after = points[i : i + 3]
        chain.add_moving(row, row.name("link", "link"), sliding, axis, _minus(here, before))
        chain.set_inertial(read_body(row.fields, near=ZEROS, far=_minus(after, here), origin=here))
    return _minus(points[-1], points[-2])


def _minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def _line(row: Row) -> tuple[bool, Vector, Triple | None]:
    """Whether the joint slides, its direction, and a point on its axis."""
    fields, kind = row.fields, row.choice("type", _TYPES)
    if "screw" in fields and "axis" not in fields and "point" not in fields:
        sliding, axis, point = _screw(fields["screw"])
        if kind is not None and (kind == "prismatic") != sliding:
            cure = "A screw is [ωx, ωy, ωz, vx, vy, vz], with ω = 0 for a prismatic joint."
            raise fields["screw"].flaw(f"This is no {kind} joint's screw.", cure)
        return sliding, axis, point
    sliding = kind == "prismatic"
    if "screw" in fields or "axis" not in fields or not (sliding or "point" in fields):
        cure = "Give either a `screw`, or an `axis` and a `point` on it."
        raise row.entry.flaw("The joint's axis is missing or given twice.", cure)
    direction = values_of(fields["axis"].triple())
    if math.hypot(*direction) < 1e-9:
        raise fields["axis"].flaw("The axis is zero.", "Give its direction.")
    return sliding, unit(direction), fields["point"].triple("length") if "point" in fields else None


def _screw(entry: Entry) -> tuple[bool, Vector, Triple | None]:
    items = entry.items(6)
    omega = values_of((items[0].quantity(), items[1].quantity(), items[2].quantity()))
    vx, vy, vz = (item.quantity("length") for item in items[3:])
    v = values_of((vx, vy, vz))
    sliding = not any(omega)
    length = math.hypot(*(v if sliding else omega))
    order = "A screw is [ωx, ωy, ωz, vx, vy, vz], with v = −ω × p for a point p on the axis."
    if abs(length - 1) > _ROUNDING:
        raise entry.flaw(f"Its direction has length {length:g}, not 1.", order)
    if sliding:
        return True, unit(v), None
    x, y, z = unit(omega)
    if abs(pitch := x * v[0] + y * v[1] + z * v[2]) > _ROUNDING * math.hypot(*v):
        raise entry.flaw(f"It has a pitch of {pitch:g} m/rad, and no joint here is helical.", order)
    # The point of the axis nearest the origin is ω × v / |ω|².
    a, b, c = (part / length for part in (x, y, z))
    return False, (x, y, z), (vz * b - vy * c, vx * c - vz * a, vy * a - vx * b)


def read_body(
    row: Mapping[str, Entry], near: Triple, far: Triple, origin: Triple = ZEROS
) -> list[Quantity]:
    """The link's INERTIAL_FIELDS. It runs from `near` to `far`, in its own frame.

    `origin` is where that frame lies in the one that the row's `center` is given in.
    """
    masses = [key for key in ("mass", "point_mass", "rod") if key in row]
    shape = [key for key in ("center", "inertia") if key in row]
    if len(masses) > 1 or (shape and masses != ["mass"]):
        cure = "Give `point_mass`, or `rod`, or `mass` with `center` and `inertia`."
        raise row[(shape or masses)[0]].flaw("The link's mass is missing or given twice.", cure)
    if not masses:
        return [_O] * 10
    mass, no_inertia = row[masses[0]].quantity(), [_O] * 6
    if "point_mass" in row:
        return [mass, *far, *no_inertia]
    if "rod" in row:  # slender and uniform: I = m (|d|² 1 − d dᵀ) / 12
        d = np.array([(end - start).value for start, end in zip(near, far, strict=True)])
        if not d.any():
            cure = "Say where the next joint or the `tool` is, or give `mass` and `center`."
            raise row["rod"].flaw("This link has no length.", cure)
        tensor = mass.value * (d @ d * np.eye(3) - np.outer(d, d)) / 12
        middle = [(start + end) * 0.5 for start, end in zip(near, far, strict=True)]
        return [mass, *middle, *map(Quantity, tensor[_UPPER].tolist())]
    if "center" not in row:
        cure = "Add `center: [x, y, z]`, or write `point_mass` or `rod` for `mass`."
        raise row["mass"].flaw("It does not say where the mass is.", cure)
    center = [x - shift for x, shift in zip(row["center"].triple("length"), origin, strict=True)]
    return [mass, *center, *(_tensor(row["inertia"]) if "inertia" in row else no_inertia)]


def _tensor(entry: Entry) -> list[Quantity]:
    if isinstance(entry.node, yaml.MappingNode):
        given = entry.fields(_TENSOR)
        return [given[key].quantity() if key in given else _O for key in _TENSOR]
    if not isinstance(entry.node, yaml.SequenceNode) or len(entry.node.value) != 3:
        # Every toolbox lists the six entries in another order.
        cure = "Write [ixx, iyy, izz], or {ixx: …, ixy: …} with any of the six, or three rows."
        raise entry.flaw("This does not say which entry of the tensor is which.", cure)
    if isinstance(entry.node.value[0], yaml.ScalarNode):
        xx, yy, zz = entry.triple()
        return [xx, _O, _O, yy, _O, zz]
    rows = [row.triple() for row in entry.items(3)]
    if any(rows[i][j].value != rows[j][i].value for i in range(3) for j in range(i)):
        raise entry.flaw("The tensor is not symmetric.", "Make it so.")
    return [rows[i][j] for i in range(3) for j in range(i, 3)]
