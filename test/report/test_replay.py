"""What a replay knows of a log, and what it finds in it."""

from dataclasses import replace

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.report.replay import Curve, Findings, Replay, with_settings
from lagrange_control.report.text import number, with_unit
from lagrange_control.settings.catalog import all_settings

ROBOT = lc.load_robot("two_link")


def findings(log, **settings):
    return Findings(Replay(ROBOT, with_settings(log, ROBOT, all_settings(settings))))


def marks_of(log, **settings):
    return findings(log, **settings).marks


@pytest.fixture(scope="module")
def stopped():
    """A push passes max_tracking_error, and then drives the stopped arm on."""
    model = lc.Model(ROBOT)
    controller = lc.Controller(model, max_tracking_error=0.005)
    plant = lc.Plant(model, push_force=[0, 0, -30], push_start=0.05)
    return lc.simulate(plant, controller, 0.3), controller


def test_joints_are_matched_by_name_and_strangers_are_named():
    log = lc.Log(["finger", "joint2"], [10, 12], [[9, 0], [9, 4]], effort=np.ones((2, 2)))
    with pytest.warns(lc.LagrangeWarning) as warned:
        assert Replay(ROBOT, log).position([10.5, 99]).tolist() == [[0, 1], [0, 4]]
    assert [str(x.message) for x in warned] == [
        "The log has no position for joint1: drawn at rest.",
        "The log has joints that two_link lacks: finger.",
    ]
    with pytest.raises(lc.LogError, match=r"joint1, joint2\. Its joints are: finger"):
        Replay(ROBOT, log.select(["finger"]))


def test_a_slower_drivers_rows_are_joined_but_a_gap_is_unknown():
    times = np.arange(3000) / 1000
    values = np.where(np.arange(3000) % 20 == 0, times, np.nan)  # 50 Hz among rows at 1 kHz
    values[:200] = values[1001:1500] = np.nan
    values[2500:] = 1e300  # diverged
    kept = (times <= 2) | (times >= 2.3)  # and no rows at all for a while
    curve = Curve.from_column(times[kept], values[kept])
    assert curve.gaps() == pytest.approx(np.array([[0, 0.2], [1, 1.5], [2, 2.3], [2.48, 2.999]]))
    assert curve.at([0.21, 1, 1.5]) == pytest.approx([0.21, 1, 1.5])
    assert np.isnan(curve.at([0.1, 1.2, 2.1, 2.9])).all()


def test_a_preview_has_the_reference_and_the_torque_of_a_real_run():
    points = lc.Log(ROBOT.joint_names, [0, 0.6, 1.3], [[0, 0], [0.3, -0.2], [0.4, 0.2]])
    model = lc.Model(ROBOT)
    controller = lc.Controller(model)
    controller.follow(lc.Trajectory.from_log(points))
    run, replay = lc.simulate(lc.Plant(model), controller, 1.2), Replay(ROBOT, points)
    blended = run.time > 0.05  # the controller ramps its acceleration up from rest
    assert abs(replay.position(run.time) - run.reference_position)[blended].max() < 1e-6
    assert replay.efforts[0].at(0.3) == pytest.approx(run.effort[300, 0], rel=0.02)


@pytest.mark.parametrize(
    ("settings", "limits"),
    [
        ({"max_tracking_error": 0.2, "path_tolerance": [0.05, 0]}, [0.05, 0.2]),
        ({"max_tracking_error": 0.2, "law": "cartesian_impedance"}, [np.inf, np.inf]),
        ({}, [np.inf, np.inf]),
    ],
)
def test_a_log_without_limits_gets_only_those_that_the_settings_name(settings, limits, stopped):
    assert (
        findings(replace(stopped[0], conditions=None), **settings).error.limits.tolist() == limits
    )
    assert findings(stopped[0], **settings).error.limits.tolist() == [0.005, 0.005]


def test_a_robot_with_no_inertia_has_limits_too(stopped):
    bare = ROBOT.with_inertials({link.name: Inertial() for link in ROBOT.links})
    log = with_settings(replace(stopped[0], conditions=None), bare, all_settings({"max_speed": 2}))
    assert Findings(Replay(bare, log)).speed.limits.tolist() == [2, 2]


def test_passing_max_speed_is_marked():
    v = np.array([[0, 0], [0, -3], [0, 0]])
    (mark,) = marks_of(lc.Log(ROBOT.joint_names, [0, 1, 2], 0 * v, v, effort=v), max_speed=2)
    assert mark == (1, "limit", "The speed of joint2 reached its limit of 2 rad/s.")


def test_a_guard_that_trips_leaves_its_limit_and_the_stop_as_marks(stopped):
    log, controller = stopped
    limit, *_, stop = marks = marks_of(log)
    assert (limit.kind, stop.kind) == ("limit", "stop"), marks
    assert limit.text.endswith("reached its limit of 5 mrad.")
    assert 0.05 < limit.time < stop.time < limit.time + 0.005
    assert stop.text == f"Mode: stopped. {controller.cause}"
    exact = np.where((log.time > stop.time)[:, None], log.position, log.reference_position)
    inferred = marks_of(replace(log, events=(), reference_position=exact))[-1]  # an older log
    assert (inferred.kind, inferred.time) == ("stop", pytest.approx(stop.time, abs=0.002))


def test_after_a_stop_there_is_no_reference_and_no_error(stopped):
    log, controller = stopped
    replay, end = Replay(ROBOT, log), log.events[0].time
    assert replay.untracked == pytest.approx(np.array([[end, 0.3]]), abs=0.002)
    assert np.isnan([*replay.reference(0.2), replay.errors[0].at(0.2)]).all()
    figure = lc.plot(log, robot=ROBOT, show=False)
    position, error = figure.axes[:2]
    for line in (position.lines[2], error.lines[0]):  # the dashed reference, and the error
        time, values = line.get_data()
        assert time[np.isfinite(values)].max() == pytest.approx(end, abs=0.002)
    assert error.get_title("right").endswith("of the 5 mrad limit")
    assert controller.cause[:40] in figure.texts[0].get_text()


@pytest.mark.parametrize(
    "event", ["Mode: standby. A collision.", "Mode: engaged. It left its path."]
)
def test_whatever_ends_tracking_is_a_stop_even_if_the_arm_then_stands_still(event):
    t, q = np.arange(100) / 100, np.zeros((100, 2))
    reference = q + 0.01 * (t < 0.5)[:, None]
    events = [(0.1, "Mode: engaged."), (0.49, event)]
    log = lc.Log(ROBOT.joint_names, t, q, reference_position=reference, events=events)
    assert marks_of(log) == [(0.1, "mode", "Mode: engaged."), (0.49, "stop", event)]


def test_a_run_that_never_tracks_has_no_error():
    q = np.outer(np.arange(10), [0.1, 0])
    assert not Replay(
        ROBOT, lc.Log(ROBOT.joint_names, np.arange(10), q, reference_position=q)
    ).errors


def test_a_perfect_hold_before_a_motion_is_no_change_of_mode():
    q = np.outer(np.arange(-50, 50).clip(0), [0.001, 0])
    assert not marks_of(lc.Log(ROBOT.joint_names, np.arange(100), q, reference_position=1.01 * q))


def test_numbers_have_three_digits_and_a_unit():
    numbers = [with_unit(x, "m") for x in (-0.012345, 1234.5, -1e-12, np.nan, 2e9)]
    assert numbers == ["−0.0123 m", "1234 m", "0 m", "unknown", "2.00e+09 m"]
    assert [number(x) for x in (-5e-16, -0.0, -1.23456e-7)] == ["0", "0", "-1.235e-07"]
