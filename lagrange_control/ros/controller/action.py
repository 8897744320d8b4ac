"""~/follow_joint_trajectory. It needs control_msgs."""

import time
from typing import Any

from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from lagrange_control.control.live import LiveController
from lagrange_control.ros.controller.motions import Motions
from lagrange_control.ros.messages.trajectory_messages import tracking_points, trajectory_of
from lagrange_control.ros.messages.wire import nanoseconds, set_time
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances

_Result = FollowJointTrajectory.Result
_CODES = {
    Outcome.SUCCEEDED: _Result.SUCCESSFUL,
    Outcome.CANCELLED: _Result.SUCCESSFUL,
    Outcome.PREEMPTED: _Result.INVALID_GOAL,
    Outcome.LEFT_PATH: _Result.PATH_TOLERANCE_VIOLATED,
    Outcome.MISSED_GOAL: _Result.GOAL_TOLERANCE_VIOLATED,
}
_FEEDBACK_PERIOD = 0.05


class TrajectoryAction:
    """Passes goals to the controller, and their progress and outcomes back."""

    def __init__(self, node: Any, controller: LiveController, motions: Motions) -> None:
        self._node, self._controller, self._motions = node, controller, motions
        self._goals: dict[int, Goal] = {}  # by the id of the request that started them
        self._running: list[tuple[Any, Goal, Any]] = []
        self._feedback_due = 0.0
        self.server = ActionServer(
            node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._execute,
            goal_callback=self._on_goal,
            cancel_callback=self._on_cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    @property
    def is_idle(self) -> bool:
        """Whether every goal has its result."""
        return not self._goals

    async def _on_goal(self, request: Any) -> Any:
        executor, message = self._node.executor, request.trajectory
        checked = Future(executor=executor)

        def check() -> None:
            response = GoalResponse.ACCEPT
            try:
                stamp = nanoseconds(message.header.stamp)
                goal = self._motions.start(stamp, trajectory_of(message), _tolerances(request))
                self._goals[id(request)] = goal
            except Exception as error:  # MoveIt waits for ever for an answer
                self._motions.log_problem(f"Refused a goal: {error}")
                response = GoalResponse.REJECT
            while message.points:  # freed at once, or walked by the collector, they stall the loop
                del message.points[-100:]
            checked.set_result(response)
            executor.wake()

        self._motions.submit(check)
        return await checked

    def _on_cancel(self, handle: Any) -> Any:
        if (goal := self._goals.get(id(handle.request))) is not None:
            self._controller.cancel(goal)
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        goal, ended = self._goals[id(handle.request)], Future(executor=self._node.executor)
        self._running.append((handle, goal, ended))
        outcome = await ended
        if outcome is Outcome.SUCCEEDED:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        del self._goals[id(handle.request)]
        return _Result(error_code=_CODES[outcome], error_string=goal.message)

    def update(self, stamp: int) -> None:
        """Publish feedback, and finish the goals that have ended."""
        for entry in list(self._running):
            handle, goal, ended = entry
            if goal.outcome is not None:
                self._running.remove(entry)
                ended.set_result(goal.outcome)
                self._node.executor.wake()
            elif (now := time.monotonic()) >= self._feedback_due:
                self._feedback_due = max(self._feedback_due + _FEEDBACK_PERIOD, now)
                handle.publish_feedback(self._feedback(stamp))

    def _feedback(self, stamp: int) -> Any:
        cycle, plan = self._controller.cycle, self._controller.plan
        assert cycle is not None
        feedback = FollowJointTrajectory.Feedback(joint_names=list(self._controller.joint_names))
        set_time(feedback.header.stamp, stamp)
        feedback.desired, feedback.actual, feedback.error = points = tracking_points(cycle)
        elapsed = max(cycle.t - plan.origin, 0.0) if plan else 0.0
        for point in points[:2]:
            set_time(point.time_from_start, round(elapsed * 1e9))
        return feedback


def _tolerances(request: Any) -> Tolerances:
    path, goal = (
        {item.name: (item.position, item.velocity) for item in items}
        for items in (request.path_tolerance, request.goal_tolerance)
    )
    return Tolerances(path, goal, nanoseconds(request.goal_time_tolerance) / 1e9)
