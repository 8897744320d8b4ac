"""Model: M(q) a + C(q, v) v + g(q) + friction(v) = τ, in numbers."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, all_finite, as_vector
from lagrange_control.description.mechanism import mechanism
from lagrange_control.description.robot import Robot, require_robot
from lagrange_control.dynamics import stepping
from lagrange_control.dynamics.pinocchio_backend import Derivatives, PinocchioBackend
from lagrange_control.dynamics.sampling import sample_positions, singular_joints, singular_message
from lagrange_control.dynamics.states import apply, require_finite, shaped
from lagrange_control.errors import InputError, SingularError
from lagrange_control.settings.robot import SourceSettings

_LONGEST_STEP = 0.3  # rad or m: Newton's method would leap from where gravity's torque peaks


class Model:
    """The dynamics of a robot, in SI units and the order of `joint_names`.

    Every method takes one state of shape (n,) or a batch of shape (N, n), and returns a result
    that no later call changes. Threads may share a model.

    The backend "compiled" builds the robot's generated C on first use. It spreads large batches
    over `threads` threads: by default, one for each core that the process may use.
    """

    def __init__(
        self, robot: Robot, *, backend: str = "pinocchio", threads: int | None = None
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise InputError(f"threads must be a whole number from 1, or None, not {threads!r}.")
        self.robot = require_robot(robot, "Model")
        self.backend = SourceSettings().updated({"backend": backend}).backend
        self.joint_names = robot.joint_names
        self.mechanism = mechanism(robot)
        self._threads = threads
        # The same methods for one state, without checks: for loops that have checked already.
        self.unchecked: PinocchioBackend
        if self.backend == "compiled":
            from lagrange_control.dynamics.compiled.backend import CompiledBackend

            self.unchecked = CompiledBackend(self.mechanism, robot.gravity, threads)
        else:
            self.unchecked = PinocchioBackend(self.mechanism, robot.gravity)
        checked: Callable[..., Callable[..., Array]] = self._checked
        self._mass_matrix = checked("mass_matrix", "q")
        self._coriolis_matrix = checked("coriolis_matrix", "q", "v")
        self._gravity = checked("gravity", "q")
        self._inverse_dynamics = checked("inverse_dynamics", "q", "v", "a")
        self._forward_dynamics = checked("forward_dynamics", "q", "v", "tau")
        self._kinetic_energy = checked("kinetic_energy", "q", "v")
        self._potential_energy = checked("potential_energy", "q")
        self._regressor = checked("regressor", "q", "v", "a")

    def with_robot(self, robot: Robot) -> "Model":
        """A model of a variant of this robot, on the same backend.

        Other inertias, payloads, rotors, friction or limits need no compiler run.
        """
        if robot == self.robot:
            return self
        return Model(robot, backend=self.backend, threads=self._threads)

    def mass_matrix(self, q: ArrayLike) -> Array:
        """M(q), rotor inertia included."""
        return self._mass_matrix(q)

    def coriolis_matrix(self, q: ArrayLike, v: ArrayLike) -> Array:
        """C(q, v) in the Christoffel form, for which Ṁ − 2C is skew."""
        return self._coriolis_matrix(q, v)

    def gravity(self, q: ArrayLike) -> Array:
        """g(q) = ∂V/∂q: the torque that holds the arm still, against its weight and springs."""
        return self._gravity(q)

    def friction(self, v: ArrayLike, *, load: ArrayLike | None = None) -> Array:
        """Viscous and Coulomb friction, plus any torque offset. Coulomb's is zero at rest.

        `load` is the rigid-body torque, as from `inverse_dynamics`. With it, each joint's Coulomb
        friction grows by load_friction × |load|.
        """
        states = self._finite(v=v) if load is None else self._finite(v=v, load=load)
        return self.mechanism.drives.losses(states[0], None if load is None else states[1])

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """M a + C v + g, without friction."""
        return self._inverse_dynamics(q, v, a)

    def forward_dynamics(self, q: ArrayLike, v: ArrayLike, tau: ArrayLike) -> Array:
        """The acceleration M⁻¹(τ − C v − g), without friction."""
        self.require_invertible()
        return self._forward_dynamics(q, v, tau)

    def inverse_dynamics_derivatives(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Derivatives:
        """∂τ/∂q, ∂τ/∂v and ∂τ/∂a = M of `inverse_dynamics`. Entry [i, j] is ∂τᵢ/∂xⱼ.

        The backend "compiled" builds them at the first call, which takes seconds if not cached.
        """
        return self._inverse_dynamics_derivatives(q, v, a)

    def forward_dynamics_derivatives(
        self, q: ArrayLike, v: ArrayLike, tau: ArrayLike
    ) -> Derivatives:
        """∂a/∂q, ∂a/∂v and ∂a/∂τ = M⁻¹ of `forward_dynamics`. Entry [i, j] is ∂aᵢ/∂xⱼ.

        The backend "compiled" builds them at the first call, which takes seconds if not cached.
        """
        return self._forward_dynamics_derivatives(q, v, tau)

    def linearize(
        self, q: ArrayLike, v: ArrayLike | None = None, *, tau: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """A and B of δẋ = A δx + B δτ about one state x = (q, v), with damping.

        B has a column for each joint that has a motor. `v` is zero unless given, and `tau`, with
        an entry for every joint, is the torque that would give no acceleration.
        """
        size, drives, motors = len(self.joint_names), self.mechanism.drives, self.robot.actuated
        q, v = as_vector(q, size, "q"), as_vector(np.zeros(size) if v is None else v, size, "v")
        if tau is None:
            load = self.inverse_dynamics(q, v, np.zeros(size))
            tau = load + self.friction(v, load=load)
        load = drives.load_under(v, as_vector(tau, size, "tau") * motors)
        by_q, by_v, by_load = self.forward_dynamics_derivatives(q, v, load)
        by_tau = by_load / drives.effort_per_load(v, load)  # Coulomb friction has no slope in v
        A = np.block([[0 * by_q, np.eye(size)], [by_q, by_v - by_tau @ drives.damping_matrix]])
        return A, np.vstack([0 * by_tau, by_tau])[:, motors]

    def equilibrium(self, near: ArrayLike) -> Array:
        """`near`, with the passive joints moved to where they need no torque, stably or not."""
        start, passive = as_vector(near, len(self.joint_names), "near"), ~self.robot.actuated
        q, rest = start.copy(), np.zeros(len(start))
        for _ in range(50):
            by_q, _, M = self.unchecked.inverse_dynamics_derivatives(q, rest, rest)
            torque = (self.unchecked.gravity(q) + self.mechanism.drives.torque_offset)[passive]
            if (abs(torque) <= 1e-10 * M.diagonal()[passive]).all():
                return q
            step = np.linalg.lstsq(by_q[np.ix_(passive, passive)], -torque, rcond=None)[0]
            q[passive] += step / max(1.0, abs(step).max() / _LONGEST_STEP)
        names = ", ".join(self.robot.passive_joints)
        raise InputError(
            f"Near {start.round(3).tolist()}, gravity leaves {names} no place to rest."
        )

    def rollout(
        self,
        q: ArrayLike,
        v: ArrayLike,
        duration: float | None = None,
        *,
        step: float = 1e-3,
        tau: ArrayLike | None = None,
        integrator: str | None = None,
    ) -> stepping.Rollout:
        """(times, positions, velocities) from (q, v), in equal steps of at most `step` seconds.

        Without `tau` the robot is let go with no friction, so T + V stays constant.

        `tau` is K torques, as (K, n) or (N, K, n), and then friction acts too. Each is held for
        duration / K, or else for one step, and the result has the K + 1 states between them. One
        start serves many sequences. The `integrator` is "rk4" or, at a third of the cost,
        semi-implicit "euler". By default it is "rk4", unless the damping is too stiff for that.

        A passive joint gets no torque. There are no joint limits or effort limits: Plant has both.
        """
        self.require_invertible()
        q, v = self._finite(q=q, v=v)
        drives, step = self.mechanism.drives, stepping.checked_times(0.0, step)[1]
        if tau is None:
            if duration is None or integrator not in (None, "rk4"):
                raise InputError(
                    "Without `tau`, a rollout needs a duration, and integrates by rk4."
                )
            duration = stepping.checked_times(duration, step)[0]
            plan, torques = stepping.free_plan(drives, q, duration, step)
        else:
            torques = stepping.torque_sequences(tau, q)
            torques = torques * self.robot.actuated if self.robot.passive_joints else torques
            count = torques.shape[-2]
            duration = count * step if duration is None else duration
            duration = stepping.checked_times(duration, step)[0]
            plan = stepping.held_plan(drives, self._decay, duration / count, step, integrator)
        return stepping.rollout(self.unchecked.step_paths, plan, q, v, torques, duration)

    def kinetic_energy(self, q: ArrayLike, v: ArrayLike) -> Array:
        """T = ½ vᵀ M v."""
        return self._kinetic_energy(q, v)

    def potential_energy(self, q: ArrayLike) -> Array:
        """V = −Σ mᵢ gᵀpᵢ + Σ ½ kⱼ (qⱼ − restⱼ)², with pᵢ in the root link's frame."""
        return self._potential_energy(q)

    def regressor(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """Y, with Y @ inertial_parameters() = inverse dynamics without rotors and springs."""
        return self._regressor(q, v, a)

    def inertial_parameters(self) -> Array:
        """For each moving link: m, m·c, then Ixx, Ixy, Iyy, Ixz, Iyz, Izz about its origin."""
        return np.concatenate([body.inertial.parameters() for body in self.mechanism.bodies])

    def pose(self, q: ArrayLike, link: str) -> Array:
        """The 4 × 4 pose of a link in the root link's frame."""
        return self._of_link(self.unchecked.pose, q, link)

    def jacobian(self, q: ArrayLike, link: str) -> Array:
        """The 6 × n Jacobian at a link's origin, in the root link's axes, linear rows first."""
        return self._of_link(self.unchecked.jacobian, q, link)

    @cached_property
    def singular_joints(self) -> list[str]:
        """The joints that can move without moving any inertia."""
        return singular_joints(self.mass_matrix(sample_positions(self.robot, 8)), self.joint_names)

    def require_invertible(self) -> None:
        """Raise SingularError, naming the joints and the remedies, unless M has an inverse."""
        if self.singular_joints:
            raise SingularError(singular_message(self.singular_joints, self.robot))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or another process, builds its own backend."""
        return partial(Model, backend=self.backend, threads=self._threads), (self.robot,)

    @cached_property
    def _decay(self) -> float:
        """The fastest decay that damping causes, in 1/s."""
        inverses = np.linalg.inv(self.mass_matrix(sample_positions(self.robot, 64)))
        return float(abs(np.linalg.eigvals(inverses @ self.mechanism.drives.damping_matrix)).max())

    @cached_property
    def _inverse_dynamics_derivatives(self) -> Callable[..., Derivatives]:
        return self._checked("inverse_dynamics_derivatives", "q", "v", "a")

    @cached_property
    def _forward_dynamics_derivatives(self) -> Callable[..., Derivatives]:
        self.require_invertible()
        return self._checked("forward_dynamics_derivatives", "q", "v", "tau")

    def _of_link(self, method: Callable[..., Array], q: ArrayLike, link: str) -> Array:
        function = partial(method, link=self.robot.link(link).name)
        return np.asarray(apply(function, shaped(self.joint_names, {"q": q})))

    def _finite(self, **given: ArrayLike) -> list[Array]:
        states = shaped(self.joint_names, given)
        require_finite(states)
        return list(states.values())

    def _checked(self, name: str, *arguments: str) -> Callable[..., Any]:
        """The backend's method for one state or a batch, which raises on a wrong shape or value."""
        backend, joints, inverts = self.unchecked, self.joint_names, name.startswith("forward")

        def checked(*values: ArrayLike) -> Any:
            states = shaped(joints, dict(zip(arguments, values, strict=True)))
            if states["q"].ndim == 1:
                result, finite = apply(getattr(backend, name), states), False
            else:
                result, finite = backend.batch(name, states)
            parts = result if isinstance(result, tuple) else [result]
            if inverts and not (finite or all(map(all_finite, parts))):
                raise SingularError(
                    "The acceleration is not finite: M is singular at this position, or v or tau "
                    "is too large."
                )
            return result

        return backend.with_fast_path(name, checked)
