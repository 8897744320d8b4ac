"""The plant's world against statics worked by hand, and against the conservation of energy."""

import numpy as np
import pytest

import lagrange_control as lc

READY = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785])
BODY = """<link name="tool"><inertial><mass value="2"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>"""
WEIGHT = 2 * 9.81


@pytest.fixture(scope="module")
def slider(tmp_path_factory):
    """The file of a 2 kg point that is free along x and z."""
    joints = "".join(
        f'<joint name="{name}" type="prismatic"><parent link="{a}"/><child link="{b}"/>'
        f'<axis xyz="{axis}"/><limit lower="-9" upper="9" effort="99" velocity="99"/></joint>'
        for name, a, b, axis in [("x", "base", "cart", "1 0 0"), ("z", "cart", "tool", "0 0 1")]
    )
    path = tmp_path_factory.mktemp("contact") / "slider.urdf"
    path.write_text(f'<robot name="s"><link name="base"/><link name="cart"/>{BODY}{joints}</robot>')
    return path


def rest(path, scene=None, start=(0, 0), time=0.7, **world):
    plant = lc.Plant(lc.Model(lc.load_robot(path, **scene or {})), position=start, **world)
    plant.step([0, 0], time)
    return plant


@pytest.mark.parametrize(
    ("scene", "world"),
    [
        ({"floor": 0.0}, {}),
        ({"boxes": [0, 0, -0.5, 1, 1, 1]}, {}),
        ({}, {"planes": [0, 0, 0, 0, 0, 3]}),
        ({}, {"hidden_boxes": [0, 0, -0.5, 1, 2, 3, 0, np.pi / 2, 0]}),
    ],
)
def test_a_weight_sinks_in_by_mg_over_k(slider, scene, world):
    plant = rest(slider, scene, **world)
    assert plant.position[1] == pytest.approx(-WEIGHT / 3e4, rel=1e-4)
    np.testing.assert_allclose(plant.external_wrench, [0, 0, WEIGHT, 0, 0, 0], atol=1e-3)


def test_spheres_share_the_load_and_give_its_moment(slider):
    points = [0.1, 0, 0, 0.3, 0, 0]
    plant = rest(slider, {"floor": -0.01}, tool_points=points, tool_radius=0.01)
    assert plant.position[1] == pytest.approx(-WEIGHT / 6e4, rel=1e-4)
    assert plant.external_wrench[4] == pytest.approx(-0.2 * WEIGHT, rel=1e-4)


@pytest.mark.parametrize("mu", [0.0, 0.2, 0.5])
def test_it_sticks_on_a_slope_within_the_friction_cone_and_else_slides(slider, mu):
    s, c = np.sin(0.3), np.cos(0.3)
    plant = rest(slider, planes=[0, 0, 0, s, 0, c], contact_friction=mu)
    before = plant.velocity
    plant.advance(0.2)
    acceleration = (plant.velocity - before) @ [c, -s] / 0.2
    assert acceleration == pytest.approx(max(9.81 * (s - mu * c), 0), abs=1e-3)
    assert mu < 0.5 or abs(plant.velocity).max() < 1e-5


@pytest.mark.parametrize("stiffness", [1e3, 3e5])
@pytest.mark.parametrize(("damping", "mu"), [(0.0, 0.0), (0.0, 0.5), (20.0, 0.3)])
def test_a_falling_arm_gains_no_energy(stiffness, damping, mu):
    robot = lc.load_robot("panda")
    model = lc.Model(robot.with_values(damping=np.zeros(7), friction=np.zeros(7)))
    point = model.pose(READY, robot.tip)[:3, 3] - [0, 0, 0.02]
    normal = np.array([0.28, 0.0, 0.96])
    world = {"contact_stiffness": stiffness, "contact_damping": damping, "contact_friction": mu}
    plant = lc.Plant(model, position=READY, planes=[*point, *normal], **world)
    log = lc.simulate(plant, None, 0.2)
    depth = np.maximum((point - model.pose(log.position, robot.tip)[:, :3, 3]) @ normal, 0)
    spring = stiffness * depth**2 / 2
    energy = model.kinetic_energy(log.position, log.velocity) + spring
    energy += model.potential_energy(log.position)
    assert spring.max() > 0.05
    assert (energy - energy[0]).max() < 2e-3 * spring.max()
    assert damping or mu or abs(energy - energy[0]).max() < 2e-3 * spring.max()


def test_a_geared_arm_presses_with_the_force_that_its_torques_imply():
    model = lc.Model(lc.load_robot("panda"))
    tip = model.robot.tip
    flaws = {"hidden_armature": 0.3, "hidden_damping": 8.0, "gear_frequency": 40.0}
    plant = lc.Plant(model, position=READY, **flaws)
    point = model.pose(plant.link_position, tip)[:3, 3]
    plant = lc.Plant(model, position=READY, planes=[*point, 0, 0, 1], **flaws)
    lc.simulate(plant, lambda t, q, v: model.gravity(q) - 10 * model.jacobian(q, tip)[2], 1.0)
    assert plant.external_wrench[2] == pytest.approx(10, abs=0.3)


def test_the_sensor_reads_contact_weight_and_bias(slider):
    plant = rest(slider, {"floor": 0.0}, wrench_bias=[1, 2, 3, 4, 5, 6])
    np.testing.assert_allclose(plant.measure_wrench(), [1, 2, 3, 4, 5, 6], atol=1e-3)
    hanging = lc.Plant(plant.model, position=[0, 1], payload_mass=1, payload_center=[0.1, 0, 0])
    np.testing.assert_allclose(hanging.measure_wrench(), [0, 0, -3 * 9.81, 0, 0.981, 0], atol=1e-9)


def test_the_wrench_survives_the_log(slider, tmp_path):
    log = lc.simulate(rest(slider, {"floor": 0.0}, time=0), None, 0.05)
    log.save(tmp_path / "log.csv")
    back = lc.load_log(tmp_path / "log.csv").select(["z"])
    assert back.external_wrench[-1, 2] > 1
    np.testing.assert_array_equal(back.external_wrench, log.external_wrench)
    assert lc.simulate(rest(slider), None, 0.01).external_wrench is None


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"planes": [0, 0, 0, 0, 0, 0]}, "normal is zero"),
        ({"planes": [0, 0, 1]}, "planes"),
        ({"hidden_boxes": [0] * 9}, "not positive"),
        ({"planes": [0, 0, 0, 0, 0, 1], "contact_friction": [0.1, 0.2]}, "each of the 1"),
        ({"wrench_link": "cart"}, "fixed to tool"),
    ],
)
def test_a_bad_world_is_refused(slider, world, words):
    with pytest.raises(lc.LagrangeError, match=words):
        rest(slider, **world)
