"""A URDF's elements to links and joints, with a finding for each flaw."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

from lagrange_control.description.configure import Draft, configure
from lagrange_control.description.finding import (
    Finding,
    FlawError,
    Severity,
    flaw,
    flaw_error,
    quoted,
)
from lagrange_control.description.geometry import (
    MOST_RADIANS,
    ZERO,
    Box,
    Cylinder,
    Mesh,
    Pose,
    Sphere,
    Vector,
    Visual,
    rpy_of_quaternion,
    unit,
    vector,
)
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling, Joint, JointKind, Link, Mimic
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import check_size, depth_first, refuse_repeats
from lagrange_control.description.urdf import EXTENSION, EXTENSION_JOINT_KEYS, EXTENSION_VERSIONS
from lagrange_control.description.urdf.slips import remove_strays, spelling_findings
from lagrange_control.description.xml import (
    MOST_BYTES,
    Element,
    attribute,
    child,
    number,
    numbers,
    parse_xml,
    place,
    required_number,
)
from lagrange_control.errors import RobotError, unknown
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.settings.schema import LARGEST

# How Gazebo, MuJoCo, Drake and URDF+ close the loops that URDF cannot.
_LOOP_CLOSURES = (
    *("gazebo/joint[@type]", "mujoco/equality/connect", "mujoco/equality/weld", "loop_joint"),
    *("loop", "constraint", "{*}linear_bushing_rpy", "{*}ball_constraint"),
)
_BAD_SHAPES: dict[str, tuple[Severity, str, str]] = {
    "visual": ("note", "visual", "This <visual> is not drawn."),
    "collision": (
        "warning",
        "collision-shape",
        "This <collision> is left out of collision checks.",
    ),
}
_FULL_TURN = 6.2  # rad, however π was rounded


def read_urdf(content: bytes) -> Robot:
    """The robot with the file's own values, for comparing. Flaws that settings can fix pass."""
    draft = draft_urdf(content)
    draft.joints = [replace(joint, lower=min(joint.lower, joint.upper)) for joint in draft.joints]
    free = [joint.name for joint in depth_first(draft.links, draft.joints)[1] if joint.free]
    return configure(draft, RobotSettings(joints=tuple(free)), None)


def draft_urdf(content: bytes) -> Draft:
    """The robot in URDF text. Every link and joint that cannot be read is named in one error."""
    if len(content) > MOST_BYTES:
        raise RobotError(f"The URDF is larger than the limit of {MOST_BYTES / 1e6:g} MB.")
    root = parse_xml(content)
    if root.tag != "robot" or (root.find("link") is None and root.find("group") is not None):
        cure = "Give the file that has the robot's links and joints, within <robot>."
        raise flaw("format", place(root), "This is XML, but no URDF.", cure)
    strays = remove_strays(root)
    check_size(len(root.findall("link")), 0)
    check_size(len(root.findall("joint")) + 1, 0)
    draft = Draft(root.get("name", "").strip() or "robot", urdf=content)
    draft.findings += [*strays, *spelling_findings(root), *_loop_findings(root)]
    colours = {colour.getparent().get("name"): colour for colour in root.iter("color")}
    for element in root:
        try:
            if element.tag == "link":
                draft.links.append(read_link(element, colours, draft.findings))
            elif element.tag == "joint":
                draft.joints.append(read_joint(element, draft.findings))
        except FlawError as error:
            draft.findings += error.findings
    if errors := [finding for finding in draft.findings if finding.severity == "error"]:
        raise flaw_error(errors)
    if "world" in {joint.parent for joint in draft.joints} - {link.name for link in draft.links}:
        draft.links.append(Link("world"))
        problem = "A joint hangs from it, but only Drake lets it go undeclared."
        cure = 'Add <link name="world"/>, or robot_state_publisher will refuse the file.'
        draft.findings.append(Finding("note", "world", "link 'world'", problem, cure))
    if (extension := root.find(EXTENSION)) is not None:
        _read_extension(extension, draft)
    return draft


def _loop_findings(root: Element) -> Iterator[Finding]:
    for element in (found for path in _LOOP_CLOSURES for found in root.iterfind(path)):
        problem = "This closes a loop for a simulator. The dynamics are those of the open tree."
        cure = "Lock the joints of the loop with `--joints`, or tie them with <mimic>."
        yield Finding("warning", "loop", place(element), problem, cure)


def _is_passive(entry: Element) -> bool:
    text: str = entry.get("passive", "false").strip().lower()
    if text not in ("true", "1", "false", "0"):
        raise flaw("number", place(entry), f"passive is {quoted(text)}.", "Write true or false.")
    return text in ("true", "1")


def _read_extension(element: Element, draft: Draft) -> None:
    if (version := element.get("version", "1").strip()) not in EXTENSION_VERSIONS:
        known = " or ".join(EXTENSION_VERSIONS)
        problem = f"<{EXTENSION}> has version {quoted(version)}, not {known}."
        raise flaw("format", place(element), problem, "Update lagrange_control.")
    draft.gravity = numbers(element.find("gravity"), "xyz", draft.gravity)
    if (friction := element.find("friction")) is not None:
        draft.sliding_speed = number(friction, "sliding_speed")
    index = {joint.name: i for i, joint in enumerate(draft.joints) if joint.movable}
    for entry in element.iter("joint"):
        if (name := attribute(entry, "name")) not in index:
            problem = unknown("movable joint", name, index)
            raise flaw("name", place(entry), problem, f"Correct it in <{EXTENSION}>.")
    refuse_repeats("joint", (entry.get("name") for entry in element.iterfind("joint")))
    for entry in element.iterfind("joint"):
        i = index[entry.get("name")]
        given: dict[str, Any] = {key: number(entry, key) for key in EXTENSION_JOINT_KEYS}
        draft.joints[i] = replace(draft.joints[i], passive=_is_passive(entry), **given)
    for entry in element.iterfind("coupling"):
        ratios = tuple((j.get("name"), number(j, "ratio", 1.0)) for j in entry.iterfind("joint"))
        drive = (number(entry, key) for key in ("armature", "damping", "friction"))
        draft.couplings.append(Coupling(attribute(entry, "name"), ratios, *drive))


