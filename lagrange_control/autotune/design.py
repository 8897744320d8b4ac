"""The gains that track best, of those that keep their margins across the workspace.

A Nyquist curve that avoids the disk through −1/2 and through the unit circle at ±40° has both
margins. For S = (I + L)⁻¹ that means |S − centre| ≤ radius. It must hold for S's diagonal, which is
each joint with the others closed, and for its eigenvalues, which are all joints at once. In
logarithms these bounds are nearly linear in the gains, so a few linear programs find the best.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from lagrange_control.arrays import Array
from lagrange_control.autotune.fit import DriveFit
from lagrange_control.autotune.response import Workspace
from lagrange_control.autotune.spectra import Complex
from lagrange_control.errors import RunError

GAIN_MARGIN, PHASE_MARGIN = 6.0, 40.0  # dB and degrees
_CENTRE, _RADIUS = 0.62, 1.35  # 1.38 would leave nothing in hand
_OMEGAS, _ZETAS = (0.5, 80.0), (0.35, 1.2)
_INTEGRALS = 0.2, 1.0  # the least and the most integral ratio, over ζ
_ROLL_OFFS, _NO_ROLL_OFF = (0.001, 0.012, 0.06), 0.002  # s: to start from, and a log's offset
_LONGEST_ROLL_OFF = 0.08  # s
_DRIVER_BOUND = 0.6  # Kd × period, just under what the controller accepts
_MOST_EXTRA = 3.0  # times a joint's lightest inertia
_MOTION = np.array([2.0, 5.0, 12.0, 30.0])  # rad/s: where errors in the model's torque act
_NEAR = 0.7  # of the radius: from here a point is one of the bounds
_KINDS = 5  # of unknown, for each joint
_STEPS, _REACH, _PENALTY = 25, 0.3, 8.0
_SETTLED = 0.02  # a step that promises one joint less than this share is not taken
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
        integral = 1 / rate / np.expm1(turn)
        smooth = 1 / (1 - self.roll_off * rate * np.expm1(-turn))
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


class Joints(NamedTuple):
    """What the choice needs to know of each joint, beside its response."""

    armature: Array  # in the controller's model
    lightest: Array  # its inertia there
    disturbance: Array  # by how much the model's torque is likely to be wrong
    position_noise: Array
    velocity_noise: Array
    most_noise: Array  # the RMS torque that those may cause


class Design(NamedTuple):
    """The gains, each joint's loop in each case, and the margins of those and of the whole."""

    gains: Gains
    loops: Complex
    each: Margins
    together: Margins
    is_noisy: np.ndarray  # for each joint, whether its sensor's noise limits its gains


