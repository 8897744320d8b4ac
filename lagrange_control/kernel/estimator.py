"""From the samples that a driver sends to a state that a law can trust.

The last state predicts each sample, and one gate judges the innovation: the reading minus that
prediction. The gate is as wide as the sensor's noise and steps, and as what the arm may have done.
"""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.scales import PLAY
from lagrange_control.kernel.signals import TINY, Flag, Mask, Scalar, Stateful, beyond, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_FARTHEST, _FASTEST = 1e6, 1e3  # rad and rad/s: beyond these, a reading is no measurement
_COARSEST = 0.007, 0.05  # rad and rad/s: one step of the coarsest encoders and buses
_ROUNDING = 1e-9
_FIRST_SAMPLES, _MEMORY = 8, 128  # before the noise is known, and over which it is averaged
_SIGMAS = 10  # of one reading's noise: the difference of two, and an uncertain estimate
_FIRST_GATE = 0.1  # rad, until the noise is known
_LEAST_GATE = 5e-4, 0.06  # rad and rad/s: feedback on less moves no arm at 0.1 rad/s
_MOST_ACCELERATION = 40.0  # rad/s²: more must show in the velocity, or in the next sample
_MOST_DRIFT = 0.05  # rad: what that may add up to while samples are dropped
_STAMP_ERROR = 0.002  # s, beyond one period
_IRREGULAR = 2.5  # the factor by which a period may differ from the usual one
_SMALL_SLIP = 0.02  # rad: a lasting offset below this is faded in, and one above it stops the arm
_PATIENCE = 0.02  # s, and three samples: so long, a driver may repeat a reading or send a stray one
_STRAY_MEMORY = 5.0  # s
_ESTIMATE_TIME = 0.002  # s: smooths the encoder's steps, and adds 7° of lag at 60 rad/s
_WINDOW = 0.05  # s, over which a velocity must add up to the change in position
_SCALE_ERROR, _DRIVER_LAG = 0.3, 0.01  # and s: many drivers filter their velocities
_TRUSTED_AFTER = 1.0  # s of agreement while moving
_STICKING = 0.12  # rad/s, from which friction stops a light rotor within a sample
_AT_STOP = 0.01  # rad from a limit, where a joint does halt at once


class Noise(Stateful):
    """One reading's standard deviation and step, from the readings themselves."""

    change: Array
    sigma: Array
    finest: Array  # the smallest change so far
    whiteness: Array  # white noise turns round in two samples of three, and never repeats
    repeats: Array  # in a row

    def __init__(self, coarsest: Array) -> None:
        super().__init__(len(coarsest))
        self._coarsest, self.finest = coarsest, np.full(len(coarsest), np.inf)

    @property
    def step(self) -> Array:
        """The resolution, or zero until the reading has changed."""
        return np.where(self.finest <= self._coarsest, self.finest, 0.0)

    @property
    def has_vanished(self) -> Mask:
        """Whether the reading was noisy, and has been the same to the last bit since."""
        was_noisy = (self.whiteness > 0.4) & (self.sigma > 2.2 * self.step)  # and not just toggling
        return was_noisy & (self.repeats >= 12)

    def record(self, change: Array, count: Scalar) -> None:
        """Take in the change to the `count`th reading."""
        bend = abs(change - self.change)
        for size in (abs(change), bend):
            self.finest = np.where(size > _ROUNDING, np.minimum(self.finest, size), self.finest)
        # For white noise, 30% of the bends are below σ. Stray samples do not move that quantile,
        # and it rises too slowly to take an instability for noise.
        pace = np.maximum(1 / count, 1 / _MEMORY)
        factor = np.where(bend > self.sigma, 1 + 0.3 * pace, 1 - 0.7 * pace)
        mean = self.sigma + (bend * (count > 2) / 2 - self.sigma) / np.maximum(count - 2, 1)
        tracked = factor * (self.sigma + 1e-5 * self._coarsest * (bend > self.sigma))
        self.sigma = np.where(count <= _FIRST_SAMPLES, mean, tracked)
        is_same = change == 0
        score = 1.0 * (change * self.change < 0) - 3 * np.minimum(self.repeats, _MEMORY / 4)
        pace = np.minimum(pace, 3 / _MEMORY)  # a few samples may look white by chance
        whiteness = np.maximum(self.whiteness + (score - self.whiteness) * pace, 0.0)
        self.whiteness = np.where(is_same, self.whiteness, whiteness)
        self.change, self.repeats = change, (self.repeats + 1) * is_same


