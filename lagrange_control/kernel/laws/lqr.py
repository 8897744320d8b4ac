"""The linear-quadratic regulator, which also balances arms that lack motors."""

import math

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, SettingError
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.modes import Cause
from lagrange_control.kernel.monitor import Cycle, Monitor, Reading, Situation
from lagrange_control.kernel.tuning import Tuning

# Harder feedback does not catch a falling link any sooner. It only saturates the motors.
_FREQUENCY = 3.0  # rad/s
_EQUILIBRIUM_TOLERANCE = 0.01  # rad or m: so that 1.57 is taken for the exact equilibrium
_LINEAR_RANGE = math.pi / 2
_MOST_RATE_TIMES_LAG = 0.7  # of the fastest closed-loop pole; a pure delay is unstable at 1.57


class LinearRange(Monitor):
    """How far the arm is from the equilibrium, against the range of the linear model."""

    cause = Cause.LINEAR_RANGE
    target: Array

    def __init__(self, tuning: Tuning) -> None:
        super().__init__()
        self.target, self._tuning = np.zeros(len(tuning.names)), tuning
        self._is_continuous = 1.0 * tuning.envelope.continuous
        self._reach = np.where(tuning.envelope.turning, _LINEAR_RANGE, np.inf)

    def offset(self, q: Array) -> Array:
        """q − q*, the short way round for a continuous joint."""
        offset: Array = q - self.target - self._tuning.turns(q - self.target) * self._is_continuous
        return offset

    def check(self, now: Situation) -> Reading:
        return Reading.of(abs(self.offset(now.cycle.q)) * now.is_engaged, self._reach)


class Lqr(Law):
    """τ = g(q*) − K x, with x = (q − q*, v), about an equilibrium q*.

    K minimises Σ xᵀ Q x + uᵀ R u for the model's linearisation, sampled at the control rate. It
    holds only near q*. There is no integral, so a wrong model leaves an offset.

    Unless weights are given, u is counted by the acceleration that it gives the motors' joints,
    and Q = diag(ω⁴, (4ζ² − 2) ω²). A free mass would then get the poles of ω and ζ.
    """

    needs_every_motor = False
    follows_trajectories = False
    is_stiff = False
    gain_settings = ("lqr_position_weight", "lqr_velocity_weight", "lqr_effort_weight")
    feedforward: Array
    gain: Array

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        size, self._motors = len(tuning.names), tuning.model.robot.actuated
        self.range = LinearRange(tuning)
        self.monitors = (self.range,)
        self.feedforward, self.gain = np.zeros(size), np.zeros((size, 2 * size))
        self._given = tuning.settings.lqr_equilibrium.resolve(
            tuning.names, tuning.model.robot.values("nearest_zero")
        )
        if tuning.settings.lqr_equilibrium:
            self._design(self._given, exactly=True)

    def prepare(self, q: Array) -> None:
        if not self.tuning.settings.lqr_equilibrium:
            self._design(q)

    def inherit(self, previous: "Lqr") -> None:
        if self.tuning.settings.lqr_equilibrium:
            self._design(self._given)
        elif previous.gain.any():
            self._design(previous.range.target)

    def torque(self, cycle: Cycle) -> Array:
        x = np.concatenate([self.range.offset(cycle.q), cycle.v])
        tau: Array = self.feedforward - self.gain.dot(x)
        return tau

    def logged_cycle(self, cycle: Cycle) -> Cycle:
        error = -self.range.offset(cycle.q)
        return cycle._replace(q_d=cycle.q + error, v_d=0 * cycle.v, e=error, e_dot=-cycle.v)

    def _design(self, near: Array, *, exactly: bool = False) -> None:
        tuning, model = self.tuning, self.tuning.model
        try:
            q = model.equilibrium(near)
        except InputError as error:
            raise SettingError(f"lqr has no equilibrium. {error}") from None
        if exactly and abs(q - near).max() > _EQUILIBRIUM_TOLERANCE:
            raise SettingError(
                "lqr_equilibrium is none: a passive joint would need a torque there. "
                f"The nearest is {q.round(4).tolist()}."
            )
        weight = (model.gravity(q) + tuning.friction.offset) * self._motors
        envelope = tuning.envelope
        outside = (q < envelope.lower) | (q > envelope.upper) | (abs(weight) >= envelope.effort)
        if exactly and outside.any():
            name = tuning.names[int(outside.argmax())]
            raise SettingError(f"lqr_equilibrium is past the position or effort limit of {name}.")
        self.gain[self._motors] = self._riccati(q)
        self.range.target[:], self.feedforward[:] = q, weight

    def _riccati(self, q: Array) -> Array:
        tuning, (A, B) = self.tuning, self.tuning.model.linearize(q)
        size, inputs = B.shape
        held = expm(np.block([[A, B], [np.zeros((inputs, size + inputs))]]) / tuning.rate)
        Ad, Bd = held[:size, :size], held[:size, size:]
        Q, R = self._weights(B[len(q) :][self._motors])
        try:
            P = solve_discrete_are(Ad, Bd, Q, R)
            K: Array = np.linalg.solve(R + Bd.T @ P @ Bd, Bd.T @ P @ Ad)
            is_stable = abs(np.linalg.eigvals(Ad - Bd @ K)).max() < 1 - 1e-9
        except (np.linalg.LinAlgError, ValueError):
            is_stable = False
        if not is_stable:
            raise SettingError(
                f"The motors cannot hold the arm at {q.round(3).tolist()}: its linearisation there "
                "has a motion that they do not reach. Choose another lqr_equilibrium."
            )
        fastest = abs(np.linalg.eigvals(A - B @ K)).max()
        if fastest * (tuning.longest_delay or 0.0) > _MOST_RATE_TIMES_LAG:
            raise SettingError(
                f"lqr has a pole at {fastest:.3g} rad/s, too fast for a delay of "
                f"{tuning.longest_delay:g} s. Raise lqr_effort_weight, or lower natural_frequency."
            )
        return K

    def _weights(self, mobility: Array) -> tuple[Array, Array]:
        """Q and R. `mobility` turns the motors' torques into their joints' accelerations."""
        tuning, settings = self.tuning, self.tuning.settings
        given = [getattr(settings, name) for name in self.gain_settings]
        if any(given):
            position, velocity, effort = (x.resolve(tuning.names, 1.0) for x in given)
            return np.diag([*position, *velocity]), np.diag(effort[self._motors])
        omega = tuning.omega if settings.natural_frequency else np.minimum(tuning.omega, _FREQUENCY)
        zeta = tuning.kd / (2 * tuning.omega)
        Q = np.diag([*omega**4, *np.maximum(4 * zeta**2 - 2, 0) * omega**2])
        return Q, mobility.T @ mobility
