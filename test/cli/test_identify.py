"""The commands excite and identify."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.measured_runs import measured, perturbed, torque_error

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.description.inertial import Inertial

ARM = lc.load_robot("two_link")
TRUTH = perturbed(ARM)
FIRST, SECOND = ARM.joint_names


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arm.urdf").write_bytes(ARM.urdf)
    measured(TRUTH).save("run.csv")


def lagrange(line):
    return main(shlex.split(line))


def test_excite_writes_a_motion_above_the_floor_a_preview_and_its_caution(capsys):
    assert lagrange(f"excite arm.urdf --pose 0.4,0 --range {SECOND}=-0.5:0.25 --cycles 1") == 0
    assert "nothing of cables or other obstacles" in capsys.readouterr().out
    q = lc.load_log("excitation.csv").position
    assert q[0].tolist() == [0.4, 0]
    assert -0.5 <= q[:, 1].min() < q[:, 1].max() <= 0.25
    assert lc.Model(ARM).pose(q, ARM.tip)[:, 2, 3].min() > 0
    assert Path("excitation.png").read_bytes().startswith(b"\x89PNG")


def test_excite_goes_below_the_root_only_without_a_floor(capsys):
    assert lagrange(f"excite arm.urdf --pose {FIRST}=-1.5") == 2
    assert lagrange(f"excite arm.urdf --pose {FIRST}=-1.5 --floor none --harmonics 3 --json") == 0
    assert json.loads(capsys.readouterr().out)["pose"][FIRST] == -1.5


def test_identify_writes_the_urdf_and_a_report_in_which_names_stay_text(capsys):
    log = measured(TRUTH, seed=1)
    log.save("<b>.csv")
    assert lagrange("identify arm.urdf run.csv --validate '<b>.csv' -o out/new.urdf") == 0
    assert "never seen" in capsys.readouterr().out
    assert torque_error(lc.load_robot("out/new.urdf"), TRUTH) < 0.005
    page = Path("out/new.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4 and "&lt;b&gt;.csv" in page and f"{SECOND}.friction" in page
    assert "out/new.urdf</code>. Use it" in page
    assert not re.search(r"<td>-?[\d.]+e-1\d", page)  # rounding's remains of a zero


def test_an_untrusted_fit_is_written_but_is_no_success():
    log = measured(TRUTH)
    replace(log, effort=log.effort / 10).save("amps.csv")
    assert lagrange("identify arm.urdf amps.csv") == 1
    assert Path("identified.urdf").exists() and Path("identified.html").exists()


def test_identify_takes_scales_and_couplings(capsys):
    log = measured(TRUTH)
    replace(log, effort=log.effort / [2, -4]).save("amps.csv")
    line = f"identify arm.urdf amps.csv --effort-scale 2 -4 --coupling {FIRST} {SECOND}=-1 --json"
    assert lagrange(line) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["trusted"] and printed["fitted"][0]["error_after"] < 0.02
    assert lc.load_robot("identified.urdf").couplings[0].ratios == ((FIRST, 1), (SECOND, -1))


def test_a_payload_is_printed_as_the_drivers_take_it(capsys):
    measured(TRUTH.with_payload(Inertial(0.5))).save("loaded.csv")
    assert lagrange("identify arm.urdf loaded.csv --payload --baseline run.csv") == 0
    calls = [shlex.split(x) for x in capsys.readouterr().out.splitlines() if "ros2 service" in x]
    ur, franka, rolling = (yaml.safe_load(call[-1]) for call in calls)
    assert rolling == {"payload": {"m": ur["mass"], "com": ur["center_of_gravity"]}}
    assert ur["mass"] == franka["mass"] == pytest.approx(0.5, rel=0.02)
    assert [ur["center_of_gravity"][axis] for axis in "xyz"] == franka["center_of_mass"]
    assert all(isinstance(x, float) for x in franka["load_inertia"] + franka["center_of_mass"])
    assert np.linalg.eigvalsh(np.reshape(franka["load_inertia"], (3, 3))).min() > 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("identify arm.urdf run.csv -o arm.urdf", "is an input"),
        ("identify arm.urdf run.csv -o ./run.csv", "is an input"),
        ("identify arm.urdf run.csv -o .", "cannot be"),
        ("identify arm.urdf absent.csv", "Cannot read"),
        ("identify arm.urdf run.csv --set effort_scale=2", "--effort-scale"),
        (f"identify arm.urdf run.csv --effort-scale {FIRST}=2 3", "names no joint"),
        ("identify ur5 run.csv", "no columns for"),
        ("excite arm.urdf -o arm.urdf", "is an input"),
        ("excite arm.urdf --pose 1 2 3", "3 values"),
        (f"excite arm.urdf --range {FIRST}=1", "takes 2 numbers"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(line, cause, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert lagrange(line) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
