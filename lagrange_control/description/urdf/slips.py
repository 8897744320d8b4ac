"""What other parsers skip in silence: misspelt and misplaced elements, and leftovers of xacro."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from lagrange_control.description.finding import Finding, flaw, quoted
from lagrange_control.description.urdf import EXTENSION_JOINT_KEYS
from lagrange_control.description.xml import Element, place, xacro_command

_CHILDREN = {
    "robot": ("link", "joint", "lagrange_control"),
    "link": ("inertial",),
    "inertial": ("origin", "mass", "inertia"),
    "joint": (
        *("origin", "parent", "child", "axis"),
        *("limit", "safety_controller", "dynamics", "mimic"),
    ),
    "lagrange_control": ("gravity", "friction", "joint", "coupling"),
    "coupling": ("joint",),
}
_ATTRIBUTES = {
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "axis": ("xyz",),
    "gravity": ("xyz",),
    "mass": ("value",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
    "mimic": ("joint", "multiplier", "offset"),
    "limit": ("lower", "upper", "effort", "velocity"),
    "safety_controller": ("soft_lower_limit", "soft_upper_limit", "k_position", "k_velocity"),
    "dynamics": ("damping", "friction", "armature"),
    "coupling": ("name", "armature", "damping", "friction"),
    "joint": ("name", "type", "passive", "ratio", *EXTENSION_JOINT_KEYS),
}
_REPEATABLE = ("link", "joint", "coupling")
_BELONGS_IN = {"inertial": "link", "mass": "inertial", "inertia": "inertial", "origin": "inertial"}
_BELONGS_IN |= dict.fromkeys(("axis", "limit", "dynamics", "mimic"), "joint")
_BELONGS_IN |= dict.fromkeys(("link", "joint"), "robot")
# A frame or a number under these names, as SDF and MuJoCo have them, would be lost.
_FOREIGN = ("pose", "pos", "com", "xyz", "rpy", "axis", "origin", "mass")
# Simulators add attributes of their own to the other elements, so there only a near miss counts.
_CLOSED = ("origin", "axis", "gravity")
_SIMULATORS = ("gazebo", "mujoco")  # what they hold is in their own format
_PLACES = ("*", "link/*", "joint/*", "link/inertial/*")  # deeper ones cannot change the dynamics
_CONTROL = ("if", "unless", "call", "element", "attribute", "insert_block")
_FOR_OTHER_TOOLS = re.compile(r"gazebo|material|colou?r|transmission|\.trans\b|ros2_control", re.I)


def spelling_findings(element: Element) -> Iterator[Finding]:
    """What is misspelt, misplaced or doubled, in the parts of a URDF that the dynamics use."""
    yield from _attribute_findings(element)
    known = _CHILDREN.get(element.tag, ())
    children = [child for child in element if isinstance(child.tag, str)]
    counts = Counter(child.tag for child in children)
    lacking = [tag for tag in known if tag in _REPEATABLE or tag not in counts]
    meant = {tag: _near(tag, lacking, 0.75) for tag in counts if tag not in known}
    if element.get("type") == "fixed":  # nothing else of it is read
        children = [child for child in children if child.tag not in known[3:]]
    first: dict[str, Element] = {}
    for child in children:
        tag = child.tag
        if tag == "origin" and tag not in known and not "".join(child.values()).strip(" -.0"):
            continue  # Onshape's exporter leaves a zero one in its frames
        if tag in _BELONGS_IN and tag not in known:
            problem = f"<{tag}> counts for nothing inside <{element.tag}>."
            cure = f"Move it into <{_BELONGS_IN[tag]}>."
            yield Finding("warning", "misplaced", place(child), problem, cure)
        elif tag not in known:
            if meant[tag]:
                problem, cure = f"URDF has no <{tag}> here.", f"Did you mean <{meant[tag]}>?"
                yield Finding("error", "misspelt", place(child), problem, cure)
            elif tag in (*_FOREIGN, *_ATTRIBUTES.get(element.tag, ())):
                yield _foreign(child, f"<{tag}>", element.tag)
            elif tag not in _SIMULATORS:
                yield from _nested_inertials(child)
        elif tag in _REPEATABLE or first.setdefault(tag, child) is child:
            yield from spelling_findings(child)
        elif _content(child) != _content(first[tag]):
            problem = f"This is a second <{tag}>, and only the first counts."
            yield Finding("warning", "doubled", place(child), problem, "Keep one of them.")


def _foreign(element: Element, what: str, parent: str) -> Finding:
    problem = f"{what} counts for nothing in <{parent}>."
    cure = 'URDF gives numbers as in <origin xyz="…" rpy="…"/> and <mass value="…"/>.'
    return Finding("warning", "misplaced", place(element), problem, cure)


def _nested_inertials(element: Element) -> Iterator[Finding]:
    """Masses inside an element that the dynamics pass over, such as <visual>."""
    for inertial in element.iter("inertial"):
        problem = f"<inertial> counts for nothing inside <{element.tag}>."
        cure = "Put it directly in a <link>, and that directly in <robot>."
        yield Finding("warning", "misplaced", place(inertial), problem, cure)


def _attribute_findings(element: Element) -> Iterator[Finding]:
    known = _ATTRIBUTES.get(element.tag, ())
    keys = element.keys()
    lacking = [key for key in known if key not in keys and key != "quat_xyzw"]
    for key in keys:
        if key not in known and (meant := _near(key, lacking, 0.75 * (element.tag not in _CLOSED))):
            problem = f"<{element.tag}> has no attribute {key!r}."
            yield Finding("error", "misspelt", place(element), problem, f"Did you mean {meant!r}?")
        elif key in _FOREIGN and element.tag in ("link", "joint", "inertial"):
            yield _foreign(element, f"The attribute {key}", element.tag)
    if element.tag in _CLOSED and (element.text or "").strip():
        problem = f"The text inside <{element.tag}> counts for nothing."
        yield Finding("error", "misplaced", place(element), problem, 'Write it as xyz="…".')


def _near(word: str, choices: Sequence[str], cutoff: float) -> str | None:
    if ":" in word or "{" in word:  # another tool's namespace
        return None
    return next(iter(get_close_matches(word.lower()[:40], choices, 1, cutoff)), None)


def _content(element: Element) -> list[dict[str, str]]:
    return [dict(part.attrib) for part in element.iter("*")]


def xacro_elements(root: Element) -> list[Element]:
    """Those that stand where a link, a joint or a mass could. Their prefix may be undeclared."""
    found = (element for path in _PLACES for element in root.iterfind(path))
    return [element for element in found if xacro_command(element)]


def remove_strays(root: Element) -> list[Finding]:
    """Take out leftover xacro elements, as ROS's own parser skips them, with a warning for each.

    A robot that plainly needs xacro is refused, since it would come out with parts missing.
    """
    elements = xacro_elements(root)
    macros = {
        x.get("name", "").removeprefix("xacro:") for x in elements if xacro_command(x) == "macro"
    }
    needed = [x for x in elements if xacro_command(x) in macros or _holds_a_part(x)]
    if elements:
        needed += [x for x in root if x.tag in ("link", "joint") and "$" in x.get("name", "")]
    if needed:
        problem = "This is unexpanded xacro, and only files are run through xacro."
        raise flaw("format", place(needed[0]), problem, "Give the file's path, or run xacro first.")
    findings = []
    for element in elements:
        problem = f"The stray xacro element {quoted(xacro_command(element))} is passed over."
        cure = "Delete it. If it should add a link or a mass, expand the file with xacro first."
        findings.append(Finding("warning", "xacro", place(element), problem, cure))
        element.getparent().remove(element)
    return findings


def _holds_a_part(element: Element) -> bool:
    command, parent = xacro_command(element), element.getparent()
    if command in ("macro", "property", "arg"):  # they only define
        return False
    if command == "include":
        return not _FOR_OTHER_TOOLS.search(element.get("filename", "").rpartition("/")[2])
    if command in _CONTROL or parent.tag in ("joint", "inertial"):
        return True
    if parent.tag == "link" and parent.find("inertial") is None:
        return True
    return next(element.iter("link", "joint", "inertial"), None) is not None
