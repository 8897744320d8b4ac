"""Robot to URDF. The element writers also serve code that edits a user's file in place."""

import math
from collections.abc import Iterable

from lxml import etree

from lagrange_control.description.geometry import Box, Cylinder, Mesh, Pose, Sphere, Visual
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import STANDARD_GRAVITY, Robot
from lagrange_control.description.xml import Element

EXTENSION = "lagrange_control"
# Each version adds attributes. An older reader would drop them, so it refuses a newer version.
EXTENSION_VERSIONS = ("1", "1.1", "1.2")
EXTENSION_JOINT_KEYS = ("torque_offset", "load_friction", "spring_stiffness", "spring_rest")
# URDF requires limits, and its parsers refuse "inf". This stands for a missing one, as in Gazebo.
UNLIMITED = 1e16


def to_urdf(robot: Robot) -> str:
    """The robot as URDF text, with every number in full precision.

    Which joints are coordinates is a setting, and no part of the file.
    """
    root = etree.Element("robot", name=robot.name)
    root.append(_link_element(robot.links[0]))
    for joint in robot.joints:
        root.extend([_joint_element(joint), _link_element(robot.link(joint.child))])
    if (extension := extension_element(robot)) is not None:
        root.append(extension)
    text: str = etree.tostring(root, encoding="unicode", pretty_print=True)
    return '<?xml version="1.0"?>\n' + text


def inertial_element(inertial: Inertial) -> Element:
    """<inertial>, with the tensor in the link's own axes."""
    element = _element("inertial")
    element.append(_element("origin", xyz=inertial.center, rpy=(0, 0, 0)))
    element.append(_element("mass", value=inertial.mass))
    (ixx, ixy, ixz), (_, iyy, iyz), (_, _, izz) = inertial.inertia
    element.append(_element("inertia", ixx=ixx, ixy=ixy, ixz=ixz, iyy=iyy, iyz=iyz, izz=izz))
    return element


def dynamics_element(joint: Joint) -> Element:
    """<dynamics>. Other parsers refuse one that has neither damping nor friction."""
    return _element(
        "dynamics", damping=joint.damping, friction=joint.friction, armature=joint.armature
    )


def extension_element(robot: Robot) -> Element | None:
    """<lagrange_control>, with what URDF cannot say, or None if there is nothing of the kind."""
    element = _element(EXTENSION, version=EXTENSION_VERSIONS[-1])
    if tuple(robot.gravity) != STANDARD_GRAVITY:
        element.append(_element("gravity", xyz=robot.gravity))
    if robot.sliding_speed:
        element.append(_element("friction", sliding_speed=robot.sliding_speed))
    for joint in robot.joints:
        given = {key: x for key in EXTENSION_JOINT_KEYS if (x := getattr(joint, key))}
        if given := given | ({"passive": "true"} if joint.passive else {}):
            element.append(_element("joint", name=joint.name, **given))
    for coupling in robot.couplings:
        drive = {key: getattr(coupling, key) for key in ("armature", "damping", "friction")}
        child = _element("coupling", name=coupling.name, **drive)
        child.extend(_element("joint", name=name, ratio=ratio) for name, ratio in coupling.ratios)
        element.append(child)
    return element if len(element) else None


def format_numbers(values: float | Iterable[float]) -> str:
    """The shortest text that reads back as the same numbers."""
    items = values if isinstance(values, Iterable) else [values]
    return " ".join(repr(float(item) + 0.0).removesuffix(".0") for item in items)


def _element(tag: str, /, **attributes: str | float | Iterable[float]) -> Element:
    texts = {key: x if isinstance(x, str) else format_numbers(x) for key, x in attributes.items()}
    return etree.Element(tag, texts)


def _origin_element(pose: Pose) -> Element:
    return _element("origin", xyz=pose.xyz, rpy=pose.rpy)


def _link_element(link: Link) -> Element:
    element = _element("link", name=link.name)
    if link.inertial != Inertial():
        element.append(inertial_element(link.inertial))
    element.extend(map(_visual_element, link.visuals))
    element.extend(_visual_element(shape, "collision") for shape in link.collisions)
    return element


def _visual_element(visual: Visual, role: str = "visual") -> Element:
    element = _element(role)
    element.append(_origin_element(visual.origin))
    tag = {Box: "box", Cylinder: "cylinder", Sphere: "sphere", Mesh: "mesh"}[type(visual.shape)]
    etree.SubElement(element, "geometry").append(_element(tag, **vars(visual.shape)))
    if visual.rgba is not None:
        # rviz takes materials of one name for one colour.
        name = "colour_" + "".join(f"{round(255 * part):02x}" for part in visual.rgba)
        etree.SubElement(element, "material", name=name).append(_element("color", rgba=visual.rgba))
    return element


def _joint_element(joint: Joint) -> Element:
    unbounded = math.isinf(joint.lower) and math.isinf(joint.upper)
    kind = "continuous" if joint.kind == "revolute" and unbounded else joint.kind
    element = _element("joint", name=joint.name, type=kind)
    element.extend([_element("parent", link=joint.parent), _element("child", link=joint.child)])
    element.append(_origin_element(joint.origin))
    if joint.movable or kind == "planar":
        element.append(_element("axis", xyz=joint.axis))
    if not joint.movable:
        return element
    keys = (
        ["effort", "velocity"] if kind == "continuous" else ["lower", "upper", "effort", "velocity"]
    )
    limits = {key: min(max(getattr(joint, key), -UNLIMITED), UNLIMITED) for key in keys}
    if kind != "continuous" or min(limits.values()) < UNLIMITED:
        element.append(_element("limit", **limits))
    if joint.damping or joint.friction or joint.armature:
        element.append(dynamics_element(joint))
    if (mimic := joint.mimic) is not None:
        element.append(
            _element("mimic", joint=mimic.leader, multiplier=mimic.multiplier, offset=mimic.offset)
        )
    return element
