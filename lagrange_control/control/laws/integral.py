"""Integral action with anti-windup, which stays stable on a joint heavier than its model."""

import numpy as np

from lagrange_control.arrays import Array, any_true
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.tuning import Tuning

_WINDOWS = 8  # of evidence before a pause: longer than a load transient, shorter than a period
_SMALL = 0.003  # rad: a smaller error is weaker evidence
_LARGE = 0.015  # rad: a larger error is evidence, whatever the reference does


class Integral:
    """The sum of a law's integration steps, with two rules for pausing.

    Anti-windup: while the torque is saturated, the integral may shrink but not grow.

    Unknown rotors: in an oscillation at frequency w, the integral gain I takes I/w² from the
    damping D. A joint with an unmodelled rotor J oscillates at w² = P/(M + J), and so diverges if
    that is below I/D. In such an oscillation the acceleration is w² e. So the integral pauses while
    a joint's ratio of acceleration to error stays in that unstable range.
    """

    def __init__(self, tuning: Tuning, p: Array, i: Array, d: Array) -> None:
        """The gains are in torque units."""
        self.value = self._mean = self._v_d = np.zeros(len(p))
        # Delay takes from the law's damping. With strong friction, w² nears I/D and is stable.
        damping = d / 1.5 + 1.3 * scales.viscous_friction(tuning).diagonal()
        self._highest = i / np.maximum(damping, 1e-12)
        self._lowest = 0.7 * p / (tuning.heaviest_inertia + scales.heaviest_rotor(tuning))
        # The averaging window: a small part of the fastest such period, and long against noise.
        self._window = 0.18 / float(np.sqrt(max(self._highest.max(), 1e-9)))
        self._speeds: list[Array] = []
        self._elapsed = 0.0
        self._evidence, self._small = np.zeros(len(p)), _SMALL * tuning.envelope.radian
        self._large = _LARGE * tuning.envelope.radian
        self._is_heavy = np.zeros(len(p), dtype=bool)
        self._is_active: np.ndarray | None = None

    def add(self, step: Array, cycle: Cycle, saturated: bool) -> None:
        """Integrate, unless a rule pauses it."""
        self._speeds.append(cycle.v)
        self._elapsed += cycle.dt
        if self._elapsed >= self._window:
            mean = np.add.reduce(self._speeds) / len(self._speeds)
            towards, scale = (mean - self._mean) * cycle.e, self._elapsed * cycle.e**2  # w² = ratio
            seems_heavy = (towards > self._lowest * scale) & (towards < self._highest * scale)
            # Under an unknown payload, it is the reference that accelerates the joint.
            is_unforced = (cycle.v_d - self._v_d) * cycle.e < towards / 2
            seems_heavy &= is_unforced | (abs(cycle.e) > self._large)
            weight = np.where(abs(cycle.e) > self._small, 1.0, 0.5)
            score = self._evidence + np.where(seems_heavy, weight, -2)
            # At rest the reference cannot cause the oscillation, so this verdict is permanent.
            self._is_heavy = self._is_heavy | ((score >= _WINDOWS) & (cycle.v_d == 0))
            self._evidence = np.minimum(np.maximum(score, _WINDOWS * self._is_heavy), 2 * _WINDOWS)
            pauses = seems_heavy & (self._evidence >= _WINDOWS)
            self._is_active = ~pauses if any_true(pauses) else None
            self._mean, self._v_d, self._speeds, self._elapsed = mean, cycle.v_d, [], 0.0
        if self._is_active is not None:
            step = step * self._is_active
        if saturated:
            step = step * (step * self.value < 0)
        self.value = self.value + step

    def inherit(self, previous: "Integral", keep: np.ndarray | bool = True) -> None:
        """Carry on from one with other gains, with its value where `keep` says so."""
        self.value, self._is_active = previous.value * keep, previous._is_active
        self._is_heavy = previous._is_heavy
        self._mean, self._v_d, self._evidence = previous._mean, previous._v_d, previous._evidence
        self._speeds, self._elapsed = list(previous._speeds), previous._elapsed
