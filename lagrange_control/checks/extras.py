"""What a file holds beside the dynamics: its meshes, and figures meant for other tools."""

import math
import shlex
from collections.abc import Iterator
from contextlib import suppress

from lagrange_control.description.finding import (
    Finding,
    FlawError,
    passive_option,
    quoted,
    set_option,
    several,
)
from lagrange_control.description.geometry import Mesh
from lagrange_control.description.packages import resolve_mesh
from lagrange_control.description.robot import Robot
from lagrange_control.description.xml.read import number, parse_xml


def extra_findings(robot: Robot) -> Iterator[Finding]:
    """Joints that may be passive, missing meshes, and transmissions that are not read."""
    yield from _passive_joints(robot)
    yield from _missing_meshes(robot)
    yield from _differentials(robot)
    if rotors := dict(_drake_rotors(robot)):
        words = [f"joint.{name}.armature={value:.6g}" for name, value in rotors.items()]
        problem = "Its <transmission> gives a rotor inertia for Drake, which is not used here."
        cure = f"To use it: `{shlex.join(['--set', *words])}`."
        yield Finding("note", "rotor-unused", several("joint", list(rotors)), problem, cure)


def _passive_joints(robot: Robot) -> Iterator[Finding]:
    """Zero on every joint is an exporter's "unknown". On only some, it may be meant."""
    if robot.urdf is None:
        return
    efforts = {
        limit.getparent().get("name"): number(limit, "effort", math.nan, largest=math.inf)
        for limit in parse_xml(robot.urdf).iterfind("joint/limit")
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
        problem = (
            f"{len(missing)} of {len(users)} meshes are missing, such as {quoted(missing[0])}."
        )
        cure = (
            "The dynamics need none. To see them, source their workspace or set ROS_PACKAGE_PATH."
        )
        yield Finding("note", "mesh-missing", place, problem, cure)


def _differentials(robot: Robot) -> Iterator[Finding]:
    """A transmission of several joints, in ros_control's, ros2_control's or the PR2's form."""
    for transmission in parse_xml(robot.urdf).iter("transmission") if robot.urdf else ():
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


def _drake_rotors(robot: Robot) -> Iterator[tuple[str, float]]:
    if robot.urdf is None:
        return
    for transmission in parse_xml(robot.urdf).iterfind("transmission[joint]"):
        name = transmission.find("joint").get("name")
        rotor, gear = (
            transmission.find(f"actuator/{{*}}{tag}") for tag in ("rotor_inertia", "gear_ratio")
        )
        if name in robot.joint_names and not robot.joint(name).armature:
            with suppress(FlawError):
                if armature := number(rotor, "value") * number(gear, "value", 1.0) ** 2:
                    yield name, armature
