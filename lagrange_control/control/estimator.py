"""From the samples that a driver sends to a state that a law can trust."""

import numpy as np

from lagrange_control.arrays import Array, all_true, any_true, within
from lagrange_control.control.noise import Noise
from lagrange_control.control.pace import Pace
from lagrange_control.control.position_check import FARTHEST, PositionCheck, Verdict
from lagrange_control.control.velocity_check import VelocityCheck
from lagrange_control.trajectory.envelope import Envelope

_FROZEN_AFTER, _FROZEN_SAMPLES = 0.02, 3  # s, and samples: a driver may repeat a reading
_MOVING = 0.05  # rad/s: a faster joint cannot come to an exact standstill within one sample
_SHORT_PERIOD = 0.0025  # s: in a longer one, friction can stop a faster joint
_DRIFT = 0.005  # rad that an acceleration may add while the driver is held up
_TINY = 1e-12  # (rad/s)², against a division by zero at rest
_AT_STOP = 0.01  # rad from a limit, where a joint does halt at once
_AT_REST_SIGMAS = 5
_STICKING_SAMPLES = 2  # the first may still show the joint rebound


class Estimator:
    """Holds the last trusted state: `q` and `v` at time `t`.

    A joint in `frozen` keeps its last position and has no velocity, so it gets no feedback.
    """

    def __init__(self, envelope: Envelope) -> None:
        size = len(envelope.names)
        self._names, self._moving = envelope.names, _MOVING * envelope.radian
        self._stops = np.array([envelope.lower, envelope.upper])
        self._stop_margin = _AT_STOP * envelope.radian
        self.noise = Noise(envelope)
        self.positions = PositionCheck(envelope, self.noise)
        self.velocities = VelocityCheck(envelope, self.noise)
        self.q: Array | None = None
        self.v, self.t = np.zeros(size), 0.0
        self.dropped = 0
        self.frozen = np.zeros(size, dtype=bool)
        self.has_frozen = False
        self.slip: Array | None = None  # a jump of the readings, which is kept out of `q`
        self.still: Array | None = None  # for how many samples each position has been the same
        self._reading = self._zero = np.zeros(size)  # q as it came, before unwrapping
        self._step = self._zero  # the last change of position
        self._dt = 0.0  # and how long it took
        self._repeats = 0
        self._pace, self._drift = Pace(), _DRIFT * envelope.radian

    @property
    def motion(self) -> Array:
        """`v` where it is clearly no noise. A reference from noise would set off friction."""
        return np.where(abs(self.v) > self._moving / 4 + 4 * self.noise.velocity, self.v, 0.0)

    def take(self, t: float, q: Array, v: Array | None, smoothing: float, gap: bool) -> Verdict:
        """Judge a sample, and keep it unless it is dropped. After a `gap` it may be far away."""
        if self.q is None or gap:
            self._pace.skip_to(t)
            return self._restart(t, q, v)
        span = self._pace.uncertainty(t)
        if span and all_true(abs(q - self._reading) <= 2 * span * abs(self.v) + self._drift):
            return self._take_unchecked(t, q, v, smoothing)
        dt, reading, changed = t - self.t, q, q != self._reading
        if self.has_frozen and (unfrozen := self.frozen & changed & np.isfinite(q)).any():
            self.frozen = self.frozen & ~unfrozen
            self.has_frozen = bool(self.frozen.any())
            return self._restart(t, q, v)  # it has moved on meanwhile
        if all_true(changed):
            self.still, self._repeats = None, 0
        elif self._is_repeat(dt, ~changed, v):
            return Verdict.DROPPED
        if self.slip is not None:
            q = q - self.slip
        verdict, q = self.positions.judge(t, dt, q, self.q, self.v, v)
        if verdict is Verdict.DROPPED:
            # If the first sample came from a publisher of zeros, the true one must still get in.
            if self.noise.updates or self._reading.any() or not within(q, FARTHEST):
                self.dropped += 1
                return verdict
            self.positions.describe_jump(q - self.q)
            verdict = Verdict.SLIPPED
        if verdict is Verdict.SLIPPED and self.noise.updates:  # keep the predicted position
            q = self._slipped(q, self.q + self.v * dt)
        step = q - self.q
        if verdict is not Verdict.GOOD:  # an offset, and no motion
            self.dropped -= self.positions.wrongly_dropped
            step = self.v * dt
        v = self.velocities.judge(dt, step, self.v, v, smoothing)
        self.dropped += self.velocities.rejected
        if (apart := self.velocities.compare(dt, step, self._pace.jitter)) is not None:
            apart &= self._is_clear_of_stops()
            stuck = apart & (self.still is not None and self.still >= _FROZEN_SAMPLES)
            self._freeze(stuck)
            self.velocities.distrust(apart & ~stuck)
        if self.has_frozen:
            v = np.where(self.frozen, 0.0, v)
        self._reading = reading
        self.noise.record(dt, q, v, self.velocities.estimated)
        self.q, self.v, self.t, self._step, self._dt = q, v, t, step, dt
        return verdict

    def _take_unchecked(self, t: float, q: Array, v: Array | None, smoothing: float) -> Verdict:
        """Keep a sample whose time is uncertain, and start the checks again from it."""
        assert self.q is not None
        dt, last, before = t - self.t, self.q, self.v
        share = dt / (smoothing + dt) if smoothing else 1.0
        if (verdict := self._restart(t, q, v)) is not Verdict.RESTARTED:
            return verdict
        # The restart has zeroed each velocity that it could not use. The last one is nearer.
        self.v = np.where(self.frozen, 0.0, before + (self.v == v) * share * (self.v - before))
        # The arm's travel shows how old the state is. Left that old, it would kick the feedback.
        mean = (before + self.v) / 2
        elapsed = float((self.q - last) @ mean / (mean @ mean + _TINY))
        self.q = self.q + min(max(dt - elapsed, 0.0), dt) * self.v
        return Verdict.GOOD

    def _restart(self, t: float, q: Array, v: Array | None) -> Verdict:
        gap, verdict = t - self.t, Verdict.RESTARTED
        placed = self.positions.place(t, q if self.slip is None else q - self.slip, self.q, gap)
        if placed is None:
            self.dropped += 1
            return Verdict.DROPPED
        if self.q is not None and not self.positions.could_reach(placed - self.q, gap):
            placed, verdict = self._slipped(placed, self.q), Verdict.SLIPPED
        self.v = np.where(self.frozen, 0.0, self.velocities.restart(v))
        self._reading = q
        self.q, self.t, self._step, self._dt, self.still = placed, t, self._zero, 0.0, None
        return verdict

    def _slipped(self, q: Array, track: Array) -> Array:
        self.slip = q - track if self.slip is None else self.slip + q - track
        return track

    def accept_readings(self) -> None:
        """Clear any slip and frozen joint. A user who engages has looked at the arm."""
        if self.q is not None and self.slip is not None:
            self.q = self.q + self.slip
        self.slip, self.frozen, self.has_frozen = None, self._zero > 0, False

    def _is_repeat(self, dt: float, same: np.ndarray, v: Array | None) -> bool:
        """Whether a moving joint's reading is an old one. One that stays so is frozen."""
        self.still = same * (1.0 if self.still is None else self.still + 1)
        speed = abs(self.v)
        halted = same & (speed > self._moving * max(1.0, self._dt / _SHORT_PERIOD))
        if any_true(halted):
            last = abs(self._step)
            halted &= (last > 0.8 * speed * self._dt) & (last > 3 * self.noise.resolution)
            halted &= self._is_clear_of_stops()
            # A new velocity of mere noise: it has stuck. A driver's filter would fall more slowly.
            if v is not None and self._repeats < _STICKING_SAMPLES:
                halted &= ~((v != 0) & (abs(v) < _AT_REST_SIGMAS * self.noise.velocity))
            if halted.any():
                self._repeats += 1
                if dt < _FROZEN_AFTER or self._repeats < _FROZEN_SAMPLES:
                    return True
                self._freeze(halted)
        self._repeats = 0
        if any_true(due := self.still == self.noise.SILENT_SAMPLES):
            self._freeze(due & self.noise.has_stopped_varying())
        return False

    def _is_clear_of_stops(self) -> np.ndarray:
        assert self.q is not None
        return np.asarray((abs(self._stops - self.q) > self._stop_margin).all(axis=0))

    def _freeze(self, joints: np.ndarray) -> None:
        self.frozen = self.frozen | joints
        self.has_frozen, self.v = bool(self.frozen.any()), np.where(joints, 0.0, self.v)

    def frozen_cause(self) -> str:
        """The message for the joints in `frozen`."""
        names = ", ".join(np.array(self._names)[self.frozen])
        which = "every joint" if self.frozen.all() and len(self.frozen) > 1 else names
        return f"The state of {which} is frozen: its reading repeats. Check the driver's link."
