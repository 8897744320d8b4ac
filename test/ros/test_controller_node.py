import copy
import signal

import numpy as np
import pytest
from support.closed_loop import POSE, cruise, move
from support.ros_rig import NAMES, ScriptedArm, WatchedArm, message_of

import lagrange_control as lc


def test_untidy_states_and_bad_input_leave_a_motion_running(rig, arm):
    from sensor_msgs.msg import JointState

    rng = np.random.default_rng(0)

    def untidy(state):
        order = rng.permutation(6)
        parts = [copy.deepcopy(state), copy.deepcopy(state)]
        for part, joints in zip(parts, (order[:2], order[2:]), strict=True):
            part.name = [NAMES[i] for i in joints] + ["finger"]
            part.position, part.velocity = [state.position[i] for i in joints] + [0.0], []
        strays = [
            JointState(name=["finger"], position=[0.0]),
            JointState(header=state.header, name=NAMES, position=[0.0] * 5),
            JointState(),
        ]
        return [strays[rng.integers(3)], *parts]

    rig.send(move(POSE, POSE + 0.3, 4.0))
    rig.until(lambda: arm.plant.position[0] > POSE[0] + 1e-4)
    arm.run(1.0, rewrite=untidy)
    uneven = message_of(move(POSE, POSE, 1.0))
    uneven.points[1].positions.pop()
    rig._motions.publish(uneven)
    rig.said("Point 1 has 5 positions for 6 joints")
    rig._motions.publish(type(uneven)())
    rig.said("no points")
    assert "Did you mean 'natural_frequency'" in rig.set("natural_frequncy", 9.0).reason
    assert "unstable" in rig.set("integral_ratio", 5).reason
    assert "cannot change" in rig.set("robot", "panda").reason
    assert rig.set("natural_frequency", 20).successful
    assert rig.set("joint.elbow_joint.damping_ratio", 1.2).successful
    arm.reaches(POSE + 0.3)
    status = rig.status()
    assert (status["mode"], status["rate_hz"]) == ("engaged", "200.0")
    assert int(status["dropped_states"]) > 30
    assert float(status["latency_median_ms"]) > 0
    assert 0 <= float(status["margin_speed"]) < 0.1


def test_it_publishes_the_reference_the_dynamics_and_markers(rig, arm):
    from geometry_msgs.msg import WrenchStamped
    from sensor_msgs.msg import JointState
    from std_msgs.msg import Float64MultiArray
    from visualization_msgs.msg import MarkerArray

    topics = {"reference": JointState, "dynamics": Float64MultiArray, "markers": MarkerArray}
    topics |= {"external_torque": JointState, "external_wrench": WrenchStamped}
    heard = {name: rig.listen(kind, f"lagrange_controller/{name}") for name, kind in topics.items()}
    rig.until(lambda: all(heard.values()))
    np.testing.assert_allclose(heard["reference"][-1].position, POSE, atol=1e-9)
    expected = np.c_[arm.model.mass_matrix(POSE), np.zeros((6, 6)), arm.model.gravity(POSE)]
    np.testing.assert_allclose(np.reshape(heard["dynamics"][-1].data, (6, 13)), expected, atol=1e-6)

    rig.send(move(POSE, POSE + 0.2, 3.0))
    rig.until(lambda: arm.plant.position[0] > POSE[0] + 0.1)
    heard["markers"].clear()
    path = rig.until(lambda: heard["markers"])[-1].markers[0].points
    end = arm.model.pose(POSE + 0.2, arm.model.robot.tip)[:3, 3]
    np.testing.assert_allclose([path[-1].x, path[-1].y, path[-1].z], end, atol=1e-6)
    assert len(heard["markers"][-1].markers) == 2 + 2 * 6

    arm.reaches(POSE + 0.2)
    arm.plant.push([0, 0, 5])
    arm.run(2.0)
    arm.settle()
    wrench, tool = heard["external_wrench"][-1], arm.model.robot.tip
    force = [wrench.wrench.force.x, wrench.wrench.force.y, wrench.wrench.force.z]
    assert wrench.header.frame_id == tool
    rotation = arm.model.pose(POSE + 0.2, tool)[:3, :3]
    np.testing.assert_allclose(rotation @ force, [0, 0, 5], atol=0.25)


def test_a_target_pose_needs_a_fixed_frame(rig, arm):
    from geometry_msgs.msg import PoseStamped
    from scipy.spatial.transform import Rotation

    publisher = rig.publisher(PoseStamped, "lagrange_controller/target_pose")
    robot, message = arm.model.robot, PoseStamped()
    target, p, o = (
        arm.model.pose(POSE + 0.1, robot.tip),
        message.pose.position,
        message.pose.orientation,
    )
    p.x, p.y, p.z = target[:3, 3].tolist()
    o.x, o.y, o.z, o.w = Rotation.from_matrix(target[:3, :3]).as_quat().tolist()
    message.header.frame_id = robot.tip
    rig.until(lambda: publisher.publish(message) or "does not move" in rig.output())
    message.header.frame_id = robot.root
    assert rig.set("law", "cartesian_impedance").successful
    publisher.publish(message)
    arm.reaches(POSE + 0.1, 5e-3)


