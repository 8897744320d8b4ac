"""A log's effort against what the robot predicts, before and after the fit."""

import numpy as np

from lagrange_control.dynamics.model import Model
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.identification.result import Comparison
from lagrange_control.identification.signals import FilteredMotion


def compare(name: str, motions: list[FilteredMotion], before: Model, after: Model) -> Comparison:
    """The comparison for all `motions` of one log."""
    time, q, v, a, effort, direction = map(
        np.concatenate, zip(*(vars(motion).values() for motion in motions), strict=True)
    )
    old, load = (model.inverse_dynamics(q, v, a) for model in (before, after))
    old, new = old + before.friction(v, load=old), load + after.friction(v, load=load)
    # The filter rounds off friction's step at a reversal. That is no fault of the model.
    drives = after.mechanism.drives
    rounding = direction - drives.direction(v @ drives.ratios.T)
    trace = (drives.friction * rounding) @ drives.ratios
    trace += (
        drives.load_friction * np.abs(load) * rounding[:, ParameterVector(after.robot).own_drives]
    )
    return Comparison(name, time, effort, old, new, q, v, load, effort - new - trace)
