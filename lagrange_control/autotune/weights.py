"""Each motor's torque gain and each link's weight, from the torques that hold a few poses.

    gain × τ = g(q)

A heavier arm and weaker motors look alike, unless a known mass tells them apart. Otherwise the fit
shares an error between them by how far each is usually wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from lagrange_control.arrays import Array
from lagrange_control.autotune.held import Weighing
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.mechanism import GROUND
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model

# How far things are usually wrong: a mass by this share, its centre by this many metres, and the
# centre of a known mass, which is taken to hang at the tool, by that many.
_MASS, _CENTRE, _KNOWN_CENTRE = 0.15, 0.01, 0.05


class Weights(NamedTuple):
    """`spread` is the share by which each gain is still uncertain."""

    gain: Array
    spread: Array
    changes: Array  # for each moving body: the logarithm of its mass's factor, and a shift

    def applied(self, robot: Robot) -> Robot:
        """`robot` with the fitted links."""
        inertials = {}
        for name, (body, pose) in Model(robot).mechanism.frames.items():
            old = robot.link(name).inertial
            if body != GROUND and old.mass > 0 and self.changes[body].any():
                factor, shift = np.exp(self.changes[body, 0]), self.changes[body, 1:] @ pose[:3, :3]
                new = factor * old.mass, old.center + shift, factor * np.array(old.inertia)
                inertials[name] = Inertial.from_arrays(*new)
        return robot.with_inertials(inertials)


def fit_weights(
    weighings: Sequence[Weighing],
    bare: Model,
    loaded: Model,
    tool: str,
    noise: Array,
    gain_spread: float,
    *,
    fits_links: bool,
) -> Weights:
    """`loaded` is `bare` with its payload. A torque that is NaN was not measured.

    `noise` is that of each joint's torques, and `gain_spread` how far a gain is usually wrong.
    """
    q, torque, mass = (np.array(x) for x in zip(*weighings, strict=True))
    size, moments = q.shape[1], bare.inertial_parameters().reshape(-1, 10)[:, :4]
    regressor = bare.regressor(q, 0 * q, 0 * q).reshape(*q.shape, -1, 10)[..., :4]
    body, pose = bare.mechanism.frames[tool]
    known = regressor[:, :, body] * mass[:, None, None] * (body != GROUND)
    modelled, is_seen = loaded.gravity(q), np.isfinite(torque)
    links = np.tile([_MASS, *[_CENTRE] * 3], len(moments)) * fits_links
    spreads = np.concatenate([np.full(size, gain_spread), [_KNOWN_CENTRE] * 3, links])

    def residuals(unknowns: Array) -> Array:
        gain, centre, changes = np.split(unknowns * spreads, [size, size + 3])
        changes = changes.reshape(-1, 4)
        shifted = moments + moments[:, :1] * changes * [0, 1, 1, 1]
        added = np.tensordot(regressor, np.exp(changes[:, :1]) * shifted - moments, 2)
        weight = modelled + added + known @ np.append(1.0, pose[:3, 3] + centre)
        return np.append(((weight / np.exp(gain) - torque) / noise)[is_seen], unknowns)

    fit = least_squares(residuals, 0 * spreads)
    values, left = fit.x * spreads, np.linalg.inv(fit.jac.T @ fit.jac).diagonal() ** 0.5 * spreads
    return Weights(np.exp(values[:size]), left[:size], values[size + 3 :].reshape(-1, 4))
