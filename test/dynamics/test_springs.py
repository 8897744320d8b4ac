"""A joint's spring is a term of V(q): the springless model plus a term written by hand."""

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from support.random_robots import random_robot, with_springs

import lagrange_control as lc
from lagrange_control.description.urdf.write import edited_urdf

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*limits are zero or not given"),
    pytest.mark.usefixtures("quick_builds"),
]
SPRING = {"spring_stiffness": 3.0, "spring_rest": 0.4}
ROBOTS = {
    "mimic": with_springs(random_robot(8, 5)),
    "plain": lc.load_robot("two_link", spring_stiffness=[3, 0.5], spring_rest=[0.4, -1]),
}


def by_hand(robot, q):
    """The springs' energy, its gradient and its Hessian."""
    energy, torque, stiffness = 0.0, np.zeros(len(q)), np.zeros((len(q), len(q)))
    for joint in filter(lambda joint: joint.movable, robot.joints):
        leader, ratio, offset = vars(joint.mimic).values() if joint.mimic else (joint.name, 1, 0)
        i, k = robot.joint_names.index(leader), joint.spring_stiffness
        stretch = ratio * q[i] + offset - joint.spring_rest
        energy += k * stretch**2 / 2
        torque[i] += k * stretch * ratio
        stiffness[i, i] += k * ratio**2
    return energy, torque, stiffness


@pytest.mark.parametrize("backend", ["pinocchio", "compiled"])
@pytest.mark.parametrize("name", ROBOTS)
def test_the_dynamics_gain_the_spring_and_nothing_else(name, backend):
    robot = ROBOTS[name]
    model, rigid = lc.Model(robot, backend=backend), lc.Model(robot.without_springs())
    q, v, a = np.random.default_rng(0).uniform(-2, 2, (3, len(robot.joint_names)))
    energy, torque, stiffness = by_hand(robot, q)
    tau = rigid.inverse_dynamics(q, v, a) + torque
    assert_allclose(model.potential_energy(q), rigid.potential_energy(q) + energy)
    assert_allclose(model.gravity([q, q])[1], rigid.gravity(q) + torque)
    assert_allclose(model.inverse_dynamics(q, v, a), tau)
    assert_allclose(model.forward_dynamics(q, v, tau), a)
    by_q = rigid.inverse_dynamics_derivatives(q, v, a)[0] + stiffness
    assert_allclose(model.inverse_dynamics_derivatives(q, v, a)[0], by_q, atol=1e-10)
    expected = -np.linalg.solve(rigid.mass_matrix(q), by_q)
    assert_allclose(model.forward_dynamics_derivatives(q, v, tau)[0], expected, atol=1e-9)


@pytest.mark.parametrize("backend", ["pinocchio", "compiled"])
def test_a_weightless_pendulum_swings_about_the_rest_position(backend):
    model = lc.Model(lc.load_robot("pendulum", gravity=[0, 0, 0], **SPRING), backend=backend)
    expected = 0.4 - 0.4 * np.cos(np.sqrt(3) * 0.5)  # it has 1 kg·m²
    assert model.rollout([0], [0], 0.5)[1][-1] == pytest.approx(expected)
    assert model.rollout([0], [0], 0.5, tau=[[0]])[1][-1] == pytest.approx(expected)
    plant = lc.Plant(model, position=[0])
    plant.step([0.0], 0.5)
    assert plant.position == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("symbolic", [False, True])
def test_the_equations_gain_it_too(symbolic):
    robot = with_springs(random_robot(5, 2))
    assert any(joint.mimic for joint in robot.joints)
    equations, q = lc.derive(robot, symbolic_parameters=symbolic), np.array([0.3, -0.7])
    values = dict(zip(equations.q, map(sympy.Float, q), strict=True)) | equations.parameters
    assert_allclose(float(equations.V.xreplace(values)), lc.Model(robot).potential_energy(q))
    assert_allclose(np.array(equations.g.xreplace(values), float)[:, 0], lc.Model(robot).gravity(q))


def test_a_table_names_it_and_the_equations_keep_the_names(tmp_path):
    (tmp_path / "arm.yaml").write_text(
        "convention: dh\nparameters: {k: 3, r: 90 deg}\n"
        "joints: [{a: 1, point_mass: 1, spring_stiffness: k, spring_rest: r}]"
    )
    robot = lc.load_robot(tmp_path / "arm.yaml")
    assert lc.Model(robot).gravity([0]) == pytest.approx(-3 * np.pi / 2)
    assert str(lc.derive(robot, symbolic_parameters=True).g[0]) == "k*(q1 - r)"


def test_it_survives_the_urdf():
    robot = ROBOTS["plain"]
    for text in (lc.to_urdf(robot), edited_urdf(robot).decode()):
        assert lc.robot_from_text(text).joints == robot.joints
    with pytest.raises(lc.RobotError, match="spring_stiffness is negative"):
        lc.robot_from_text(text.replace('spring_stiffness="3"', 'spring_stiffness="-3"'))


@pytest.mark.parametrize("flags", ["", 'spring="disable"'])
def test_an_mjcf_spring_pulls_as_in_mujoco(tmp_path, flags):
    mujoco = pytest.importorskip("mujoco")
    (path := tmp_path / "arm.xml").write_text(
        f'<mujoco><option><flag {flags}/></option><worldbody><body><geom size=".1" pos=".3 0 0"/>'
        '<joint axis="0 1 0" ref="10" stiffness="3" springref="40"/></body></worldbody></mujoco>'
    )
    data = mujoco.MjData(peer := mujoco.MjModel.from_xml_path(str(path)))
    data.qpos[:] = -0.5
    mujoco.mj_forward(peer, data)
    assert_allclose(
        lc.Model(lc.load_robot(path)).gravity([-0.5]), data.qfrc_bias - data.qfrc_passive
    )


@pytest.mark.parametrize("arm_knows", [False, True])
def test_an_arm_that_adds_gravity_adds_only_a_spring_of_its_own_description(tmp_path, arm_knows):
    robot, settings = lc.load_robot("pendulum", **SPRING), {"arm_adds_gravity": True}
    if arm_knows:
        (tmp_path / "own.urdf").write_text(lc.to_urdf(robot))
        settings["arm_robot"] = str(tmp_path / "own.urdf")
    model = lc.Model(robot)
    controller = lc.Controller(model, rate=250, law="gravity_compensation", **settings)
    log = lc.simulate(lc.Plant(model, position=[1.0], **settings), controller, 0.3)
    assert log.command[-1] == pytest.approx(0 if arm_knows else 3 * (1 - 0.4), abs=1e-3)
    assert log.position[-1] == pytest.approx(1, abs=1e-3)
