import json
import os
import subprocess
import sys

import pytest

from lagrange_control.cli.main import main

MASSLESS_TIP = """<robot name="arm"><link name="base"/><link name="tip"/>
<link name="upper"><inertial><mass value="1"/><origin xyz="0 0 1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="shoulder" type="continuous"><parent link="base"/><child link="upper"/></joint>
<joint name="wrist" type="continuous"><parent link="upper"/><child link="tip"/></joint></robot>"""


def test_files_state_the_robot_joint_order_units_and_operation_count(tmp_path, capsys):
    for language in ("c", "cpp", "java", "matlab", "python"):
        words = ["codegen", "scara", "--language", language, "--output", str(tmp_path / language)]
        assert main([*words, "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        assert sorted(result["files"]) == sorted(map(str, (tmp_path / language).glob("[!.]*")))
        text = min(
            (tmp_path / language).glob("*ynamics.*"), key=lambda x: "inverse" not in x.name
        ).read_text()
        order = [text.index(f"'{joint}'") for joint in result["joints"]]
        assert order == sorted(order)
        assert all(part in text for part in ("'scara'", "(rad, N m)", "(m, N)"))
        counts = result["operations"]["inverse_dynamics"].values()
        assert f"inverse_dynamics {' '.join(map(str, counts))}" in " ".join(text.split())


def test_output_is_the_same_in_every_process_and_needs_neither_sympy_nor_pinocchio(tmp_path):
    script = """
import sys
from lagrange_control.cli.main import main
for language in ("c", "cpp", "java", "matlab", "python", "casadi"):
    assert main(["codegen", "ur5", "--language", language, "-o", sys.argv[1]]) == 0
assert not {"sympy", "pinocchio", "casadi"} & set(sys.modules)
"""
    for seed in "12":
        command = [sys.executable, "-c", script, tmp_path / seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    first, second = ({x.name: x.read_bytes() for x in (tmp_path / s).glob("[!.]*")} for s in "12")
    assert len(first) == 21
    assert first == second


def test_a_users_own_file_is_kept_but_generated_ones_are_replaced(tmp_path, capsys):
    words = ["codegen", "pendulum", "--name", "my arm", "-o", str(tmp_path)]
    assert main(words) == main([*words, "--float"]) == 0
    (tmp_path / "my_arm_example.c").write_text("mine")
    assert main(words) == 2
    assert "not overwritten" in capsys.readouterr().err
    assert (tmp_path / "my_arm_example.c").read_text() == "mine"
    assert "const float q[1]" in (tmp_path / "my_arm_dynamics.h").read_text()
    assert len(list(tmp_path.glob("[!.]*"))) == 3


def test_a_singular_robot_gets_everything_but_forward_dynamics(tmp_path, capsys):
    (tmp_path / "arm.urdf").write_text(MASSLESS_TIP)
    assert main(["codegen", str(tmp_path / "arm.urdf"), "-o", str(tmp_path)]) == 0
    assert (
        "Forward dynamics is left out. The mass matrix is singular: wrist"
        in capsys.readouterr().err
    )
    header = (tmp_path / "arm_dynamics.h").read_text()
    assert "arm_inverse_dynamics" in header
    assert "arm_forward_dynamics" not in header


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--language", "java", "--float"], "--float is for c"),
        (["-o", "taken"], "Cannot write"),
        (["--link", "nothing"], "Unknown link 'nothing'"),
        (["--payload", "base_link"], "No joint moves"),
        (["--language", "matlab", "--name", "x" * 40, "--derivatives"], "shorter --name"),
    ],
)
def test_bad_input_gets_a_message(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    assert main(["codegen", "pendulum", *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("order", [1, -1])
def test_derive_and_codegen_keep_each_others_matlab_files(order, tmp_path, capsys):
    commands = [["derive", "--format", "matlab"], ["codegen", "--language", "matlab"]][::order]
    first, second = ([*words, "pendulum", "-o", str(tmp_path)] for words in commands)
    assert main(first) == main(first) == 0
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    assert main(second) == 2
    assert "not overwritten" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before


def test_options_add_functions_and_matlab_names_those_that_are_left_over(tmp_path, capsys):
    words = ["codegen", "ur5", "--language", "matlab", "-o", str(tmp_path), "--json"]
    assert main([*words, "--friction", "--link", "tool0", "--payload"]) == 0
    functions = set(json.loads(capsys.readouterr().out)["operations"])
    assert {"friction", "pose_tool0", "gravity_with_payload"} < functions
    assert main([*words, "--friction", "--payload"]) == 0
    assert "ur5_jacobian_tool0.m, ur5_pose_tool0.m: left from" in capsys.readouterr().err
