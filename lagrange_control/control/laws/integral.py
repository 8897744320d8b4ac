"""Integral action that neither winds up nor swings a joint that is heavier than its model."""

import numpy as np

from lagrange_control.arrays import Array, any_true
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.tuning import Tuning

_WINDOWS = 8  # of evidence: more than a passing load gives, and a part of any such swing
_SMALL = 0.003  # rad: a smaller error is weaker evidence


class Integral:
    """The sum of a law's integration steps, with two rules for pausing.

    Anti-windup: while the torque is saturated, it may shrink but not grow.

    Integral gain I takes I/w² from the damping D of a swing at frequency w. So a joint with an
    unknown rotor J, which swings at w² = P/(M + J), diverges if that is below I/D. In such a swing
    the acceleration is w² e. So the integral pauses while a joint accelerates towards its reference
    as one with too heavy a rotor would. One that is stuck, or like its model, does not.
    """

    def __init__(self, tuning: Tuning, p: Array, i: Array, d: Array) -> None:
        """The gains are in torque units."""
        self.value = self._mean = np.zeros(len(p))
        # Delay takes from the law's damping. A joint that friction damps swings at I/D, calmly.
        damping = d / 1.5 + 1.3 * scales.viscous_friction(tuning).diagonal()
        self._highest = i / np.maximum(damping, 1e-12)
        self._lowest = 0.7 * p / (tuning.heaviest_inertia + scales.heaviest_rotor(tuning))
        # A small part of the fastest such swing: short enough to follow it, and no noisier.
        self._window = 0.18 / float(np.sqrt(max(self._highest.max(), 1e-9)))
        self._speeds: list[Array] = []
        self._elapsed = 0.0
        self._evidence, self._small = np.zeros(len(p)), _SMALL * tuning.envelope.radian
        self._is_heavy = np.zeros(len(p), dtype=bool)
        self._runs: np.ndarray | None = None

    def add(self, step: Array, cycle: Cycle, saturated: bool) -> None:
        """Integrate, unless a rule pauses it."""
        self._speeds.append(cycle.v)
        self._elapsed += cycle.dt
        if self._elapsed >= self._window:
            mean = np.add.reduce(self._speeds) / len(self._speeds)
            towards, scale = (mean - self._mean) * cycle.e, self._elapsed * cycle.e**2  # w² = ratio
            seems_heavy = (towards > self._lowest * scale) & (towards < self._highest * scale)
            weight = np.where(abs(cycle.e) > self._small, 1.0, 0.5)
            score = self._evidence + np.where(seems_heavy, weight, -2)
            # No reference forces a swing at rest, so what that shows is never forgotten.
            self._is_heavy = self._is_heavy | ((score >= _WINDOWS) & (cycle.v_d == 0))
            self._evidence = np.minimum(np.maximum(score, _WINDOWS * self._is_heavy), 2 * _WINDOWS)
            pauses = seems_heavy & (self._evidence >= _WINDOWS)
            self._runs = ~pauses if any_true(pauses) else None
            self._mean, self._speeds, self._elapsed = mean, [], 0.0
        if self._runs is not None:
            step = step * self._runs
        if saturated:
            step = step * (step * self.value < 0)
        self.value = self.value + step

    def inherit(self, previous: "Integral", keep: np.ndarray | bool = True) -> None:
        """Carry on from one with other gains, with its value where `keep` says so."""
        self.value, self._runs = previous.value * keep, previous._runs
        self._is_heavy = previous._is_heavy
        self._mean, self._evidence = previous._mean, previous._evidence
        self._speeds, self._elapsed = list(previous._speeds), previous._elapsed
