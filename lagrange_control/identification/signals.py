"""From a recording to smooth positions, velocities and accelerations, without phase lag."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError
from lagrange_control.identification.recording import Recording

_ORDER = 4  # run forwards and backwards, which doubles it and cancels the lag
_SLOWEST = 1e-3  # rad/s or m/s
_CREEP = 0.003  # of a joint's top speed: slower than this, it bends rather than slides


@dataclass(frozen=True, eq=False)
class FilteredMotion:
    """One filtered, evenly sampled stretch. The joints' arrays have shape (N, n).

    A velocity that cannot be told from noise or creep is exactly zero.
    """

    time: Array
    position: Array
    velocity: Array
    acceleration: Array
    effort: Array
    direction: Array  # (N, drives): sign(speed), filtered as Coulomb friction is in the effort


def smooth(recording: Recording, cutoff: float, ratios: Array) -> list[FilteredMotion]:
    """Filter position and effort alike, differentiate, and thin to ten samples a cutoff period.

    The drives turn at `ratios` @ v. Logged velocities are not used: drivers filter them with a
    lag, or fill them with zeros.
    """
    step = recording.step
    if cutoff > 0.4 / step:
        raise LogError(
            f"{recording.name}: sampled at {1 / step:.3g} Hz, it allows a cutoff of at most "
            f"{0.4 / step:.3g} Hz, not {cutoff:g}."
        )
    edge = round(1.5 / (cutoff * step))  # the filter has not settled this near an end
    keep = slice(edge, -edge, max(1, int(1 / (max(10 * cutoff, 100) * step) + 1e-6)))
    motions = []
    for time, raw, effort in recording.stretches():
        if len(time) < 3 * edge:
            continue
        position = low_pass(raw, cutoff, step)
        velocity = np.gradient(position, step, axis=0)
        acceleration = np.zeros_like(position)
        acceleration[1:-1] = np.diff(position, 2, axis=0) / step**2
        speed = np.abs(velocity)
        noise = _velocity_noise(raw - position, cutoff, step)
        still = speed < np.maximum(noise, _CREEP * speed[keep].max(axis=0))
        velocity[still] = 0.0
        acceleration[:, still[keep].all(axis=0)] = 0.0
        effort, direction = (
            low_pass(x, cutoff, step) for x in (effort, np.sign(velocity @ ratios.T))
        )
        channels = (time, position, velocity, acceleration, effort, direction)
        motions.append(FilteredMotion(*(channel[keep].copy() for channel in channels)))
    if not motions:
        raise LogError(
            f"{recording.name}: no stretch without gaps or jumps is long enough to filter at "
            f"{cutoff:g} Hz. That takes {max(3 * edge, 30) * step:.2g} s."
        )
    return motions


def low_pass(values: Array, cutoff: float, step: float) -> Array:
    """Each column, through a Butterworth filter without lag."""
    sections = signal.butter(_ORDER, cutoff, fs=1 / step, output="sos")
    padding = min(len(values) - 1, round(3 / (cutoff * step)))
    filtered: Array = signal.sosfiltfilt(sections, values, axis=0, padlen=padding)
    return filtered


def _velocity_noise(removed: Array, cutoff: float, step: float) -> Array:
    """Five standard deviations of what white position noise leaves in the filtered velocity."""
    deviation = 1.48 * np.median(np.abs(removed), axis=0)
    gain = 2 * np.pi * cutoff * np.sqrt(2 * cutoff * step / 3)
    noise: Array = np.maximum(5 * gain * deviation, _SLOWEST)
    return noise
