import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support.arms import robot_of
from support.closed_loop import POSE
from support.mujoco_arm import MujocoArm

import lagrange_control as lc


def model_of(name, **settings):
    return lc.Model(lc.load_robot(name, **settings))


def slider(**settings):
    """A pendulum without gravity: I a + friction = τ."""
    model = model_of("pendulum", gravity=[0, 0, 0], **{"damping": 0, "friction": 0, **settings})
    return model, model.mass_matrix([0])[0, 0]


def test_a_frictionless_triple_pendulum_keeps_its_energy():
    model = model_of("triple_pendulum")
    log = lc.simulate(lc.Plant(model, position=[0.3, -0.8, 1.1]), None, 10.0, rate=100)
    potential = model.potential_energy(log.position)
    energy = potential + model.kinetic_energy(log.position, log.velocity)
    assert np.ptp(energy) < 1e-6 * np.ptp(potential)
    assert np.ptp(potential) > 30


def test_a_damped_arm_falls_as_an_accurate_solver_and_mujoco_say():
    model = lc.Model(robot_of("seven_axis"))
    start = np.array([*POSE, 0.3])

    def derivative(t, x):
        return [*x[7:], *model.forward_dynamics(x[:7], x[7:], -model.friction(x[7:]))]

    exact = solve_ivp(derivative, (0, 0.25), [*start, *0 * start], "LSODA", rtol=1e-9, atol=1e-9)
    plant, mujoco = lc.Plant(model, position=start), MujocoArm(model.robot, start)
    for arm in (plant, mujoco):
        arm.step(0 * start, 0.25)
    np.testing.assert_allclose(plant.position, exact.y[:7, -1], atol=2e-4)
    np.testing.assert_allclose(plant.position, mujoco.state[0], atol=5e-3)


@pytest.mark.parametrize("damping", [1.0, 500.0, 4e5])
def test_damping_of_any_stiffness_gives_the_steady_speed(damping):
    model, inertia = slider(damping=damping)
    plant = lc.Plant(model)
    plant.step([2.0], 0.5)
    expected = 2 / damping * (1 - np.exp(-0.5 * damping / inertia))
    assert plant.velocity[0] == pytest.approx(expected, rel=1e-3)


def test_friction_sticks_below_breakaway_slides_above_and_stops_dead():
    model, inertia = slider(friction=1.0)
    plant = lc.Plant(model, stiction_ratio=1.5)
    plant.step([1.4], 0.5)
    assert plant.position[0] == 0
    plant.step([2.0], 0.5)
    assert plant.velocity[0] == pytest.approx(0.5 / inertia, rel=2e-3)
    plant.step([0.0], 1.0)
    assert plant.position[0] == pytest.approx(0.25 / inertia, rel=5e-3)
    assert abs(plant.velocity[0]) < 1e-12


def test_an_arm_that_falls_onto_its_stops_stays_within_them_and_only_loses_energy():
    model = model_of("panda", damping=0.1, friction=0.1)
    log = lc.simulate(lc.Plant(model, position=[0, 1, 0, -1, 0, 1, 0]), None, 2.0, rate=200)
    lower, upper = model.robot.values("lower"), model.robot.values("upper")
    assert ((lower <= log.position) & (log.position <= upper)).all()
    assert np.isclose(log.position, upper).any()
    energy = model.potential_energy(log.position) + model.kinetic_energy(log.position, log.velocity)
    assert np.diff(energy).max() < 1e-3


def test_it_holds_still_until_the_first_command_and_then_keeps_the_last():
    model, inertia = slider()
    plant = lc.Plant(model_of("pendulum"), position=[1.0])
    plant.advance(1.0)
    assert plant.position[0] == 1
    plant = lc.Plant(model, delay=0.1)
    plant.command([1.0])
    plant.advance(0.6)
    assert plant.velocity[0] == pytest.approx(0.5 / inertia)


def test_motors_give_no_more_than_their_limit():
    plant = lc.Plant(slider(effort=3)[0])
    plant.command([100.0])
    assert plant.effort[0] == 3


def test_an_arm_that_adds_gravity_floats_on_a_zero_command_unless_its_payload_is_hidden():
    for hidden, floats in ((0, True), (1, False)):
        settings = {"arm_adds_gravity": True, "hidden_payload_mass": hidden}
        plant = lc.Plant(model_of("ur5"), position=POSE, **settings)
        plant.step(np.zeros(6), 0.2)
        assert (abs(plant.position - POSE).max() < 1e-9) == floats


def test_a_push_gives_the_impulse_of_its_force():
    model = model_of("ur5", gravity=[0, 0, 0], damping=0, friction=0)
    force = np.array([1e-3, 2e-3, 3e-3])  # so light that the pose, and with it M, stays the same
    plant = lc.Plant(model, position=POSE, push_force=force, push_start=0, push_duration=0.01)
    plant.step(np.zeros(6), 0.02)
    impulse = 0.01 * force @ model.jacobian(POSE, model.robot.tip)[:3]
    np.testing.assert_allclose(model.mass_matrix(POSE) @ plant.velocity, impulse, atol=1e-9)


def test_flaws_are_seeded():
    def run(seed):
        flaws = {"position_noise": 1e-3, "quantization": 5e-4, "push_force": 5, "push_start": 0}
        plant = lc.Plant(model_of("two_link"), drop_probability=0.1, seed=seed, **flaws)
        return lc.simulate(plant, lambda t, q, v: -v, 0.2).position

    np.testing.assert_array_equal(run(1), run(1))
    np.testing.assert_allclose(run(1) / 5e-4, np.round(run(1) / 5e-4), atol=1e-9)
    assert not np.array_equal(run(1)[:100], run(2)[:100])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: lc.Plant(m, position=np.zeros(7)), "panda_joint4 cannot be at 0"),
        (lambda m: lc.Plant(m, position=[0]), "shape"),
        (lambda m: lc.Plant(m, dealy=1), "Did you mean 'delay'"),
        (lambda m: lc.simulate(lc.Plant(m), None, -1), "positive"),
        (lambda m: lc.simulate(lc.Plant(m), None, 1e9), "at most"),
        (lambda m: lc.simulate(lc.Plant(m), lambda t, q, v: q * np.nan), "at 0.000 s"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(lc.LagrangeError, match=cause):
        call(model_of("panda"))
