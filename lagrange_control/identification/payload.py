"""Fitting a tool alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import vector
from lagrange_control.description.inertial import PARAMETER_NAMES, Inertial
from lagrange_control.description.pseudo_inertia import BASIS, ball, to_parameters
from lagrange_control.errors import InputError
from lagrange_control.identification.equations import WindowedEquations
from lagrange_control.identification.estimate import Estimate, estimate
from lagrange_control.identification.extras import Extras
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.identification.prior import (
    GUESS_WEIGHT,
    Prior,
    drive_prior,
    link_length,
    starting_point,
)
from lagrange_control.identification.result import Parameter, Payload

_FLANGES = ("tool0", "link8")  # how UR's and Franka's descriptions end the names of their flanges
_FRICTION_CHANGE = 0.1  # of a joint's torque: gears have more friction under load, and when cold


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


def describe(link: str, fit: Estimate) -> tuple[Payload, tuple[Parameter, ...]]:
    """The tool in `fit`, as a body and as its ten parameters."""
    values, covariance = fit.values[:10], fit.covariance[:10, :10]
    inertial, deviations = Inertial.from_parameters(values), np.sqrt(np.diag(covariance))
    slope: Array = np.column_stack([-np.array(inertial.center), np.eye(3)]) / inertial.mass
    center = np.sqrt(np.diag(slope @ covariance[:4, :4] @ slope.T))
    rows = zip(PARAMETER_NAMES, values.tolist(), deviations.tolist(), strict=True)
    return (
        Payload(link, inertial, float(deviations[0]), vector(center)),
        tuple(Parameter(f"payload.{name}", 0.0, *numbers) for name, *numbers in rows),
    )
