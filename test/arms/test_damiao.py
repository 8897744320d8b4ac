"""damiao:// on a virtual bus. The frames here were worked by hand from the makers' source:

[D] dmBots/motor-control-routine at 2c77d61, Python例程/u2can/DM_CAN.py (Damiao)
[O] enactic/openarm_can at 9866604, src/openarm/damiao_motor/dm_motor_control.cpp, with the
    registers and ranges of include/openarm/damiao_motor/dm_motor_constants.hpp
[H] enactic/openarm_ros2 at 73ef898, openarm_hardware/src/v10_simple_hardware.cpp and its header
[Y] i2rt-robotics/i2rt at 5d47b35, i2rt/motor_drivers/dm_driver.py and utils.py. The timeout's unit
    follows from motor_config_tool/set_timeout.py, which writes 8000 for the README's 400 ms.
"""

import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest
from support import builds
from support.can_motors import Motors, can, robot_of

import lagrange_control as lc
from lagrange_control.arms.damiao import motor_list, pack, unpack

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
DM4310, DM4340, DM8009 = [12.5, 30, 10], [12.5, 10, 28], [12.5, 45, 54]  # [D], [O] and [Y]
POSE = np.array(builds.QDD["pose"])


@pytest.fixture
def motors(monkeypatch, request):
    made = Motors(monkeypatch, request.node.name.replace("=", ""))
    with made.bus:
        yield made


@pytest.mark.parametrize(
    ("ranges", "command", "frame"),
    [
        # [O] pack_mit_control_data: 32767.5 and 2047.5 are cut down to 7FFF and 7FF.
        (DM4310, (0, 0, 0, 0, 0), "7FFF 7FF 000 000 7FF"),
        # [D] controlMIT: 13.5/25 × 65535 = 35388.9, 28/60 × 4095 = 1911 less a little for −2.01,
        # 10/500 × 4095 = 81.9, 0.7/5 × 4095 = 573.3 and 11.5/20 × 4095 = 2354.6.
        (DM4310, (1, -2.01, 10, 0.7, 1.5), "8A3C 776 051 23D 932"),
        # [Y] set_control: 31456.8, 2149.9, 655.2, 4095 and 1535.6.
        (DM4340, (-0.5, 0.5, 80, 5, -7), "7AE0 865 28F FFF 5FF"),
        # [O] double_to_uint clamps: FFFF, 0, then 573.3 and 2252.3 for [H]'s gains, and FFF.
        (DM8009, (13, -50, 70, 2.75, 60), "FFFF 000 23D 8CC FFF"),
    ],
)
def test_a_command_is_the_makers_frame(ranges, command, frame):
    assert pack(np.array([command], float).T, np.array([ranges]).T) == [
        bytes.fromhex(frame.replace(" ", ""))
    ]


def test_a_reply_is_read_as_the_makers_read_it():
    # [Y] parse_recv_message, and but for the status [O] parse_motor_state_data:
    # 0x8A3C/65535 × 25 − 12.5, 0x865/4095 × 20 − 10, 0x5FF/4095 × 56 − 28, and the coils at 0x2D.
    status, state, heat = unpack([bytes.fromhex("C38A3C8655FF232D")], np.array([DM4340]).T)
    assert (status, heat) == (0xC, 45)
    assert state.ravel() == pytest.approx([0.999657, 0.495726, -7.008547], abs=1e-6)


def test_connecting_only_asks_and_the_first_command_enables(motors):
    with lc.connect(motors.address, robot_of()) as arm:
        assert arm.measure().position == pytest.approx(motors.arm.position, abs=1e-3)
        asked = [(address, data.hex().upper()) for address, data in motors.heard]
        assert {address for address, _ in asked} == {0x7FF}
        assert (0x7FF, "0300331600000000") in asked  # [O] pack_query_param_data, for VMAX
        assert (0x7FF, "0300CC0000000000") in asked  # [O] create_refresh_command
        motors.status[2] = 0xD
        arm.step(None, 0.004)
        motors.heard.clear()
        arm.step(np.zeros(7), 0.004)
        clear, enable = "FFFFFFFFFFFFFFFB", "FFFFFFFFFFFFFFFC"  # [Y] clean_error and motor_on
        third = [data.hex().upper() for address, data in motors.heard if address == 3]
        assert third == [clear, "7FFF7FF0000007FF", enable, "7FFF7FF0000007FF"]
        arm.release()
        assert (3, bytes.fromhex("FFFFFFFFFFFFFFFD")) in motors.heard  # [O] create_disable_command
    assert motors.status == [0] * 7


