"""A robot as the dynamics see it: moving bodies, and the drives that turn with them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot

Sign = Callable[[Any], Any]  # of each speed in an array
GROUND = -1


def friction_torque(ratios: Any, damping: Any, coulomb: Any, v: Any, sign: Sign) -> Any:
    """Rᵀ (damping ω + coulomb sign ω), for drives that turn at ω = R v.

    The arrays may hold numbers, SymPy expressions or the traced values of the code generator.
    """
    speeds = v.dot(ratios.T)
    return (damping * speeds + coulomb * sign(speeds)).dot(ratios)


@dataclass(frozen=True, eq=False)
class Drives:
    """Every rotor and source of friction: one row for each body, then one for each coupling.

    The drives turn at ω = R v, where R is `ratios`, and take from the joints

        friction(v, load) = Rᵀ (damping ω + friction sign ω) + load_friction |load| sign v + offset.

    The load is the torque that a joint passes on to its links: the inverse dynamics, less any
    external torque. Gears lose a share of it, as their teeth are pressed together.
    """

    ratios: Array
    armature: Array
    damping: Array
    friction: Array
    torque_offset: Array  # for each coordinate
    load_friction: Array  # for each coordinate
    sliding_speed: float

    def losses(self, v: Array, load: Array | None = None, sign: Sign | None = None) -> Array:
        """friction(v, load), for one state or a batch. Without `load`, that of an unloaded arm."""
        sign = sign or self.direction
        torque: Array = friction_torque(self.ratios, self.damping, self.friction, v, sign)
        torque += self.torque_offset
        if load is not None and self.has_load_friction:
            torque = torque + self.load_friction * abs(load) * sign(v)
        return torque

    def coulomb_level(self, load: Array | None = None) -> Array:
        """The most Coulomb friction that each joint can have: what it holds at rest."""
        level: Array = self.friction @ abs(self.ratios)
        return level if load is None else level + self.load_friction * abs(load)

    def load_under(self, v: Array, effort: Array) -> Array:
        """The load that sliding joints pass on of the motors' `effort`.

        It solves effort = load + friction(v, load). Since `load_friction` is below 1, the load has
        the sign of the effort minus the unloaded friction.
        """
        left = effort - self.losses(v)
        return left / self.effort_per_load(v, left)

    def effort_per_load(self, v: Array, load: Array) -> Array:
        """∂ effort/∂ load: above 1 while the motor drives the load, and below while it brakes."""
        return 1 + self.load_friction * self.direction(v) * np.sign(load)

    def direction(self, speeds: Array) -> Array:
        """sign(speed), or a ramp from −1 to 1 within ±`sliding_speed`."""
        if not self.sliding_speed:
            return np.sign(speeds)
        return np.clip(speeds / self.sliding_speed, -1.0, 1.0)

    def matrix(self, coefficients: Array) -> Array:
        """Rᵀ diag(coefficients) R: the rotors' part of M, or the damping matrix."""
        return self.ratios.T @ (coefficients[:, None] * self.ratios)

    def with_friction_share(self, share: float) -> "Drives":
        """These drives with a share of their friction, for an arm that compensates for the rest."""
        names = ("damping", "friction", "load_friction")
        return replace(self, **{name: share * getattr(self, name) for name in names})

    @cached_property
    def damping_matrix(self) -> Array:
        """D, with viscous friction D v."""
        return self.matrix(self.damping)

    @cached_property
    def has_load_friction(self) -> bool:
        """Whether friction depends on the load. If not, callers can skip computing it."""
        return bool(self.load_friction.any())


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
    moving: list[Body] = []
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
            numbers = follows.coordinate, follows.multiplier, follows.offset
            moving.append(Body(joint, parent, placement, *numbers, inertial))
    bodies = tuple(replace(body, inertial=inertials[index]) for index, body in enumerate(moving))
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


def with_locked_joints_fixed(robot: Robot) -> Robot:
    """The same robot, with a fixed joint for each that is locked."""

    def settled(joint: Joint) -> Joint:
        follows = dependence(robot, joint)
        if joint.kind == "fixed" or follows.coordinate is not None:
            return joint
        origin = Pose.from_matrix(joint.transform(follows.offset))
        return Joint(joint.name, "fixed", joint.parent, joint.child, origin)

    return replace(robot, joints=tuple(map(settled, robot.joints)), locked=(), couplings=())
