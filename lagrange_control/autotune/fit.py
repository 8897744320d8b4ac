"""The fit of rotors, gears, sensors and delay to each joint's answer to the tones.

    gain × τ(t − delay) = J θ̈ + B θ̇ + brake (θ̇ − q̇) + τ_gear
    τ_gear = K (1 + loss s)(θ − q) = (M + behind) q̈

θ is the motor's angle and q the link's. The other joints enter by their measured velocities, so it
does not matter whether they stick. The residual of each tone is relative to both sides of the
equation. It is thus bounded, and a tone that ripple or noise has spoilt has little say.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from lagrange_control.arrays import Array
from lagrange_control.autotune.spectra import Complex, Spectra

LONGEST_DELAY = 0.05  # s

# A guess is a table with a row for each joint. The first six columns hold logarithms, and the
# others milliseconds. The last three are the same for all joints.
_ROTOR, _STIFFNESS, _BEHIND, _LOSS, _BRAKE, _GAIN, _AGE, _DELAY, _FILTER, _LEAD = range(10)
_OWN, _SHARED = range(7), range(7, 10)
_USUAL = np.array([0, 0, *np.log([0.05, 4e-4, 1e-4, 1]), 0, 0, 0, 0])
_USUAL_SPREAD = np.array([np.inf, np.inf, 1.5, 2, 3, 0.03, 0.7, np.inf, np.inf, 2])
_OUTLIER = 0.15  # the residual from which a tone counts for less
_SOFTEST, _RIGID = 12.0, 12000.0  # rad/s: the lowest antiresonance, and that of a rigid gear
_HIGHEST, _NEAR = 2500.0, 0.6  # rad/s up to which a peak is sought, and the log of its shift
_ROTORS = np.geomspace(1e-4, 0.05, 14)  # to try, in kg·m² for each N·m of effort
_LEAST_SLIDING = 0.5  # s
_SEEN = 1.08  # how much worse a rigid gear must fit
_CHANCE = 0.5  # a gear that leaves this much unexplained only fits noise


class Sensors(NamedTuple):
    """Whether the position and the velocity are the link's, and not the motor's."""

    link_position: bool = False
    link_velocity: bool = False


ON_THE_MOTOR = Sensors()


@dataclass(frozen=True, eq=False)
class DriveFit:
    """Arrays over all joints. A gear whose resonance was not seen has infinite stiffness."""

    rotor: Array
    behind_gear: Array  # the inertia that the description lacks on the link's side
    damping: Array
    stiffness: Array
    loss: Array  # a gear's damping over its stiffness, in s
    brake: Array  # likewise, for damping of the twist that acts on the motor alone
    gain: Array  # the torque for each that is asked, as far as the links' inertia shows it
    delay: Array  # from the sampling of a position until its command acts
    velocity_filter: float = 0.0  # the time constant of the driver's low-pass
    velocity_delay: float = 0.0  # and what else the velocity lags by
    sensors: Sensors = ON_THE_MOTOR


def rigid_drives(rotor: Array, damping: Array, delay: float) -> DriveFit:
    """Drives of which no frequency response is known."""
    zero = 0 * rotor
    return DriveFit(rotor, zero, damping, zero + np.inf, zero, zero, zero + 1, zero + delay)


class Curves(NamedTuple):
    """A joint's responses, over Hz. Mobility is its velocity over its torque, while others rest."""

    tones: Array
    measured_mobility: Complex
    recorded_mobility: Array  # its size as it was recorded, with no model
    fitted_at: Array  # finer frequencies, which reach any resonance
    fitted_mobility: Complex
    resonance: float  # the gear's peak in that, or NaN
    unexplained: float  # the share of the torque that the fit misses
    frequencies: Array = np.empty(0)
    loops: Complex = np.empty(0)  # at those: at the probed pose, and then across the workspace


