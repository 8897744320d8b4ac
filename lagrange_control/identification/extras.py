"""The terms that a joint gets only where the data call for them: load friction, and a spring."""

from dataclasses import dataclass, replace

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.identification.equations import WindowedEquations
from lagrange_control.identification.prior import Prior
from lagrange_control.identification.solver import solve, solve_positive
from lagrange_control.settings.robot import MOST_LOAD_FRICTION

FIELDS = ("load_friction", "spring_stiffness")
_USUAL_LOAD_FRICTION = 0.2  # real gears have shown 0.03 to 0.25
_LEAST = 0.01  # of the load, and of the joint's torque for each radian
# Standard deviations. A spring needs more, since its error grows with the distance from the motion.
_SIGNIFICANT_FRICTION, _SIGNIFICANT_SPRING = 2.0, 4.0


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
