"""What one joint's record says: its friction, its sensor's noise, and its answer to each tone.

Only the stretches in which the joint slides count, since Coulomb friction is a constant there.
Each is weighed by a smooth window w, whose slope gives derivatives: ∫ w ẋ dt = −∫ ẇ x dt.
So no reading is ever differenced.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label, uniform_filter1d
from scipy.optimize import lsq_linear

from lagrange_control.arrays import Array
from lagrange_control.autotune.slide import tones

Complex = NDArray[Any]  # NumPy's stubs lose the complex type in arithmetic

SPREAD = 5.0  # rad/s: about how far a window spreads a tone
_SLIDING, _SMOOTHING = 0.05, 0.03  # rad/s, and the s over which it is averaged
_TAPER, _SHORTEST, _BLOCK = 0.2, 0.12, 0.25  # s


class Friction(NamedTuple):
    """τ = damping v + coulomb sign v + offset, beyond what the links need."""

    damping: float
    coulomb: float
    offset: float


class Spectra:
    """`torque`, `velocity` and `position` have two rows: for each tone ± SPREAD.

    A window mixes neighbouring frequencies. For y = H x, the windowed y is therefore not H(ω) X,
    but to first order H(ω + SPREAD) X[0] + H(ω − SPREAD) X[1].
    """

    def __init__(
        self, t: Array, q: Array, v: Array, torque: Array, load: Array, joint: int, unit: float
    ) -> None:
        """`torque` is this joint's command, and `load` the part of it that gravity takes."""
        self.joint, self.period = joint, float(np.median(np.diff(t)))
        self.frequencies, amplitudes = tones(1 / self.period)
        self._t, self._q, self._v, self._load = t, q[:, joint], v, load
        self._dt = np.gradient(t)
        self._impulse = np.append(0.0, np.cumsum(torque[:-1] * np.diff(t)))
        speed = uniform_filter1d(v[:, joint], max(round(_SMOOTHING / self.period), 1))
        self._direction = np.sign(speed)
        stretches, count = label((abs(speed) > _SLIDING * unit) & (self._dt < 3 * self.period))

        self._window, self._slope = np.zeros((2, len(t)))
        signals = np.column_stack([torque - load, self._q, v])
        for inside in (stretches == k + 1 for k in range(count)):
            times = t[inside]
            if times[-1] - times[0] < _SHORTEST or np.ptp(self._direction[inside]):
                continue
            self._window[inside], self._slope[inside] = _tapered(times)
            # A steady slide is no part of the answer, and would leak into the lowest tones.
            means = np.average(signals[inside], axis=0, weights=self._window[inside])
            signals[inside] -= means
            middle = np.average(times, weights=self._window[inside])
            signals[inside, 1] -= means[2 + joint] * (times - middle)
        self.sliding_time = float(self._window.dot(self._dt))

        waves = np.exp(-1j * np.outer(self.frequencies, t)) * self._dt / amplitudes[:, None]
        plain, sloped = (waves @ (x[:, None] * signals) for x in (self._window, self._slope))
        both = np.array([plain + sign * 1j * sloped / SPREAD for sign in (1, -1)]) / 2
        self.torque, self.position, self.velocity = both[..., 0], both[..., 1], both[..., 2:]
        # What white noise of unit size adds to each tone.
        self.noise_gain = np.linalg.norm(self._window * self._dt) / amplitudes

    def friction(self, inertia: Array, delay: float) -> Friction:
        """Least squares on the momentum balance of short blocks. `inertia` is our row of M."""
        t, joint = self._t, self.joint
        phase = np.pi * ((t - np.arange(t[0], t[-1], _BLOCK / 2)[:, None]) / _BLOCK).clip(-0.5, 0.5)
        blocks, slopes = np.cos(phase) ** 2, -np.pi / _BLOCK * np.sin(2 * phase)
        slopes = (slopes * self._window + blocks * self._slope) * self._dt
        blocks *= self._window * self._dt
        applied = np.gradient(np.interp(t - delay, t, self._impulse), t)
        target = blocks.dot(applied - self._load) + slopes.dot(self._v.dot(inertia))
        away = self._q - self._q[0]  # a cable, or an error in gravity, acts as a spring
        terms = np.column_stack([self._v[:, joint], self._direction, np.ones(len(t)), away])
        columns = np.column_stack([blocks.dot(terms), -slopes.dot(self._v[:, joint])])
        least = [0.0, 0.0, -np.inf, -np.inf, -np.inf]
        return Friction(*lsq_linear(columns, target, (least, np.inf), "bvls").x[:3].tolist())


def noise_of(readings: Array) -> float:
    """The standard deviation of white noise, or of steps, on a smooth signal."""
    return float(np.diff(readings, 3).std() / np.sqrt(20))


def step_of(readings: Array) -> float:
    """The step in which readings come, or zero if they have none."""
    gaps = np.diff(np.unique(readings))
    step = float(gaps.min()) if gaps.size else 0.0
    return step if step and np.allclose(gaps / step, np.round(gaps / step), atol=0.05) else 0.0


def _tapered(t: Array) -> tuple[Array, Array]:
    """A window with raised-cosine ends, and its slope."""
    taper = min(_TAPER, (t[-1] - t[0]) / 2)
    phase = np.pi * np.minimum(np.minimum(t - t[0], t[-1] - t) / taper, 1.0)
    return (1 - np.cos(phase)) / 2, np.pi / 2 / taper * np.sin(phase) * np.sign(
        t[0] + t[-1] - 2 * t
    )
