"""The frequency response measurement: a joint slides to and fro, with a multisine on its torque.

While a joint slides, Coulomb friction is a constant, and its response to the tones is linear.
"""

import math

import numpy as np

from lagrange_control.arrays import Array

_TONES, _LOWEST, _HIGHEST = 56, 3.0, 100.0  # and their range in Hz
# The speed of each pass in rad/s. Two speeds tell viscous friction from Coulomb friction.
_PASSES = (0.2, -0.2, 0.2, -0.4, 0.4, -0.25)
_ACCELERATION = 2.0  # rad/s²
_RIPPLE, _MOST_RIPPLE = 0.035, 0.09  # rad/s RMS that the tones add, and with the joint's own
_ABOVE_OWN = 3.0  # the tones' power over that of cogging and gear ripple, which they must outweigh
_AVERAGING, _ADJUSTING = 0.1, 3.0  # s for the ripple, and 1/s for the tones' size
_LONGEST = 9.0  # s
_SLIDING = 0.01  # rad/s
_OVERSPEED, _FADE = 0.1, 0.5  # rad/s: friction feedforward fades from the first, over the second
_SUDDEN_OVERSPEED = _RELAY_SPEED = 0.2  # rad/s


def tones(rate: float) -> tuple[Array, Array]:
    """Their frequencies in rad/s, and amplitudes with an RMS of one."""
    highest = min(_HIGHEST, 0.45 * rate)
    frequencies = 2 * np.pi * np.geomspace(min(_LOWEST, highest / 8), highest, _TONES)
    return frequencies, np.sqrt(2 * frequencies / frequencies.sum())


class Slide:
    """The velocity to follow, and the tones. It turns by the joint's position, wherever that is."""

    def __init__(
        self, ends: tuple[float, float, float], unit: float, rate: float, sizes: Array
    ) -> None:
        """`ends` are the lowest, highest and final position. `sizes` are the least, the first and
        the most RMS torque of the tones."""
        self._low, self._high, self._home = ends
        self._unit, self._ripple = unit, _RIPPLE
        self._least, self._size, self._most = sizes.tolist()
        self._frequencies, self._amplitudes = tones(rate)
        self._phases = np.random.default_rng(0).uniform(0, 2 * np.pi, _TONES)
        self._pass, self._time, self._power = 0, 0.0, 0.0
        self.v = self.a = 0.0

    @property
    def is_done(self) -> bool:
        """Whether the joint is back at its pose."""
        return self._pass == len(_PASSES) and not self.v

    @property
    def direction(self) -> float:
        """The share of Coulomb friction to feed forward."""
        return max(-1.0, min(1.0, self.v / (_SLIDING * self._unit)))

    @property
    def fitted_speed(self) -> float:
        """The speed to feed viscous friction forward for. The relay's fit holds for no more."""
        return max(-_RELAY_SPEED * self._unit, min(_RELAY_SPEED * self._unit, self.v))

    def friction_share(self, error: float, slow_error: float) -> float:
        """Less friction is fed forward to a joint that runs ahead, since the fit of it is rough.

        The unfiltered speed error counts only when it is large, or a light joint would chatter.
        """
        now, slow = (-x * self.direction / self._unit for x in (error, slow_error))
        excess = max(slow - _OVERSPEED, now - _SUDDEN_OVERSPEED)
        return max(0.0, min(1.0, 1 - excess / _FADE))

    def advance(self, q: float, v: float, ripple: float, dt: float) -> float:
        """The tones' torque. `ripple` is the largest high-passed speed error of any joint."""
        self._time += dt
        most, wanted = _ACCELERATION * self._unit, 0.0
        if self._pass < len(_PASSES):
            wanted = _PASSES[self._pass] * self._unit
            end = self._high if wanted > 0 else self._low
            end = self._home if self._pass == len(_PASSES) - 1 else end
            stop = q + v * max(abs(v), abs(self.v)) / (2 * most)
            if (stop - end) * wanted > 0:
                self._pass += 1
        if self._time > _LONGEST:
            self._pass = len(_PASSES)
        before = self.v
        self.v = max(before - most * dt, min(before + most * dt, wanted))
        self.a = (self.v - before) / dt if dt else self.a  # two states may have one stamp

        self._power += (ripple**2 - self._power) * dt / (_AVERAGING + dt)
        if self._pass == 0:  # without tones, to see the joint's own ripple
            self._ripple = min(math.sqrt(_RIPPLE**2 + _ABOVE_OWN * self._power), _MOST_RIPPLE)
            return 0.0
        growth = _ADJUSTING * max(1 - math.sqrt(self._power) / self._ripple, -4.0)
        # A joint that sticks shows no ripple, which is no reason to shake it harder.
        if growth < 0 or abs(v) > 0.1 * self._unit:
            self._size = min(max(self._size * math.exp(growth * dt), self._least), self._most)
        if self._pass >= len(_PASSES) - 1:  # the gears settle on the way back
            return 0.0
        wave = np.sin(self._frequencies * self._time + self._phases).dot(self._amplitudes)
        return float(self._size * wave)
