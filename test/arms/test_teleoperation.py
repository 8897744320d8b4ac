"""`teleoperate` in its threads, on simulated arms that keep in step with each other."""

import time

import numpy as np
import pytest
from support import builds
from support.can_motors import robot_of
from support.teleoperation import Pair

import lagrange_control as lc
from lagrange_control.arms.arm import LocalArm
from lagrange_control.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")


@pytest.fixture(autouse=True)
def in_step(monkeypatch, tmp_path):
    real, arms = LocalArm.step, set()

    def step(arm, command, duration):
        arms.add(arm)
        for _ in range(1000 * (command is not None)):
            if not any(x.is_running and x.plant.time < arm.plant.time - 0.01 for x in list(arms)):
                break
            time.sleep(0.001)
        real(arm, command, duration)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(LocalArm, "step", step)
    monkeypatch.setattr("lagrange_control.arms.arm.Pace.wait", lambda *_: time.sleep(0))


def test_the_command_brings_the_follower_over_gently_and_records_both():
    arms = [f"sim://?rate=250&initial_position={q}" for q in (0.3, 0.5)]
    assert main(["teleoperate", "two_link", *arms, "-o", "a.csv", "--duration", "3", "--yes"]) == 0
    leader, follower = (lc.load_log(f"a.{role}.csv") for role in ("leader", "follower"))
    assert follower.position[-1] == pytest.approx(leader.position[-1], abs=0.02)
    assert np.ptp(leader.position, axis=0).max() < 0.05 and abs(follower.velocity).max() < 0.4


def test_the_gripper_follows_too():
    joints = [*builds.QDD["joints"], "openarm_right_finger_joint1"]
    robot = lc.load_robot(builds.urdf_path(builds.QDD["urdf"]), joints=joints)
    leader, follower = (
        lc.connect("sim://can", robot, position=[*builds.QDD["pose"], width])
        for width in (0.01, 0.04)
    )
    with lc.teleoperate(leader, follower, lc.Model(robot)) as both:
        both.wait(1.5)
    assert follower.plant.position[7] == pytest.approx(0.01, abs=0.004)


def test_a_guard_of_one_arm_stops_both():
    robot = lc.load_robot("two_link")
    leader = lc.connect("sim://", robot, rate=250, position=[0.3, 0.3])
    follower = lc.connect("sim://", robot, rate=250, position=[0.3, 0.3], sensor_fault="slip")
    with (
        pytest.raises(lc.RunError, match=r"Both arms were stopped.*slipped"),
        lc.teleoperate(leader, follower, lc.Model(robot)) as both,
    ):
        both.wait(100.0)
    assert abs(leader.plant.position - 0.3).max() < 0.02


def test_a_way_to_the_leader_that_collides_is_refused():
    robot = lc.load_robot("ur5", boxes=[[0.8, 0.2, 0.0, 0.1, 0.1, 1.0]])
    arms = [lc.connect("sim://", robot, position=q * np.eye(6)[0]) for q in (-0.8, 0.8)]
    with (
        pytest.raises(lc.RunError, match="Bring the arms nearer"),
        lc.teleoperate(*arms, lc.Model(robot)),
    ):
        pass


def test_untuned_arms_that_take_torques_rest_on_a_wall(monkeypatch):
    monkeypatch.setattr("lagrange_control.arms.teleoperation._FADE_TIME", 0.1)
    build, settings = builds.FRANKA_LIKE, {"profile": "franka", "command_interface": "effort"}
    pair = Pair(lc.Model(robot_of(build)), build, delay=0.004, rate=1000, **settings)
    _, wall = pair.press((0, 0, -1), force=25.0).T
    assert wall[-500:].mean() == pytest.approx(25, rel=0.3) and np.ptp(wall[-500:]) < 1
