"""The nodes that control_loop.py compares ours with: `peer_nodes.py KIND ROBOT NAMESPACE`."""

import os
import signal
import sys
import time

import numpy as np
import pinocchio as pin
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray

import lagrange_control as lc
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import ros_context
from lagrange_control.ros.messages.trajectory_messages import trajectory_message

COMMANDS = "effort_controller/commands"


def echo(node, robot):
    """The floor: its own wait set, and a constant answer without reading the state."""
    publisher = node.create_publisher(Float64MultiArray, COMMANDS, qos.reliable(1))
    inbox = Inbox(node, JointState, "joint_states", qos.best_effort(8))
    answer = serialize_message(Float64MultiArray(data=[0.0] * len(robot.joint_names)))
    while True:
        inbox.wait(0.01)
        if inbox.take() is not None:
            publisher.publish(answer)


def plain(node, robot):
    """Computed torque as a tutorial would write it, with no checks, reference or safety."""
    model = pin.buildModelFromUrdf(str(robot.path))
    data, target = model.createData(), robot.values("nearest_zero")
    publisher = node.create_publisher(Float64MultiArray, COMMANDS, qos.reliable(1))

    def on_state(state):
        order = [state.name.index(name) for name in robot.joint_names]
        q, v = np.array(state.position)[order], np.array(state.velocity)[order]
        tau = pin.rnea(model, data, q, v, 900 * (target - q) - 60 * v)
        publisher.publish(Float64MultiArray(data=tau.tolist()))

    node.create_subscription(JointState, "joint_states", on_state, qos.best_effort(8))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    executor.spin()


def sway(robot, points, duration):
    """A motion too small to trip a guard on an arm that stands still."""
    t = np.linspace(0, duration, points)[:, None]
    w, size = 2 * np.pi / duration, np.full(len(robot.joint_names), 1e-6)
    q = rest_pose(robot) + size * (1 - np.cos(w * t))
    v, a = size * w * np.sin(w * t), size * w * w * np.cos(w * t)
    return lc.Trajectory(t[:, 0], q, v, a, joint_names=robot.joint_names)


def rest_pose(robot):
    return (robot.values("lower") + robot.values("upper")) / 2 + 0.3


def trajectories(node, robot):
    """Sends a 10,000-point trajectory every second."""
    topic = "lagrange_controller/joint_trajectory"
    publisher = node.create_publisher(JointTrajectory, topic, qos.reliable(1))
    message = serialize_message(trajectory_message(sway(robot, 10_000, 100.0)))
    while True:
        time.sleep(1.0)
        publisher.publish(message)


def goals(node, robot):
    """The same through the action."""
    from control_msgs.action import FollowJointTrajectory
    from rclpy.action import ActionClient

    client = ActionClient(
        node, FollowJointTrajectory, "lagrange_controller/follow_joint_trajectory"
    )
    goal = FollowJointTrajectory.Goal(trajectory=trajectory_message(sway(robot, 10_000, 100.0)))
    client.wait_for_server()
    while True:
        time.sleep(1.0)
        rclpy.spin_until_future_complete(node, client.send_goal_async(goal))


def viewer(node, robot):
    """Subscribes to every topic of the controller, as rviz and a recorder together would."""
    topics = {"reference": JointState, "dynamics": Float64MultiArray, "markers": MarkerArray}
    topics |= {
        "external_torque": JointState,
        "external_wrench": WrenchStamped,
        "margins": JointState,
    }
    node.inboxes = [Inbox(node, kind, f"lagrange_controller/{x}", 1) for x, kind in topics.items()]
    signal.pause()


if __name__ == "__main__":
    kind, robot, namespace = sys.argv[1:]
    if kind in ("trajectories", "goals"):
        os.nice(19)  # a planner has a core of its own, which a small machine cannot give it
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ros_context():
        globals()[kind](rclpy.create_node(kind, namespace=namespace), lc.load_robot(robot))
