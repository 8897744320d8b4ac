"""Repeatable samples of the workspace, and the joints that make M singular there."""

from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.finding import joints_option, set_option
from lagrange_control.description.robot import Robot

_LONGEST_STROKE = 10.0  # m
# Rounding in M is about 1e-16 of its largest entry. A gripper's finger on a tonne of arm is 1e-10.
_NEGLIGIBLE = 1e-13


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


def singular_joints(mass_matrices: Array, joint_names: Sequence[str]) -> list[str]:
    """The joints that take part in a motion with no inertia, at any of the sampled poses."""
    values, vectors = np.linalg.eigh(mass_matrices)
    is_null = values <= _NEGLIGIBLE * np.abs(values).max(axis=1, keepdims=True)
    share = (vectors**2 * is_null[:, None, :]).sum(axis=2).max(axis=0)
    least = min(0.01, share.max() / 2)
    return [name for name, part in zip(joint_names, share, strict=True) if part > least]


def singular_message(names: Sequence[str], robot: Robot) -> str:
    """The error message, with its remedies."""
    return (
        f"The mass matrix is singular: {', '.join(names)} can move without moving any positive "
        f"inertia. {singular_cure(names, robot)}"
    )


def singular_cure(names: Sequence[str], robot: Robot) -> str:
    """The command-line options that fix it."""
    rotors = set_option(names, {"armature": 0.01})
    inertia = f"give the links a real <inertial>, or add the rotors' inertia, as in {rotors}."
    if remaining := [name for name in robot.joint_names if name not in names]:
        return f"Lock them with {joints_option(remaining)}, {inertia}"
    return f"Give the links a real <inertial>. Rotor inertia, as in {rotors}, adds no weight."
