"""Motors that close their own loop: mit commands, and positions."""

import numpy as np
import pytest
from support import builds, sweep
from support.closed_loop import POSE
from support.rig import JOINTS, Rig

import lagrange_control as lc

GAINS = [np.take(x, JOINTS["openarm"]).astype(float) for x in builds.QDD_GAINS]
FIXED = {"motor_stiffness": GAINS[0], "motor_damping": GAINS[1]}
SERVO = builds.UR_SERVO | {"fixed_gains": np.take(builds.UR_SERVO["fixed_gains"], JOINTS["ur"], 1)}
SERVO["fixed_gains"] = tuple(SERVO["fixed_gains"])
WAYS = {
    "our gains": ({}, {"command_interface": "mit"}),
    "fixed gains": ({"fixed_gains": GAINS}, {"command_interface": "mit", **FIXED}),
    "positions": (
        {"fixed_gains": GAINS, "takes_positions": True},
        {"command_interface": "position", **FIXED},
    ),
}


def rig_for(way, **more):
    flaws, settings = WAYS[way]
    return Rig("openarm", flaws, is_tuned=False, **settings, **more)


def servo_rig(**settings):
    rig = Rig("ur", SERVO, rate=500.0, command_interface="position", **settings)
    rig.run(0.5)
    return rig


@pytest.mark.parametrize("way", WAYS)
def test_an_untuned_arm_swings_far_better_than_pd_with_gravity_and_then_rests(way):
    rig = rig_for(way)
    assert rig.swing() < sweep.pd_error(rig.case) / 2
    rig.run(2.0)
    assert rig.goal.outcome is lc.Outcome.SUCCEEDED
    assert np.ptp(rig.run(2.0).link, axis=0).max() < 0.003
    rig.assert_engaged()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("law", ["computed_torque", "joint_impedance", "gravity_compensation"])
def test_if_the_computer_dies_at_rest_the_tool_stays(way, law):
    rig = rig_for(way, law=law)
    rig.run(1.0)
    assert rig.without_commands(2.0) < (0.02 if law == "gravity_compensation" else 0.005)


@pytest.mark.parametrize("way", WAYS)
def test_a_stop_and_a_coast_leave_a_spring_that_holds_a_load(way):
    rig = rig_for(way)
    rig.run(0.5)
    rig.follow([0, 1], [0, 0.3])
    entry = abs(rig.run(0.5).speed).max()
    rig.controller.stop()
    assert abs(rig.run(1.0).speed).max() < 1.5 * entry
    rig.command = rig.controller.coast()
    rig.arm.carry(0.2)
    assert rig.without_commands(1.0) < 0.03


@pytest.mark.parametrize("way", WAYS)
def test_in_standby_an_untuned_arm_stays_up_and_a_hand_can_move_it(way):
    flaws, settings = WAYS[way]
    rig = Rig("openarm", flaws | {"pose": [1.0, 0.6, 0.0]}, is_tuned=False, **settings)
    rig.controller.standby()
    link = rig.run(2.0).link
    assert abs(link - link[0]).max() < 0.03
    rig.arm.push([0, 0, -8])
    rig.run(0.5)
    rig.arm.push([0, 0, 0])
    assert rig.run(1.0).link[-1, 0] < link[0, 0] - 0.1


def test_in_a_stall_the_tool_strays_no_farther_than_under_the_makers_pd():
    rig = rig_for("our gains")
    rig.run(0.5)
    rig.follow([0, 1.5], [0, 0.4])
    rig.run(0.75)
    ours, maker, zero = rig.without_commands(0.2), rig.case.arm(), np.zeros(3)
    start = maker.position.copy()
    for t in np.arange(-0.5, 0.75, rig.period):
        offset = sweep.swing_at(max(t, 0), 1.5)[0]
        rig.command = lc.MotorCommand(start + offset, zero, *GAINS, zero)
        maker.step(rig.command, rig.period)
    rig.arm = maker
    assert ours <= rig.without_commands(0.2)


@pytest.mark.parametrize("settings", [{}, {"motor_stiffness": 80, "motor_damping": 2}])
@pytest.mark.parametrize("law", ["gravity_compensation", "cartesian_impedance"])
def test_a_soft_laws_total_torque_is_the_same_as_under_effort(law, settings):
    model = lc.Model(lc.load_robot("ur5", armature=0.1))
    same = {"law": law, "profile": "ros2_control", "rate": 250}
    motors = lc.Controller(model, command_interface="mit", **same, **settings)
    torques = lc.Controller(model, **same)
    for controller in (motors, torques):
        controller.engage()
    for t in np.arange(20) / 250:
        q, v = POSE + t * t, np.full(6, 2 * t)
        command = motors.step(t, q, v)
        spring = command.stiffness * (command.position - q) + command.damping * (
            command.velocity - v
        )
        np.testing.assert_allclose(spring + command.effort, torques.step(t, q, v), atol=1e-9)
        assert (command.stiffness > 0).all()


