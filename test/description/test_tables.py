"""DH, modified DH and product-of-exponentials tables."""

import json
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from support.urdf_samples import assert_matches_pinocchio, assert_same_dynamics, spoiled

import lagrange_control as lc
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.load import robot_from_text
from lagrange_control.description.urdf.write import to_urdf

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.errors.LagrangeWarning")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "arm.yaml"

    def load(table, **settings):
        path.write_text(table if isinstance(table, str) else json.dumps(table), encoding="utf-8")
        return lc.load_robot(path, **settings)

    return load


def along(axis, distance, angle):
    return Pose(tuple(distance * np.eye(3)[axis]), tuple(angle * np.eye(3)[axis])).matrix()


def body_in(frame, mass, center, moments):
    """A body that is given in `frame`, as seen from outside it."""
    inertia = frame[:3, :3] @ np.diag(moments) @ frame[:3, :3].T
    center = (frame @ [*center, 1])[:3]
    return {
        "mass": mass,
        "center": center.tolist(),
        "inertia": ((inertia + inertia.T) / 2).tolist(),
    }


def three_forms(seed):
    """One random arm in each convention, by the textbook's conversions."""
    rng = np.random.default_rng(seed)
    dh, modified, poe = [], [], []
    frame, before = np.eye(4), {}
    for _ in range(4):
        a, alpha, d, theta = rng.uniform(-1, 1, 4).tolist()
        kind = str(rng.choice(["revolute", "revolute", "prismatic"]))
        body = rng.uniform(1, 3), rng.normal(0, 0.2, 3), rng.uniform(0.02, 0.04, 3)
        common = {"type": kind, "d": d, "theta": theta}
        dh.append(common | {"a": a, "alpha": alpha} | body_in(np.eye(4), *body))
        modified.append(common | before | body_in(along(0, a, alpha), *body))
        z, p = frame[:3, 2], frame[:3, 3]
        screw = [0, 0, 0, *z] if kind == "prismatic" else [*z, *-np.cross(z, p)]
        frame = frame @ along(2, d, theta) @ along(0, a, alpha)
        poe.append({"screw": screw} | body_in(frame, *body))
        before = {"a": a, "alpha": alpha}
    gravity = {"gravity": rng.normal(0, 6, 3).tolist()}
    tool = {"xyz": [a, 0, 0], "rpy": [alpha, 0, 0]}
    return [
        gravity | {"convention": "dh", "joints": dh},
        gravity | {"convention": "modified_dh", "joints": modified, "tool": tool},
        gravity | {"convention": "poe", "joints": poe, "tool": frame.tolist()},
    ]


@given(st.integers(0, 10_000))
def test_three_forms_of_one_arm_and_their_urdfs_have_the_same_dynamics(load, seed):
    tables = three_forms(seed)
    robots = [load(table) for table in tables]
    q = np.random.default_rng(seed).normal(size=4)
    expected = np.eye(4)
    for row, position in zip(tables[2]["joints"], q, strict=True):
        x, y, z, *v = row["screw"]
        twist = np.array([[0, -z, y, v[0]], [z, 0, -x, v[1]], [-y, x, 0, v[2]], [0, 0, 0, 0]])
        expected = expected @ expm(twist * position)
    for robot in (*robots, *(robot_from_text(to_urdf(robot)) for robot in robots)):
        assert_same_dynamics(robot, robots[0], 1e-11)
        tool = lc.Model(robot).pose(q, "tool")
        np.testing.assert_allclose(tool, expected @ tables[2]["tool"], atol=1e-12)


def test_pinocchio_reads_a_tables_urdf(load):
    for table in three_forms(0):
        robot = load(table, gravity=(0, 0, -9.81))
        assert_matches_pinocchio(robot, to_urdf(robot))


