"""A robot's geometry and inertias, in the frames that make the recursions cheapest.

Every joint moves along or about z. As in the modified Denavit–Hartenberg convention, x points
along the common normal to the next joint and the origin is at its foot, so most terms vanish.
Unlike there, a frame never moves far along nearly parallel axes, which would cost digits.

The inertias are regrouped into Gautier and Khalil's base parameters. A revolute joint cannot turn
the part of its body that is symmetric about the axis: m, m·cz, and Iyy taken from both Ixx and Iyy.
A prismatic joint cannot turn the inertia tensor. That part is added to the parent's inertia.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.codegen.graph import Scalar, Terms, cos_sin, terms, zeros
from lagrange_control.codegen.spatial import AxisRotation, Inertia, Transform, X, Z, along_z
from lagrange_control.description.geometry import Vector, rotation_about, vector
from lagrange_control.description.inertial import PARAMETER_NAMES
from lagrange_control.description.mechanism import GROUND, Body, Mechanism, Spring

# Files write π/2 as 1.57079632679. An angle this near to a right angle (rad) is taken for one,
# and a coordinate this small beside the lengths around it for zero.
_SNAP = 2e-11
_NOT_PARALLEL = 0.2  # with a smaller sine between two axes, their common normal may be far away
_MOVED = {  # by whether the joint slides
    False: np.isin(PARAMETER_NAMES, ("m", "mz", "Iyy")),
    True: np.char.startswith(PARAMETER_NAMES, "I"),
}
_XX, _YY = PARAMETER_NAMES.index("Ixx"), PARAMETER_NAMES.index("Iyy")
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Placement:
    """A constant frame in another: a translation, then rotations about z, x and z."""

    shift: Vector
    angles: Vector

    def transform(self, *, turn: Scalar = 0.0, slide: Scalar = 0.0) -> Transform:
        """The frame after a motion about or along its own z."""
        first, second, third = self.angles
        rotations = (_rotation(Z, first), _rotation(X, second), _rotation(Z, third, turn))
        shift = terms(self.shift)
        return Transform(
            shift + Transform(shift, rotations[:2]).to_parent(along_z(slide)), rotations
        )


@dataclass(frozen=True)
class Segment:
    """A moving body without its inertia. Its joint is at multiplier × q[coordinate] + offset."""

    parent: int
    sliding: bool
    coordinate: int
    multiplier: float
    placement: Placement  # in the parent's frame, at q = 0
    link: Placement  # the link's own frame, in this one


@dataclass(frozen=True)
class Skeleton:
    """All that the code depends on except the inertias: geometry, gear ratios and potentials."""

    segments: tuple[Segment, ...]
    ratios: tuple[tuple[float, ...], ...]  # of the drives
    gravity: Vector
    springs: tuple[Spring, ...] = ()

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.ratios[0])


@dataclass(frozen=True)
class LinkFrame:
    """Where a link sits: on a body or on the GROUND, and its frame in that one's."""

    body: int
    placement: Placement


def link_frame(skeleton: Skeleton, mechanism: Mechanism, link: str) -> LinkFrame:
    """The frame of any link, including one that is fixed or locked to its body."""
    body, pose = mechanism.frames[link]
    frame = np.eye(4)
    if body != GROUND:
        transform = skeleton.segments[body].link.transform()
        frame[:3] = np.column_stack([*map(transform.to_parent, terms(np.eye(3))), transform.shift])
    return LinkFrame(body, _placement(frame @ pose, math.hypot(*frame[:3, 3], *pose[:3, 3])))


