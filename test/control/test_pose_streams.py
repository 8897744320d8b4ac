"""Target poses and twists, judged by what the tool does."""

import numpy as np
import pytest
from support import streams
from support.closed_loop import POSE, Bench
from support.streams import HOME, drive, lag_and_error, shifted_poses

import lagrange_control as lc

GEARS = {"friction": [1.5, 1.5, 1.5, 0.3, 0.3, 0.3], "armature": 0.1}
IMPEDANCE = {"law": "cartesian_impedance"}


def shifts(run):
    return run.tool[:, :3, 3] - run.tool[0, :3, 3]


@pytest.mark.parametrize(
    ("name", "options", "with_twist"),
    [
        ("ur5", {}, True),
        ("ur5", {**IMPEDANCE, "drives": GEARS}, False),
        ("panda", {"profile": "franka", "rate": 1000}, False),
    ],
)
def test_a_circle_of_poses_lags_by_under_40_ms(name, options, with_twist):
    sent = 0.01 * np.arange(140)
    poses = shifted_poses(name, streams.circle(sent))
    twists = np.hstack([np.gradient(poses[:, :3, 3], sent, axis=0), np.zeros((140, 3))])

    def send(controller, index, q):
        controller.set_target(poses[index], twists[index] if with_twist else None)

    run = drive(name, 1.4, sent, send, **options)
    lag, error = lag_and_error(run.t, shifts(run), streams.circle)
    assert 0 < lag < 0.04 and error < 0.001
    assert abs(run.tool[:, :3, :3] - poses[0, :3, :3]).max() < 0.01


@pytest.mark.parametrize("options", [{}, IMPEDANCE])
def test_a_pose_is_reached_along_a_line_in_spite_of_known_friction(options):
    shift = np.array([0.05, 0.08, 0.05])
    pose = shifted_poses("ur5", [shift])[0]
    run = drive("ur5", 2, [0], lambda c, i, q: c.set_target(pose), drives=GEARS, **options)
    assert np.linalg.norm(shifts(run)[-1] - shift) < 0.001
    assert np.linalg.norm(np.cross(shifts(run), shift), axis=1).max() < 0.003 * np.linalg.norm(
        shift
    )
    assert run.goals[0].outcome is lc.Outcome.SUCCEEDED


def test_a_goal_waits_for_a_tool_that_is_held_back():
    bench = Bench(goal_time=1.5, **IMPEDANCE)
    bench.plant.push([0, 0, -10.0])
    goal = bench.run(0.5).controller.set_target(bench.model.pose(POSE, "tool0"))
    bench.run(1.0)
    assert goal.outcome is None
    bench.run(1.0)
    assert goal.outcome is lc.Outcome.MISSED_GOAL and "still 20." in goal.message


def test_a_pose_out_of_reach_ends_calmly_and_says_so():
    pose = shifted_poses("ur5", [[0.6, 0, 0]])[0]
    run = drive("ur5", 8, [0], lambda c, i, q: c.set_target(pose), rate=125)
    assert run.goals[0].outcome is lc.Outcome.MISSED_GOAL and "reach" in run.goals[0].message
    assert shifts(run)[-1, 0] > 0.15 and abs(run.v_d[-1]).max() < 0.01


def test_a_redundant_arm_works_round_a_joint_at_its_limit():
    pose, limit = shifted_poses("panda", [[0, 0.2, 0]])[0], {"upper": {"panda_joint1": 0.05}}
    run = drive("panda", 2.5, [0], lambda c, i, q: c.set_target(pose), drives=limit)
    assert 0.04 < run.q_d[:, 0].max() <= 0.05
    np.testing.assert_allclose(run.tool[-1], pose, atol=1e-3)


def test_a_twist_jogs_the_tool_until_it_stops_coming():
    twist = [0.1, 0, 0, 0, 0, 0.3]
    run = drive("ur5", 2, 0.02 * np.arange(50), lambda c, i, q: c.jog(twist))
    assert (shifts(run)[240] - shifts(run)[140]) / 0.4 == pytest.approx(twist[:3], abs=0.003)
    assert shifts(run)[-1] == pytest.approx([0.108, 0, 0], abs=0.001)  # 0.98 s, and the timeout
    turn = run.tool[-1, :3, :3] @ run.tool[0, :3, :3].T
    assert np.arctan2(turn[1, 0], turn[0, 0]) == pytest.approx(0.324, abs=0.003)
    assert run.goals[-1].outcome is lc.Outcome.SUCCEEDED


def test_without_a_compiler_streams_give_the_same_reference(monkeypatch):
    pose = shifted_poses("ur5", [[0, 0.002, 0]])[0]

    def send(controller, index, q):
        if index < 6:
            return controller.set_joint_target(HOME["ur5"] + 0.004 * index)
        return controller.set_target(pose) if index % 3 else controller.jog([0.1, 0, 0, 0, 0, 0])

    def reference():
        return drive(
            "ur5", 0.6, [*0.02 * np.arange(6), *0.3 + 0.02 * np.arange(6)], send, rate=100
        ).q_d

    on_tape = reference()
    monkeypatch.setattr("lagrange_control.trajectory.joint_generator.MOST_BODIES", 0)
    np.testing.assert_allclose(reference(), on_tape, atol=1e-9)


def test_jogging_through_a_wrist_singularity_keeps_the_limits():
    start = HOME["ur5"] * [1, 1, 1, 1, 0.05, 1]
    bench = Bench(start=start)
    for _ in range(100):
        bench.controller.jog([0, 0, 0, 0.4, 0.1, 0.4])
        bench.run(0.02)
    bench.run(2.0).assert_reference_is_smooth()
    assert abs(np.array(bench.velocities)).max() < 0.7 * np.pi
    assert bench.controller.mode == "engaged"
