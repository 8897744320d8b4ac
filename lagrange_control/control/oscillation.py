"""Finds an oscillation that the loop keeps up, from the turning points of the velocity error."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from lagrange_control.arrays import Array, within

SLOWEST_RINGING = 5.0  # Hz: a hand can shake an arm more slowly, and delay or gears ring faster
_SLOWEST = 0.4  # Hz
_GROWTH = 1.2  # for each swing, which is half a period
_FEW_SWINGS, _GROWING_SWINGS = 3, 5
_SWELL = 1.05  # for each period of a slow oscillation
_SMALL = 0.3  # rad/s
_DECAY, _LASTING_SWINGS = 0.9, 8  # over all of them: gears with 1% of damping lose more
_RIPPLE = 0.02  # of the speed: what a healthy gear adds


class Oscillation(NamedTuple):
    """A joint's index, the frequency in Hz, and the amplitude of its velocity."""

    joint: int
    frequency: float
    amplitude: float
    growth: float  # from one swing to the next
    swells: bool = True  # in every period


class OscillationDetector:
    """A swing runs from one extreme to the next. Regular ones that do not die out oscillate."""

    def __init__(self, size: int) -> None:
        self._direction = [1.0] * size
        self._extreme = [(0.0, 0.0, 0.0)] * size  # the error, its time and the reference's speed
        self._turned = list(self._extreme)
        self._swings: list[deque[tuple[float, float]]] = [
            deque(maxlen=_LASTING_SWINGS) for _ in range(size)
        ]

    def clear(self) -> None:
        """Judge from the next swing on."""
        for swings in self._swings:
            swings.clear()

    def update(self, t: float, error: Array, v_d: Array, least: Array) -> Oscillation | None:
        """Take in v_d − v. An amplitude below `least` is noise."""
        if within(error + error, least):  # between the extremes of any swing that counts
            return None
        found, extremes, directions = None, self._extreme, self._direction
        rows = zip(error.tolist(), v_d.tolist(), least.tolist(), strict=True)
        for joint, (value, speed, noise) in enumerate(rows):
            retreat = (extremes[joint][0] - value) * directions[joint]
            if retreat < 0:
                extremes[joint] = value, t, speed
            elif retreat > 2 * (noise + _RIPPLE * abs(speed)):
                found = self._turn(joint) or found
                extremes[joint], directions[joint] = (value, t, speed), -directions[joint]
        return found

    def _turn(self, joint: int) -> Oscillation | None:
        now, before, swings = self._extreme[joint], self._turned[joint], self._swings[joint]
        size, duration, asked = (abs(x - y) for x, y in zip(now, before, strict=True))
        self._turned[joint] = now
        if size < 1.5 * asked or not 0 < duration < 0.5 / _SLOWEST:  # the reference swung
            swings.clear()
            return None
        swings.append((size, duration))
        sizes, durations = zip(*swings, strict=True)
        growths = [after / before for before, after in pairwise(sizes)]
        for count in (_FEW_SWINGS, _GROWING_SWINGS, _LASTING_SWINGS):
            times, recent = durations[-count:], growths[1 - count :]
            if len(times) < count or max(times) > 3.01 * min(times):  # sampling makes them differ
                continue
            frequency = count / (2 * math.fsum(times))
            if count == _LASTING_SWINGS:
                swells = all(b > _SWELL * a for a, b in zip(sizes, sizes[2:], strict=False))
                lasts = sum(sizes[-2:]) > _DECAY * max(sum(sizes[:2]), sum(sizes[3:5]))
                if lasts:
                    return Oscillation(joint, frequency, size / 2, 1.0, swells)
                continue
            # An instability grows steadily, out of the noise. A few large swings may be a blow.
            grows = _GROWTH < min(recent) > max(recent) / 2.5 and frequency > SLOWEST_RINGING
            if grows and (count == _GROWING_SWINGS or sizes[-count] < _SMALL):
                return Oscillation(joint, frequency, size / 2, min(recent))
        return None
