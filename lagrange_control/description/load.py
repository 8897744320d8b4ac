"""A path, a bundled name or URDF text, to a Robot."""

import math
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.description.configure import Draft, configure
from lagrange_control.description.finding import (
    Finding,
    FlawError,
    flaw,
    flaw_error,
    quoted,
    set_option,
    several,
)
from lagrange_control.description.mjcf import read_mjcf
from lagrange_control.description.packages import package_path
from lagrange_control.description.robot import Robot
from lagrange_control.description.table.read import MOST_TABLE_BYTES, read_table
from lagrange_control.description.tree import chain_reach
from lagrange_control.description.urdf.read import draft_urdf
from lagrange_control.description.urdf.slips import xacro_elements
from lagrange_control.description.xacro import expand_xacro
from lagrange_control.description.xml import MOST_BYTES, parse_xml
from lagrange_control.errors import InputError, LagrangeWarning, RobotError, unknown
from lagrange_control.files import PathLike, read_bytes, share_directory
from lagrange_control.settings.robot import RobotSettings

_TABLE_SUFFIXES = (".yaml", ".yml", ".json")
# Files round their inertias, and a flat plate or a thin rod lies right on the bound.
_ROUNDING = 1e-3
_STRONGEST_GRAVITY = 25.0  # m/s²: Jupiter's


def load_robot(
    source: PathLike,
    *,
    joints: Sequence[str] | None = None,
    locked: Mapping[str, float] | None = None,
    gravity: ArrayLike | None = None,
    **settings: Any,
) -> Robot:
    """Read a URDF, xacro, MJCF or table file, or a bundled robot by its name.

    `joints` are the coordinates, in order. The others are locked, at `locked[name]` or else
    nearest zero. `gravity` is in the root link's frame, in m/s². Further settings override the
    file: `xacro_arguments`, and `armature`, `damping`, `friction`, `load_friction`,
    `torque_offset`, `spring_stiffness`, `spring_rest`, `lower`, `upper`, `effort` and `velocity`,
    each as one number, a list or a dict by joint name.
    `passive_joints` names those that have no motor.
    `floor`, `boxes`, `srdf` and `collision_margin` say what its motions keep clear of.

    A flaw that leaves the robot usable is a LagrangeWarning, and any other a RobotError.
    """
    chosen: dict[str, Any] = {"joints": joints, "locked": locked, "gravity": gravity}
    robot, findings = read_robot(source, chosen | settings)
    if robot.path in _bundled().values():  # published inertias are not the user's to fix
        findings = [finding for finding in findings if finding.code != "inertia-impossible"]
    _warn(findings)
    return robot


def robot_from_text(urdf_text: str, **settings: Any) -> Robot:
    """Read URDF text, with the options of `load_robot`. It is never run through xacro."""
    if not isinstance(urdf_text, str):
        raise InputError(f"URDF text must be a string, not {type(urdf_text).__name__}.")
    checked = RobotSettings().updated(settings)
    # The text is decoded already, whatever encoding it declares.
    text = re.sub(r"<\?xml\s[^<>]*\?>", "", urdf_text.lstrip("\ufeff"), count=1)
    robot, findings = _finish(draft_urdf(text.encode(errors="replace")), checked, None)
    _warn(findings)
    return robot


def read_robot(source: PathLike, settings: Mapping[str, Any]) -> tuple[Robot, list[Finding]]:
    """As `load_robot`, with its findings in a list in place of warnings."""
    checked = RobotSettings().updated(settings)
    path = _locate(source)
    try:
        return _finish(_read(path, checked.xacro_arguments), checked, path)
    except FlawError as error:
        error.args = (f"{path.name}: {error}",)
        raise


def bundled_names() -> list[str]:
    """The robots that come with the package."""
    return sorted(_bundled())


def _bundled() -> dict[str, Path]:
    paths = (share_directory() / "urdf").iterdir()
    return {path.stem: path for path in paths if path.suffix in (".urdf", ".yaml")}


def _locate(source: PathLike) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A robot is a path or a bundled name, not {type(source).__name__}.")
    text = str(os.fspath(source))
    if text.lstrip().startswith("<"):
        raise RobotError("This is XML, not a path. Use robot_from_text, or `robot_description`.")
    path = package_path(text, None) or Path(text.removeprefix("file://"))
    problem = "is no file"
    with suppress(OSError, ValueError, RuntimeError):  # a name that no file system takes
        path = path.expanduser()
        if path.is_dir():
            problem = "is a folder"
        elif path.exists():
            return path.absolute()
    bundled = _bundled()
    if text in bundled:
        return bundled[text]
    hint = unknown("bundled robot", path.stem[:80], sorted(bundled))
    if path.stem in bundled:
        hint = f"The bundled robot is called {path.stem!r}."
    elif len(path.parts) > 1:  # a path, and no misspelt name
        hint = "Check the path."
    raise RobotError(f"{text[:500]!r} {problem}. {hint}")


