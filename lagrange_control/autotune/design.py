"""The stiffest gains that keep their margins across the workspace."""

from dataclasses import replace
from itertools import product

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import DriveFit
from lagrange_control.autotune.margins import (
    Gains,
    Margins,
    arm_margins,
    characteristic_loci,
    joint_loops,
    joint_margins,
)
from lagrange_control.autotune.response import (
    ALIASING,
    Complex,
    frequency_grid,
    resonances,
    sampled_response,
)
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import RunError

GAIN_MARGIN, PHASE_MARGIN = 6.0, 40.0  # dB and degrees
_DISTANCE = 0.4  # the modulus margin, min |1 + L|
_SLOWEST, _FASTEST = 0.8, 60.0  # rad/s
_ROLL_OFFS, _ZETAS = (0.0, 0.003, 0.008, 0.02, 0.04, 0.07), (0.45, 0.6, 0.9)
_DRIVER_BOUND = 0.6  # Kd × period, just under what the controller accepts
_STIFFNESSES = (0.7, 1.5)  # of the measured one: gears stiffen under load
_ASSUMED_SHARE, _ASSUMED_DAMPING = 0.1, 0.03
_MOTION = 2.5  # rad/s: the frequency of the torque errors that a usual motion makes
_TRIM, _MOST_TRIMS = 0.92, 100


class WorkspaceResponse:
    """The arm's response at the probed pose, which comes first, and at the worst others.

    Those are the poses where each joint is heaviest, and some at random, with softer and stiffer
    gears. A gear whose resonance was not found is taken to ring just above the probe's tones.
    """

    def __init__(
        self, links: Model, fit: DriveFit, pose: Array, rate: float, highest: float, extra: Array
    ) -> None:
        """`highest` is the top tone, and `extra` the inertia that feedback adds to the model's."""
        self.rate, self.frequencies = rate, frequency_grid(rate)
        here = links.mass_matrix(pose)
        drawn = links.mass_matrix(sample_positions(links.robot, 256))
        heaviest = np.unique(drawn.diagonal(axis1=1, axis2=2).argmax(axis=0))
        fit = _without_aliased_damping(fit, here, rate)
        others = [
            _with_assumed_gears(fit, here, highest, factor) for factor in (1.0, *_STIFFNESSES)
        ]
        # Where some gears flex, the others do too.
        cases = [(here, fit if np.isinf(fit.stiffness).all() else others[0])]
        cases += [(inertia, others[k % 3]) for k, inertia in enumerate(drawn[:9])]
        cases += product([here, *drawn[heaviest]], others[1:])
        own = np.diag(fit.armature + extra)
        responses = [
            np.array(sampled_response(drives, inertia, rate, self.frequencies)) @ (inertia + own)
            for inertia, drives in cases
        ]
        self._position, self._velocity = np.stack(responses, axis=1)
        self._diagonals = [
            x.diagonal(axis1=2, axis2=3).copy() for x in (self._position, self._velocity)
        ]
        self.inertia = np.max([(inertia + own).diagonal() for inertia, _ in cases], axis=0)

    def loops(self, gains: Gains, cases: np.ndarray | slice = slice(None)) -> Complex:
        """L, of shape (cases, frequencies, n, n), cut open at the commanded acceleration."""
        p, d = gains.response(self.rate, self.frequencies)
        loops: Complex = p[..., None] * self._position[cases] + d[..., None] * self._velocity[cases]
        return loops

    def diagonal_loops(self, gains: Gains) -> Complex:
        """The diagonal of L, which is quick and near each joint's loop."""
        p, d = gains.response(self.rate, self.frequencies)
        loops: Complex = p * self._diagonals[0] + d * self._diagonals[1]
        return loops


def _without_aliased_damping(fit: DriveFit, links: Array, rate: float) -> DriveFit:
    """Near the Nyquist frequency, the fit takes aliasing for damping. So assume little of it."""
    resonance = resonances(fit, links)
    if not (np.isfinite(resonance) & (resonance > 2 * np.pi * ALIASING * rate)).any():
        return fit
    most = np.where(np.isfinite(resonance), 2 * _ASSUMED_DAMPING / resonance, np.inf)
    return replace(fit, loss=np.minimum(fit.loss, most))


def _with_assumed_gears(fit: DriveFit, links: Array, highest: float, factor: float) -> DriveFit:
    is_assumed = np.isinf(fit.stiffness) & (fit.armature > 0.01 * links.diagonal())
    behind = np.where(is_assumed, _ASSUMED_SHARE * fit.armature, fit.behind_gear)
    per_unit = resonances(replace(fit, behind_gear=behind, stiffness=np.ones(len(links))), links)
    stiffness = np.where(is_assumed, (1.2 * highest / per_unit) ** 2, fit.stiffness)
    loss = np.where(is_assumed, 2 * _ASSUMED_DAMPING / (1.2 * highest), fit.loss)
    return replace(fit, behind_gear=behind, stiffness=factor * stiffness, loss=loss / factor**0.5)


