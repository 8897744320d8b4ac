import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.collision.checker import checker_for
from lagrange_control.collision.kinematics import Kinematics

READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]
FOLDED = [0.0, 0.5, 0.0, -3.0, 0.0, 0.6, 0.0]
BALL = '<sphere radius="0.1"/>'


def crane(tip=BALL, base=""):
    """A turning boom whose trolley slides along x, with `tip` around the trolley's origin."""
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>'
    limit = '<limit lower="-3" upper="3" effort="90" velocity="2"/>'
    return f"""<robot name="crane"><link name="base">{base}</link>
      <link name="boom">{mass}</inertial>
        <collision><geometry><sphere radius="0.01"/></geometry></collision></link>
      <link name="trolley">{mass}</inertial><collision><geometry>{tip}</geometry></collision></link>
      <joint name="turn" type="revolute"><parent link="base"/><child link="boom"/>
        <origin xyz="0 0 1"/><axis xyz="0 1 0"/>{limit}</joint>
      <joint name="slide" type="prismatic"><parent link="boom"/><child link="trolley"/>{limit}
      </joint></robot>"""


def test_distances_are_those_worked_by_hand():
    robot = lc.robot_from_text(crane(), floor=0.2, boxes=[[2, 0, 1, 1, 1, 1]])
    assert lc.collisions(robot, [0, 1.39]) == []
    assert lc.collisions(robot, [0, 1.43]) == [("trolley", "box 1", pytest.approx(-0.03))]
    assert lc.collisions(robot, [0, 1.3], margin=0.2) == [("trolley", "box 1", pytest.approx(0.1))]
    assert lc.collisions(robot, [np.pi / 6, 1.5]) == [("trolley", "floor", pytest.approx(-0.05))]
    assert lc.collision_free(robot, [[0, 1.39], [0, 1.397]]).tolist() == [True, False]


def test_the_floor_is_against_gravity():
    robot = lc.robot_from_text(crane(), gravity=[9.81, 0, 0], floor=-1.0)
    assert lc.collisions(robot, [0, 0.95]) == [("trolley", "floor", pytest.approx(-0.05))]


def test_a_capsule_has_its_round_ends():
    robot = lc.robot_from_text(crane('<capsule radius="0.1" length="1"/>'), floor=0.45)
    assert lc.collisions(robot, [0, 0.5]) == [("trolley", "floor", pytest.approx(-0.05))]


def test_a_path_does_not_tunnel_through_a_thin_wall():
    robot = lc.robot_from_text(crane('<sphere radius="0.001"/>'), boxes=[1, 0, 1, 1e-3, 1, 1])
    place, found = checker_for(robot).first_collision(np.array([[0, 0.2], [0, 0.5], [0, 2.5]]))
    assert place == pytest.approx(1.25, abs=0.01) and found.second == "box 1"


@pytest.mark.parametrize("name", ["panda", "ur5"])
def test_mujoco_finds_the_same_links_in_contact(name):
    mujoco = pytest.importorskip("mujoco")
    robot = lc.load_robot(name)
    keep = '<mujoco><compiler fusestatic="false"/></mujoco></robot>'
    model = mujoco.MjModel.from_xml_string(lc.to_urdf(robot).replace("</robot>", keep))
    data, hits = mujoco.MjData(model), 0
    joined = {frozenset((joint.parent, joint.child)) for joint in robot.joints}
    for q in np.random.default_rng(3).uniform(
        robot.values("lower"), robot.values("upper"), (300, model.nq)
    ):
        data.qpos = q
        mujoco.mj_fwdPosition(model, data)
        theirs = {
            frozenset(model.body(model.geom_bodyid[geom]).name for geom in contact.geom)
            for contact in data.contact
            if contact.dist < -1e-3
        } - joined
        ours = {frozenset(x[:2]): x.distance for x in lc.collisions(robot, q)}
        assert {pair for pair, gap in ours.items() if gap < -2e-3} <= theirs <= set(ours)
        hits += bool(theirs)
    assert hits > 15