def skeleton(mechanism: Mechanism, gravity: Vector) -> Skeleton:
    """Choose each body's frame, from the root outwards."""
    bodies = mechanism.bodies
    frames = {GROUND: np.eye(4)}  # each in its link's frame
    segments = []
    for index, body in enumerate(bodies):
        link = _inverse(frames[body.parent]) @ body.placement
        frame = frames[index] = _frame(body, link, _main_child(bodies, index))
        sliding = body.joint.kind == "prismatic"
        offset = np.eye(4)
        if sliding:
            offset[Z, 3] = body.offset
        else:
            offset[:3, :3] = rotation_about((0, 0, 1), body.offset)
        reach = math.hypot(*link[:3, 3], *frame[:3, 3])
        placements = _placement(link @ frame @ offset, reach), _placement(_inverse(frame), reach)
        segments.append(
            Segment(body.parent, sliding, body.coordinate, float(body.multiplier), *placements)
        )
    ratios = tuple(map(tuple, mechanism.drives.ratios.tolist()))
    return Skeleton(tuple(segments), ratios, vector(gravity), mechanism.springs)


def _main_child(bodies: tuple[Body, ...], index: int) -> Body | None:
    """The child that carries the most bodies."""
    carried = [1] * len(bodies)
    for child in range(len(bodies) - 1, index, -1):
        if bodies[child].parent != GROUND:
            carried[bodies[child].parent] += carried[child]
    children = [child for child, body in enumerate(bodies) if body.parent == index]
    return bodies[max(children, key=carried.__getitem__)] if children else None


def _frame(body: Body, link: Array, child: Body | None) -> Array:
    """A body's frame in its link's. `link` is the link's pose in the parent's chosen frame."""
    z = np.array(body.joint.axis, dtype=np.float64)
    x = np.eye(3)[np.argmin(np.abs(z))]
    height = 0.0 if body.parent == GROUND else -link[:3, 3] @ link[:3, :3] @ z
    if child is not None:
        point, axis = child.placement[:3, 3], child.placement[:3, :3] @ child.joint.axis
        normal, aside = np.cross(z, axis), np.cross(np.cross(z, point), z)
        sine = np.linalg.norm(normal)
        if sine > _SNAP:
            x = normal / sine
        elif np.linalg.norm(aside) > _SNAP * np.linalg.norm(point):
            x = aside / np.linalg.norm(aside)
        if sine > _NOT_PARALLEL:
            height = np.cross(point, axis) @ normal / sine**2
    y = np.cross(z, x)
    y /= np.linalg.norm(y)
    frame = np.eye(4)
    frame[:3] = np.column_stack([np.cross(y, z), y, z, height * z])
    return frame


def _inverse(pose: Array) -> Array:
    inverse = np.eye(4)
    inverse[:3, :3], inverse[:3, 3] = pose[:3, :3].T, -pose[:3, 3] @ pose[:3, :3]
    return inverse


def _placement(pose: Array, reach: float) -> Placement:
    rotation, shift = pose[:3, :3], pose[:3, 3]
    x, y, _ = rotation[:, Z]
    first = _snapped(math.atan2(x, -y)) if math.hypot(x, y) > _SNAP else 0.0
    rotation = rotation_about((0, 0, 1), -first) @ rotation
    second = _snapped(math.atan2(-rotation[1, Z], rotation[2, Z]))
    rotation = rotation_about((1, 0, 0), -second) @ rotation
    third = _snapped(math.atan2(rotation[1, X], rotation[0, X]))
    shift = np.where(np.abs(shift) > _SNAP * reach, shift, 0.0)
    return Placement(vector(shift), (first, second, third))


def _snapped(angle: float) -> float:
    right = round(angle / (math.pi / 2)) * (math.pi / 2)
    return right if abs(angle - right) <= _SNAP else angle


def _rotation(axis: int, constant: float, variable: Scalar = 0.0) -> AxisRotation:
    """The turn by constant + variable. Right angles only swap the sine and the cosine."""
    quarters = round(constant / (math.pi / 2))
    cos, sin = cos_sin(variable + (constant - quarters * (math.pi / 2)))
    for _ in range(quarters % 4):
        cos, sin = -sin, cos
    return AxisRotation(axis, cos, sin)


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
