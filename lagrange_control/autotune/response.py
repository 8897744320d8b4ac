"""The frequency response of an arm with flexible gears, as a sampled controller sees it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import Curves, DriveFit, resonances
from lagrange_control.autotune.spectra import Complex
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions

GOOD_FIT, POOR_FIT, NO_FIT = 0.12, 0.25, 0.35  # of the tones' torque, left unexplained
_DRAG, _SPRING = 1e-2, 1e-6  # 1/s and 1/s²: they separate the double pole of a free joint
_SOFTEST, _STIFFEST = 0.7, 1.5  # of the measured stiffness: gears stiffen under load
_ASSUMED_SHARE, _ASSUMED_DAMPING = 0.1, 0.03  # of a rotor that turns with the link, and a ratio
_NO_ROTOR = 0.02  # of its link's inertia
_RANDOM_POSES = 4


def frequency_grid(rate: float) -> Array:
    """From 0.5 rad/s to the Nyquist frequency, in steps that resolve a gear's resonance."""
    top = math.pi * rate
    knee = min(40.0, top / 8)
    fine = np.geomspace(knee, top, math.ceil(math.log(top / knee) / 0.016))
    return np.append(np.geomspace(0.5, knee, 30, endpoint=False), fine)


def sampled_response(
    fit: DriveFit, links: Array, rate: float, frequencies: Array
) -> tuple[Complex, Complex]:
    """From the command to the measured position and velocity, each of shape (frequencies, n, n).

    `links` is M without rotors. The command is late, and held for one period. That is worked out
    exactly, mode by mode, so a resonance beyond the Nyquist frequency counts too.
    """
    size, flexible = len(links), np.flatnonzero(np.isfinite(fit.stiffness))
    total = size + len(flexible)
    # The coordinates are the motors' angles, and then the twist of each flexible gear.
    to_motors = np.eye(size, total)
    to_links = np.hstack([np.eye(size), np.eye(size)[:, flexible]])
    mass = to_links.T @ (links + np.diag(fit.behind_gear)) @ to_links
    mass += to_motors.T * fit.rotor @ to_motors
    gears, inertia = fit.stiffness[flexible], mass.diagonal()[:size]
    stiffness = np.diag(np.append(_SPRING * inertia, gears))
    damping = np.diag(np.append(fit.damping + _DRAG * inertia, fit.loss[flexible] * gears))
    damping[flexible, range(size, total)] = -fit.brake[flexible] * gears
    mobility = np.linalg.inv(mass)
    accelerations = -mobility @ np.hstack([stiffness, damping])
    poles, modes = np.linalg.eig(np.vstack([np.eye(total, 2 * total, total), accelerations]))
    push = np.vstack([np.zeros((total, size)), mobility[:, :size] * fit.gain])
    drive = np.linalg.solve(modes, push)

    def held(poles: Complex, delays: Array) -> Complex:
        """1/(s − pole) behind the hold and each joint's delay, by frequency, joint and pole."""
        whole, part = np.divmod(delays[:, None] * rate, 1.0)
        turn = 1j * frequencies[:, None, None] / rate
        newer = np.expm1(poles * (1 - part) / rate) / poles
        older = np.expm1(poles / rate) / poles - newer
        late = newer * np.exp(-turn * whole) + older * np.exp(-turn * (whole + 1))
        response: Complex = late * (1 / (np.exp(turn) - np.exp(poles / rate)))
        return response

    encoder, tachometer = (to_links if on_link else to_motors for on_link in fit.sensors)
    lag, delays = max(fit.velocity_filter, 1e-9), fit.delay + fit.velocity_delay
    filtered = (held(poles, delays) - held(np.array([-1 / lag]), delays)) / (1 + lag * poles)
    position = (encoder @ modes[:total] * held(poles, fit.delay)) @ drive
    return position, (tachometer @ modes[total:] * filtered) @ drive