PLANAR = "parameters: {l1: 0.5, l2: 0.4, m1: 2, g: 9.81}\ngravity: [0, -g, 0]\n"
DH = PLANAR + "convention: dh\njoints:\n- {a: l1, point_mass: m1}\n- {a: l2, point_mass: 1}\n"
FORMS = [
    DH,
    PLANAR + "convention: mdh\ntool: {xyz: [l2, 0, 0]}\n"
    "joints: [{point_mass: m1}, {a: l1, point_mass: 1}]",
    PLANAR + "convention: poe\ntool: {xyz: [l1 + l2, 0, 0]}\njoints:\n"
    "- {axis: [0, 0, 1], point: [0, 0, 0], point_mass: m1}\n"
    "- {screw: [0, 0, 1, 0, -l1, 0], point_mass: 1}",
]


def names(robot):
    return {x for symbol in robot.symbols for x in re.findall(r"[a-z]\w*", symbol.formula)}


@pytest.mark.parametrize("table", FORMS, ids=["dh", "modified", "poe"])
def test_point_masses_and_rods_give_the_textbooks_two_link_arm(load, table):
    assert_same_dynamics(load(table), lc.load_robot("two_link"))
    rods = lc.Model(load(table.replace("point_mass", "rod")))
    m1, m2, l1, l2, c = 2, 1, 0.5, 0.4, math.cos(0.7)
    outer, cross = m2 * l2**2 / 3, m2 * l1 * l2 * c / 2
    M = [[m1 * l1**2 / 3 + m2 * l1**2 + outer + 2 * cross, outer + cross], [outer + cross, outer]]
    np.testing.assert_allclose(rods.mass_matrix([0.2, 0.7]), M)
    assert names(load(table)) == {"l1", "l2", "m1", "g"}


def test_a_rod_runs_between_the_joints_of_a_twisted_link(load):
    model = lc.Model(load("{convention: dh, joints: [{a: 0.3, d: 0.4, alpha: 1, rod: 2}]}"))
    np.testing.assert_allclose(model.mass_matrix([0]), [[2 * 0.3**2 / 3]])
    np.testing.assert_allclose(model.potential_energy([0]), 2 * 9.81 * 0.2)


def test_each_named_entry_lands_in_one_field(load):
    robot = load(spoiled("a: l2", "a: -l2/2, alpha: m1, d: l1 + l2", DH))
    assert {(x.formula, x.value, x.owner, x.field) for x in robot.symbols} == {
        ("-g", -9.81, "", "gy"),
        ("l1", 0.5, "link1_joint", "x"),
        ("m1", 2, "link1", "mass"),
        ("l1 + l2", 0.9, "joint2", "z"),
        ("-l2/2", -0.2, "link2_joint", "x"),
        ("m1", 2, "link2_joint", "roll"),
    }


def test_a_symbol_goes_when_its_number_is_overridden(load):
    robot = load(DH, gravity=(0, 0, -1)).with_payload(Inertial(1.0), "link1")
    assert names(robot) == {"l1", "l2"}


@pytest.mark.parametrize(
    "angle", ["pi/2", "90 deg", "90°", "π/2", "0.5*pi", "(100 - 10) deg", "'90deg'"]
)
def test_a_right_angle_is_exact(load, angle):
    robot = load(spoiled("a: l1", f"a: 500 mm, alpha: {angle}, d: 1e-3", DH))
    assert robot.joint("link1_joint").origin == Pose((0.5, 0, 0), (math.pi / 2, 0, 0))
    assert robot.joint("joint1").origin.xyz == (0, 0, 0.001)


def test_a_base_pose_turns_the_arm(load):
    upright = spoiled("gravity: [0, -g, 0]", "base: {rpy: [90 deg, 0, 0]}", DH)
    assert_same_dynamics(load(upright), load(DH))


