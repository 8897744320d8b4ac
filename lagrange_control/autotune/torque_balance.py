"""One joint's equation of motion while it slides, projected on the multisine's frequencies.

    J θ̈ + B θ̇ + F sign θ̇ + offset + (links' torque) = τ(t − delay)

The links follow the motors through the gears, so their torque is a linear filter of all measured
θ, whether the other joints stick or not. Sensor noise is spread over all frequencies, so it
hardly enters the few that both sides are projected on.
"""

import math

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline
from scipy.ndimage import convolve1d, minimum_filter1d

from lagrange_control.arrays import Array
from lagrange_control.autotune.probe import JointRecord
from lagrange_control.autotune.slide import tones
from lagrange_control.control.config import Config
from lagrange_control.dynamics.model import Model

LONGEST_DELAY = 0.05  # s
_SHORTEST_STEP = 0.002  # s: faster records are thinned
_SLIDING = 0.02  # rad/s
_TAPER, _BLOCK = 0.02, 0.2  # s
_BLOCK_WEIGHT = 3.0  # low frequencies matter most for tracking
_DECAY = 3.0  # of an exponential window, so that the FFT's end does not wrap round to its start


class TorqueBalance:
    """`columns` times (J, B, F, offset, slope) is `target`, for the right gears and delay."""

    def __init__(
        self, record: JointRecord, joint: int, links: Model, config: Config, unit: float
    ) -> None:
        self.joint, self.rough_armature = joint, record.armature
        period = float(np.median(np.diff(record.t)))
        h = period * math.ceil(_SHORTEST_STEP / period - 0.05)
        grid = np.arange(record.t[0], record.t[-1], h)
        path = CubicSpline(record.t, record.q)(grid)
        t, q, steps = grid[1:-1], path[1:-1], np.diff(path, axis=0) / h
        v, a = (steps[1:] + steps[:-1]) / 2, np.diff(steps, axis=0) / h
        direction = np.sign(v[:, joint])
        slides = np.minimum(direction * steps[1:, joint], direction * steps[:-1, joint])
        after = np.searchsorted(record.t, t).clip(1, len(record.t) - 1)
        has_no_gap = record.t[after] - record.t[after - 1] < 3.5 * period
        self._first = int(np.searchsorted(t, record.start))
        valid = (slides > _SLIDING * unit) & has_no_gap
        self.sliding_share = float(valid[self._first :].mean())
        self.frequencies, self._rows = _projection(t[self._first :], valid[self._first :], period)

        # Only our command is delayed, and not the gravity torque that the arm adds itself.
        own = config.arm_model
        sent = record.torque[:, joint] - (0.0 if own is None else own.gravity(record.q)[:, joint])
        rigid = links.inverse_dynamics(q, v, a)
        ours = 1 - config.settings.arm_adds_friction
        known = rigid + ours * links.friction(v, load=rigid) - (own.gravity(q) if own else 0.0)
        delays = np.arange(0.0, LONGEST_DELAY + 1e-9, 0.001)
        applied = [self.project(_zero_order_hold(record.t, sent, grid - delay)) for delay in delays]
        self.applied, self._known = CubicSpline(delays, applied), self.project(known[:, joint])
        self.size = float(np.linalg.norm(applied[0][: 2 * len(self.frequencies)])) + 1e-30
        away = q[:, joint] - q[0, joint]
        terms = a[:, joint], v[:, joint], direction, np.ones(len(t)), away
        self.columns = np.column_stack([self.project(term) for term in terms])
        self._inverse = np.linalg.pinv(self.columns, 1e-13)
        self.steady = self.project((known - rigid + links.gravity(q))[:, joint])  # without inertia

        # The velocity that the driver reports may be filtered, and so late.
        late = self.project(v[:, joint] - CubicSpline(record.t, record.v[:, joint])(t))
        low = np.flatnonzero(np.tile(self.frequencies * h < 0.6, 2))
        rate = self.columns[low, 0]
        self.velocity_lag = max(float(late[low].dot(rate) / max(rate.dot(rate), 1e-30)), 0.0)

        self._count, self._size = len(t), fft.next_fast_len(round(1.2 * len(t)), real=True)
        self._window = np.exp(-_DECAY * np.arange(len(t)) / len(t))
        self._spectrum = fft.rfft(a * self._window[:, None], self._size, axis=0)
        self._s = _DECAY / (len(t) * h) + 2j * np.pi * fft.rfftfreq(self._size, h)[:, None]

    def project(self, signal: Array) -> Array:
        """A signal's Fourier coefficients at each tone, and its means over short blocks."""
        projected: Array = self._rows.dot(signal[self._first :])
        return projected

    def gear_torque(self, inertia: Array, stiffness: Array, loss: float) -> Array:
        """The torque that flexible gears add to that of rigid links: −s² M X M θ̈.

        X = (s² M + (1 + loss × s) K)⁻¹ is the links' compliance, with K the gears' stiffness.
        """
        modes, compliance = self._modes(inertia, stiffness, loss)
        shapes = inertia.dot(modes)
        spectrum = (self._spectrum.dot(shapes) * compliance).dot(shapes[self.joint])
        return self._project_spectra(-(self._s**2) * spectrum[:, None])[:, 0]

    def gear_torque_derivatives(self, inertia: Array, stiffness: Array, loss: float) -> list[Array]:
        """The derivatives of `flexing` by M's diagonal, by each stiffness, and by the loss."""
        modes, compliance = self._modes(inertia, stiffness, loss)
        shapes, s = inertia.dot(modes), self._s
        twist = (self._spectrum.dot(shapes) * compliance).dot(modes.T)  # X M θ̈
        weight = s * s * (shapes[self.joint] * compliance).dot(modes.T)  # our row of s² M X
        by_inertia = weight * (s * s * twist - self._spectrum)
        by_inertia[:, self.joint] -= s[:, 0] ** 2 * twist[:, self.joint]
        by_loss = s * (weight * twist).dot(stiffness[:, None])
        spectra = np.hstack([by_inertia, (1 + loss * s) * weight * twist, by_loss])
        return np.hsplit(self._project_spectra(spectra), [len(inertia), 2 * len(inertia)])

    def _modes(self, inertia: Array, stiffness: Array, loss: float) -> tuple[Array, Array]:
        """P and d, such that X = P diag(d) Pᵀ at each frequency."""
        scale = stiffness[:, None] ** -0.5
        inverse_squares, modes = np.linalg.eigh(scale * inertia * scale.T)
        return scale * modes, 1 / (self._s**2 * inverse_squares + (1 + loss * self._s))

    def _project_spectra(self, spectra: Array) -> Array:
        signals = fft.irfft(spectra, self._size, axis=0)[: self._count]
        return self.project(signals / self._window[:, None])

    def solve(self, delay: float, gear_torque: Array | float = 0.0) -> tuple[Array, Array]:
        """The best J, B, F, offset and slope, and the residual."""
        target = self.applied(delay) - self._known - gear_torque
        return self._inverse.dot(target), self.residual(target)

    def residual(self, target: Array) -> Array:
        """The part of `target` that no J, B, F, offset and slope explain."""
        left: Array = target - self.columns.dot(self._inverse.dot(target))
        return left


