"""The reference generator on its own, against formulas worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lagrange_control as lc
from lagrange_control.trajectory.joint_generator import JointGenerator
from lagrange_control.trajectory.reference_limits import blend_curve, stop_curve
from lagrange_control.trajectory.targets import TargetFilter

V, A, J, DT = 2.0, 10.0, 200.0, 0.001


def run(state, target, seconds=4.0):
    joint, states, one = JointGenerator(1), [state], np.ones(1)
    joint.restart(np.outer(state, one), -9 * one, 9 * one, one)
    joint.set_limits(V * one, A * one, J * one, V * one, 1 / DT)
    while states[-1] != (target, 0, 0) and len(states) < seconds / DT:
        joint.go_to(target, DT)
        states.append(tuple(joint.state[:, 0].tolist()))
    return np.array(states).T


@pytest.mark.parametrize(
    ("distance", "duration"),
    [
        (0.02, (32 * 0.02 / J) ** (1 / 3)),  # jerk alone
        (0.3, A / J + np.sqrt((A / J) ** 2 + 4 * 0.3 / A)),  # and acceleration
        (3.0, 3.0 / V + V / A + A / J),  # and speed
    ],
)
def test_a_step_takes_the_least_time_and_does_not_overshoot(distance, duration):
    q, _, _ = run((0.0, 0.0, 0.0), distance)
    assert (len(q) - 1) * DT == pytest.approx(duration, abs=1.01 * DT)
    assert q.max() <= distance + 1e-9


def test_a_target_that_is_too_near_is_passed_by_the_stopping_distance():
    q, _, _ = run((0.0, V, 0.0), 0.0)
    assert q.max() == pytest.approx(V**2 / (2 * A) + V * A / (2 * J) - A**3 / (24 * J**2), abs=1e-5)


@given(st.floats(-1.7, 1.7), st.floats(-A, A), st.floats(-3, 3))
def test_from_any_state_it_arrives_within_its_limits(v0, a0, target):
    target = round(target, 150)  # traced code stores less than 1e-200 as zero
    q, v, a = run((0.0, v0, a0), target)
    assert (q[-1], v[-1], a[-1]) == (target, 0, 0)
    assert abs(v).max() <= V + 1e-9 and abs(a).max() <= A + 1e-9
    assert abs(np.diff(a)).max(initial=0) <= J * DT + 1e-3
    assert abs(np.diff(q) - DT * (v[1:] + v[:-1]) / 2).max(initial=0) < 2e-7


@pytest.fixture(scope="module")
def limits():
    return lc.Controller(lc.Model(lc.load_robot("ur5")))._loop.config.planner.limits


def assert_comes_to_rest_smoothly(curve, start):
    """The pieces meet each other, the start and the final rest."""
    before, after = (curve.sample_many(curve.knots + shift) for shift in (-1e-12, 0))
    np.testing.assert_allclose(before, after, atol=1e-5)
    np.testing.assert_allclose(after[0, :2], start[:2], atol=1e-8)
    assert curve.end_time < 5
    return curve.sample_many(np.linspace(0, curve.end_time, 200)).transpose(1, 0, 2)


def random_state(rng, sizes):
    return rng.uniform(-1, 1, (3, 6)) * rng.choice([0, 1e-12, 1e-5, 1, 1], (3, 6)) * sizes


@given(st.integers(0, 10**6))
def test_a_stop_from_any_state_is_smooth_and_ends_within_the_position_limits(limits, seed):
    state = random_state(np.random.default_rng(seed), [[3.14], [3], [20]])
    curve = stop_curve(state, limits)
    _, v, a = assert_comes_to_rest_smoothly(curve, state)
    assert abs(curve.end[2]) <= np.pi + 1e-6
    if abs(state[0, 2]) < 2:  # no limit hurries the elbow
        assert abs(a).max() < A + 1e-6 and abs(v).max() < 3.25


@given(st.integers(0, 10**6))
def test_a_blend_from_any_gap_is_smooth_and_within_its_limits(limits, seed):
    rng = np.random.default_rng(seed)
    state, gap = random_state(rng, 2), random_state(rng, [[0.2], [1], [10]])
    _, _, a = assert_comes_to_rest_smoothly(blend_curve(gap, state, limits), gap)
    assert abs(a).max() < A + 1e-6


@pytest.mark.parametrize(
    "arrivals",
    [
        lambda t: (t, t),
        lambda t: (t + np.random.default_rng(0).uniform(0, 0.004, len(t)), t),
        lambda t: (np.ceil(t / 0.05 - 1e-9) * 0.05, t),
        lambda t: (t, np.floor(t / 0.03 + 1e-9) * 0.03),
    ],
    ids=["even", "jitter", "bursts", "repeats"],
)
def test_the_velocity_of_a_ramp_is_found(arrivals):
    targets = TargetFilter(1)
    targets.restart(np.ones(1), np.full(1, A))
    for arrived, sampled in zip(*arrivals(0.01 * np.arange(151)), strict=True):
        targets.add(arrived, np.array([0.5 * sampled]), None)
    assert targets.sample(arrived) and targets.motion[1, 0] == pytest.approx(0.5, abs=0.03)
    assert not targets.sample(arrived + 0.2)
