"""The low-pass filter's cutoff: as high as the motion needs, and as low as its log's noise does.

Two differentiations turn noise in the positions, or in their times, into accelerations that never
happened. The torque does not follow those, so a fit makes the inertias too small.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import signal

from lagrange_control.errors import LogError
from lagrange_control.identification.equations import robust_rms, smooth, windowed
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.identification.recording import Recording
from lagrange_control.trajectory.trajectory import low_pass

_LOWEST, _STEP = 1.0, 0.7  # Hz, and the ratio from one trial to the next
_TRIAL = 30.0  # s of each log
# The noise's share of the acceleration. The inertias shrink by its square.
_HARMLESS, _HARMFUL = 0.02, 0.2


class _Noise(NamedTuple):
    share: float  # of the RMS acceleration
    jitter: float  # s: the RMS error of the rows' times, or 0 if they are not the cause

    def cause(self, name: str) -> str:
        if not self.jitter:
            return f"The positions in {name} are noisy or coarse"
        return (
            f"The timing of {name} is off by about {1000 * self.jitter:.2g} ms RMS, as when a "
            "script polls the arm and does not keep the driver's own timestamps"
        )


def choose_cutoff(
    recordings: list[Recording], parameters: ParameterVector, *, also: list[Recording]
) -> tuple[float, str]:
    """The cutoff, and a sentence that says why if noise lowered it.

    It is at most a fifth of any sampling rate, those of `also` included.
    """
    usual = _by_motion(recordings, min(20.0, *(0.2 / x.step for x in recordings + also)))
    cutoff, reason = usual, ""
    for recording in recordings:
        noise = _noise(recording, usual)
        if noise.share > _HARMLESS:
            best = _by_prediction(_liveliest(recording), parameters, usual)
            if best < cutoff:
                cutoff = best
                reason = f"{noise.cause(recording.name)}, so the cutoff is lowered to {best:g} Hz."
    return cutoff, reason


def doubts_about_noise(recordings: list[Recording], cutoff: float) -> Iterator[str]:
    """Whether noise is left in the accelerations at this cutoff."""
    for recording in recordings:
        if (noise := _noise(recording, cutoff)).share > _HARMFUL:
            yield (
                f"{noise.cause(recording.name)}. At a cutoff of {cutoff:g} Hz, that makes the "
                "inertias too small. Give a lower `cutoff`, or record a faster motion."
            )


def _by_motion(recordings: list[Recording], highest: float) -> float:
    """Ten times the frequency that 99% of the velocity's power lies below, and at least 8 Hz."""
    frequencies, powers = [np.zeros(1)], [np.zeros(1)]
    for recording in recordings:
        step = recording.step
        for _, position, _ in recording.stretches():
            velocity = np.gradient(low_pass(position, highest, step), step, axis=0)
            frequency, power = signal.periodogram(velocity, 1 / step, ("tukey", 0.2), axis=0)
            frequencies.append(frequency)
            powers.append(power.sum(axis=1))
    order = np.argsort(np.concatenate(frequencies))
    below = np.cumsum(np.concatenate(powers)[order])
    bandwidth = np.concatenate(frequencies)[order][np.searchsorted(below, 0.99 * below[-1])]
    return _rounded(min(max(10 * bandwidth, 8.0), highest))


def _by_prediction(recording: Recording, parameters: ParameterVector, highest: float) -> float:
    """The cutoff at which held-out torques are predicted best, for each hertz that it keeps.

    Any filter takes away some error, so a lower one must do better than in proportion. It does so
    only while noise in the accelerations is most of the error, since that falls as cutoff^2.5.
    A cutoff that leaves harmful noise is the last resort.
    """
    scores, cutoff = {}, highest
    with suppress(LogError):  # the log is too short for this cutoff
        while cutoff >= _LOWEST:
            is_noisy = _noise(recording, cutoff).share > _HARMFUL
            scores[cutoff] = is_noisy, _held_out_error(recording, parameters, cutoff) / cutoff
            if not is_noisy and scores[cutoff][1] > 1.5 * min(scores.values())[1]:
                break
            cutoff = _rounded(_STEP * cutoff)
    return min(scores, key=scores.__getitem__, default=highest)


def _held_out_error(recording: Recording, parameters: ParameterVector, cutoff: float) -> float:
    """Least squares on every other sixteenth of the motion predicts the rest, and the reverse."""
    equations = windowed(smooth(recording, cutoff, parameters.ratios), parameters, cutoff)
    size, count = equations.size, len(equations.effort)
    springs = equations.position[:, :, None] * np.eye(len(size))
    Y = np.dstack([equations.slope, equations.regressor, springs]) / size[:, None]
    effort = np.clip(equations.effort / size, -10, 10)  # a glitch would swamp the rest
    is_odd, error = 16 * np.arange(count) // count % 2 == 1, np.empty_like(effort)
    for seen in (is_odd, ~is_odd):
        rows = Y[seen].reshape(-1, Y.shape[2])
        gram = rows.T @ rows
        ridge = 1e-7 * np.diag(np.diag(gram) + 1e-6 * np.diag(gram).max())
        values = np.linalg.solve(gram + ridge, rows.T @ effort[seen].ravel())
        error[~seen] = effort[~seen] - Y[~seen] @ values
    return float(np.linalg.norm(size * robust_rms(error)))


def _liveliest(recording: Recording) -> Recording:
    """The _TRIAL seconds in which the arm travels farthest."""
    stride, count = max(1, round(0.2 / recording.step)), round(_TRIAL / recording.step)
    if len(recording.time) <= count:
        return recording
    travel = np.abs(np.diff(recording.position[::stride], axis=0)).sum(axis=1)
    start = stride * int(np.convolve(travel, np.ones(count // stride), "valid").argmax())
    rows = slice(start, start + count)
    time, position, effort = recording.time, recording.position, recording.effort
    return replace(recording, time=time[rows], position=position[rows], effort=effort[rows])


def _noise(recording: Recording, cutoff: float) -> _Noise:
    """What lies above the usual cutoffs is taken for white noise, which the filter lets part of."""
    step, parts = recording.step, []
    for _, raw, _ in _liveliest(recording).stretches():
        velocity = np.gradient(low_pass(raw, cutoff, step), step, axis=0)
        removed = raw - low_pass(raw, min(20.0, 0.2 / step), step)
        parts.append([removed, velocity, np.gradient(velocity, step, axis=0)])
    if not parts:
        return _Noise(0.0, 0.0)
    removed, velocity, acceleration = map(np.concatenate, zip(*parts, strict=True))
    deviation = np.linalg.norm(robust_rms(removed)) / np.sqrt(1 - min(40 * step, 0.4))
    gain = (2 * np.pi * cutoff) ** 2 * np.sqrt(2 * cutoff * step / 5)
    share = gain * deviation / max(float(np.linalg.norm(robust_rms(acceleration))), 1e-12)
    # A wrong time gives an error in proportion to the speed, and an encoder does not.
    is_fast = np.abs(velocity) > np.median(np.abs(velocity), axis=0)
    fast, slow = (np.linalg.norm(robust_rms(removed * rows)) for rows in (is_fast, ~is_fast))
    jitter = deviation / np.linalg.norm(robust_rms(velocity)) if fast > 2 * slow else 0.0
    return _Noise(float(share), float(jitter))


def _rounded(cutoff: float) -> float:
    return float(f"{cutoff:.2g}")
