"""Moves from wherever an arm is: to joint positions, to a pose, or to a trajectory's start."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers, as_vector
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, TrajectoryError
from lagrange_control.motion import inverse_kinematics
from lagrange_control.motion.path import paths_of
from lagrange_control.motion.retime import RetimeOptions, TimingLimits, timed
from lagrange_control.motion.screen import collision_along
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.plan import Planner
from lagrange_control.trajectory.reference_limits import ReferenceLimits, stop_points
from lagrange_control.trajectory.trajectory import Trajectory

PLANNING_TIME = 0.25  # s for which a running motion goes on, while a move is planned from its end
_RAMP = 0.1  # s from no acceleration to all of it, which spares the gears a knock
_TOLERANCE = 1e-5  # rad or m, of the curve through a line's points
_MOVEIT = "move_to goes around nothing: plan such a motion with MoveIt."
_SPEED = 0.3  # rad/s at most, on the way to the first point
_SHORTEST = 2.0  # s
_ACCELERATION = 2.5  # rad/s², of a run-up and of a stop


class Move:
    """A checked request. `trajectory` does the slow work, once the start is known."""

    def __init__(
        self,
        braking: ReferenceLimits,
        checker: CollisionChecker,
        settings: ControlSettings,
        target: ArrayLike,
        straight: bool,
        options: Mapping[str, Any],
    ) -> None:
        self._braking, envelope = braking, braking.envelope
        self._envelope, self._straight, names = envelope, straight, envelope.names
        self._robot, self._checker = envelope.model.robot, checker
        self._target = self._checked(as_numbers(target, "The target"))
        is_for_tool = straight or self._target.ndim > 1
        self._link = self._robot.tool(settings.tool_link) if is_for_tool else ""
        chosen = RetimeOptions().updated({"velocity_share": settings.move_speed, **options})
        acceleration = chosen.acceleration_limit.resolve(
            names, chosen.velocity_share * braking.acceleration
        )
        usual = {
            "acceleration_limit": acceleration,
            "jerk_limit": chosen.jerk_limit.resolve(names, acceleration / _RAMP),
            "torque_rate_limit": chosen.torque_rate_limit or settings.torque_rate_limit,
        }
        self._limits = TimingLimits(envelope.model, chosen.updated(usual))

    def _checked(self, target: Array) -> Array:
        envelope = self._envelope
        if target.shape == (4, 4):
            return inverse_kinematics.as_target(target)
        if target.ndim > 1 or target.size != len(envelope.names):
            raise InputError(
                f"The target is {len(envelope.names)} joint positions or a 4 × 4 pose, not shape "
                f"{target.shape}."
            )
        q = as_vector(target, target.size, "The target")
        for joint in np.flatnonzero((q < envelope.lower - 1e-6) | (q > envelope.upper + 1e-6))[:1]:
            raise TrajectoryError(
                f"The target of {envelope.names[joint]}, {q[joint]:.5g}, is outside its limits of "
                f"{envelope.lower[joint]:.5g} to {envelope.upper[joint]:.5g}."
            )
        return q

    def trajectory(self, state: Array) -> Trajectory:
        """From a position, velocity and acceleration. An arm that moves comes to rest first."""
        times, states = stop_points(state, self._braking)
        paths = paths_of(self._robot, self._points(states[-1, 0]), _TOLERANCE)
        move = timed(paths, self._limits, from_outside=True)
        moving = np.stack(move.sample(move.times), axis=1)
        whole = Trajectory(
            np.append(times, times[-1] + move.times[1:]),
            *np.vstack([states, moving[1:]]).transpose(1, 0, 2),
        )
        checker, curve = self._checker, whole.spline
        margins = np.minimum(checker.margins_from(state[0]), checker.margins_from(states[-1, 0]))
        if found := collision_along(checker, curve.sample_many, curve.knots, margins):
            raise TrajectoryError(f"The move is blocked: {found}. {_MOVEIT}")
        return whole

    def _points(self, start: Array) -> Array:
        envelope, model = self._envelope, self._envelope.model
        link, target = self._link, self._target
        by_position = len(start) <= 3  # such an arm cannot choose its orientation on the way
        goal = None
        if target.ndim == 1:
            goal = target + envelope.continuous * math.tau * np.round((start - target) / math.tau)
        elif by_position or not self._straight:
            limits = envelope.lower, envelope.upper
            goal = inverse_kinematics.nearest_solution(
                model, link, target, start, limits, self._checker
            )
        if not self._straight:
            return np.array([start, goal])
        first, last = model.pose(start, link), target if goal is None else model.pose(goal, link)
        ends = (first[:3, 3], last[:3, 3]) if by_position else (first, last)
        limits = np.minimum(envelope.lower, start), np.maximum(envelope.upper, start)
        solver = inverse_kinematics.PoseSolver(model, link, *limits)
        try:
            return inverse_kinematics.straight_line(solver, start, ends, goal)
        except TrajectoryError:
            if goal is None:  # If the pose itself is out of reach, that is the better message.
                inverse_kinematics.nearest_solution(model, link, target, start, limits, None)
            raise


def with_lead_in(model: Model, trajectory: Trajectory, here: Array) -> tuple[Trajectory, float]:
    """The whole motion from `here`, checked against the limits, and how long its lead-in takes.

    It names every joint and has velocities, which joint_trajectory_controller needs to be smooth.
    """
    envelope = Envelope(model)
    settings = {"allow_partial_joints_goal": True, "blend_acceleration": _ACCELERATION}
    planner = Planner(envelope, ControlSettings().updated(settings))
    knots = trajectory.times
    states = planner.prepare(trajectory, here).path.sample_many(knots)
    # A moving end gets a stop, and a moving start a run-up, which is a stop played backwards.
    after, stop = stop_points(states[-1] * [[1], [1], [0]], planner.limits)
    before, run_up = stop_points(states[0] * [[1], [-1], [0]], planner.limits)
    knots = np.concatenate([knots[0] - before[:0:-1], knots, knots[-1] + after[1:]])
    q, v, a = np.vstack([run_up[:0:-1] * [[1], [-1], [1]], states, stop[1:]]).transpose(1, 0, 2)
    speed = np.minimum(_SPEED * envelope.radian, envelope.velocity / 4)
    lead = max(float(np.max(1.875 * abs(q[0] - here) / speed)), _SHORTEST)  # a quintic's peak
    rest = np.zeros_like(here)
    times = np.concatenate([[0.0], knots - knots[0] + lead])
    whole = Trajectory(
        times,
        np.vstack([here, q]),
        np.vstack([rest, v]),
        None if trajectory.accelerations is None else np.vstack([rest, a]),
        joint_names=model.joint_names,
    )
    planner.prepare(whole, here)
    return whole, lead
