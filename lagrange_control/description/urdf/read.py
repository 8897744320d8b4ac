"""A URDF's elements to links and joints, with a finding for each flaw."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lagrange_control.description.configure import configure
from lagrange_control.description.draft import Draft
from lagrange_control.description.finding import Finding, FlawError, flaw, flaw_error, quoted
from lagrange_control.description.parts import Coupling, Link
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import check_size, depth_first, refuse_repeats
from lagrange_control.description.urdf.joint import read_joint
from lagrange_control.description.urdf.link import read_link
from lagrange_control.description.urdf.spelling import spelling_findings
from lagrange_control.description.urdf.stray_xacro import remove_strays
from lagrange_control.description.urdf.write import (
    EXTENSION,
    EXTENSION_JOINT_KEYS,
    EXTENSION_VERSIONS,
)
from lagrange_control.description.xml.read import (
    Element,
    attribute,
    number,
    numbers,
    parse_xml,
    place,
)
from lagrange_control.errors import unknown
from lagrange_control.settings.robot import RobotSettings

_OTHER_FORMATS = {"mujoco": "a MuJoCo model", "sdf": "an SDF model", "html": "a web page"}
# How Gazebo, MuJoCo, Drake and URDF+ close the loops that URDF cannot.
_LOOP_CLOSURES = (
    *("gazebo/joint[@type]", "mujoco/equality/connect", "mujoco/equality/weld", "loop_joint"),
    *("loop", "constraint", "{*}linear_bushing_rpy", "{*}ball_constraint"),
)


def read_urdf(content: bytes) -> Robot:
    """The robot with the file's own values, for comparing. Flaws that settings can fix pass."""
    draft = draft_urdf(content)
    draft.joints = [replace(joint, lower=min(joint.lower, joint.upper)) for joint in draft.joints]
    free = [joint.name for joint in depth_first(draft.links, draft.joints)[1] if joint.free]
    return configure(draft, RobotSettings(joints=tuple(free)), None)


def draft_urdf(content: bytes) -> Draft:
    """The robot in URDF text. Every link and joint that cannot be read is named in one error."""
    root = _robot_element(content)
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


def _robot_element(content: bytes) -> Element:
    root = parse_xml(content)
    if root.tag != "robot":
        what = _OTHER_FORMATS.get(root.tag, f"XML that starts with {quoted(root.tag)}")
        raise flaw(
            "format", place(root), f"This is {what}.", "Give a URDF: it starts with <robot>."
        )
    if root.find("link") is None and root.find("group") is not None:
        raise flaw("format", place(root), "This is MoveIt's SRDF.", "Give the robot's URDF.")
    return root


def _loop_findings(root: Element) -> Iterator[Finding]:
    for element in (found for path in _LOOP_CLOSURES for found in root.iterfind(path)):
        problem = (
            "This closes a loop for a simulator. The dynamics here are those of the open tree."
        )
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