def read_link(element: Element, colours: Mapping[str, Element], findings: list[Finding]) -> Link:
    """One link. `colours` holds the <color> of each named material."""
    name = attribute(element, "name")
    visuals: list[Visual] = []
    collisions: list[Visual] = []
    for shape in element.iterchildren("visual", "collision"):
        try:
            if shape.tag == "visual":
                visuals.append(_visual(shape, colours))
            else:
                collisions += _collision_shapes(shape)
        except FlawError as error:  # a bad shape does not affect the dynamics
            found, (severity, code, effect) = error.findings[0], _BAD_SHAPES[shape.tag]
            findings.append(
                Finding(severity, code, found.place, f"{found.problem} {effect}", found.cure)
            )
    return Link(
        name, _inertial(element.find("inertial"), findings), tuple(visuals), tuple(collisions)
    )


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


def _inertial(element: Element | None, findings: list[Finding]) -> Inertial:
    if element is None or (element.find("*") is None and not element.keys()):
        return Inertial()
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
    own = Inertial.from_moments(mass, ZERO, [xx, xy, xz, yy, yz, zz])
    return (
        replace(own, center=origin.xyz) if origin.rpy == ZERO else own.transformed(origin.matrix())
    )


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


def read_joint(element: Element, findings: list[Finding]) -> Joint:
    """One joint. A limit that the file does not really give is infinite."""
    joint = Joint(
        attribute(element, "name"),
        cast(JointKind, attribute(element, "type").strip()),  # Robot checks it
        attribute(child(element, "parent"), "link"),
        attribute(child(element, "child"), "link"),
        read_origin(element, findings),
    )
    if not joint.movable:  # exporters fill a fixed joint's axis and limits with zeros
        return joint
    limit, dynamics, mimic = (element.find(tag) for tag in ("limit", "dynamics", "mimic"))
    lower, upper = -math.inf, math.inf
    if joint.kind != "continuous":
        lower, upper = _position_limits(element, findings)
    elif 0 < _limit(limit, "upper") - _limit(limit, "lower") < _FULL_TURN:
        problem = "It is continuous, so its lower and upper limits do not apply."
        cure = 'If it has end stops, write type="revolute".'
        findings.append(Finding("warning", "limit-unused", place(limit), problem, cure))
    return replace(
        joint,
        axis=_axis(element, findings),
        lower=lower,
        upper=upper,
        effort=_magnitude(limit, "effort"),
        velocity=_magnitude(limit, "velocity"),
        damping=number(dynamics, "damping"),
        friction=number(dynamics, "friction"),
        armature=number(dynamics, "armature"),
        mimic=None if mimic is None else _mimic(mimic),
    )


def _axis(element: Element, findings: list[Finding]) -> Vector:
    axis = element.find("axis")
    if axis is None or axis.get("xyz") is None:
        problem, cure = "It has no axis, so URDF's default x applies.", 'Add <axis xyz="…"/>.'
        findings.append(Finding("note", "axis", place(element), problem, cure))
    direction = numbers(axis, "xyz", (1.0, 0.0, 0.0))
    if math.hypot(*direction) < 1e-9:
        cure = 'Give its direction, such as xyz="0 0 1", or make the joint fixed.'
        raise flaw("axis", place(axis), "Its axis is zero.", cure)
    return unit(direction)


def _mimic(element: Element) -> Mimic:
    leader = attribute(element, "joint")
    return Mimic(leader, number(element, "multiplier", 1.0), number(element, "offset"))


def _limit(element: Element | None, key: str, default: float = 0.0) -> float:
    """Files write 1e16, the largest double or "inf" where they mean no limit."""
    value = number(element, key, default, largest=math.inf)
    return value if abs(value) <= LARGEST else math.copysign(math.inf, value)


def _magnitude(limit: Element | None, key: str) -> float:
    """Exporters write 0, and Gazebo −1, for a limit that they do not know."""
    value = _limit(limit, key)
    return value if value > 0 else math.inf


def _position_limits(element: Element, findings: list[Finding]) -> tuple[float, float]:
    """The tighter of the hard and the soft limits, as MoveIt takes them."""
    limit, safety = element.find("limit"), element.find("safety_controller")
    lower, upper = _limit(limit, "lower"), _limit(limit, "upper")
    if lower == upper == 0:
        lower, upper = -math.inf, math.inf
    elif limit.get("lower") is None or limit.get("upper") is None:
        problem = "<limit> has only one of lower and upper, so the other is URDF's default 0."
        findings.append(Finding("warning", "missing", place(limit), problem, "Give both."))
    soft_lower = _limit(safety, "soft_lower_limit", -math.inf)
    soft_upper = _limit(safety, "soft_upper_limit", math.inf)
    if soft_lower == soft_upper == 0 or lower >= upper:
        return lower, upper
    if max(lower, soft_lower) >= min(upper, soft_upper):
        problem = "Its soft limits leave no room within its hard limits, and are not used."
        findings.append(Finding("warning", "soft-limits", place(safety), problem, "Correct them."))
        return lower, upper
    return max(lower, soft_lower), min(upper, soft_upper)
