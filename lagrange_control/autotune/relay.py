"""A relay experiment: a first estimate for a joint that may be far heavier than its model."""

import math

import numpy as np
from scipy.optimize import nnls

from lagrange_control.arrays import Array

_BAND, _LEAD = 0.03, 0.15  # rad and s: the push reverses where q + lead × v leaves the band
_STUCK_GROWTH, _SLOW_GROWTH = 6.0, 2.0  # 1/s
_STILL, _SLOW, _FAST = 0.02, 0.12, 0.3  # rad/s
_HALF_PERIOD = 0.3  # s: a longer swing needs more torque
# At each reversal. Swings at several torques tell Coulomb friction from viscous friction, and
# longer ones tell inertia from delay.
_EASING = 0.96
_SWINGS, _SHORTEST, _LONGEST = 5, 1.2, 6.0  # and the least and most seconds of rocking
_WINDOW = 0.06  # s
_DELAYS = np.arange(0.0, 0.031, 0.003)


class Relay:
    """A push that grows from almost nothing until the joint rocks to and fro."""

    def __init__(self, q: float, least: float, most: float, unit: float, noise: float) -> None:
        self._centre, self.size, self._most, self._unit = q, least, most, unit
        self._still = _STILL + 3 * noise / unit
        self._direction, self._swings = 1.0, 0
        self._since_flip = self.rocked_for = 0.0
        self.is_stuck = self.is_backwards = False

    @property
    def is_done(self) -> bool:
        """Whether the joint has rocked for long enough."""
        return self.rocked_for > (_SHORTEST if self._swings >= _SWINGS else _LONGEST)

    def torque(self, q: float, v: float, others: float, dt: float) -> float:
        """The push, beyond what holds the joint. `others` is the fastest held joint's speed."""
        ahead, speed = (self._direction * x / self._unit for x in (q - self._centre, v))
        self._since_flip += dt
        self.rocked_for += dt * bool(self._swings)
        # A light wrist without friction can swing several times as fast as the joint that rocks.
        others_are_fast = others > _FAST and speed > self._still
        is_losing = ahead + _LEAD * speed < -2 * _BAND  # to an error in gravity, or a wrong sign
        if ahead + _LEAD * speed > _BAND or speed > _FAST or others_are_fast:
            self.size *= _EASING
            self._direction, self._since_flip = -self._direction, 0.0
            self._swings += 1
        elif is_losing if self._swings else speed < self._still:
            self.size *= math.exp(_STUCK_GROWTH * dt)
        elif max(speed, others / 2) < _SLOW and (
            self._since_flip > _HALF_PERIOD or not self._swings
        ):
            self.size *= math.exp(_SLOW_GROWTH * dt)
        self.is_backwards = is_losing and not self._swings
        self.is_stuck = self.size > self._most
        return self._direction * self.size


def rough_fit(t: Array, q: Array, v: Array, push: Array, links: Array, joint: int) -> list[float]:
    """Armature, friction, damping and offset, which are good enough to steer the joint by.

    They fit the momentum balance of short windows. `links` is the joint's row of M.
    """
    impulse = np.append(0.0, np.cumsum(push[:-1] * np.diff(t)))
    width = max(round(_WINDOW * (len(t) - 1) / (t[-1] - t[0])), 1)
    # A coarse encoder stands still for most samples of a slow slide.
    steps = np.diff(q[:, joint])
    steps = np.where(steps == 0, np.convolve(steps, np.ones(width // 2 | 1), "same"), steps)
    sliding = np.append(0.0, np.cumsum(np.sign(steps) * np.diff(t)))
    first = np.arange(0, len(t) - width, max(width // 4, 1))

    def change(x: Array) -> Array:
        difference: Array = x[first + width] - x[first]
        return difference

    duration = change(t)
    columns = np.column_stack(
        [change(v[:, joint]), change(sliding), change(q[:, joint]), duration, -duration]
    )
    # A joint that sticks has any friction up to its Coulomb level.
    slides = abs(change(q[:, joint])) > 0.15 * abs(change(q[:, joint])).max()
    coupled = change(v).dot(links)
    # Drag that the swings are too slow to tell from Coulomb friction counts as that.
    columns = np.vstack([columns[slides], [0, 0, _WINDOW * _BAND / _LEAD, 0, 0]])
    impulses = [change(np.interp(t - delay, t, impulse)) - coupled for delay in _DELAYS]
    fits = [nnls(columns, np.append(x[slides], 0.0)) for x in impulses]
    armature, friction, damping, up, down = min(fits, key=lambda fit: fit[1])[0].tolist()
    return [armature, friction, damping, up - down]
