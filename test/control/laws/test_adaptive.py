import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.closed_loop import POSE, Bench
from support.late_arm import POSES, LateArm, arm_and_pose, model_of, rms, waves

import lagrange_control as lc
from lagrange_control.control.arm import point_mass
from lagrange_control.description.inertial import to_matrix
from lagrange_control.kernel.laws.adaptive import Adaptive
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

PLANAR = np.array([0.3, 0.5])


def law_of(controller):
    return controller._loop.config.law


@pytest.mark.parametrize(
    ("name", "adapt_armature"), [("ur5_with_rotors", True), ("seven_axis", False)]
)
def test_an_unknown_2_kg_is_tracked_within_1_mrad_and_found_within_5_percent(name, adapt_armature):
    model, pose = arm_and_pose(name)
    bench = LateArm(model, pose, law="adaptive", payload=2.0, adapt_armature=adapt_armature)
    bench.controller.follow(waves(pose, 11.0))
    assert rms(bench.run(8.0).run(2.0).errors) < 1e-3
    assert bench.controller.mode == "engaged", bench.controller.cause  # or the error is zero
    assert bench.controller.estimates["payload/mass"] == pytest.approx(2.0, rel=0.05)


def test_an_unknown_2_kg_does_not_stop_an_arm_that_has_no_rotors():
    pose = np.array(POSES["ur5_with_rotors"])
    bench = LateArm(model_of("ur5"), pose, law="adaptive", payload=2.0)
    bench.controller.follow(waves(pose, 2.0))
    assert bench.run(1.0).controller.mode == "engaged", bench.controller.cause


@pytest.mark.parametrize("adapt", ["payload", "links"])
def test_the_lyapunov_function_never_grows(arm, adapt):
    center = np.array([0.02, -0.01, 0.05])
    plant = {"hidden_payload_mass": 1.0, "hidden_payload_center": center, "hidden_damping": 0.1}
    model, start = arm
    settings = {"adapt": adapt, "loop_delay": 0}
    bench = Bench(model.robot, start, rate=4000.0, plant=plant, law="adaptive", **settings)
    bench.controller.follow(waves(start, 1.0))
    law, real, values = law_of(bench.controller), bench.plant.model, []
    parts = [point_mass(1.0, center).parameters()]
    if adapt == "links":
        parts = real.inertial_parameters().reshape(-1, 10)
    truth = np.array([to_matrix(part) for part in parts])
    for _ in range(150):
        cycle = bench.run(0.002).controller.cycle
        s = cycle.e_dot + law.slope * cycle.e
        friction = (law.friction.extra - [[0.0], [0.1]]) ** 2 / law.friction.gain
        # Viscous friction acts on v_d in the law, and on v in the arm: hence the last term.
        energy = s @ real.mass_matrix(cycle.q) @ s + friction.sum() + 0.1 * law.slope @ cycle.e**2
        wrong = np.sum((truth / law.inertia._unit - law.inertia.x) ** 2) / law.inertia._step
        values.append((energy + wrong) / 2)
    fall = values[0] - values[-1]
    assert fall > 0.01 * values[0]
    assert np.diff(values).max() < 1e-4 * fall  # what sampling leaves


def test_the_adapted_torque_is_passivity_on_the_adapted_robot():
    model, random = model_of("ur5"), np.random.default_rng(2)
    q, v = POSE + random.uniform(-0.05, 0.05, 6), random.uniform(-1, 1, 6)
    controller = lc.Controller(model, law="adaptive", natural_frequency=4, adaptation_gain=1e-9)
    controller.step(0.0, POSE, 0 * POSE)
    payload, estimate = point_mass(1.5, [0.03, 0.05, 0.1]), law_of(controller).inertia
    estimate.x[...] = to_matrix(payload.parameters()) / estimate._unit
    real, v_r = lc.Model(model.robot.with_payload(payload)), 4 * (POSE - q)
    expected = real.mass_matrix(q) @ (-4 * v) + real.coriolis_matrix(q, v) @ v_r + real.gravity(q)
    expected += 4 * model.mass_matrix(q) @ (v_r - v)
    np.testing.assert_allclose(controller.step(0.001, q, v), expected, atol=1e-8)


