"""A trajectory file as the motion that the controller makes of it."""

from dataclasses import replace

import numpy as np

from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError
from lagrange_control.logs.log import Log
from lagrange_control.trajectory.recording import is_noisy
from lagrange_control.trajectory.trajectory import Trajectory

_SAMPLES = 4000
_TRAJECTORY_CHANNELS = {"position", "velocity", "acceleration"}


def preview(log: Log) -> Log | None:
    """The controller's spline through a trajectory's points, or None if the log is a recording.

    A recording has efforts, a reference, unknown values or sensor noise.
    """
    known = {name: x for name, x in log.channels.items() if not np.isnan(x).all()}
    if not {"position"} <= known.keys() <= _TRAJECTORY_CHANNELS or len(log.time) < 2:
        return None
    try:
        points = replace(log, time=log.time - log.time[0])
        trajectory = Trajectory.from_log(points, smooth=False)
    except TrajectoryError:
        return None
    if is_noisy(trajectory.times, trajectory.positions, trajectory.velocities):
        return None
    times = np.union1d(trajectory.times, np.linspace(0, trajectory.duration, _SAMPLES))
    return Log(log.joint_names, log.time[0] + times, *trajectory.sample(times))


def with_model_effort(robot: Robot, motion: Log) -> Log:
    """A preview with the torque that it needs, if it moves every joint of the robot."""
    if not set(robot.joint_names) <= set(motion.joint_names):
        return motion
    model, motion = Model(robot), motion.select(robot.joint_names)
    q, v, a = motion.require("position", "velocity", "acceleration")
    rigid = model.inverse_dynamics(q, v, a)
    return replace(motion, effort=rigid + model.friction(v, load=rigid))
