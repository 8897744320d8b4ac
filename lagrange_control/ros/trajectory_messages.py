"""JointTrajectory messages to Trajectory, and back."""

from typing import Any

import numpy as np
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.ros.wire import nanoseconds, set_time
from lagrange_control.trajectory.trajectory import Trajectory

_FIELDS = ("positions", "velocities", "accelerations", "effort")


def take_trajectory(message: Any) -> Trajectory:
    """The trajectory in a message, which is left without points.

    Freeing thousands of points at once would hold up the control loop, so they go one by one.
    """
    points, size = message.points, len(message.joint_names)
    try:
        if not points:
            raise TrajectoryError("The trajectory has no points. To stop, cancel or call ~/stop.")
        if not size:
            raise TrajectoryError("The trajectory names no joints.")
        times = np.array([nanoseconds(point.time_from_start) for point in points]) * 1e-9
        q, v, a, efforts = (_table(points, field, size) for field in _FIELDS)
        if q is None:
            raise TrajectoryError("The trajectory has no positions.")
        return Trajectory(times, q, v, a, joint_names=message.joint_names, efforts=efforts)
    finally:
        while points:
            points.pop()


def _table(points: list[Any], field: str, size: int) -> Array | None:
    rows = [getattr(point, field) for point in points]
    if not any(rows):
        return None
    for index, row in enumerate(rows):
        if len(row) != size:
            raise TrajectoryError(f"Point {index} has {len(row)} {field} for {size} joints.")
    return np.frombuffer(b"".join(rows)).reshape(-1, size)


def trajectory_message(trajectory: Trajectory) -> Any:
    """A message with a zero stamp, which starts when it arrives."""
    message = JointTrajectory(joint_names=list(trajectory.joint_names or ()))
    tables = trajectory.positions, trajectory.velocities, trajectory.accelerations
    given = {
        f: x for f, x in zip(_FIELDS, (*tables, trajectory.efforts), strict=True) if x is not None
    }
    for index, time in enumerate(trajectory.times):
        point = JointTrajectoryPoint(**{field: x[index].tolist() for field, x in given.items()})
        set_time(point.time_from_start, round(time * 1e9))
        message.points.append(point)
    return message


def tracking_points(cycle: Any) -> tuple[Any, Any, Any]:
    """A cycle's reference, state and error, as three points."""
    reference = JointTrajectoryPoint(
        positions=cycle.q_d.tolist(),
        velocities=cycle.v_d.tolist(),
        accelerations=cycle.a_d.tolist(),
    )
    state = JointTrajectoryPoint(positions=cycle.q.tolist(), velocities=cycle.v.tolist())
    error = JointTrajectoryPoint(positions=cycle.e.tolist(), velocities=cycle.e_dot.tolist())
    return reference, state, error
