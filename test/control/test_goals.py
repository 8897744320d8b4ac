"""Under default settings, a goal succeeds only if the arm is there, and it always ends."""

import numpy as np
import pytest
from support.closed_loop import POSE, Bench, move

import lagrange_control as lc

SOFT = ["joint_impedance", "cartesian_impedance"]


def above_a_table(gap, **settings):
    pose = Bench().model.pose(POSE, "tool0")
    table = [0, 0, pose[2, 3] - gap, 0, 0, 1]
    return Bench(rate=125.0, plant={"planes": table}, **settings).run(0.02), pose


@pytest.mark.parametrize(
    ("law", "call", "depth"),
    [
        ("computed_torque", "move_to", 0.02),
        ("joint_impedance", "move_to", 0.05),
        ("cartesian_impedance", "move_to", 0.02),
        ("cartesian_impedance", "set_target", 0.2),  # the reference waits for the tool
    ],
)
def test_a_blocked_move_fails_in_bounded_time(law, call, depth):
    bench, pose = above_a_table(0.005, law=law)
    pose[2, 3] -= depth
    goal = getattr(bench.controller, call)(pose)
    while goal.outcome is None and bench.plant.time < 6:
        bench.run(0.2)
    assert goal.outcome in (lc.Outcome.MISSED_GOAL, lc.Outcome.LEFT_PATH)


@pytest.mark.parametrize("law", SOFT)
def test_a_spring_that_misses_its_goal_does_not_let_a_load_sink(law):
    bench = Bench(rate=125.0, plant={"hidden_payload_mass": 1.5}, law=law, goal_time=0.1).run(1.5)
    sagged = bench.plant.position
    goal = bench.controller.follow(move(POSE, POSE, 0.1))
    bench.run(1.0).assert_at_rest(sagged, 0.003)
    assert goal.outcome is lc.Outcome.MISSED_GOAL


def test_a_goal_ends_though_the_velocity_never_reads_zero():
    bench = Bench("pendulum", [0.0], rate=125.0, max_oscillation=0)
    goal = bench.controller.move_to([0.1])
    step = 90 / 4095  # of a 12-bit velocity, which has no code for zero
    bench.run(1.5, lambda q, v: (q, (np.floor(v / step) + 0.5) * step))
    assert goal.outcome is lc.Outcome.SUCCEEDED


def test_a_trajectory_through_the_declared_floor_is_refused():
    bench = Bench(lc.load_robot("ur5", floor=0.0)).run(0.02)
    down = lc.Trajectory([2.0], [POSE + 1.2 * np.eye(6)[1]])
    with pytest.raises(lc.TrajectoryError, match=r"collides.*floor"):
        bench.controller.follow(down)


def test_with_two_hands_whatever_acts_on_a_hand_needs_its_name(test_data):
    model = lc.Model(lc.load_robot(test_data / "robots/openarm_bimanual.urdf"))
    q, left = model.robot.values("nearest_zero"), "openarm_left_hand_tcp"
    pose, controller = model.pose(q, left), lc.Controller(model, law="cartesian_impedance")
    controller.step(0.0, q)
    for request in (
        lambda: controller.set_target(pose),
        lambda: controller.move_to(pose),
        lambda: controller.jog(np.zeros(6)),
        lambda: controller.set_wrench(np.ones(6)),
        lambda: controller.move_until_contact([0, 0, 1]),
        lambda: controller.configure(payload_mass=1.0),
        lambda: lc.inverse_kinematics(model, pose),
    ):
        with pytest.raises(lc.InputError, match=r"more than one hand.*left_hand_tcp.*link`"):
            request()
    assert controller.set_joint_target(q).outcome is None
    assert model.robot.tool(left) == left
    for name in ("panda_mimic", "kinova_jaco2", "kinova_gen3_2f85", "lekiwi_mobile"):
        robot = lc.load_robot(test_data / f"robots/{name}.urdf")
        assert robot.tool("") == robot.tip
