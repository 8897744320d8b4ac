"""MJCF files give MuJoCo's own numbers."""

import sys
from itertools import product

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.description.parts import Mimic

mujoco = pytest.importorskip("mujoco")
pytestmark = pytest.mark.filterwarnings("ignore:.*limit")

ARM = """<mujoco model="arm">
  <option gravity="0.5 -1 -9"/>
  <default><joint armature="0.05" damping="0.3" frictionloss="0.2"/></default>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body name="base" pos="0.1 0 0.2" euler="0 10 20">
      <geom type="box" size="0.1 0.1 0.05"/>
      <body name="upper" pos="0 0 0.1" euler="0 90 0">
        <joint name="pan" axis="1 0 1" pos="0.02 0.03 0" ref="30" range="-90 120"/>
        <joint name="lift" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0.3 0.1 0" size="0.04"/>
        <body pos="0.3 0.1 0" quat="1 2 3 4">
          <joint name="reach" type="slide" axis="1 1 0" ref="0.1" range="-0.2 0.3"/>
          <inertial pos="0.1 0 0.02" mass="1.5" fullinertia="0.03 0.04 0.05 0.001 0.002 -0.003"/>
          <site name="tool" pos="0.2 0 0.1" euler="10 20 30"/>
        </body>
        <body name="side" pos="0 0.2 0">
          <joint name="wave" pos="0 0 0.1" ref="10" actuatorfrcrange="-7 8"/>
          <geom type="ellipsoid" size="0.03 0.05 0.1" pos="0.1 0 0"/>
          <site name="side"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="pan" gear="20" ctrlrange="-2 2"/>
    <position joint="lift" kp="100" ctrlrange="-1 1" forcerange="-30 30"/>
  </actuator>
  MORE
</mujoco>"""
TENDON = """<tendon><fixed armature="0.1" damping="0.4">
  <joint joint="pan" coef="2"/><joint joint="lift" coef="-1"/></fixed></tendon>"""


def saved(folder, more="", text=ARM):
    path = folder / "arm.xml"
    path.write_text(text.replace("MORE", more))
    return path


@pytest.mark.parametrize("more", ["", TENDON], ids=["plain", "tendon"])
def test_an_arm_has_mujocos_mass_matrix_bias_damping_and_frames(tmp_path, more):
    model = lc.Model(lc.load_robot(path := saved(tmp_path, more)))
    peer = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(peer)
    assert model.joint_names == ("pan", "lift", "reach", "wave")
    for q, v in np.random.default_rng(0).uniform(-2, 2, (5, 2, 4)):
        data.qpos, data.qvel = q, v
        mujoco.mj_forward(peer, data)
        M = np.zeros((4, 4))
        for column, unit in zip(M, np.eye(4), strict=True):
            mujoco.mj_mulM(peer, data, column, unit)
        for ours, theirs in (
            (model.mass_matrix(q), M),
            (model.inverse_dynamics(q, v, 0 * v), data.qfrc_bias),
            (model.friction(v), 0.2 * np.sign(v) - data.qfrc_passive),
            (model.pose(q, "tool")[:3, 3], data.site("tool").xpos),
            (model.pose(q, "tool")[:3, :3].ravel(), data.site("tool").xmat),
            (model.pose(q, "side")[:3, 3], data.body("side").xpos),
        ):
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def test_limits_are_those_of_the_joints_and_motors_and_it_can_be_written_as_urdf(tmp_path):
    robot = lc.load_robot(saved(tmp_path))
    assert (robot.name, robot.root, robot.tip) == ("arm", "world", "tool")
    assert robot.values("effort").tolist() == [40, 30, np.inf, 7]
    np.testing.assert_allclose(robot.values("upper"), [np.radians(120), np.inf, 0.3, np.inf])
    twin = lc.robot_from_text(lc.to_urdf(robot))
    np.testing.assert_allclose(*(lc.Model(x).mass_matrix(np.ones(4)) for x in (robot, twin)))


TIED = '<equality><joint joint1="b" joint2="a" polycoef="0 -2 0 0 0"/></equality>'
SPLIT = """<tendon><fixed name="t">
  <joint joint="a" coef=".5"/><joint joint="b" coef="-.5"/></fixed></tendon>"""
PID = '<pid joint="a" kp="1" kv="1" input="pos vel" velrange="-99 99" forcerange="-5 5"/>'
MOTOR = '<motor joint="b" ctrlrange="-10 10" gear="3"/>'


