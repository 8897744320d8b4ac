"""Telling a noisy recording from a plan, and smoothing it so that an arm can follow it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from lagrange_control.arrays import Array

_FEWEST_POINTS, _FEWEST_ROWS, _WIDEST = 30, 100, 600
_NOISE = 3e-5, 5e-3  # rad or m: less is within any tolerance, and more is a path
_WRAP = 5.0  # rad
_LONGEST_STEP = 0.11  # s: points further apart are waypoints
_MOST_SAMPLES = 1_000_000
_ROUGH = 0.2  # rad/s² by which the acceleration jumps about from point to point
_CUTOFFS = (8.0, 5.5, 4.0, 3.0, 2.0)  # Hz: deliberate hand motion is slower than these
_STEP = 0.01  # s between the points of the result


class Smoothed(NamedTuple):
    """The new points, the cutoff in Hz, and the most that each joint's positions have moved."""

    times: Array
    tables: tuple[Array, Array, Array]
    cutoff: float
    shift: Array


def is_noisy(times: Array, q: Array, v: Array | None) -> bool:
    """Whether the curve through the points owes much of its acceleration to noise.

    A plan's acceleration may jump too, but not at most of its points.
    """
    if len(times) < _FEWEST_POINTS or _step(times) > _LONGEST_STEP:
        return False
    h = np.diff(times)[:, None]
    slope = np.diff(q, axis=0) / h
    acceleration = np.diff(slope, axis=0) / ((h[1:] + h[:-1]) / 2)
    jumps = abs(np.diff(acceleration, 2, axis=0))
    if v is not None:  # what a cubic needs to reconcile them with the positions
        jumps += (6 * abs(slope - (v[1:] + v[:-1]) / 2) / h)[2:-1]
    for joint, is_moving in enumerate((slope[2:-1] != 0).T):
        if is_moving.sum() >= _FEWEST_POINTS / 3:
            usual = np.percentile(abs(acceleration[1:-1][is_moving, joint]), 75)
            if np.median(jumps[is_moving, joint]) > max(_ROUGH, 0.3 * usual):
                return True
    return False


def smoothed(times: Array, q: Array) -> Smoothed:
    """A low-pass without lag, at the lowest cutoff that takes off no more than the noise."""
    from scipy.signal import butter, sosfiltfilt  # slow to import, and seldom needed

    duration = times[-1] - times[0]
    even = np.linspace(times[0], times[-1], round(duration / _step(times)) + 1)
    rate = (len(even) - 1) / duration
    raw = np.column_stack([np.interp(even, times, column) for column in q.T])

    def low_pass(cutoff: float) -> Array:
        padding = min(math.ceil(3 * rate / cutoff), len(even) - 1)
        return np.array(
            sosfiltfilt(butter(4, cutoff, fs=rate, output="sos"), raw, 0, padlen=padding)
        )

    cutoff = min(_CUTOFFS[0], rate / 4)
    best = lightest = low_pass(cutoff)
    noise = np.maximum(4 * (raw - lightest).std(axis=0), 2e-4)
    for lower in (x for x in _CUTOFFS if x < rate / 4):
        if (abs((trial := low_pass(lower)) - lightest) > noise).any():
            break
        cutoff, best = lower, trial
    # The filter rings a little, and a recording may touch a joint's limit.
    low, high = best.min(axis=0), best.max(axis=0)
    floor, ceiling = (np.clip(x, q.min(axis=0), q.max(axis=0)) for x in (low, high))
    best = floor + (best - low) * (ceiling - floor) / np.maximum(high - low, 1e-300)
    curve = CubicSpline(even, best)
    points = np.linspace(times[0], times[-1], min(math.ceil(duration / _STEP) + 1, len(even)))
    tables = curve(points), curve(points, 1), curve(points, 2)
    return Smoothed(points, tables, cutoff, abs(curve(times) - q).max(axis=0))


def unwrapped(q: Array, is_continuous: np.ndarray | bool) -> Array:
    """Without the jumps of an angle that is given within one turn, as from π to −π.

    A step is such a jump if it is an ordinary one the short way round. Other turns are meant.
    """
    if len(q) < 3 or not np.any(is_continuous):
        return q
    steps = np.diff(q, axis=0)
    ordinary = np.where(abs(steps) < math.pi, abs(steps), 0.0).max(axis=0)
    jumps = (abs(steps) > _WRAP) & (math.tau - abs(steps) < 2 * ordinary) & is_continuous
    turns = np.sign(steps) * jumps * (np.ptp(q, axis=0) < math.tau + 1e-3)
    return np.vstack([q[:1], q[1:] - math.tau * turns.cumsum(axis=0)])


def denoised(q: Array) -> tuple[Array, float]:
    """Rows without their noise, if they have any, and the standard deviation of that."""
    noise = 0.0
    for rows in (q[::k] for k in (1, 4, 16, 64) if len(q) >= k * _FEWEST_ROWS):
        # Far enough apart, noise is white. Then 80% of these are within 10.7 σ and 39 σ.
        fourth, sixth = (np.percentile(abs(np.diff(rows, k, axis=0)), 80, axis=0) for k in (4, 6))
        sigma = fourth / 10.7 * (sixth > 3 * fourth)
        noise = max(noise, float((sigma * (sigma < _NOISE[1])).max()))
    if noise < _NOISE[0]:
        return q, 0.0
    from scipy.signal import savgol_filter  # slow to import, and seldom needed

    best, window = q, 9
    while window < min(len(q) / 4, _WIDEST):
        if abs((trial := savgol_filter(q, window, 3, axis=0)) - q).max() > 6 * noise:
            break
        best, window = trial, 2 * window - 1
    return np.clip(best, q.min(axis=0), q.max(axis=0)), noise


def _step(times: Array) -> float:
    return max(float(np.median(np.diff(times))), (times[-1] - times[0]) / (_MOST_SAMPLES - 1))
