"""Reasons to doubt a fit, each as a sentence that says what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.identification.equations import FilteredMotion, WindowedEquations, robust_rms
from lagrange_control.identification.estimate import Estimate, solve_positive
from lagrange_control.identification.parameters import (
    BaseParameters,
    ParameterVector,
    typical_regressor,
)
from lagrange_control.identification.result import Comparison, Payload

_MOST_UNCERTAIN = 0.25  # of the torque, elsewhere in the workspace
_MOST_UNEXPLAINED, _MOST_UNEXPLAINED_IN_A_JOINT = 0.25, 0.6
_MOST_RESCALED, _MOST_RESCALED_IN_A_JOINT = 2.5, 4.0
_MOST_HIDDEN = 0.1  # of the torque
_HINT = 3.0  # standard deviations of a spring that was left out
_NARROW = np.pi / 2  # rad of travel, within which a sine is nearly a straight line
_MOST_LEAD = 0.015  # s
POOR_MOTION = "The motion was too poor to trust"
QUANTITIES = ("velocity", "load", "position", "time")
_NEIGHBOUR = "a neighbour's velocity"
_CAUSES = {
    "velocity": "Friction there is not viscous plus Coulomb, so expect errors at other speeds.",
    "load": "The effort is not linear in the load. Check its `effort_scale`, and for saturation.",
    "position": "Look for a cable, a spring or a contact that pulls on the arm.",
    "time": "Warm the arm up before you record, and check that nothing touched it.",
    _NEIGHBOUR: "If a motor turns with two joints, as in a differential wrist, give `--coupling`.",
}
_KNOTS = 6
_MOST_SAMPLES = 20_000
_FEWEST_SAMPLES = 25 * _KNOTS  # in each direction
_SLIDING = 0.03  # of a joint's top speed. Slower than this it may be stuck, and hold anything.
# A trend counts from these shares of the residual's mean square, and of the joint's torque. The
# usual curvature of a real gear's friction, which a fit can live with, has reached 0.67 and 8%.
_SIGNIFICANT = ((0.75, 0.01), (0.5, 0.1))


def about_motion(
    parameters: ParameterVector,
    motions: list[FilteredMotion],
    base: BaseParameters,
    covariance: Array,
    values: Array,
) -> Iterator[str]:
    """What the motion did not excite. `covariance` is the base parameters', from data alone."""
    names = np.array(parameters.robot.joint_names)
    velocity = np.concatenate([motion.velocity for motion in motions])
    forth, back = (np.mean(sign * velocity > 0, axis=0) > 0.002 for sign in (1, -1))
    if (still := names[~forth & ~back]).size:
        yield (
            f"{POOR_MOTION}: {', '.join(still)} did not move. Friction there is the URDF's. To "
            "leave a joint out, such as a gripper's, list the others in `joints`."
        )
    if (one_way := names[forth != back]).size:
        yield (
            f"{POOR_MOTION}: {', '.join(one_way)} moved one way only, so Coulomb friction cannot "
            "be told from an offset."
        )
    if still.size or one_way.size:
        return
    Y = typical_regressor(parameters, speed=0.5)
    seen = Y[..., base.columns]
    uncertain = np.sqrt(np.sum((seen @ covariance) * seen) / max(np.sum((Y @ values) ** 2), 1e-24))
    if uncertain > _MOST_UNCERTAIN:
        share = f"{uncertain:.0%}" if uncertain < 1 else "over 100%"
        yield (
            f"{POOR_MOTION}: alone, it leaves the torque elsewhere in the workspace uncertain by "
            f"{share}, so the result leans on the URDF. Record a wider and faster motion, such as "
            "one from `lagrange excite`."
        )


def about_springs(
    parameters: ParameterVector, equations: WindowedEquations, fit: Estimate
) -> Iterator[str]:
    """Whether a spring could hide in the fitted gravity, and so spoil it far from the motion."""
    middle, reach = equations.position.mean(axis=0), np.pi * equations.radian
    q = np.clip(sample_positions(parameters.robot, 200), middle - reach, middle + reach)
    Y = parameters.regressor(q, 0 * q, 0 * q)
    torque = max(np.sqrt(np.mean(np.sum((Y @ fit.values) ** 2, axis=1))), equations.size.max())
    changes = [
        Y @ theta + k * (q - equations.rest) + preload
        for theta, _, k, preload in map(equations.split, fit.spring_spread)
    ]
    # A stiffness may be two deviations off, and one that was left out also by all that it showed.
    has_spring = fit.extras.values[1] > 0
    errors = np.sqrt(np.mean(np.sum(np.square(changes), axis=2), axis=1))
    errors *= 2 + np.where(has_spring, 0.0, fit.spring_evidence)
    # In a wide motion, a gear's uneven friction hides a weak spring, as on most real arms.
    is_narrow = np.ptp(equations.position, axis=0) < _NARROW * equations.radian
    is_suspect = is_narrow | has_spring | (fit.spring_evidence > _HINT)
    if (vague := is_suspect & (errors > _MOST_HIDDEN * torque)).any():
        yield (
            f"The motion of {', '.join(np.array(parameters.robot.joint_names)[vague])} was too "
            "narrow to tell a spring or a stiff cable from gravity. That leaves the torque "
            f"elsewhere uncertain by {errors[vague].max():.2g} N·m. Record a wider motion."
        )


