"""identify: from recorded runs to the robot that made them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import vector
from lagrange_control.description.inertial import (
    BASIS,
    PARAMETER_NAMES,
    Inertial,
    ball,
    to_parameters,
)
from lagrange_control.description.robot import Robot, require_robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, SettingError, warn
from lagrange_control.identification import doubts
from lagrange_control.identification.cutoff import choose_cutoff, doubts_about_noise
from lagrange_control.identification.equations import (
    FilteredMotion,
    WindowedEquations,
    smooth,
    windowed,
)
from lagrange_control.identification.estimate import (
    FIELDS,
    GUESS_WEIGHT,
    Estimate,
    Extras,
    Prior,
    drive_prior,
    estimate,
    link_length,
    solve_positive,
    starting_point,
)
from lagrange_control.identification.options import IdentifyOptions, with_couplings
from lagrange_control.identification.parameters import ParameterVector, base_parameters
from lagrange_control.identification.recording import Logs, check_held_out, files_of, listed, read
from lagrange_control.identification.result import Identification, Parameter, Payload, compare

_FLANGES = ("tool0", "link8")  # how UR's and Franka's descriptions end the names of their flanges
_FRICTION_CHANGE = 0.1  # of a joint's torque: gears have more friction under load, and when cold


def identify(
    robot: Robot,
    logs: Logs,
    *,
    validate: Logs = (),
    effort_scale: Any = None,
    couplings: Sequence[Mapping[str, float]] = (),
    payload: bool | str = False,
    baseline: Logs = (),
    cutoff: float | None = None,
    topic: str | None = None,
    load_friction: bool = True,
) -> Identification:
    """Fit inertias, rotor inertia, friction, offsets and springs to the effort in `logs`.

    Each log is a `Log` or a path. Those in `validate` are only predicted, never fitted.
    `effort_scale` turns a logged current into torque: one number, a list, or a dict by joint.
    Each of `couplings` is a motor that turns with several joints, as {joint: ratio}.
    `payload`, True or a link's name, fits only a tool; `baseline` holds runs without it.
    `cutoff` is the low-pass filter's, in Hz, and by default follows the motion and its noise.
    `load_friction=False` leaves friction that grows with the load as the robot has it.
    Doubts about the result are also given as `LagrangeWarning`.
    """
    options = IdentifyOptions().updated(
        {"effort_scale": effort_scale, "cutoff": cutoff, "fit_load_friction": load_friction}
    )
    given = ParameterVector(with_couplings(require_robot(robot, "identify"), couplings))
    scale = options.effort_scale.resolve(robot.joint_names, 1.0)
    if not scale.all():
        raise SettingError("effort_scale must not be zero.")
    link = tool_link(given, payload if isinstance(payload, str) else None) if payload else None
    sources = {"log": listed(logs), "validation": listed(validate), "baseline": listed(baseline)}
    if not sources["log"]:
        raise InputError("identify needs at least one log.")
    if sources["baseline"] and link is None:
        raise InputError("A baseline is a run without the tool, so it needs `payload`.")

    groups = [read(items, kind, robot, scale, topic) for kind, items in sources.items()]
    check_held_out(groups[1], groups[0] + groups[2])
    if (cutoff := options.cutoff) is None:
        cutoff, reason = choose_cutoff(groups[0] + groups[2], given, also=groups[1])
        if reason:
            warn(reason)
    fitted, held_out, baseline_runs = (
        [(x.name, smooth(x, cutoff, given.ratios)) for x in group] for group in groups
    )
    if link is None:
        result = _arm(given, _joined(fitted), cutoff, options)
    else:
        result = _tool(given, link, _joined(fitted), _joined(baseline_runs), cutoff, options)

    models = given.model, Model(result.robot)
    seen, new = (
        [compare(*log, *models, result.lead) for log in group] for group in (fitted, held_out)
    )
    found = (*doubts_about_noise(groups[0] + groups[2], cutoff), *result.doubts)
    found += (*doubts.about_validation(seen, new),)
    if link is None:  # a tool is added to the robot as it was given, whatever that lacks
        found += (*doubts.about_residual(robot.joint_names, seen),)
    for doubt in found:
        warn(doubt)
    paths = [*robot.files, *(x for items in sources.values() for x in items)]
    inputs = tuple(file for x in paths if isinstance(x, str | os.PathLike) for file in files_of(x))
    return replace(result, fitted=tuple(seen), validation=tuple(new), doubts=found, inputs=inputs)


def _arm(
    given: ParameterVector, motions: list[FilteredMotion], cutoff: float, options: IdentifyOptions
) -> Identification:
    equations = windowed(motions, given, cutoff)
    start, prior = starting_point(given, equations)
    extras = Extras.prior(given.robot, equations, load_friction=options.fit_load_friction)
    fit = estimate(equations, prior, extras)
    base = base_parameters(given)
    information = fit.information[np.ix_(base.columns, base.columns)]
    covariance = solve_positive(information, np.eye(len(base.columns)))
    found = (
        *doubts.about_fit(given.robot.joint_names, equations, fit),
        *doubts.about_motion(given, motions, base, covariance, fit.values),
        *doubts.about_springs(given, equations, fit),
        *doubts.about_scale(given, motions, fit.values),
    )
    standard = _table(given.names, given.values, fit.values, fit.covariance)
    K = base.combination
    combined = _table(base.formulas(given.names), K @ given.values, K @ fit.values, covariance)
    names = [f"{joint}.{field}" for field in FIELDS for joint in given.robot.joint_names]
    before, after, deviation = (
        x[: len(FIELDS)].ravel() for x in (extras.values, fit.extras.values, fit.extras.deviation)
    )
    rows = _table(names, before, after, np.diag(deviation**2))
    standard += tuple(x for x in rows if x.before or x.value)
    robot = fit.extras.given_to(start.robot_with(fit.values), equations)
    return Identification(robot, (), (), standard, combined, None, found, cutoff, fit.lead, ())


def _tool(
    given: ParameterVector,
    link: str,
    loaded: list[FilteredMotion],
    baseline_runs: list[FilteredMotion],
    cutoff: float,
    options: IdentifyOptions,
) -> Identification:
    without = windowed(baseline_runs, given, cutoff) if baseline_runs else None
    equations = windowed(loaded, given, cutoff)
    extras = Extras.prior(given.robot, equations, load_friction=options.fit_load_friction)
    equations, fit = fit_payload(given, link, equations, without, extras)
    payload, names = _payload(link, fit), [f"payload.{name}" for name in PARAMETER_NAMES]
    table = _table(names, np.zeros(10), fit.values[:10], fit.covariance[:10, :10])
    found = (
        *doubts.about_payload(payload),
        *doubts.about_fit(given.robot.joint_names, equations, fit),
    )
    if baseline_runs:  # the arm's parameters follow the tool's ten
        found += (*doubts.about_scale(given, baseline_runs, fit.values[10:]),)
    else:
        arm = estimate(equations, starting_point(given, equations)[1], extras)
        found += (*doubts.about_links(equations, fit, arm),)
    robot = given.robot.with_payload(payload.inertial, link)
    return Identification(robot, (), (), table, (), payload, found, cutoff, fit.lead, ())


def _joined(logs: Iterable[tuple[str, list[FilteredMotion]]]) -> list[FilteredMotion]:
    return [motion for _, motions in logs for motion in motions]


def _table(names: list[str], before: Array, after: Array, spread: Array) -> tuple[Parameter, ...]:
    numbers = np.column_stack([before, after, np.sqrt(np.diag(spread))]).tolist()
    return tuple(Parameter(name, *row) for name, row in zip(names, numbers, strict=True))


def tool_link(parameters: ParameterVector, name: str | None) -> str:
    """The link whose frame the tool is given in: the vendor's flange, else the robot's tip."""
    robot, frames = parameters.robot, parameters.model.mechanism.frames
    if name is None:
        last = [link for link, (body, _) in frames.items() if body == frames[robot.tip][0]]
        return next((link for link in last if link.endswith(_FLANGES)), robot.tip)
    if frames[robot.link(name).name][0] < 0:
        raise InputError(f"No joint moves {name}, so a payload there would change no torque.")
    return name


def fit_payload(
    given: ParameterVector,
    link: str,
    loaded: WindowedEquations,
    bare: WindowedEquations | None,
    extras: Extras,
) -> tuple[WindowedEquations, Estimate]:
    """The equations whose first ten unknowns are the tool's, and their solution.

    With `bare`, a run without the tool, the arm is fitted to both runs at once, so that no error
    in its URDF is blamed on the tool. Without, its links are taken to be right. Either way the
    drives are fitted too, since friction that is left out would bias the tool.
    """
    body, pose = given.model.mechanism.frames[link]
    to_body = np.column_stack([to_parameters(pose @ unit @ pose.T) for unit in BASIS])
    Y = loaded.regressor
    tool = Y[..., 10 * body : 10 * body + 10] @ to_body
    arm_mass = np.abs(given.values[given.inertial][::10]).sum() or 10.0
    guess = ball(0.05 * arm_mass, np.zeros(3), link_length(given.robot) / 2).parameters()
    if bare is None:
        first = given.inertial.stop
        known = Y[..., :first] @ given.values[:first] + loaded.known_load
        columns, friction = np.dstack([tool, Y[..., first:]]), loaded.friction + 10 - first
        equations = replace(loaded, regressor=columns, known_load=known, friction=friction)
        center = np.concatenate([guess, given.values[first:]])
        prior = Prior(center, np.array([GUESS_WEIGHT]), *drive_prior(given, loaded))
        return loaded, estimate(equations, prior, extras)

    _, arm = starting_point(given, bare)
    losses = np.arange(given.damping.start, given.friction.stop)
    change = _FRICTION_CHANGE * arm.deviation[losses - given.inertial.stop]
    without = np.pad(bare.regressor, [(0, 0), (0, 0), (10, len(losses))])
    rows: dict[str, Any] = {
        name: np.concatenate([getattr(loaded, name), getattr(bare, name)])
        for name in ("effort", "slope", "stuck", "known_load", "position")
    }
    columns = np.concatenate([np.dstack([tool, Y, Y[..., losses]]), without])
    equations = replace(loaded, regressor=columns, friction=loaded.friction + 10, **rows)
    prior = Prior(
        np.concatenate([guess, arm.center, np.zeros(len(losses))]),
        np.append(GUESS_WEIGHT, arm.body_weights),
        np.append(arm.deviation, change),
        np.append(arm.nonnegative, np.zeros(len(losses), bool)),
    )
    return equations, estimate(equations, prior, extras)


def _payload(link: str, fit: Estimate) -> Payload:
    inertial = Inertial.from_parameters(fit.values[:10])
    slope = np.column_stack([-np.array(inertial.center), np.eye(3)]) / inertial.mass
    center = np.sqrt(np.diag(slope @ fit.covariance[:4, :4] @ slope.T))
    return Payload(link, inertial, float(np.sqrt(fit.covariance[0, 0])), vector(center))
