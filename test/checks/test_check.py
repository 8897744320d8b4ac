"""`lagrange check`: its figures, its findings, and that its cures work when typed."""

import json
import re
import shlex

import numpy as np
import pytest
from support.urdf_samples import ARM, ELBOW_LIMIT, extended, joint, spoiled

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.description.load import bundled_names


@pytest.fixture
def check(tmp_path, capsys):
    """Runs the command on URDF text or a source, and returns its status and JSON."""

    def run(source, *words):
        if str(source).startswith("<"):
            (tmp_path / "arm.urdf").write_text(source, encoding="utf-8")
            source = tmp_path / "arm.urdf"
        status = main(["check", str(source), *words, "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run


def codes(report):
    """But for the note on rotors and friction, which nearly every file gets."""
    return [x["code"] for x in report["findings"] if x["code"] != "drives-unknown"]


def test_zero_effort_on_only_some_joints_may_mean_passive(check):
    acrobot = spoiled('effort="40"', 'effort="0"')
    (finding,) = (x for x in check(acrobot)[1]["findings"] if x["code"] == "passive")
    assert finding["place"] == "joint 'shoulder'" and "no motor" in finding["problem"]
    assert "passive" not in codes(check(acrobot, "--set", "joint.shoulder.effort=9")[1])
    assert "passive" not in codes(check(spoiled('effort="20"', 'effort="0"', acrobot))[1])


@pytest.mark.parametrize("form", ["{}", '<ros2_control name="arm" type="system">{}</ros2_control>'])
def test_a_differential_transmission_is_named(check, form):
    def with_transmission(*names):
        joints = "".join(f'<joint name="{name}"/>' for name in names)
        element = form.format(f'<transmission name="wrist">{joints}</transmission>')
        return check(ARM.replace("</robot>", f"{element}</robot>"))[1]

    (finding,) = (
        x for x in with_transmission("shoulder", "elbow")["findings"] if x["code"] == "differential"
    )
    assert finding["place"] == "joints 'shoulder', 'elbow'"
    assert "differential" not in codes(with_transmission("elbow"))


def test_the_two_link_arms_figures_are_those_worked_by_hand(check):
    status, report = check("two_link")
    assert (status, report["ok"], report["total_mass"]) == (0, True, 3)
    worst = [entry["worst_gravity"] for entry in report["joints"]]
    np.testing.assert_allclose(worst, [9.81 * (2 * 0.5 + 0.9), 9.81 * 0.4], rtol=1e-4)
    stretched = np.linalg.eigvalsh([[2 * 0.25 + 0.81, 0.36], [0.36, 0.16]])
    np.testing.assert_allclose([*report["mass_matrix_eigenvalues"].values()], stretched, rtol=1e-3)


def test_the_worst_gravity_is_met_within_the_limits_and_beats_dense_sampling(check):
    model = lc.Model(lc.load_robot("panda"))
    lower, upper = model.robot.values("lower"), model.robot.values("upper")
    sampled = np.abs(model.gravity(np.random.default_rng(5).uniform(lower, upper, (20_000, 7))))
    for i, entry in enumerate(check("panda")[1]["joints"]):
        q = np.array(entry["worst_gravity_position"])
        assert np.all((lower <= q) & (q <= upper))
        assert entry["worst_gravity"] == pytest.approx(abs(model.gravity(q)[i]))
        assert entry["worst_gravity"] >= sampled[:, i].max() * 0.999 - 1e-12


@pytest.mark.parametrize("name", bundled_names())
def test_a_bundled_robot_holds_itself_anywhere(check, name):
    status, report = check(name)
    assert status == 0
    expected = {"puma560": ["inertia-impossible"], "panda": ["zero-outside", "collision"]}
    assert codes(report) == expected.get(name, [])


def with_limit(**changes):
    limits = {"lower": -1, "upper": 2.5, "effort": 20, "velocity": 4} | changes
    return spoiled(
        ELBOW_LIMIT, "<limit {}/>".format(" ".join(f'{k}="{x}"' for k, x in limits.items()))
    )


INERTIA = 'ixx="0.004" ixy="0" ixz="0" iyy="0.02" iyz="0" izz="0.02"'


def with_moments(moment):
    return spoiled(INERTIA, re.sub(r"0\.0\d+", str(moment), INERTIA))


FOUND = [
    (with_limit(effort=2.9), "gravity-over-effort", 1),  # 1.5 kg × 9.81 × 0.2 m = 2.943 N·m
    (with_limit(effort=3.1), "friction-over-effort", 1),
    (with_limit(effort=3.2), "little-reserve", 0),
    (with_limit(lower=1, upper=1), "no-room", 1),
    (with_limit(velocity=1e-6), "no-speed", 1),
    (with_limit(lower=0.5), "zero-outside", 0),
    (with_limit(lower=-90, upper=90), "degrees", 0),
    (with_limit(lower=-97, upper=125), "degrees", 0),
    (with_limit(upper=400).replace('w" type="revolute', 'w" type="prismatic'), "size", 0),
    (with_limit(effort=100, velocity=100), "limit-made-up", 0),
    (with_limit(velocity=180), "limit-made-up", 0),
    (with_limit(effort=0), "limit-missing", 0),
    (with_moments(1), "mass-implausible", 0),
    (with_moments(400), "mass-implausible", 0),
    (with_moments(1e-9), "mass-implausible", 0),
    (spoiled('"1.5"', '"15000"'), "mass-implausible", 1),
    (spoiled("0.2 0 0", "200 0 0"), "mass-implausible", 1),
    (spoiled("0.5 0 0", "500 0 0"), "size", 1),
    (with_moments(-5), "singular", 1),
    (re.sub('"0 -?1 0"', '"0 0 1"', ARM), "gravity-zero", 0),
    (spoiled('<box size="0.4 0.05 0.05"/>', '<mesh filename="no.stl"/>'), "mesh-missing", 0),
]


@pytest.mark.parametrize(("text", "code", "status"), FOUND, ids=[case[1] for case in FOUND])
def test_a_flaw_is_found(check, text, code, status):
    found, report = check(text)
    assert code in codes(report)
    assert found == status
    assert all(all(finding.values()) for finding in report["findings"])


def test_a_follower_driven_past_its_limits_is_found_and_the_cures_work(check):
    text = spoiled("<dynamics", '<mimic joint="shoulder" multiplier="-2" offset="0.5"/><dynamics')
    findings = [x for x in check(text)[1]["findings"] if x["severity"] != "note"]
    assert [(x["code"], x["place"]) for x in findings] == [("mimic-limits", "joint 'elbow'")] * 2
    options = [re.findall("`(.*?)`", finding["cure"])[0] for finding in findings]
    assert options == [  # −1 ≤ 0.5 − 2 q ≤ 2.5, and |2 v| ≤ 4
        "--set joint.shoulder.lower=-1 joint.shoulder.upper=0.75",
        "--set joint.shoulder.velocity=2",
    ]
    assert codes(check(text, *shlex.split(" ".join(options)))[1]) == ["capsules"]


def test_missing_rotors_and_friction_are_a_warning_for_a_real_arm(check):
    assert check("ur5")[1]["findings"][-1]["code"] == "drives-unknown"
    real = "ur5", "--strict", "--set", "profile=ur"
    status, report = check(*real)
    assert status == 1
    assert "lacks rotor inertia or friction" in report["findings"][0]["problem"]
    assert check(*real, "armature=0.1", "friction=1")[0] == 0


def test_a_gripper_among_the_joints_is_noted_with_the_option_that_leaves_it_out(check):
    text = ARM.replace("elbow", "finger")
    (finding,) = (x for x in check(text)[1]["findings"] if x["code"] == "gripper")
    assert finding["place"] == "joint 'finger'" and "`--joints shoulder`" in finding["cure"]
    assert "gripper" not in codes(check(text, "--joints", "shoulder")[1])


def test_strict_fails_on_a_warning(check):
    assert [check(text, "--strict")[0] for text in (ARM, with_limit(effort=0))] == [0, 1]


def test_each_cure_for_a_massless_finger_works_as_typed(check):
    text = extended('<link name="tip"/>' + joint("it's a finger", "lower", "tip", "continuous"))
    status, report = check(text)
    assert (status, report["singular_joints"]) == (1, ["it's a finger"])
    options = re.findall("`(.*?)`", report["findings"][0]["cure"])
    assert options[0] == "--joints shoulder elbow"
    assert [check(text, *shlex.split(option))[0] for option in options] == [0, 0]


def test_the_text_has_what_the_json_has(check, capsys, tmp_path):
    _, report = check(with_limit(effort=1), "--joints", "elbow")
    assert main(["check", str(tmp_path / "arm.urdf"), "--joints", "elbow"]) == 1
    text = " ".join(capsys.readouterr().out.split())
    assert "shoulder locked at 0" in text
    assert "4 kg, of which 1.5 kg moves" in text
    assert "2.943 294%" in text
    assert all(report["findings"][0][key] in text for key in ("place", "problem", "cure"))


def test_an_unreadable_robot_is_bad_input_with_every_flaw_in_the_json(check):
    status, report = check(spoiled("0 1 0", "0 0 0", spoiled("2.5", "2,5")))
    assert (status, report["ok"], codes(report)) == (2, False, ["number", "axis"])
    assert check("no_such_robot")[0] == 2


def test_output_writes_a_urdf_and_never_over_the_input(check, tmp_path):
    path = tmp_path / "puma.urdf"
    assert check("puma560", "-o", str(path))[0] == 0
    before = path.read_bytes()
    assert check(path)[1]["total_mass"] == pytest.approx(23.45)
    assert main(["check", str(path), "-o", str(path)]) == 2
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("so101_onshape", "limit-made-up"),
        ("baxter_dual", "gravity-over-effort"),
        ("two_joint_bullet", "gravity-zero"),
        ("panda_no_inertials", "no-mass"),
        ("mycobot280_bad_inertia", "mass-implausible"),
        ("iiwa14_drake", "rotor-unused"),
    ],
)
def test_a_real_files_known_flaw_is_found(check, test_data, name, code):
    assert code in codes(check(test_data / "robots" / f"{name}.urdf")[1])


@pytest.mark.parametrize("name", ["ur5", "ur5e_ros2", "fr3_hand", "iiwa14_drake"])
def test_a_sound_real_file_raises_no_alarm(check, test_data, name):
    assert check(test_data / "robots" / f"{name}.urdf", "--strict")[0] == 0