def about_fit(names: tuple[str, ...], equations: WindowedEquations, fit: Estimate) -> Iterator[str]:
    """Whether any possible arm explains the log."""
    whole = np.linalg.norm(fit.unexplained) / np.linalg.norm(equations.size)
    shares = fit.unexplained / equations.size
    # A wrist that carries next to nothing records only its sensor's noise.
    wrong = (shares > _MOST_UNEXPLAINED_IN_A_JOINT) & (equations.size > 0.02 * equations.size.max())
    driving = [x for j, x in enumerate(names) if shares[j] > 0.1 and _friction_drives(equations, j)]
    if abs(lead := fit.clear_lead) > _MOST_LEAD:
        yield (
            f"The effort {'leads' if lead > 0 else 'lags'} the position by about "
            f"{1000 * abs(lead):.0f} ms, which distorts friction. Record it unfiltered, or "
            "shift it in the log."
        )
    if driving:
        yield (
            f"Friction seems to drive {', '.join(driving)} rather than brake it. Check the sign of "
            "the effort: a negative `effort_scale` turns it round."
        )
    elif whole > _MOST_UNEXPLAINED or wrong.any():
        worst = int(np.argmax(np.where(wrong, shares, 0) if wrong.any() else fit.unexplained))
        yield (
            f"No possible arm explains {whole:.0%} of the torque ({shares[worst]:.0%} at "
            f"{names[worst]}). Check the sign and scale of each effort, the direction of gravity, "
            "coupled transmissions, and that the arm touched nothing."
        )


def _friction_drives(equations: WindowedEquations, joint: int) -> bool:
    """Whether, fitted alone and freely, a joint's losses clearly point along its velocity."""
    Y, drives = equations.regressor[:, joint], len(equations.gearing)
    losses = slice(equations.friction - drives, equations.friction + drives)
    gram = Y.T @ Y
    values = solve_positive(gram + 1e-4 * np.diag(np.diag(gram)), Y.T @ equations.effort[:, joint])
    velocity = Y[:, losses][:, :drives].sum(axis=1)
    power = np.mean(Y[:, losses] @ values[losses] * velocity)
    return bool(power < -0.05 * equations.size[joint] * np.sqrt(np.mean(velocity**2)))


def about_scale(
    given: ParameterVector, motions: list[FilteredMotion], values: Array
) -> Iterator[str]:
    """Whether the arm, or one joint's load, is so far off that the effort is in another unit."""
    Y = typical_regressor(given, speed=0.0)[..., given.inertial]
    before, after = (np.linalg.norm(Y @ x[given.inertial]) for x in (given.values, values))
    if before > 1e-3 and not 1 / _MOST_RESCALED < after / before < _MOST_RESCALED:
        yield (
            f"The fitted arm needs {after / before:.2g} times the URDF's torque against gravity. "
            "If the effort is a motor current, give `effort_scale`. If the driver leaves gravity "
            "out of it, record the total torque."
        )
        return
    needed = robust_rms(np.concatenate([given.model.gravity(x.position) for x in motions]))
    measured = robust_rms(np.concatenate([motion.effort for motion in motions]))
    weak = (needed > _MOST_RESCALED_IN_A_JOINT * measured) & (needed > 1e-3 * measured.max())
    if weak.any():
        yield (
            f"The effort of {', '.join(np.array(given.robot.joint_names)[weak])} is far below the "
            "URDF's torque against gravity. Check that it is measured, and its `effort_scale`."
        )


def about_validation(fitted: list[Comparison], held_out: list[Comparison]) -> Iterator[str]:
    """Whether the fit generalises to the validation runs."""
    expected = max(comparison.error_after for comparison in fitted)
    for comparison in held_out:
        before, after = comparison.error_before, comparison.error_after
        if after > min(2 * expected + 0.05, before + 0.01):
            yield (
                f"The fit does not carry over to {comparison.name}: the error there is "
                f"{after:.1%}, against {expected:.1%} where it was fitted and {before:.1%} before."
            )


