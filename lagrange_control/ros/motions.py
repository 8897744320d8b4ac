"""Motions that arrive on topics: trajectories and target poses."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory

from lagrange_control.arrays import Array
from lagrange_control.control.live import LiveController
from lagrange_control.errors import InputError, LagrangeError, TrajectoryError
from lagrange_control.ros import qos
from lagrange_control.ros.moves import MoveTopics
from lagrange_control.ros.process import pause_collection
from lagrange_control.ros.trajectory_messages import read_trajectory
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.trajectory import Trajectory

_LARGEST_MESSAGE = 100_000_000  # bytes: 400,000 points of seven joints
_MOST_QUEUED = 20


class Motions:
    """Checks and starts motions in order, on a thread of their own, so that a stop never waits."""

    def __init__(self, node: Any, controller: LiveController) -> None:
        self._worker = ThreadPoolExecutor(1, "motions")
        self.goal: Goal | None = None
        self.last_problem = ""
        self._node, self._controller = node, controller
        self._queue_places = threading.Semaphore(_MOST_QUEUED)
        self._complained, self._ticket = 0.0, 0
        # Reliable, since a long trajectory is hundreds of packets, and none may be lost.
        node.create_subscription(
            JointTrajectory, "~/joint_trajectory", self._on_trajectory, qos.reliable(10), raw=True
        )
        node.create_subscription(PoseStamped, "~/target_pose", self._on_pose, qos.best_effort(1))
        self._moves = MoveTopics(node, controller.joint_names, self._in_root_frame, self._on_move)

    def submit(self, job: Callable[[], None]) -> None:
        """Run `job` on the worker thread, after those before it."""
        ticket = self._controller.ticket()  # a stop that comes while the job waits discards it

        def in_turn() -> None:
            self._ticket = ticket
            job()

        pause_collection(self._worker.submit(in_turn))

    def close(self) -> None:
        """Drop the jobs that wait."""
        self._worker.shutdown(wait=False, cancel_futures=True)

    def start(
        self, stamp: int, trajectory: Trajectory, tolerances: Tolerances | None = None
    ) -> Goal:
        """Follow a trajectory, or raise. This is slow: call it through `submit`."""
        controller, clock = self._controller, self._node.get_clock().now().nanoseconds
        start = controller.time_at(stamp, clock, time.monotonic()) if stamp else None
        self.goal = goal = controller.follow_in_turn(
            self._ticket, trajectory, start, tolerances, None if tolerances is None else False
        )
        if goal.slowdown > 1:
            self.last_problem = (
                f"Slowed a trajectory {goal.slowdown:.2f} times, to keep the limits."
            )
            self._node.get_logger().warning(self.last_problem)
        return goal

    def complain(self, problem: str) -> None:
        """Log a problem, and keep it for the diagnostics. A stream of them is thinned out."""
        now = time.monotonic()
        if problem[:30] != self.last_problem[:30] or now - self._complained > 0.2:
            self._node.get_logger().error(problem)
            self._complained = now
        self.last_problem = problem

    def report_outcome(self) -> None:
        """Say why the last motion was aborted, once."""
        self._moves.report()
        goal = self.goal
        if goal is not None and goal.outcome in (Outcome.LEFT_PATH, Outcome.MISSED_GOAL):
            self.goal = None
            self.complain(f"Aborted the motion: {goal.message}")

    def _on_trajectory(self, raw: bytes) -> None:
        if self._queue_places.acquire(blocking=False):
            self.submit(partial(self._start_serialised, raw))
        else:
            self.complain("Refused a trajectory: they arrive faster than they can be checked.")

    def _start_serialised(self, raw: bytes) -> None:
        try:
            if len(raw) > _LARGEST_MESSAGE:
                raise TrajectoryError(f"It is larger than {_LARGEST_MESSAGE / 1e6:g} MB.")
            self.start(*read_trajectory(raw))
        except Exception as error:  # the worker would swallow it
            self.complain(f"Refused a trajectory: {error}")
        finally:
            self._queue_places.release()

    def _on_move(self, read: Callable[[], Array], straight: bool) -> None:
        def refuse(problem: str) -> None:
            self.complain(f"Refused a move: {problem}")
            self._moves.refuse(problem)

        def move() -> None:
            try:
                self.goal = goal = self._controller.move_in_turn(self._ticket, read(), straight)
                self._moves.watch(goal)
            except Exception as error:  # the worker would swallow it
                refuse(str(error))
            finally:
                self._queue_places.release()

        if self._queue_places.acquire(blocking=False):
            self.submit(move)
        else:
            refuse("They arrive faster than they can be planned.")

    def _on_pose(self, message: Any) -> None:
        try:
            self._controller.set_target(self._in_root_frame(message))
        except LagrangeError as error:
            self.complain(f"Refused a target pose: {error}")

    def _in_root_frame(self, message: Any) -> Any:
        model, frame = self._controller.model, message.header.frame_id.lstrip("/")
        fixed = {name: at for name, (body, at) in model.mechanism.frames.items() if body < 0}
        if frame not in fixed:
            raise InputError(
                f"Its frame is {frame!r}. Give it in a link that does not move: {', '.join(fixed)}."
            )
        p, o = message.pose.position, message.pose.orientation
        quaternion = np.array([o.x, o.y, o.z, o.w])
        if not abs(np.linalg.norm(quaternion) - 1) < 0.02:
            raise InputError(f"Its orientation {quaternion.tolist()} is no unit quaternion.")
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), (p.x, p.y, p.z)
        return fixed[frame] @ pose