def _read(path: Path, arguments: Sequence[str]) -> Draft:
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    content = read_bytes(path, most=MOST_TABLE_BYTES if is_table else MOST_BYTES)
    if is_table:
        draft = read_table(content, path.stem)
    elif (root := parse_xml(content)).tag == "mujoco":
        draft = read_mjcf(path, content)
    elif not xacro_elements(root) and ".xacro" not in path.name.lower():
        draft = draft_urdf(content)
    else:
        try:
            return _read_xacro(path, arguments)
        except FlawError as failure:
            draft = _read_despite_xacro(path, content, failure)
    if arguments:
        problem = f"The file is no xacro, so {quoted(' '.join(arguments))} has no effect."
        draft.findings += [Finding("warning", "xacro-argument", "xacro", problem, "Leave it out.")]
    return draft


def _read_xacro(path: Path, arguments: Sequence[str]) -> Draft:
    content, findings, included = expand_xacro(path, arguments)
    if parse_xml(content).find("link") is None:
        cure = "If it only defines macros, give the file that calls them."
        raise flaw("xacro", "xacro", "It makes no links.", cure)
    try:
        draft = draft_urdf(content)
    except FlawError as error:
        raise flaw_error(map(_after_xacro, error.findings)) from None
    draft.findings, draft.included = [*findings, *map(_after_xacro, draft.findings)], included
    return draft


def _read_despite_xacro(path: Path, content: bytes, failure: FlawError) -> Draft:
    """A finished URDF in which xacro fails on a leftover. For any other file, re-raise."""
    if ".xacro" not in path.name.lower() and failure.findings[0].code == "xacro":
        with suppress(FlawError):
            if (draft := draft_urdf(content)).links:
                return draft
    raise failure


def _after_xacro(finding: Finding) -> Finding:
    return replace(finding, place=re.sub(r"line \d+$", r"\g<0> of xacro's output", finding.place))


def _finish(
    draft: Draft, settings: RobotSettings, path: Path | None
) -> tuple[Robot, list[Finding]]:
    robot = configure(draft, settings, path)
    checks = (_impossible_inertias, _no_mass, _odd_gravity, _missing_limits, _locked_out_of_range)
    return robot, [*draft.findings, *(finding for check in checks for finding in check(robot))]


def _warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.severity == "warning":
            warnings.warn(str(finding), LagrangeWarning, stacklevel=3)


def _impossible_inertias(robot: Robot) -> Iterator[Finding]:
    """A real body's principal moments are not negative, and none exceeds the other two's sum."""
    moments = np.linalg.eigvalsh([link.inertial.inertia for link in robot.links]).tolist()
    for link, (least, middle, most) in zip(robot.links, moments, strict=True):
        slack = _ROUNDING * abs(most) + 1e-15
        if least < -slack:
            cause = "one is negative"
        elif least + middle < most - slack:
            cause = "they break the triangle inequality"
        else:
            continue
        problem = (
            f"No body has the principal moments of inertia {least:.3g}, {middle:.3g} and "
            f"{most:.3g} kg·m²: {cause}. They are used as they stand."
        )
        cure = "Export the inertia again, about the centre of mass, or use `lagrange identify`."
        yield Finding("warning", "inertia-impossible", f"link {link.name!r}", problem, cure)


def _no_mass(robot: Robot) -> Iterator[Finding]:
    if not any(robot.link(name).inertial.mass for name in chain_reach(robot.joints)):
        problem = "No link that moves has any mass, so the gravity torque comes out as zero."
        cure = "Give each link its <inertial>, or in a table its `mass`."
        yield Finding("warning", "no-mass", "robot", problem, cure)


def _odd_gravity(robot: Robot) -> Iterator[Finding]:
    if (strength := math.hypot(*robot.gravity)) > _STRONGEST_GRAVITY:
        problem = f"Its gravity is {strength:.4g} m/s², more than on any planet."
        cure = "Give x, y and z in m/s², with decimal points: 0, 0, -9.81."
        yield Finding("warning", "gravity-implausible", "robot", problem, cure)


def _missing_limits(robot: Robot) -> Iterator[Finding]:
    lacking = defaultdict(list)
    for joint in robot.coordinates:
        keys = [key for key in ("effort", "velocity") if math.isinf(getattr(joint, key))]
        keys = [] if joint.passive else keys
        if joint.kind != "continuous" and math.isinf(joint.lower) and math.isinf(joint.upper):
            keys = ["lower", "upper", *keys]
        if keys:
            lacking[tuple(keys)].append(joint.name)
    for limits, names in lacking.items():
        problem = f"These limits are zero or not given, and do not apply: {', '.join(limits)}."
        option = set_option(names[:1], dict.fromkeys(limits, "VALUE"))
        cure = f"Give them in the file, or as in {option}."
        yield Finding("warning", "limit-missing", several("joint", names), problem, cure)


def _locked_out_of_range(robot: Robot) -> Iterator[Finding]:
    for name, position in robot.locked:
        joint = robot.joint(name)
        if not joint.lower <= position <= joint.upper:
            problem = f"It is locked at {position:g}, outside {joint.lower:g} to {joint.upper:g}."
            cure = "Give the position where it really stands, in rad or m."
            yield Finding("warning", "locked-outside", f"joint {name!r}", problem, cure)
