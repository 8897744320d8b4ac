import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.logs.log import Conditions, LogWriter

EVENTS = ((0.25, "=HYPERLINK(1)"), (0.5, 'Mode: stopped. "a, b"\nrang at ±0.1.'))
CONDITIONS = Conditions("pid", payload_mass=2, limits={"error": {"a": 0.1, "b": np.inf}})


def log_with(events):
    return lc.Log(
        ("a", "b"), [0, 1], np.eye(2), events=events, conditions=CONDITIONS if events else None
    )


def test_events_come_back_and_leave_the_table_all_numbers(tmp_path):
    log_with(EVENTS[::-1]).save(path := tmp_path / "run.csv")
    assert lc.load_log(tmp_path).select(["b"]).events == EVENTS
    assert lc.load_log(tmp_path).select(["b"]).conditions == CONDITIONS
    assert np.loadtxt(path, delimiter=",", skiprows=1).shape == (2, 3)
    assert "0.25,'=HYPERLINK" in (tmp_path / "run.csv.events").read_text("utf-8")


def test_a_new_run_at_the_same_path_keeps_no_event_of_the_old(tmp_path):
    log_with(EVENTS).save(path := tmp_path / "run.csv")
    log_with(()).save(path)
    assert (lc.load_log(path).events, lc.load_log(path).conditions) == ((), None)
    log_with(EVENTS).save(path)
    with pytest.warns(lc.LagrangeWarning, match="is kept as"):
        LogWriter(path).append(log_with(()))
    assert (lc.load_log(path).events, lc.load_log(path).conditions) == ((), None)


@pytest.mark.parametrize("content", [b"soon,Stopped", b"1;Stopped", b"nan,a", b"\xff\xfe1\x00"])
def test_damaged_events_do_not_cost_the_log(tmp_path, content):
    log_with(()).save(path := tmp_path / "run.csv")
    (tmp_path / "run.csv.events").write_bytes(content)
    with pytest.warns(lc.LagrangeWarning, match="is ignored"):
        assert len(lc.load_log(path).time) == 2


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"limits": {"error": 1}}', b'{"payload_center": [1]}', b"\xff1"]
)
def test_damaged_conditions_do_not_cost_the_log(tmp_path, content):
    log_with(()).save(path := tmp_path / "run.csv")
    (tmp_path / "run.csv.conditions").write_bytes(content)
    with pytest.warns(lc.LagrangeWarning, match="is ignored"):
        assert lc.load_log(path).conditions is None


def test_margins_are_columns_and_no_joints(tmp_path):
    margins = {"speed": [0.25, 1.0], "=a,b": [0.0, 0.5]}
    log = lc.Log(["a"], [0, 1], [[1], [2]], margins=margins)
    log.save(tmp_path / "saved.csv")
    LogWriter(tmp_path / "recorded.csv").append(log)
    for path in tmp_path.glob("*.csv"):
        log = lc.load_log(path)
        assert log.joint_names == ("a",)
        assert {name: x.tolist() for name, x in log.margins.items()} == margins
    path.write_text("time,a/position,a/margin\n0,1,wide\n")  # a user's own column
    assert not lc.load_log(path).margins
    with pytest.raises(lc.LogError, match="margins must have shape"):
        lc.Log(["a"], [0], margins=margins)


@pytest.mark.parametrize(
    ("law", "error"),
    [("computed_torque", {"joint1": 0.05, "joint2": 0.2}), ("joint_impedance", {"joint1": 0.05})],
)
def test_a_simulated_run_keeps_its_payload_and_the_limits_that_held(law, error):
    model = lc.Model(lc.load_robot("two_link", effort=33))
    limits = {"max_tracking_error": 0.2, "path_tolerance": [0.05, 0], "max_speed": 2}
    controller = lc.Controller(model, law=law, payload_mass=0.5, **limits)
    conditions = lc.simulate(lc.Plant(model), controller, 0.002).conditions
    assert (conditions.law, conditions.payload_mass) == (law, 0.5)
    assert conditions.limits == {
        "error": error,
        "speed": {"joint1": 2, "joint2": 2},
        "effort": {"joint1": 33, "joint2": 33},
    }
