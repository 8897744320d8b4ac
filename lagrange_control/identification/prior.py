"""The prior: the URDF is roughly right, and each link is physically consistent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import block_diag

from lagrange_control.arrays import Array
from lagrange_control.description.inertial import (
    BASIS,
    Inertial,
    ball,
    is_possible,
    mass_covariance,
    to_matrix,
    with_least_extent,
)
from lagrange_control.description.robot import Robot
from lagrange_control.identification.equations import WindowedEquations, robust_rms
from lagrange_control.identification.parameters import ParameterVector

# A body's mass has a relative standard deviation of about √(2 / weight). On real logs, weights
# from 1 to 16 predicted held-out motions about as well.
URDF_WEIGHT, GUESS_WEIGHT = 3.0, 0.5
# How much of a joint's torque each term is expected to explain at most.
_EXPECTED = {"armature": 0.3, "damping": 1.0, "friction": 1.0, "offset": 0.1}
_FIXED = 1e-9
_MOST_STEPS = 300
_ROUGHLY, _EXACTLY = 0.1, 1e-6  # gains in log probability that are not worth another step


@dataclass(frozen=True, eq=False)
class Prior:
    """A cost that is least at `center`, for a θ of some bodies and then single numbers.

    A body with pseudo-inertia J costs weight × (2 log det (J + J₀)/2 − log det J), which is
    Stein's divergence up to a constant. It has no unit and no frame, and rises without bound as J
    nears the impossible. Far from J₀ it grows only as a logarithm, so the data can overrule a URDF
    that is plainly wrong. A single number costs ½ (change / deviation)².
    """

    center: Array
    body_weights: Array  # for each body
    deviation: Array  # for each single number
    nonnegative: NDArray[np.bool_]  # for each single number

    def cost(self, values: Array) -> float:
        """The negative log probability of `values`: infinite where a body is impossible."""
        try:
            roots = np.linalg.cholesky(self._matrices(values))
        except np.linalg.LinAlgError:
            return np.inf
        own, mean = 2 * np.log(np.einsum("xbii->xbi", roots)).sum(axis=2)
        rest = (values - self.center)[10 * len(self.body_weights) :] / self.deviation
        return float(self.body_weights @ (2 * mean - own) + rest @ rest / 2)

    def derivatives(self, values: Array) -> tuple[Array, Array]:
        """The gradient, and the Hessian of the convex part, which bounds the whole from above."""
        own, mean = np.linalg.inv(self._matrices(values))[:, :, None] @ BASIS
        slope = self.body_weights[:, None] * np.einsum("bkii->bk", mean - own)
        blocks = self.body_weights[:, None, None] * np.einsum("bkij,blji->bkl", own, own)
        rest = (values - self.center)[slope.size :] / self.deviation**2
        hessian = block_diag(*blocks, np.diag(self.deviation**-2.0))
        return np.concatenate([slope.ravel(), rest]), hessian

    def extended(self, center: Array, deviation: Array, nonnegative: NDArray[np.bool_]) -> "Prior":
        """With more single numbers at the end."""
        return Prior(
            np.append(self.center, center),
            self.body_weights,
            np.append(self.deviation, np.maximum(deviation, _FIXED)),
            np.append(self.nonnegative, nonnegative),
        )

    def _matrices(self, values: Array) -> Array:
        both = np.stack([values, (values + self.center) / 2])[:, : 10 * len(self.body_weights)]
        return to_matrix(both.reshape(2, -1, 10))


def link_length(robot: Robot) -> float:
    """A length that is typical of the robot's links, in metres."""
    lengths = [float(np.linalg.norm(joint.origin.xyz)) for joint in robot.joints]
    lengths += [float(np.linalg.norm(link.inertial.center)) for link in robot.links]
    return float(np.percentile([x for x in lengths if x > 0] or [0.2], 75))


def starting_point(
    given: ParameterVector, equations: WindowedEquations
) -> tuple[ParameterVector, Prior]:
    """The robot with every link possible and every body solid, and the prior centred on it."""
    robot, length = given.robot, link_length(given.robot)
    frames = given.model.mechanism.frames
    solid = {
        link.name: _solid(link.inertial, length)
        for link in robot.links
        if frames[link.name][0] >= 0 or not is_possible(link.inertial)
    }
    masses = np.zeros(len(given.link_names))
    for name, inertial in solid.items():
        if frames[name][0] >= 0:
            masses[frames[name][0]] += inertial.mass
    guess = ball(1.0, np.zeros(3), length / 2).parameters()
    if masses.any():
        guess *= 0.1 * masses[masses > 0].min()
    else:  # only the torques tell how heavy the arm is
        torque = equations.regressor[..., given.inertial] @ np.tile(guess, len(masses))
        guess *= 0.5 * equations.size.max() / max(robust_rms(torque).max(), 1e-12)
    for body in np.flatnonzero(masses == 0):
        solid[given.link_names[body]] = Inertial.from_parameters(guess)
    start = ParameterVector(robot.with_inertials(solid))
    body_weights = np.where(masses > 0, URDF_WEIGHT, GUESS_WEIGHT)
    return start, Prior(start.values, body_weights, *drive_prior(start, equations))


