"""Everything that `lagrange check` finds out about a robot."""

import math
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.optimize import minimize

from lagrange_control.arrays import Array
from lagrange_control.checks.parts import (
    extra_findings,
    limit_findings,
    mass_findings,
    mimic_findings,
)
from lagrange_control.collision.checker import checker_for, guess_note, unchecked_note
from lagrange_control.description.finding import Finding, several
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics import sampling
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RobotError
from lagrange_control.progress import progress

SAMPLES = 1000
_BATCH = 50
_CLIMBS = 3
_SAMPLES = 200
_LIMITS = ("lower", "upper", "velocity", "effort")
_NUMBERS = (*_LIMITS, "damping", "friction", "armature", "spring_stiffness", "spring_rest")
_SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True, eq=False)
class Extremes:
    """Found by sampling, so the true extremes may lie a little further out."""

    eigenvalues: tuple[float, float]  # the least and the greatest of M
    singular: list[str]
    gravity: Array  # the greatest |gᵢ|, for each joint
    gravity_positions: Array  # row i is where joint i meets it


def extremes(model: Model) -> Extremes:
    """Sample M and g, and climb from the worst samples of each gᵢ."""
    positions = sampling.sample_positions(model.robot, SAMPLES)
    least, greatest, singular = np.inf, -np.inf, set()
    for batch in np.split(positions, SAMPLES // _BATCH):
        matrices = model.mass_matrix(batch)
        values = np.linalg.eigvalsh(matrices)
        least, greatest = min(least, values.min()), max(greatest, values.max())
        if values.min() < 0:  # an impossible inertia may show at a few poses only
            singular.update(sampling.singular_joints(matrices, model.joint_names))
    singular.update(model.singular_joints)
    ranked = np.argsort(-np.abs(model.gravity(positions)), axis=0)
    size = len(model.joint_names)
    starts = _CLIMBS if size <= 20 else 1
    peaks = [
        max((_climb(model, i, positions[k]) for k in ranked[:starts, i]), key=lambda peak: peak[0])
        for i in progress(range(size), "gravity")
    ]
    return Extremes(
        (float(least), float(greatest)),
        [name for name in model.joint_names if name in singular],
        np.array([torque for torque, _ in peaks]),
        np.array([position for _, position in peaks]),
    )


def _climb(model: Model, joint: int, start: Array) -> tuple[float, Array]:
    """A local maximum of |g[joint]|.

    g = ∂V/∂q, so the gradient of g[joint] is the derivative of g along that one joint.
    """
    gravity, nudge = model.unchecked.gravity, 1e-6 * np.eye(len(start))[joint]
    scale = -1 / (gravity(start)[joint] or 1.0)

    def cost(q: Array) -> tuple[float, Array]:
        return scale * gravity(q)[joint], scale * (gravity(q + nudge) - gravity(q - nudge)) / 2e-6

    top = minimize(cost, start, jac=True, bounds=np.transpose(sampling.position_range(model.robot)))
    return float(abs(gravity(top.x)[joint])), top.x


def check_robot(robot: Robot, from_loading: Iterable[Finding] = ()) -> dict[str, Any]:
    """A robot's figures and findings, with those of loading it. A missing limit is infinite."""
    model = Model(robot)
    found = extremes(model)
    findings = [
        *_singular(robot, found),
        *from_loading,
        *limit_findings(robot, model.mechanism.drives, found.gravity),
        *mimic_findings(robot, model.mechanism),
        *mass_findings(robot, model.mechanism, found.gravity),
        *extra_findings(robot),
        *collision_findings(robot),
    ]
    findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    return {
        "robot": robot.name,
        "path": robot.path,
        "root": robot.root,
        "tip": robot.tip,
        "gravity": robot.gravity,
        "total_mass": sum(link.inertial.mass for link in robot.links),
        "moving_mass": sum(body.inertial.mass for body in model.mechanism.bodies),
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
        "findings": [asdict(finding) for finding in findings],
    }


def _singular(robot: Robot, found: Extremes) -> list[Finding]:
    if not found.singular:
        return []
    least, greatest = found.eigenvalues
    cause = "is singular: it can move without moving any inertia"
    if least < -1e-12 * abs(greatest):
        cause = "is not positive definite, because an inertia is impossible"
    problem = f"The mass matrix {cause}. Nothing can be simulated or controlled."
    place = several("joint", found.singular)
    return [
        Finding("error", "singular", place, problem, sampling.singular_cure(found.singular, robot))
    ]


def collision_findings(robot: Robot) -> Iterator[Finding]:
    """Guessed shapes, what is not checked, a collision at zero, and no free position."""
    try:
        checker = checker_for(robot, warn=False)
    except RobotError as error:
        yield Finding("note", "collision-unchecked", "robot", str(error), "")
        return
    if checker.guessed:
        yield Finding("note", "capsules", "robot", *guess_note(checker))
    if checker.unchecked:
        yield Finding("note", "collision-unchecked", "robot", *unchecked_note(checker))
    if checker.exempt_pairs:
        pairs = ", ".join(f"{first} with {second}" for first, second in checker.exempt_pairs)
        problem = f"These touch so often that they are never checked: {pairs}."
        cure = "If such a pair must not touch, give it finer shapes, or give an obstacle a link."
        yield Finding("note", "collision-unchecked", "robot", problem, cure)
    if not (found := checker.collisions(robot.values("nearest_zero"))):
        return
    free = checker.free(sampling.sample_positions(robot, _SAMPLES), 0 * checker.margins).mean()
    problem = f"At the position nearest zero, {', and '.join(map(str, found[:3]))}. "
    if free:
        problem += f"{free:.0%} of random positions are free."
        cure = "Start a simulation elsewhere. If the links may touch, list them in an `srdf`."
        yield Finding("note", "collision", "robot", problem, cure)
    else:
        problem += f"None of {_SAMPLES} random positions is free."
        cure = "Check `floor`, `boxes` and the meshes' scale, or give an `srdf`."
        yield Finding("note" if checker.guessed else "warning", "collision", "robot", problem, cure)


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
    """What `check_robot` found, for the terminal."""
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
