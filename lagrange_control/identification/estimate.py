"""Iteratively reweighted least squares on the windowed equations, with the prior."""

from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.identification.equations import WindowedEquations, robust_rms
from lagrange_control.identification.prior import Prior, solve, solve_positive
from lagrange_control.progress import progress
from lagrange_control.settings.robot import MOST_LOAD_FRICTION

FIELDS = ("load_friction", "spring_stiffness")
_USUAL_LOAD_FRICTION = 0.2  # real gears have shown 0.03 to 0.25
_LEAST = 0.01  # of the load, and of the joint's torque for each radian
# Standard deviations. A spring needs more, since its error grows with the distance from the motion.
_SIGNIFICANT_FRICTION, _SIGNIFICANT_SPRING = 2.0, 4.0
_ROUNDS = 6
_OUTLIER = 2.5  # standard deviations, beyond which a row's influence stops growing (Huber)
_GLITCH = 10.0  # and beyond which its influence falls
_BEST_ACCURACY = 1e-4  # of a joint's torque, so that a log without noise has finite weights
_STICTION_SHARE = 0.3  # of Coulomb friction: the standard deviation of what a joint at rest holds
_USUAL_LEAD = 0.002  # s
_WINDOWS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Extras:
    """Rows of each joint's load_friction μ, stiffness k and preload. A fixed one deviates by 0.

    The preload is the spring's torque at the equations' `rest`, which is only a first guess.
    """

    values: Array
    deviation: Array

    @classmethod
    def prior(cls, robot: Robot, equations: WindowedEquations, *, load_friction: bool) -> "Extras":
        """Before any fit. A spring may give a joint's whole torque."""
        torque = equations.size * equations.direction.any(axis=0)
        mu = np.full(len(torque), _USUAL_LOAD_FRICTION * load_friction)
        values = np.array([*map(robot.values, FIELDS), 0 * torque])
        return cls(values, np.array([mu, torque / equations.radian, torque]))

    def after(self, prior: Prior) -> Prior:
        """The prior of [θ, μ, k, preload], from that of θ."""
        nonnegative = np.repeat([True, True, False], self.values.shape[1])
        return prior.extended(self.values.ravel(), self.deviation.ravel(), nonnegative)

    def given_to(self, robot: Robot, equations: WindowedEquations) -> Robot:
        """`robot` with these. A spring that came out at zero leaves its preload as an offset."""
        mu, stiffness, preload = self.values
        stiffness = stiffness * (stiffness * equations.radian > 1e-6 * equations.size)
        rest = equations.rest - preload / np.where(stiffness, stiffness, 1.0)
        return robot.with_values(
            load_friction=mu,
            spring_stiffness=stiffness,
            spring_rest=np.where(stiffness, rest, 0.0),
            torque_offset=robot.values("torque_offset") + preload * (stiffness == 0),
        )


def keep_significant(
    equations: WindowedEquations,
    R: Array,
    target: Array,
    prior: Prior,
    extras: Extras,
    values: Array,
) -> tuple[Array, Extras]:
    """The solution `values` again, with load friction and springs only where they are significant.

    Under a load that hardly changes, μ is one more Coulomb term. In a narrow motion, k is one more
    term of gravity. Either then fits no better, and predicts worse. A joint that shows too little
    keeps the figure that it had, as does one that shows more than a gear can have. The prior that
    fixes those is returned too.
    """
    own, is_new = slice(len(prior.center), None), extras.values == 0
    while True:
        hessian = R.T @ R + extras.after(prior).derivatives(values)[1]
        deviation = np.sqrt(np.diag(solve_positive(hessian, np.eye(len(values))))[own])
        (mu, k, _), (mu_deviation, k_deviation, _) = (
            x.reshape(3, -1) for x in (values[own], deviation)
        )
        no_mu = is_new[0] & (mu < np.maximum(_SIGNIFICANT_FRICTION * mu_deviation, _LEAST))
        no_mu |= mu > MOST_LOAD_FRICTION
        k = k * (k * equations.radian > _LEAST * equations.size)
        # The weakest go first, since the others then stand out more.
        for needed in (_SIGNIFICANT_SPRING / 2, _SIGNIFICANT_SPRING):
            no_k = is_new[1] & (k < needed * k_deviation)
            if (dropped := np.array([no_mu, no_k, no_k]) & (extras.deviation > 0)).any():
                break
        else:
            return values, extras
        extras = replace(extras, deviation=extras.deviation * ~dropped)
        kept = np.where(dropped.ravel(), extras.values.ravel(), values[own])
        values = solve(R, target, extras.after(prior), np.append(values[: own.start], kept))


@dataclass(frozen=True, eq=False)
class Estimate:
    """θ, its covariance, and the information (an inverse covariance) of the data alone."""

    values: Array
    covariance: Array
    information: Array
    extras: Extras
    # With every spring free: how all values move if one stiffness is off by its deviation, and
    # how many deviations each stiffness is above zero.
    spring_spread: Array
    spring_evidence: Array
    unexplained: Array  # each joint's RMS residual, in N·m or N
    lead: float  # s by which the effort comes before the position
    clear_lead: float  # the same by the data alone, or 0 if not significant


