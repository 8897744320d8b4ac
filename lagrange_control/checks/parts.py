"""A robot's limits, masses, drives and meshes that are implausible, missing or not read."""

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.finding import (
    Finding,
    FlawError,
    Severity,
    joints_option,
    passive_option,
    quoted,
    set_option,
    several,
)
from lagrange_control.description.geometry import Mesh
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.mechanism import Body, Drives, Mechanism
from lagrange_control.description.packages import resolve_mesh
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot
from lagrange_control.description.tree import chain_reach, finger_joints
from lagrange_control.description.xml import Element, number, parse_xml

_LEAST_ROOM = 1e-4  # rad or m
_LEAST_SPEED = 1e-3  # rad/s or m/s
_LITTLE_RESERVE = 0.9  # of the effort limit
_PLACEHOLDERS = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)
_FASTEST = 50  # rad/s: 480 rpm, beyond any geared arm
_DEGREES = range(20, 721)  # a whole number of radians, past three turns, was meant as degrees
_MILLIMETRES = range(50, 5001)
_ROUNDING = 0.01  # of the follower's range or speed: files round both joints' limits

_DENSEST = 22_600  # kg/m³: osmium
_HEAVIEST_LINK = 5000  # kg
_LIGHTEST_PER_METRE = 0.02  # kg of moving parts for each metre of the robot's size
_LONGEST = 50  # m
_FRAME_MASS = 0.02  # kg; files put less than this on links that are only frames
_MASS_CURE = "Weigh the part and export it again in kg and m, or use `lagrange identify`."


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


def mass_findings(robot: Robot, mechanism: Mechanism, gravity: Array) -> Iterator[Finding]:
    """`gravity` is the greatest |gᵢ| of each joint."""
    size = max(chain_reach(robot.joints).values())
    moving = sum(body.inertial.mass for body in mechanism.bodies)
    if size > _LONGEST:
        problem = f"Its longest chain of links measures {size:.4g} m."
        yield Finding("warning", "size", "robot", problem, "If these are mm, convert them to m.")
    elif 0 < moving < _LIGHTEST_PER_METRE * size:
        problem = f"All that moves weighs {moving:.3g} kg, and it is {size:.2g} m long."
        yield Finding("warning", "mass-implausible", "robot", problem, _MASS_CURE)
    yield from _link_findings(robot, mechanism, size)
    bare = [body.joint.child for body in mechanism.bodies if body.inertial == Inertial()]
    if bare and moving:
        problem = "It moves and has no mass, so the torques leave it out."
        cure = "Unless it is only a frame between two axes, give it an <inertial>."
        yield Finding("warning", "massless", several("link", bare), problem, cure)
    weight = moving * math.hypot(*robot.gravity)
    # 1.5708 for π/2 leaves a few millionths of the weight on a vertical axis.
    if moving and gravity.max() <= 1e-4 * weight * min(size or 1.0, 1.0):
        problem = "The gravity torque is zero everywhere."
        cure = (
            "That is right for a level arm. If this one stands upright, give gravity in the root "
            "link's frame: a textbook arm in the xy plane needs `--gravity 0 -9.81 0`."
        )
        yield Finding("warning", "gravity-zero", "robot", problem, cure)


def _link_findings(robot: Robot, mechanism: Mechanism, size: float) -> Iterator[Finding]:
    found = defaultdict(list)
    for link in robot.links:
        if mechanism.frames[link.name][0] >= 0:  # the others take no torque
            for problem in _implausibilities(link.inertial, size):
                found[problem].append(link.name)
    for problem, names in found.items():
        yield Finding("warning", "mass-implausible", several("link", names), problem, _MASS_CURE)


def _implausibilities(inertial: Inertial, size: float) -> Iterator[str]:
    mass, tensor = inertial.mass, np.array(inertial.inertia)
    # trace(I) / 2 is the mass times its mean squared distance from the centre.
    second_moment = np.trace(tensor) / 2
    if mass > _HEAVIEST_LINK:
        yield f"Its mass is above {_HEAVIEST_LINK} kg, as if it were given in grams."
    if np.array_equal(tensor, np.eye(3)) or np.array_equal(tensor, np.ones((3, 3))):
        yield "Its moments of inertia are exactly 1 kg·m², which is a placeholder."
    elif size and second_moment > max(mass, _FRAME_MASS) * max(size, 0.3) ** 2 and mass:
        yield "Its inertia would need its mass to be spread wider than the whole robot."
    elif mass > _FRAME_MASS and second_moment > 0:
        # No shape has less inertia than a ball, whose second moment is 3/5 m r².
        radius = (3 * mass / (4 * math.pi * _DENSEST)) ** (1 / 3)
        if second_moment < 0.6 * mass * radius**2:
            yield "Its inertia is so small for its mass that it would be denser than any metal."
    if mass and size and math.hypot(*inertial.center) > max(2 * size, 1.0):
        yield "Its centre of mass lies far outside the robot."