class _Problem:
    """Guesses come in batches, of shape (guesses, joints, 10)."""

    def __init__(
        self, spectra: Mapping[int, Spectra], links: Array, damping: Array, noise: Array
    ) -> None:
        self.spectra, self.links, self.damping, self.noise = spectra, links, damping, noise
        self.sensors = Sensors()

    def loads(self, guesses: Array) -> Array:
        behind = np.exp(guesses[..., _ROTOR] + guesses[..., _BEHIND])
        loads: Array = self.links + behind[..., None] * np.eye(len(self.links))
        return loads

    def _rows(self, guesses: Array, joint: int, s: Complex) -> tuple[Complex, Complex]:
        """The joint's torque, and its encoder's speed, for each joint's reported velocity."""
        rotor, stiffness, _, loss, brake, gain = np.exp(guesses[:, joint, :6].T[..., None, None])
        loads, s, own = self.loads(guesses), s[:, None], np.eye(len(self.links))[joint]
        if self.sensors.link_velocity:
            gear = s * loads[:, None, joint]
        else:  # the links follow the motors, mode by mode
            root = np.exp(guesses[..., _STIFFNESS] / 2)[..., None]
            periods, modes = np.linalg.eigh(loads / root / root.swapaxes(1, 2))
            periods, shapes = periods[:, None], (root * modes).swapaxes(1, 2)
            follows = periods * s / (periods * (s * s / (1 + loss * s)) + 1)
            gear = follows @ (shapes * shapes[..., joint, None])
        twist = gear * (s / (stiffness * (1 + loss * s)))
        motor = own + twist if self.sensors.link_velocity else own
        torque = (rotor * s + self.damping[joint]) * motor + gear + brake * stiffness * twist
        encoder = motor - twist if self.sensors.link_position else motor
        lag, lead = guesses[:, joint, _FILTER:].T[..., None, None] / 1e3
        return torque * ((1 + lag * s) / gain), encoder * ((1 + lag * s) * np.exp(lead * s))

    def sides(self, guesses: Array, joint: int) -> tuple[Complex, Complex, Complex, Array]:
        """Both sides of the torque's and the position's equation, the joint's impedance, and the
        size of each equation's terms."""
        x, count = self.spectra[joint], len(guesses)
        rate, knots, tones = 2 * np.pi / x.period, len(x.knots), x.on_tones
        s = 1j * np.concatenate([x.knots, x.frequencies + rate, x.frequencies - rate])
        torque, encoder = self._rows(guesses, joint, s)
        delay = guesses[:, joint, [_AGE, _DELAY]].sum(axis=1)[:, None] / 1e3
        hold = _hold(s, delay, x.period)
        own, in_tones = encoder[..., joint], x.velocity[:, joint].sum(axis=0)
        # A motor's own spring is not late, though the recorded torque, which has it, is.
        spring = x.gains[0] * own / s + x.gains[1]
        sent = x.torque.sum(axis=0) + spring[:, tones] * in_tones
        closed = torque[..., joint] + spring
        torque[..., joint] = closed - hold * spring

        # The steps of a held command ring a gear above half of the rate, which samples fold back.
        images = sent[:, None] * (hold / closed)[:, knots:].reshape(count, 2, -1)
        folded_position = (images * (own / s)[:, knots:].reshape(count, 2, -1)).sum(axis=1)
        # All further images meet only inertia, for which their sum is known.
        inertial = (s / closed)[:, knots:].reshape(count, 2, -1).mean(axis=1)
        inertial = inertial.real.clip(0, np.exp(-guesses[:, joint, _ROTOR, None]))
        near = (hold / s)[:, np.append(tones, np.arange(knots, len(s)))].reshape(count, 3, -1)
        far = _held_integrator(s[tones], delay, x.period) - near.sum(axis=1)
        folded = images.sum(axis=1) + inertial * far * sent
        velocity = x.velocity.reshape(-1, len(tones))
        needed, speed = (
            y[:, :knots].reshape(count, -1) @ velocity - whole[:, tones] * folded
            for y, whole in ((torque, closed), (encoder, own))
        )
        applied, rise = hold[:, :knots] @ x.torque, x.rise - s[tones] * folded_position
        through = _power(torque[:, :knots, joint] @ x.velocity[:, joint])
        floor = (self.noise[joint] * x.noise_gain * x.frequencies / _OUTLIER) ** 2
        sizes = [
            np.maximum(_power(needed), through) + _power(applied),
            _power(speed) + _power(rise) + floor,
        ]
        left, right = np.stack([needed, speed], axis=1), np.stack([applied, rise], axis=1)
        impedance = (torque[..., joint] / hold)[:, tones]
        return left, right, impedance, np.sqrt(np.stack(sizes, axis=1) + 1e-60)

    def residuals(self, guesses: Array, joint: int) -> Complex:
        left, right, _, size = self.sides(guesses, joint)
        residuals: Complex = ((left - right) / size).reshape(len(guesses), -1)
        return residuals

    def costs(self, guesses: Array, joints: Sequence[int]) -> Array:
        """Cauchy's loss, and what speaks against unusual values."""
        costs: Array = 2 * np.log1p(_oddness(guesses))[:, joints].sum(axis=(1, 2))
        for joint in joints:
            costs += np.log1p(abs(self.residuals(guesses, joint) / _OUTLIER) ** 2).sum(axis=1)
        return costs

    def search(self, guess: Array, joint: int, strength: Array, *, is_first: bool) -> Array:
        """The best of a grid of rotors and gears. At first the delay is unknown, so only sizes are
        compared, and the other gears are taken to be built alike."""
        highest = max(2 * self.spectra[joint].frequencies[-1], 700.0)
        rotors, dips = np.meshgrid(_ROTORS, np.append(np.geomspace(_SOFTEST, highest, 36), _RIGID))
        rotors, dips = rotors.reshape(-1, 1), dips.reshape(-1, 1)
        guesses = np.tile(guess, (len(rotors), 1, 1))
        changed = list(range(len(guess))) if is_first else [joint]
        load = self.links[joint, joint] + np.exp(_USUAL[_BEHIND]) * rotors * strength[joint]
        guesses[:, changed, _ROTOR] = np.log(rotors * strength[changed])
        shares = strength[changed] / strength[joint]
        guesses[:, changed, _STIFFNESS] = np.log(load * dips**2 * shares)
        guesses[:, joint, _BEHIND:_AGE] = _USUAL[_BEHIND:_AGE]
        # With much damping, the steps of the grid cannot miss a resonance.
        peaks = dips * np.sqrt(1 + load / rotors / strength[joint])
        guesses[:, joint, _LOSS] = np.log(0.15 / peaks).T
        left, right, _, size = self.sides(guesses, joint)
        apart = (abs(left) - abs(right) if is_first else abs(left - right)) / size
        best, costs = guess.copy(), np.log1p((apart / 2 / _OUTLIER) ** 2).sum(axis=(1, 2))
        best[joint] = guesses[costs.argmin(), joint]
        return best

    def scan(self, guess: Array, column: int, values: Array) -> Array:
        """The best of these values for what all joints share."""
        guesses = np.tile(guess, (len(values), 1, 1))
        guesses[..., column] = values[:, None]
        best: Array = guesses[self.costs(guesses, list(self.spectra)).argmin()]
        return best

    def refine(
        self, guess: Array, joints: Sequence[int], steps: int, columns: Sequence[int] = _OWN
    ) -> Array:
        """Levenberg–Marquardt on these joints' values, and with all joints on the shared ones."""
        free = [(joint, column) for joint in joints for column in columns]
        if len(joints) == len(self.spectra):
            free += [(-1, column) for column in _SHARED]
        moves = np.zeros((len(free), *guess.shape))
        for move, (joint, column) in zip(moves, free, strict=True):
            move[slice(None) if joint < 0 else joint, column] = 1
        cost, dampers = self.costs(guess[None], joints)[0], np.array([1e-3, 0.1, 3, 100, 3e3])
        for _ in range(steps):
            spread = _USUAL_SPREAD * np.sqrt(1 + _oddness(guess))
            prior = (moves / spread)[:, joints].reshape(len(free), -1)
            curvature, slope = prior @ prior.T, prior @ ((guess - _USUAL) / spread)[joints].ravel()
            for joint in joints:
                felt = [
                    k for k, (j, column) in enumerate(free) if j in (joint, -1) or column <= _BEHIND
                ]
                both = self.residuals(np.vstack([guess[None], guess + 1e-5 * moves[felt]]), joint)
                jacobian = (both[1:] - both[0]) / 1e-5
                weighed = jacobian.conj() * (2 / (_OUTLIER**2 + abs(both[0]) ** 2))
                curvature[np.ix_(felt, felt)] += (weighed @ jacobian.T).real
                slope[felt] += (weighed @ both[0]).real
            damped = curvature + dampers[:, None, None] * np.eye(len(free))
            jumps = -np.linalg.inv(damped).dot(slope).clip(-1, 1)
            # Reweighting underrates the step, so a longer one is tried too.
            tried = self._bounded(guess + np.tensordot(np.vstack([jumps, 2 * jumps[:2]]), moves, 1))
            costs = self.costs(tried, joints)
            if costs.min() < cost:
                guess = tried[costs.argmin()]
            if cost - (cost := costs.min()) < 2e-3 * cost:
                break
        return guess

    def _bounded(self, guesses: Array) -> Array:
        least = np.log(np.outer(self.links.diagonal(), [1e-4, _SOFTEST**2]) + 1e-12)
        guesses[..., :_BEHIND] = np.maximum(guesses[..., :_BEHIND], least)  # rotor and stiffness
        guesses[..., _LOSS:_GAIN] = guesses[..., _LOSS:_GAIN].clip(np.log(2e-5), np.log(0.02))
        guesses[..., _DELAY:] = guesses[..., _DELAY:].clip(0, 1e3 * LONGEST_DELAY)
        return guesses

    def rigid(self, guess: Array, joints: Sequence[int]) -> Array:
        rigid = guess.copy()
        rigid[joints, _STIFFNESS] = np.log(self.loads(guess).diagonal()[joints] * _RIGID**2)
        return rigid

    def response(self, guess: Array, joint: int, alone: float) -> Curves:
        """`alone` is the joint's resonance while the other links are locked."""
        left, right, impedance, size = (x[0] for x in self.sides(guess[None], joint))
        x, delay = self.spectra[joint], guess[joint, [_AGE, _DELAY]].sum() / 1e3
        is_seen = x.sliding_time > _LEAST_SLIDING  # a few samples fit anything
        unexplained = np.quantile(abs(left - right)[0] / size[0], 0.6) if is_seen else 1.0
        grid = np.geomspace(x.frequencies[0], _HIGHEST, 600)
        s = 1j * np.append(x.frequencies, grid)
        bare = 1 / self._rows(guess[None], joint, s)[0][0, :, joint]
        fitted, curve = np.split(bare * _hold(s, delay, x.period), [len(x.frequencies)])
        measured = 1 / (impedance * (right[0] / (left[0] + 1e-30) - 1) + 1 / fitted)
        # Its neighbours' gears make peaks too, and shift its own.
        peaks = grid[find_peaks(abs(bare * s)[len(fitted) :])[0]]
        shifts = abs(np.log(peaks / alone))
        resonance = peaks[shifts.argmin()] if (shifts < _NEAR).any() else alone
        shown = grid < 1.2 * np.fmax(resonance, x.frequencies[-1])
        answer, push = (_power(y.sum(axis=0)) for y in (x.velocity[:, joint], x.torque))
        tones = x.frequencies / math.tau, measured, np.sqrt(answer / (push + 1e-60))
        fine = grid[shown] / math.tau, curve[shown]
        return Curves(*tones, *fine, resonance / math.tau, float(unexplained))


