"""Model: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in numbers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_numbers
from lagrange_control.description.mechanism import mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.dynamics.singularity import singular_joints, singular_message
from lagrange_control.errors import InputError, SingularError
from lagrange_control.settings.robot import SourceSettings


class Model:
    """The dynamics of a robot, in SI units and the order of `joint_names`.

    Every method takes one state of shape (n,) or a batch of shape (N, n), and returns a result
    that no later call changes. Threads may share a model.
    """

    def __init__(self, robot: Robot, *, backend: str = "pinocchio") -> None:
        if not isinstance(robot, Robot):
            raise InputError(f"Model takes a Robot, not {robot!r}. Get one from load_robot.")
        self.robot = robot
        self.backend = SourceSettings().updated({"backend": backend}).backend
        self.joint_names = robot.joint_names
        self.mechanism = mechanism(robot)
        # The same methods for one state, without checks: for loops that have checked already.
        self.unchecked = PinocchioBackend(self.mechanism, robot.gravity)

    def with_robot(self, robot: Robot) -> "Model":
        """A model of a variant of this robot, on the same backend."""
        return self if robot == self.robot else Model(robot, backend=self.backend)

    def mass_matrix(self, q: ArrayLike) -> Array:
        """M(q), rotor inertia included."""
        return self._array(self.unchecked.mass_matrix, q=q)

    def coriolis_matrix(self, q: ArrayLike, v: ArrayLike) -> Array:
        """C(q, v) in the Christoffel form, for which Ṁ − 2C is skew."""
        return self._array(self.unchecked.coriolis_matrix, q=q, v=v)

    def gravity(self, q: ArrayLike) -> Array:
        """g(q) = ∂V/∂q: the torque that holds the arm still."""
        return self._array(self.unchecked.gravity, q=q)

    def friction(self, v: ArrayLike) -> Array:
        """Viscous and Coulomb friction, plus any torque offset. Coulomb's is zero at rest."""
        drives = self.mechanism.drives
        speeds = self._states(v=v)[0] @ drives.ratios.T
        losses = drives.damping * speeds + drives.friction * np.sign(speeds)
        return losses @ drives.ratios + drives.torque_offset

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """M a + C v + g, without friction."""
        return self._array(self.unchecked.inverse_dynamics, q=q, v=v, a=a)

    def forward_dynamics(self, q: ArrayLike, v: ArrayLike, tau: ArrayLike) -> Array:
        """The acceleration M⁻¹(τ − C v − g), without friction."""
        self.require_invertible()
        try:
            a = self._array(self.unchecked.forward_dynamics, q=q, v=v, tau=tau)
            if all_finite(a):
                return a
        except np.linalg.LinAlgError:
            pass
        raise SingularError("The acceleration is not finite: M is singular at this position.")

    def kinetic_energy(self, q: ArrayLike, v: ArrayLike) -> Array:
        """T = ½ vᵀ M v."""
        return self._array(self.unchecked.kinetic_energy, q=q, v=v)

    def potential_energy(self, q: ArrayLike) -> Array:
        """V = −Σ mᵢ gᵀpᵢ over all links, with pᵢ in the root link's frame."""
        return self._array(self.unchecked.potential_energy, q=q)

    def regressor(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """Y, with Y @ inertial_parameters() = inverse dynamics without the rotors' part."""
        return self._array(self.unchecked.regressor, q=q, v=v, a=a)

    def inertial_parameters(self) -> Array:
        """For each moving link: m, m·c, then Ixx, Ixy, Iyy, Ixz, Iyz, Izz about its origin."""
        return np.concatenate([body.inertial.parameters() for body in self.mechanism.bodies])

    def pose(self, q: ArrayLike, link: str) -> Array:
        """The 4 × 4 pose of a link in the root link's frame."""
        name = self.robot.link(link).name
        return self._array(lambda q: self.unchecked.pose(q, name), q=q)

    def jacobian(self, q: ArrayLike, link: str) -> Array:
        """The 6 × n Jacobian at a link's origin, in the root link's axes, linear rows first."""
        name = self.robot.link(link).name
        return self._array(lambda q: self.unchecked.jacobian(q, name), q=q)

    @cached_property
    def singular_joints(self) -> list[str]:
        """The joints that can move without moving any inertia."""
        return singular_joints(self.mass_matrix(sample_positions(self.robot, 8)), self.joint_names)

    def require_invertible(self) -> None:
        """Raise SingularError, with the joints and the ways out, unless M has an inverse."""
        if self.singular_joints:
            raise SingularError(singular_message(self.singular_joints))

    def _states(self, **given: ArrayLike) -> list[Array]:
        size = len(self.joint_names)
        states = []
        for name, values in given.items():
            state = as_numbers(values, name)
            if state.ndim not in (1, 2) or state.shape[-1] != size:
                raise InputError(
                    f"{name} must have shape ({size},) or (N, {size}), not {state.shape}. "
                    f"The joints are: {', '.join(self.joint_names)}."
                )
            if not all_finite(state):
                raise InputError(f"{name} holds a value that is not finite.")
            states.append(state)
        if len({state.shape for state in states}) > 1:
            shapes = ", ".join(f"{n} {x.shape}" for n, x in zip(given, states, strict=True))
            raise InputError(f"The states must have the same shape, not {shapes}.")
        return states

    def _array(self, function: Callable[..., Any], **given: ArrayLike) -> Array:
        # Pinocchio's bindings misread arrays with unusual strides.
        states = [np.ascontiguousarray(state) for state in self._states(**given)]
        if states[0].ndim == 1:
            result: Array = function(*states)
            return result
        example = function(*(np.zeros(state.shape[1]) for state in states))
        result = np.empty((len(states[0]), *np.shape(example)))
        for row, sample in enumerate(zip(*states, strict=True)):
            result[row] = function(*sample)
        return result