def test_the_gripper_has_the_makers_ratio_and_the_bus_is_fd(motors):
    # [H]: 0.044 m is −1.0472 rad on motor 8. So 0.022 m is 31394.9, 3000 N/m is kp = 5.296 or
    # 43.4, and 50 N is −2.101 N·m or 1617.4.
    names = [*builds.QDD["joints"], "openarm_right_finger_joint1"]
    robot = lc.load_robot(builds.urdf_path(builds.QDD["urdf"]), joints=names)
    motors.registers.append(motors.registers[-1])
    real, frames = motors.answer, []

    def answer(address, data, state):
        if address == 0x7FF and data[:3] == b"\x08\x00\x33":
            motors.status.append(0)
            real(address, data, state)
            motors.status.pop()
        elif 8 in (address, data[0] * (address == 0x7FF)):
            frames.append(data.hex().upper())
            motors.reply(7, bytes.fromhex("187AA27FF6512323"))
        else:
            real(address, data, state)

    motors.answer = answer
    with lc.connect(motors.address, robot) as arm, can.Bus(motors.bus.channel_id, "virtual") as spy:
        state, finger = arm.measure(), np.eye(8)[7]
        assert (state.position[7], state.effort[7]) == pytest.approx((0.022, 50), rel=2e-3)
        arm.step(lc.MotorCommand(*np.outer([0.022, 0, 3000, 0, 50], finger)), 0.004)
        assert frames[-1] == "7AA27FF02B000651"
        message = spy.recv(0)
        assert message.is_fd and message.bitrate_switch and not message.is_extended_id


@contextmanager
def moving(motors):
    robot = robot_of()
    controller = lc.Controller(lc.Model(robot))
    with lc.connect(motors.address, robot) as arm, lc.run(arm, controller) as running:
        yield running, start_moving(running)


def start_moving(running):
    goal = running.controller.move_to(POSE + np.array([0, 0, 0, 0, 1.4, 0, 0]), velocity_share=0.03)
    while running.arm.measure().position[4] < 0.1:
        assert goal.wait(0.001) is None, goal.message
    return goal


def assert_parked(motors, joints=slice(None)):
    motors.leave_alone(0.5)
    parked = motors.arm.position.copy()
    motors.arm.push([0, 0, -2])
    motors.leave_alone(1.0)
    assert abs(motors.arm.position - parked)[joints].max() < 0.05
    assert abs(motors.arm.position - POSE)[:4].max() < 0.1
    assert abs(motors.arm.velocity)[joints].max() < 0.05


def test_ctrl_c_in_motion_brakes_and_leaves_the_motors_holding(motors):
    with pytest.raises(KeyboardInterrupt), moving(motors) as (_, goal):
        signal.raise_signal(signal.SIGINT)
    assert goal.outcome is lc.Outcome.PREEMPTED and motors.status == [1] * 7
    assert_parked(motors)


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda motors: motors.silent.add(5), "Motor 6 .*joint6. has fallen silent"),
        (lambda motors: motors.status.__setitem__(5, 0xA), "Motor 6 .* too much current"),
        (lambda motors: motors.heat.__setitem__(5, 90), "Motor 6 .* about to overheat"),
    ],
    ids=["silent", "faulted", "hot"],
)
def test_a_motor_in_trouble_is_named_and_the_others_hold(motors, mishap, words):
    with pytest.raises(lc.RunError, match=words), moving(motors) as (running, goal):
        mishap(motors)
        assert goal.wait() is lc.Outcome.LEFT_PATH
        running.wait()
    assert_parked(motors, [0, 1, 2, 3, 4, 6])
    assert 0 not in motors.status


def test_a_lost_bus_is_reported(motors):
    with pytest.raises(lc.RunError, match=r"CAN bus .* failed"), moving(motors) as (running, _):
        running.arm._bus.shutdown()
        running.wait()


