"""Streams in joint space, judged by what the arm does."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import streams
from support.closed_loop import POSE, Bench, cruise, move
from support.streams import HOME, drive, lag_and_error

import lagrange_control as lc

UR5, PAN = HOME["ur5"], np.eye(6)[0]
FRANKA = {"profile": "franka", "rate": 1000}


@pytest.mark.filterwarnings("ignore:A target of")
@settings(max_examples=12, deadline=None)
@example(229, ("panda", 900.0))  # it brakes hard at a limit, where less jerk is allowed
@given(st.integers(0, 10**6), st.sampled_from([("ur5", None), ("panda", 900.0)]))
def test_arbitrary_targets_never_take_the_reference_past_a_limit(seed, arm):
    run = streams.arbitrary_stream(arm[0], seed, rate=125, torque_rate_limit=arm[1])
    assert max(streams.shares_of_limits(run, arm[1] or np.inf).values()) < 1 + 1e-9
    overshoot, stopping_distance = streams.overshoot_and_stopping_distance(run)
    assert (overshoot <= stopping_distance + 1e-9).all()
    np.testing.assert_allclose(run.q[-1], run.targets[-1], atol=1e-9)


@pytest.mark.parametrize(("name", "options"), [("ur5", {}), ("panda", FRANKA)])
def test_a_swing_of_bare_positions_lags_by_under_30_ms(name, options):
    sent, path = 0.01 * np.arange(160), streams.sine(name)
    run = drive(name, 1.6, sent, lambda c, i, q: c.set_joint_target(path(sent[i])), **options)
    lag, error = lag_and_error(run.t, run.q, path)
    assert 0 < lag < 0.03 and error < 0.003
    if options:  # short of the limit, so the limiter has cut nothing
        assert abs(np.diff(run.command, axis=0)).max() * 1000 < 0.9 * 900


def test_noise_on_a_leader_does_not_shake_the_follower():
    sent, noise = 0.004 * np.arange(300), np.random.default_rng(0).normal(0, 3e-4, (300, 6))
    run = drive(
        "ur5", 1.2, sent, lambda c, i, q: c.set_joint_target(UR5 + 0.2 * sent[i] + noise[i])
    )
    assert run.a_d[run.t > 0.5].std() < 0.5  # differences of the targets would give 46


@pytest.mark.parametrize("noise", [0.0, 3e-4])
@pytest.mark.parametrize("at", [0, 15], ids=["first", "later"])
@pytest.mark.parametrize("call", ["set_joint_target", "follow"])
def test_a_distant_target_is_approached_at_move_speed_and_not_overshot(call, at, noise):
    targets = UR5 + np.outer(np.arange(60) >= at, 0.5 * PAN)
    targets += np.random.default_rng(0).normal(0, noise, targets.shape)

    def send(controller, index, q):
        if call == "follow":
            return controller.follow(lc.Trajectory([0.04], [targets[index]]), stream=True)
        return controller.set_joint_target(targets[index])

    run = drive("ur5", 1.2, 0.02 * np.arange(60), send, rate=125)
    assert run.v_d[:, 0].max() == pytest.approx(0.25 * np.pi, abs=1e-3)
    assert run.q_d[:, 0].max() == pytest.approx(0.5, abs=1e-9 + 20 * noise)


def test_a_follower_gets_its_full_speed_once_it_has_caught_its_leader():
    def leader(t):
        return UR5 + np.multiply.outer(0.3 + 0.4 * (1 - np.cos(4 * t)), PAN)

    sent, said = 0.016 * np.arange(180), set()

    def send(controller, index, q):
        said.update(controller.notices)
        controller.set_joint_target(leader(sent[index]))

    run = drive("ur5", 2.8, sent, send, rate=125)
    assert run.v_d[run.t < 0.9, 0].max() < 0.79 and run.v_d[:, 0].max() > 1.55
    assert abs(run.q - leader(run.t))[run.t > 2].max() < 0.07 and not run.controller.notices
    assert "far from shoulder_pan_joint" in " ".join(said)


def test_a_swing_that_is_too_hard_keeps_its_size_and_says_so():
    sent, path = 0.032 * np.arange(95), streams.sine("ur5", 0.3 * PAN, 1.0)
    ramped = UR5 + (path(sent) - UR5) * np.minimum(sent, 1)[:, None]
    run = drive("ur5", 3, sent, lambda c, i, q: c.set_joint_target(ramped[i]), rate=125)
    assert np.ptp(run.q[run.t > 1.8, 0]) == pytest.approx(0.6, abs=0.02)
    assert lag_and_error(run.t, run.q, path, settle=1.8)[0] < 0.2
    assert "too fast for shoulder_pan_joint" in run.controller.cause


def test_a_target_past_a_limit_is_clamped_and_a_malformed_one_refused():
    bench = Bench(move_speed=1.0, avoid_collisions=False).run(0.1)
    with pytest.warns(lc.LagrangeWarning, match="elbow_joint is outside"):
        goal = bench.controller.set_joint_target(POSE + 1e300 * np.eye(6)[2])
    for bad in (POSE[:5], POSE * np.nan, "up"):
        with pytest.raises(lc.InputError):
            bench.controller.set_joint_target(bad)
    bench.run(1.5)
    assert goal.outcome is lc.Outcome.SUCCEEDED
    assert bench.plant.position[2] == pytest.approx(np.pi, abs=1e-3)


def test_a_stream_may_be_cancelled_stopped_or_replaced_by_a_plan():
    bench = Bench()
    first = bench.controller.set_joint_target(POSE + 3 * PAN)
    where = bench.run(0.15).plant.position
    bench.controller.cancel()
    bench.run(0.5).assert_at_rest(where, 0.2)
    second = bench.controller.set_joint_target(POSE + 3 * PAN)
    plan = bench.run(0.1).controller.follow(lc.Trajectory([1.5], [POSE]), stream=False)
    bench.run(1.7).assert_at_rest(POSE)
    bench.assert_reference_is_smooth()
    assert [goal.outcome.value for goal in (first, second, plan)] == [
        "cancelled",
        "preempted",
        "succeeded",
    ]
    bench.controller.set_joint_target(POSE + 3 * PAN)
    bench.run(0.1).controller.stop()
    where = bench.run(0.6).plant.position
    bench.controller.engage()
    bench.run(0.3).assert_at_rest(where, 0.01)


def test_chunks_that_disagree_stay_within_their_span():
    sent, ahead = 0.04 * np.arange(40), 0.04 * np.arange(1, 17)
    doubt = np.random.default_rng(1).uniform(-0.02, 0.02, (40, 1, 6))
    chunks = UR5 + 0.17 * (1 - np.cos(3 * np.add.outer(sent, ahead)))[..., None] + doubt
    run = drive(
        "ur5", 2.6, sent, lambda c, i, q: c.follow(lc.Trajectory(ahead, chunks[i]), stream=True)
    )
    assert (run.q - chunks.max(axis=(0, 1))).max() < 0.005
    assert abs(run.q[:400] - UR5 - 0.17 * (1 - np.cos(3 * run.t[:400, None]))).max() < 0.04
    np.testing.assert_allclose(run.q[-1], chunks[-1, -1], atol=1e-3)


@pytest.mark.parametrize("with_velocities", [False, True])
def test_windows_as_moveit_servo_sends_them(with_velocities):
    sent = 0.01 * np.arange(120) + np.random.default_rng(3).uniform(0, 0.001, 120)

    def path(t):
        return UR5 + 0.3 * (1 - np.cos(2 * np.maximum(t - 0.1, 0)))[..., None]

    due, points = sent + 0.1, path(0.01 * np.arange(120) + 0.1)
    velocities = np.gradient(points, due, axis=0)

    def send(controller, index, q):
        rows = slice(max(index - 18, 0), index + 3)
        given = velocities[rows] if with_velocities else None
        start = due[rows.start]
        controller.follow(lc.Trajectory(due[rows] - start, points[rows], given), start=start)

    run = drive("ur5", 1.2, sent[3:], send)
    lag, error = lag_and_error(run.t, run.q, path)
    assert abs(lag) < 0.01 and error < 0.001


def test_a_joystick_that_adds_to_the_measured_position_gets_its_speed():
    sent = 0.01 * np.arange(150)
    step = lambda c, i, q: c.follow(lc.Trajectory([0.01], [q + 0.003 * PAN]))  # noqa: E731
    run = drive("ur5", 1.5, sent, step, rate=500)
    assert 2 * (run.q[-1, 0] - run.q[-251, 0]) == pytest.approx(0.3, abs=0.06)


def test_a_stream_that_starts_too_far_away_is_refused_twice_and_then_followed():
    bench, refusals = Bench().run(0.1), 0
    for _ in range(40):
        try:
            bench.controller.follow(lc.Trajectory([0.02], [POSE + 0.25 * PAN]))
        except lc.TrajectoryError:
            refusals += 1
        bench.run(0.02)
    assert refusals == 2
    bench.assert_at_rest(POSE + 0.25 * PAN)
    assert max(q[0] for q, _, _ in bench.references) <= POSE[0] + 0.25 + 1e-9


def test_a_replacement_is_exact_if_it_can_be_and_else_limited():
    bench = Bench()
    bench.controller.follow(cruise(POSE, 1.25 * PAN, 2.0))
    assert (
        not bench.run(0.6).controller.follow(lc.Trajectory([1.0], [POSE + 1.5 * PAN])).is_streamed
    )
    target = bench.run(0.4).plant.position + 0.15 * PAN
    goal = bench.controller.follow(lc.Trajectory([2.0], [target]))
    bench.run(2.3).assert_at_rest(target)
    assert goal.is_streamed and goal.outcome is lc.Outcome.SUCCEEDED
    assert max(q[0] for q, _, _ in bench.references) < target[0] + 0.005


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_limited_trajectory_with_a_later_stamp_starts_where_the_arm_then_is(is_streamed):
    first = lc.Trajectory([0.5], [UR5 + 0.3 * PAN])
    second = lc.Trajectory([0.5, 0.51], [UR5 + 0.3 * PAN, UR5 + 0.4 * PAN])
    calls = (first, None, is_streamed), (second, 0.6, None)

    def send(controller, index, q):
        trajectory, start, stream = calls[index]
        return controller.follow(trajectory, start=start, stream=stream)

    run = drive("ur5", 1.5, [0, 0.05], send)
    assert run.goals[-1].is_streamed
    assert run.q[run.t > 0.6, 0].min() > 0.295
    assert run.q[-1, 0] == pytest.approx(0.4, abs=0.002)


@pytest.mark.parametrize(
    ("kind", "stream", "law"),
    [
        ("joints", False, "computed_torque"),
        ("pose", False, "cartesian_impedance"),
        ("pose", True, "computed_torque"),
        ("twist", True, "cartesian_impedance"),
    ],
)
def test_a_stream_runs_on_until_the_stamp_of_the_trajectory_that_replaces_it(kind, stream, law):
    pose = streams.shifted_poses("ur5", [[0, 0.3, 0]])[0]
    first = {
        "joints": lambda c: c.set_joint_target(UR5 + 0.6 * PAN),
        "pose": lambda c: c.set_target(pose),
        "twist": lambda c: c.jog([0, 0.2, 0, 0, 0, 0]),
    }[kind]
    alone = drive("ur5", 0.7, [0], lambda c, i, q: first(c), law=law)
    there = alone.q[150]  # at 0.6 s
    hold = lc.Trajectory([0.8], [there + 0.05 * PAN])

    def send(controller, index, q):
        return controller.follow(hold, start=0.6, stream=stream) if index else first(controller)

    run = drive("ur5", 2.0, [0, 0.05], send, law=law)
    np.testing.assert_allclose(run.q_d[:149], alone.q_d[:149], atol=1e-9)
    assert run.q[150:, 0].min() > there[0] - 0.002  # it does not go back to where it was
    assert abs(run.a_d).max() < 10.1 and run.goals[1].outcome is lc.Outcome.SUCCEEDED


def test_a_stamped_plan_is_given_up_if_a_stream_has_not_brought_the_arm_to_its_start():
    bench, far = Bench().run(0.02), POSE + PAN
    bench.controller.follow(lc.Trajectory([0, 0.05], [POSE, far]), stream=True)
    goal = bench.controller.follow(move(far, far + 0.1, 1.0), start=0.15, stream=False)
    bench.run(1.0).assert_at_rest(POSE, 0.3)
    bench.assert_reference_is_smooth()
    assert goal.outcome is lc.Outcome.MISSED_GOAL and "blend_distance" in goal.message


@pytest.mark.parametrize(
    "attempt",
    [
        lambda i: lc.Trajectory([0.2], [POSE + PAN]),
        lambda i: lc.Trajectory([0.1, 0.2 + 0.01 * i], [POSE + 0.5 * PAN, POSE + PAN]),
        lambda i: move(POSE, POSE + (2 - 0.1 * i) * PAN, 0.5),
    ],
    ids=["the same", "slower", "other goals"],
)
def test_a_refused_plan_is_refused_however_often_it_is_retried(attempt):
    bench = Bench().run(0.02)
    for index in range(6):
        with pytest.raises(lc.TrajectoryError, match="past its"):
            bench.run(0.02).controller.follow(attempt(index))


def test_the_effort_of_a_streamed_trajectory_leaves_less_torque_to_accelerate_with():
    bench, effort = Bench().run(0.02), 120 * PAN
    motion = lc.Trajectory([0, 0.01, 1], POSE + np.outer([0, 1, 1], PAN), efforts=[effort] * 3)
    bench.controller.follow(motion, stream=True)
    for _ in range(50):  # an arm that leans on something, and follows its reference
        cycle = bench.controller.cycle
        bench.controller.step(cycle.t + 0.004, cycle.q_d + 0.004 * cycle.v_d, cycle.v_d)
        torque = bench.model.inverse_dynamics(*bench.controller.cycle[4:7])[0] + 120
        assert torque < 0.86 * 150
    assert torque > 123


def test_a_slider_that_repeats_its_destination_does_not_overshoot_it():
    motion = lc.Trajectory([0.6], [UR5 + PAN])
    run = drive("ur5", 1.2, [0, 0.05, 0.1], lambda c, i, q: c.follow(motion))
    assert run.goals[-1].is_streamed
    assert run.q[:, 0].max() < 1.005 and run.q[-1, 0] > 0.995


def test_a_replacement_with_an_effort_past_the_limit_is_refused():
    bench = Bench().run(0.02)
    goal = bench.controller.follow(lc.Trajectory([1.0], [POSE + 0.1 * PAN]))
    with pytest.raises(lc.TrajectoryError, match="effort limit"):
        bench.run(0.02).controller.follow(lc.Trajectory([1.0], [POSE], efforts=[1000 * PAN]))
    assert goal.outcome is None


@pytest.mark.parametrize("stream", [False, True])
def test_the_first_trajectory_after_a_stop_is_a_plan(stream):
    bench = Bench().run(0.02)
    bench.controller.follow(lc.Trajectory([3.0], [POSE + PAN]), stream=stream)
    bench.run(0.02).controller.stop()
    bench.run(0.4).controller.engage()
    with pytest.raises(lc.TrajectoryError):
        bench.controller.follow(lc.Trajectory([0.05], [POSE + 2 * PAN]))


def test_a_plan_is_refused_for_its_torque_rate():
    bench = Bench(torque_rate_limit=100).run(0.1)
    with pytest.raises(lc.TrajectoryError, match="past its torque rate limit of 100 N·m/s"):
        bench.controller.follow(move(POSE, POSE + 0.4 * PAN, 0.6))
    bench.controller.follow(move(POSE, POSE + 0.4 * PAN, 1.4))
    bench.run(1.6).assert_at_rest(POSE + 0.4 * PAN)


@pytest.mark.parametrize(("rate", "with_velocities"), [(50, False), (1000, True)])
def test_a_noisy_recording_is_smoothed_and_replayed(rate, with_velocities):
    noise, t, step = np.random.default_rng(4), np.arange(0, 2, 1 / rate), 2 * np.pi / 2**14

    def path(t):
        return UR5 + 0.3 * np.sin(np.pi * t / 2)[:, None] ** 4

    q = np.round((path(t) + noise.normal(0, 1e-4, (len(t), 6))) / step) * step
    v = np.gradient(path(t), t, axis=0) + noise.normal(0, 0.02, q.shape)
    log = lc.Log(lc.load_robot("ur5").joint_names, t, q, v if with_velocities else None)
    with pytest.warns(lc.LagrangeWarning, match="smoothed above .* Hz"):
        motion = lc.Trajectory.from_log(log)
    assert motion.smoothing == pytest.approx(abs(motion.sample(t)[0] - q).max(), rel=0.05)
    run = drive("ur5", 2, [0], lambda c, i, q: c.follow(motion, start=0.0))
    assert abs(run.q - path(run.t)).max() < 0.002
    np.testing.assert_array_equal(lc.Trajectory.from_log(log, smooth=False).positions, q)


@pytest.mark.parametrize("rate", [20, 1000])
def test_a_plan_in_a_file_is_not_smoothed(rate):
    t = np.arange(0, 2, 1 / rate)
    bang_bang = np.where(t < 1, t**2, 2 - (2 - t) ** 2)
    for q in (np.column_stack([bang_bang, 0.3 * np.sin(6 * t)]), np.column_stack([t, 0 * t])):
        np.testing.assert_array_equal(lc.Trajectory.from_log(lc.Log(("a", "b"), t, q)).positions, q)


def test_a_slow_replacement_that_turns_the_arm_round_does_not_rush_back():
    motions = [lc.Trajectory([1.6], [UR5 + PAN]), lc.Trajectory([1.5], [UR5])]
    run = drive("ur5", 2.7, [0, 0.7], lambda c, i, q: c.follow(motions[i]))
    way_back = run.q[:, 0].max() - UR5[0]
    # A cubic from rest to rest peaks at 1.5 times its mean speed.
    assert -run.v_d[:, 0].min() < 1.1 * 1.5 * way_back / 1.5
    assert run.goals[-1].outcome is lc.Outcome.SUCCEEDED
