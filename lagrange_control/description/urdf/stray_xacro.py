"""xacro elements in a URDF: leftovers that can be passed over, or a robot yet to be expanded."""

import re

from lagrange_control.description.finding import Finding, flaw, quoted
from lagrange_control.description.xml.read import Element, place

_PLACES = ("*", "link/*", "joint/*", "link/inertial/*")  # deeper ones cannot change the dynamics
_CONTROL = ("if", "unless", "call", "element", "attribute", "insert_block")
_FOR_OTHER_TOOLS = re.compile(r"gazebo|material|colou?r|transmission|\.trans\b|ros2_control", re.I)


def xacro_elements(root: Element) -> list[Element]:
    """Those that stand where a link, a joint or a mass could. Their prefix may be undeclared."""
    found = (element for path in _PLACES for element in root.iterfind(path))
    return [element for element in found if _command(element)]


def remove_strays(root: Element) -> list[Finding]:
    """Take out leftover xacro elements, as ROS's own parser skips them, with a warning for each.

    A robot that plainly needs xacro is refused, since it would come out with parts missing.
    """
    elements = xacro_elements(root)
    macros = {x.get("name", "").removeprefix("xacro:") for x in elements if _command(x) == "macro"}
    needed = [x for x in elements if _command(x) in macros or _holds_a_part(x)]
    if elements:
        needed += [x for x in root if x.tag in ("link", "joint") and "$" in x.get("name", "")]
    if needed:
        problem = "This is unexpanded xacro, and only files are run through xacro."
        raise flaw("format", place(needed[0]), problem, "Give the file's path, or run xacro first.")
    findings = []
    for element in elements:
        problem = f"The stray xacro element {quoted(_command(element))} is passed over."
        cure = "Delete it. If it should add a link or a mass, expand the file with xacro first."
        findings.append(Finding("warning", "xacro", place(element), problem, cure))
        element.getparent().remove(element)
    return findings


def _command(element: Element) -> str:
    """`include` for <xacro:include>, and nothing for an element that is not xacro's."""
    if not isinstance(element.tag, str):
        return ""
    if element.prefix == "xacro" or element.tag.startswith("xacro:"):
        return re.split("[:}]", element.tag)[-1]
    return ""


def _holds_a_part(element: Element) -> bool:
    command, parent = _command(element), element.getparent()
    if command in ("macro", "property", "arg"):  # they only define
        return False
    if command == "include":
        return not _FOR_OTHER_TOOLS.search(element.get("filename", "").rpartition("/")[2])
    if command in _CONTROL or parent.tag in ("joint", "inertial"):
        return True
    if parent.tag == "link" and parent.find("inertial") is None:
        return True
    return next(element.iter("link", "joint", "inertial"), None) is not None
