"""Loads and faults on arms with gears, backlash, stiction and coarse readings."""

import numpy as np
import pytest
from support.rig import Rig

import lagrange_control as lc

LOADED = {"ur": ({}, 8.8), "openarm": ({"pose": [0.3, 1.0, 0.0]}, 1.0)}  # and kg


@pytest.mark.parametrize(
    ("family", "interface"), [("ur", "effort"), ("openarm", "effort"), ("openarm", "mit")]
)
def test_a_load_that_is_taken_at_once_is_held_and_stays_up_after_a_stop(family, interface):
    flaws, mass = LOADED[family]
    rig = Rig(family, flaws, rate=500.0, command_interface=interface)
    rig.run(0.5)
    before = rig.arm.position.copy()
    rig.arm.carry(mass)
    rig.run(4.0)
    rig.assert_engaged()
    assert rig.tool_shift(before) < 0.01
    rig.controller.stop()
    rig.run(3.0)
    assert rig.tool_shift(before) < 0.01
    assert not rig.controller.is_open_loop


@pytest.mark.parametrize("mass", [0.9, 1.8])
def test_a_load_of_ten_times_a_wrists_inertia_swings_out_and_stops_nothing(mass):
    gains = {"natural_frequency": [10, 15, 17], "damping_ratio": [0.45, 0.4, 0.35]}
    gains |= {"min_stiffness": [16, 2.3, 4.5], "roll_off": [0.024, 0.011, 0.009]}
    rig = Rig("openarm", joints=[3, 5, 6], rate=500.0, **gains)
    rig.run(0.5)
    before = rig.arm.position.copy()
    rig.arm.carry(mass)
    assert abs(rig.run(4.0).speed).max() < 2.5
    rig.assert_engaged()
    assert rig.tool_shift(before) < 0.01


def test_an_arms_own_friction_compensation_may_chatter():
    flaws = {"adds_friction": 0.8, "presliding": 3e-4}
    rig = Rig("ur", flaws, rate=500.0, arm_adds_friction=0.8)
    rig.swing()
    assert abs(rig.run(2.0).speed).max() > 0.05
    rig.assert_engaged()


@pytest.mark.parametrize("is_stopped", [False, True])
def test_losing_a_declared_load_throws_nothing(is_stopped):
    load = {"payload_mass": 5.0, "payload_center": [0, 0, 0.05], "tool_link": "tool0"}
    rig = Rig("ur", {"payload": 5.0}, rate=500.0, **load)
    rig.run(1.0)
    if is_stopped:
        rig.controller.stop()
    before = rig.run(1.0).link[-1]
    rig.arm.carry(0.0)
    assert abs(rig.run(2.0).link - before).max() < 0.05


@pytest.mark.parametrize("up", [-1, 1], ids=["table", "shelf"])
def test_a_wall_is_no_load_and_is_let_off(up):
    rig = Rig("ur", rate=500.0)
    forces = rig.into_wall(up, 0.04)
    assert "blocked" in rig.controller.cause
    assert forces.max() < 80
    assert forces[-1] < forces.max() / 2


def test_without_states_a_load_is_still_carried():
    rig = Rig("openarm", LOADED["openarm"][0], rate=500.0)
    rig.run(0.3)
    rig.arm.carry(1.0)
    rig.run(3.0)
    rig.command = rig.controller.coast()
    assert rig.without_commands(0.3) < 0.05  # it would fall 0.2 m


@pytest.mark.parametrize("speed", [0.0, 0.02, 0.1, 1.0])
@pytest.mark.parametrize(("family", "joint"), [("ur", 2), ("openarm", 0), ("openarm", 2)])
def test_a_frozen_encoder_lets_no_joint_go_far(family, joint, speed):
    rig = Rig(family, rate=500.0)
    assert rig.travel_while_frozen(joint, speed) < 0.2
    assert rig.controller.is_open_loop or not speed


@pytest.mark.parametrize("speed", [0.003, 0.03])
def test_a_frozen_wrist_is_not_driven_far_by_the_feedforward_for_its_friction(speed):
    rig = Rig("openarm", joints=[0, 3, 6], rate=500.0)
    assert rig.travel_while_frozen(2, speed) < 0.2
    assert rig.controller.is_open_loop


@pytest.mark.parametrize(("family", "joint"), [("ur", 2), ("openarm", 1), ("openarm", 2)])
def test_a_reversed_joint_is_given_up_within_half_a_radian(family, joint):
    rig = Rig(family, rate=500.0, command_scale=1 - 2 * np.eye(3)[joint])
    before = rig.run(0.002).link[0]
    rig.follow([0, 1], [0, 0.2])
    after = rig.run(1.0, until=lambda: rig.controller.is_open_loop).link
    assert rig.controller.is_open_loop
    assert abs(after - before).max() < 0.5


@pytest.mark.parametrize("family", ["ur", "openarm"])
def test_a_stop_at_speed_shakes_nothing_and_lets_no_joint_go(family):
    rig = Rig(family, rate=500.0, max_oscillation=0, feedback_limit=15)
    rig.run(0.3)
    rig.follow([0, 1.2], [0, 0.6])
    entry = abs(rig.run(0.6).speed).max()
    rig.controller.stop()
    assert abs(rig.run(1.0).speed).max() < 1.5 * entry
    assert abs(rig.run(0.3).speed).max() < 0.1
    assert not rig.controller.is_open_loop


def test_cogging_on_a_light_wrist_is_no_oscillation_and_a_joint_that_sticks_arrives():
    rig = Rig("openarm", min_stiffness=2, natural_frequency=[7, 10, 14])
    rig.swing()
    rig.run(3.0)
    rig.assert_engaged()
    assert rig.goal.outcome is lc.Outcome.SUCCEEDED
    assert np.ptp(rig.run(2.0).link, axis=0).max() < 0.003


def test_on_a_busy_computer_the_gains_follow_at_once():
    """The measured rate falls too, and the gains are then made anew."""
    flaws = {"link_encoder": 0, "delay": 0.002, "jitter": 0, "velocity_lag": 0}
    gains = {"natural_frequency": [37, 40, 80], "damping_ratio": 0.6, "loop_delay": 0.002}
    rig = Rig("ur", flaws, rate=500.0, min_stiffness=[8000, 9000, 2000], **gains)
    random, fastest = np.random.default_rng(0), 0.0
    rig.run(0.3)
    rig.follow([0, 2], [0, 0.9])
    while rig.arm.time < 2.3:  # each command is up to 20 ms late, and is held until the next
        rig.period = rig.arm.delay = 0.002 * random.integers(1, 11)
        fastest = max(fastest, abs(rig.run(rig.period).speed).max())
    assert fastest < 1.5