def test_friction_is_found():
    plant = {"hidden_friction": [1.0, 0.3], "hidden_damping": [0.8, 0.2]}
    bench = Bench("two_link", PLANAR, plant=plant, law="adaptive")
    bench.controller.follow(waves(PLANAR, 15.0, 0.6))
    estimates = bench.run(14.0).controller.estimates
    found = [
        estimates[f"{j}/{x}"] for x in ("friction", "damping") for j in bench.model.joint_names
    ]
    np.testing.assert_allclose(found, [1.0, 0.3, 0.8, 0.2], rtol=0.25)


@given(st.integers(0, 10**6), st.sampled_from(["payload", "links"]), st.floats(-2, 4))
def test_estimates_stay_possible_and_bounded_whatever_the_errors(seed, adapt, exponent):
    model, random = model_of("two_link"), np.random.default_rng(seed)
    settings = ControlSettings().updated({"adapt": adapt, "max_adapted_mass": 3.0})
    law = Adaptive(Tuning(Envelope(model), settings, 1000.0))
    most = law.inertia.moments[:, 3, 3] + 3.0
    for _ in range(20):
        q, v, v_d, a_d, e = random.normal(size=(5, 2))
        cycle = lc.Cycle(0.0, 0.001, q, v, q + e, v_d, a_d, 10**exponent * e, v_d - v)
        law.torque(cycle)
        law.learn(cycle, np.False_)
        assert np.linalg.eigvalsh(law.inertia.moments).min() > -1e-12
        assert (law.inertia.moments[:, 3, 3] <= most + 1e-9).all()
        friction = np.array(list(law.friction.named().values()))
        assert ((friction >= 0) & (friction <= 15.0)).all()


def test_estimates_freeze_in_saturation():
    plant = {"hidden_payload_mass": 1.0}
    bench = Bench("two_link", PLANAR, plant=plant, law="adaptive", feedback_limit=0.5)
    before = bench.run(0.04).controller.estimates
    assert bench.run(0.1).controller.estimates == before
    assert abs(bench.controller.cycle.e).max() > 0.01


def test_noise_does_not_pump_up_the_inertia():
    plant = {"velocity_noise": 0.02, "delay": 0.01}
    bench = Bench("two_link", PLANAR, rate=100.0, plant=plant, law="adaptive", adapt="links")
    before = law_of(bench.controller).inertia.moments
    after = law_of(bench.run(40.0).controller).inertia.moments
    assert after[:, :3, :3].trace(0, 1, 2) == pytest.approx(before[:, :3, :3].trace(0, 1, 2), 0.2)


def test_what_was_learnt_outlasts_new_gains_and_a_stop():
    bench = Bench("two_link", PLANAR, plant={"hidden_payload_mass": 0.5}, law="adaptive")
    learnt = bench.run(1.0).controller.estimates
    assert learnt["payload/mass"] > 0.2
    bench.controller.configure(natural_frequency=15)
    bench.controller.stop()
    bench.run(0.2).controller.engage()
    assert bench.run(bench.period).controller.estimates == pytest.approx(learnt, abs=1e-6)


def test_a_tool_that_nothing_moves_is_refused():
    model = model_of("ur5")
    for law in ("adaptive", "cartesian_impedance"):
        with pytest.raises(lc.SettingError, match="No joint moves"):
            lc.Controller(model, law=law, tool_link=model.robot.root)


def test_rotors_are_found_on_a_wrist_that_is_far_heavier_than_its_model():
    rotors = np.array([1.5, 1.5, 1.5, 0.28, 0.28, 0.28])
    plant = {"hidden_armature": rotors, "delay": 0.004}
    bench = Bench(law="adaptive", adapt_armature=True, plant=plant)
    bench.controller.follow(lc.demo_motion(bench.model, bench.plant.position))
    estimates = bench.run(5.0).controller.estimates
    assert bench.controller.mode == "engaged"
    assert abs(bench.controller.cycle.e).max() < 5e-3
    found = [estimates[f"{joint}/armature"] for joint in bench.model.joint_names]
    np.testing.assert_allclose(found[3:], rotors[3:], rtol=0.2)
