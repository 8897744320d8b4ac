"""The least-squares fit of rotor inertia, friction, gear flexibility and the loop's delay."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from lagrange_control.arrays import Array
from lagrange_control.autotune.torque_balance import LONGEST_DELAY, TorqueBalance

_STIFF = 2 * np.pi * 3000.0  # rad/s: the antiresonance that stands for a rigid gear
_SLOWEST, _FASTEST = 2 * np.pi * 1.0, 2 * np.pi * 250.0
_GRID = 1.08  # from one antiresonance that is tried to the next
_USUAL_SHARE, _USUAL_LOSS = 0.1, 4e-4
_LOSSES = 3e-5, 1e-2  # s: 2ζ/ω
_FLOOR = 0.015  # of the tones' torque
_GOOD_FIT = 0.08  # of the tones' torque
_LEAST_SLIDING = 0.2  # of the record
_LEAST_IMPROVEMENT = 1.5  # how much more of the torque a rigid gear must leave unexplained
_MOST_STEPS, _MOST_SEARCHES = 12, 3
_LOWEST_RESONANCE = 2 * np.pi * 5.0


@dataclass(frozen=True, eq=False)
class DriveFit:
    """Arrays over all joints, in the units of the command. A rigid gear has infinite stiffness."""

    armature: Array
    damping: Array
    friction: Array
    offset: Array  # what holding the joint takes beyond the model's gravity
    behind_gear: Array  # the part of the armature that turns with the link
    stiffness: Array
    loss: Array  # a gear's damping over its stiffness, in s
    velocity_lag: Array
    unexplained: Array  # the share of the probe's torque, as an RMS
    delay: float


class _Problem:
    """Each joint has the log of its antiresonance, its share behind the gear, and a log loss."""

    def __init__(self, balances: Mapping[int, TorqueBalance], links: Array) -> None:
        self.balances, self._links = balances, links
        delays = np.arange(0.0, LONGEST_DELAY, 0.001)
        errors = np.array([[_error(x, x.solve(d)[1]) for d in delays] for x in balances.values()])
        self.delay = float(delays[np.log(errors).sum(axis=0).argmin()])
        self.gears = np.tile([np.log(_STIFF), _USUAL_SHARE, np.log(_USUAL_LOSS)], (len(links), 1))
        highest = 1.3 * next(iter(balances.values())).frequencies[-1]
        self._tried = np.arange(np.log(_SLOWEST), np.log(highest), np.log(_GRID))
        self.rotors = np.zeros(len(links))
        self.rotors[list(balances)] = [x.rough_armature for x in balances.values()]

    def springs(self, gears: Array) -> tuple[Array, Array]:
        inertia = self._links + np.diag(gears[:, 1] * self.rotors + 1e-9)
        return inertia, inertia.diagonal() * np.exp(2 * gears[:, 0])

    def solve(self, joint: int, gears: Array, delay: float) -> tuple[Array, Array]:
        balance = self.balances[joint]
        return balance.solve(
            delay, balance.gear_torque(*self.springs(gears), np.exp(gears[joint, 2]))
        )

    def derivatives(self, joint: int, gears: Array, delay: float, free: list[int]) -> Array:
        """The Jacobian of a joint's residual, by the delay in ms and by the gears in `free`."""
        balance, loss = self.balances[joint], np.exp(gears[joint, 2])
        inertia, stiffness = self.springs(gears)
        by_inertia, by_stiffness, by_loss = balance.gear_torque_derivatives(
            inertia, stiffness, loss
        )
        by_share = (by_inertia + by_stiffness * stiffness / inertia.diagonal()) * self.rotors
        by_losses = by_loss * loss * (np.arange(len(gears)) == joint)
        by_gears = np.dstack([2 * stiffness * by_stiffness, by_share, by_losses])[:, free]
        columns = [balance.applied(delay, 1) / 1e3, -by_gears.reshape(len(by_loss), -1)]
        return balance.residual(np.column_stack(columns))

    def error(self, joint: int, antiresonance: float) -> float:
        gears = self.gears.copy()
        gears[joint, 0] = antiresonance
        return _error(self.balances[joint], self.solve(joint, gears, self.delay)[1])

    def cost(self, gears: Array) -> float:
        """Of all records, each relative to its own size."""
        errors = [_error(x, self.solve(j, gears, self.delay)[1]) for j, x in self.balances.items()]
        return float(np.log(errors).sum())

    def fit_gears(self, joints: list[int]) -> None:
        """Start from the one resonance that suits all gears best, as in an evenly built arm."""
        load = self.springs(self.gears)[0].diagonal()
        motors = (1 - _USUAL_SHARE) * self.rotors + 0.01 * load
        starts = []
        for resonance in self._tried[self._tried > np.log(_LOWEST_RESONANCE)]:
            starts.append(self.gears.copy())
            starts[-1][joints, 0] = resonance + np.log(motors / (motors + load))[joints] / 2
        self.gears = min(starts, key=self.cost)
        self.refine(joints, joints)
        for _ in range(_MOST_SEARCHES):  # each gear shows in its neighbours' records too
            if not sum(self.search(joint) for joint in joints):
                break
            self.refine(joints, joints)

    def fits_well(self) -> bool:
        errors = (self.error(j, self.gears[j, 0]) / x.size for j, x in self.balances.items())
        return max(errors) < _GOOD_FIT

    def fitted_rotors(self) -> Array:
        rotors = self.rotors.copy()
        for joint in self.balances:
            rotors[joint] = max(self.solve(joint, self.gears, self.delay)[0][0], 0.0)
        return rotors

    def search(self, joint: int) -> bool:
        """A grid search for one gear's resonance, since the cost has local minima."""
        best = min(self._tried, key=lambda x: self.error(joint, x))
        if abs(best - self.gears[joint, 0]) < np.log(_GRID):
            return False
        before = self.gears.copy(), self.delay
        cost = self.cost(self.gears)
        self.gears[joint] = best, _USUAL_SHARE, np.log(_USUAL_LOSS)
        self.refine([joint], [joint])
        self.delay = before[1]
        if self.cost(self.gears) < cost - 0.05:
            return True
        self.gears = before[0]
        return False

    def refine(self, free: list[int], judged: list[int]) -> None:
        """Fit the gears of the joints in `free`, and the delay, to the records of `judged`."""
        gears = self.gears.copy()
        sizes = [self.error(joint, gears[joint, 0]) for joint in judged]

        def residual(x: Array) -> Array:
            gears[free] = x[1:].reshape(-1, 3)
            errors = (self.solve(joint, gears, x[0] / 1e3)[1] for joint in judged)
            return np.concatenate([error / size for error, size in zip(errors, sizes, strict=True)])

        def jacobian(x: Array) -> Array:
            gears[free] = x[1:].reshape(-1, 3)
            blocks = (self.derivatives(joint, gears, x[0] / 1e3, free) for joint in judged)
            return np.vstack([block / size for block, size in zip(blocks, sizes, strict=True)])

        low = np.array([0.0, *[np.log(_SLOWEST), 0.0, np.log(_LOSSES[0])] * len(free)])
        high = [1e3 * LONGEST_DELAY, *[np.log(_FASTEST), 0.8, np.log(_LOSSES[1])] * len(free)]
        start = np.append(1e3 * self.delay, gears[free]).clip(low + 1e-3, np.array(high) - 1e-3)
        scale = [1.0, *[0.1, 0.05, 1.0] * len(free)]
        best = least_squares(
            residual, start, jacobian, (low, high), x_scale=scale, ftol=3e-3, max_nfev=_MOST_STEPS
        ).x
        self.delay, self.gears[free] = float(best[0]) / 1e3, best[1:].reshape(-1, 3)


