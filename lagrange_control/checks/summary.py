"""A report as plain data for JSON, and that same data as text."""

import math
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from operator import itemgetter
from typing import Any

from lagrange_control.checks.extremes import SAMPLES
from lagrange_control.checks.report import Report
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot

_LIMITS = ("lower", "upper", "velocity", "effort")
_NUMBERS = (*_LIMITS, "damping", "friction", "armature", "spring_stiffness", "spring_rest")
_SEVERITIES = ("error", "warning", "note")


def summary(report: Report) -> dict[str, Any]:
    """What `--json` prints. A limit that is not given is infinite."""
    robot, found = report.robot, report.extremes
    return {
        "robot": robot.name,
        "path": robot.path,
        "root": robot.root,
        "tip": robot.tip,
        "gravity": robot.gravity,
        "total_mass": report.total_mass,
        "moving_mass": report.moving_mass,
        "mass_matrix_eigenvalues": dict(zip(("min", "max"), found.eigenvalues, strict=True)),
        "singular_joints": found.singular,
        "joints": [
            {"name": joint.name, "type": joint.kind, "passive": joint.passive}
            | {key: getattr(joint, key) for key in (*_NUMBERS, "load_friction", "torque_offset")}
            | {"worst_gravity": torque, "worst_gravity_position": position}
            for joint, torque, position in zip(
                robot.coordinates, found.gravity, found.gravity_positions, strict=True
            )
        ],
        "other_joints": [
            _other_joint(robot, joint)
            for joint in robot.joints
            if joint.kind != "fixed" and joint.name not in robot.joint_names
        ],
        "findings": [asdict(finding) for finding in report.findings],
    }


def _other_joint(robot: Robot, joint: Joint) -> dict[str, Any]:
    follows = dependence(robot, joint)
    if follows.coordinate is None:
        return {"name": joint.name, "locked": follows.offset}
    return {
        "name": joint.name,
        "follows": robot.joint_names[follows.coordinate],
        "multiplier": follows.multiplier,
        "offset": follows.offset,
    }


def as_text(data: dict[str, Any]) -> str:
    """A summary for the terminal."""
    return "\n".join([*_heading(data), "", *_joint_table(data), "", *_findings(data["findings"])])


def _heading(data: dict[str, Any]) -> Iterator[str]:
    eigenvalues = data["mass_matrix_eigenvalues"]
    size = _count(len(data["joints"]), "joint")
    yield f"{data['robot']}: {size}, from {data['root']} to {data['tip']}"
    yield f"mass     {data['total_mass']:.5g} kg, of which {data['moving_mass']:.5g} kg moves"
    yield f"gravity  {' '.join(f'{part:g}' for part in data['gravity'])} m/s²"
    yield (
        f"M        eigenvalues from {eigenvalues['min']:.3g} to {eigenvalues['max']:.3g}, "
        f"over {SAMPLES} poses"
    )


def _joint_table(data: dict[str, Any]) -> Iterator[str]:
    joints = data["joints"]
    keys = [key for key in _NUMBERS if any(joint[key] for joint in joints) or key in _LIMITS]
    rows = [["joint", "type", *keys, "worst gravity", "of effort"]]
    for joint in joints:
        torque, effort = round(joint["worst_gravity"], 6), joint["effort"]
        share = f"{torque / effort:.0%}" if math.isfinite(effort) else "-"
        share = "passive" if joint["passive"] else share
        figures = (f"{x:.4g}" if math.isfinite(x) else "-" for x in (*map(joint.get, keys), torque))
        rows.append([joint["name"], joint["type"], *figures, share])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[0] = max([widths[0], *(len(joint["name"]) for joint in data["other_joints"])])
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(cell.ljust(n) if i < 2 else cell.rjust(n) for i, (cell, n) in cells)
    for joint in data["other_joints"]:
        name = joint["name"].ljust(widths[0])
        if "locked" in joint:
            yield f"{name}  locked at {joint['locked']:g}"
        else:
            offset = f" {joint['offset']:+g}" if joint["offset"] else ""
            yield f"{name}  mimics {joint['multiplier']:g} × {joint['follows']}{offset}"


def _findings(findings: Sequence[dict[str, str]]) -> Iterator[str]:
    for (severity, cure), alike in groupby(findings, itemgetter("severity", "cure")):
        for problem, same in groupby(alike, itemgetter("problem")):
            yield _wrapped(f"{severity}: {'; '.join(x['place'] for x in same)}", hanging=True)
            yield _wrapped(problem)
        yield _wrapped(cure)
    counts = Counter(finding["severity"] for finding in findings)
    total = ", ".join(_count(counts[kind], kind) for kind in _SEVERITIES if counts[kind])
    yield f"\n{total}." if findings else "No findings."


def _wrapped(text: str, *, hanging: bool = False) -> str:
    """An option in backquotes stays on one line, so that it can be pasted."""
    parts = text.split("`")
    parts[1::2] = [part.replace(" ", "\0") for part in parts[1::2]]
    lines = textwrap.wrap(
        "`".join(parts),
        max(40, min(shutil.get_terminal_size((100, 0)).columns, 100)),
        initial_indent="" if hanging else "  ",
        subsequent_indent="    " if hanging else "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
