import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.logs.writer import LogWriter

EVENTS = ((0.25, "=HYPERLINK(1)"), (0.5, 'Mode: stopped. "a, b"\nrang at ±0.1.'))


def log_with(events):
    return lc.Log(("a", "b"), [0, 1], np.eye(2), events=events)


def test_events_come_back_and_leave_the_table_all_numbers(tmp_path):
    log_with(EVENTS[::-1]).save(path := tmp_path / "run.csv")
    assert lc.load_log(tmp_path).select(["b"]).events == EVENTS
    assert np.loadtxt(path, delimiter=",", skiprows=1).shape == (2, 3)
    assert "0.25,'=HYPERLINK" in (tmp_path / "run.csv.events").read_text("utf-8")


def test_a_new_run_at_the_same_path_keeps_no_event_of_the_old(tmp_path):
    log_with(EVENTS).save(path := tmp_path / "run.csv")
    log_with(()).save(path)
    assert lc.load_log(path).events == ()
    log_with(EVENTS).save(path)
    with LogWriter(path, ["a"], ["position"]) as writer:
        writer.append(0.0, position=[1.0])
    assert lc.load_log(path).events == ()


@pytest.mark.parametrize("content", [b"soon,Stopped", b"1;Stopped", b"nan,a", b"\xff\xfe1\x00"])
def test_damaged_events_do_not_cost_the_log(tmp_path, content):
    log_with(()).save(path := tmp_path / "run.csv")
    (tmp_path / "run.csv.events").write_bytes(content)
    with pytest.warns(lc.LagrangeWarning, match="is ignored"):
        assert len(lc.load_log(path).time) == 2
