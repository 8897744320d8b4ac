"""A user's own URDF, with only the inertials, <dynamics> and our extension element changed."""

from lxml import etree

from lagrange_control.description.robot import Robot
from lagrange_control.description.urdf.read import read_urdf
from lagrange_control.description.urdf.write import (
    EXTENSION,
    dynamics_element,
    extension_element,
    inertial_element,
    to_urdf,
)
from lagrange_control.description.xml.edit import Document
from lagrange_control.description.xml.read import Element, parse_xml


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