class Velocity(Stateful):
    """The driver's velocity while it agrees with the positions, and otherwise an estimate.

    A sudden change must show in the position at once, and ∫v must follow the position.
    """

    reading: Array
    last: Array  # the one in use, before `velocity_filter`
    is_estimated: Mask
    is_distrusted: Mask
    rejections: Array  # in a row
    surplus: Array  # of the travel over ∫v, within the window
    pace: Array  # the mean velocity that the positions show in it
    agreed_for: Array

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(len(tuning.names))
        self._radian, self._smoothing = tuning.radian, float(tuning.settings.velocity_filter)
        self.noise = Noise(_COARSEST[1] * self._radian)

    def restart(self, v: Array) -> None:
        """Forget the past."""
        self.reading = self.last = self.pace = v
        self.surplus = self.rejections = 0 * v

    def record(self, given: Array, count: Scalar) -> None:
        """Learn the noise from the `count`th reading."""
        reading = np.where(abs(given) <= _FASTEST, given, self.reading)
        self.noise.record(reading - self.reading, count)
        self.reading = reading

    def choose(self, dt: Scalar, step: Array, blur: Array, before: Array, given: Array) -> Array:
        """The velocity, `dt` after `before`. The position's `step` is off by up to `blur`."""
        lag = np.maximum(self._smoothing, _ESTIMATE_TIME)
        estimate = (before * lag + step) / (lag + dt)
        gate = _SIGMAS * self.noise.sigma + 2 * self.noise.step + _LEAST_GATE[1] * self._radian
        # Under a constant acceleration, the mean velocity changes by half of what the last does.
        change, shown = given - self.last, 1.5 * (step / (dt + _ROUNDING) - self.last)
        is_shown = abs(change - shown) <= abs(shown) + gate + blur / (dt + _ROUNDING)
        is_sound = (abs(given) <= _FASTEST) & is_shown
        self.rejections = (self.rejections + 1) * (~is_sound & ~np.isnan(given))
        is_wrong = (self.rejections > 6) & (self.rejections * dt > _PATIENCE)
        self.is_distrusted = self.is_distrusted | is_wrong
        self.is_estimated = ~is_sound | self.is_distrusted
        self.last = np.where(self.is_estimated, estimate, given)
        filtered = low_pass(before, self.last, dt, self._smoothing)
        chosen: Array = np.where(self.is_estimated, estimate, filtered)
        return chosen

    def compare(self, dt: Scalar, step: Array, blur: Array, given: Array, jitter: Scalar) -> Mask:
        """The joints whose velocity does not add up to their motion."""
        is_judged = ~self.is_estimated | (self.is_distrusted & (abs(given) <= _FASTEST))
        surplus = np.where(is_judged, step - beyond(given, self.noise.step) * dt, 0.0)
        kept = _WINDOW / (_WINDOW + dt)
        self.surplus = kept * (self.surplus + surplus)
        self.pace = kept * (self.pace + step / _WINDOW)
        # The two sensors may sit on either side of a gear.
        floor = PLAY * self._radian + blur + _WINDOW * (self.noise.sigma + self.noise.step)
        late = (_DRIVER_LAG + dt / 2) * abs(self.last - self.pace) + jitter * abs(self.pace)
        is_apart = abs(self.surplus) > floor + late + _SCALE_ERROR * _WINDOW * abs(self.pace)
        is_moving = _WINDOW * abs(self.pace) > 2 * floor
        self.agreed_for = (self.agreed_for + is_moving * dt) * (self.is_distrusted & ~is_apart)
        self.is_distrusted = self.is_distrusted & (self.agreed_for < _TRUSTED_AFTER)
        return is_apart


