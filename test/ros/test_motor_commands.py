"""mit and position commands, from the controller node to the plant node or to a scripted arm."""

import signal

import numpy as np
import pytest
from support.closed_loop import POSE, move
from support.ros_rig import NAMES, ScriptedArm, WatchedArm

import lagrange_control as lc
from lagrange_control.ros.base.isolation import SIMULATED_TOPICS

GAINS = {"motor_stiffness": [800] * 3 + [100] * 3, "motor_damping": [60] * 3 + [6] * 3}
MIT = "effort", "position", "velocity"


@pytest.mark.parametrize(
    "settings",
    [
        {"command_interface": "mit"},
        {"command_interface": "mit", "command_type": "JointState", **GAINS},
        {"profile": "position"},
        {"profile": "position", "command_type": "JointState", **GAINS},
    ],
    ids=["mit", "named_mit", "stiff_servo", "named_soft_servo"],
)
def test_the_nodes_track_an_arm_that_is_heavier_than_its_model(rig, settings):
    both = {"rate": 200, "joints": NAMES, "armature": 0.3, **SIMULATED_TOPICS, **settings}
    rig.start("plant", lockstep=True, initial_position=POSE.tolist(), mass_scale=1.05, **both)
    rig.start("controller", use_sim_time=True, state_timeout=1e4, **both)
    arm = WatchedArm(rig)
    rig.until(lambda: rig.trigger("engage").success)
    rig.send(move(POSE, POSE + 0.2, 1.0))
    rig.until(lambda: abs(arm.now().table[0] - POSE - 0.2).max() < 1e-3)
    assert "ERROR" not in rig.output() + rig.output("plant")


def test_openarms_gains_are_read_and_its_motors_hold_the_arm_after_ctrl_c(rig, forward):
    from std_msgs.msg import String

    from lagrange_control.ros.base import qos

    rows = zip(("kp", "kd"), GAINS.values(), strict=True)
    gains = [f'<param name="{k}{i}">{x}</param>' for k, row in rows for i, x in enumerate(row, 1)]
    interfaces = "".join(f'<command_interface name="{name}"/>' for name in MIT)
    joints = "".join(f'<joint name="{name}">{interfaces}</joint>' for name in NAMES)
    hardware = f"<hardware><plugin>openarm_hardware/HW</plugin>{''.join(gains)}</hardware>"
    urdf = lc.to_urdf(lc.load_robot("ur5"))
    urdf = urdf.replace("</robot>", f"<ros2_control>{hardware}{joints}</ros2_control></robot>")
    rig.node.create_publisher(String, "robot_description", qos.latched()).publish(String(data=urdf))
    for name in MIT:
        forward(NAMES, f"{name}_controller", interface_name=name)
    settings = {"profile": "openarm", "command_interface": "mit"}
    controller = rig.start("controller", robot=None, use_sim_time=True, **settings)
    arm = ScriptedArm(rig, interfaces=MIT, **settings, **GAINS)
    gravity = arm.model.gravity(POSE)

    def sent():
        return np.array([arm.heard[name][-1].data for name in MIT])

    rig.until(lambda: rig.trigger("engage").success)
    arm.run(0.3)
    np.testing.assert_allclose(sent(), [gravity, POSE, np.zeros(6)], atol=1e-3)

    controller.send_signal(signal.SIGINT)  # one is enough, since the motors hold the arm
    arm.patience = 0.05
    assert rig.ended(controller) == 0
    arm.plant.push([0, 0, -5], duration=0.2)
    arm.plant.advance(3.0)
    np.testing.assert_allclose(arm.plant.position, POSE, atol=1e-3)


def test_no_position_is_sent_until_the_forward_controller_is_active(rig, forward):
    from std_msgs.msg import Float64MultiArray

    forward(NAMES, "position_controller")
    commands = rig.listen(Float64MultiArray, "position_controller/commands")
    rig.start("plant", rate=100)
    patch = {"ros.hardware.driver.Driver.is_switched_away": True}
    rig.start("controller", patch=patch, profile="position")
    rig.await_control()
    WatchedArm(rig).wait(0.3)
    assert not commands


def test_positions_never_go_to_a_controller_with_another_order(rig, forward):
    forward(NAMES)
    forward(NAMES[::-1], "position_controller")
    rig.start("controller", profile="ros2_control", command_interface="mit", **GAINS)
    rig.said("position_controller takes commands for wrist_3_joint")


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_servo_feels_a_push_by_an_effort_that_has_been_checked(rig, forward, is_checked):
    forward(NAMES, "position_controller")
    arm = {"profile": "position", "default_armature": 0.3}
    feels = {"collision_reaction": "stop", "effort_scale": 1.0 if is_checked else None}
    rig.start("controller", use_sim_time=True, **arm, **feels)
    arm = ScriptedArm(rig, interfaces=("position",), **arm)
    rig.until(lambda: rig.trigger("engage").success)
    arm.run(0.5)
    arm.plant.push([0, 0, -80])
    arm.run(0.2)
    status = rig.status()
    assert status["mode"] == ("stopped" if is_checked else "engaged")
    assert ("set effort_scale" in status["message"]) is not is_checked
