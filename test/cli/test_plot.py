import pytest

from lagrange_control import Log
from lagrange_control.cli.main import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Log(["joint1", "joint2"], [0, 0.1], [[0, 0], [1, 1]]).save("run.csv")
    return tmp_path


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("", ["run.png"]),
        ("--robot two_link", ["run.gif", "run.png"]),
        ("--robot two_link --output new/arm.gif", ["new/arm.gif"]),
        ("--joints joint2 --output curves.pdf", ["curves.pdf"]),
    ],
)
def test_the_output_names_what_is_drawn(folder, words, written):
    assert main(["plot", "run.csv", *words.split()]) == 0
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.*"))
    assert files == sorted([*written, "run.csv"])


def test_an_output_folder_stands_for_its_log(folder):
    assert main(["plot", ".", "--output", "curves.png"]) == 0
    assert (folder / "curves.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--output run.csv", "is an input"),
        ("--output arm.gif", "--robot"),
        ("--joints joint3", "Unknown joint 'joint3'"),
        ("--robot ur5 --output arm.gif", "no position for any joint of ur5"),
        ("--show", "no screen"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, capsys, words, message):
    assert main(["plot", "run.csv", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in folder.iterdir()] == ["run.csv"]