@given(st.integers(0, 1000))
def test_the_bodies_are_where_pinocchio_puts_them(seed):
    model = lc.Model(random_robot(seed))
    q = np.random.default_rng(seed).normal(size=(3, 4))
    poses = Kinematics(model.mechanism).poses(q)
    for link, (body, pose) in model.mechanism.frames.items():
        assert poses[body] @ pose == pytest.approx(model.pose(q, link))


@given(st.integers(0, 1000))
def test_no_bound_is_above_its_distance_and_no_gap_outruns_its_levers(seed):
    robot = lc.load_robot("ur5", floor=-0.2, boxes=[0.5, 0, 0.3, 0.1, 0.5, 0.2])
    checker, random = checker_for(robot), np.random.default_rng(seed)
    q = random.uniform(-3, 3, 6) + random.normal(0, 0.05, (2, 6)) * np.eye(6)[seed % 6]
    exact = checker.distances(q, 10.0)
    assert (checker.distances(q, 0.05) <= exact + 1e-5).all()
    assert (abs(exact[1] - exact[0]) <= checker.levers @ abs(q[1] - q[0]) + 1e-4).all()


def test_a_mesh_is_scaled_and_may_be_concave(tmp_path):
    pytest.importorskip("trimesh").creation.annulus(200, 400, 100).export(tmp_path / "ring.stl")
    ring = '<origin xyz="1 0 1"/><geometry><mesh filename="ring.stl" scale=".001 .001 .001"/>'
    (tmp_path / "a.urdf").write_text(crane(base=f"<collision>{ring}</geometry></collision>"))
    robot = lc.load_robot(tmp_path / "a.urdf")
    (inside,) = lc.collisions(robot, [0, 1.0], margin=0.2)
    assert inside.distance == pytest.approx(0.1, abs=2e-3)
    assert lc.collisions(robot, [0, 1.15])[0][:2] == ("base", "trolley")
    assert lc.collisions(robot, [0, 1.52]) == []


@pytest.mark.parametrize("content", [None, b"", b"solid nothing"])
def test_a_mesh_that_cannot_be_had_becomes_capsules_and_says_so(tmp_path, content):
    if content is not None:
        (tmp_path / "tip.stl").write_bytes(content)
    (tmp_path / "a.urdf").write_text(crane('<mesh filename="tip.stl"/>'))
    robot = lc.load_robot(tmp_path / "a.urdf", floor=0.0)
    with pytest.warns(lc.LagrangeWarning, match="'trolley'.*capsules"):
        assert lc.collisions(robot, [np.pi / 2, 1.0])[0][:2] == ("trolley", "floor")


def test_an_srdf_disables_its_pairs(tmp_path):
    pairs = [found[:2] for found in lc.collisions(lc.load_robot("panda"), FOLDED)]
    lines = [f'<disable_collisions link1="{b}" link2="{a}"/>' for a, b in [*pairs[1:], "xy"]]
    (tmp_path / "a.srdf").write_text(f"<robot>{''.join(lines)}</robot>")
    robot = lc.load_robot("panda", srdf=tmp_path / "a.srdf")
    assert len(pairs) > 1 and [found[:2] for found in lc.collisions(robot, FOLDED)] == pairs[:1]
    with pytest.raises(lc.RobotError, match="another robot"):
        lc.load_robot("ur5", srdf=tmp_path / "a.srdf")
    with pytest.raises(lc.RobotError, match="no SRDF"):
        lc.load_robot("panda", srdf=robot.path)


@pytest.mark.parametrize("content", [b"", b" \r\n", b"\xef\xbb\xbf", b"<!-- later -->", b"a: b"])
def test_an_srdf_without_xml_is_named_and_asks_for_an_srdf(tmp_path, content):
    (tmp_path / "a.srdf").write_bytes(content)
    with pytest.raises(lc.RobotError, match=r"^a.srdf: .*(empty|no XML).* Give MoveIt's .srdf"):
        lc.load_robot("panda", srdf=tmp_path / "a.srdf")


def test_a_base_may_stand_in_its_table_but_a_box_around_the_arm_is_not_excused():
    assert lc.collision_free(lc.load_robot("ur5", floor=0.025), [0, -1.3, 1.4, -1.7, -1.57, 0])
    assert not lc.collision_free(lc.load_robot("panda", boxes=[0, 0, 0, 5, 5, 5]), READY)