def choose_gains(space: WorkspaceResponse, fit: DriveFit, most_damping: Array) -> Gains:
    """`most_damping` bounds each joint's Kd, for the noise that it passes on."""
    size, choices = len(most_damping), []
    for roll_off in _ROLL_OFFS:
        # A low-pass lets this much less of white noise through.
        bound = most_damping * np.sqrt(1 + 2 * roll_off * space.rate)
        bound = np.minimum(bound, _DRIVER_BOUND * space.rate)
        tried = [_highest_omega(space, np.full(size, zeta), roll_off, bound) for zeta in _ZETAS]
        errors = np.array([_error(space, fit, gains) for gains in tried])
        omega, zeta = np.array([x[:2] for x in tried])[errors.argmin(axis=0), :, range(size)].T
        choices.append((np.linalg.norm(errors.min(axis=0)), Gains(omega, zeta, roll_off)))
    trimmed: list[tuple[float, Gains]] = []
    for uncoupled_error, gains in sorted(choices, key=lambda choice: choice[0])[:3]:
        if (not trimmed or uncoupled_error < 0.8 * trimmed[0][0]) and (
            safe := _with_coupled_margins(space, fit, gains)
        ):
            trimmed.append((float(np.linalg.norm(_error(space, fit, safe))), safe))
            trimmed.sort(key=lambda choice: choice[0])
    if not trimmed:
        raise RunError(
            f"No gains keep {GAIN_MARGIN:g} dB and {PHASE_MARGIN:g}° with {1e3 * fit.delay:.1f} ms "
            f"of delay at {space.rate:g} Hz. Raise the driver's rate, or shorten its delay."
        )
    return trimmed[0][1]


def _meets_margins(margins: Margins) -> np.ndarray:
    gain, phase, distance = margins
    return (gain >= GAIN_MARGIN + 0.1) & (phase >= PHASE_MARGIN + 0.2) & (distance >= _DISTANCE)


def _highest_omega(space: WorkspaceResponse, zeta: Array, roll_off: float, bound: Array) -> Gains:
    """Bisect for each joint's ω, as if it were alone."""
    low = np.full(len(zeta), _SLOWEST)
    high = np.clip(bound / (2 * zeta), _SLOWEST, _FASTEST)
    for _ in range(6):
        omega = np.sqrt(low * high)
        loops = space.diagonal_loops(Gains(omega, zeta, roll_off))
        meets = _meets_margins(joint_margins(loops, space.frequencies, omega)).all(axis=0)
        low, high = np.where(meets, omega, low), np.where(meets, high, omega)
    return Gains(low, zeta, roll_off)


def _error(space: WorkspaceResponse, fit: DriveFit, gains: Gains) -> Array:
    """A figure proportional to each joint's tracking error under a small model error."""
    p, d = (x[0] for x in gains.response(space.rate, np.array([_MOTION])))
    s = 1j * _MOTION
    stiffness = abs(space.inertia * (p + d * s) + fit.damping * s)
    error: Array = (fit.friction + 2 * space.inertia) / stiffness
    return error


def _with_coupled_margins(space: WorkspaceResponse, fit: DriveFit, gains: Gains) -> Gains | None:
    """Lower ω where coupling between joints costs margin, until every loop has its margins."""
    cases: np.ndarray | None = None  # those that failed last. All are checked again at the end.
    together = False
    for _ in range(_MOST_TRIMS):
        loops = space.loops(gains, slice(None) if cases is None else cases)
        each = joint_loops(loops)
        fails = ~_meets_margins(joint_margins(each, space.frequencies, gains.omega))
        risk = (_inverse_disk_margin(each) * fails[:, None]).max(axis=2)
        failed = fails.any(axis=1)
        if together and not failed.any():
            loci = characteristic_loci(loops)
            failed = ~_meets_margins(arm_margins(loci, space.frequencies, gains.omega))
            risk = _inverse_disk_margin(loci).max(axis=2)
        if failed.any():
            errors = _error(space, fit, gains)
            worst = loops[failed, risk[failed].argmax(axis=1)]
            softer = np.any([_joints_to_soften(loop, errors) for loop in worst], axis=0)
            gains = gains._replace(omega=gains.omega * np.where(softer, _TRIM, 1.0))
            cases = (np.arange(len(loops)) if cases is None else cases)[failed]
        elif together and cases is None:
            return gains
        else:
            cases, together = None, True
    return None


def _inverse_disk_margin(loops: Complex) -> Array:
    """It weighs gain and phase together, and grows without bound towards instability."""
    risk: Array = abs(1 - loops) / abs(1 + loops)
    return risk


def _joints_to_soften(loop: Complex, errors: Array) -> np.ndarray:
    """Of the joints in the least stable mode, those whose tracking needs its gain least."""
    loci, shapes = np.linalg.eig(loop)
    mode = _inverse_disk_margin(loci).argmax()
    part = abs(shapes[:, mode] * np.linalg.pinv(shapes)[mode])
    priority = (part > 0.15 * part.max()) * part / errors**2
    chosen: np.ndarray = priority > 0.7 * priority.max()
    return chosen
