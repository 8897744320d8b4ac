"""Robot to URDF: a new file, or the user's own with only its numbers changed."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from lxml import etree

from lagrange_control.description.geometry import Pose, Visual
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint, Link
from lagrange_control.description.robot import STANDARD_GRAVITY, Robot
from lagrange_control.description.urdf import EXTENSION, EXTENSION_JOINT_KEYS, EXTENSION_VERSIONS
from lagrange_control.description.urdf.read import read_urdf
from lagrange_control.description.xml import Element, parse_xml

# URDF requires limits, and its parsers refuse "inf". This stands for a missing one, as in Gazebo.
UNLIMITED = 1e16

_TOKEN = re.compile(
    rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>"
    rb"""|(?P<tag><(?:[^>"']|"[^"]*"|'[^']*')*>)""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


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


class Document:
    """Well-formed XML in an encoding that extends ASCII, and its parsed `root`.

    An XML library would write the whole file anew, with its own quotes, line ends and line breaks
    inside tags. So lxml says what the elements are, and this finds where each one stands.
    """

    def __init__(self, content: bytes, root: Element) -> None:
        self._content = content
        self._newline = b"\r\n" if b"\r\n" in content else b"\n"
        self._changes: list[tuple[int, int, bytes]] = []
        self._added: dict[Element, list[Element]] = {}
        self._opening: dict[Element, tuple[int, int]] = {}
        self._closing: dict[Element, tuple[int, int]] = {}
        elements, inside = root.iter(etree.Element), []
        for token in _TOKEN.finditer(content):
            if (tag := token["tag"]) is None:
                continue
            if not tag.startswith(b"</"):
                inside.append(next(elements))
                self._opening[inside[-1]] = token.span()
            if tag.startswith(b"</") or tag.endswith(b"/>"):
                self._closing[inside.pop()] = token.span()
        self._step = self._indent(root[0]) or b"  "

    def set(self, element: Element, attributes: Mapping[str, str]) -> None:
        """Give attributes new values, which must need no escaping. The others stay."""
        start, stop = self._opening[element]
        wanted = {name.encode(): value.encode() for name, value in attributes.items()}
        end = start + len(self._content[start:stop].rstrip(b"/> \t\r\n"))
        for found in _ATTRIBUTE.finditer(self._content, start, stop):
            if found[1] in wanted:
                self._changes.append((*found.span(3), wanted.pop(found[1])))
        self._changes.append((end, end, b"".join(b' %s="%s"' % pair for pair in wanted.items())))

    def append(self, parent: Element, child: Element) -> None:
        """Add a new element as the last child."""
        self._added.setdefault(parent, []).append(child)

    def replace(self, old: Element, new: Element | None) -> None:
        """Put a new element, or nothing, in place of one."""
        text = b"" if new is None else self._text(new, self._indent(old))
        self._changes.append((self._opening[old][0], self._closing[old][1], text))

    def edited(self) -> bytes:
        """The file with every change made."""
        changes = self._changes + [self._addition(*item) for item in self._added.items()]
        pieces, done = [], 0
        for start, stop, text in sorted(changes):
            pieces += [self._content[done:start], text]
            done = stop
        return b"".join([*pieces, self._content[done:]])

    def _addition(self, parent: Element, children: list[Element]) -> tuple[int, int, bytes]:
        outer = self._indent(parent)
        sibling = next(parent.iterchildren(etree.Element), None)
        inner = (sibling is not None and self._indent(sibling)) or outer + self._step
        text = b"".join(self._newline + inner + self._text(child, inner) for child in children)
        start, stop = self._closing[parent]
        if self._opening[parent] == (start, stop):  # <link name="tool"/>
            closing = self._newline + outer + b"</%s>" % etree.QName(parent).localname.encode()
            return stop - 2, stop, b">" + text + closing
        end = len(self._content[:start].rstrip())
        return end, end, text

    def _indent(self, element: Element) -> bytes:
        start = self._opening.get(element, (0, 0))[0]
        before = self._content[self._content.rfind(b"\n", 0, start) + 1 : start]
        return before if before.isspace() else b""

    def _text(self, element: Element, indent: bytes) -> bytes:
        etree.indent(element, self._step.decode())
        text: bytes = etree.tostring(element, encoding="ascii", with_tail=False)
        return text.replace(b"\n", self._newline + indent)


def edited_urdf(robot: Robot) -> bytes:
    """The file that `robot` came from, with its present inertials, drives and gravity.

    Comments, layout and all that we do not read survive to the byte. A xacro file comes out
    expanded, and a robot that came from no URDF gets a new one.
    """
    if robot.urdf is None:
        return to_urdf(robot).encode()
    content = robot.urdf
    if b"\0" in content:  # UTF-16, as PowerShell's > writes it
        content = etree.tostring(etree.fromstring(content).getroottree(), encoding="utf-8")
    original, root = read_urdf(content), parse_xml(content)
    document = Document(content, root)
    for element in root.findall("link"):
        name = element.get("name")
        if robot.link(name).inertial != original.link(name).inertial:
            _merge(document, element, inertial_element(robot.link(name).inertial))
    for element in root.findall("joint"):
        new, old = (dynamics_element(x.joint(element.get("name"))) for x in (robot, original))
        if _differ(new, old):
            _merge(document, element, new)
    extension = extension_element(robot)
    if _differ(extension, extension_element(original)):
        if (present := root.find(EXTENSION)) is not None:
            document.replace(present, extension)
        else:
            document.append(root, extension)
    return document.edited()


def _merge(document: Document, parent: Element, new: Element) -> None:
    """Write `new` over the child of its name, which keeps its comments and other attributes."""
    old = parent.find(new.tag)
    if old is None:
        document.append(parent, new)
    elif "quat_xyzw" in old.attrib:  # it cannot stand beside our rpy
        document.replace(old, new)
    else:
        document.set(old, new.attrib)
        for child in new:
            _merge(document, old, child)


def _differ(first: Element | None, second: Element | None) -> bool:
    return len({x if x is None else etree.tostring(x) for x in (first, second)}) > 1
