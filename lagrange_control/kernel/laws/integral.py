"""Integral action with anti-windup, which stays stable on a joint heavier than its model."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import Mask, Scalar, nowhere
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part, branch

_WINDOWS = 8  # of evidence before a pause: longer than a load transient, shorter than a period
_SMALL = 0.003  # rad: a smaller error is weaker evidence
_LARGE = 0.015  # rad: a larger error is evidence, whatever the reference does


class Integral(Part):
    """The sum of a law's integration steps, with two rules for pausing.

    Anti-windup: while the torque is saturated, the integral may shrink but not grow.

    Unknown rotors: in an oscillation at frequency w, the integral gain I takes I/w² from the
    damping D. A joint with an unmodelled rotor J oscillates at w² = P/(M + J), and so diverges if
    that is below I/D. In such an oscillation the acceleration is w² e. So the integral pauses while
    a joint's ratio of acceleration to error stays in that unstable range.
    """

    value: Array
    speeds: Array  # their sum over this window
    samples: Scalar
    elapsed: Scalar
    mean: Array  # velocity, over the last window
    v_d: Array  # at its end
    evidence: Array
    is_heavy: Mask
    is_paused: Mask

    def __init__(self, tuning: Tuning, p: Array, i: Array, d: Array) -> None:
        """The gains are in torque units."""
        # Delay takes from the law's damping. With strong friction, w² nears I/D and is stable.
        damping = d / 1.5 + 1.3 * tuning.drives.damping_matrix.diagonal()
        self._highest = i / np.maximum(damping, 1e-12)
        self._lowest = 0.7 * p / (tuning.heaviest_inertia + scales.heaviest_rotor(tuning))
        # The averaging window: a small part of the fastest such period, and long against noise.
        self._window = 0.18 / float(np.sqrt(max(self._highest.max(), 1e-9)))
        self._radian = tuning.radian
        self.value, self.speeds, self.mean, self.v_d, self.evidence = np.zeros((5, len(p)))
        self.samples = self.elapsed = 0.0
        self.is_heavy, self.is_paused = nowhere(len(p)), nowhere(len(p))

    def add(self, step: Array, cycle: Cycle, saturated: Scalar) -> None:
        """Integrate, unless a rule pauses it."""
        self.speeds, self.samples = self.speeds + cycle.v, self.samples + 1
        self.elapsed = self.elapsed + cycle.dt
        branch(self.elapsed >= self._window, lambda: self._judge(cycle))
        winds_up = saturated & (step * self.value >= 0)
        self.value = self.value + step * ~(self.is_paused | winds_up)

    def _judge(self, cycle: Cycle) -> None:
        mean, e = self.speeds / self.samples, cycle.e
        towards, scale = (mean - self.mean) * e, self.elapsed * e**2  # w² is their ratio
        seems_heavy = (towards > self._lowest * scale) & (towards < self._highest * scale)
        # Under an unknown payload, it is the reference that accelerates the joint.
        is_unforced = (cycle.v_d - self.v_d) * e < towards / 2
        seems_heavy = seems_heavy & (is_unforced | (abs(e) > _LARGE * self._radian))
        weight = np.where(abs(e) > _SMALL * self._radian, 1.0, 0.5)
        score = self.evidence + np.where(seems_heavy, weight, -2)
        # At rest the reference cannot cause the oscillation, so this verdict is permanent.
        self.is_heavy = self.is_heavy | ((score >= _WINDOWS) & (cycle.v_d == 0))
        self.evidence = np.clip(score, _WINDOWS * self.is_heavy, 2 * _WINDOWS)
        self.is_paused = seems_heavy & (self.evidence >= _WINDOWS)
        self.mean, self.v_d = mean, cycle.v_d
        self.speeds, self.samples, self.elapsed = 0 * mean, 0.0, 0.0
