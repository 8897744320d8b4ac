"""lagrange tune on a simulated arm."""

import json
import re

import pytest

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.files import writing
from lagrange_control.settings.config import read_config

WORDS = ["tune", "pendulum", "--rate", "100"]


def test_it_writes_a_config_that_simulate_takes_and_a_report(tmp_path, capsys):
    config = tmp_path / "arm.yaml"
    flaws = ["hidden_armature=0.3", "hidden_friction=0.4", "delay=0.01"]
    world = ["floor=-3", "initial_position=0.3", "planes=[0,0,-2,0,0,1]"]
    assert main([*WORDS, "-o", str(config), "--json", "--set", *flaws, *world]) == 0
    result = json.loads(capsys.readouterr().out)
    [joint] = result["joints"].values()
    assert joint["armature"] == pytest.approx(0.3, rel=0.03)
    assert result["margins"]["gain"] >= 6
    values = read_config(config, "lagrange_watchdog")
    assert (values["floor"], "delay" in values) == (-3, False)
    assert list(values["planes"]) == [0, 0, -2, 0, 0, 1]
    page = config.with_suffix(".html").read_text()
    assert page.count("<img") == 1
    assert "The arm is tuned." in page
    assert f"lagrange simulate pendulum --config {config}" in page
    again = ["--config", str(config), "--no-pictures", "--json", "-o", str(tmp_path)]
    assert main(["simulate", "pendulum", *again, "--set", "delay=0.01"]) == 0
    assert json.loads(capsys.readouterr().out)["rms_error_mrad"] < 1
    assert lc.load_log(tmp_path / "run.csv").position[0] == pytest.approx([0.3])


def test_the_next_command_keeps_the_kind_of_drive(tmp_path, capsys):
    assert main([*WORDS, "-o", str(tmp_path / "arm.yaml"), "--set", "drive_kind=harmonic"]) == 0
    assert capsys.readouterr().out.endswith("arm.yaml --set drive_kind=harmonic\n")


def test_weighed_links_go_into_a_urdf_that_the_config_names(tmp_path, capsys):
    config, urdf = tmp_path / "arm.yaml", tmp_path / "arm_weighed.urdf"
    arm = ["command_interface=mit", "mass_scale=1.2", "hidden_friction=0.1", "effort=30"]
    assert (
        main([*WORDS, "-o", str(config), "--poses", "3", "--known-mass", "0.5", "--set", *arm]) == 0
    )
    assert f"Next: lagrange simulate {urdf}" in capsys.readouterr().out
    assert read_config(config, "lagrange_controller")["robot"] == str(urdf)
    before, after = (lc.Model(lc.load_robot(x)).gravity([1.0]) for x in ("pendulum", urdf))
    assert after == pytest.approx(1.2 * before, rel=0.04)


def test_a_stop_leaves_an_earlier_tuning_alone(tmp_path, capsys):
    with writing([config := tmp_path / "arm.yaml"]):
        config.write_text("rate: 100\n")
    stuck = ["--set", "hidden_friction=[1000,0.5]", "hidden_armature=0.2"]
    assert main(["tune", "two_link", "--rate", "100", "-o", str(config), *stuck]) == 1
    assert "did not move" in capsys.readouterr().err
    assert config.read_text() == "rate: 100\n"
    page = (tmp_path / "arm.partial.html").read_text()
    assert re.search(r"is not tuned\. \w+ did not move.*a simulated arm", page)
    kept = read_config(tmp_path / "arm.partial.yaml", "lagrange_controller")
    assert sum(key.endswith(".armature") for key in kept) == 1


@pytest.mark.parametrize(
    "words", [["-o", "arm.html"], ["--live", "--geared"], ["--rate", "0"], ["--poses", "3"]]
)
def test_bad_options_are_refused(words, capsys):
    assert main([*WORDS, *words]) == 2
    assert capsys.readouterr().err.startswith("error:")


def test_a_real_arm_s_config_says_that_it_is_from_a_simulation(tmp_path, capsys):
    config = tmp_path / "arm.yaml"
    assert main([*WORDS, "-o", str(config), "--set", "profile=ur"]) == 0
    page = config.with_suffix(".html").read_text()
    for text in (capsys.readouterr().err, config.read_text(), page):
        assert "tuned a simulated arm" in text
    assert read_config(config, "lagrange_controller")["profile"] == "ur"
    assert read_config(config, "lagrange_controller")["tuned_in_simulation"] is True


def test_an_unwritable_output_is_refused_before_the_arm_moves(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(lc.Plant, "step", lambda *_: pytest.fail("The arm moved."))
    (tmp_path / "file").touch()
    (tmp_path / "arm.html").mkdir()
    for output in ("file/new/arm.yaml", "arm.yaml"):
        assert main([*WORDS, "-o", str(tmp_path / output)]) == 2
        assert "Cannot write" in capsys.readouterr().err


def test_a_config_that_cannot_be_written_after_all_is_printed(tmp_path, capsys, monkeypatch):
    step = lc.Plant.step

    def block_the_folder(plant, *arguments):
        (tmp_path / "out").touch()
        step(plant, *arguments)

    monkeypatch.setattr(lc.Plant, "step", block_the_folder)
    assert main([*WORDS, "-o", str(tmp_path / "out/arm.yaml"), "--set", "hidden_armature=0.3"]) == 2
    text = capsys.readouterr().err.partition("by hand:")[2].partition("error:")[0]
    (tmp_path / "saved.yaml").write_text(text)
    values = read_config(tmp_path / "saved.yaml", "lagrange_controller")
    assert values["joint.joint1.armature"] == pytest.approx(0.3, rel=0.03)