class Workspace:
    """The arm's responses: at the probed pose, which comes first, and in the worst other cases.

    Those are the poses where each joint is heaviest and some at random, with softer and stiffer
    gears. The less of a joint the fit explains, the more gain and the less damping it has there.
    Where it is poor, `envelopes` has the size of the recorded response, at `tones` that are `late`.
    """

    def __init__(
        self, links: Model, fit: DriveFit, curves: Sequence[Curves], pose: Array, rate: float
    ) -> None:
        self.rate, self.frequencies = rate, frequency_grid(rate)
        here = links.mass_matrix(pose)
        drawn = links.mass_matrix(sample_positions(links.robot, 256))
        heaviest = drawn[np.unique(drawn.diagonal(axis1=1, axis2=2).argmax(axis=0))]
        misfit, self.tones = np.array([x.unexplained for x in curves]), math.tau * curves[0].tones
        flexible = _with_assumed_gears(fit, here, self.tones[-1])
        flexible = _without_rattle(flexible, here, misfit)
        doubted = replace(flexible, gain=fit.gain * (1 + np.maximum(misfit - GOOD_FIT, 0.0)))

        # Each case has a stiffness of its own, so that no resonance is stable by its phase alone.
        poses = [here, *heaviest, *drawn[:_RANDOM_POSES], *heaviest, here]
        factors = np.geomspace(_SOFTEST, _STIFFEST, len(poses))
        # Where some gears flex, the others do too.
        cases = [(here, fit if np.isinf(fit.stiffness).all() else flexible)]
        cases += [(x, _stiffened(doubted, k)) for x, k in zip(poses, factors, strict=True)]
        responses = [sampled_response(drives, x, rate, self.frequencies) for x, drives in cases]
        self.position, self.velocity = np.stack(responses, axis=1)
        self.links = np.array([x for x, _ in cases])

        lag = fit.delay + 0.5 / rate + fit.velocity_filter + fit.velocity_delay
        self.late = np.outer(self.tones, lag)  # rad
        envelopes = np.column_stack([x.recorded_mobility for x in curves])
        # Backlash moves a resonance with the amplitude, so one that fits nothing may be anywhere.
        anywhere = envelopes.max(axis=0) * np.interp(misfit, [NO_FIT, 1.0], [0.0, 2.0])
        self.envelopes = np.maximum(envelopes, anywhere) * (misfit > POOR_FIT)


def _with_assumed_gears(fit: DriveFit, links: Array, highest: float) -> DriveFit:
    """A gear that was not seen is taken to be as soft as it can be unseen."""
    rotors = fit.rotor + fit.behind_gear
    is_assumed = np.isinf(fit.stiffness) & (rotors > _NO_ROTOR * links.diagonal())
    behind = np.where(is_assumed, _ASSUMED_SHARE * rotors, fit.behind_gear)
    softest = (links.diagonal() + behind) * (1.2 * highest) ** 2
    stiffness = np.where(is_assumed, softest, fit.stiffness)
    fit = replace(fit, rotor=rotors - behind, behind_gear=behind, stiffness=stiffness)
    loss = np.where(is_assumed, 2 * _ASSUMED_DAMPING / resonances(fit, links), fit.loss)
    return replace(fit, loss=loss, brake=fit.brake * ~is_assumed)


def _without_rattle(fit: DriveFit, links: Array, misfit: Array) -> DriveFit:
    """A gear that rattles in its backlash seems well damped, which it is not under load."""
    ratio = _ASSUMED_DAMPING * np.interp(misfit, [GOOD_FIT / 2, GOOD_FIT, NO_FIT], [10, 2, 1])
    loss = np.fmin(2 * ratio / resonances(fit, links), fit.loss)
    return replace(fit, loss=loss, brake=fit.brake * np.interp(misfit, [GOOD_FIT, NO_FIT], [1, 0]))


def _stiffened(fit: DriveFit, factor: float) -> DriveFit:
    root = math.sqrt(factor)
    return replace(
        fit, stiffness=factor * fit.stiffness, loss=fit.loss / root, brake=fit.brake / root
    )
