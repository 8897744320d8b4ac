"""identify: from recorded runs to the robot that made them."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LagrangeWarning, SettingError
from lagrange_control.files import PathLike
from lagrange_control.identification import trust
from lagrange_control.identification.base import base_parameters
from lagrange_control.identification.equations import windowed
from lagrange_control.identification.estimate import estimate
from lagrange_control.identification.options import IdentifyOptions, require_robot, with_couplings
from lagrange_control.identification.parameters import Parameters
from lagrange_control.identification.payload import describe, fit_payload, tool_link
from lagrange_control.identification.prior import starting_point
from lagrange_control.identification.recording import Recording, recording_of
from lagrange_control.identification.result import Comparison, Identification, Parameter
from lagrange_control.identification.signals import Motion, choose_cutoff, smooth
from lagrange_control.identification.solver import solve_positive
from lagrange_control.logs.load import load_log
from lagrange_control.logs.log import Log

Logs = Log | PathLike | Sequence[Log | PathLike]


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
) -> Identification:
    """Fit inertias, rotor inertia, friction and offsets to the measured effort in `logs`.

    Each log is a `Log` or a path. Those in `validate` are only predicted, never fitted.
    `effort_scale` turns a logged current into torque: one number, a list, or a dict by joint.
    Each of `couplings` is a motor that turns with several joints, as {joint: ratio}.
    `payload`, True or a link's name, fits only a tool; `baseline` holds runs without it.
    `cutoff` is the low-pass filter's, in Hz, and by default follows the motion.
    Doubts about the result are also given as `LagrangeWarning`.
    """
    options = IdentifyOptions().updated({"effort_scale": effort_scale, "cutoff": cutoff})
    given = Parameters(with_couplings(require_robot(robot, "identify"), couplings))
    scale = options.effort_scale.resolve(robot.joint_names, 1.0)
    if not scale.all():
        raise SettingError("effort_scale must not be zero.")
    link = tool_link(given, payload if isinstance(payload, str) else None) if payload else None
    sources = {"log": _listed(logs), "validation": _listed(validate), "baseline": _listed(baseline)}
    if not sources["log"]:
        raise InputError("identify needs at least one log.")
    if sources["baseline"] and link is None:
        raise InputError("A baseline is a run without the tool, so it needs `payload`.")

    groups = [_read(items, kind, robot, scale, topic) for kind, items in sources.items()]
    _check_unseen(groups[1], groups[0] + groups[2])
    cutoff = options.cutoff or choose_cutoff(groups[0] + groups[2], also=groups[1])
    fitted, unseen, bare = (
        [(x.name, smooth(x, cutoff, given.ratios)) for x in group] for group in groups
    )
    if link is None:
        result = _arm(given, _joined(fitted), cutoff)
    else:
        result = _tool(given, link, _joined(fitted), _joined(bare), cutoff)

    models = given.model, Model(result.robot)
    seen, new = ([_compare(*log, *models) for log in group] for group in (fitted, unseen))
    doubts = (*result.doubts, *trust.doubts_about_validation(seen, new))
    for doubt in doubts:
        warnings.warn(doubt, LagrangeWarning, stacklevel=2)
    paths = [*robot.files, *(x for items in sources.values() for x in items)]
    inputs = tuple(file for x in paths if isinstance(x, str | os.PathLike) for file in files_of(x))
    return replace(result, fitted=tuple(seen), validation=tuple(new), doubts=doubts, inputs=inputs)


def files_of(source: PathLike) -> list[Path]:
    """A file, or the files of a bag's folder."""
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111, as this one never raises
    endings = (".mcap", ".db3", ".yaml", ".zstd")
    return [file for ending in endings for file in path.glob("*" + ending)] or [path]


def _arm(given: Parameters, motions: list[Motion], cutoff: float) -> Identification:
    equations = windowed(motions, given, cutoff)
    start, prior = starting_point(given, equations)
    fit = estimate(equations, prior)
    base = base_parameters(given)
    information = fit.information[np.ix_(base.columns, base.columns)]
    covariance = solve_positive(information, np.eye(len(base.columns)))
    doubts = (
        *trust.doubts_about_fit(given.robot.joint_names, equations, fit),
        *trust.doubts_about_motion(given, motions, base, covariance, fit.values),
        *trust.doubts_about_scale(given, motions, fit.values),
    )
    standard = _table(given.names, given.values, fit.values, fit.covariance)
    K = base.combination
    combined = _table(base.formulas(given.names), K @ given.values, K @ fit.values, covariance)
    robot = start.robot_with(fit.values)
    return Identification(robot, (), (), standard, combined, None, doubts, cutoff, ())


def _tool(
    given: Parameters, link: str, loaded: list[Motion], bare: list[Motion], cutoff: float
) -> Identification:
    without = windowed(bare, given, cutoff) if bare else None
    equations, fit = fit_payload(given, link, windowed(loaded, given, cutoff), without)
    payload, table = describe(link, fit)
    doubts = (
        *trust.doubts_about_payload(payload),
        *trust.doubts_about_fit(given.robot.joint_names, equations, fit),
    )
    if bare:  # the arm's parameters follow the tool's ten
        doubts += (*trust.doubts_about_scale(given, bare, fit.values[10:]),)
    else:
        arm = estimate(equations, starting_point(given, equations)[1])
        doubts += (*trust.doubts_about_links(equations, fit, arm),)
    robot = given.robot.with_payload(payload.inertial, link)
    return Identification(robot, (), (), table, (), payload, doubts, cutoff, ())


def _listed(logs: Logs | None) -> list[Log | PathLike]:
    return list(logs) if isinstance(logs, list | tuple) else [] if logs is None else [logs]  # type: ignore[list-item]


def _read(
    sources: list[Log | PathLike], kind: str, robot: Robot, scale: Array, topic: str | None
) -> list[Recording]:
    return [
        recording_of(source, robot, scale, f"{kind} {number}")
        if isinstance(source, Log)
        else recording_of(load_log(source, topic=topic), robot, scale, str(source))
        for number, source in enumerate(sources, 1)
    ]


def _check_unseen(validation: list[Recording], fitted: list[Recording]) -> None:
    for recording in validation:
        if any(np.array_equal(recording.effort, other.effort) for other in fitted):
            message = f"{recording.name} is also fitted, so it validates nothing. Use another run."
            warnings.warn(message, LagrangeWarning, stacklevel=3)


def _joined(logs: Iterable[tuple[str, list[Motion]]]) -> list[Motion]:
    return [motion for _, motions in logs for motion in motions]


def _compare(name: str, motions: list[Motion], before: Model, after: Model) -> Comparison:
    time, q, v, a, effort, _ = map(
        np.concatenate, zip(*(vars(motion).values() for motion in motions), strict=True)
    )
    old, new = (model.inverse_dynamics(q, v, a) + model.friction(v) for model in (before, after))
    return Comparison(name, time, effort, old, new)


def _table(names: list[str], before: Array, after: Array, spread: Array) -> tuple[Parameter, ...]:
    numbers = np.column_stack([before, after, np.sqrt(np.diag(spread))]).tolist()
    return tuple(Parameter(name, *row) for name, row in zip(names, numbers, strict=True))