def estimate(equations: WindowedEquations, prior: Prior, extras: Extras) -> Estimate:
    """Fit, estimate each joint's noise from the residual, and fit again.

    A real arm's residual is mostly unmodelled friction, which stays correlated for seconds.
    Counting its samples as independent would swamp the prior and understate the uncertainty, so a
    joint's variance is multiplied by the number of rows over which its residual stays correlated.

    The effort may lead or lag the position a little: a torque that is held for a cycle leads by
    half of it. That would pass for viscous friction, so the lead is fitted too, and left out.

    The load depends on θ, so each round is also a Gauss–Newton step for the product μ |load|.
    """
    count, full_prior = len(prior.center), extras.after(prior)
    size, values, latest = equations.size, full_prior.center, full_prior.center
    noise = 0.03 * (size + 0.1 * size.max())
    sliding = 1 / (1 + 10 * equations.stuck @ equations.gearing)
    weights = sliding * _outlier_weights(equations.effort, 4 * size) / noise
    for turn in progress(range(_ROUNDS), "Fitting"):
        table = _compress(equations, weights, latest)
        R, target = table[1:, 1:-1], table[1:, -1]  # row 0 only determines the lead
        if turn:
            values = latest = solve(R, target, full_prior, values)
        else:  # without the prior at first, or a URDF's faults would pass for noise
            rest = target - R[:, count:] @ extras.values.ravel()
            latest = np.append(np.linalg.lstsq(R[:, :count], rest, rcond=1e-9)[0], extras.values)
        lead = (table[0, -1] - table[0, 1:-1] @ latest) / table[0, 0]
        residual = equations.effort - equations.torque(latest) - lead * equations.slope
        noise = robust_rms(sliding * residual) / robust_rms(sliding) + _BEST_ACCURACY * size
        sliding = noise / np.hypot(noise, _STICTION_SHARE * equations.stiction_range(latest))
        robust = _outlier_weights(sliding * residual, noise)
        rows = [_correlated_rows(column) for column in (sliding * robust**2 * residual).T]
        weights = sliding * robust / (noise * np.sqrt(rows))
    information, springs = R.T @ R, count + len(size) + np.arange(len(size))
    spread = solve_positive(information + full_prior.derivatives(values)[1], np.eye(len(values)))
    deviation = np.sqrt(np.diag(spread)[springs])
    hints = spread[springs] / deviation[:, None], values[springs] / deviation
    values, extras = keep_significant(equations, R, target, prior, extras, values)
    whole = information + extras.after(prior).derivatives(values)[1]
    covariance = solve_positive(whole, np.eye(len(values)))
    theta, rest, free = slice(count), slice(count, None), extras.deviation > 0
    found = Extras(
        np.where(free, values[rest].reshape(3, -1), extras.values),
        np.sqrt(np.diag(covariance)[rest]).reshape(3, -1) * free,
    )
    # Marginalise the extras out of the information, by the Schur complement.
    lost = information[theta, rest] @ solve_positive(whole[rest, rest], information[rest, theta])
    known = information[theta, theta] - lost
    leads = float(lead), _significant_lead(table)
    return Estimate(values[theta], covariance[theta, theta], known, found, *hints, noise, *leads)


def _significant_lead(table: Array) -> float:
    """The lead by the data alone, since the prior that it is small would hide a large one."""
    gram = table.T @ table
    gram[0, 0] = max(gram[0, 0] - _USUAL_LEAD**-2, 0.0)
    scale = np.maximum(np.diag(gram)[:-1], 1e-24) ** -0.5
    row = scale[0] * scale * np.linalg.pinv(scale * gram[:-1, :-1] * scale[:, None], 1e-10)[0]
    lead = float(row @ gram[:-1, -1])
    return lead if lead**2 > 4**2 * row[0] else 0.0


def _compress(equations: WindowedEquations, weights: Array, near: Array) -> Array:
    """The triangular factor of the weighted [slope Y τ], which has the same sums of squares."""
    table = np.eye(1, len(near) + 2) / _USUAL_LEAD
    for start in range(0, len(weights), _WINDOWS_AT_ONCE):
        span = slice(start, start + _WINDOWS_AT_ONCE)
        rows = equations.linearized(near, span)
        rows *= weights[span, :, None]
        stacked = np.vstack([table, rows.reshape(-1, table.shape[1])])
        table = np.asarray(np.linalg.qr(stacked, mode="r"))
    return table


def _outlier_weights(residual: Array, noise: Array) -> Array:
    size = np.abs(residual) / noise
    weights: Array = (np.maximum(1, size / _OUTLIER) * np.maximum(1, size / _GLITCH)) ** -0.5
    return weights


def _correlated_rows(residual: Array) -> float:
    """1 + 2 Σ ρₖ, over the lags before the autocorrelation ρ first reaches zero."""
    count = len(residual)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(residual, 2 * count)) ** 2)[:count]
    end = np.argmax(np.append(covariance, 0) <= 0)
    return float(1 + 2 * covariance[1:end].sum() / covariance[0]) if end else 1.0
