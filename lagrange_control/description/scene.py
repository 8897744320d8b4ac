"""Scene: the obstacles and the allowed collisions, from the settings."""

from dataclasses import dataclass
from pathlib import Path

from lagrange_control.description.finding import FlawError, flaw
from lagrange_control.description.geometry import Box, Pose, Visual, vector
from lagrange_control.description.packages import package_path
from lagrange_control.description.xml.read import MOST_BYTES, attribute, parse_xml, place
from lagrange_control.errors import RobotError, SettingError
from lagrange_control.files import read_bytes
from lagrange_control.settings.robot import RobotSettings

MOST_BOXES = 200
_WANTED = "Give MoveIt's .srdf file, or leave `srdf` out."


@dataclass(frozen=True)
class Scene:
    """Obstacles in the root link's frame, and the pairs of links that may touch.

    `floor` is a height above the root link's origin, against gravity.
    """

    floor: float | None = None
    boxes: tuple[Visual, ...] = ()
    disabled_pairs: frozenset[frozenset[str]] = frozenset()
    margin: float = RobotSettings.collision_margin
    disabled_links: frozenset[str] = frozenset()  # which may touch the obstacles


def scene_of(
    settings: RobotSettings, links: set[str], allowed: set[frozenset[str]], near: Path | None
) -> Scene:
    """The scene of the settings. `near` is the robot's file, which itself `allowed` some pairs."""
    pairs, disabled = _read_srdf(settings.srdf, links, near) if settings.srdf else (set(), set())
    boxes, margin = _boxes(settings.boxes), settings.collision_margin
    return Scene(settings.floor, boxes, frozenset(pairs | allowed), margin, frozenset(disabled))


def _boxes(numbers: tuple[float, ...]) -> tuple[Visual, ...]:
    if len(numbers) > 6 * MOST_BOXES:
        raise SettingError(f"boxes has more than the limit of {MOST_BOXES} boxes.")
    rows = [numbers[first : first + 6] for first in range(0, len(numbers), 6)]
    for index, row in enumerate(rows, 1):
        if min(row[3:]) <= 0:
            raise SettingError(
                f"boxes: box {index} has a side of {min(row[3:]):g} m. Each box is the x, y and z "
                "of its centre, and then the lengths of its three sides."
            )
    return tuple(Visual(Box(vector(row[3:])), Pose(vector(row[:3]))) for row in rows)


def _read_srdf(
    source: str, links: set[str], near: Path | None
) -> tuple[set[frozenset[str]], set[str]]:
    """The disabled pairs and links, in MoveIt's order: defaults, then enabled, then disabled."""
    path = package_path(source, near) or Path(source.removeprefix("file://"))
    try:
        root = parse_xml(read_bytes(path, most=MOST_BYTES), _WANTED)
        if root.tag != "robot" or root.find("link") is not None:
            raise flaw("format", place(root), "This is no SRDF.", _WANTED)
        for element in root.iter("*"):
            if element.prefix == "xacro" or element.tag.startswith("xacro:"):
                problem = "This is unexpanded xacro."
                raise flaw("format", place(element), problem, "Run xacro on it first.")

        def listed(tag: str) -> set[frozenset[str]]:
            keys = ("link1", "link2")
            return {frozenset(attribute(x, key).strip() for key in keys) for x in root.iter(tag)}

        disabled = {attribute(x, "link").strip() for x in root.iter("disable_default_collisions")}
        pairs = {frozenset((name, link)) for name in disabled for link in links}
        pairs = pairs - listed("enable_collisions") | listed("disable_collisions")
    except FlawError as error:
        raise RobotError(f"{path.name}: {error}") from None
    # An SRDF often covers a gripper that this robot is loaded without.
    known = {pair for pair in pairs if pair <= links}
    if pairs and not known:
        raise RobotError(f"{path.name} names no two links of this robot. Is it another robot's?")
    return known, disabled
