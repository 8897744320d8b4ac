"""The stop: a friction brake that needs no knowledge of rotors or load."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.backwards import ReversedJointCheck
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning
from lagrange_control.trajectory.envelope import Envelope

_SHARE = 0.5  # of the effort limit
_RATE_TIMES_LAG, _FASTEST = 0.3, 60.0  # the damping rate in 1/s, which rings from 0.37/lag on
_ROLL_OFF = 0.25  # of 1/k: a low-pass that keeps the damper off the gears' resonance
_FASTEST_GROWTH = 40.0  # 1/s
_SOFTEST = 0.02
_STEADY_TIME = 0.08  # s in one direction: longer than any swing of a ringing joint
_GROW_AFTER = 0.3  # s in one direction: longer than the swing of a loop that is very late
_REVERSAL_SPEED = 0.25  # rad/s: a slower joint is not checked for being reversed
_FORGET_TIME = 0.5  # s in which a joint that does not slow may be damped e times more than rang
_STILL = 0.02  # rad/s
_REST_TIME, _RELAX_TIME = 0.2, 0.15  # s
_CREEP = 0.003  # rad: an arm that follows its relaxing springs so far carries a load
_DISTURBED = 0.05  # rad: after so much more, it may rest on something else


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
        self.slew = settings.torque_rate_limit.resolve(tuning.names, np.inf)
        lag = 1.5 * self.lag if self.rolls_off else self.lag
        self.rate = min(_RATE_TIMES_LAG / lag, _FASTEST)


class Brake:
    """τ = −k (M + J) v − z, within a bound. The spring z has stiffness k²(M + J)/3, and slips.

    J is the inertia that the model lacks. It starts at zero, grows while a joint does not slow,
    and falls when a joint rings. A joint's spring lets go when it first comes to rest, so that
    nothing is pulled back. Once the arm is at rest the springs relax, until it follows them: a
    wall does not make it follow, and a load does.
    """

    def __init__(self, t: float, q: Array, v: Array, softening: float) -> None:
        zero = np.zeros(len(q))
        self.backwards = ReversedJointCheck(t, v)
        self._softening = softening
        self._started, self._q, self._entry = t, q, v
        self._springs = np.zeros((len(q), len(q)))  # a column for each joint's own travel
        self._extra, self._ceiling = zero, np.full(len(q), np.inf)
        self._v, self._speed = zero, abs(v)  # each smoothed
        self._is_arriving = abs(v) > 2 * _STILL
        self._heading, self._turned = zero, np.full(len(q), -np.inf)
        self._rest_at, self._rest_since, self._is_loaded = q, t, False

    def skip_to(self, q: Array) -> None:
        """The reading has jumped to q, and the arm has not."""
        self._rest_at, self._q = self._rest_at + q - self._q, q

    def soften(self, t: float, cut: float, gains: BrakeGains) -> None:
        """A joint rings. Damp all less, since any may be the cause."""
        self._softening = max(self._softening / cut, _SOFTEST)
        self._extra, self._springs = self._extra / cut, self._springs / cut
        self._ceiling = self._extra + self._softening * gains.lightest
        self._turned = np.full(len(self._extra), t)

    def torque(
        self, gains: BrakeGains, t: float, dt: float, q: Array, v: Array, noise: Array, g: Array
    ) -> Array:
        """Gravity `g`, plus the brake. `noise` is the velocity's standard deviation."""
        softening, acts = math.sqrt(self._softening), ~self.backwards.released
        rate, still = softening * gains.rate, _STILL * gains.radian + 4 * noise
        bound = gains.bound + abs(g - gains.dynamics.gravity(q))  # a payload may not be there
        inertia = softening * gains.dynamics.mass_matrix(q) + np.diag(self._extra)
        roll_off = _ROLL_OFF / rate if gains.rolls_off or softening < 1 else 0.0
        self._v = self._v + (v - self._v) * (dt / (roll_off + dt) if roll_off else 1.0)
        step, self._q = (q - self._q) * acts, q

        damping = rate * inertia.dot(self._v * acts)
        # Scale all joints alike: limiting one alone would accelerate the light ones.
        share = 1 / max(1.0, float((abs(damping) / bound).max()))
        # Stopping at rate k takes a torque rate of k² M v, which must stay within its limit.
        reach = 1 / math.sqrt(max(1.0, float((rate * abs(damping) / gains.slew).max())))
        share = min(share, reach)
        damping *= share
        slips = (damping + self._springs.sum(axis=1)) * np.sign(step) > 0.99 * bound
        self._springs += share * reach * rate * rate / 3 * inertia * (step * ~slips)
        self._release_springs(still)
        self._relax(t, dt, gains.radian)
        brake = scales.clamp(-damping - self._springs.sum(axis=1), bound) * acts

        is_steady, is_saturated = self._is_steady(t, v, still), abs(brake) >= 0.95 * bound
        if t - self._started > 1.5 * gains.lag + roll_off:
            may_grow = (
                (t - self._turned > _GROW_AFTER) & acts & (abs(self._v) > still) & ~is_saturated
            )
            self._grow(gains, rate, dt, may_grow)
        is_fast = is_steady & (abs(v) > _REVERSAL_SPEED * gains.radian)
        lag = gains.lag + roll_off
        self.backwards.update(gains.dynamics, lag, t, q, v, brake, is_fast, is_saturated)
        return np.where(self.backwards.unpowered, 0.0, g + brake)

    def _is_steady(self, t: float, v: Array, still: Array) -> np.ndarray:
        """A joint that rings never slows for long, and its accelerations mean nothing."""
        heading = np.where(abs(v) > still, np.sign(v), self._heading)
        self._turned = np.where(heading * self._heading < 0, t, self._turned)
        self._heading = heading
        is_steady: np.ndarray = t - self._turned > _STEADY_TIME
        return is_steady

    def _grow(self, gains: BrakeGains, rate: float, dt: float, may_grow: np.ndarray) -> None:
        speed = abs(self._v)
        self._speed = self._speed + (speed - self._speed) * -math.expm1(-rate * dt)
        # A steady speed means a heavy rotor. A rising one means a load, which the spring takes.
        growth = np.where(speed > 1.15 * self._speed, rate / 4, min(1.5 * rate, _FASTEST_GROWTH))
        growth *= may_grow & (speed > 0.85 * self._speed)
        seed = self._extra + self._softening * gains.lightest
        self._ceiling = self._ceiling * np.where(growth > 0, math.exp(dt / _FORGET_TIME), 1.0)
        most = np.minimum(self._ceiling, gains.heaviest)
        self._extra = np.minimum(self._extra + seed * np.expm1(growth * dt), most)

    def _release_springs(self, still: Array) -> None:
        arrived = self._is_arriving & (self._v * self._entry <= 0)
        is_driven = abs(self._v) > 1.1 * abs(self._entry) + still  # by a load, which must be held
        self._is_arriving &= ~arrived & ~is_driven
        self._springs *= ~arrived

    def _relax(self, t: float, dt: float, radian: Array) -> None:
        moved = float((abs(self._q - self._rest_at) / radian).max())
        is_due = t - self._rest_since > _REST_TIME
        if moved > (_DISTURBED if self._is_loaded or is_due else _CREEP):
            self._rest_at, self._rest_since, self._is_loaded = self._q, t, False
        elif is_due and moved > _CREEP:
            self._is_loaded = True
        elif is_due and not self._is_loaded:
            kept = math.exp(-dt / _RELAX_TIME)
            self._springs, self._extra = self._springs * kept, self._extra * kept