class _Search:
    """A choice is the logarithms of each ω, ζ, inertia, roll-off, and integral ratio over ζ."""

    def __init__(self, space: Workspace, fit: DriveFit, joints: Joints) -> None:
        self._space, self._fit, self._joints = space, fit, joints
        self._eye = np.eye(len(joints.armature))
        self._inertias = space.links + np.diag(joints.armature)
        self._heaviest = self._inertias.diagonal(axis1=1, axis2=2).max(axis=0)
        # Computed torque scales its gains by inertia, which leaves a light, viscous joint too soft.
        most = _MOST_EXTRA + fit.damping * (fit.delay + 1 / space.rate) / joints.lightest
        self._low = self.choice(_OMEGAS[0], _ZETAS[0], 1.0, 0.0, _INTEGRALS[0])
        self._high = self.choice(_OMEGAS[1], _ZETAS[1], most, _LONGEST_ROLL_OFF, _INTEGRALS[1])

    def choice(
        self, omega: float, zeta: float, inertia: Array | float, roll_off: float, integral: float
    ) -> Array:
        ones = np.ones(len(self._eye))
        rows = omega, zeta, inertia, roll_off + _NO_ROLL_OFF, integral
        choice: Array = np.log(np.concatenate([x * ones for x in rows]))
        return choice

    def gains(self, choice: Array) -> Gains:
        omega, zeta, inertia, roll_off, integral = np.exp(choice).reshape(_KINDS, -1)
        roll_off = np.maximum(roll_off - _NO_ROLL_OFF, 0.0)
        return Gains(omega, zeta, (inertia - 1) * self._joints.lightest, roll_off, integral * zeta)

    def _feedback(self, choice: Array) -> Complex:
        return np.array(self.gains(choice).response(self._space.rate, self._space.frequencies))

    def loops(self, choice: Array) -> Complex:
        """L, of shape (cases, frequencies, n, n), cut open at the commanded acceleration."""
        p, d = self._feedback(choice)[..., None]
        fed_back = p * self._space.position + d * self._space.velocity
        inertias = self._inertias + np.diag(self.gains(choice).extra_inertia)
        loops: Complex = fed_back.reshape(len(inertias), -1, len(self._eye)) @ inertias
        return loops.reshape(fed_back.shape)

    def figures(self, choice: Array) -> Array:
        """The logarithms of the tracking error, and of three things over their bounds: the noise,
        Kd, and the loop's gain by the recorded response."""
        gains, joints, rate = self.gains(choice), self._joints, self._space.rate
        p, d = gains.response(rate, _MOTION)
        s, inertia = 1j * _MOTION[:, None, None], self._inertias[0]
        feedback = (inertia + np.diag(gains.extra_inertia)) * (p[:, None] + d[:, None] * s)
        late = np.exp(-s * (self._fit.delay + 0.5 / rate))
        stiffness = inertia * s * s + np.diag(self._fit.damping) * s + feedback * late
        errors = np.linalg.inv(stiffness) * joints.disturbance / s
        squares = _MOTION @ (abs(errors) ** 2).sum(axis=2)
        # The worst joint counts most. Of equal gains, those with the least extra inertia are best.
        error = np.log(squares.sum()) / 2 + np.log(squares).mean() / 4
        error += 0.05 * choice.reshape(_KINDS, -1)[2].mean()
        kd = 2 * gains.zeta * gains.omega
        damped = kd * joints.velocity_noise / np.sqrt(1 + 2 * gains.roll_off * rate)
        noise = np.hypot(damped, gains.omega**2 * joints.position_noise) + 1e-30
        noise *= (self._heaviest + gains.extra_inertia) / joints.most_noise
        fastest = np.maximum(kd, gains.omega / (2 * gains.zeta)) / (_DRIVER_BOUND * rate)
        p, d = gains.response(rate, tones := self._space.tones)
        # Feedback that lags by more than a right angle drives a joint, whatever its resonances.
        damper, late = d + p / (1j * tones[:, None]), self._space.late
        driving = np.maximum(-(damper * np.exp(-1j * late)).real, abs(damper) * (late > np.pi / 2))
        recorded = driving * self._space.envelopes
        recorded = 2 * recorded.max(axis=0) * (self._heaviest + gains.extra_inertia) + 1e-30
        return np.concatenate([[error], np.log([noise, fastest, recorded]).ravel()])

    def _bounds(self, choice: Array) -> tuple[Array, Array]:
        """log(|S − centre| / radius) wherever that is near zero, and its slopes."""
        space, eye = self._space, self._eye
        sensitivity = np.linalg.inv(eye + self.loops(choice))
        shifted = (sensitivity - _CENTRE * eye) / _RADIUS
        diagonal = shifted.diagonal(axis1=2, axis2=3)
        case, tone, joint = np.nonzero(_is_peak(abs(diagonal)))
        found = [(case, tone, diagonal[case, tone, joint], eye[joint], eye[joint])]

        # Eigenvalues are dear. The trace of a high power shows where the largest of them peak.
        power = shifted
        for _ in range(3):
            power = power @ power
        case, tone = np.nonzero(_is_peak(abs(power.trace(axis1=2, axis2=3)) ** (1 / 8)))
        values, right = np.linalg.eig(shifted[case, tone])
        point, mode = np.nonzero(abs(values) > _NEAR)
        vectors = np.linalg.pinv(right, 1e-12)[point, mode], right[point, :, mode]
        found.append((case[point], tone[point], values[point, mode], *vectors))

        # A value u S x changes by −u S dL S x.
        case, tone, values, left, right = (np.concatenate(x) for x in zip(*found, strict=True))
        left = np.einsum("ki,kij->kj", left, sensitivity[case, tone]) / (-_RADIUS * values[:, None])
        right = np.einsum("kij,kj->ki", sensitivity[case, tone], right)
        plant = np.array([space.position[case, tone], space.velocity[case, tone]])
        extra = self.gains(choice).extra_inertia
        pushed = np.einsum("kij,kj->ki", self._inertias[case], right) + extra * right
        by_feedback = left * np.einsum("akij,kj->aki", plant, pushed)
        by_extra = np.einsum("aki,akij->kj", left * self._feedback(choice)[:, tone], plant) * right
        rows = np.repeat(np.eye(_KINDS), len(eye), axis=1)  # each joint's feedback is its own
        changes = _slopes(self._feedback, choice, rows)[:, :, tone]
        slopes = np.einsum("raki,aki->kri", changes, by_feedback)
        slopes[:, 2] = by_extra * (extra + self._joints.lightest)
        return np.log(abs(values)), slopes.real.reshape(len(values), len(choice))

    def _linearised(self, choice: Array) -> tuple[float, Array, Array]:
        """The merit, which is lower for better gains, and the error and all bounds with slopes."""
        values, slopes = self._bounds(choice)
        values = np.append(self.figures(choice), values)
        merit = values[0] + _PENALTY * max(values[1:].max(), 0.0)
        slopes = np.vstack([_slopes(self.figures, choice, np.eye(len(choice))).T, slopes])
        return merit, values, slopes

    def start(self, roll_off: float) -> Array:
        """Low gains. A loop cannot turn unstable from there without crossing the disk."""
        omega = 1.0
        while omega < 20:
            loops = self.loops(self.choice(2 * omega, 0.7, 1.0, roll_off, _INTEGRALS[0]))
            if (abs(loops.diagonal(axis1=2, axis2=3) + 1) < 0.6).any():
                break
            omega *= 1.6
        return self.choice(omega, 0.7, 1.0, roll_off, _INTEGRALS[0])

    def improve(self, choice: Array, steps: int) -> tuple[float, Array]:
        """The best of a sequence of linear programs, whose last unknown is the excess over a bound.

        Each unknown has a limit on its step, which shrinks when the step turns back.
        """
        reach, step, seen = np.full(len(choice), _REACH), 0 * choice, []
        for _ in range(steps):
            merit, values, slopes = self._linearised(choice)
            seen.append((merit, choice))
            box = np.maximum(self._low - choice, -reach), np.minimum(self._high - choice, reach)
            binds = 1 + np.flatnonzero(values[1:] + abs(slopes[1:]).dot(reach) > 0)
            program = linprog(
                np.append(slopes[0], _PENALTY),
                np.column_stack([slopes[binds], -np.ones(len(binds))]),
                -values[binds],
                bounds=[*zip(*box, strict=True), (0, None)],
                method="highs",
            )
            if not program.success or merit - values[0] - program.fun < _SETTLED / len(self._eye):
                break
            before, step = step, program.x[:-1]
            reach = np.minimum(reach * np.where(before * step < 0, 0.55, 1.15), _REACH)
            choice = choice + step
        return min(seen, key=lambda x: x[0])


