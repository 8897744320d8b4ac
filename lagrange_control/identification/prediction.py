"""A log's effort against what the robot predicts, before and after the fit."""

import numpy as np

from lagrange_control.dynamics.model import Model
from lagrange_control.identification.parameters import ParameterVector
from lagrange_control.identification.result import Comparison
from lagrange_control.identification.signals import FilteredMotion


def compare(
    name: str, motions: list[FilteredMotion], before: Model, after: Model, lead: float
) -> Comparison:
    """The comparison for all `motions` of one log, whose effort comes `lead` seconds early."""
    time, q, v, a, effort, direction = map(
        np.concatenate, zip(*(vars(motion).values() for motion in motions), strict=True)
    )
    old, load = (model.inverse_dynamics(q, v, a) for model in (before, after))
    stretches = np.split(old, np.cumsum([len(motion.time) for motion in motions])[:-1])
    early = lead * np.concatenate(
        [np.gradient(x, motion.time, axis=0) for x, motion in zip(stretches, motions, strict=True)]
    )
    old, new = old + before.friction(v, load=old), load + after.friction(v, load=load)
    # The filter rounds off friction's step at a reversal. That is no fault of the model.
    drives = after.mechanism.drives
    rounding = direction - drives.direction(v @ drives.ratios.T)
    trace = (drives.friction * rounding) @ drives.ratios
    trace += (
        drives.load_friction * np.abs(load) * rounding[:, ParameterVector(after.robot).own_drives]
    )
    return Comparison(name, time, effort, old, new, q, v, load, effort - new - trace - early)
