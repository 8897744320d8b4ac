"""Joints with no motor, from the file to the model, the equations and the plant."""

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:.*limits")


def test_a_setting_a_table_and_a_urdf_each_mark_a_joint(tmp_path):
    robot = lc.load_robot("two_link", passive_joints=["joint1"])
    assert (robot.passive_joints, robot.actuated.tolist()) == (("joint1",), [False, True])
    text = lc.to_urdf(robot)
    assert 'version="1.2"' in text
    assert lc.robot_from_text(text).passive_joints == ("joint1",)
    with pytest.raises(lc.RobotError, match="true or false"):
        lc.robot_from_text(text.replace('"true"', '"maybe"'))
    row = "{a: 1, rod: 1, passive: true}"
    (tmp_path / "arm.yaml").write_text(f"{{convention: dh, joints: [{row}]}}")
    assert lc.load_robot(tmp_path / "arm.yaml").passive_joints == ("joint1",)
    with pytest.raises(lc.SettingError, match=r"passive_joints: .*joint1"):
        lc.load_robot("two_link", passive_joints=["joint_1"])


def test_check_suggests_the_setting_and_then_asks_no_effort_of_the_joint(tmp_path, capsys):
    text = lc.load_robot("acrobot").path.read_text().replace('passive="true"', "")
    (path := tmp_path / "arm.urdf").write_text(text)
    main(["check", str(path)])
    assert """--set 'passive_joints=["shoulder"]'""" in capsys.readouterr().out
    assert main(["check", str(path), "--set", 'passive_joints=["shoulder"]', "effort=20"]) == 0
    assert "'shoulder'" not in capsys.readouterr().out


def test_plant_and_rollout_give_a_passive_joint_no_torque():
    model, start = lc.Model(lc.load_robot("cart_pole")), np.array([0.0, 0.3])
    plant = lc.Plant(model, position=start)
    assert plant.effort.tolist() == [0, 0]
    plant.step([0.0, 5.0], 0.2)
    assert plant.effort.tolist() == [0, 0]
    falling = model.rollout(start, [0, 0], 0.2).positions[-1]
    np.testing.assert_allclose(plant.position, falling, atol=1e-8)
    np.testing.assert_allclose(model.rollout(start, [0, 0], 0.2, tau=[[0, 5]])[1][-1], falling)


def test_the_linearisation_is_that_of_the_closed_form_with_an_input_for_each_motor():
    robot = lc.load_robot("acrobot", damping=[0.1, 0.3], friction=0.2)
    equations, model, q, v = lc.derive(robot), lc.Model(robot), [0.3, -0.5], [0.7, -1.1]
    assert list(map(str, equations.forces)) == ["0", "tau2"]
    ours, theirs = model.linearize(q, v, tau=[0, 2]), equations.linearize(q, v, tau=[2])
    assert ours[1].shape == (4, 1)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-10)


def test_an_equilibrium_has_the_centre_of_mass_over_or_under_the_passive_joint():
    model, tilt = lc.Model(lc.load_robot("acrobot")), np.arctan2(np.sin(1), 1.5 + np.cos(1))
    np.testing.assert_allclose(model.equilibrium([0.5, 1]), [-tilt, 1])
    np.testing.assert_allclose(model.equilibrium([2, 1]), [np.pi - tilt, 1])
    sloping = lc.Model(lc.load_robot("cart_pole", passive_joints=["slider"], gravity=[1, 0, -9]))
    with pytest.raises(lc.InputError, match="slider no place to rest"):
        sloping.equilibrium([0, 0])


def test_what_plans_a_motion_for_every_joint_refuses():
    robot = lc.load_robot("acrobot")
    model = lc.Model(robot)
    for plan, *given in (
        (lc.demo_motion, model),
        (lc.excite, robot),
        (lc.retime, model, np.eye(2)),
    ):
        with pytest.raises(lc.SettingError, match="there is none at shoulder"):
            plan(*given)


def test_identify_does_not_advise_to_lock_a_swinging_passive_joint():
    model = lc.Model(lc.load_robot("cart_pole"))
    log = lc.simulate(lc.Plant(model, position=[0, 3]), lambda t, q, v: [-10 * q[0], 0], 0.2)
    with pytest.raises(lc.LogError, match="hinge has no motor"):
        lc.identify(model.robot, log)