BAD = [
    ("a: l1", "a: 0,5", "line 5.*Decimals take a point"),
    ("a: l1", "a: '0,5'", "a, line 5.*decimal point"),
    ("a: l1", "a: l3", "Unknown parameter 'l3'"),
    ("a: l1", "a: .nan", "cannot be read"),
    ("a: l1", "a: nan", "not finite"),
    ("a: l1", "a: 1/0", "divides by zero"),
    ("a: l1", "a: 9^9^9", "overflows"),
    ("a: l1", "theta: pi/2 + 10 deg", "covers the whole entry"),
    ("a: l1", "a: -l1cm", "Unknown parameter 'l1cm'"),
    ("a: l1", "a: 5 deg", "no unit for this"),
    ("a: l1", "a: l1, a: l2", "line 5: 'a' is repeated"),
    ("a: l1", "alfa: 1", "Did you mean 'alpha'"),
    ("a: l1", "alpha: 90", "`90 deg`"),
    ("a: l1", "alpha: !degrees 5", "tag"),
    ("a: l1", "type: prismatc", "Did you mean 'prismatic'"),
    ("a: l1", "lower: 1, upper: -1", "swapped"),
    ("a: l1", "name: joint2", "2 times"),
    ("point_mass: m1", "point_mass: -1", "negative"),
    ("point_mass: m1", "mass: 1", "where the mass is"),
    ("point_mass: m1", "rod: 1, mass: 1", "given twice"),
    ("point_mass: m1", "mass: 1, center: [0,0,0], inertia: [1,1,1,0,0,0]", "which entry"),
    ("a: l1, point_mass", "rod", "no length"),
    ("convention: dh\n", "", "no `convention`"),
    ("[0, -g, 0]", "[0, -9,81, 0]", "3 items"),
    ("[0, -g, 0]", "[" * 5000, "nested"),
    ("[0, -g, 0]", "&a [*a, *a, *a]", "aliases expanded"),
    ("point_mass: 1}", "point_mass: 1", "not valid YAML"),
]


@pytest.mark.parametrize(("old", "new", "message"), BAD, ids=[case[2] for case in BAD])
def test_a_bad_table_names_the_cause(load, old, new, message):
    with pytest.raises(lc.RobotError, match=message):
        load(spoiled(old, new, DH))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("screw: [0, -0.5, 0, 0, 0, 1]", "length 0.5"),
        ("screw: [0, 0, 1, 0, 0, 0.1]", "pitch"),
        ("screw: [0, 0, 0, 0, 0, 1], type: revolute", "no revolute joint's screw"),
        ("axis: [0, 0, 1]", "missing"),
        ("axis: [0, 0, 0], point: [0, 0, 0]", "zero"),
    ],
)
def test_a_bad_screw_is_refused(load, row, message):
    with pytest.raises(lc.RobotError, match=message):
        load(f"convention: poe\njoints: [{{{row}}}]")


def test_the_puma_gives_the_figures_of_the_robotics_toolbox():
    """rne and fkine of models.DH.Puma560 in roboticstoolbox-python 1.5.0, friction included."""
    model = lc.Model(lc.load_robot("puma560"))
    q, a = [0.3, 0.7, -1.1, 0.9, -0.5, 1.3], [1, -2, 0.5, 3, -1.5, 2.5]
    v = np.array([0.5, -0.8, 1.2, -1.5, 0.7, -2])
    forwards = [32.545593033473, 6.125848298607, 14.646685848409]
    forwards += [-1.319860285572, 0.722001793332, -0.751428294977]
    backwards = [-25.223441734478, 42.560393125527, -7.634729628485]
    backwards += [2.051698243520, -1.585084915978, 1.220744278116]
    for speed, expected in ((v, forwards), (-v, backwards)):
        tau = model.inverse_dynamics(q, speed, a) + model.friction(speed)
        np.testing.assert_allclose(tau, expected, rtol=0, atol=1e-11)
    tool = [0.538354217259, 0.009467396718, 1.339812142211]
    np.testing.assert_allclose(model.pose(q, "tool")[:3, 3], tool, rtol=0, atol=1e-11)