def test_joint_impedance_puts_its_spring_in_the_motors():
    rig = rig_for("our gains", law="joint_impedance", joint_stiffness=[30, 20, 5])
    rig.run(0.2)
    np.testing.assert_allclose(rig.command.stiffness, [30, 20, 5])
    np.testing.assert_allclose(rig.command.position, rig.controller.cycle.q_d)


@pytest.mark.parametrize("interface", ["mit", "position"])
def test_a_reading_that_is_a_turn_off_gets_a_command_beside_it(interface):
    robot = lc.load_robot("two_link", lower=-2, upper=2)
    controller = lc.Controller(lc.Model(robot), command_interface=interface)
    q = np.array([0.3, 0.5 + 2 * np.pi])
    np.testing.assert_allclose(controller.step(0.0, q, [0, 0]).position, q)


@pytest.mark.parametrize("wrong", [{"motor_stiffness": [70, 0]}, {"command_scale": -1}])
def test_a_motor_without_a_spring_is_refused(wrong):
    with pytest.raises(lc.SettingError, match="above zero"):
        lc.Controller(lc.Model(lc.load_robot("two_link")), command_interface="mit", **wrong)


def test_a_stiff_servo_gets_the_reference_and_a_stop_without_a_jump():
    rig, sent = servo_rig(), []
    rig.follow([0, 1], [0, 0.4])
    rig.run(0.5)
    np.testing.assert_array_equal(rig.command.position, rig.controller.cycle.q_d)
    sent.append(rig.command.position)
    rig.controller.stop()
    rig.run(0.6, until=lambda: sent.append(rig.command.position))
    speeds = np.diff(sent, axis=0) / rig.period
    np.testing.assert_allclose(speeds[0], 0.75, rtol=0.1)
    assert abs(np.diff(speeds, axis=0)).max() / rig.period < 16
    assert abs(speeds[-1]).max() < 1e-3


def test_a_stiff_servo_feels_a_push_by_its_effort_and_none_in_free_motion():
    rig = servo_rig(collision_reaction="stop")
    rig.swing()
    rig.follow([0, 2], [0, 0.3])
    rig.run(1.0)
    rig.assert_engaged()
    rig.arm.push([0, 60, 0])
    rig.run(0.1)
    assert "A collision" in rig.controller.cause


def test_without_a_measured_effort_it_says_that_it_feels_nothing():
    rig = Rig("ur", SERVO, command_interface="position", collision_reaction="stop")
    rig.takes_effort = False
    rig.run(0.1)
    assert "No effort is measured" in rig.controller.cause


def test_a_stiff_servo_that_feels_nothing_still_backs_off_a_table():
    rig = Rig("ur", SERVO, rate=500.0, is_tuned=False, profile="position")
    rig.takes_effort = False
    forces = rig.into_wall(-1, 0.2)
    assert rig.controller.mode == "stopped"
    assert forces[-1] < forces.max() / 5


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_stiff_servo_that_was_moved_during_a_gap_is_held_where_it_is(is_stopped):
    controller = lc.Controller(lc.Model(lc.load_robot("two_link")), command_interface="position")
    for t in np.arange(20) / 1000:
        controller.step(t, [0.3, 0.5], [0, 0])
    if is_stopped:
        controller.stop()
    np.testing.assert_allclose(controller.step(5.0, [0.4, 0.6], [0, 0]).position, [0.4, 0.6])


def test_after_a_stall_the_motors_catch_up_gently():
    rig = rig_for("our gains")
    rig.run(0.5)
    rig.follow([0, 1.3], [0, 0.7])
    rig.run(0.6)
    rig.without_commands(0.088)
    assert abs(rig.run(1.5).speed).max() < 2.2  # a jump to the reference gives 4 rad/s
    assert rig.controller.cause == ""


def test_a_motor_whose_zero_slips_does_not_run_away():
    rig = rig_for("our gains")
    before, slip = rig.run(0.5).link[-1], np.array([0, 0.3, 0])
    for _ in range(250):
        state = rig.arm.measure()
        command = rig.controller.step(state.time, state.position + slip, state.velocity)
        rig.arm.step(command._replace(position=command.position - slip), rig.period)
    assert "jumped" in rig.controller.cause
    assert abs(rig.arm.link - before).max() < 0.3


def test_a_declared_payload_does_not_ring_a_light_wrist():
    load = {"payload_mass": 2.0, "payload_center": [0, 0, 0.05], "tool_link": builds.QDD["tool"]}
    rig = Rig("openarm", {"payload": 2.0}, is_tuned=False, command_interface="mit", **load)
    assert rig.swing() < 0.01
    assert rig.controller.cause == ""