def test_motors_with_a_timeout_are_kept_holding_until_ctrl_c(motors, capsys):
    for registers in motors.registers:
        registers[9] = 1600  # 80 ms
    arm = lc.connect(motors.address, robot_of())
    arm.step(lc.Model(robot_of()).gravity(POSE), 0.004)
    main = threading.get_ident()

    def fail_once(message):
        del arm._bus.send
        raise can.CanError("No buffer space available")

    def support_the_arm():
        while "Support the arm" not in capsys.readouterr().err:
            time.sleep(0.005)
        motors.heard.clear()
        arm._bus.send = fail_once
        while len(motors.heard) < 5 * 7:
            motors.sleep(0.004)
            time.sleep(0.005)
        signal.pthread_kill(main, signal.SIGINT)

    threading.Thread(target=support_the_arm, daemon=True).start()
    arm.close()
    assert len(motors.heard) >= 35 and motors.rows[2] == pytest.approx(builds.QDD_GAINS[0], abs=0.2)


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        (lambda motors: motors.silent.add(3), "Motor 4 .* does not answer"),
        (lambda motors: motors.registers[3].update({10: 2}), "Motor 4 .* not in MIT mode"),
        (lambda motors: motors.turns.__setitem__(3, -0.3), "Motor 4 .* Check its zero"),
    ],
    ids=["missing", "mode", "zero"],
)
def test_a_flawed_arm_is_never_enabled(motors, flaw, words):
    flaw(motors)
    with pytest.raises(lc.RunError, match=words), lc.connect(motors.address, robot_of()) as arm:
        arm.step(np.zeros(7), 0.004)
    assert {address for address, _ in motors.heard} == {0x7FF}


def test_a_motor_that_woke_a_turn_off_is_read_and_commanded_right(motors):
    motors.turns[1] = -1
    with lc.connect(motors.address, robot_of()) as arm:
        assert arm.measure().position == pytest.approx(POSE, abs=0.01)
        arm.step(lc.MotorCommand(POSE, *np.zeros((4, 7))), 0.004)
        assert motors.rows[0] == pytest.approx(POSE, abs=1e-3)


def test_a_second_program_on_the_bus_is_noticed(motors):
    with lc.connect(motors.address, robot_of()) as arm:
        motors.bus.send(can.Message(arbitration_id=2, data=bytes(8), is_extended_id=False))
        with pytest.raises(lc.RunError, match="Another program"):
            arm.step(None, 0.004)


def test_a_simulated_tuning_is_refused(motors, tmp_path):
    (tmp_path / "tuned.yaml").write_text("tuned_in_simulation: true")
    settings = lc.load_config(tmp_path / "tuned.yaml").controller
    with (
        lc.connect(motors.address, robot_of()) as arm,
        pytest.raises(lc.SettingError, match="simulated arm"),
        lc.run(arm, lc.Controller(lc.Model(robot_of()), **settings)),
    ):
        pass


def test_a_finger_that_turns_has_no_gear():
    names = [*builds.QDD["joints"], "openarm_right_finger_joint1"]
    text = builds.urdf_path(builds.QDD["urdf"]).read_text().replace("prismatic", "revolute")
    assert motor_list(lc.robot_from_text(text, joints=names), "").scale.values == (1,) * 8


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_motor_file_is_read_as_a_config_is(tmp_path, encoding):
    robot, path = lc.load_robot("two_link"), tmp_path / "motors.yaml"
    path.write_text("id: [0X02, 0x0b]\nscale: {joint2: -1}\njoint:\n  # none\n", encoding)
    listed = motor_list(robot, path)
    assert listed.id.values == (2, 11) and list(listed.scale.resolve(robot.joint_names)) == [1, -1]
    for text, words in [
        ("joint.joint2.scale: -1\njoint: {joint2: {scale: 1}}", "line 3: .* is set twice"),
        ("joint: {joint3: {damping: 1}}", "motors.yaml: .*Unknown joint 'joint3'"),
        ("damping:", "line 2: damping has no value"),
    ]:
        path.write_text(f"id: [1, 2]\n{text}", encoding)
        with pytest.raises(lc.SettingError, match=words):
            motor_list(robot, path)


def test_another_arm_has_a_file(tmp_path):
    robot, path = lc.load_robot("two_link"), tmp_path / "motors.yaml"
    first, second = robot.joint_names
    path.write_text(f"id: [2, 0x03]\njoint:\n  {second}: {{scale: -1, offset: 0.5}}\n")
    listed = motor_list(robot, path)
    assert listed.id.values == (2, 3) and list(listed.scale.resolve((first, second))) == [1, -1]
    for text, words in [("id: 1", "`id` of its own"), ("ids: [1, 2]", "Did you mean 'id'")]:
        path.write_text(text)
        with pytest.raises(lc.SettingError, match=words):
            motor_list(robot, path)
    with pytest.raises(lc.SettingError, match="motors=FILE"):
        motor_list(robot, "")
    with pytest.raises(lc.SettingError, match="joint1 to joint6"):
        motor_list(robot, "yam")