def _is_peak(sizes: Array) -> np.ndarray:
    """Where sizes, by case and frequency, are near their bound and at a peak, or beside one."""
    around = np.pad(sizes, [(0, 0), (1, 1)] + [(0, 0)] * (sizes.ndim - 2))
    is_peak: np.ndarray = (sizes > _NEAR) & (sizes >= around[:, 2:]) & (sizes >= around[:, :-2])
    return is_peak


def _slopes(function: Callable[[Array], Complex], choice: Array, moves: Array) -> Complex:
    here = function(choice)
    return np.array([(function(choice + 1e-5 * move) - here) / 1e-5 for move in moves])


def choose_gains(space: Workspace, fit: DriveFit, joints: Joints) -> Design:
    """Damping either calms a resonance or is rolled off below it, so several starts are tried."""
    search, size = _Search(space, fit, joints), len(joints.armature)
    ends = [search.improve(search.start(x), _STEPS) for x in _ROLL_OFFS]
    choice = min(ends, key=lambda x: x[0])[1]
    for trim in range(1, 12):  # the margins proper have the last word
        loops, gains = search.loops(choice), search.gains(choice)
        each = joint_margins(own := joint_loops(loops), space.frequencies, gains.lowest)
        together = arm_margins(loops, space.frequencies, gains.lowest)
        least = np.min([[x.gain.min(), x.phase.min()] for x in (each, together)], axis=0)
        if (least >= [GAIN_MARGIN, PHASE_MARGIN]).all():
            return Design(gains, own, each, together, search.figures(choice)[1 : size + 1] > -0.05)
        choice[:size] -= 0.03 * 1.5**trim
    raise RunError(
        f"No gains keep {GAIN_MARGIN:g} dB and {PHASE_MARGIN:g}° with {1e3 * fit.delay.max():.1f} "
        f"ms of delay at {space.rate:g} Hz. Raise the driver's rate, or shorten its delay."
    )
