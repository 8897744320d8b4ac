"""From a recording to smooth states, and to Y θ + k (q − rest) + preload + μ |load| sign v = τ.

Both sides are averaged alike over short windows, which keeps them exact. It takes out noise in the
accelerations, which would bias inertias towards zero, and makes the problem small at any rate of
sampling. k is a joint's spring stiffness, and μ its load_friction, under the window's mean load.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.identification.recording import Recording
from lagrange_control.progress import progress
from lagrange_control.trajectory.trajectory import low_pass

_SLOWEST = 1e-3  # rad/s or m/s
_CREEP = 0.003  # of a joint's top speed: slower than this, it bends rather than slides
_HOP = 0.3  # between windows, in periods of the cutoff frequency
_REST = 1.5  # s that are kept of a rest, at each end
_FEWEST_WINDOWS = 25
_MOST_NUMBERS = 100_000_000  # 800 MB, or 90 minutes of motion on seven joints at 8 Hz
_CHUNK = 1000  # samples whose regressor is in memory at once
_RADIAN = 0.25  # m
_ALL = slice(None)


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


def _velocity_noise(removed: Array, cutoff: float, step: float) -> Array:
    """Five standard deviations of what white position noise leaves in the filtered velocity."""
    deviation = 1.48 * np.median(np.abs(removed), axis=0)
    gain = 2 * np.pi * cutoff * np.sqrt(2 * cutoff * step / 3)
    noise: Array = np.maximum(5 * gain * deviation, _SLOWEST)
    return noise


@dataclass(frozen=True, eq=False)
class WindowedEquations:
    """One row for each window and joint."""

    regressor: Array  # (windows, n, len(θ))
    effort: Array  # (windows, n)
    slope: Array  # (windows, n): how fast the links' torque changes, by the URDF
    stuck: Array  # (windows, drives): the share of the window in which it may have stuck
    gearing: Array  # (drives, n)
    friction: int  # where in θ the drives' Coulomb friction starts
    own_drives: list[int]  # each joint's
    known_load: Array  # (windows, n): the rigid-body torque of what is not fitted
    position: Array  # (windows, n)
    rest: Array  # of each joint's spring
    radian: Array  # the travel of each joint that counts as one

    def load(self, values: Array, span: slice = _ALL) -> Array:
        """The torque of links, rotors and springs. The first two come first in θ."""
        *_, stiffness, preload = self.split(values)
        spring = stiffness * (self.position[span] - self.rest) + preload
        rigid = self.regressor[span, :, self._rigid] @ values[self._rigid]
        return rigid + spring + self.known_load[span]

    def torque(self, values: Array) -> Array:
        """The effort that `values` = [θ, μ, k, preload] predict."""
        (theta, mu, *_), load, drives = self.split(values), self.load(values), self._rigid.stop
        losses = self.regressor[..., drives:] @ theta[drives:] + mu * self.direction * np.abs(load)
        return load + losses

    def linearized(self, values: Array, span: slice) -> Array:
        """[slope, ∂τ/∂values, right side] of some windows, near `values`."""
        mu, direction = self.split(values)[1], self.direction[span]
        load, known = self.load(values, span), self.known_load[span]
        gain = mu * direction * np.sign(load)
        by_mu = (direction * np.abs(load))[:, :, None] * np.eye(len(mu))
        by_preload = (1 + gain)[:, :, None] * np.eye(len(mu))
        by_k = by_preload * (self.position[span] - self.rest)[:, :, None]
        right = self.effort[span] - known + gain * (load - known)
        rows = np.dstack([self.slope[span], self.regressor[span], by_mu, by_k, by_preload, right])
        rows[:, :, 1:][:, :, self._rigid] *= 1 + gain[:, :, None]
        return rows

    def stiction_range(self, values: Array) -> Array:
        """How far each row may be off: at rest, friction is anything up to its Coulomb value."""
        theta, mu, *_ = self.split(values)
        coulomb = np.abs(theta[self.friction : self.friction + len(self.gearing)])
        by_load = self.stuck[:, self.own_drives] * np.abs(mu * self.load(values))
        return (self.stuck * coulomb) @ self.gearing + by_load

    def split(self, values: Array) -> list[Array]:
        """θ, μ, k and the preload."""
        count = self.regressor.shape[2]
        return [values[:count], *values[count:].reshape(3, -1)]

    @cached_property
    def direction(self) -> Array:
        """(windows, n): the mean sign of each joint's velocity."""
        joints = np.arange(len(self.own_drives))
        return self.regressor[:, joints, self.friction + np.array(self.own_drives)]

    @property
    def _rigid(self) -> slice:
        return slice(self.friction - len(self.gearing))

    @cached_property
    def size(self) -> Array:
        """Each joint's typical effort, never zero."""
        size = robust_rms(self.effort)
        return np.maximum(size, max(1e-4 * size.max(), 1e-12))


