"""lqr balances arms that lack motors, and the safety layer commands only the motors."""

import numpy as np
import pytest
from scipy.linalg import solve_continuous_are
from support.mujoco_arm import MujocoArm

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore:.*limits")


def model_of(name, **settings):
    return lc.Model(lc.load_robot(name, **settings))


@pytest.mark.parametrize(("name", "start"), [("cart_pole", [0.3, 0.2]), ("acrobot", [0.03, -0.03])])
def test_it_balances_a_heavier_arm_in_mujoco_one_cycle_late(name, start):
    model = model_of(name)
    arm, waiting = MujocoArm(model.robot, start, payload=0.02), np.zeros(2)
    controller = lc.Controller(model, law="lqr", lqr_equilibrium=0, rate=200)
    for cycle in range(1400):
        command = controller.step(cycle / 200, *arm.state)
        assert not command[~model.robot.actuated].any()
        arm.step(waiting, 1 / 200)
        waiting = command
    assert controller.mode == "engaged"
    np.testing.assert_allclose(arm.state, 0, atol=1e-4)


def test_by_default_it_holds_the_equilibrium_nearest_to_where_it_engages_through_new_settings():
    model = model_of("acrobot")
    bent = -np.arctan2(np.sin(0.6), 1.5 + np.cos(0.6))  # the centre of mass is over the shoulder
    plant = lc.Plant(model, position=[bent + 0.01 + 2 * np.pi, 0.6])
    controller = lc.Controller(model, law="lqr", rate=100)
    lc.simulate(plant, controller, 0.3)
    controller.configure(natural_frequency=4)
    lc.simulate(plant, controller, 5)
    np.testing.assert_allclose(plant.position, [bent + 2 * np.pi, 0.6], atol=1e-4)


def test_the_log_has_the_equilibrium_as_its_reference_on_the_turn_that_the_arm_is_on():
    model, upright = model_of("cart_pole"), [0.1, 2 * np.pi]
    controller = lc.Controller(model, law="lqr", lqr_equilibrium=[0.1, 0], rate=100)
    log = lc.simulate(lc.Plant(model, position=[0.3, 2 * np.pi + 0.2]), controller, 0.3)
    np.testing.assert_allclose(log.reference_position, [upright] * 31, atol=1e-9)
    np.testing.assert_allclose(controller.cycle.e, upright - log.position[-1], atol=1e-9)


def test_given_weights_give_the_textbooks_gain():
    M, m, l, g, inertia = 1.0, 0.1, 0.5, 9.81, 0.1 / 3  # noqa: E741
    inverse = np.linalg.inv([[M + m, m * l], [m * l, inertia]])
    A, B = np.eye(4, k=2), np.array([[0, 0, *inverse[:, 0]]]).T
    A[2:, 1] = inverse[:, 1] * m * g * l
    K = B.T @ solve_continuous_are(A, B, np.diag([10, 20, 1, 1]), [[0.5]]) / 0.5
    weights = {"lqr_position_weight": [10, 20], "lqr_effort_weight": 0.5}
    x = np.array([0.01, 0.02, -0.03, 0.04])
    controller = lc.Controller(model_of("cart_pole"), law="lqr", lqr_equilibrium=0, **weights)
    np.testing.assert_allclose(controller.step(0.0, x[:2], x[2:]), [*-K @ x, 0], rtol=0.02)


def test_an_arm_with_every_motor_returns_to_its_pose():
    model, pose = model_of("ur5"), np.array([0.0, -1.3, 1.4, -1.7, -1.57, 0.0])
    plant = lc.Plant(model, position=pose + 0.1, delay=0.01)
    lc.simulate(plant, lc.Controller(model, law="lqr", lqr_equilibrium=pose, rate=100), 4)
    np.testing.assert_allclose(plant.position, pose, atol=1e-3)


@pytest.mark.parametrize(
    ("robot", "settings", "message"),
    [
        ({}, {"law": "computed_torque"}, "computed_torque needs a motor at every.*hinge.*lqr"),
        ({}, {"lqr_equilibrium": [0, 0.3]}, r"The nearest is \[0.0, -?0.0\]"),
        ({}, {"lqr_equilibrium": [2, 0]}, "past the position or effort limit of slider"),
        ({"passive_joints": ["slider"]}, {"lqr_equilibrium": 0}, "do not reach"),
        ({"passive_joints": ["slider", "hinge"]}, {}, "no motor at all"),
        ({}, {"lqr_equilibrium": 0, "lqr_effort_weight": 1e-5, "loop_delay": 0.02}, "too fast"),
    ],
)
def test_what_cannot_work_is_refused(robot, settings, message):
    with pytest.raises(lc.SettingError, match=message):
        lc.Controller(model_of("cart_pole", **robot), **{"law": "lqr"} | settings)


@pytest.mark.parametrize("name", ["cart_pole", "acrobot"])
def test_a_fall_stops_the_motors_joint_and_lets_the_other_swing(name):
    model = model_of(name, damping=0.01)
    motor = model.robot.actuated
    plant = lc.Plant(model, position=np.where(motor, 0, 1.7), velocity=0.5 * motor, delay=0.005)
    controller = lc.Controller(model, law="lqr", lqr_equilibrium=0, rate=200)
    log = lc.simulate(plant, controller, 3)
    assert controller.mode == "stopped"
    assert "from the equilibrium" in controller.cause
    assert not controller.notices
    assert not log.command[:, ~motor].any()
    assert abs(log.position[:, motor]).max() < 0.1
    assert abs(log.velocity[-300:, ~motor]).max() > 2


def test_standby_slows_the_motors_joint_whatever_the_passive_one_does():
    model = model_of("acrobot")
    plant = lc.Plant(model, position=[2.9, 0.2], velocity=[0, 0.5])
    controller = lc.Controller(model, law="lqr", rate=200)
    controller.standby()
    log = lc.simulate(plant, controller, 1.5)
    assert abs(log.velocity[100:, 1]).max() < 0.05 < abs(log.velocity[100:, 0]).max()


def test_a_law_may_be_a_class_and_a_later_one_of_that_name_does_not_replace_it():
    def law_with(torque):
        class Constant(lc.Law):
            def torque(self, cycle):
                return np.array([torque])

        return Constant

    model, rest = model_of("pendulum"), np.zeros(1)
    first, second = (lc.Controller(model, law=law_with(x), transition_time=0) for x in (1.0, 2.0))
    first.configure(rate=500)
    assert [x.step(0.0, rest, rest)[0] for x in (first, second)] == [1, 2]
    first.configure(law=law_with(3.0))
    assert first.step(0.002, rest, rest)[0] == 3
    with pytest.raises(lc.SettingError, match="subclass of lagrange_control"):
        lc.Controller(model, law=dict)
