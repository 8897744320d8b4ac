"""Limits that forbid motion, and limits that are placeholders."""

import math
from collections.abc import Iterator

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.finding import Finding, joints_option, set_option, several
from lagrange_control.description.mechanism import Body, Drives, Mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot

_LEAST_ROOM = 1e-4  # rad or m
_LEAST_SPEED = 1e-3  # rad/s or m/s
_LITTLE_RESERVE = 0.9  # of the effort limit
_PLACEHOLDERS = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)
_FASTEST = 50  # rad/s: 480 rpm, beyond any geared arm
_DEGREES = range(20, 721)  # a whole number of radians, past three turns, was meant as degrees
_MILLIMETRES = range(50, 5001)
_ROUNDING = 0.01  # of the follower's range or speed: files round both joints' limits


def limit_findings(robot: Robot, drives: Drives, gravity: Array) -> Iterator[Finding]:
    """`gravity` is the greatest |gᵢ| of each joint."""
    friction = drives.coulomb_level(gravity) + np.abs(drives.torque_offset)
    for i, joint in enumerate(robot.coordinates):
        yield from _range_findings(robot, joint)
        if not joint.passive:
            yield from _effort_findings(robot, joint, gravity[i], friction[i])
    yield from _placeholder_limits(robot)


def _cure(robot: Robot, joint: Joint, *keys: str) -> str:
    cure = f"Give the real figure with {set_option([joint.name], dict.fromkeys(keys, 'VALUE'))}"
    others = [name for name in robot.joint_names if name != joint.name]
    return f"{cure}, or lock the joint with {joints_option(others)}." if others else f"{cure}."


def _range_findings(robot: Robot, joint: Joint) -> Iterator[Finding]:
    place, span = f"joint {joint.name!r}", f"{joint.lower:g} to {joint.upper:g}"
    if joint.upper - joint.lower < _LEAST_ROOM:
        problem = f"Its limits, {span}, leave no room to move."
        yield Finding("error", "no-room", place, problem, _cure(robot, joint, "lower", "upper"))
    elif joint.nearest_zero:
        problem = f"Zero lies outside its limits, {span}."
        cure = f"A simulation starts it at {joint.nearest_zero:g}, unless you set initial_position."
        yield Finding("note", "zero-outside", place, problem, cure)
    if joint.velocity < _LEAST_SPEED:
        problem = f"Its velocity limit of {joint.velocity:g} hardly lets it move."
        yield Finding("error", "no-speed", place, problem, _cure(robot, joint, "velocity"))
    code, typical, scale, reading = (
        ("size", _MILLIMETRES, 1e-3, "millimetres, and are read as metres")
        if joint.kind == "prismatic"
        else ("degrees", _DEGREES, math.radians(1), "degrees, and are read as radians")
    )
    if max(-joint.lower, joint.upper) in typical:
        meant = {key: f"{scale * getattr(joint, key):.4f}" for key in ("lower", "upper")}
        problem = f"Its limits, {span}, look like {reading}."
        yield Finding("warning", code, place, problem, f"Use {set_option([joint.name], meant)}.")


def _effort_findings(
    robot: Robot, joint: Joint, gravity: float, friction: float
) -> Iterator[Finding]:
    unit = "N" if joint.kind == "prismatic" else "N·m"
    place, cure = f"joint {joint.name!r}", _cure(robot, joint, "effort")
    limit = f"its effort limit of {joint.effort:g} {unit}"
    if gravity >= joint.effort:
        problem = f"Gravity takes up to {gravity:.4g} {unit}, above {limit}: it cannot hold itself."
        yield Finding("error", "gravity-over-effort", place, problem, cure)
    elif gravity + friction >= joint.effort:
        problem = (
            f"Friction takes {friction:.4g} {unit} and gravity up to {gravity:.4g}, above {limit}: "
            "it cannot move everywhere."
        )
        yield Finding("error", "friction-over-effort", place, problem, cure)
    elif gravity + friction >= _LITTLE_RESERVE * joint.effort:
        problem = f"Gravity and friction take up to {gravity + friction:.4g} {unit} of {limit}."
        yield Finding("warning", "little-reserve", place, problem, cure)


def _placeholder_limits(robot: Robot) -> Iterator[Finding]:
    """Exporters write one round number for effort and velocity, or one effort for every joint."""
    joints = [joint for joint in robot.coordinates if not joint.passive]
    for value in _PLACEHOLDERS:
        names = [joint.name for joint in joints if joint.effort == joint.velocity == value]
        if len(names) > 1 or (names and value >= _FASTEST):
            problem = f"Effort and velocity are both {value}, as an exporter fills them in."
            yield _placeholder(names, problem, "effort", "velocity")
    measured = [joint for joint in joints if joint.effort != joint.velocity]
    for value in _PLACEHOLDERS:
        names = [joint.name for joint in measured if joint.effort == value]
        if len(names) >= max(3, len(joints) - 2):  # a gripper may differ
            problem = f"They all have the effort limit {value}, which looks like a placeholder."
            yield _placeholder(names, problem, "effort")
    if names := [joint.name for joint in measured if _FASTEST <= joint.velocity < math.inf]:
        problem = f"The velocity limit is {_FASTEST} or more: a placeholder, or degrees a second."
        yield _placeholder(names, problem, "velocity")


def _placeholder(names: list[str], problem: str, *keys: str) -> Finding:
    option = set_option(names[:1], dict.fromkeys(keys, "VALUE"))
    cure = f"Give the data sheet's figures, in the file or as in {option}."
    return Finding("warning", "limit-made-up", several("joint", names), problem, cure)


def mimic_findings(robot: Robot, mechanism: Mechanism) -> Iterator[Finding]:
    """Compare each moving follower's limits with those of the coordinate that it follows."""
    for body in mechanism.bodies:
        if body.joint.mimic and body.multiplier:
            leader, place = robot.coordinates[body.coordinate], f"joint {body.joint.name!r}"
            for problem, cure in (*_range(body, leader), *_speed(body, leader)):
                yield Finding("warning", "mimic-limits", place, problem, cure)


def _range(body: Body, leader: Joint) -> Iterator[tuple[str, str]]:
    own = (body.joint.lower, body.joint.upper)
    least, most = sorted((limit - body.offset) / body.multiplier + 0.0 for limit in own)
    lower, upper = max(least, leader.lower), min(most, leader.upper)
    slack = _ROUNDING * min(max(upper - lower, 0.0), 1.0)
    if leader.lower >= least - slack and leader.upper <= most + slack:
        return
    start, end = sorted(body.multiplier * q + body.offset for q in (leader.lower, leader.upper))
    problem = (
        f"Following {leader.name!r} takes it from {start:g} to {end:g}, past its own limits of "
        f"{own[0]:g} to {own[1]:g}, so the controller narrows the leader's."
    )
    cure = "Correct its limits, or the multiplier and offset of its <mimic>"
    if lower < upper:
        option = set_option([leader.name], {"lower": f"{lower:g}", "upper": f"{upper:g}"})
        cure += f", or narrow the leader's with {option}"
    yield problem, f"{cure}."


def _speed(body: Body, leader: Joint) -> Iterator[tuple[str, str]]:
    allowed = body.joint.velocity / abs(body.multiplier)
    if leader.velocity > (1 + _ROUNDING) * allowed:
        problem = (
            f"Following {leader.name!r} can take it past its own velocity limit of "
            f"{body.joint.velocity:g}, so the controller slows the leader."
        )
        option = set_option([leader.name], {"velocity": f"{allowed:g}"})
        yield problem, f"Slow the leader: {option}."