def robust_rms(values: Array) -> Array:
    """Each column's RMS, with outliers clipped."""
    bound = 5 * np.percentile(np.abs(values), 95, axis=0)
    cut = np.minimum(np.abs(values), np.where(bound > 0, bound, np.inf))
    rms: Array = np.sqrt(np.mean(cut**2, axis=0))
    return rms


def windowed(
    motions: list[FilteredMotion], parameters: ParameterVector, cutoff: float
) -> WindowedEquations:
    """The equations of all `motions`, without the stretches in which the arm stood still."""
    ratios = parameters.ratios
    pieces, moving, windows = [], 0, 0
    for motion in motions:
        used = _near_motion(motion)
        hop = max(1, round(_HOP / (cutoff * (motion.time[1] - motion.time[0]))))
        length = hop * max(2, _CHUNK // hop)
        spans = [slice(start, start + length) for start in range(0, len(used), length - hop)]
        pieces += [(motion, span, used[span], hop) for span in spans if used[span].any()]
        moving += int(np.count_nonzero(motion.velocity.any(axis=1))) // hop
        windows += int(used.sum()) // hop
    most = _MOST_NUMBERS // (ratios.shape[1] * len(parameters.values))
    _check_size(windows if moving >= _FEWEST_WINDOWS else moving, most, cutoff)
    rows = []
    for motion, span, used, hop in progress(pieces, "Building equations"):
        q, v, a = motion.position[span], motion.velocity[span], motion.acceleration[span]
        means = _windows(len(used), hop)
        means = means[means @ used > 0.5]
        Y = parameters.regressor(q, v, a, motion.direction[span])
        rigid = Y[..., parameters.inertial] @ parameters.values[parameters.inertial]
        slope = np.diff(rigid, axis=0, prepend=rigid[:1]) / (motion.time[1] - motion.time[0])
        # The filter hides a short stop, so a drive that turns round may have been stuck as well.
        stuck = np.minimum(1, np.abs(1 - np.abs(motion.direction[span])) * 2)
        sides = Y, motion.effort[span], slope, stuck, q
        rows.append([np.tensordot(means, side, 1) for side in sides])
    Y, effort, slope, stuck, q = map(np.concatenate, zip(*rows, strict=True))
    layout = np.abs(ratios), parameters.friction.start, parameters.own_drives
    robot = parameters.robot
    stiffness, rest = robot.values("spring_stiffness"), robot.values("spring_rest")
    of_mimic_joints = parameters.model.mechanism.spring_torque(q) - stiffness * (q - rest)
    rest = np.where(stiffness > 0, rest, q.mean(axis=0))
    radian = np.array([_RADIAN if x.kind == "prismatic" else 1.0 for x in robot.coordinates])
    return WindowedEquations(Y, effort, slope, stuck, *layout, of_mimic_joints, q, rest, radian)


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


def _near_motion(motion: FilteredMotion) -> Array:
    """1 while the arm moves and just around that, else 0. A long rest adds no information."""
    reach = round(_REST / (motion.time[1] - motion.time[0]))
    near: Array = maximum_filter1d(motion.velocity.any(axis=1).astype(float), 2 * reach + 1)
    return near


def _windows(count: int, hop: int) -> Array:
    """Hann windows of unit sum, each overlapping half of the next."""
    phase = (np.arange(count) + 0.5) / hop - np.arange(1, max(2, -(-count // hop)))[:, None]
    return np.where(np.abs(phase) < 1, np.cos(np.pi / 2 * phase) ** 2 / hop, 0.0)
