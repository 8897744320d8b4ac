import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BPoly
from support.closed_loop import POSE, Bench, cruise, move

import lagrange_control as lc
from lagrange_control.motion.move import with_lead_in
from lagrange_control.trajectory.spline import Spline, hermite, smooth_velocities

NAMES = lc.load_robot("ur5").joint_names


@given(st.integers(0, 1000), st.integers(1, 3))
def test_interpolation_is_linear_cubic_or_quintic_as_scipy_has_it(seed, order):
    rng = np.random.default_rng(seed)
    times, states = np.cumsum(rng.uniform(0.1, 1, 5)), rng.normal(size=(order, 5, 1))
    spline = Spline(times, hermite(times, *states), states[0, -1])
    expected = BPoly.from_derivatives(times, states[..., 0].T)
    at = rng.uniform(times[0], times[-1], 9)
    for derivative in range(3):
        ours = spline.sample_many(at)[:, derivative, 0]
        np.testing.assert_allclose(ours, expected(at, derivative), atol=1e-8)
        assert spline.sample(at[0])[derivative, 0] == pytest.approx(ours[0])


@given(st.lists(st.sampled_from([0.0, 0.1, 1.0, -2.0]), min_size=2, max_size=8))
def test_bare_positions_are_never_overshot(points):
    times, q = np.arange(len(points)) ** 1.5, np.array(points)[:, None]
    spline = Spline(times, hermite(times, q, smooth_velocities(times, q)), q[-1])
    for index in range(len(points) - 1):
        between = spline.sample_many(np.linspace(*times[index : index + 2], 30))[:, 0]
        assert np.ptp(between) == pytest.approx(abs(points[index + 1] - points[index]), abs=1e-9)


@pytest.mark.parametrize(
    "trajectory",
    [
        lc.Trajectory([1.0], [POSE + 0.4]),
        lc.Trajectory([0.6, 1.2], [POSE + 0.2, POSE + 0.4]),
        lc.Trajectory([1.0], [POSE + 0.4], [0 * POSE]),
        move(POSE + 0.05, POSE + 0.4, 1.2),
        lc.Trajectory([0, 1.0], [POSE[::-1], POSE[::-1] + 0.4], joint_names=NAMES[::-1]),
    ],
    ids=["one point", "two points", "cubic", "blended start", "reversed names"],
)
def test_the_reference_reaches_the_goal_without_a_jump(trajectory):
    bench = Bench().run(0.1)
    goal = bench.controller.follow(trajectory)
    bench.run(1.6).assert_at_rest(POSE + 0.4)
    bench.assert_reference_is_smooth()
    assert goal.outcome is lc.Outcome.SUCCEEDED


def test_a_trajectory_starts_at_the_next_step_however_late_that_is():
    controller = Bench(state_timeout=1.0).run(0.1).controller
    controller.follow(move(POSE, POSE + 0.02, 1.0))
    controller.step(50.0, POSE)
    controller.step(50.5, POSE)
    np.testing.assert_allclose(controller.cycle.q_d, POSE + 0.01, atol=1e-9)


def test_a_moving_last_point_is_followed_by_braking():
    bench = Bench()
    bench.controller.follow(cruise(POSE, 0.5, 1.0))
    bench.run(2.0).assert_at_rest(POSE + 0.375 + 0.05, 0.05)
    bench.assert_reference_is_smooth()


def test_a_future_stamp_keeps_the_running_motion_until_then():
    bench = Bench()
    first = bench.controller.follow(cruise(POSE, 0.2, 5.0))
    bench.run(0.6).controller.follow(lc.Trajectory([1.0], [POSE]), start=1.2)
    assert first.outcome is lc.Outcome.PREEMPTED
    np.testing.assert_allclose(bench.run(0.6).controller.cycle.v_d, 0.2)
    bench.run(1.3).assert_at_rest(POSE)
    bench.assert_reference_is_smooth()


