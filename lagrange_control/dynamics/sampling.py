"""Repeatable samples of a robot's workspace."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.robot import Robot


def position_range(robot: Robot) -> tuple[Array, Array]:
    """The position limits, cut to a turn (or a metre) each way from the position nearest zero."""
    reach = np.array(
        [1.0 if joint.kind == "prismatic" else 2 * np.pi for joint in robot.coordinates]
    )
    middle = robot.values("nearest_zero")
    return (
        np.maximum(robot.values("lower"), middle - reach),
        np.minimum(robot.values("upper"), middle + reach),
    )


def sample_positions(robot: Robot, count: int) -> Array:
    """`count` poses within the limits, the same on every call."""
    lower, upper = position_range(robot)
    return np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))
