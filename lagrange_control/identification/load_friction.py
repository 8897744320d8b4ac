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
_PLAIN = 2.0  # standard deviations


@dataclass(frozen=True, eq=False)
class LoadFriction:
    """Each joint's load_friction μ, with its standard deviation: 0 where it is not fitted."""

    values: Array
    deviation: Array

    @classmethod
    def believed(cls, robot: Robot, *, fitted: bool) -> "LoadFriction":
        """The belief before the data."""
        values = robot.values("load_friction")
        return cls(values, np.full(len(values), _USUAL * fitted))


def without_faint_shares(
    R: Array, target: Array, prior: Prior, shares: LoadFriction, values: Array
) -> tuple[Array, LoadFriction]:
    """The solution `values` = [θ, μ] again, with μ on just those joints that plainly have it.

    Under a load that hardly changes, it is one more Coulomb term, which fits no better and
    predicts worse. A joint that shows too little of it keeps the figure that it had, as does one
    that shows more than a gear can have. Also returned is the belief that says so.
    """
    mu = slice(len(prior.center), None)
    belief = prior.extended(shares.values, shares.deviation)
    while True:
        covariance = solve_positive(R.T @ R + belief.derivatives(values)[1], np.eye(len(values)))
        least = np.maximum(_PLAIN * np.sqrt(np.diag(covariance)[mu]), _LEAST)
        faint = ((values[mu] < least) & (shares.values == 0)) | (values[mu] > MOST_LOAD_FRICTION)
        faint &= shares.deviation > 0
        if not faint.any():
            return values, shares
        shares = replace(shares, deviation=shares.deviation * ~faint)
        belief = prior.extended(shares.values, shares.deviation)
        start = np.append(values[: mu.start], np.where(faint, shares.values, values[mu]))
        values = solve(R, target, belief, start)
