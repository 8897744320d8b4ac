"""Gain and phase margins of computed torque's loop, for each joint and for all at once."""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.spectra import Complex

_ABOVE_INTEGRAL = 1.7  # of √(Ki/Kd)
_MOST_GAIN = 60.0  # dB


class Gains(NamedTuple):
    """For each joint: the settings of these names, and what feedback adds to its inertia."""

    omega: Array
    zeta: Array
    extra_inertia: Array
    roll_off: Array
    integral_ratio: Array

    @property
    def lowest(self) -> Array:
        """The frequency from which margins count. Below it, the integrator crosses −180°."""
        lowest: Array = _ABOVE_INTEGRAL * self.omega * np.sqrt(self.integral_ratio / 2 / self.zeta)
        return lowest

    def response(self, rate: float, frequencies: Array) -> tuple[Complex, Complex]:
        """The feedback on position and on velocity, each of shape (frequencies, n)."""
        turn = 1j * frequencies[:, None] / rate
        integral, smooth = (
            1 / rate / np.expm1(turn),
            1 / (1 - self.roll_off * rate * np.expm1(-turn)),
        )
        omega = self.omega
        return omega**2 + self.integral_ratio * omega**3 * integral, 2 * self.zeta * omega * smooth


class Margins(NamedTuple):
    """By how many dB the gain may rise, and by how many degrees the phase may turn."""

    gain: Array
    phase: Array


def joint_loops(loops: Complex) -> Complex:
    """Each joint's loop with all others closed, from matrices L of shape (..., n, n)."""
    sensitivity = np.linalg.inv(np.eye(loops.shape[-1]) + loops)
    each: Complex = 1 / sensitivity.diagonal(axis1=-2, axis2=-1) - 1
    return each


def joint_margins(loops: Complex, frequencies: Array, lowest: Array) -> Margins:
    """The margins of loops of shape (..., frequencies, n), as arrays of shape (..., n)."""
    return _margins(loops[..., :-1, :], loops[..., 1:, :], frequencies, lowest)


def arm_margins(loops: Complex, frequencies: Array, lowest: Array) -> Margins:
    """Each pose's margins when all gains change together: the generalised Nyquist criterion."""
    loci = np.linalg.eigvals(loops)
    before, after = loci[:, :-1], loci[:, 1:]
    nearest = abs(before[..., :, None] - after[..., None, :]).argmin(axis=-1)
    each = _margins(before, np.take_along_axis(after, nearest, -1), frequencies, lowest.max())
    return Margins(*(x.min(axis=-1) for x in each))


def _margins(before: Complex, after: Complex, frequencies: Array, lowest: Array) -> Margins:
    """From the straight pieces of Nyquist curves, each from `before` to `after`."""
    crosses = (before.imag * after.imag <= 0) & (frequencies[1:, None] > lowest)
    crosses[..., -1, :] = True  # at the Nyquist frequency every curve meets its mirror image
    share = abs(before.imag) / (abs(before.imag) + abs(after.imag) + 1e-300)
    reach = np.where(crosses, -(before.real + share * (after.real - before.real)), 0.0)
    gain = -20 * np.log10(np.maximum(reach.max(axis=-2), 10 ** (-_MOST_GAIN / 20)))

    inside, outside = abs(before) - 1, abs(after) - 1
    where = np.nonzero(inside * outside <= 0)
    share = abs(inside[where]) / (abs(inside[where]) + abs(outside[where]) + 1e-300)
    phase = np.full(before.shape, 180.0)
    phase[where] = abs(np.angle(-before[where] - share * (after - before)[where], deg=True))
    return Margins(gain, phase.min(axis=-2))
