"""The equations Y θ = τ of a motion, averaged over short overlapping windows.

Averaging both sides alike keeps them exact. It takes out the noise in the accelerations, which
would bias inertias towards zero, and makes the problem small however fast the log was sampled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError
from lagrange_control.identification.parameters import Parameters
from lagrange_control.identification.signals import Motion
from lagrange_control.progress import progress

_HOP = 0.5  # between windows, in periods of the cutoff frequency
_CREEP = 0.007  # of a drive's top speed: slower than this, it may be stuck
_STUCK_WEIGHT = 0.1
_FEWEST_WINDOWS = 16
_MOST_NUMBERS = 100_000_000  # 800 MB, or an hour of brisk motion on seven joints
_CHUNK = 1000  # samples whose regressor is in memory at once


@dataclass(frozen=True, eq=False)
class Equations:
    """One row for each window and joint. `share` is how much of the window counted, up to 1."""

    regressor: Array  # (windows, n, len(θ))
    effort: Array  # (windows, n)
    share: Array  # (windows, n)

    def typical(self, values: Array) -> Array:
        """Each joint's RMS of `values`, one a row, with wild ones cut down to size."""
        bound = 5 * np.percentile(np.abs(values), 95, axis=0)
        squares = np.minimum(np.abs(values), np.where(bound > 0, bound, np.inf)) ** 2
        rms: Array = np.sqrt(squares.sum(axis=0) / (self.share**2).sum(axis=0))
        return rms

    @cached_property
    def size(self) -> Array:
        """Each joint's typical effort, never zero."""
        size = self.typical(self.effort)
        return np.maximum(size, max(1e-4 * size.max(), 1e-12))


def windowed(motions: list[Motion], parameters: Parameters, cutoff: float) -> Equations:
    """The equations of all `motions`, without the stretches in which the arm stood still."""
    ratios = parameters.ratios
    peak = np.max([np.abs(motion.velocity @ ratios.T).max(axis=0) for motion in motions], axis=0)
    pieces, windows = [], 0
    for motion in motions:
        weights = _weights(motion.velocity @ ratios.T, peak, ratios)
        hop = max(1, round(_HOP / (cutoff * (motion.time[1] - motion.time[0]))))
        length = hop * max(2, _CHUNK // hop)
        spans = [slice(start, start + length) for start in range(0, len(weights), length - hop)]
        pieces += [(motion, span, weights[span], hop) for span in spans if weights[span].any()]
        windows += np.count_nonzero(weights.any(axis=1)) // hop
    _check_size(windows, _MOST_NUMBERS // (ratios.shape[1] * len(parameters.values)), cutoff)
    rows = []
    for motion, span, weight, hop in progress(pieces, "Building equations"):
        Y = parameters.regressor(
            motion.position[span], motion.velocity[span], motion.acceleration[span]
        )
        both = np.dstack([Y, motion.effort[span], np.ones_like(weight)]) * weight[..., None]
        means = np.tensordot(_windows(len(weight), hop), both, 1)
        rows.append(means[means[..., -1].any(axis=1)])
    table = np.concatenate(rows)
    return Equations(table[..., :-2], table[..., -2], table[..., -1])


def _check_size(windows: int, most: int, cutoff: float) -> None:
    seconds = _HOP / cutoff
    if windows < _FEWEST_WINDOWS:
        raise LogError(
            f"The arm moves for only {windows * seconds:.2g} s, and standing still it shows "
            "neither inertia nor friction. Record a motion from `lagrange excite`."
        )
    if windows > most:
        raise LogError(
            f"The arm moves for {windows * seconds:.0f} s. With this robot and a cutoff of "
            f"{cutoff:g} Hz the limit is {most * seconds:.0f} s. Use fewer logs, or a lower cutoff."
        )


def _weights(speeds: Array, peak: Array, ratios: Array) -> Array:
    """Near rest, friction is anything up to its Coulomb value, so a joint then says little."""
    sliding = np.clip(np.abs(speeds) / np.maximum(_CREEP * peak, 1e-12) - 0.5, 0, 1)
    weights = np.column_stack([sliding[:, drives != 0].min(axis=1) for drives in ratios.T])
    return np.maximum(weights, _STUCK_WEIGHT * sliding.max(axis=1, keepdims=True))


def _windows(count: int, hop: int) -> Array:
    """Hann windows of unit sum, each overlapping half of the next."""
    phase = (np.arange(count) + 0.5) / hop - np.arange(1, max(2, -(-count // hop)))[:, None]
    return np.where(np.abs(phase) < 1, np.cos(np.pi / 2 * phase) ** 2 / hop, 0.0)