def _zero_order_hold(times: Array, torque: Array, grid: Array) -> Array:
    """A held torque, averaged as a second difference on `grid` averages the acceleration."""
    spans, level = np.diff(times), torque - torque[0]
    once = np.append(0.0, np.cumsum(level[:-1] * spans))
    twice = np.append(0.0, np.cumsum((once[:-1] + once[1:]) / 2 * spans))
    last = (np.searchsorted(times, grid, side="right") - 1).clip(0)
    since = grid - times[last]
    integral = twice[last] + since * (once[last] + since * level[last] / 2)
    held: Array = np.diff(integral, 2) / (grid[1] - grid[0]) ** 2 + torque[0]
    return held


def _projection(t: Array, valid: np.ndarray, period: float) -> tuple[Array, Array]:
    """The tones, and rows that weigh only the samples at which the joint slides."""
    h = t[1] - t[0]
    taper = np.hanning(2 * max(round(_TAPER / h / 2), 1) + 3)[1:-1]
    inner = minimum_filter1d(valid.astype(float), len(taper) + 2, mode="constant")
    weight = convolve1d(inner, taper / taper.sum(), mode="constant")
    frequencies, amplitudes = tones(1 / period)
    waves = np.exp(-1j * np.outer(frequencies, t)) * (np.median(amplitudes) / amplitudes)[:, None]
    waves *= math.sqrt(2 / len(t))
    near = (t - np.arange(t[0], t[-1], _BLOCK / 2)[:, None]) / _BLOCK
    blocks = np.cos(np.pi * near.clip(-0.5, 0.5)) ** 2 * _BLOCK_WEIGHT * math.sqrt(h / _BLOCK)
    return frequencies, np.vstack([waves.real, waves.imag, blocks]) * weight
