"""What holds for all laws: on any arm, at any rate, and while settings change."""

import warnings

import numpy as np
import pytest
from support.closed_loop import POSE, Bench, move
from support.late_arm import model_of, waves

import lagrange_control as lc
from lagrange_control.control.registry import LAWS

BUNDLED = ["pendulum", "two_link", "triple_pendulum", "scara", "ur5", "panda"]
# A light gripper with mimic joints, dry friction on a light wrist, a tiny arm, and stiff damping.
AWKWARD = ["gripper_arm", "dry_wrist", "servo_arm", "damped_pendulum"]
PLANAR = np.array([0.3, 0.5])


def assert_all_laws_work(model, rate, duration, *, plant=None, **settings):
    """Each follows a small move, with no ringing at its end."""
    lower, upper = model.robot.values("lower"), model.robot.values("upper")
    span = np.minimum(upper - lower, 6.0)
    start = np.clip(np.resize(POSE, len(span)), lower + 0.3 * span, upper - 0.3 * span)
    size = 0.01 * span * duration**2
    for law, kind in LAWS.items():
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", lc.LagrangeWarning)
            controller = lc.Controller(model, law=law, rate=rate, **settings)
        if warned:  # constant gains cannot serve every arm at a low rate, and pid must say so
            assert (law, rate) == ("pid", 100)
            assert "too soft" in str(warned[0].message)
            continue
        if kind.follows_trajectories:
            controller.follow(move(start, start + size, 0.6 * duration))
        arm = lc.Plant(model, position=start, delay=1 / rate, **(plant or {}))
        log = lc.simulate(arm, controller, duration)
        assert controller.mode == "engaged", (law, controller.cause)
        error = abs(log.reference_position - log.position)
        ringing = abs(np.diff(log.velocity[-10:], 2, axis=0))
        if law == "pid":  # it lags by its load, however short the move
            assert error.max() < 0.15
            assert ringing.max() < 0.1
            continue
        assert (ringing < size / 5).all(), law
        if law == "cartesian_impedance":  # it holds the tool, and the joints only loosely
            path, wanted = (
                model.pose(q[::10], model.robot.tip) for q in (log.position, log.reference_position)
            )
            assert abs(path - wanted)[:, :3, 3].max() < 0.01
            assert (error[-1] < size / 5).all()
        else:
            assert (error < size / 2).all(), law
            assert (error[-1] < size / 10).all(), law


@pytest.mark.parametrize(("rate", "duration"), [(100, 1.5), (1000, 0.4)])
@pytest.mark.parametrize("name", BUNDLED)
def test_the_defaults_work_on_the_bundled_robots(name, rate, duration):
    assert_all_laws_work(model_of(name), rate, duration)


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@pytest.mark.parametrize(("rate", "duration"), [(100, 1.5), (1000, 0.4)])
@pytest.mark.parametrize("name", AWKWARD)
def test_the_defaults_work_on_awkward_robots(name, rate, duration):
    assert_all_laws_work(model_of(name), rate, duration)


@pytest.mark.parametrize(("rate", "duration"), [(100, 1.5), (500, 1.0)])
def test_min_stiffness_serves_a_wrist_with_rotors_that_the_model_lacks(rate, duration):
    plant = {"hidden_armature": 0.03}
    assert_all_laws_work(model_of("ur5"), rate, duration, plant=plant, min_stiffness=10)


@pytest.mark.parametrize("first", LAWS)
def test_switching_laws_makes_no_torque_step(first):
    for second in set(LAWS) - {first}:
        bench = Bench("two_link", PLANAR, plant={"hidden_payload_mass": 0.1}, law=first)
        if LAWS[first].follows_trajectories:
            bench.controller.follow(waves(PLANAR, 2.0, 0.1))
        bench.run(0.2).controller.configure(law=second)
        changes = abs(np.diff(bench.run(0.2).commands, axis=0))[49:]
        assert changes[0].max() < 1e-9, second
        assert changes.max() < 0.02 * abs(bench.commands[-1]).max(), second
        assert bench.controller.mode == "engaged", second


@pytest.mark.parametrize("told", [0.0, 1.5], ids=["by us", "by the arm"])
@pytest.mark.parametrize("law", LAWS)
def test_a_live_payload_is_carried_exactly_once(law, told):
    arm = {"profile": "ur", "default_armature": 0.5, "arm_payload_mass": told}
    bench = Bench(rate=125.0, law=law, transition_time=0, plant=arm, **arm)
    bench.controller.engage()
    bench.run(0.1).controller.configure(payload_mass=1.5)
    bench.plant = lc.Plant(bench.model, position=POSE, hidden_payload_mass=1.5, **arm)
    if told:  # it has lifted a weight that was not there: start again where it now is
        bench.controller.standby()
        bench.controller.engage()
    bench.run(0.5).assert_at_rest(POSE, within=1e-6)
    weight = 9.81 * bench.model.jacobian(POSE, "tool0")[2]
    np.testing.assert_allclose(bench.commands[-1], (1.5 - told) * weight, atol=1e-4)


@pytest.mark.parametrize("law", ["pid", "computed_torque", "adaptive", "robust"])
def test_a_payload_that_was_learnt_and_is_then_declared_counts_once(law):
    bench = Bench("two_link", PLANAR, plant={"hidden_payload_mass": 0.5}, law=law)
    bench.run(4.0).controller.configure(payload_mass=0.5)
    bench.commands.clear()
    assert abs(bench.run(0.5).commands - bench.plant.model.gravity(PLANAR)).max() < 0.1
