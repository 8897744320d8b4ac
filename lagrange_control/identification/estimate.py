"""Iteratively reweighted least squares on the windowed equations, with the prior."""

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.identification.equations import WindowedEquations, robust_rms
from lagrange_control.identification.extras import Extras, keep_significant
from lagrange_control.identification.prior import Prior
from lagrange_control.identification.solver import solve, solve_positive
from lagrange_control.progress import progress

_ROUNDS = 6
_OUTLIER = 2.5  # standard deviations, beyond which a row's influence stops growing (Huber)
_GLITCH = 10.0  # and beyond which its influence falls
_BEST_ACCURACY = 1e-4  # of a joint's torque, so that a log without noise has finite weights
_STICTION_SHARE = 0.3  # of Coulomb friction: the standard deviation of what a joint at rest holds
_USUAL_LEAD = 0.002  # s
_WINDOWS_AT_ONCE = 500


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
