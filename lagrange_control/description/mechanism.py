"""A robot as the dynamics see it: moving bodies, and the drives that turn with them."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.drives import Drives
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot

GROUND = -1


@dataclass(frozen=True)
class Dependence:
    """A joint's position = multiplier × q[coordinate] + offset. A locked joint has none."""

    coordinate: int | None
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class Body:
    """A moving link with all that is fixed or locked to it, in that link's frame.

    Its joint is at multiplier × q[coordinate] + offset.
    """

    joint: Joint
    parent: int  # an earlier body, or GROUND
    placement: Array  # 4 × 4, in the parent body's frame, with the joint at zero
    coordinate: int
    multiplier: float
    offset: float
    inertial: Inertial


@dataclass(frozen=True)
class Spring:
    """A joint's spring, as its coordinate feels it: V = ½ stiffness (q[coordinate] − rest)²."""

    coordinate: int
    stiffness: float
    rest: float


@dataclass(frozen=True, eq=False)
class Mechanism:
    """The bodies in depth-first order, and where each link sits on them."""

    bodies: tuple[Body, ...]
    ground: Inertial  # what never moves; it adds a constant to V
    frames: dict[str, tuple[int, Array]]  # link: its body or GROUND, and its 4 × 4 pose there
    drives: Drives
    springs: tuple[Spring, ...]

    def spring_torque(self, q: Array) -> Array:
        """The springs' part of g(q), for one position or a batch."""
        torque = np.zeros(q.shape)
        for spring in self.springs:
            stretch = q[..., spring.coordinate] - spring.rest
            torque[..., spring.coordinate] += spring.stiffness * stretch
        return torque


def dependence(robot: Robot, joint: Joint) -> Dependence:
    """How a joint's position follows from q, through any chain of mimic joints."""
    multiplier, offset = 1.0, 0.0
    while joint.mimic is not None and joint.movable:
        offset += multiplier * joint.mimic.offset
        multiplier *= joint.mimic.multiplier
        joint = robot.joint(joint.mimic.leader)
    if joint.name in robot.joint_names:
        return Dependence(robot.joint_names.index(joint.name), multiplier, offset)
    position = dict(robot.locked).get(joint.name, joint.nearest_zero) if joint.movable else 0.0
    return Dependence(None, 0.0, multiplier * position + offset)


def mechanism(robot: Robot) -> Mechanism:
    """Merge links across fixed and locked joints into moving bodies."""
    frames = {robot.root: (GROUND, np.eye(4))}
    inertials = {GROUND: robot.links[0].inertial}
    moving: list[tuple[Joint, int, Array, int, float, float]] = []
    for joint in robot.joints:
        parent, pose = frames[joint.parent]
        follows = dependence(robot, joint)
        inertial = robot.link(joint.child).inertial
        if follows.coordinate is None:
            pose = pose @ joint.transform(follows.offset)
            frames[joint.child] = (parent, pose)
            inertials[parent] += inertial.transformed(pose)
        else:
            frames[joint.child] = (len(moving), np.eye(4))
            inertials[len(moving)] = inertial
            placement = pose @ joint.origin.matrix()
            moving.append(
                (joint, parent, placement, follows.coordinate, follows.multiplier, follows.offset)
            )
    bodies = tuple(Body(*body, inertials[index]) for index, body in enumerate(moving))
    springs = tuple(_spring(x) for x in bodies if x.joint.spring_stiffness and x.multiplier)
    return Mechanism(bodies, inertials[GROUND], frames, _drives(robot, bodies), springs)


def _spring(body: Body) -> Spring:
    stiffness = body.joint.spring_stiffness * body.multiplier**2
    rest = (body.joint.spring_rest - body.offset) / body.multiplier
    return Spring(body.coordinate, float(stiffness), float(rest))


def _drives(robot: Robot, bodies: tuple[Body, ...]) -> Drives:
    ratios = np.zeros((len(bodies) + len(robot.couplings), len(robot.joint_names)))
    for row, body in enumerate(bodies):
        ratios[row, body.coordinate] = body.multiplier
    for row, coupling in enumerate(robot.couplings, len(bodies)):
        for name, ratio in coupling.ratios:
            follows = dependence(robot, robot.joint(name))
            if follows.coordinate is not None:
                ratios[row, follows.coordinate] += ratio * follows.multiplier
    joints = [body.joint for body in bodies]
    armature, damping, friction = (
        np.array([getattr(drive, name) for drive in (*joints, *robot.couplings)], dtype=np.float64)
        for name in ("armature", "damping", "friction")
    )
    offsets = np.array([joint.torque_offset for joint in joints]) @ ratios[: len(bodies)]
    load_friction = robot.values("load_friction")
    return Drives(ratios, armature, damping, friction, offsets, load_friction, robot.sliding_speed)
