"""Robot to URDF. The element writers also serve code that edits a user's file in place."""

import math
from typing import Any

import numpy as np
from lxml import etree

from lagrange_control.description.geometry import Pose, Visual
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
    root = _element("robot", _link_element(robot.links[0]), name=robot.name)
    for joint in robot.joints:
        root.extend([_joint_element(joint), _link_element(robot.link(joint.child))])
    if (extension := extension_element(robot)) is not None:
        root.append(extension)
    text: str = etree.tostring(root, encoding="unicode", pretty_print=True)
    return '<?xml version="1.0"?>\n' + text


def inertial_element(inertial: Inertial) -> Element:
    """<inertial>, with the tensor in the link's own axes."""
    (ixx, ixy, ixz), (_, iyy, iyz), (_, _, izz) = inertial.inertia
    tensor = _element("inertia", ixx=ixx, ixy=ixy, ixz=ixz, iyy=iyy, iyz=iyz, izz=izz)
    origin = _element("origin", **vars(Pose(inertial.center)))
    return _element("inertial", origin, _element("mass", value=inertial.mass), tensor)


def dynamics_element(joint: Joint) -> Element:
    """<dynamics>. Other parsers refuse one that has neither damping nor friction."""
    return _element("dynamics", **_fields(joint, "damping", "friction", "armature"))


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
        joints = (_element("joint", name=name, ratio=ratio) for name, ratio in coupling.ratios)
        drive = _fields(coupling, "name", "armature", "damping", "friction")
        element.append(_element("coupling", *joints, **drive))
    return element if len(element) else None


def _element(tag: str, /, *children: Element, **attributes: Any) -> Element:
    element = etree.Element(tag, {key: _text(value) for key, value in attributes.items()})
    element.extend(children)
    return element


def _text(value: Any) -> str:
    """Numbers get the shortest text that reads back as the same."""
    if isinstance(value, str):
        return value
    return " ".join(repr(float(x) + 0.0).removesuffix(".0") for x in np.ravel(value))


def _fields(owner: object, *names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names}


def _link_element(link: Link) -> Element:
    inertial = [inertial_element(link.inertial)] if link.inertial != Inertial() else []
    visuals = (_shape_element("visual", shape) for shape in link.visuals)
    collisions = (_shape_element("collision", shape) for shape in link.collisions)
    return _element("link", *inertial, *visuals, *collisions, name=link.name)


def _shape_element(role: str, visual: Visual) -> Element:
    shape = _element(type(visual.shape).__name__.lower(), **vars(visual.shape))
    element = _element(role, _element("origin", **vars(visual.origin)), _element("geometry", shape))
    if visual.rgba is not None:  # rviz takes materials of one name for one colour
        name = "colour_" + "".join(f"{round(255 * part):02x}" for part in visual.rgba)
        element.append(_element("material", _element("color", rgba=visual.rgba), name=name))
    return element


def _joint_element(joint: Joint) -> Element:
    unbounded = math.isinf(joint.lower) and math.isinf(joint.upper)
    kind = "continuous" if joint.kind == "revolute" and unbounded else joint.kind
    links = _element("parent", link=joint.parent), _element("child", link=joint.child)
    origin = _element("origin", **vars(joint.origin))
    element = _element("joint", *links, origin, name=joint.name, type=kind)
    if joint.movable or kind == "planar":
        element.append(_element("axis", xyz=joint.axis))
    if not joint.movable:
        return element
    keys = ["lower", "upper"] * (kind != "continuous") + ["effort", "velocity"]
    limits = {key: min(max(getattr(joint, key), -UNLIMITED), UNLIMITED) for key in keys}
    if kind != "continuous" or min(limits.values()) < UNLIMITED:
        element.append(_element("limit", **limits))
    if joint.damping or joint.friction or joint.armature:
        element.append(dynamics_element(joint))
    if (mimic := joint.mimic) is not None:
        element.append(
            _element("mimic", joint=mimic.leader, **_fields(mimic, "multiplier", "offset"))
        )
    return element
