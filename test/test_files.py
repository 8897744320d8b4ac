"""No command destroys what it did not write, a recording or a live tuning."""

import pytest

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.files import check_outputs, writing


def command(path, text, **options):
    check_outputs([path])
    with writing([path], **options):
        path.write_text(text)


def contents(folder):
    return {x.name: x.read_text() for x in folder.glob("[!.]*")}


def test_a_command_replaces_its_own_output_until_it_is_edited(tmp_path):
    command(path := tmp_path / "a.yaml", "first")
    command(path, "second")
    assert contents(tmp_path) == {"a.yaml": "second"}
    path.write_text("second, edited")
    with pytest.raises(lc.InputError, match=r"a\.yaml is not overwritten"):
        command(path, "third")
    assert contents(tmp_path) == {"a.yaml": "second, edited"}


def test_what_is_precious_is_kept_under_a_numbered_name(tmp_path):
    command(path := tmp_path / "a.yaml", "live", precious=True)
    with pytest.warns(lc.LagrangeWarning, match=r"kept as a\.1\.yaml"):
        command(path, "live again", precious=True)
    with pytest.warns(lc.LagrangeWarning, match=r"kept as a\.2\.yaml"):
        command(path, "simulated")
    command(path, "last")
    assert contents(tmp_path) == {"a.1.yaml": "live", "a.2.yaml": "live again", "a.yaml": "last"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    check_outputs([path := tmp_path / "a.yaml"])
    path.write_text("mine")
    with pytest.warns(lc.LagrangeWarning), writing([path]):
        path.write_text("result")
    assert contents(tmp_path) == {"a.1.yaml": "mine", "a.yaml": "result"}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("tune pendulum -o out.yaml", "out.yaml"),
        ("tune pendulum -o out.yaml", "out.html"),
        ("excite pendulum -o out.csv", "out.png"),
        ("retime pendulum path.csv -o out.csv", "out.csv"),
        ("identify pendulum path.csv -o out.urdf", "out.urdf"),
        ("simulate pendulum -o .", "run.csv"),
        ("compare pendulum -o out.png", "out.png"),
        ("size pendulum", "size.png"),
        ("plot path.csv", "path.png"),
        ("derive pendulum -o out.tex", "out.tex"),
        ("check pendulum -o out.urdf", "out.urdf"),
    ],
)
def test_every_command_leaves_a_users_file_alone(line, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "path.csv").write_text("time,joint1/position\n0,0\n1,1\n")
    (tmp_path / name).write_text("mine")
    assert main(line.split()) == 2
    assert f"{name} is not overwritten" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_running_a_command_again_just_works(tmp_path):
    for digits in "34":
        assert main(["derive", "pendulum", "--digits", digits, "-o", str(tmp_path / "a.tex")]) == 0
    assert list(contents(tmp_path)) == ["a.tex"]
