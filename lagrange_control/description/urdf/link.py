"""A URDF's <link> elements, and the <origin> that everything has."""

import math
from collections.abc import Mapping

from lagrange_control.description.finding import Finding, FlawError, flaw
from lagrange_control.description.geometry import (
    MOST_RADIANS,
    ZERO,
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Visual,
    rpy_of_quaternion,
    vector,
)
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Link
from lagrange_control.description.xml.read import (
    Element,
    attribute,
    child,
    number,
    numbers,
    place,
    required_number,
)


def read_link(element: Element, colours: Mapping[str, Element], findings: list[Finding]) -> Link:
    """One link. `colours` holds the <color> of each named material."""
    name = attribute(element, "name")
    inertial = element.find("inertial")
    visuals = []
    for visual in element.iterfind("visual"):
        try:
            visuals.append(_visual(visual, colours))
        except FlawError as error:  # a bad visual does not affect the dynamics
            found = error.findings[0]
            problem = f"{found.problem} This <visual> is not drawn."
            findings.append(Finding("note", "visual", found.place, problem, found.cure))
    collisions = []
    for collision in element.iterfind("collision"):
        try:
            collisions += _collision_shapes(collision)
        except FlawError as error:
            found = error.findings[0]
            problem = f"{found.problem} This <collision> is left out of collision checks."
            findings.append(Finding("warning", "collision-shape", found.place, problem, found.cure))
    shapes = tuple(visuals), tuple(collisions)
    if inertial is None or (inertial.find("*") is None and not inertial.keys()):
        return Link(name, Inertial(), *shapes)
    return Link(name, _inertial(inertial, findings), *shapes)


def read_origin(element: Element, findings: list[Finding]) -> Pose:
    """The pose in an element's <origin>, which since URDF 1.1 may hold a quaternion."""
    origin = element.find("origin")
    xyz = numbers(origin, "xyz", ZERO)
    if origin is None or origin.get("quat_xyzw") is None:
        rpy = numbers(origin, "rpy", ZERO)
        if abs(angle := max(rpy, key=abs)) > MOST_RADIANS:
            problem = f"Its rpy holds {angle:g}, which looks like degrees and is read as radians."
            cure = f"Write {angle:g}° as {math.radians(angle):.8g}."
            findings.append(Finding("warning", "degrees", place(origin), problem, cure))
        return Pose(xyz, rpy)
    quaternion = numbers(origin, "quat_xyzw", (0.0, 0.0, 0.0, 1.0))
    if origin.get("rpy") is not None or math.hypot(*quaternion) < 1e-9:
        problem = "Its quat_xyzw is zero, or stands beside an rpy."
        raise flaw("number", place(origin), problem, "Give one rotation.")
    return Pose(xyz, rpy_of_quaternion(quaternion))


def _inertial(element: Element, findings: list[Finding]) -> Inertial:
    mass = required_number(child(element, "mass"), "value")
    origin = read_origin(element, findings)
    inertia = element.find("inertia")
    if inertia is None:
        if mass:
            problem = "<inertial> has no <inertia>, so it is read as a point mass."
            cure = "Add one: other parsers drop the whole mass."
            findings.append(Finding("warning", "missing", place(element), problem, cure))
        return Inertial(mass, origin.xyz)
    xx, yy, zz = (required_number(inertia, key) for key in ("ixx", "iyy", "izz"))
    xy, xz, yz = (number(inertia, key) for key in ("ixy", "ixz", "iyz"))
    if absent := [key for key in ("ixy", "ixz", "iyz") if inertia.get(key) is None]:
        problem = f"<inertia> has no {', '.join(absent)}, which is read as 0."
        cure = "Write all six entries: other parsers drop the whole tensor."
        findings.append(Finding("warning", "missing", place(inertia), problem, cure))
    tensor = ((xx, xy, xz), (xy, yy, yz), (xz, yz, zz))
    if origin.rpy == ZERO:
        return Inertial(mass, origin.xyz, tensor)
    rotation = origin.matrix()[:3, :3]
    turned = rotation @ tensor @ rotation.T
    return Inertial.from_arrays(mass, origin.xyz, (turned + turned.T) / 2)


def _visual(element: Element, colours: Mapping[str, Element]) -> Visual:
    colour = element.find("material/color")
    if colour is None and (material := element.find("material")) is not None:
        colour = colours.get(material.get("name"))
    rgba = None
    if colour is not None:
        parts = numbers(colour, "rgba", (0.5, 0.5, 0.5, 1.0))
        red, green, blue, alpha = (min(max(part, 0.0), 1.0) for part in parts)
        rgba = (red, green, blue, alpha)
    return Visual(_shape(child(element, "geometry")), read_origin(element, []), rgba)


def _collision_shapes(element: Element) -> list[Visual]:
    """A capsule, which few parsers know, is a cylinder with a sphere at each end."""
    geometry, origin = child(element, "geometry"), read_origin(element, [])
    shape = _shape(geometry)
    if not isinstance(shape, Cylinder) or geometry.find("cylinder") is not None:
        return [Visual(shape, origin)]
    ends = [origin.matrix()[:3] @ (0, 0, side * shape.length / 2, 1) for side in (-1, 1)]
    return [Visual(shape, origin), *(Visual(Sphere(shape.radius), Pose(vector(x))) for x in ends)]


def _shape(geometry: Element) -> Box | Cylinder | Sphere | Mesh:
    for shape in geometry:
        if shape.tag == "box":
            attribute(shape, "size")
            return Box(numbers(shape, "size", ZERO))
        if shape.tag == "cylinder" or str(shape.tag).endswith("capsule"):  # also drake:capsule
            return Cylinder(required_number(shape, "radius"), required_number(shape, "length"))
        if shape.tag == "sphere":
            return Sphere(required_number(shape, "radius"))
        if shape.tag == "mesh":
            filename = attribute(shape, "filename").strip()
            return Mesh(filename, numbers(shape, "scale", (1.0, 1.0, 1.0)))
    problem = "<geometry> has no box, cylinder, sphere or mesh."
    raise flaw("missing", place(geometry), problem, "Add one.")
