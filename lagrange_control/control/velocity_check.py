"""Whether a driver's velocities agree with its positions, and an estimate where they do not."""

from collections import deque

import numpy as np

from lagrange_control.arrays import Array, all_true, within
from lagrange_control.control.noise import FASTEST, Noise
from lagrange_control.trajectory.envelope import Envelope

_ESTIMATE_TIME = 0.002  # s: smooths the encoder's steps, and adds 7° of lag at 60 rad/s
_LEAST_TOLERANCE = 0.06  # rad/s: feedback moves a joint no faster than its velocity is wrong
_SIGMAS = 10
_REJECTIONS, _REJECTION_TIME = 6, 0.02  # in a row, and s: more is no stray value
_EVERY, _WINDOW = 0.0095, 0.05  # s: how often, and over how long, the two are compared
_DRIFT = 1e-3  # rad over that window: a bias of 0.02 rad/s
_SCALE_ERROR = 0.3
_DRIVER_LAG = 0.01  # s: many drivers filter their velocities
_TRUSTED_AFTER = 1.0  # s of agreement while moving


class VelocityCheck:
    """A sudden change must show in the position at once, and ∫v must follow it over a window."""

    def __init__(self, envelope: Envelope, noise: Noise) -> None:
        size = len(envelope.names)
        self._envelope, self._noise = envelope, noise
        self._zero, self._floor = np.zeros(size), _DRIFT * envelope.radian
        self._tolerance, self._updates = envelope.fastest, 0
        self._distrusted, self._has_distrusted = np.zeros(size, dtype=bool), False
        self._agreed_for = np.zeros(size)
        self.estimated: np.ndarray | bool = False
        self.rejected = False
        self.restart(None)

    @property
    def notice(self) -> str:
        """What a user should know, while a joint's velocity is not used."""
        if not self._has_distrusted:
            return ""
        names = ", ".join(np.array(self._envelope.names)[self._distrusted])
        return (
            f"The velocity of {names} disagrees with its position, and is estimated instead. "
            "Check the driver's sign and unit."
        )

    def restart(self, v: Array | None) -> Array:
        """Forget the past, and give the velocity of a sample that has none before it."""
        usable = False if v is None else (abs(v) <= self._envelope.fastest) & ~self._distrusted
        self._reported = self._last = np.where(usable, 0.0 if v is None else v, 0.0)
        self._rejections, self._elapsed = self._zero, 0.0
        self._rows: list[Array] = []  # steps and velocities since the last comparison
        self._intervals: list[float] = []
        self._window: deque[tuple[Array, Array, float]] = deque()
        self._error = self._zero  # of ∫v, over the window
        return self._last

    def judge(
        self, dt: float, step: Array, before: Array, v: Array | None, smoothing: float
    ) -> Array:
        """The velocity to use, `dt` after it was `before`, given the position's `step`."""
        noise = self._noise
        if noise.updates != self._updates:
            self._updates = noise.updates
            self._tolerance = _SIGMAS * noise.velocity + _LEAST_TOLERANCE * self._envelope.radian
        if v is not None and not self._has_distrusted and within(v - self._last, self._tolerance):
            self.estimated = self.rejected = False
            self._reported, self._last, self._rejections = v, v, self._zero
            return before + (v - before) * (dt / (smoothing + dt)) if smoothing else v

        lag = max(smoothing, _ESTIMATE_TIME)
        estimate = (before * lag + step) / (lag + dt)
        if v is None:
            self.estimated, self.rejected = True, False
            self._reported, self._last = step / dt if dt else estimate, estimate
            return estimate
        possible = abs(v) <= FASTEST
        # Under a constant acceleration, the mean velocity changes by half of what the last does.
        shown, rough = self._zero, self._tolerance
        if dt:
            shown = 3 * (step / dt - self._last)
            rough = rough + (_SIGMAS / 2 * noise.position + noise.resolution) / dt
        sound = possible & (abs(v - self._last - shown / 2) <= abs(shown) / 2 + rough)
        rejected = ~sound & ~np.isnan(v) & ~self._distrusted
        self.rejected = bool(rejected.any())
        self._rejections = (self._rejections + 1) * rejected
        if self.rejected:
            self.distrust(self._rejections > max(_REJECTIONS, _REJECTION_TIME / max(dt, 1e-4)))
        used = sound & ~self._distrusted
        self.estimated, self._last = ~used, np.where(used, v, estimate)
        mean = step / dt if dt else estimate
        self._reported = np.where(used | (possible & self._distrusted), v, mean)
        share = dt / (smoothing + dt) if smoothing else 1.0
        return np.where(used, before + (self._last - before) * share, estimate)

    def compare(self, dt: float, step: Array, jitter: float) -> np.ndarray | None:
        """The joints whose velocity has not added up to their motion, if there are any.

        The samples' times may be off by `jitter`.
        """
        self._rows += step, self._reported
        self._intervals.append(dt)
        self._elapsed += dt
        if self._elapsed < _EVERY:
            return None
        elapsed, window, noise = self._elapsed, self._window, self._noise
        rows = np.array(self._rows)
        travel = rows[::2].sum(axis=0)
        window.append((travel, travel - np.dot(self._intervals, rows[1::2]), elapsed))
        self._rows, self._intervals, self._elapsed = [], [], 0.0
        self._error = self._error + window[-1][1]
        while len(window) > max(_WINDOW / elapsed, 2):
            self._error = self._error - window.popleft()[1]
        error, floor = abs(self._error), self._floor
        if not self._has_distrusted and all_true(error <= floor):
            return None
        travels, speeds = np.array([(part, part / time) for part, _, time in window]).swapaxes(0, 1)
        floor = floor + 2 * noise.largest_count + _SIGMAS * noise.position
        floor += _SIGMAS / 2 * noise.velocity * np.sqrt(_WINDOW * dt)
        lag = (_DRIVER_LAG + dt / 2) * np.ptp(speeds, axis=0)
        lag += jitter * abs(speeds).max(axis=0)
        apart = error > floor + lag + _SCALE_ERROR * abs(travels).sum(axis=0)
        if self._has_distrusted:
            moving = abs(travels.sum(axis=0)) > 5 * floor
            self._agreed_for = (self._agreed_for + moving * elapsed) * ~apart
            self._distrusted = self._distrusted & (self._agreed_for < _TRUSTED_AFTER)
            self._has_distrusted = bool(self._distrusted.any())
        apart &= ~self._distrusted
        return apart if noise.updates and apart.any() else None

    def distrust(self, joints: np.ndarray) -> None:
        """Estimate these joints' velocities, until the driver's have been right for a while."""
        self._distrusted, self._agreed_for = self._distrusted | joints, self._agreed_for * ~joints
        self._has_distrusted = bool(self._distrusted.any())
