"""The stop: a friction brake that needs no knowledge of rotors or load."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales, signals
from lagrange_control.kernel.limits import NO_LIMIT, SOFTEST, at_motors
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.scales import IMPACT_TIME, PLAY, STILL
from lagrange_control.kernel.signals import TINY, Flag, Mask, Scalar, beyond, clamp, low_pass
from lagrange_control.kernel.tuning import UNMEASURED_DELAY, Tuning
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.trajectory.envelope import Envelope

_SHARE = 0.5  # of the effort limit
_RATE_TIMES_LAG, _FASTEST = 0.3, 60.0  # the damping rate in 1/s, which rings from 0.37/lag on
_ROLL_OFF = 0.25  # of 1/k: a low-pass that keeps the damper off the gears' resonance
_FASTEST_GROWTH = 40.0  # 1/s
_GROW_AFTER = 0.3  # s in one direction: longer than the swing of a loop that is very late
_FORGET_TIME = 0.5  # s in which a joint that does not slow may be damped e times more than rang
_RELAX_TIME = 0.15  # s
_DISTURBED = 0.05  # rad: after so much more, it may rest on something else


class HeldTorque(signals.Stateful):
    """The torque beyond gravity that held the arm, with which a stop starts.

    It may have carried a load, or pressed on a wall. To tell which, it relaxes once the arm is at
    rest. An arm with a load goes on yielding, and so gets all of it back. A wall lets the arm go
    only so far, and then the rest relaxes in the same way.
    """

    torque: Array
    share: Scalar  # of it that acts
    anchor: Array  # where the arm rested when it last began to relax
    is_anchored: Flag
    is_relaxing: Flag
    is_tried: Flag  # it has relaxed at least once
    still_at: Array
    still_for: Scalar

    def __init__(self, radian: Array) -> None:
        super().__init__(len(radian))
        self._radian, self.share = radian, 1.0
        self.needed = signals.Smoothed(len(radian), IMPACT_TIME)  # beyond the model

    def start(self, q: Array, is_at_rest: Scalar) -> None:
        """A stop begins."""
        self.torque, self.share, self.anchor, self.still_at = self.needed.value, 1.0, q, q
        self.is_anchored, self.is_relaxing, self.still_for = is_at_rest, np.False_, 0.0
        self.is_tried = np.False_

    def update(self, q: Array, dt: Scalar, spring: Array) -> Scalar:
        """Go on by a cycle. Say whether this takes the brake's `spring` over."""
        has_moved = (abs(q - self.still_at) > 1.5 * PLAY * self._radian).any()
        self.still_at = np.where(has_moved, q, self.still_at)
        self.still_for = (self.still_for + dt) * ~has_moved
        is_disturbed = (abs(q - self.anchor) > _DISTURBED * self._radian).any()
        self.is_anchored = self.is_anchored & ~is_disturbed
        total, before = self.share * self.torque + spring, self.torque * self._radian**2
        needs_it_all = total.dot(before) > 0.85 * self.torque.dot(before)
        is_loaded = self.is_anchored & self.is_tried & needs_it_all
        self.is_relaxing = self.is_relaxing & self.is_anchored
        begins = (self.still_for > IMPACT_TIME) & ~self.is_relaxing & ~is_loaded
        self.torque = np.where(begins, total, self.torque)
        self.anchor = np.where(begins, q, self.anchor)
        self.is_anchored, self.is_tried = self.is_anchored | begins, self.is_tried | begins

        relaxed = self.share * np.exp(-dt / _RELAX_TIME * self.is_relaxing)
        share = np.where(begins, 1.0, relaxed)
        yielded = (self.anchor - q) * np.sign(self.torque) / (PLAY * self._radian)
        weights = abs(self.torque) * self._radian
        least = yielded.max() - 1  # an arm that yields twice its play gets all of it back
        # If it pushes the arm away, the load has gone.
        most = 6 + yielded.dot(weights) / (weights.sum() + TINY)
        is_caught = self.is_relaxing & (share < least)
        self.is_relaxing = begins | (self.is_relaxing & ~is_caught)
        self.still_for = self.still_for * ~is_caught
        kept = np.clip(np.clip(share, least, most), 0.0, 1.0)
        self.share = np.where(self.is_anchored, kept, share)
        return begins


