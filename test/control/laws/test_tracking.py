"""Passivity, robust and PID against MuJoCo, one cycle late, at default gains."""

import numpy as np
import pytest
from support.closed_loop import POSE, Bench
from support.late_arm import POSES, LateArm, model_of, rms, waves

import lagrange_control as lc


def tracked(arm, duration, **options):
    model, pose = arm
    bench = LateArm(model, pose, **options)
    bench.controller.follow(waves(pose, duration + 1))
    return bench.run(duration)


def test_passivity_tracks_within_a_third_of_a_milliradian(arm):
    assert rms(tracked(arm, 3.0, law="passivity").errors) < 0.3e-3


@pytest.mark.parametrize("name", ["ur5_with_rotors", "panda"])
def test_robust_stays_within_3_mrad_with_an_unknown_2_kg(name):
    pose = np.array(POSES.get(name, [0, -0.4, 0, -2.1, 0, 1.6, 0.5]))
    bench = tracked((model_of(name), pose), 3.0, law="robust", payload=2.0)
    assert abs(bench.errors).max() < 3e-3  # even as it first catches the weight
    assert rms(np.diff(bench.commands[500:], 2, axis=0)) < 0.01


@pytest.mark.parametrize("name", ["ur5", "seven_axis"])
def test_an_unknown_2_kg_on_a_light_wrist_does_not_pause_the_integral(name):
    """The wrist is far heavier than its model, as with a rotor, but it does not oscillate."""
    pose = np.array(POSES.get(name, POSES["ur5_with_rotors"]))
    bench = tracked((model_of(name), pose), 3.0, law="robust", payload=2.0)
    assert bench.controller.mode == "engaged", bench.controller.cause
    assert abs(bench.errors[500:]).max() < 1e-3  # 13 mrad with the pause


def test_pid_is_a_fair_baseline(arm):
    assert rms(tracked(arm, 2.0, law="pid").errors) < 10e-3


def test_pid_uses_the_gains_given_and_no_model_after_its_start():
    model = model_of("pendulum")
    controller = lc.Controller(model, law="pid", pid_p=10, pid_d=2, pid_i=0)
    first = controller.step(0.0, [0.5], [0.0])
    assert first == pytest.approx(model.gravity([0.5]))
    assert controller.step(0.001, [0.55], [0.3]) == pytest.approx(first - 10 * 0.05 - 2 * 0.3)


def test_robust_adds_no_more_than_its_stated_bound():
    model, bound = model_of("ur5"), {"robust_relative_error": 0, "robust_torque_error": 0.01}
    robust = lc.Controller(model, law="robust", max_blocking_torque=0, **bound)
    plain = lc.Controller(model, law="passivity", max_blocking_torque=0)  # the arm does not yield
    for step in range(300):
        q = POSE + (0.01 + 1e-9 * (step % 2)) * (step > 0)  # a reading that repeats is stuck
        added = robust.step(step / 1000, q, 0 * q) - plain.step(step / 1000, q, 0 * q)
    np.testing.assert_allclose(added, -0.01)


@pytest.mark.parametrize("frequencies", [None, [9, 30, 12, 25, 6, 20, 15]])
def test_passivitys_lyapunov_function_never_grows(arm, frequencies):
    model, pose = arm
    omega = frequencies and frequencies[: len(pose)]
    bench = Bench(model.robot, pose, rate=2000.0, law="passivity", natural_frequency=omega)
    bench.controller.follow(waves(pose, 2.0))
    bench.run(0.3).plant.place(bench.plant.position, bench.plant.velocity - 0.2)
    bench.run(bench.period)  # a blow is believed once the position shows it
    omega, values = np.sqrt(bench.controller.gains[0]), []
    for _ in range(150):
        cycle = bench.run(bench.period).controller.cycle
        s = cycle.e_dot + omega * cycle.e
        values.append(s @ bench.model.mass_matrix(cycle.q) @ s / 2)
    assert (np.diff(values) < 0).all()
    assert values[-1] < values[0] / 2


def test_passivity_is_the_textbook_law():
    model, random = model_of("ur5"), np.random.default_rng(1)
    controller = lc.Controller(model, law="passivity", natural_frequency=4)
    controller.step(0.0, POSE, 0 * POSE)
    q, v = POSE + random.uniform(-0.05, 0.05, 6), random.uniform(-1, 1, 6)
    v_r, a_r, M = 4 * (POSE - q), -4 * v, model.mass_matrix(q)
    expected = M @ a_r + model.coriolis_matrix(q, v) @ v_r + model.gravity(q) + 4 * M @ (v_r - v)
    np.testing.assert_allclose(controller.step(0.001, q, v), expected, atol=1e-9)
