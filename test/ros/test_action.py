from importlib.util import find_spec

import numpy as np
import pytest
from support.closed_loop import POSE, cruise, move
from support.ros_rig import NAMES, message_of

import lagrange_control as lc

pytestmark = pytest.mark.skipif(not find_spec("control_msgs"), reason="control_msgs is absent")
SUCCEEDED, CANCELED, ABORTED = 4, 5, 6


class Client:
    def __init__(self, rig):
        from control_msgs.action import FollowJointTrajectory
        from rclpy.action import ActionClient

        self.rig, self.kind, self.feedback = rig, FollowJointTrajectory, []
        name = "lagrange_controller/follow_joint_trajectory"
        self.client = ActionClient(rig.node, self.kind, name)
        rig.callback(self.client.destroy)
        rig.until(self.client.server_is_ready)

    def send(self, trajectory, stamp=0, **fields):
        goal = self.kind.Goal(trajectory=message_of(trajectory, stamp), **fields)
        return self.rig.result(self.client.send_goal_async(goal, self.feedback.append))

    def ending(self, handle):
        response = self.rig.result(handle.get_result_async())
        self.message = response.result.error_string
        return response.status, response.result.error_code


@pytest.fixture
def client(rig, arm):
    return Client(rig)


def test_a_goal_succeeds_with_feedback_and_controller_state(rig, arm, client):
    from control_msgs.msg import JointTrajectoryControllerState

    states = rig.listen(JointTrajectoryControllerState, "lagrange_controller/controller_state")
    assert client.ending(client.send(move(POSE, POSE + 0.3, 3.0))) == (SUCCEEDED, 0)
    np.testing.assert_allclose(arm.plant.position, POSE + 0.3, atol=1e-3)
    feedback, state = client.feedback[1].feedback, states[len(states) // 2]
    assert feedback.joint_names == state.joint_names == NAMES
    for wanted, actual, error in (
        (feedback.desired, feedback.actual, feedback.error),
        (state.reference, state.feedback, state.error),
    ):
        np.testing.assert_allclose(np.subtract(wanted.positions, actual.positions), error.positions)
    assert len(state.output.effort) == 6


def test_a_refused_goal_leaves_the_old_one_and_an_accepted_one_preempts_it(rig, arm, client):
    first = client.send(cruise(POSE, 0.02, 60.0))
    assert not client.send(lc.Trajectory([0.3], [POSE + 2])).accepted
    rig.said("past its velocity limit")
    rig.until(lambda: arm.plant.velocity[0] > 0.019)
    second = client.send(lc.Trajectory([2.0], [POSE]))
    assert client.ending(first) == (ABORTED, -1)
    assert client.ending(second) == (SUCCEEDED, 0)


def test_a_cancelled_goal_brakes(rig, arm, client):
    handle = client.send(cruise(POSE, 0.1, 10.0))
    rig.until(lambda: arm.plant.velocity[0] > 0.09)
    assert rig.result(handle.cancel_goal_async()).goals_canceling
    assert client.ending(handle)[0] == CANCELED
    arm.reaches(arm.plant.position, 0.05)


def test_tolerances_and_stops_give_their_codes(rig, arm, client):
    from builtin_interfaces.msg import Duration
    from control_msgs.msg import JointTolerance

    tight = [JointTolerance(name=NAMES[1], position=1e-9)]
    there = lc.Trajectory([1.0], [POSE + 0.2])
    assert client.ending(client.send(there, path_tolerance=tight)) == (ABORTED, -4)
    assert NAMES[1] in client.message
    late = {"goal_tolerance": tight, "goal_time_tolerance": Duration(nanosec=10**7)}
    assert client.ending(client.send(there, **late)) == (ABORTED, -5)
    assert not client.send(there, path_tolerance=[JointTolerance(name="nobody")]).accepted
    handle = client.send(lc.Trajectory([60.0], [POSE]))
    rig.trigger("stop")
    assert client.ending(handle) == (ABORTED, -1)


def test_a_goal_gets_its_result_when_the_node_ends(rig, arm, client):
    result = client.send(lc.Trajectory([60.0], [POSE + 0.1])).get_result_async()
    arm.run(0.5)
    arm.pause()
    rig.controller.terminate()
    assert rig.result(result).status == ABORTED


def test_a_goal_that_replaces_a_motion_is_refused_and_not_limited(rig, arm, client):
    first = client.send(move(POSE, POSE + 0.3, 30.0))
    assert not client.send(lc.Trajectory([0.1], [POSE + 1])).accepted
    assert first.accepted and "past its" in rig.output()