def drive_findings(robot: Robot, *, is_hardware: bool) -> Iterator[Finding]:
    """Makers' URDFs leave out rotors and friction, which outweigh a wrist's own inertia.

    That is no flaw in a simulation, so it is a warning only under a real arm's profile.
    """
    driven = (joint for joint in robot.coordinates if not joint.passive)
    names = [joint.name for joint in driven if not (joint.armature and joint.friction)]
    if names:
        problem = (
            "The model lacks rotor inertia or friction. If the arm is geared, the controller "
            "cannot track with this model, and will stop the arm."
        )
        cure = "Measure them with `lagrange tune`, or set armature and friction."
        severity: Severity = "warning" if is_hardware else "note"
        yield Finding(severity, "drives-unknown", several("joint", names), problem, cure)


def gripper_findings(robot: Robot) -> Iterator[Finding]:
    """A gripper has a driver of its own, so its joints seldom belong among the arm's."""
    fingers = finger_joints(robot.joints)
    names = [name for name in robot.joint_names if name in fingers]
    arm = [name for name in robot.joint_names if name not in fingers]
    if names and arm:
        problem = "This looks like a gripper, which would be tuned and commanded with the arm."
        cure = f"If it has a controller of its own, leave it out with {joints_option(arm)}."
        yield Finding("note", "gripper", several("joint", names), problem, cure)


def extra_findings(robot: Robot) -> Iterator[Finding]:
    """Joints that may be passive, missing meshes, and transmissions that are not read."""
    root = parse_xml(robot.urdf or b"<robot/>")
    yield from _passive_joints(robot, root)
    yield from _missing_meshes(robot)
    yield from _differentials(robot, root)
    if rotors := dict(_drake_rotors(robot, root)):
        words = [f"joint.{name}.armature={value:.6g}" for name, value in rotors.items()]
        problem = "Its <transmission> gives a rotor inertia for Drake, which is not used here."
        cure = f"To use it: `{shlex.join(['--set', *words])}`."
        yield Finding("note", "rotor-unused", several("joint", list(rotors)), problem, cure)


def _passive_joints(robot: Robot, root: Element) -> Iterator[Finding]:
    """Zero on every joint is an exporter's "unknown". On only some, it may be meant."""
    efforts = {
        limit.getparent().get("name"): number(limit, "effort", math.nan, largest=math.inf)
        for limit in root.iterfind("joint/limit")
        if limit.getparent().get("name") in robot.joint_names
    }
    names = [x.name for x in robot.coordinates if efforts.get(x.name) == 0 and math.isinf(x.effort)]
    names = [name for name in names if name not in robot.passive_joints]
    if names and any(effort > 0 for effort in efforts.values()):
        problem = (
            'effort="0" beside other joints\' real limits may mean passive, with no motor. Here it '
            "means no limit: the controller and the plant drive every joint."
        )
        cure = (
            f"If there is a motor, give its limit with {set_option(names[:1], {'effort': 'VALUE'})}"
            f". If not, say so with {passive_option([*robot.passive_joints, *names])}."
        )
        yield Finding("warning", "passive", several("joint", names), problem, cure)


def _missing_meshes(robot: Robot) -> Iterator[Finding]:
    users: dict[str, str] = {}
    for link in robot.links:
        for visual in link.visuals:
            if isinstance(visual.shape, Mesh):
                users.setdefault(visual.shape.filename, link.name)
    if missing := [name for name in users if resolve_mesh(name, robot.path) is None]:
        place = several("link", list(dict.fromkeys(users[name] for name in missing)), most=3)
        problem = f"{len(missing)} of {len(users)} meshes are missing, as is {quoted(missing[0])}."
        cure = "The dynamics need none. For shapes, source their workspace or set ROS_PACKAGE_PATH."
        yield Finding("note", "mesh-missing", place, problem, cure)


def _differentials(robot: Robot, root: Element) -> Iterator[Finding]:
    """A transmission of several joints, in ros_control's, ros2_control's or the PR2's form."""
    for transmission in root.iter("transmission"):
        joints = transmission.iterchildren("joint", "flexJoint", "rollJoint")
        names = [x.get("name") for x in joints if x.get("name") in robot.joint_names]
        if len(names) > 1:
            problem = (
                "They share their motors through one <transmission>, as in a differential. The "
                "real limits are the motors', so the joints cannot all reach theirs at once."
            )
            cure = (
                "Set efforts and velocities that hold together, and give `identify` a `--coupling`."
            )
            yield Finding("warning", "differential", several("joint", names), problem, cure)


def _drake_rotors(robot: Robot, root: Element) -> Iterator[tuple[str, float]]:
    for transmission in root.iterfind("transmission[joint]"):
        name = transmission.find("joint").get("name")
        rotor, gear = map(
            transmission.find, ("actuator/{*}rotor_inertia", "actuator/{*}gear_ratio")
        )
        if name in robot.joint_names and not robot.joint(name).armature:
            with suppress(FlawError):
                if armature := number(rotor, "value") * number(gear, "value", 1.0) ** 2:
                    yield name, armature