def fit_drives(balances: Mapping[int, TorqueBalance], links: Array) -> DriveFit:
    """`links` is M without rotors. A joint without a balance gets NaN."""
    joints, fits = sorted(balances, reverse=True), []
    # The relay's rotors may be far off. A second start takes each as decoupled from its link.
    for is_second in (False, True):
        fits.append(problem := _Problem(balances, links))
        if is_second:
            problem.gears[joints, 0] = np.log(_SLOWEST)
            problem.rotors = problem.fitted_rotors()
        problem.fit_gears(joints)
        if problem.fits_well():
            break
    problem, stiff = min(fits, key=lambda x: x.cost(x.gears)), _Problem(balances, links)
    stiff.refine([], joints)
    flexible = [
        joint
        for joint in joints
        if problem.error(joint, np.log(_STIFF))
        > _LEAST_IMPROVEMENT * problem.error(joint, problem.gears[joint, 0])
    ]
    if problem.cost(problem.gears) > stiff.cost(stiff.gears) - np.log(_LEAST_IMPROVEMENT):
        flexible, problem.delay = [], stiff.delay
    rigid = [joint for joint in range(len(links)) if joint not in flexible]
    problem.gears[rigid, :2] = np.log(_STIFF), 0.0
    problem.refine(flexible, joints)

    values, figures = np.full((len(links), 5), np.nan), np.full((len(links), 2), np.nan)
    for joint, balance in balances.items():
        values[joint], residual = problem.solve(joint, problem.gears, problem.delay)
        left = float(np.linalg.norm(residual[: 2 * len(balance.frequencies)]))
        is_seen = balance.sliding_share > _LEAST_SLIDING  # a few samples fit anything
        figures[joint] = balance.velocity_lag, left / balance.size if is_seen else 1.0
    armature, damping, friction = np.maximum(values[:, :3], 0.0).T
    stiffness = problem.springs(problem.gears)[1]
    stiffness[rigid] = np.inf
    behind = np.minimum(problem.gears[:, 1] * problem.rotors, 0.8 * armature)
    loss = np.exp(problem.gears[:, 2])
    return DriveFit(
        armature,
        damping,
        friction,
        values[:, 3],
        behind,
        stiffness,
        loss,
        figures[:, 0],
        figures[:, 1],
        problem.delay,
    )


def _error(balance: TorqueBalance, residual: Array) -> float:
    """With a floor, so that one joint that fits to the last digit does not dominate the cost."""
    return float(np.hypot(np.linalg.norm(residual), _FLOOR * balance.size))
