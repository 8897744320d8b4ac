"""The dynamics of one state, by Pinocchio's recursive algorithms.

Pinocchio gets one joint for each moving body. With mimic joints there are more of those than
coordinates, q_bodies = G q + offset, and every result is projected by G. Its own support for
mimic joints gives a wrong C.
"""

import threading
from collections.abc import Callable
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Vector
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.dynamics.states import apply
from lagrange_control.dynamics.stepping import Stepping, step_paths

Derivatives = tuple[Array, Array, Array]
_AXES = pin.ReferenceFrame.LOCAL_WORLD_ALIGNED


class _Workspace(threading.local):
    """Pinocchio's scratch memory, once for each thread.

    It has 32 n³ bytes for second derivatives, which we never use and cannot leave out. So it is
    built in place, and models of one shape, such as an arm with and without its payload, share it.
    """

    def __init__(self, model: Any) -> None:
        self.data = pin.Data(model)


_workspaces: "WeakValueDictionary[object, _Workspace]" = WeakValueDictionary()


class PinocchioBackend:
    """Unchecked float arrays of shape (n,) in, fresh arrays out."""

    def __init__(self, mechanism: Mechanism, gravity: Vector) -> None:
        bodies, drives = mechanism.bodies, mechanism.drives
        self._model = pinocchio_model(mechanism, gravity)
        self._frames = {
            link: self._model.addFrame(
                pin.Frame(f"link {index}", body + 1, 0, pin.SE3(pose), pin.FrameType.OP_FRAME)
            )
            for index, (link, (body, pose)) in enumerate(mechanism.frames.items())
        }
        shape = len(self._frames), *((b.parent, b.joint.kind, b.joint.axis) for b in bodies)
        self._workspace = _workspaces[shape] = _workspaces.get(shape) or _Workspace(self._model)
        self._size, self._G = len(bodies), drives.ratios[: len(bodies)]
        self._offset = np.array([body.offset for body in bodies])
        self._rotors = drives.matrix(drives.armature)
        self._ground_energy = -mechanism.ground.mass * np.dot(gravity, mechanism.ground.center)
        self._springs, self._spring_torque = mechanism.springs, mechanism.spring_torque
        # Most arms need no projection, and their rotors are Pinocchio's own.
        self._plain = np.array_equal(drives.ratios, np.eye(len(bodies)))
        if self._plain:
            self._model.armature = drives.armature

    def _positions(self, q: Array) -> Array:
        return q if self._plain else self._G @ q + self._offset

    def _rates(self, v: Array) -> Array:
        return v if self._plain else self._G @ v

    def _project(self, matrix: Array) -> Array:
        square = matrix.reshape(self._size, self._size)  # with one joint, it comes back flat
        return square if self._plain else self._G.T @ square @ self._G

    def mass_matrix(self, q: Array) -> Array:
        M = self._project(pin.crba(self._model, self._workspace.data, self._positions(q)))
        return M if self._plain else M + self._rotors

    def coriolis_matrix(self, q: Array, v: Array) -> Array:
        q, v = self._positions(q), self._rates(v)
        return self._project(pin.computeCoriolisMatrix(self._model, self._workspace.data, q, v))

    def gravity(self, q: Array) -> Array:
        data = self._workspace.data
        g: Array = pin.computeGeneralizedGravity(self._model, data, self._positions(q))
        g = g if self._plain else g @ self._G
        return g + self._spring_torque(q) if self._springs else g

    def inverse_dynamics(self, q: Array, v: Array, a: Array) -> Array:
        data = self._workspace.data
        tau: Array
        if self._plain:
            tau = pin.rnea(self._model, data, q, v, a)
        else:
            tau = pin.rnea(self._model, data, self._positions(q), self._G @ v, self._G @ a)
            tau = tau @ self._G + self._rotors @ a
        return tau + self._spring_torque(q) if self._springs else tau

    def forward_dynamics(self, q: Array, v: Array, tau: Array) -> Array:
        if self._plain:
            tau = tau - self._spring_torque(q) if self._springs else tau
            return cast(Array, pin.aba(self._model, self._workspace.data, q, v, tau))
        bias = self.inverse_dynamics(q, v, np.zeros_like(q))
        try:
            return cast(Array, np.linalg.solve(self.mass_matrix(q), tau - bias))
        except np.linalg.LinAlgError:  # NaN, as from the other algorithms where M is singular
            return np.full_like(q, np.nan)

    def inverse_dynamics_derivatives(self, q: Array, v: Array, a: Array) -> Derivatives:
        parts = pin.computeRNEADerivatives(
            self._model, self._workspace.data, self._positions(q), self._rates(v), self._rates(a)
        )
        dq, dv, M = (self._project(part.copy()) for part in parts)  # they are the workspace's
        for spring in self._springs:
            dq[spring.coordinate, spring.coordinate] += spring.stiffness
        return dq, dv, M if self._plain else M + self._rotors

    def forward_dynamics_derivatives(self, q: Array, v: Array, tau: Array) -> Derivatives:
        if self._plain and not self._springs:
            parts = pin.computeABADerivatives(self._model, self._workspace.data, q, v, tau)
            dq, dv, inverse = (self._project(part.copy()) for part in parts)
            return dq, dv, inverse
        dq, dv, M = self.inverse_dynamics_derivatives(q, v, self.forward_dynamics(q, v, tau))
        try:
            inverse = cast(Array, np.linalg.inv(M))
        except np.linalg.LinAlgError:
            inverse = np.full_like(M, np.nan)
        return -inverse @ dq, -inverse @ dv, inverse

    def kinetic_energy(self, q: Array, v: Array) -> float:
        return float(v @ self.mass_matrix(q) @ v) / 2

    def potential_energy(self, q: Array) -> float:
        moving = pin.computePotentialEnergy(self._model, self._workspace.data, self._positions(q))
        stored = sum(x.stiffness * (q[x.coordinate] - x.rest) ** 2 for x in self._springs) / 2
        return float(moving + self._ground_energy + stored)

    def regressor(self, q: Array, v: Array, a: Array) -> Array:
        Y: Array = pin.computeJointTorqueRegressor(
            self._model, self._workspace.data, self._positions(q), self._rates(v), self._rates(a)
        ).reshape(self._size, -1)
        return Y.copy() if self._plain else self._G.T @ Y

    def pose(self, q: Array, link: str) -> Array:
        data = self._workspace.data
        pin.forwardKinematics(self._model, data, self._positions(q))
        return np.array(pin.updateFramePlacement(self._model, data, self._frames[link]).homogeneous)

    def jacobian(self, q: Array, link: str) -> Array:
        data, frame = self._workspace.data, self._frames[link]
        J: Array = pin.computeFrameJacobian(self._model, data, self._positions(q), frame, _AXES)
        J = J.reshape(6, self._size)
        return J if self._plain else J @ self._G

    def bias_acceleration(self, q: Array, v: Array, link: str) -> Array:
        data, rest = self._workspace.data, np.zeros(self._size)
        pin.forwardKinematics(self._model, data, self._positions(q), self._rates(v), rest)
        motion = pin.getFrameClassicalAcceleration(self._model, data, self._frames[link], _AXES)
        return np.array(motion.vector)

    def with_fast_path(self, name: str, checked: Callable[..., Any]) -> Callable[..., Any]:
        """The method `name` with checks. A backend may skip `checked` for well-formed arrays."""
        return checked

    def batch(self, name: str, states: dict[str, Array]) -> tuple[Any, bool]:
        """The method `name` for states of shape (N, n). Raises InputError unless finite.

        The second result says whether forward dynamics is known to be finite, which saves a check.
        """
        return apply(getattr(self, name), states), False

    def step_paths(self, plan: Stepping, positions: Array, velocities: Array, tau: Array) -> None:
        """Fill paths of shape (N, 1 + K, n) from their starts, under torques of shape (N, K, n)."""
        try:
            step_paths(self.forward_dynamics, self.mass_matrix, plan, positions, velocities, tau)
        except np.linalg.LinAlgError:
            positions[:, -1] = np.nan


def pinocchio_model(mechanism: Mechanism, gravity: Vector) -> Any:
    """One joint for each moving body, mimic joints included."""
    model = pin.Model()
    model.gravity = pin.Motion(np.array(gravity), np.zeros(3))
    for body in mechanism.bodies:  # Pinocchio counts the ground as joint 0
        joint, inertia = _joint_model(body.joint), pin.Inertia.Zero()
        index = model.addJoint(body.parent + 1, joint, pin.SE3(body.placement), body.joint.name)
        inertia.mass, inertia.lever = body.inertial.mass, np.array(body.inertial.center)
        inertia.inertia = np.array(body.inertial.inertia)
        model.inertias[index] = inertia
    return model


def _joint_model(joint: Joint) -> Any:
    """A continuous joint is revolute here, so that it takes one slot of q."""
    sliding = joint.kind == "prismatic"
    if sorted(joint.axis) == [0, 0, 1]:
        letter = "XYZ"[joint.axis.index(1)]
        return getattr(pin, f"JointModel{'P' if sliding else 'R'}{letter}")()
    unaligned = pin.JointModelPrismaticUnaligned if sliding else pin.JointModelRevoluteUnaligned
    return unaligned(*joint.axis)
