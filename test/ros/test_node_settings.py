"""The settings that only a node has, on a controller that is stepped in the test's own process."""

import time

import pytest
from support.ros_rig import NAMES, ScriptedArm

import lagrange_control as lc


class Node:
    """The controller's session, with the test as the driver of a UR5 that stands still."""

    def __init__(self, rig, **settings):
        import rclpy
        from rclpy.parameter import Parameter
        from sensor_msgs.msg import JointState

        from lagrange_control.ros.base.parameters import NodeParameters
        from lagrange_control.ros.controller.session import Session
        from lagrange_control.settings.catalog import AllSettings

        settings = {"robot": "ur5", "profile": "simulation", "state_timeout": 1e4, **settings}
        node = rclpy.create_node(
            "lagrange_controller",
            namespace=rig.namespace,
            parameter_overrides=[Parameter(name, value=x) for name, x in settings.items()],
        )
        rig.callback(node.destroy_node)
        self.rig, self.session = rig, Session(node, NodeParameters(node, AllSettings))
        self.session.activate()
        rig.executor.add_node(node)
        self._states = rig.publisher(JointState, "joint_states")
        self._state = JointState(name=NAMES, position=[0.0] * 6, velocity=[0.0] * 6)
        rig.on_poll = self.step

    def step(self):
        self._states.publish(self._state)
        self.session.cycle()
        self.session.cycle()  # in this one it waits for the next state
        self.session.report()
        self.rig.executor.spin_once(timeout_sec=0)


def test_command_type_joint_state_sends_efforts_with_the_joints_names(rig):
    from sensor_msgs.msg import JointState

    Node(rig, command_type="JointState")
    commands = rig.listen(JointState, "effort_controller/commands")
    command = rig.until(lambda: commands)[-1]
    assert command.name == NAMES
    assert list(command.effort) == pytest.approx(lc.Model(lc.load_robot("ur5")).gravity([0] * 6))


def test_program_topic_keeps_the_controller_in_standby_while_the_arms_program_is_off(rig):
    from std_msgs.msg import Bool

    from lagrange_control.ros.base import qos

    controller = Node(rig, program_topic="running").session.controller
    running = rig.publisher(Bool, "running", qos.latched())
    rig.until(lambda: controller.cycle)
    assert "running has not said true" in rig.trigger("engage").message
    running.publish(Bool(data=True))
    rig.until(lambda: rig.trigger("engage").success)
    assert controller.mode == "engaged"
    running.publish(Bool(data=False))
    rig.until(lambda: controller.mode == "standby")


def test_publish_rate_bounds_how_often_the_reference_is_published(rig):
    from sensor_msgs.msg import JointState

    rig.start("controller", use_sim_time=True, state_timeout=1e4, publish_rate=10.0)
    ScriptedArm(rig)
    references = rig.listen(JointState, "lagrange_controller/reference")
    rig.until(lambda: references)
    start = time.monotonic()
    rig.until(lambda: len(references) >= 8)
    assert time.monotonic() - start > 0.35  # the default rate takes 0.14 s


@pytest.mark.parametrize("poll_time", [0.0, 0.002])
def test_poll_time_decides_whether_the_loop_stays_awake_for_a_state(rig, monkeypatch, poll_time):
    from lagrange_control.ros.hardware import arm_port

    polls = []
    monkeypatch.setattr(arm_port, "_yield_cpu", lambda: polls.append(1))
    session = Node(rig, poll_time=poll_time).session
    rig.until(lambda: session.controller.measured_rate)
    sent = session.port.sent
    rig.until(lambda: polls if poll_time else session.port.sent > sent + 20)
    assert bool(polls) == bool(poll_time)