def test_the_services_change_the_mode(rig, arm):
    rig.send(cruise(POSE, 0.1 * np.eye(6)[0], 50.0))
    rig.until(lambda: arm.plant.velocity[0] > 0.09)
    assert rig.set("max_speed", 0.12).successful
    rig.said("The monitor speed reached 8")
    assert rig.set("max_speed", 1.0).successful
    assert rig.trigger("stop").success
    arm.reaches(arm.plant.position, 0.05)
    assert "A stop was requested" in rig.status()["message"]
    rig.send(lc.Trajectory([5.0], [POSE]))
    rig.said("Engage it first")
    assert rig.trigger("standby").message == "Mode: standby."
    assert rig.trigger("engage").success
    rig.send(lc.Trajectory([5.0], [POSE]))
    arm.reaches(POSE)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_last_command_is_gravity(rig, arm, number):
    arm.plant.push([0, 0, -20])
    arm.run(0.3)
    seen = arm.plant.position
    arm.step()
    assert abs(np.array(arm.commands[-1].data) - arm.model.gravity(seen)).max() > 5
    rig.controller.send_signal(number)
    assert rig.controller.wait(20) == 0
    arm.settle()
    np.testing.assert_allclose(arm.commands[-1].data, arm.model.gravity(seen), atol=1e-9)


def test_without_states_gravity_flows_and_the_arm_is_held_when_they_return(rig):
    rig.start("controller", state_timeout=1.0)
    arm = ScriptedArm(rig)
    rig.send(cruise(POSE, 0.1, 10.0))
    rig.until(lambda: arm.plant.velocity[0] > 0.09)
    seen = arm.plant.position
    arm.pause()
    arm.step()
    rig.until(lambda: len(arm.commands) > 20)
    np.testing.assert_allclose(arm.commands[-1].data, arm.model.gravity(seen), atol=1e-9)
    rig.said("Aborted the motion")
    arm.resume()
    arm.reaches(seen, 0.05)


def test_the_lifecycle_and_the_latched_description(rig):
    from lifecycle_msgs.msg import Transition
    from lifecycle_msgs.srv import ChangeState
    from std_msgs.msg import String

    from lagrange_control.ros.base import qos

    def change(label):
        transition = Transition(label=label)
        return rig.call(
            ChangeState, "lagrange_controller/change_state", transition=transition
        ).success

    description = rig.node.create_publisher(String, "robot_description", qos.latched())
    description.publish(String(data=lc.load_robot("ur5").path.read_text()))
    rig.start("controller", robot=None, autostart=False, use_sim_time=True, joints=["elbow"])
    assert not change("configure")
    assert "Did you mean 'elbow_joint'" in rig.output()
    assert rig.set("joints", NAMES).successful
    assert all(map(change, ["configure", "cleanup", "configure", "activate"]))
    arm = ScriptedArm(rig)
    arm.pause()
    assert change("deactivate")
    arm.settle()
    arm.commands.clear()
    arm.publisher.publish(arm.state())
    arm.settle()
    assert not arm.commands
    assert change("activate")
    arm.run(0.1)
    assert rig.node.count_publishers(f"{rig.namespace}/effort_controller/commands") == 1


@pytest.mark.parametrize(
    ("node", "settings", "cause"),
    [
        ("controller", {"profile": None}, "Set `profile`"),
        ("watchdog", {"profile": None}, "Set `profile`"),
        ("controller", {"profile": "ur", "tuned_in_simulation": True}, "a simulated arm"),
        ("controller", {"robot": "missing.urdf"}, "no file"),
        ("controller", {"rate": "fast"}, "rate must be a number"),
        ("controller", {"state_topic": "not a topic"}, "topic name"),
        ("plant", {"dealy": 1}, "Did you mean 'delay'"),
    ],
)
def test_a_bad_parameter_ends_a_node_with_one_message(rig, node, settings, cause):
    assert rig.start(node, **settings).wait(60) == 2
    assert cause in rig.output(node)


def test_it_warns_of_missing_joints_and_a_slow_topic(rig):
    from sensor_msgs.msg import JointState

    rig.start("controller", use_sim_time=True)
    strangers = rig.publisher(JointState, "joint_states")
    state = JointState(name=["left_elbow"], position=[0.0])
    rig.until(lambda: strangers.publish(state) or "It names left_elbow" in rig.output())
    ScriptedArm(rig).period = 1 / 30
    rig.said("is slow: 30 Hz")


def test_in_lockstep_the_two_nodes_give_what_simulate_gives(rig):
    from sensor_msgs.msg import JointState

    flaws = {"mass_scale": 1.1, "position_noise": 0.0, "initial_position": POSE.tolist()}
    rig.start("plant", lockstep=True, rate=200, shuffle_joints=True, **flaws)
    heard = rig.listen(JointState, "joint_states")
    rig.until(lambda: heard)
    arm = WatchedArm(rig)
    rig.start("controller", use_sim_time=True, rate=200)
    by_stamp = {}  # the plant repeats its first state for as long as the controller takes to start
    rig.until(
        lambda: by_stamp.update({x.stamp: x for x in arm._recorder.read()}) or len(by_stamp) > 100
    )
    samples = list(by_stamp.values())

    model = lc.Model(lc.load_robot("ur5"))
    log = lc.simulate(lc.Plant(model, **flaws), lc.Controller(model, rate=200), 2.0)
    first = heard[0].header.stamp.sec * 10**9 + heard[0].header.stamp.nanosec
    cycles = [round((sample.stamp - first) / 5e6) for sample in samples[:100]]
    positions = [sample.table[0] for sample in samples[:100]]
    np.testing.assert_allclose(positions, log.position[cycles], atol=1e-9)
    assert np.ptp(positions, axis=0).max() > 1e-3
