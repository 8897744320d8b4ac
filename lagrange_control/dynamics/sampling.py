"""Repeatable samples of a robot's workspace."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot

_LONGEST_STROKE = 10.0  # m


def position_range(robot: Robot) -> tuple[Array, Array]:
    """The position limits, cut to a turn (or a metre) each way from the position nearest zero.

    A prismatic joint keeps a longer stroke, unless that is a placeholder for no limit.
    """
    stroke = robot.values("upper") - robot.values("lower")
    sliding = [joint.kind == "prismatic" for joint in robot.coordinates]
    reach = np.where(sliding, np.where(stroke < _LONGEST_STROKE, stroke, 1.0), 2 * np.pi)
    middle = robot.values("nearest_zero")
    return (
        np.maximum(robot.values("lower"), middle - reach),
        np.minimum(robot.values("upper"), middle + reach),
    )


def sample_positions(robot: Robot, count: int) -> Array:
    """`count` poses within the limits, the same on every call."""
    lower, upper = position_range(robot)
    return np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))
