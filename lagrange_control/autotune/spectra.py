"""What one joint's record says: its friction, its sensor's noise, and its answer to each tone.

Only the stretches in which the joint slides count, since Coulomb friction is a constant there.
Each is weighed by a smooth window w, whose slope gives derivatives: ∫ w ẋ dt = −∫ ẇ x dt.
So no reading is ever differenced.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import fft, ifft, next_fast_len
from scipy.ndimage import label, uniform_filter1d
from scipy.optimize import lsq_linear

from lagrange_control.arrays import Array
from lagrange_control.autotune.probe import JointRecord
from lagrange_control.autotune.slide import tones

Complex = NDArray[Any]  # NumPy's stubs lose the complex type in arithmetic

_BELOW, _ABOVE = np.array([-2, -1, 0.01, 0.4, 0.7, 0.85]), np.array([1.04, 1.1])  # further knots
_ROUNDING = 1e-9
_RINGING = 2.0  # s of zeros after a record, in which the links' ringing dies
_SLIDING, _SMOOTHING = 0.05, 0.03  # rad/s, and the s over which it is averaged
_PER_LOAD = 0.02, 0.2  # of its load that a gear loses: the least that shows, and the most
_TAPER, _SHORTEST, _BLOCK, _STUCK_TIME = 0.2, 0.12, 0.25, 0.04  # s


class Friction(NamedTuple):
    """τ = damping v + (coulomb + per_load |load|) sign v + offset + spring (q − q₀) + inertia a.

    That is beyond the links' own torque.
    """

    damping: float
    coulomb: float
    offset: float
    spring: float
    inertia: float
    per_load: float


class Spectra:
    """The record, through the window, at each tone.

    A window mixes neighbouring frequencies, so for y = H x the windowed y is not H(ω) X. It is the
    sum of H(knot) X[knot], where X[knot] is the windowed part of x that lies around that knot.
    `torque` is by knot and tone, `velocity` by knot, joint and tone, and `rise`, the position's
    rate of change, by tone. The tones are the knots at `on_tones`.
    """

    def __init__(self, record: JointRecord, loads: Array, joint: int, unit: float) -> None:
        """`loads` are the part of this joint's command that gravity takes, and its gear's load."""
        t, q, v, torque = *record[:3], record.torque[:, joint]
        self.joint, self.period, self.gains = joint, float(np.median(np.diff(t))), record.gains
        self.frequencies, amplitudes = tones(1 / self.period)
        self._t = even = np.arange(t[0], t[-1], self.period)
        self._impulse = np.interp(even, t, np.append(0.0, np.cumsum(torque[:-1] * np.diff(t))))
        has_gap = np.interp(even, t, np.gradient(t)) > 3 * self.period
        signals = q[:, joint], *loads, *v.T
        q, self._load, self._weight, *speeds = (np.interp(even, t, x) for x in signals)
        self._q, self._v = q, np.column_stack(speeds)
        speed = uniform_filter1d(speeds[joint], max(round(_SMOOTHING / self.period), 1))
        self._direction = np.sign(speed)
        slides = (abs(speed) > _SLIDING * unit) & (even >= record.start)
        stretches, count = label(slides & ~has_gap)

        self._window, self._slope = np.zeros((2, len(even)))
        waves = np.exp(-1j * np.outer(self.frequencies, even)) * self.period / amplitudes[:, None]
        rows, self.rise = 0 * waves, 0j * amplitudes
        for inside in (stretches == k + 1 for k in range(count)):
            times = even[inside]
            if times[-1] - times[0] < _SHORTEST or np.ptp(self._direction[inside]):
                continue
            self._window[inside], self._slope[inside] = window, slope = _tapered(times)
            # Friction and a steady slide are no part of the answer, and would leak into the tones.
            wave = waves[:, inside]
            level = wave - np.average(wave, axis=1, weights=window)[:, None]
            rows[:, inside] = window * level
            away = q[inside] - q[inside].mean()
            self.rise += 1j * self.frequencies * wave.dot(window * away) - level.dot(slope * away)
        self.sliding_time = float(self._window.sum() * self.period)
        # What white noise of unit size adds to each tone.
        self.noise_gain = np.linalg.norm(rows, axis=1)

        between = np.geomspace(self.frequencies[0], self.frequencies[-1], 2 * len(amplitudes) - 1)
        below, above = self.frequencies[0] * _BELOW, self.frequencies[-1] * _ABOVE
        self.knots = np.concatenate([below, between, above])
        self.on_tones = len(below) + 2 * np.arange(len(amplitudes))
        beyond_load = np.diff(self._impulse) / self.period - self._load[:-1]
        parts = self._by_knot(rows, np.vstack([np.append(beyond_load, beyond_load[-1]), speeds]))
        self.torque, self.velocity = parts[:, 0], parts[:, 1:]

    def _by_knot(self, rows: Complex, signals: Array) -> Complex:
        size = next_fast_len(len(self._t) + round(_RINGING / self.period))
        frequencies = 2 * np.pi * np.fft.fftfreq(size, self.period)
        rows, spectra = ifft(rows, size), fft(signals, size)
        parts = []
        for peak in np.eye(len(self.knots)):
            share = np.interp(frequencies, self.knots, peak)
            near = np.flatnonzero(share)
            parts.append((spectra[:, near] * share[near]) @ rows[:, near].T)
        return np.array(parts)

    def friction(self, inertia: Array, delay: float) -> Friction:
        """Least squares on the momentum balance of short blocks. `inertia` is our row of M."""
        t, joint = self._t, self.joint
        phase = np.pi * ((t - np.arange(t[0], t[-1], _BLOCK / 2)[:, None]) / _BLOCK).clip(-0.5, 0.5)
        blocks, slopes = np.cos(phase) ** 2, -np.pi / _BLOCK * np.sin(2 * phase)
        slopes = slopes * self._window + blocks * self._slope
        blocks *= self._window
        # A motor's own spring acts on the present state, and only its target is late.
        spring = self.gains[0] * (self._q - self._q[0]) + self.gains[1] * self._v[:, joint]
        sent = self._impulse + (np.cumsum(spring) - spring) * self.period
        applied = np.gradient(np.interp(t - delay, t, sent), t) - spring
        target = blocks.dot(applied - self._load) + slopes.dot(self._v.dot(inertia))
        away = self._q - self._q[0]  # a cable, or an error in gravity, acts as a spring
        v, sign = self._v[:, joint], self._direction
        terms = np.column_stack([v, sign, np.ones(len(t)), away, sign * abs(self._weight)])
        columns = np.insert(blocks.dot(terms), 4, -slopes.dot(v), axis=1)
        bounds = [0.0, 0.0, -np.inf, -np.inf, -np.inf, 0.0], [*[np.inf] * 5, _PER_LOAD[1]]
        # A slide changes the load little, so a share of it must stand out from the misfit.
        misfit = np.linalg.norm(lsq_linear(columns, target, bounds, "bvls").fun)
        columns = np.vstack([columns, np.eye(6)[-1] * misfit / _PER_LOAD[1]])
        fit = lsq_linear(columns, np.append(target, 0.0), bounds, "bvls").x
        if fit[-1] < _PER_LOAD[0]:
            fit[1], fit[-1] = fit[1] + fit[-1] * abs(self._weight).mean(), 0.0
        return Friction(*fit.tolist())


def breakaway(t: Array, q: Array, push: Array, inertia: float, band: float) -> float:
    """The most friction while a joint stayed within a band: the push, less what sped it up."""
    if len(t) < 3 or t[-1] - t[0] < 2 * _STUCK_TIME:
        return 0.0
    half = max(round(_STUCK_TIME / 2 * (len(t) - 1) / (t[-1] - t[0])), 1)
    times, positions, pushes = (sliding_window_view(x, 2 * half + 1) for x in (t, q, push))
    bend = positions[:, 0] - 2 * positions[:, half] + positions[:, -1]
    friction = np.average(pushes, axis=1, weights=np.bartlett(2 * half + 1))
    friction -= inertia * bend / (np.ptp(times, axis=1) / 2) ** 2
    return float(abs(friction[np.ptp(positions, axis=1) < band]).max(initial=0.0))


def presliding(q: Array, push: Array, most: float) -> float:
    """Dahl's distance, from how a joint gives way to a push that is yet to free it."""
    is_elastic = (push > 0.1 * most) & (push < 0.6 * most)
    if len(np.unique(push[is_elastic])) < 3:
        return 0.0
    return max(float(np.polyfit(push[is_elastic], q[is_elastic], 1)[0]) * most / 2, 0.0)


def noise_of(readings: Array) -> float:
    """The standard deviation of white noise, or of steps, on a smooth signal."""
    return float(np.diff(readings, 3).std() / np.sqrt(20))


def step_of(readings: Array) -> float:
    """The step in which readings come, or zero if they have none."""
    bends = abs(np.diff(readings, 2))
    if not (bends := bends[bends > _ROUNDING]).size:
        return 0.0
    step = float(np.quantile(bends, 0.05))  # a few readings were estimated
    return step if np.mean(abs(bends / step - np.round(bends / step)) < 0.05) > 0.8 else 0.0


def _tapered(t: Array) -> tuple[Array, Array]:
    """A window with raised-cosine ends, and its slope."""
    taper = min(_TAPER, (t[-1] - t[0]) / 2)
    phase = np.pi * np.minimum(np.minimum(t - t[0], t[-1] - t) / taper, 1.0)
    slope = np.pi / 2 / taper * np.sin(phase) * np.sign(t[0] + t[-1] - 2 * t)
    return (1 - np.cos(phase)) / 2, slope
