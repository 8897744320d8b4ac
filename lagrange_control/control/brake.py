"""The stop: a friction brake that needs no knowledge of rotors or load."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.backwards import BackwardsCheck
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning
from lagrange_control.trajectory.envelope import Envelope

_SHARE = 0.5  # of the effort limit
_RATE_TIMES_LAG, _FASTEST = 0.3, 60.0  # the damping rate in 1/s, which rings from 0.37/lag on
_ROLL_OFF = 0.25  # of 1/k: a low-pass that keeps the damper off the gears' resonance
_FASTEST_GROWTH = 40.0  # 1/s
_SOFTEST = 0.02
_FORGET_TIME = 0.5  # s in which a joint that does not slow may be damped e times more than rang
_STILL = 0.02  # rad/s
_REST_TIME, _RELAX_TIME = 0.2, 0.15  # s
_CREEP = 0.003  # rad: a joint that follows its relaxing spring so far carries a load


class BrakeGains:
    """What the brake takes from the settings: limits and timing, but no gain and no payload."""

    def __init__(self, envelope: Envelope, tuning: Tuning) -> None:
        settings, self.envelope = tuning.settings, envelope
        self.dynamics, self.lightest = envelope.model.unchecked, envelope.lightest_inertia
        self.bound = _SHARE * scales.strength(tuning)
        self.heaviest = scales.heaviest_rotor(tuning)
        self.radian = envelope.radian
        delay = max(tuning.longest_delay or 0.0, 1 / tuning.rate)
        self.lag = delay + 0.5 / tuning.rate + settings.velocity_filter
        self.rolls_off = tuning.is_hardware
        slew = settings.torque_rate_limit.resolve(tuning.names, np.inf)
        self.rate = min(_RATE_TIMES_LAG / self.lag, _FASTEST, float((slew / self.bound).min()))


class Brake:
    """τ = −k (M + J) v − z, within a bound. The spring z has stiffness k²(M + J)/3, and slips.

    J is the inertia that the model lacks. It starts at zero, grows while a joint does not slow,
    and falls when the joint rings. The spring lets go when the joint first comes to rest, so that
    nothing is pulled back. At rest it relaxes, unless the joint follows: a wall does not, and a
    load does.
    """

    def __init__(self, t: float, q: Array, v: Array, softening: float) -> None:
        zero = np.zeros(len(q))
        self.backwards = BackwardsCheck(t, v)
        self._softening = softening
        self._started, self._q, self._entry = t, q, v
        self._spring, self._extra, self._ceiling = zero, zero, np.full(len(q), np.inf)
        self._v, self._speed = zero, abs(v)  # each smoothed
        self._is_arriving = abs(v) > 2 * _STILL
        self._rest_at, self._rest_since = q, np.full(len(q), t)

    def skip_to(self, q: Array) -> None:
        """The reading has jumped to q, and the arm has not."""
        self._rest_at, self._q = self._rest_at + q - self._q, q

    def calm(self, joint: int, cut: float, gains: BrakeGains) -> None:
        """The joint rings. Damp all less, since any may be the cause, and first what has grown."""
        if self._extra[joint] < gains.lightest[joint]:
            self._softening = max(self._softening / cut, _SOFTEST)
        self._extra, self._spring = self._extra / cut, self._spring / cut
        self._ceiling[joint] = self._extra[joint] + self._softening * gains.lightest[joint]

    def torque(
        self, gains: BrakeGains, t: float, dt: float, q: Array, v: Array, noise: Array, g: Array
    ) -> Array:
        """Gravity `g`, plus the brake. `noise` is the velocity's standard deviation."""
        softening, released = math.sqrt(self._softening), self.backwards.released
        rate = softening * gains.rate
        bound = gains.bound + abs(g - gains.dynamics.gravity(q))  # a payload may not be there
        inertia = softening * gains.dynamics.mass_matrix(q) + np.diag(self._extra)
        roll_off = _ROLL_OFF / rate if gains.rolls_off or softening < 1 else 0.0
        self._v = self._v + (v - self._v) * (dt / (roll_off + dt) if roll_off else 1.0)
        step, self._q = np.where(released, 0.0, q - self._q), q
        damping = rate * inertia.dot(np.where(released, 0.0, self._v))
        # All joints are cut alike. Cutting one alone would throw the light ones about.
        share = 1 / max(1.0, float((abs(damping) / bound).max()))
        damping *= share
        still = _STILL * gains.radian + 4 * noise
        spring = self._spring + share * rate * rate / 3 * inertia.dot(step)
        spring = self._relaxed(spring, gains, t, dt, self._v, still)
        self._spring = np.clip(spring, -bound - np.minimum(damping, 0), bound - damping.clip(0))
        brake = np.where(released, 0.0, -damping - self._spring)
        if t - self._started > 1.5 * gains.lag + roll_off:
            may_grow = (abs(self._v) > still) & (abs(brake) < 0.95 * bound) & ~released
            self._grow(gains, rate, dt, may_grow)
        self.backwards.update(gains.dynamics, gains.lag + roll_off, t, q, v, brake, gains.radian)
        return np.where(self.backwards.unpowered, 0.0, g + brake)

    def _grow(self, gains: BrakeGains, rate: float, dt: float, may_grow: np.ndarray) -> None:
        speed = abs(self._v)
        self._speed = self._speed + (speed - self._speed) * -math.expm1(-rate * dt)
        # A steady speed means a heavy rotor. A rising one means a load, which the spring takes.
        growth = np.where(speed > 1.15 * self._speed, rate / 4, min(1.5 * rate, _FASTEST_GROWTH))
        growth *= may_grow & (speed > 0.85 * self._speed)
        grown = self._extra + (self._extra + self._softening * gains.lightest) * np.expm1(
            growth * dt
        )
        self._ceiling = self._ceiling * np.where(growth > 0, math.exp(dt / _FORGET_TIME), 1.0)
        self._extra = np.minimum(grown, np.minimum(self._ceiling, gains.heaviest))

    def _relaxed(
        self, spring: Array, gains: BrakeGains, t: float, dt: float, v: Array, still: Array
    ) -> Array:
        arrived = self._is_arriving & (v * self._entry <= 0)
        is_driven = abs(v) > 1.1 * abs(self._entry) + still  # by a load, which must be held
        self._is_arriving &= ~arrived & ~is_driven
        moved = abs(self._q - self._rest_at) / (_CREEP * gains.radian)
        restless = (abs(v) > still) & (moved > 3) | (t - self._rest_since < _REST_TIME) & (
            moved > 1
        )
        self._rest_at = np.where(restless, self._q, self._rest_at)
        self._rest_since = np.where(restless, t, self._rest_since)
        relaxes = (t - self._rest_since > _REST_TIME) & (moved < 1)
        kept = np.where(relaxes, math.exp(-dt / _RELAX_TIME), 1.0)
        self._extra = self._extra * kept
        return np.where(arrived, 0.0, spring * kept)