def about_payload(payload: Payload) -> Iterator[str]:
    """Whether the tool stands out from the noise."""
    mass, deviation = payload.inertial.mass, payload.mass_deviation
    if deviation > 0.1 * mass:
        yield (
            f"The tool's mass is uncertain: {mass:.3g} ± {deviation:.2g} kg. Either the motion was "
            "too poor to trust, or the arm carries no more than in the baseline run or, without "
            "one, in its URDF."
        )


def about_links(equations: WindowedEquations, tool: Estimate, arm: Estimate) -> Iterator[str]:
    """Whether fitting every link explains so much more than a tool that the URDF must be wrong."""
    whole = np.linalg.norm(equations.size)
    alone, free = (np.linalg.norm(fit.unexplained) / whole for fit in (tool, arm))
    if alone > 1.5 * free + 0.002:
        yield (
            f"A tool alone leaves {alone:.1%} of the torque unexplained, and a fit of every link "
            f"{free:.1%}. The URDF's errors were blamed on the tool, so it is further off than its "
            "uncertainty says. Give a run without the tool as `baseline`."
        )


@dataclass(frozen=True, eq=False)
class Trend:
    """One joint's residual while it slides, as a function of one quantity.

    Each direction has a curve of its own, since friction changes sign with it.
    """

    curves: dict[int, tuple[Array, Array]]  # by the velocity's sign: knots, and values there
    size: float  # its RMS, in N·m or N
    share: float  # of the residual's mean square


def quantity(comparison: Comparison, name: str, joint: int) -> Array:
    """One of QUANTITIES, for each sample."""
    return comparison.time if name == "time" else getattr(comparison, name)[:, joint]


def sliding(comparison: Comparison, joint: int) -> Array:
    """The sign of a joint's velocity, or 0 where it may be stuck."""
    velocity = comparison.velocity[:, joint]
    sign: Array = np.sign(velocity) * (np.abs(velocity) > _SLIDING * np.abs(velocity).max())
    return sign


def trend(comparison: Comparison, joint: int, x: Array) -> Trend:
    """The least-squares piecewise linear fit, with its knots at evenly spaced quantiles."""
    signs = sliding(comparison, joint)
    curves, explained, whole, count = {}, 0.0, 0.0, 0
    step = len(x) // _MOST_SAMPLES + 1
    for sign in (1, -1):
        rows = np.flatnonzero(signs == sign)[::step]
        if len(rows) < _FEWEST_SAMPLES:
            continue
        residual = comparison.residual[rows, joint]
        bound = 5 * np.percentile(np.abs(residual), 95)  # a glitch is no pattern
        residual = np.clip(residual, -bound, bound)
        corners = np.unique(np.percentile(x[rows], np.linspace(0, 100, _KNOTS)))
        hats = np.column_stack([np.interp(x[rows], corners, y) for y in np.eye(len(corners))])
        heights = np.linalg.lstsq(hats, residual, rcond=None)[0]
        curves[sign] = corners, heights
        explained += np.sum((hats @ heights) ** 2)
        whole, count = whole + residual @ residual, count + len(rows)
    return Trend(curves, float(np.sqrt(explained / max(count, 1))), explained / max(whole, 1e-300))


def about_residual(names: Sequence[str], fitted: Sequence[Comparison]) -> Iterator[str]:
    """The joints whose residual has a significant trend, grouped by its strongest cause."""
    joints: dict[str, list[str]] = {}
    for joint, joint_name in enumerate(names):
        if found := [x for comparison in fitted for x in _significant_trends(comparison, joint)]:
            _, size, name = max(found)
            joints.setdefault(name, []).append(f"{joint_name} ({size:.0%} of its torque)")
    for name, listed in joints.items():
        yield (
            f"The residual has structure that the model lacks: it follows {name} at "
            f"{', '.join(listed)}. {_CAUSES[name]}"
        )


def _significant_trends(comparison: Comparison, joint: int) -> Iterator[tuple[float, float, str]]:
    sizes = robust_rms(comparison.measured)
    # A wrist that carries next to nothing records only its sensor's faults.
    torque = max(sizes[joint], 0.02 * sizes.max())
    neighbours = [other for other in (joint - 1, joint + 1) if 0 <= other < len(sizes)]
    candidates = [(name, quantity(comparison, name, joint)) for name in QUANTITIES]
    candidates += [(_NEIGHBOUR, comparison.velocity[:, other]) for other in neighbours]
    for name, x in candidates:
        line = trend(comparison, joint, x)
        if any(line.share > share and line.size > size * torque for share, size in _SIGNIFICANT):
            yield line.share, line.size / torque, name