def test_a_past_stamp_joins_midway():
    bench = Bench().run(1.0)
    bench.controller.follow(move(POSE - 0.15, POSE + 0.15, 2.0), start=0.0)
    bench.run(1.1).assert_at_rest(POSE + 0.15)
    bench.assert_reference_is_smooth()


def test_a_stream_of_short_trajectories_is_followed_as_servo_sends_them():
    bench = Bench().run(0.1)
    for _ in range(100):
        stamp = bench.plant.time - 0.02
        t = stamp - 0.1 + np.arange(6)[:, None] * 0.02
        q, v = POSE + 0.2 * (1 - np.cos(2 * t)), 0.4 * np.sin(2 * t) * np.ones(6)
        bench.controller.follow(lc.Trajectory(t[:, 0] - t[0, 0], q, v), start=stamp)
        bench.run(0.02)
    np.testing.assert_allclose(bench.plant.position, q[2], atol=2e-3)
    bench.run(0.8).assert_at_rest(q[-1], 0.05)
    bench.assert_reference_is_smooth()


def test_cancelling_brakes_smoothly():
    bench = Bench()
    goal = bench.controller.follow(cruise(POSE, 0.8, 2.0))
    where = bench.run(1.0).plant.position
    bench.controller.cancel(goal)
    bench.run(1.0).assert_at_rest(where, 0.25)
    bench.assert_reference_is_smooth()
    assert goal.outcome is lc.Outcome.CANCELLED


def test_joints_that_are_left_out_hold_if_that_is_allowed():
    bench = Bench(allow_partial_joints_goal=True)
    bench.controller.follow(lc.Trajectory([1.0], [[0.5]], joint_names=[NAMES[2]]))
    bench.run(1.3).assert_at_rest([*POSE[:2], 0.5, *POSE[3:]])


def test_a_continuous_joint_starts_by_the_short_way_and_then_turns_as_told():
    bench = Bench("pendulum", [4 * np.pi + 0.1])
    bench.controller.follow(move([0.1], [4.1], 3.0))
    bench.run(3.3).assert_at_rest([4 * np.pi + 4.1])


def test_effort_is_fed_forward_linearly():
    bench = Bench("pendulum", [0.0], state_timeout=9, transition_time=0)
    bench.controller.follow(lc.Trajectory([0, 1], [0, 0], efforts=[0, 2]))
    assert [bench.controller.step(t, [0], [0])[0] for t in (0, 0.25, 2)] == [0, 0.5, 0]


@pytest.mark.parametrize(
    ("build", "start", "cause"),
    [
        (lambda: lc.Trajectory([], []), None, "at least one"),
        (lambda: lc.Trajectory([1, 1], [POSE, POSE]), None, "must increase"),
        (lambda: lc.Trajectory([-1], [POSE]), None, "count up from zero"),
        (lambda: lc.Trajectory([1, 2], [POSE, POSE[:5]]), None, "array of real numbers"),
        (lambda: lc.Trajectory([1], [POSE], [POSE[:5]]), None, "velocities have shape"),
        (lambda: lc.Trajectory([1], [POSE * np.nan]), None, "nan for joint 0 at 1 s"),
        (lambda: lc.Trajectory([1], [POSE], None, [POSE]), None, "needs velocities"),
        (lambda: lc.Trajectory([1], [POSE[:5]]), None, "has 5 joints"),
        (lambda: lc.Trajectory([1], [[0, 0]], joint_names=["a", "a"]), None, "'a' twice"),
        (lambda: lc.Trajectory([1], [[0]], joint_names=["elbow_jont"]), None, "'elbow_joint'"),
        (lambda: lc.Trajectory([1], [[0]], joint_names=[NAMES[0]]), None, "lacks shoulder_lift"),
        (lambda: move(POSE, POSE, 0.2), 0.0, "ended 0.296 s ago"),
        (lambda: move(POSE - 0.5, POSE, 2.0), None, "blend_distance"),
        (lambda: lc.Trajectory([0.01], [POSE + 0.5]), None, "blend_distance"),
        (lambda: lc.Trajectory([0.3], [POSE + 1]), None, "past its velocity limit"),
        (lambda: move(POSE, POSE + 3 * np.eye(6)[2], 9), None, "elbow_joint .* upper limit"),
        (lambda: move(POSE, POSE + 2 * np.eye(6)[0], 1), None, "pan_joint .* 0.500 s.* velocity"),
        (lambda: move(POSE, POSE + 0.1 * np.eye(6)[1], 0.08), None, "lift_joint .* effort limit"),
    ],
)
def test_a_bad_trajectory_is_refused_and_the_old_motion_goes_on(build, start, cause):
    bench = Bench(rate=250)
    goal = bench.controller.follow(move(POSE, POSE + 0.1, 0.8))
    bench.run(0.5)
    with pytest.raises(lc.TrajectoryError, match=cause):
        bench.controller.follow(build(), start=start, stream=False)
    bench.run(0.5)
    assert goal.outcome is lc.Outcome.SUCCEEDED


