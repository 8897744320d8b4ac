"""Links, joints and transmissions: what a robot is made of."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Pose, Vector, Visual, rotation_about
from lagrange_control.description.inertial import Inertial

JointKind = Literal["revolute", "continuous", "prismatic", "fixed", "floating", "planar"]


@dataclass(frozen=True)
class Link:
    name: str
    inertial: Inertial = field(default_factory=Inertial)
    visuals: tuple[Visual, ...] = ()
    collisions: tuple[Visual, ...] = ()


@dataclass(frozen=True)
class Mimic:
    """position = multiplier × the leader's position + offset."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Joint:
    """A joint as URDF has it. The axis has unit length, and a limit not given is infinite."""

    name: str
    kind: JointKind
    parent: str
    child: str
    origin: Pose = field(default_factory=Pose)
    axis: Vector = (1.0, 0.0, 0.0)
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf
    velocity: float = math.inf
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    torque_offset: float = 0.0
    mimic: Mimic | None = None
    load_friction: float = 0.0  # the Coulomb friction that each unit of load adds
    passive: bool = False  # it has no motor
    spring_stiffness: float = 0.0  # it stores ½ spring_stiffness (position − spring_rest)²
    spring_rest: float = 0.0

    @property
    def movable(self) -> bool:
        """Whether one number gives this joint's position."""
        return self.kind in ("revolute", "continuous", "prismatic")

    @property
    def free(self) -> bool:
        """Whether this joint can be a coordinate: it moves, and follows no other."""
        return self.movable and self.mimic is None

    @property
    def nearest_zero(self) -> float:
        """The allowed position nearest zero."""
        return min(max(0.0, self.lower), self.upper)

    def transform(self, position: float) -> Array:
        """The 4 × 4 pose of the child link in the parent link's frame."""
        motion = np.eye(4)
        if self.kind == "prismatic":
            motion[:3, 3] = np.multiply(self.axis, position)
        elif self.movable:
            motion[:3, :3] = rotation_about(self.axis, position)
        return self.origin.matrix() @ motion


@dataclass(frozen=True)
class Coupling:
    """A motor that turns with Σ ratio × joint velocity, as in a differential wrist."""

    name: str
    ratios: tuple[tuple[str, float], ...]
    armature: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
