"""One step of M a + C v + g + friction = τ, with joint stops."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.stepping import runge_kutta
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part, branch

_AT_REST = 1e-9  # rad/s
_ROUNDING = 1e-12
_BOLD_TRIES = 3  # these correct every wrong guess at once, which is quick but can go in circles
_MOST_TRIES = 200


class Integrator(Part):
    """Runge–Kutta where the motion is smooth, and an implicit step where it is not.

    Damping can be far too stiff for an explicit method, and Coulomb friction and the stops are
    not functions of the state at all. The implicit step solves for their impulses, so that a
    joint sticks exactly, and nothing chatters or gains energy.

    It guesses what sticks and what meets a stop. If the result contradicts the guess, the state
    stays, and the next call tries a better one (Murty's principal pivoting).
    """

    q: Array
    v: Array
    acceleration: Array
    tries: float  # that have failed for this step
    slip: Array  # the guess: the direction in which each row slides, or zero
    at_lower: Array
    at_upper: Array

    def __init__(self, model: Model, friction_share: float = 1.0, stiction: float = 1.0) -> None:
        model.require_invertible()
        self.dynamics = Dynamics(model)
        drives = model.mechanism.drives.with_friction_share(friction_share)
        self._lower, self._upper = model.robot.values("lower"), model.robot.values("upper")
        self._offset, self._stiction = drives.torque_offset, float(stiction)
        # Friction acts on rows: each joint, and then each motor that turns with several.
        shared = np.count_nonzero(drives.ratios, axis=1) > 1
        own = drives.ratios[~shared]
        self._shared = tuple(map(tuple, drives.ratios[shared].tolist()))
        self._coulomb = np.append(drives.friction[~shared] @ abs(own), drives.friction[shared])
        self._viscous = np.append(drives.damping[~shared] @ own**2, drives.damping[shared])
        self._load_friction, self._is_loaded = drives.load_friction, drives.has_load_friction
        self._is_smooth = not (self._coulomb.any() or self._viscous.any() or self._is_loaded)
        self.q, self.v, self.acceleration = np.zeros((3, len(model.joint_names)))
        self.slip, self.at_lower, self.at_upper = np.zeros((3, len(self._coulomb)))
        self.tries = 0.0

    def step(self, effort: Any, external: Array, h: float) -> None:
        """Try a step under constant torques. It is taken if `tries` is zero afterwards.

        `effort` comes through the gears, whose friction grows with it, and `external` does not.
        """
        if not self._is_smooth:
            self._implicit(effort, external, h)
            return
        tau = effort + external - self._offset
        q, v = runge_kutta(self.dynamics.forward_dynamics, self.q, self.v, h, tau)
        is_beyond = ((q < self._lower) | (q > self._upper)).any()
        branch(is_beyond, lambda: self._implicit(effort, external, h), lambda: self._take(q, v))

    def _take(self, q: Array, v: Array) -> None:
        self.q, self.v, self.tries = q, v, 0.0

    def _rows(self) -> Array:
        return np.vstack([np.eye(len(self.q)), *self._shared])

    def _padded(self, of_joints: Any) -> Any:
        return np.concatenate([of_joints, np.zeros(len(self._shared))])

    def _implicit(self, effort: Array, external: Array, h: float) -> None:
        """(M + θ h D) Δv = h (τ − C v − g − D v) + impulses, with M, C and g at the midpoint."""
        q, v, rows, identity = self.q, self.v, self._rows(), np.eye(len(self.q))
        halfway, tau = q + h / 2 * v, effort + external - self._offset
        M, friction = self.dynamics.mass_matrix(halfway), self._coulomb
        if not self._is_smooth:
            D = (rows.T * self._viscous) @ rows
            # θ = ½ is second-order, and rings if the damping is stiff. θ = 1 does neither.
            stiffness = h * solve_positive(M, identity).diagonal() * D.diagonal()
            theta = np.sqrt((3 + stiffness + stiffness**2) / (6 + stiffness + stiffness**2))
            M, tau = M + h * (theta[:, None] * D * theta), tau - D @ v
        if self._is_loaded:
            load = self._load(tau - external, external)
            friction = friction + self._padded(self._load_friction * abs(load))
        bias = self.dynamics.inverse_dynamics(halfway, v + h / 2 * self.acceleration, 0 * v)
        mobility = solve_positive(M, identity)
        free = v + mobility @ (h * (tau - bias))

        least, most = self._guess(h * friction)
        v_next, is_wrong = branch(
            (most > least).any(),
            lambda: self._with_impulses(free, mobility, least, most),
            lambda: (free, np.False_),
        )
        q_next = q + h / 2 * (v + v_next)
        # Stopping one joint can throw another against its stop.
        below = (self._padded(q_next < self._lower) > self.at_lower) & ~is_wrong
        above = (self._padded(q_next > self._upper) > self.at_upper) & ~is_wrong
        self.at_lower, self.at_upper = self.at_lower + below, self.at_upper + above

        def retry() -> None:
            self.tries = self.tries + 1

        def take() -> None:
            self.acceleration = (v_next - v) / h
            self._take(np.clip(q_next, self._lower, self._upper), v_next)

        branch((is_wrong | (below | above).any()) & (self.tries < _MOST_TRIES), retry, take)

    def _load(self, driving: Array, external: Array) -> Array:
        """Each gear's load: what friction leaves while it slides, or else inverse dynamics."""
        v, rows = self.v, self._rows()
        left = driving - (self._coulomb * np.sign(rows @ v)) @ rows
        sliding = left / (1 + self._load_friction * np.sign(v) * np.sign(left))
        stuck = abs(v) < _AT_REST
        held = self.dynamics.inverse_dynamics(self.q, v, self.acceleration * ~stuck) - external
        return np.where(stuck, held, sliding)

    def _guess(self, friction: Array) -> tuple[Array, Array]:
        """Guess at first that all goes on as it is. Give the bounds on each row's impulse."""
        speed, is_first = self._rows() @ self.v, self.tries == 0
        stuck = abs(speed) < _AT_REST
        self.slip = np.where(is_first, np.sign(speed) * ~stuck, self.slip)
        self.at_lower = np.where(is_first, self._padded(self.q <= self._lower), self.at_lower)
        self.at_upper = np.where(is_first, self._padded(self.q >= self._upper), self.at_upper)
        grip = friction * np.where(stuck, self._stiction, 1.0)
        least = np.where(self.at_upper > 0, -np.inf, -grip)
        return least, np.where(self.at_lower > 0, np.inf, grip)

    def _with_impulses(self, free: Array, mobility: Array, least: Array, most: Array) -> Any:
        """The velocity, and whether the guess was wrong, in which case it is corrected.

        A sliding row's impulse is at its bound. A held row gets the impulse that leaves it at rest.
        """
        rows, size, acts = self._rows(), len(free), most > least
        bound = np.where(self.slip > 0, least, most)
        held = acts & ((self.slip == 0) | ~np.isfinite(bound))
        impulse, response = np.where(held, 0.0, bound), rows @ mobility @ rows.T
        # Shared motors make more rows than joints. A trace of give decides how they share a load.
        give = _ROUNDING * response.diagonal() * (np.arange(len(rows)) >= size)
        among_held = held[:, None] * response * held + np.diag(np.where(held, give, 1.0))
        impulse = impulse - solve_positive(among_held, held * (rows @ free + response @ impulse))
        v = free + mobility @ (np.clip(impulse, least, most) @ rows)

        breaks_away = held & ((impulse < least) | (impulse > most))
        turns_back = acts & ~held & (self.slip * (rows @ free + response @ impulse) < -_ROUNDING)
        wrong = breaks_away | turns_back
        changes = wrong & ((self.tries < _BOLD_TRIES) | (np.arange(len(rows)) == np.argmax(wrong)))
        corrected = np.where(impulse < least, 1.0, -1.0) * held
        self.slip = np.where(changes, corrected, self.slip * ~held)
        return np.where((held & ~breaks_away)[:size], 0.0, v), wrong.any()
