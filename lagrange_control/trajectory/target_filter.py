"""From the targets of a stream, which come late, noisy and unevenly, to a motion."""

import math
from collections import deque

import numpy as np

from lagrange_control.arrays import Array, any_true

LONGEST_PERIOD = 0.35  # s: targets that are further apart are separate moves
_MEMORY = 0.04  # s, of the filter
_RECENT = 0.1  # s of targets, whose span bounds the motion
_BURST = 0.25  # of the period: targets that come closer together count as one
_JITTER_MARGIN = 2.5  # mean deviations of the period
_SLACK, _SLACK_TIME = 2e-3, 0.01  # rad and s: the motion may pass the span by the lesser of these
_NOISE = 0.02  # rad: a larger residual is a jump, unless acceleration explains it


class TargetFilter:
    """A fading-memory filter (α-β-γ) for position, velocity and acceleration.

    The motion runs one period, and a margin for jitter, behind the targets. So it interpolates, and
    never extrapolates. When the next target is overdue, it rests at the newest.
    """

    def __init__(self, scale: Array, acceleration: Array) -> None:
        self._noise, self._acceleration = _NOISE * scale, acceleration
        self._slack = _SLACK * scale
        self.target = self._slope = 0 * scale
        self.period = self._jitter = self._delay = 0.0
        self._time, self._spanned, self._count = -math.inf, -math.inf, 0
        self._state = np.zeros((3, len(scale)))
        self._before = 0.0, self._state, self.target, self._slope  # a burst is redone from here
        self._recent: deque[tuple[float, Array]] = deque()
        self.span = self.target, self.target

    def add(self, t: float, target: Array, velocity: Array | None, lead: float = 0.0) -> None:
        """Take a target that came at time t, and is due `lead` later."""
        dt = t - self._time
        if velocity is None and dt < math.inf and target.tolist() == self.target.tolist():
            return  # a repeat: the source is slower than the stream, or has stopped
        if dt > LONGEST_PERIOD:
            self.period = self._jitter = 0.0
            self._time, self._slope, self._count = t, 0 * target, 0
            self._recent.clear()
        elif dt <= _BURST * self.period + 1e-9:
            if self.period:
                self._update(target, velocity)
        else:
            self._measure_period(dt)
            self._count += 1
            self._time, self._before = t, (dt, self._state, self.target, self._slope)
            self._update(target, velocity)
        if not self.period:
            self._state = np.array(
                [target, 0 * target if velocity is None else velocity, 0 * target]
            )
        self.target, recent = target, self._recent
        self._delay = max(self.period + _JITTER_MARGIN * self._jitter, lead)
        if recent and recent[-1][0] == self._time:
            recent.pop()
        recent.append((self._time, target))
        while len(recent) > 3 and recent[1][0] < t - _RECENT:
            recent.popleft()
        # A fast stream is sampled, so that it costs no more than a slow one.
        if self.period and t - self._spanned < _RECENT / 8 and len(recent) > 8:
            self.span = np.minimum(self.span[0], target), np.maximum(self.span[1], target)
        else:
            rows = range(len(recent) - 1, -1, -1 - len(recent) // 8)
            some, self._spanned = np.array([recent[i][1] for i in rows]), t
            self.span = some.min(axis=0), some.max(axis=0)

    def _measure_period(self, dt: float) -> None:
        if not self.period:
            self.period = dt
            return
        # One stall must not make the stream lag from then on, but a slower rate must be adopted.
        residual = min(dt - self.period, 2 * self.period + 4 * self._jitter)
        share = max(0.05, min(dt / 0.2, 0.3))
        self.period += share * residual
        self._jitter += share * (abs(residual) - self._jitter)

    def _update(self, target: Array, velocity: Array | None) -> None:
        dt, state, last_target, last_slope = self._before
        step = max(dt, self.period)  # an early target says little about the velocity
        theta = math.exp(-step / max(_MEMORY, 4 * self._jitter))
        alpha = 1 - theta**3
        beta, gamma = 1.5 * (1 - theta) ** 2 * (1 + theta) / step, (1 - theta) ** 3 / step**2
        if (n := self._count) * (1 - theta) < 2:  # too few for a parabola: fit a line to them all
            alpha = max(alpha, 2 * (2 * n + 1) / ((n + 1) * (n + 2)))
            beta, gamma = max(beta if n > 3 else 0.0, 6 / ((n + 1) * (n + 2) * step)), 0.0
        state = transition(dt).dot(state)
        residual, slope = target - state[0], (target - last_target) / step
        if velocity is None:
            state += np.array([[alpha], [beta], [gamma]]) * residual
        else:
            state[0] += alpha * residual
            state[2] += (1 - theta) * (velocity - state[1]) / step
            state[1] = velocity
        bound = self._noise + self._acceleration * step**2 + abs(last_slope) * 3 * self._jitter
        if any_true(jumped := abs(residual) > bound):
            if velocity is None:  # only what the last two steps agree on is a velocity
                velocity = np.median([slope, last_slope, 0 * slope], axis=0)
            state = np.where(jumped, [target, velocity, 0 * target], state)
        self._state, self._slope = state, slope

    def at(self, t: float) -> Array | None:
        """Position, velocity and acceleration as three rows, or None if it rests at the target."""
        late = t - self._time - self._delay
        if not self.period or late > 0.5 * self.period + 1e-9:
            return None
        state: Array = transition(late).dot(self._state)
        inside = np.minimum(np.maximum(state[0], self.span[0]), self.span[1])
        if not any_true(inside != state[0]):
            return state
        slack = np.minimum(self._slack, _SLACK_TIME * abs(state[1]))
        if any_true(beyond := abs(state[0] - inside) > slack):
            state *= ~beyond
            state[0] += beyond * inside
        return state


def transition(t: float) -> Array:
    """Takes the rows q, v and a forward by a time t, at constant acceleration."""
    return np.array([[1.0, t, t * t / 2], [0.0, 1.0, t], [0.0, 0.0, 1.0]])
