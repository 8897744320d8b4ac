import numpy as np
from support.closed_loop import POSE, move
from support.ros_rig import NAMES, ScriptedArm, WatchedArm

REAL = {"robot": "ur5", "profile": "ros2_control"}


def test_commands_take_the_forward_controllers_order(rig, forward):
    forward(NAMES[::-1])
    rig.start("controller", profile="ros2_control", use_sim_time=True)
    arm = ScriptedArm(rig)
    np.testing.assert_allclose(arm.commands[-1].data, arm.model.gravity(POSE)[::-1], atol=1e-9)
    assert "Mode: standby" in rig.output()


def test_an_order_that_disagrees_is_refused(rig, forward):
    forward(NAMES[::-1])
    # Its wait for the answer is made long enough for the slowest discovery.
    patch = {"ros.hardware.driver._DISCOVERY_TIME": 60}
    assert rig.ended(rig.start("controller", patch=patch, joints=NAMES, **REAL)) == 2
    assert "Make them the same" in rig.output()


def test_an_order_that_turns_out_to_disagree_ends_the_commands(rig, forward):
    rig.start("controller", profile="ros2_control", joints=NAMES, use_sim_time=True)
    arm = ScriptedArm(rig)
    arm.pause()
    forward(NAMES[::-1])
    rig.said("No commands are sent")
    arm.commands.clear()
    arm.publisher.publish(arm.state())
    arm.settle()
    assert not arm.commands
    assert not rig.trigger("engage").success


def test_an_unknown_order_is_never_guessed(rig):
    patch = {"ros.hardware.driver._SPAWN_TIME": 0.5}
    assert rig.ended(rig.start("controller", patch=patch, **REAL)) == 2
    assert "order of the commands is unknown" in rig.output()


def test_a_ur_whose_program_stops_is_put_in_standby(rig, forward):
    from std_msgs.msg import Bool

    from lagrange_control.ros.base import qos

    forward(NAMES, "forward_effort_controller")
    rig.start("controller", profile="ur", use_sim_time=True)
    arm = ScriptedArm(rig, "forward_effort_controller/commands", profile="ur")
    assert "robot_program_running" in rig.trigger("engage").message
    program = rig.publisher(Bool, "io_and_status_controller/robot_program_running", qos.latched())
    program.publish(Bool(data=True))
    rig.until(lambda: rig.trigger("engage").success)
    rig.send(move(POSE, POSE + 0.2, 1.0))
    arm.reaches(POSE + 0.2)
    program.publish(Bool(data=False))
    rig.said("Mode: standby. The arm's program")
    assert not rig.trigger("engage").success


def test_named_commands_drive_the_plant_on_isaacs_topics(rig):
    start = {"initial_position": POSE.tolist(), "lockstep": True, "rate": 200}
    rig.start("plant", profile="isaac", joints=NAMES, **start)
    rig.start("controller", profile="isaac", joints=NAMES[::-1], use_sim_time=True)
    arm = WatchedArm(rig)
    rig.until(lambda: rig.trigger("engage").success)
    rig.send(move(POSE, POSE + 0.2, 1.0))
    rig.until(lambda: abs(arm.now().table[0] - POSE - 0.2).max() < 1e-4)


def test_a_real_arm_is_not_engaged_before_its_watchdog_is_armed(rig, forward):
    from std_msgs.msg import Int32

    forward(NAMES)
    watchdog = rig.node.create_publisher(Int32, "lagrange_watchdog/takeover", 1)
    rig.start("controller", use_sim_time=True, watchdog_timeout=5.0, **REAL)
    ScriptedArm(rig)
    assert "not armed yet" in rig.trigger("engage").message
    rig.until(lambda: watchdog.publish(Int32(data=0)) or rig.trigger("engage").success)
