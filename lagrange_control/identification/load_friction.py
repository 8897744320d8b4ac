"""Which joints have friction that grows with the load."""

from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.identification.prior import Prior
from lagrange_control.identification.solver import solve, solve_positive
from lagrange_control.settings.robot import MOST_LOAD_FRICTION

_USUAL = 0.2  # real gears have shown 0.03 to 0.25
_LEAST = 0.01
_SIGNIFICANT = 2.0  # standard deviations


@dataclass(frozen=True, eq=False)
class LoadFriction:
    """Each joint's load_friction μ, with its standard deviation: 0 where it is not fitted."""

    values: Array
    deviation: Array

    @classmethod
    def prior(cls, robot: Robot, *, fitted: bool) -> "LoadFriction":
        """The prior, before any data."""
        values = robot.values("load_friction")
        return cls(values, np.full(len(values), _USUAL * fitted))


def keep_significant(
    R: Array, target: Array, prior: Prior, mu_prior: LoadFriction, values: Array
) -> tuple[Array, LoadFriction]:
    """The solution `values` = [θ, μ] again, with μ only where it is significant.

    Under a load that hardly changes, it is one more Coulomb term, which fits no better and
    predicts worse. A joint that shows too little of it keeps the figure that it had, as does one
    that shows more than a gear can have. The prior that fixes those is returned too.
    """
    mu = slice(len(prior.center), None)
    full_prior = prior.extended(mu_prior.values, mu_prior.deviation)
    while True:
        covariance = solve_positive(
            R.T @ R + full_prior.derivatives(values)[1], np.eye(len(values))
        )
        least = np.maximum(_SIGNIFICANT * np.sqrt(np.diag(covariance)[mu]), _LEAST)
        insignificant = ((values[mu] < least) & (mu_prior.values == 0)) | (
            values[mu] > MOST_LOAD_FRICTION
        )
        insignificant &= mu_prior.deviation > 0
        if not insignificant.any():
            return values, mu_prior
        mu_prior = replace(mu_prior, deviation=mu_prior.deviation * ~insignificant)
        full_prior = prior.extended(mu_prior.values, mu_prior.deviation)
        start = np.append(values[: mu.start], np.where(insignificant, mu_prior.values, values[mu]))
        values = solve(R, target, full_prior, start)