def test_a_plan_that_cruises_at_the_velocity_limit_passes():
    model = lc.Model(lc.load_robot("pendulum", velocity=1.0))
    t = np.arange(0, 2.31, 0.1)  # a trapezoid whose corners fall between the points
    ramp, end = 0.25, 2.3
    v = np.minimum(np.minimum(t, end - t) / ramp, 1.0)
    a = np.where(t < ramp, 1, np.where(t > end - ramp, -1, 0)) / ramp
    q = np.where(a > 0, v * t / 2, np.where(a < 0, end - ramp - v * (end - t) / 2, t - ramp / 2))
    controller = lc.Controller(model, rate=250)
    goal = controller.follow(lc.Trajectory(t, q, v, a))
    lc.simulate(lc.Plant(model), controller, 2.6)
    assert goal.outcome is lc.Outcome.SUCCEEDED


TIGHT = dict.fromkeys(NAMES, (1e-3, 0))
OFF = dict.fromkeys(NAMES, (-1, -1))


@pytest.mark.parametrize(
    ("settings", "tolerances", "outcome"),
    [
        ({}, {}, lc.Outcome.SUCCEEDED),
        ({"path_tolerance": 1e-3}, {}, lc.Outcome.LEFT_PATH),
        ({"path_tolerance": 1e-3}, {"path": dict.fromkeys(NAMES, (0, 0))}, lc.Outcome.LEFT_PATH),
        ({"path_tolerance": 1e-3}, {"path": OFF}, lc.Outcome.SUCCEEDED),
        ({}, {"path": TIGHT}, lc.Outcome.LEFT_PATH),
        ({"goal_time": 0}, {"goal": TIGHT}, None),  # it waits for ever
        ({}, {"goal": TIGHT, "time": 0.1}, lc.Outcome.MISSED_GOAL),
        ({"goal_tolerance": 1e-3, "goal_time": 0.1}, {}, lc.Outcome.MISSED_GOAL),
        ({"goal_tolerance": 1e-3, "goal_time": 0.1}, {"goal": OFF}, lc.Outcome.SUCCEEDED),
    ],
)
def test_tolerances_follow_joint_trajectory_controller(settings, tolerances, outcome):
    bench = Bench(plant={"mass_scale": 1.1}, integral_ratio=0, **settings)
    goal = bench.controller.follow(
        move(POSE, POSE + 0.2, 0.8), tolerances=lc.Tolerances(**tolerances)
    )
    bench.run(1.5).assert_at_rest()
    assert goal.outcome is outcome


def test_a_lead_in_is_slow_and_the_whole_motion_ends_at_rest():
    whole, lead = with_lead_in(Bench().model, cruise(POSE, 0.5, 1.0), POSE + 1)
    assert lead == pytest.approx(1.875 / 0.3)
    np.testing.assert_allclose(whole.positions[:2], [POSE + 1, POSE])
    assert not whole.velocities[-1].any()


