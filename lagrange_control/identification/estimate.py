"""The most probable parameters that are possible: a prior, and reweighted least squares."""

from dataclasses import dataclass, replace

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
from lagrange_control.progress import progress
from lagrange_control.settings.robot import MOST_LOAD_FRICTION

# A body's mass has a relative standard deviation of about √(2 / weight). On real logs, weights
# from 1 to 16 predicted held-out motions about as well.
URDF_WEIGHT, GUESS_WEIGHT = 3.0, 0.5
# How much of a joint's torque each term is expected to explain at most.
_EXPECTED = {"armature": 0.3, "damping": 1.0, "friction": 1.0, "offset": 0.1}
_FIXED = 1e-9
_MOST_STEPS = 300
_ROUGHLY, _EXACTLY = 0.1, 1e-6  # gains in log probability that are not worth another step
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
    least = np.linalg.eigvalsh(mass_covariance(inertial))[0] if inertial.mass > 0 else 0.0
    return inertial if least > (1e-3 * length) ** 2 else with_least_extent(inertial, 0.05 * length)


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
            left = target - R[:, count:] @ extras.values.ravel()
            latest = np.append(np.linalg.lstsq(R[:, :count], left, rcond=1e-9)[0], extras.values)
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
