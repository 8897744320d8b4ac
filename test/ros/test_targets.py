"""Streams on the topics, into a node."""

import signal

import numpy as np
import pytest
from support.closed_loop import POSE
from support.ros_rig import NAMES, WatchedArm, message_of

import lagrange_control as lc

PAN = np.eye(6)[0]


def tool(arm):
    return arm.model.pose(arm.plant.position, "tool0")


def test_joint_targets_are_followed_by_name_clamped_or_refused(rig, arm):
    from sensor_msgs.msg import JointState

    topic = rig.publisher(JointState, "lagrange_controller/target_joints")

    def send(q, names=NAMES):
        topic.publish(JointState(name=[*names[::-1], "gripper"], position=[*q[::-1], 0.0]))

    # First, so that the topic is known to deliver before the lag is judged.
    rig.until(lambda: send(POSE, ["elbow", *NAMES[1:]]) or "Refused a joint target" in rig.output())
    for step in range(150):
        send(target := POSE + 0.3 * step * arm.period * PAN)
        arm.step()
    assert abs(target[0] - arm.plant.position[0]) < 0.3 * 0.03
    arm.reaches(target)
    send(POSE * np.nan)
    rig.said("must be finite")
    send(POSE + 9 * PAN)
    rig.said("shoulder_pan_joint is outside its limits")
    arm.reaches([arm.model.robot.values("upper")[0], *POSE[1:]])


def test_a_pose_is_reached_and_a_twist_jogs_until_it_stops_coming(rig, arm):
    from geometry_msgs.msg import PoseStamped, TwistStamped
    from scipy.spatial.transform import Rotation

    poses = rig.publisher(PoseStamped, "lagrange_controller/target_pose")
    twists = rig.publisher(TwistStamped, "lagrange_controller/target_twist")
    target, message = tool(arm), PoseStamped()
    target[2, 3] += 0.05
    p, o, message.header.frame_id = message.pose.position, message.pose.orientation, "base_link"
    (p.x, p.y, p.z), (o.x, o.y, o.z, o.w) = (
        target[:3, 3],
        Rotation.from_matrix(target[:3, :3]).as_quat(),
    )
    poses.publish(message)
    rig.until(lambda: abs(tool(arm) - target).max() < 1e-4)

    twist = TwistStamped()
    twist.header.frame_id, twist.twist.linear.z = "tool0", -0.1
    for _ in range(100):
        twists.publish(twist)
        arm.step()
    arm.run(1.0)
    moved = (tool(arm) - target)[:3, 3] @ target[:3, :3]
    assert moved[:2] == pytest.approx(0, abs=3e-4) and -0.065 < moved[2] < -0.05
    twist.header.frame_id = "forearm_link"
    twists.publish(twist)
    rig.said("Refused a twist: Its frame is 'forearm_link'. Give it in tool0, or")


def test_a_flood_of_trajectories_ends_on_the_newest(rig, arm):
    for step in range(1, 301):
        rig.send(lc.Trajectory([0.01], [POSE + 0.001 * step]))
        if step % 50 == 0:
            arm.step()
    for _ in range(8):
        rig.send(lc.Trajectory([0.01], [POSE + 0.31]))
        arm.step()
    arm.reaches(POSE + 0.31)


def test_velocities_may_be_on_some_points_only(rig, arm):
    message = message_of(lc.Trajectory([0.3, 0.6, 0.9], POSE + np.outer([0.1, 0.2, 0.3], PAN)))
    message.points[-1].velocities = [0.0] * 6
    rig.publisher(type(message), "lagrange_controller/joint_trajectory").publish(message)
    rig.until(lambda: arm.plant.position[0] > POSE[0] + 0.2)
    assert arm.plant.velocity[0] > 0.2  # it does not stop at a point without velocities
    arm.reaches(POSE + 0.3 * PAN)


def test_a_noisy_motion_is_recorded_and_played_back(rig, tmp_path):
    rig.start("plant", rate=100, initial_position=POSE.tolist(), position_noise=1e-4)
    rig.start("controller", rate=100, state_timeout=5)
    arm, path = WatchedArm(rig), tmp_path / "taught.csv"
    rig.await_control()

    graph = "--namespace", rig.namespace, "--wait", 60
    record = rig.lagrange("record", "ur5", "-o", path, "--duration", 60, *graph)
    rig.said("Recording", "out")
    rig.send(lc.Trajectory([1.0], [POSE + 0.2 * PAN]))
    rig.until(lambda: arm.now().table[0, 0] > POSE[0] + 0.199)
    arm.wait(0.4)
    record.send_signal(signal.SIGINT)
    assert rig.ended(record) == 0 and "Wrote" in rig.output("out")
    play = rig.lagrange("play", "ur5", path, "--yes", "-o", tmp_path / "run.csv", *graph)
    assert rig.ended(play) == 0, rig.output("err")
    assert "it was smoothed above" in rig.output("out") + rig.output("err")
    pan = lc.load_log(tmp_path / "run.csv").position[:, 0] - POSE[0]
    assert (pan.min(), pan[-1]) == pytest.approx((0, 0.2), abs=0.003)
