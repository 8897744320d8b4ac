"""Where the bodies are for many positions at once, and how far a joint can move a point."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import GROUND, Mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.sampling import position_range


class Kinematics:
    """The forward kinematics of a mechanism's bodies, vectorised over positions."""

    def __init__(self, mechanism: Mechanism) -> None:
        bodies = mechanism.bodies
        self._parents = [body.parent for body in bodies]
        self._coordinates = [body.coordinate for body in bodies]
        self._multipliers = np.array([body.multiplier for body in bodies])
        self._offsets = np.array([body.offset for body in bodies])
        self._sliding = np.array([body.joint.kind == "prismatic" for body in bodies])
        # With its twist K, a joint moves by 1 + sin x K + (1 − cos x) K², or by 1 + x K.
        twists = np.zeros((len(bodies), 4, 4))
        for twist, body, sliding in zip(twists, bodies, self._sliding, strict=True):
            if sliding:
                twist[:3, 3] = body.joint.axis
            else:
                twist[:3, :3] = np.cross(np.eye(3), body.joint.axis)
        placements = np.array([body.placement for body in bodies])
        terms = [placements, placements @ twists, placements @ twists @ twists]
        self._terms = np.stack(terms, axis=1).reshape(-1, 3, 16)

    def poses(self, q: Array) -> Array:
        """Shape (bodies + 1, N, 4, 4). The last is the ground, so that GROUND indexes it."""
        x = (q[:, self._coordinates] * self._multipliers + self._offsets).T
        weights = np.ones((*x.shape, 3))
        weights[..., 1] = np.where(self._sliding[:, None], x, np.sin(x))
        weights[..., 2] -= np.cos(x)
        local = (weights @ self._terms).reshape(*x.shape, 4, 4)
        poses = np.empty((len(x) + 1, len(q), 4, 4))
        poses[GROUND] = np.eye(4)
        for body, parent in enumerate(self._parents):
            np.matmul(poses[parent], local[body], out=poses[body])
        return poses


def levers(robot: Robot, mechanism: Mechanism, body: int, center: Array, radius: float) -> Array:
    """For each body's joint, the farthest that a unit of its coordinate moves a point of a ball.

    The ball is fixed to `body`. The bound holds at every position within the limits.
    """
    result = np.zeros(len(mechanism.bodies))
    farthest = np.abs(position_range(robot)).max(axis=0)
    while body != GROUND:
        moving = mechanism.bodies[body]
        axis = np.array(moving.joint.axis)
        if moving.joint.kind == "prismatic":
            result[body] = abs(moving.multiplier)
            radius += abs(moving.multiplier) * farthest[moving.coordinate] + abs(moving.offset)
        else:  # A turn sweeps the ball into one that is centred on the axis.
            on_axis = axis * (axis @ center)
            center, radius = on_axis, radius + float(np.linalg.norm(center - on_axis))
            result[body] = abs(moving.multiplier) * radius
        center, body = moving.placement[:3] @ np.append(center, 1.0), moving.parent
    return result


def upward(robot: Robot) -> Array:
    """The direction against gravity, or z without any."""
    gravity = np.array(robot.gravity)
    return -gravity / np.linalg.norm(gravity) if gravity.any() else np.array([0.0, 0.0, 1.0])
