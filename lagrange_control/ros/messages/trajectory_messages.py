"""JointTrajectory messages to Trajectory, and back."""

from typing import Any

import numpy as np
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from lagrange_control.arrays import Array
from lagrange_control.errors import TrajectoryError
from lagrange_control.ros.messages.wire import Cursor, nanoseconds, set_time
from lagrange_control.trajectory.spline import cubic_accelerations, smooth_velocities
from lagrange_control.trajectory.trajectory import Trajectory

_FIELDS = ("positions", "velocities", "accelerations", "effort")
_LARGEST_MESSAGE = 100_000_000  # bytes: 400,000 points of seven joints


def read_trajectory(raw: bytes) -> tuple[int, Trajectory]:
    """The stamp and the trajectory. rclpy would hold up the loop while it unpacked the message."""
    if len(raw) > _LARGEST_MESSAGE:
        raise TrajectoryError(f"It is larger than {_LARGEST_MESSAGE / 1e6:g} MB.")
    cursor = Cursor(raw)
    names, times, rows = list(cursor.names()), [], []
    for _ in range(cursor.count()):
        rows += [cursor.array(8) for _ in _FIELDS]
        times.append(cursor.time())
    return cursor.stamp, _trajectory(names, times, rows, cursor.order)


def trajectory_of(message: Any) -> Trajectory:
    """The same for a message that rclpy has unpacked, as it does an action's goal."""
    times = [nanoseconds(point.time_from_start) for point in message.points]
    rows = [getattr(point, field).tobytes() for point in message.points for field in _FIELDS]
    return _trajectory(list(message.joint_names), times, rows, "=")


def _trajectory(names: list[str], times: list[int], rows: list[bytes], order: str) -> Trajectory:
    """`rows` holds the four arrays of each point in turn."""
    if not times:
        raise TrajectoryError("The trajectory has no points. To stop, cancel or call ~/stop.")
    if not names:
        raise TrajectoryError("The trajectory names no joints.")

    lacking: dict[str, np.ndarray] = {}  # the points without a field that others have

    def table(field: str) -> Array | None:
        own = rows[_FIELDS.index(field) :: len(_FIELDS)]
        if not any(own):
            return None
        may_lack = field in ("velocities", "accelerations")
        for index, row in enumerate(own):
            if (size := len(row) // 8) != len(names) and (size or not may_lack):
                raise TrajectoryError(f"Point {index} has {size} {field} for {len(names)} joints.")
        if not all(own):
            lacking[field] = np.array([not row for row in own])
            own = [row or bytes(8 * len(names)) for row in own]
        return np.frombuffer(b"".join(own), order + "f8").reshape(len(times), -1)

    q, v, a, efforts = map(table, _FIELDS)
    if q is None:
        raise TrajectoryError("The trajectory has no positions.")
    seconds = np.array(times) / 1e9
    given = Trajectory(seconds, q, v, a, joint_names=names, efforts=efforts)
    if not lacking:
        return given
    assert v is not None
    if "velocities" in lacking:  # those points are passed as bare positions are
        v = np.where(lacking["velocities"][:, None], smooth_velocities(seconds, q), v)
    if a is not None and "accelerations" in lacking:
        a = np.where(lacking["accelerations"][:, None], cubic_accelerations(seconds, q, v), a)
    return Trajectory(seconds, q, v, a, joint_names=names, efforts=efforts)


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