class Estimator(Stateful):
    """Holds the last trusted state: `q` and `v` at time `t`.

    A sample outside the gate is dropped, until later ones explain it. If they return to the
    prediction, it was a stray. If they keep its offset, the encoder has slipped. If the offset
    grows, the arm was hit, and the samples are true.
    """

    t: Scalar
    q: Array
    v: Array
    count: Scalar  # of good samples
    dropped: Scalar
    is_good: Flag  # the last sample
    has_jumped: Flag  # its position is no motion of the arm
    slipped_by: Array  # in the last sample
    slip: Array  # all jumps of the readings, which are kept out of `q`
    is_frozen: Mask  # such a joint keeps its position and has no velocity, so it gets no feedback
    heard: Scalar  # when the last sample came, good or not
    period: Scalar  # the usual one
    jitter: Scalar  # how far the recent ones were from that
    reading: Array  # the last good one, as it came
    step: Array  # the last change of q
    slack: Array  # what the last sample adds to the gate: a hard acceleration goes on
    stale_for: Array  # how long a moving joint's reading has repeated
    suspect: Array  # the innovation of the last sample, if it was dropped
    suspects: Scalar  # in a row
    strays: Scalar  # recently

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(len(tuning.names))
        envelope = tuning.envelope
        self._tuning, self._radian, self._fastest = tuning, tuning.radian, envelope.fastest
        self._lower, self._upper = envelope.lower, envelope.upper
        self._turn, self._timeout = math.tau * envelope.turning, tuning.state_timeout
        self.noise, self.velocity = Noise(_COARSEST[0] * self._radian), Velocity(tuning)

    @property
    def velocity_noise(self) -> Array:
        """How far `v` may be from the truth."""
        measured = 4 * self.velocity.noise.sigma + self.velocity.noise.step
        estimated = (4 * self.noise.sigma + self.noise.step) / (self.period + _ESTIMATE_TIME)
        return np.where(self.velocity.is_estimated, estimated, measured)

    @property
    def is_clear_of_stops(self) -> Mask:
        """The joints that are not at a position limit."""
        nearest = np.minimum(abs(self.q - self._lower), abs(self._upper - self.q))
        return nearest > _AT_STOP * self._radian

    @property
    def silent_for(self) -> Array:
        """How long each position has repeated."""
        time: Array = self.noise.repeats * self.period
        return time

    @property
    def is_blind(self) -> Mask:
        """The joints whose readings repeat to the last bit: stuck, or with a dead encoder."""
        return (self.noise.repeats > 0) & (self.velocity.noise.repeats > 0)

    def accept_readings(self, when: Scalar) -> None:
        """Clear any slip and frozen joint. A user who engages has looked at the arm."""
        self.q, self.slip = self.q + when * self.slip, self.slip * ~when
        self.is_frozen = self.is_frozen & ~when

    def take(self, t: Scalar, reading: Array, given: Array) -> None:
        """Judge a sample, and keep it if it `is_good`. A velocity of NaN is estimated."""
        self.is_good, self.has_jumped, self.slipped_by = np.False_, np.False_, 0 * self.q
        is_sane = (abs(reading) <= _FARTHEST).all()
        is_after_gap = (self.count == 0) | (t - self.heard > self._timeout)
        branch(is_sane & is_after_gap, lambda: self._restart(t, reading, given))
        branch(is_sane & ~is_after_gap, lambda: self._judge(t, reading, given))
        self.heard = np.where(is_sane, t, self.heard)
        self.dropped = self.dropped + ~self.is_good

    def _restart(self, t: Scalar, reading: Array, given: Array) -> None:
        """Take a sample that nothing predicts."""
        q, gap, slack = reading - self.slip, t - self.t, _FIRST_GATE * self._radian
        # A driver may wrap an angle to ±π although the joint's range goes beyond.
        lower, upper = self._lower - slack, self._upper + slack
        turned = q + self._turn * (1.0 * (q < lower) - 1.0 * (q > upper))
        placed = np.where((lower <= turned) & (turned <= upper), turned, q)
        # After a gap in which it could have made half a turn, only the driver knows where it is.
        is_near = (self.count > 0) & (slack + self._fastest * gap < math.pi)
        q = np.where(is_near, self.q + self._unwrapped(q - self.q), placed)
        is_too_far = (self.count > 0) & (abs(q - self.q) > slack + self._fastest / 3 * gap).any()
        self.slipped_by = is_too_far * (q - self.q)
        self.slip = self.slip + self.slipped_by
        is_usable = (abs(given) <= self._fastest) & ~self.velocity.is_distrusted & ~self.is_frozen
        self.t, self.q, self.v = t, q - self.slipped_by, np.where(is_usable, given, 0.0)
        self.reading, self.step, self.stale_for, self.suspects = reading, 0 * q, 0 * q, 0.0
        self.velocity.restart(self.v)
        self.is_good, self.has_jumped, self.count = np.True_, np.True_, self.count + 1

    def _judge(self, t: Scalar, reading: Array, given: Array) -> None:
        dt, period = t - self.t, t - self.heard
        is_stale = self._is_stale(dt, reading, given)
        has_thawed = self.is_frozen & (reading != self.reading)
        innovation = self._unwrapped(reading - self.slip - self.q - self.v * dt) * ~is_stale
        # A driver that was held up gives an old state a new time. The arm's travel shows its age.
        is_late = (self.count > 1) & (period > _IRREGULAR * self.period)
        if not self._tuning.takes_torque:  # or else the motors have stopped at our last command
            is_late = is_late & (abs(given - self.v).sum() < abs(self.v).sum() / 4)
        age = is_late * np.clip(-innovation.dot(self.v) / (self.v.dot(self.v) + TINY), 0.0, period)
        innovation = (innovation + age * self.v) * (has_thawed | ~self.is_frozen)

        gate = self._gate(dt, period, given, innovation)
        is_inside = ((abs(innovation) <= gate) | has_thawed).all()
        earlier = self.suspect / gate
        growth = (
            (self.suspects > 0) * earlier.dot(innovation / gate) / (earlier.dot(earlier) + TINY)
        )
        is_lasting = (growth > 0.5) & (growth < 1.5)
        is_blow = (growth >= 1.5) & (abs(innovation) <= self._fastest * dt).all()
        is_true = ~is_lasting & (is_inside | is_blow)
        is_small = (abs(innovation) <= _SMALL_SLIP * self._radian).all()
        is_overdue = is_lasting & (self.suspects >= 2)
        is_shift = is_overdue & is_small
        is_slip = is_overdue & ~is_small & (self.suspects >= 4) & (dt > 1.25 * _PATIENCE)
        # If the first sample came from a publisher of zeros, the true one must still get in.
        is_first = ~is_true & (self.count < _FIRST_SAMPLES) & (self.reading == 0).all()

        was_stray = is_true & ~is_blow & (self.suspects > 0)
        self.strays = low_pass(self.strays, 0.0, period, _STRAY_MEMORY) + was_stray
        self.dropped = self.dropped - is_shift * self.suspects
        self.is_good = is_true | is_shift | is_slip | is_first
        self.has_jumped = self.is_good & (~is_true | has_thawed.any())
        self.suspect = innovation
        self.suspects = ~self.is_good * (1 + is_lasting * self.suspects)
        self.slipped_by, self.slip = (
            (is_slip | is_first) * innovation,
            self.slip + is_slip * innovation,
        )

        def accept() -> None:
            self.slack = 2 * abs(innovation) * ~self.has_jumped
            self.slack = self.slack + _MOST_ACCELERATION * age * age / 2 * self._radian
            self.is_frozen = self.is_frozen & ~has_thawed
            self.stale_for = (self.stale_for + dt) * is_stale
            self.count = self.count + 1
            self.noise.record(self._unwrapped(reading - self.reading), self.count)
            self.velocity.record(given, self.count)
            self._advance(dt, self.v * dt + innovation * ~is_slip, given, is_stale)
            self._keep_pace(period)
            self.t, self.reading = t, reading

        branch(self.is_good, accept)

    def _gate(self, dt: Scalar, period: Scalar, given: Array, innovation: Array) -> Array:
        sensor = _SIGMAS * self.noise.sigma + 2 * self.noise.step + _LEAST_GATE[0] * self._radian
        sensor = np.where(self.count < _FIRST_SAMPLES, _FIRST_GATE * self._radian, sensor)
        timing = abs(self.v) * (np.maximum(period, self.period) + _STAMP_ERROR)
        drift = np.minimum(_MOST_ACCELERATION * dt * dt / 2, _MOST_DRIFT) * self._radian
        gained = np.where(abs(given) <= _FASTEST, (given - self.v) * dt, 0.0)
        gate: Array = sensor + self.slack + timing + drift
        widened: Array = gate + np.maximum(gained * np.sign(innovation), 0.0)
        return widened

    def _is_stale(self, dt: Scalar, reading: Array, given: Array) -> Mask:
        """The joints whose reading repeats, although they were too fast to stop within a sample."""
        # Friction stops a joint from half of the hardest acceleration's speed, but no less.
        stopping = _MOST_ACCELERATION / 2 * np.maximum(dt, 0.0025) * self._radian
        was_fast = (abs(self.v) > stopping) & (abs(self.step) > stopping * self.period)
        was_fast = was_fast & (abs(self.step) > 3 * self.noise.step) & self.is_clear_of_stops
        # It has stuck if its new velocity is mere noise or, from a low speed, fades in a filter.
        is_slow = abs(self.v) < _STICKING * self._radian + self.noise.step / (dt + _ROUNDING)
        fades = is_slow & (abs(given) < 0.9 * abs(self.v))
        has_stuck = (given != 0) & (fades | (abs(given) < 5 * self.velocity.noise.sigma))
        has_stuck = has_stuck & (self.stale_for < 1.5 * self.period)
        return (reading == self.reading) & (was_fast | (self.stale_for > 0)) & ~has_stuck

    def _advance(self, dt: Scalar, step: Array, given: Array, is_stale: Mask) -> None:
        """Move the state on by a good sample's `step`. A stale joint coasts."""
        noise, velocity = self.noise, self.velocity
        self.q = self.q + step
        step = np.where(self.has_jumped, self.v * dt, step)
        given = np.where(is_stale, math.nan, given)
        blur = _SIGMAS / 2 * noise.sigma + noise.step
        blur = np.where(self.count <= _FIRST_SAMPLES, _FIRST_GATE * self._radian, blur)
        # While a driver catches up, its stamps say nothing of the time between its readings.
        is_early = dt < self.period / _IRREGULAR
        shown = np.where(is_early, self.v * dt, step)
        v = velocity.choose(dt, shown, blur + is_early * self._radian, self.v, given)
        self.dropped = self.dropped + ((velocity.rejections > 0) & ~velocity.is_distrusted).any()

        largest_step = np.minimum(noise.finest, _COARSEST[0] * self._radian)
        is_apart = velocity.compare(dt, step, blur + 2 * largest_step, given, self.jitter)
        is_apart = is_apart & self.is_clear_of_stops & ~velocity.is_distrusted
        is_silent = noise.repeats >= 3
        velocity.is_distrusted = velocity.is_distrusted | (is_apart & ~is_silent)
        is_overdue = self.stale_for > np.maximum(_PATIENCE, 3.5 * self.period)
        has_vanished = noise.has_vanished | (velocity.noise.has_vanished & (abs(given) > 0))
        self.is_frozen = self.is_frozen | is_overdue | (is_silent & (is_apart | has_vanished))
        self.v, self.step = v * ~self.is_frozen, step * ~self.is_frozen
        self.stale_for = self.stale_for * ~self.is_frozen

    def _keep_pace(self, period: Scalar) -> None:
        share = (period > 0) / np.minimum(self.count - 1, _MEMORY / 2)
        off = abs(period - self.period) * (self.count > 2)
        self.jitter = np.maximum(self.jitter * (1 - 2 / _MEMORY), off * (period > 0))
        self.period = self.period + (period - self.period) * share

    def _unwrapped(self, angles: Array) -> Array:
        """The short way round."""
        short: Array = angles - self._tuning.turns(angles)
        return short
