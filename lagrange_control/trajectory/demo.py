"""A motion that shows any robot off, within its limits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_vector
from lagrange_control.collision.checker import (
    Collision,
    CollisionChecker,
    checker_for,
    checker_with_floor,
)
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError
from lagrange_control.files import share_directory
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.spline import Spline, hermite
from lagrange_control.trajectory.trajectory import Trajectory

_DURATION = 8.0
_RAMP = 2.0
_HEADROOM = 0.8  # of each velocity and effort limit, so that feedback has the rest
_CLEARANCE = 0.015  # m beyond the margin, for the tracking error of a first run


# At zero, these two are stretched out or folded up, and would swing through their own base.
_WORKING_POSES = {
    "ur5.urdf": [0.0, -1.3, 1.4, -1.7, -1.57, 0.0],
    "panda.urdf": [0.0, -0.3, 0.0, -1.9, 0.0, 1.7, 0.8],
}


def demo_start(robot: Robot, plant: Mapping[str, Any]) -> dict[str, float]:
    """The plant's settings that start a bundled arm in a working pose, unless it has a start."""
    is_bundled = robot.path is not None and robot.path.parent == share_directory() / "urdf"
    if robot.path is None or not is_bundled or any("initial_position" in key for key in plant):
        return {}
    names = [joint.name for joint in robot.joints if joint.movable]
    pose = zip(names, _WORKING_POSES.get(robot.path.name, ()), strict=False)
    return {
        f"joint.{name}.initial_position": min(
            max(q, robot.joint(name).lower), robot.joint(name).upper
        )
        for name, q in pose
        if name in robot.joint_names
    }


def demo_motion(model: Model, start: ArrayLike | None = None) -> Trajectory:
    """From `start` and back, with every joint swinging at a frequency of its own.

    It avoids collisions. An arm with no `floor` that starts above its base stays above it.
    """
    model.robot.require_motors("The demo motion")
    envelope = Envelope(model)
    zero = model.robot.values("nearest_zero")
    start = zero if start is None else as_vector(start, len(zero), "start")
    times = np.linspace(0.0, _DURATION, 401)
    index = np.arange(len(start))
    omega = 2 * np.pi * (0.2 + 0.15 * (index * 0.618 % 1))
    amplitude = np.minimum.reduce(
        [
            0.8 * envelope.radian,
            0.35 * (envelope.upper - envelope.lower),
            0.5 * envelope.velocity / omega,
        ]
    )
    center = np.clip(start, envelope.lower + 1.3 * amplitude, envelope.upper - 1.3 * amplitude)
    phase = omega * times[:, None] + 2.0 * index
    sin, cos = amplitude * np.sin(phase), amplitude * np.cos(phase)
    x, dx, ddx = center - start + sin, omega * cos, -(omega**2) * sin
    w, dw, ddw = _window(times)
    q, v, a = w * x, dw * x + w * dx, ddw * x + 2 * dw * dx + w * ddx

    checker, margins = _clearance(model.robot, start)
    size = np.ones(len(start))
    for _ in range(100):
        state = (start + size * q, size * v, size * a)
        tau = model.inverse_dynamics(*state)
        tau = tau + model.friction(state[1], load=tau)
        load = np.maximum(abs(tau) / envelope.effort, abs(state[1]) / envelope.velocity).max(axis=0)
        # Gravity alone may take more than the headroom, so what counts is the share of the rest.
        still = np.minimum(abs(model.gravity(start)) / envelope.effort, 1.0)
        strained = load > still + _HEADROOM * (1 - still)
        if not strained.any():
            if (found := checker.first_collision(state[0], margins)) is None:
                return Trajectory(times, *state, joint_names=model.joint_names)
            size *= np.where(_culprits(checker, start, state[0], *found), 0.8, 0.97)
        else:
            size *= np.where(strained, 0.7, 0.9)
    if not strained.any():
        raise TrajectoryError("The arm has no room to move from the start. Start it elsewhere.")
    names = ", ".join(np.array(model.joint_names)[strained])
    raise TrajectoryError(
        f"The effort limit of {names} is too low to move from the start. See `lagrange check`, "
        "and set joint.<name>.effort if the description is wrong."
    )


def _clearance(robot: Robot, start: Array) -> tuple[CollisionChecker, Array]:
    checker = checker_with_floor(robot, robot.scene.floor or 0.0)
    if robot.scene.floor is None and any(x.second == "floor" for x in checker.collisions(start)):
        checker = checker_for(robot, warn=False)
    wanted = checker.margins_for(robot.scene.margin + _CLEARANCE)
    gaps = checker.distances(start[None], 2 * wanted)[0]
    margins = np.minimum(wanted, np.minimum(gaps / 2, gaps - 1e-3))
    # Only a simulated arm is exactly at zero, where links may overlap before it has moved.
    if np.array_equal(start, robot.values("nearest_zero")):
        touching = {found[:2] for found in checker.collisions(start)}
        margins[[pair in touching for pair in checker.names]] = -np.inf
    return checker, margins


def _culprits(
    checker: CollisionChecker, start: Array, path: Array, place: float, found: Collision
) -> np.ndarray:
    """The joints that would open the gap most, if each in turn went back towards the start."""
    q = path[round(place)]
    trials = np.vstack([q, q + np.diag(start - q) / 5])
    pairs = [pair == found[:2] for pair in checker.names]
    gaps = checker.distances(trials, np.where(pairs, 1.0, -np.inf))[:, pairs].min(axis=1)
    return np.array(gaps[1:] - gaps[0] >= (gaps[1:].max() - gaps[0]) / 3)


def _window(times: Array) -> Array:
    """From 0 up to 1 and down again, with two derivatives."""
    knots = np.array([0.0, _RAMP, _DURATION - _RAMP, _DURATION])
    levels = np.array([[0.0], [1.0], [1.0], [0.0]])
    window = Spline(knots, hermite(knots, levels, 0 * levels, 0 * levels), levels[-1])
    return window.sample_many(times).transpose(1, 0, 2)