@pytest.mark.parametrize(
    ("actuators", "more", "efforts"),
    [
        (PID + MOTOR, "", [5, 30]),
        (
            f'<motor joint="a" ctrlrange="-5 5"/><motor joint="a" group="2"/>{MOTOR}',
            '<option actuatorgroupdisable="2"/>',
            [5, 30],
        ),
        (MOTOR, TIED, [60]),
        (f'<motor joint="a" ctrlrange="-5 5"/>{MOTOR}', TIED, [65]),
        ('<motor tendon="t" ctrlrange="-10 10"/>', TIED + SPLIT, [15]),
    ],
    ids=["two controls", "disabled", "follower", "both", "tendon"],
)
def test_the_effort_limit_is_what_mujocos_motors_give_at_most(tmp_path, actuators, more, efforts):
    if "<pid" in actuators and not hasattr(mujoco.MjModel, "actuator_ctrladr"):
        pytest.skip("This MuJoCo has no actuator with two controls")
    bodies = "".join(f'<body><joint name="{x}"/><geom size=".1" contype="0"/></body>' for x in "ab")
    text = f"<mujoco><worldbody>{bodies}</worldbody><actuator>{actuators}</actuator>MORE</mujoco>"
    robot = lc.load_robot(path := saved(tmp_path, more, text))
    data = mujoco.MjData(peer := mujoco.MjModel.from_xml_path(str(path)))
    follows, most = lc.Model(robot).mechanism.drives.ratios, 0
    for data.ctrl in product([-1e3, 1e3], repeat=peer.nu):
        mujoco.mj_forward(peer, data)
        most = np.maximum(most, data.qfrc_actuator @ follows)
    assert robot.values("effort").tolist() == most.tolist() == efforts


def test_a_linear_equality_is_a_mimic_joint(tmp_path):
    more = '<equality><joint joint1="wave" joint2="pan" polycoef="0.1 2 0 0 0"/></equality>'
    offset = np.radians(10) + 0.1 - 2 * np.radians(30)
    mimic = lc.load_robot(saved(tmp_path, more)).joint("wave").mimic
    assert mimic == Mimic("pan", 2, pytest.approx(offset))


@pytest.mark.parametrize(
    ("flags", "size", "damping", "friction"),
    [
        (["damper"], 3, 0, 0.2),
        (["frictionloss"], 3, 0.3, 0),
        (["equality"], 4, 0.3, 0.2),
        (["constraint", "damper"], 4, 0, 0),
    ],
)
def test_what_a_flag_turns_off_is_off(tmp_path, flags, size, damping, friction):
    off = " ".join(f'{flag}="disable"' for flag in flags)
    more = f'<option><flag {off}/></option><equality><joint joint1="wave" joint2="pan"/></equality>'
    robot = lc.load_robot(saved(tmp_path, more))
    assert robot.values("damping").tolist() == [damping] * size
    assert robot.values("friction").tolist() == [friction] * size


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('<equality><connect body1="side" anchor="0 0 0"/></equality>', "closes a loop"),
        ('<equality><joint joint1="wave" joint2="pan" polycoef="0 1 1"/></equality>', "closes"),
        (TENDON.replace("armature", "stiffness"), "spring"),
        (TENDON.replace("armature", 'range="-1 1" armature'), "tendon.*range limits its joints"),
        ('<option viscosity="1"/>', "fluid"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, more, message):
    with pytest.warns(lc.LagrangeWarning, match=message):
        lc.load_robot(saved(tmp_path, more))


def test_what_cannot_be_read_gets_a_message(tmp_path, monkeypatch):
    with pytest.raises(lc.RobotError, match=r"arm\.xml.*MuJoCo cannot read it.*nothing"):
        lc.load_robot(saved(tmp_path, '<actuator><motor joint="nothing"/></actuator>'))
    loose = '<worldbody><body><joint name="loose" type="free"/><geom size="1"/></body></worldbody>'
    with pytest.raises(lc.RobotError, match=r"joint\.loose\.locked=0"):
        lc.load_robot(saved(tmp_path, loose))
    with pytest.raises(lc.RobotError, match="three hinges"):
        lc.load_robot(saved(tmp_path, loose.replace("free", "ball")))
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(lc.UnavailableError, match="pip install mujoco"):
        lc.load_robot(saved(tmp_path))


def test_a_mesh_lies_where_its_file_has_it_whatever_the_model_is_called(tmp_path):
    (tmp_path / "assets").mkdir()
    corners = "v 1 1 1\nv 3 1 1\nv 1 2 1\nv 1 1 4\n"
    (tmp_path / "assets/part.obj").write_text(f"{corners}f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    more = """<compiler meshdir="assets"/><asset><mesh file="part.obj" scale=".1 .1 .1"/></asset>
    <worldbody><body name="part"><geom type="mesh" mesh="part" pos="1 2 3"/></body></worldbody>"""
    path = saved(tmp_path, more).rename(tmp_path / "arm.mjcf")
    (visual,) = lc.load_robot(path).link("part").visuals
    assert visual.shape.filename == str(tmp_path / "assets/part.obj")
    np.testing.assert_allclose(
        [visual.origin.xyz, visual.origin.rpy], [[1, 2, 3], [0] * 3], 0, 1e-9
    )