def test_a_moving_start_gets_a_short_run_up_however_long_the_lead_in():
    v = np.eye(6)[0]
    moving = lc.Trajectory([0, 1], [POSE, POSE + v], [v, v])
    whole, _ = with_lead_in(Bench().model, moving, POSE + 2 * np.eye(6)[5])
    assert not whole.velocities[1].any()
    np.testing.assert_allclose(whole.positions[[1, -1]], [POSE - 0.22 * v, POSE + 1.22 * v])


def test_a_joint_at_its_limit_does_not_hurry_the_stop_of_the_others():
    robot = lc.load_robot("ur5", upper={NAMES[5]: POSE[5]})
    bench, speed = Bench(robot), np.array([1, 0, 0, 0, 0, 1e-3])
    bench.controller.step(0, POSE, speed)
    braking = bench.controller._loop.generator.target
    assert max(abs(braking.sample(t)[2]).max() for t in np.linspace(0, 1, 200)) < 10


def test_a_blend_that_would_pass_the_velocity_limit_is_refused():
    v = 2.6 * np.eye(6)[0]
    with pytest.raises(lc.TrajectoryError, match="velocity limit"):
        Bench().run(0.1).controller.follow(lc.Trajectory([0, 1.5], [POSE, POSE + 1.5 * v], [v, v]))


def test_a_plan_is_followed_exactly_once_it_is_joined():
    bench, plan = Bench().run(0.1), move(POSE + 0.1, POSE + 0.5, 1.0)
    bench.controller.follow(plan, start=0.1)
    references = np.array(bench.run(1.0).references[25:])
    expected = np.stack(plan.sample(np.arange(250) / 250), axis=1)
    np.testing.assert_allclose(references[100:], expected[100:], atol=1e-9)


@pytest.mark.parametrize("limit", [2.0, 10.0])
def test_blending_and_braking_keep_the_acceleration_the_jerk_and_the_direction(limit):
    bench, way = Bench(blend_acceleration=limit, blend_jerk=100), np.array([1, 0, 0, 0.5, 0, -0.2])
    bench.run(0.1).controller.follow(
        lc.Trajectory([0, 3], POSE + np.outer([0.1, 1.6], way), [0.5 * way] * 2)
    )
    bench.run(1.0).controller.cancel()
    q, _, a = np.array(bench.run(0.6).references).transpose(1, 0, 2)
    bench.assert_at_rest()
    assert 0.5 * limit < abs(a).max() < 1.001 * limit
    assert abs(np.diff(a, axis=0)).max() < 100.1 * bench.period
    np.testing.assert_allclose(q - POSE, np.outer(q[:, 0] - POSE[0], way), atol=1e-4)


def test_feed_forward_effort_starts_and_ends_without_a_step():
    bench = Bench("pendulum", [0.0]).run(0.1)
    bench.controller.follow(lc.Trajectory([0, 9], [0, 0], efforts=[2, 2]))
    bench.run(1.0).controller.cancel()
    assert bench.run(1.0).largest_torque_step() < 0.1


def test_a_stream_of_bare_positions_is_followed_with_a_lag():
    bench = Bench().run(0.1)
    for step in range(200):
        target = POSE + 0.25 * (1 - np.cos(np.pi * step / 100))
        bench.controller.follow(lc.Trajectory([0.01], [target]))
        bench.run(0.012)
    bench.run(1.0).assert_at_rest(target)


@pytest.mark.parametrize("ending", ["cancel", "stop", "standby"])
def test_a_goal_from_before_the_first_step_gets_an_outcome(ending):
    controller = Bench().controller
    first, second = (controller.follow(lc.Trajectory([1], [POSE + 0.1])) for _ in range(2))
    getattr(controller, ending)()
    assert first.outcome is lc.Outcome.PREEMPTED
    assert second.outcome in (lc.Outcome.CANCELLED, lc.Outcome.PREEMPTED)