def _oddness(guesses: Array) -> Array:
    oddness: Array = ((guesses - _USUAL) / (2 * _USUAL_SPREAD)) ** 2
    return oddness


def _hold(s: Complex, delay: Array, period: float) -> Complex:
    """A command is late, and then held for one period."""
    response: Complex = np.exp(-s * delay) * -np.expm1(-s * period) / (s * period)
    return response


def _held_integrator(s: Complex, delay: Array, period: float) -> Complex:
    """The samples of 1/s behind a delay and a hold."""
    whole, part = np.divmod(delay / period, 1.0)
    z = np.exp(s * period)
    response: Complex = period * z**-whole * (1 - part + part / z) / (z - 1)
    return response


def _power(tones: Complex) -> Array:
    """With that of the neighbouring tones, since they may cancel each other."""
    power: Array = uniform_filter1d(tones.real**2 + tones.imag**2, 3, mode="nearest")
    return abs(power)


def resonances(fit: DriveFit, links: Array) -> Array:
    """Each gear's resonance in rad/s while the other links are locked, or NaN."""
    mobility = 1 / (links.diagonal() + fit.behind_gear) + 1 / fit.rotor
    return np.where(np.isinf(fit.stiffness), np.nan, np.sqrt(fit.stiffness * mobility))


def fit_drives(
    spectra: Mapping[int, Spectra], links: Array, damping: Array, strength: Array, noise: Array
) -> tuple[DriveFit, dict[int, Curves]]:
    """`links` is M without rotors, `strength` the effort limits, and `noise` the positions'."""
    problem, joints = _Problem(spectra, links, damping, noise), sorted(spectra, reverse=True)
    start = np.tile(_USUAL, (len(links), 1))
    start[:, _ROTOR] = np.log(0.005 * strength)
    start = problem.rigid(start, list(range(len(links))))
    start[:, _FILTER] = 1e3 * np.median([_velocity_lag(x) for x in spectra.values()])

    fits = []
    for problem.sensors in (Sensors(), Sensors(True, False), Sensors(True, True)):
        guess = start
        for joint in joints:
            guess = problem.search(guess, joint, strength, is_first=True)
        guess = problem.scan(guess, _DELAY, np.arange(0.0, 1e3 * LONGEST_DELAY))
        guess = problem.refine(guess, joints, 5)
        # On a rigid arm all three fit alike, and most encoders are on the motor.
        cost = problem.costs(guess[None], joints)[0]
        fits.append((cost * (1 + 0.05 * sum(problem.sensors)), problem.sensors, guess))
    _, problem.sensors, guess = min(fits, key=lambda fit: fit[0])

    for _ in range(2):  # the cost has local minima, and each gear shows in its neighbours' records
        guess = before = problem.refine(guess, joints, 15)
        for joint in joints:
            other = problem.search(guess, joint, strength, is_first=False)
            other = problem.refine(other, [joint], 8)
            costs = problem.costs(np.array([guess, other]), joints)
            guess = other if costs[1] < costs[0] - 1 else guess
        if guess is before:
            break
    else:
        guess = problem.refine(guess, joints, 15)

    is_seen = np.zeros(len(links), dtype=bool)
    for joint in joints:
        other = problem.refine(problem.rigid(guess, [joint]), [joint], 8, (_ROTOR, _GAIN, _AGE))
        flexible, rigid = problem.costs(np.array([guess, other]), [joint])
        misfit = problem.response(guess, joint, math.nan).unexplained
        is_seen[joint] = rigid > _SEEN * flexible + 5 and misfit < _CHANCE
        guess = guess if is_seen[joint] else other
    rotor, stiffness, behind, loss, brake, gain = np.exp(guess[:, :6].T)
    lag, lead = guess[0, _FILTER:] / 1e3
    delay = np.maximum(guess[:, [_AGE, _DELAY]].sum(axis=1) / 1e3 - lead, 0.0)
    stiffness = np.where(is_seen, stiffness, np.inf)
    drives = rotor, rotor * behind, damping, stiffness, loss, brake, gain, delay
    fit = DriveFit(*drives, lag, lead, problem.sensors if is_seen.any() else ON_THE_MOTOR)
    alone = resonances(fit, links)
    return fit, {joint: problem.response(guess, joint, alone[joint]) for joint in spectra}


def _velocity_lag(x: Spectra) -> float:
    """Roughly how late the reported velocity is, from the lower tones."""
    turn = np.angle(x.rise * x.velocity[:, x.joint].sum(axis=0).conj())
    return max(float(np.median((turn / x.frequencies)[: len(turn) // 2])), 0.0)