class Brake(signals.Stateful):
    """τ = held − k (M + J) v − z. The spring z has stiffness k²(M + J)/3, and slips at a bound.

    It takes nothing from the law's gains, and leaves out a payload's inertia, which may not be
    there. J is the inertia that the model lacks. It starts at zero, grows while a joint does not
    slow, and falls when a joint rings. A joint's spring lets go when it first comes to
    rest, so that nothing is pulled back.
    """

    is_on: Flag
    elapsed: Scalar
    softening: Scalar
    q: Array
    v: Array  # smoothed
    speed: Array  # smoothed further
    entry: Array  # the velocity at the start
    is_arriving: Mask
    springs: Array  # a column for each joint's own travel
    extra: Array  # J
    ceiling: Array  # of J, after ringing
    reading: Array  # the last velocity
    strongest: Array  # of the recent torques
    heading: Array
    steady_for: Array  # in that direction
    is_spent: Mask  # the damper and the spring are at their bound

    def __init__(self, tuning: Tuning, bare: Envelope, passive: tuple[int, ...]) -> None:
        super().__init__(len(tuning.names))
        settings = tuning.settings
        self._dynamics, self._passive = Dynamics(bare.model), passive
        self._lightest, is_known = bare.lightest_inertia, scales.has_known_drive(tuning)
        self._heaviest = np.where(is_known, self._lightest, scales.heaviest_rotor(tuning))
        self._bound, self._radian = _SHARE * scales.strength(tuning), tuning.radian
        self._slew = settings.torque_rate_limit.resolve(tuning.names, NO_LIMIT)
        # A short measured delay says nothing of the gears, which a faster damper would shake.
        is_geared = tuning.is_hardware or bool(settings.tuned_inertia)  # also in a rehearsal
        least_delay = UNMEASURED_DELAY if is_geared else 0.0
        delay = max(settings.loop_delay or 0.0, least_delay, 1 / tuning.rate)
        self.lag = delay + 0.5 / tuning.rate + settings.velocity_filter
        self._rolls_off = np.bool_(is_geared)
        self._rate = min(_RATE_TIMES_LAG / self.lag / (1.5 if is_geared else 1), _FASTEST)
        self.held, self.softening = HeldTorque(tuning.radian), 1.0
        self.springs = np.diag(self.extra)

    def start(self, q: Array, v: Array, softening: Scalar) -> None:
        """A stop begins. Gains that have rung make it start more softly."""
        zero = np.zeros(len(q))
        self.is_on, self.elapsed, self.softening = np.True_, 0.0, softening
        self.q, self.v, self.speed, self.entry = q, zero, abs(v), v
        self.is_arriving = abs(v) > 4 * STILL * self._radian
        self.springs, self.extra, self.ceiling = 0 * self.springs, zero, zero + NO_LIMIT
        self.heading, self.steady_for = zero, zero + _GROW_AFTER
        self.held.start(q, ~self.is_arriving.any())

    def skip(self, jump: Array) -> None:
        """The readings have jumped, and the arm has not."""
        self.q = self.q + jump
        self.held.anchor, self.held.still_at = self.held.anchor + jump, self.held.still_at + jump

    def soften(self, cut: Scalar) -> None:
        """A joint rings. Damp all less, since any may be the cause."""
        self.softening = np.maximum(self.softening / cut, SOFTEST**1.5)
        self.extra, self.springs = self.extra / cut, self.springs / cut
        self.ceiling, self.steady_for = self.extra + self.softening * self._lightest, 0 * self.q

    def torque(self, cycle: Cycle, gravity: Array, noise: Array, acts: Mask, late: Scalar) -> Any:
        """What it adds to `gravity`, in cycles that come `late` by some seconds."""
        q, v, dt = cycle.q, cycle.v, cycle.dt
        softening = np.sqrt(self.softening)
        rate = softening * self._rate * np.minimum(1.25 * self.lag / (self.lag + late), 1.0)
        still = 2 * STILL * self._radian + noise
        bound = self._bound + abs(gravity - self._dynamics.gravity(q))  # a payload may not be there
        inertia = softening * self._inertia(q) + np.diag(self.extra)
        roll_off = (self._rolls_off | (rate < self._rate)) * _ROLL_OFF / rate
        self.v = low_pass(self.v, v * acts, dt, roll_off)
        step, self.q = (q - self.q) * acts, q

        damping = rate * inertia.dot(self.v * acts)
        # Stopping at rate k takes a torque rate of k² M v, which must stay within its limit.
        reach = 1 / np.sqrt(np.maximum((rate * abs(damping) / self._slew).max(), 1.0))
        # Scale all joints alike: limiting one alone would accelerate the light ones.
        share = np.minimum(1 / np.maximum((abs(damping) / bound).max(), 1.0), reach)
        damping = share * damping
        slips = (damping + self.springs.sum(axis=1)) * np.sign(step) > 0.99 * bound
        self.springs = self.springs + share * reach * rate * rate / 3 * inertia * (step * ~slips)
        self._release_springs(still)
        is_taken_over = self.held.update(q, dt, clamp(-self.springs.sum(axis=1), bound))
        self.springs = self.springs * ~is_taken_over
        brake = clamp(-damping - self.springs.sum(axis=1), bound) * acts
        self.is_spent = abs(brake) >= 0.95 * bound

        self._note_heading(v, still, dt)
        self._shrink(v, abs(brake), noise, dt)
        has_acted = self.elapsed > 1.5 * self.lag + roll_off
        is_steady = (self.steady_for > _GROW_AFTER) & (abs(self.v) > still)
        self._grow(rate, dt * has_acted, is_steady & ~self.is_spent)
        self.elapsed = self.elapsed + dt
        return brake + self.held.share * self.held.torque

    def _inertia(self, q: Array) -> Any:
        """A swinging link makes its motor feel lighter, and M would make it ring."""
        M = self._dynamics.mass_matrix(q)
        return at_motors(M, self._passive, M) if self._passive else M

    def _release_springs(self, still: Array) -> None:
        has_arrived = self.is_arriving & (self.v * self.entry <= 0)
        is_driven = abs(self.v) > 1.1 * abs(self.entry) + still  # by a load, which must be held
        self.is_arriving = self.is_arriving & ~has_arrived & ~is_driven
        self.springs = self.springs * ~has_arrived

    def _note_heading(self, v: Array, still: Array, dt: Scalar) -> None:
        """A joint that rings never slows for long, and its accelerations mean nothing."""
        heading = np.where(abs(v) > still, np.sign(v), self.heading)
        self.steady_for = (self.steady_for + dt) * (heading * self.heading >= 0)
        self.heading = heading

    def _shrink(self, v: Array, torque: Array, noise: Array, dt: Scalar) -> None:
        """What kept a joint from slowing may have been a hand, and without that J would ring."""
        self.strongest = np.maximum(torque, low_pass(self.strongest, 0.0, dt, 2 * self.lag))
        gained = abs(beyond(v - self.reading, 2 * noise + 2 * STILL * self._radian))
        self.reading = v
        most = np.minimum(self.extra, 2 * (self.strongest + TINY) * dt / (gained + TINY**2))
        self.springs = self.springs * (self._lightest + most) / (self._lightest + self.extra)
        self.extra = most

    def _grow(self, rate: Scalar, dt: Scalar, may_grow: Mask) -> None:
        speed = abs(self.v)
        self.speed = self.speed + (speed - self.speed) * -np.expm1(-rate * dt)
        # A steady speed means a heavy rotor. A rising one means a load, which the spring takes.
        quick = np.minimum(1.5 * rate, _FASTEST_GROWTH)
        grows = may_grow & (speed > 0.85 * self.speed)
        growth = grows * np.where(speed > 1.15 * self.speed, rate / 4, quick)
        self.ceiling = self.ceiling * np.where(grows, np.exp(dt / _FORGET_TIME), 1.0)
        grown = self.extra + (self.extra + self.softening * self._lightest) * np.expm1(growth * dt)
        self.extra = np.minimum(grown, np.minimum(self.ceiling, self._heaviest))