@pytest.mark.parametrize("boxes", [[1, 2, 3], [[1] * 5, [1] * 7], [0, 0, 0, 1, -1, 1], [1] * 1206])
def test_bad_boxes_are_refused(boxes):
    with pytest.raises(lc.SettingError, match="boxes"):
        lc.load_robot("panda", boxes=boxes)


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@pytest.mark.parametrize("name", ["fr3_hand", "panda_mimic"])
def test_capsules_tell_a_ready_franka_from_a_folded_one(test_data, name):
    robot = lc.load_robot(test_data / "robots" / f"{name}.urdf")
    assert lc.collision_free(robot, [[*READY, 0], [*FOLDED, 0]]).tolist() == [True, False]


def test_the_demo_motion_avoids_a_box_and_stays_above_the_base():
    start = [0.0, -0.6, 1.0, -1.7, -1.57, 0.0]
    model = lc.Model(lc.load_robot("ur5"))
    q = lc.demo_motion(model, start).positions
    tool = model.pose(q, "tool0")[:, :3, 3]
    farthest = tool[np.linalg.norm(tool - tool[0], axis=1).argmax()]
    boxed = lc.load_robot("ur5", floor=0.0, boxes=[*farthest, 0.05, 0.05, 0.05])
    assert lc.collision_free(lc.load_robot("ur5", floor=0.0), q).all()
    assert not lc.collision_free(boxed, q).all()
    q = lc.demo_motion(lc.Model(boxed), start).positions
    assert lc.collision_free(boxed, q).all() and np.ptp(q, axis=0).mean() > 0.3


def test_excite_avoids_a_box():
    options = {"pose": [1.0, 0.2], "period": 4, "cycles": 1, "harmonics": 4}
    boxed = lc.load_robot("two_link", boxes=[0.8, 0, 0.3, 0.2, 0.2, 0.2])
    blind = lc.excite(lc.load_robot("two_link"), **options)
    assert not lc.collision_free(boxed, blind.trajectory.positions).all()
    motion = lc.excite(boxed, **options)
    assert lc.collision_free(boxed, motion.trajectory.positions).all()
    assert motion.condition < 1.5 * blind.condition
    with pytest.raises(lc.SettingError, match="At the pose, link2 touches box 1"):
        lc.excite(boxed, pose=[0.36, 0.0])


def test_check_and_simulate_report_collisions(tmp_path, capsys):
    assert main(["check", "ur5", "--set", "floor=3", "--strict"]) == 1
    assert "None of 200 random positions is free" in " ".join(capsys.readouterr().out.split())
    lc.Log(("joint1",), [0.0, 1.0], [[0.0], [1.0]]).save(tmp_path / "swing.csv")
    words = ["simulate", "pendulum", "--trajectory", str(tmp_path / "swing.csv"), "--json"]
    words += ["--no-pictures", "--rate", "100", "-o", str(tmp_path)]
    words += ["--set", "avoid_collisions=false"]
    assert main([*words, "--set", "boxes=[0.3,0,-0.45,0.1,1,0.1]"]) == 0  # not at the tool
    output = capsys.readouterr()
    assert "link1 touches box 1" in json.loads(output.out)["collision"]
    assert "starts in a collision" not in output.err
    assert main([*words, "--set", "boxes=[0,0,-0.25,0.1,1,0.1]"]) == 0
    assert "starts in a collision: link1 touches box 1" in capsys.readouterr().err
    assert main(words) == 0
    assert "collision" not in json.loads(capsys.readouterr().out)


def test_many_small_steps_do_not_creep_through_the_margin():
    checker = checker_for(lc.robot_from_text(crane(), boxes=[2, 0, 1, 1, 1, 1]))
    q, step = np.array([0, 1.394]), np.array([0, 5e-5])
    while not checker.first_collision(np.array([q, q + step]), checker.margins_from(q)):
        q = q + step
        assert q[1] < 1.398  # the ball would touch at 1.4
    assert checker.first_collision(np.array([q, q - 0.1 * step]), checker.margins_from(q)) is None
