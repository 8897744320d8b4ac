"""The frequency response of an arm with flexible gears, as a sampled controller sees it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import DriveFit

Complex = NDArray[Any]  # NumPy's stubs lose the complex type in arithmetic

ALIASING = 0.35  # of the rate: a resonance above this is hard to tell from its alias
_DRAG, _SPRING = 1e-2, 1e-6  # 1/s and 1/s²: they separate the double pole of a free joint
_LIGHTEST_MOTOR = 1e-3  # of its link


def frequency_grid(rate: float) -> Array:
    """From 0.5 rad/s to the Nyquist frequency, in steps that resolve a gear's resonance."""
    top = math.pi * rate
    knee = min(20.0, top / 4)
    fine = np.geomspace(knee, top, math.ceil(math.log(top / knee) / 0.014))
    return np.append(np.geomspace(0.5, knee, 40, endpoint=False), fine)


def resonances(fit: DriveFit, links: Array) -> Array:
    """Each gear's resonance in rad/s while the other links are locked, or infinity."""
    load = links.diagonal() + fit.behind_gear
    motor = np.maximum(fit.armature - fit.behind_gear, _LIGHTEST_MOTOR * load)
    resonance: Array = np.sqrt(fit.stiffness * (1 / load + 1 / motor))
    return resonance


def sampled_response(
    fit: DriveFit, links: Array, rate: float, frequencies: Array
) -> tuple[Complex, Complex]:
    """From the command to the measured position and velocity, each of shape (frequencies, n, n).

    `links` is M without rotors. The command is late by `fit.delay`, and held for one period. That
    is worked out exactly, mode by mode, so a resonance beyond the Nyquist frequency counts too.
    """
    size, flexible = len(links), np.flatnonzero(np.isfinite(fit.stiffness))
    total = size + len(flexible)
    # The coordinates are the motors' angles, and then the twist of each flexible gear.
    to_links = np.hstack([np.eye(size), np.eye(size)[:, flexible]])
    load = links + np.diag(fit.behind_gear)
    motors = np.maximum(fit.armature - fit.behind_gear, _LIGHTEST_MOTOR * load.diagonal())
    mass = to_links.T @ load @ to_links + np.diag(np.append(motors, np.zeros(len(flexible))))
    gears, inertia = fit.stiffness[flexible], mass.diagonal()[:size]
    stiffness = np.append(_SPRING * inertia, gears)
    damping = np.append(fit.damping + _DRAG * inertia, fit.loss[flexible] * gears)
    mobility = np.linalg.inv(mass)
    system = np.block(
        [[np.zeros((total, total)), np.eye(total)], [-mobility * stiffness, -mobility * damping]]
    )
    poles, modes = np.linalg.eig(system)
    drive = np.linalg.solve(modes, np.vstack([np.zeros((total, size)), mobility[:, :size]]))

    h = 1 / rate
    whole, part = divmod(fit.delay * rate, 1.0)
    z = np.exp(1j * frequencies * h)[:, None]
    newer = np.expm1(poles * (1 - part) * h) / poles
    older = np.expm1(poles * h) / poles - newer
    each = ((newer + older / z) / z**whole / (z - np.exp(poles * h)))[:, None, :]
    position, velocity = (modes[:size] * each) @ drive, (modes[total:][:size] * each) @ drive
    return position, velocity * low_pass(fit.velocity_lag, rate, frequencies)[:, :, None]


def low_pass(time: Array, rate: float, frequencies: Array) -> Complex:
    """The controller's first-order filter, for each of these time constants."""
    step = 1 / (time * rate + 1)
    response: Complex = step / (1 - (1 - step) * np.exp(-1j * frequencies / rate)[:, None])
    return response