def drive_prior(
    parameters: ParameterVector, equations: WindowedEquations
) -> tuple[Array, NDArray[np.bool_]]:
    """`deviation` and `nonnegative` of all that follows the bodies in θ.

    Few URDFs state these, so the prior is wide. What never moved, or mimics, keeps its value.
    """
    first = parameters.inertial.stop
    columns = equations.regressor[..., first:]
    power = np.einsum("wjk,wjk->jk", columns, columns).T / len(columns)
    effect = np.sqrt(power @ equations.size**-2.0)
    deviation = np.zeros(len(parameters.values))
    deviation[first:] = np.divide(1, effect, out=np.zeros_like(effect), where=effect > 0)
    bodies, ratios = parameters.model.mechanism.bodies, parameters.ratios
    fitted = deviation[parameters.friction] > 0
    fitted[: len(bodies)] &= [body.joint.mimic is None for body in bodies]
    for kind, expected in _EXPECTED.items():
        moved = fitted @ np.abs(ratios) > 0 if kind == "offset" else fitted
        deviation[getattr(parameters, kind)] *= expected * moved
    nonnegative = np.arange(first, len(deviation)) < parameters.offset.start
    return np.maximum(deviation[first:], _FIXED), nonnegative


def _solid(inertial: Inertial, length: float) -> Inertial:
    """A point mass, a thin rod or an impossible body gets the volume that any real link has."""
    if (
        inertial.mass > 0
        and np.linalg.eigvalsh(mass_covariance(inertial))[0] > (1e-3 * length) ** 2
    ):
        return inertial
    return with_least_extent(inertial, 0.05 * length)


def solve(R: Array, target: Array, prior: Prior, start: Array) -> Array:
    """Minimise ½ ‖R θ − target‖² + prior.cost(θ), from a possible `start`.

    The prior is a barrier, so this is an interior-point method: the data's weight grows tenfold at
    a time, and θ stays clear of the feasible set's boundary, where Newton's steps would be tiny.
    """
    misfit = R @ start - target
    removable = np.sum((R @ np.linalg.lstsq(R, misfit, rcond=None)[0]) ** 2)
    weight, values = 100 / max(removable, 100), start
    while weight < 1:
        values = _descend(np.sqrt(weight) * R, np.sqrt(weight) * target, prior, values, _ROUGHLY)
        weight *= 10
    return _descend(R, target, prior, values, _EXACTLY)


def solve_positive(matrix: Array, right: Array) -> Array:
    """matrix⁻¹ right, for a positive semidefinite matrix whose entries have very mixed units."""
    scale = np.maximum(np.diag(matrix), 1e-24) ** -0.5
    factor = linalg.cho_factor(scale * matrix * scale[:, None] + 1e-13 * np.eye(len(scale)))
    solution: Array = (scale * linalg.cho_solve(factor, (scale * right.T).T).T).T
    return solution


def _descend(R: Array, target: Array, prior: Prior, values: Array, tolerance: float) -> Array:
    def cost(values: Array) -> float:
        return float(np.sum((R @ values - target) ** 2)) / 2 + prior.cost(values)

    bounded = np.concatenate([np.zeros(10 * len(prior.body_weights), bool), prior.nonnegative])
    information, current = R.T @ R, cost(values)
    for _ in range(_MOST_STEPS):
        gradient, hessian = prior.derivatives(values)
        gradient += R.T @ (R @ values - target)
        step = _newton_step(gradient, hessian + information, bounded & (values <= 0))
        gain = -gradient @ step
        if gain < tolerance:
            break
        falling = bounded & (step < 0)
        length = np.min(-values[falling] / step[falling] * (1 + 1e-9), initial=1.0)
        for _ in range(40):
            trial = values + length * step
            trial[falling] = np.maximum(trial[falling], 0.0)
            if (lower := cost(trial)) <= current - 0.1 * length * gain + 1e-12 * abs(current):
                break
            length /= 2
        else:  # rounding hides any further gain
            break
        values, current = trial, lower
    return values


def _newton_step(gradient: Array, hessian: Array, at_zero: NDArray[np.bool_]) -> Array:
    """The step in which nothing that has come down to zero goes below it."""
    held = at_zero & (gradient > 0)
    while True:
        step, free = np.zeros_like(gradient), ~held
        step[free] = -solve_positive(hessian[np.ix_(free, free)], gradient[free])
        if not np.any(at_zero & (step < 0)):
            return step
        held |= at_zero & (step < 0)
