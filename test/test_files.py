"""No command destroys what it did not write, a recording or a live tuning."""

import pytest

import lagrange_control as lc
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
