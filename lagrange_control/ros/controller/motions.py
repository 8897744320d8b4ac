"""Motions that arrive on topics: trajectories and moves."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from lagrange_control.arrays import Array
from lagrange_control.control.live import LiveController
from lagrange_control.errors import InputError, unknown
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import pause_collection
from lagrange_control.ros.messages.trajectory_messages import read_trajectory
from lagrange_control.ros.messages.wire import Cursor, Frames, read_stamped
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.trajectory import Trajectory

_MOST_QUEUED = 20
_SHORT_MESSAGE = 1000  # bytes: reading this takes less than handing it to another thread


class Motions:
    """Checks and starts motions in order, on a thread of their own, so that a stop never waits."""

    def __init__(self, node: Any, controller: LiveController) -> None:
        self._worker = ThreadPoolExecutor(1, "motions")
        self.goal: Goal | None = None
        self.last_problem = ""
        self._node, self._controller, self._requests = node, controller, controller.requests
        self._queue_slots = threading.Semaphore(_MOST_QUEUED)
        self._logged_at, self._ticket = 0.0, 0
        # Reliable, since a long trajectory is hundreds of packets, and none may be lost.
        self.inbox = Inbox(node, JointTrajectory, "~/joint_trajectory", qos.reliable(_MOST_QUEUED))
        self._unread: deque[tuple[int, bytes]] = deque(maxlen=_MOST_QUEUED)  # the oldest drop out
        self._is_reading = threading.Lock()
        self._frames = Frames(controller.model)
        self._moves: list[Goal] = []
        self._results = node.create_publisher(String, "~/move_result", qos.reliable(10))
        for topic, kind, read, straight in (
            ("~/move_to_joints", JointState, self._positions, False),
            ("~/move_to_pose", PoseStamped, self._pose, False),
            ("~/move_straight_to_pose", PoseStamped, self._pose, True),
        ):
            callback = partial(self._on_move, read, straight)
            node.create_subscription(kind, topic, callback, qos.reliable(10))

    def submit(self, job: Callable[[], None]) -> None:
        """Run `job` on the worker thread, after those before it."""
        ticket = self._requests.ticket()  # a stop that comes while the job waits discards it

        def in_turn() -> None:
            self._ticket = ticket
            job()

        pause_collection(self._worker.submit(in_turn))

    def close(self) -> None:
        """Drop the jobs that wait."""
        self._worker.shutdown(wait=False, cancel_futures=True)

    def start(self, stamp: int, trajectory: Trajectory, tolerances: Tolerances) -> Goal:
        """Follow a plan as it is, or raise. This is slow: call it through `submit`."""
        return self._follow(self._ticket, stamp, trajectory, tolerances, False)

    def _follow(
        self,
        ticket: int,
        stamp: int,
        trajectory: Trajectory,
        given: Tolerances | None,
        stream: bool | None,
    ) -> Goal:
        controller = self._controller
        start = controller.time_at(stamp, self._clock(), time.monotonic()) if stamp else None
        self.goal = goal = self._requests.follow(ticket, trajectory, start, given, stream)
        if goal.slowdown > 1:
            self.last_problem = (
                f"Slowed a trajectory {goal.slowdown:.2f} times, to keep the limits."
            )
            self._node.get_logger().warning(self.last_problem)
        return goal

    def _clock(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    def log_problem(self, problem: str) -> None:
        """Log a problem, and keep it for the diagnostics. Repeats are throttled."""
        now = time.monotonic()
        if problem[:30] != self.last_problem[:30] or now - self._logged_at > 0.2:
            self._node.get_logger().error(problem)
            self._logged_at = now
        self.last_problem = problem

    def report_outcome(self) -> None:
        """Publish how moves have ended, and say why the last motion was aborted, once."""
        for move in list(self._moves):
            if move.outcome is not None:
                self._moves.remove(move)
                line = ": ".join(filter(None, (move.outcome.value, move.message)))
                self._results.publish(String(data=line))
        goal = self.goal
        if goal is not None and goal.outcome in (Outcome.LEFT_PATH, Outcome.MISSED_GOAL):
            self.goal = None
            self.log_problem(f"Aborted the motion: {goal.message}")

    def read_trajectories(self) -> bool:
        """Take what has come on the topic, and say whether anything had. The loop calls this."""
        has_arrived = False
        while (taken := self.inbox.take()) is not None:
            self._unread.append((self._requests.ticket(), taken[0]))
            has_arrived = True
        if self._unread and self._is_reading.acquire(blocking=False):
            is_short = (
                len(self._unread) < 4 and max(len(x[1]) for x in self._unread) < _SHORT_MESSAGE
            )
            if is_short and self._requests.streams.is_rapid:
                self._start_unread(stream=True)
            else:
                pause_collection(self._worker.submit(self._start_unread))
        return has_arrived or bool(self._unread)

    def _start_unread(self, stream: bool | None = None) -> None:
        """Start them in order. In a flood, skip all but the newest two that are already due."""
        for left in reversed(range(len(self._unread))):
            ticket, raw = self._unread.popleft()
            if left > 1 and Cursor(self._unread[-2][1]).stamp <= self._clock():
                continue
            try:
                self._follow(ticket, *read_trajectory(raw), None, stream)
            except Exception as error:  # the worker would swallow it
                self.log_problem(f"Refused a trajectory: {error}")
        self._is_reading.release()

    def _on_move(self, read: Callable[[Any], Array], straight: bool, message: Any) -> None:
        """Each request gets one line on ~/move_result: its outcome, or its refusal."""

        def refuse(problem: str) -> None:
            self.log_problem(f"Refused a move: {problem}")
            self._results.publish(String(data=f"refused: {problem}"))

        def move() -> None:
            try:
                target = read(message)
                self.goal = goal = self._requests.move(self._ticket, target, straight, None, {})
                self._moves.append(goal)
            except Exception as error:  # the worker would swallow it
                refuse(str(error))
            finally:
                self._queue_slots.release()

        if self._queue_slots.acquire(blocking=False):
            self.submit(move)
        else:
            refuse("They arrive faster than they can be planned.")

    def _pose(self, message: Any) -> Array:
        return self._frames.pose(*read_stamped(serialize_message(message), 7))

    def _positions(self, message: Any) -> Array:
        ours = self._controller.joint_names
        names = list(message.name) or list(ours)
        if len(names) != len(message.position) or len(set(names)) < len(names):
            raise InputError(
                f"It has {len(message.position)} positions for {len(set(names))} different joints."
            )
        if others := [name for name in names if name not in ours]:
            raise InputError(unknown("joint", others[0], ours))
        if missing := [name for name in ours if name not in names]:
            raise InputError(f"It lacks {', '.join(missing)}.")
        return np.array([message.position[names.index(name)] for name in ours])
