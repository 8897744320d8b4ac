import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lagrange_control import InputError, Log, LogError, load_robot, plot
from lagrange_control.report.replay import extreme_rows


def panels(log, **options):
    figure = plot(log, show=False, **options)
    return {axes.get_title("left").split(",")[0]: axes for axes in figure.axes}


def test_each_known_quantity_gets_a_panel():
    q = np.array([[0.0, 1.0], [0.5, 1.0]])
    log = Log(["joint1", "joint2"], [0, 1], q, q, effort=q, command=q, reference_position=1.002 * q)
    drawn = panels(log, robot=load_robot("two_link"))
    assert list(drawn) == ["Position", "Tracking error", "Velocity", "Effort"]
    assert [axes.get_ylabel() for axes in drawn.values()] == ["rad", "mrad", "rad/s", "N·m"]
    np.testing.assert_allclose(drawn["Tracking error"].lines[0].get_ydata(), [0, 1])
    assert drawn["Tracking error"].get_title("right") == "peak: joint2, 2.00 mrad at 0.000 s"
    assert list(panels(Log(["a"], [0], effort=[[1]], command=[[2]]))) == ["Effort", "Command"]


def test_a_limit_is_named_and_drawn_once_its_joint_comes_near():
    robot = load_robot("scara")
    limits, q = robot.values("effort"), np.zeros((2, 4))
    log = Log(robot.joint_names, [0, 1], q, effort=[0.1 * limits, limits * [0, 0, -0.9, 0]])
    figure = plot(log, robot=robot, show=False)
    effort = figure.axes[-1]
    assert effort.get_title("right").endswith(f"N at 1.000 s, 90% of the {limits[2]:g} N limit")
    assert [line.get_ydata()[0] for line in effort.lines[4:]] == [-limits[2]]
    assert [text.get_text() for text in figure.legends[0].texts][1:3] == ["joint2", "joint3 (m, N)"]


def test_the_monitors_margins_get_a_panel_with_the_line_at_which_they_trip():
    log = Log(["a"], [0, 1], effort=[[0], [1]], margins={"speed": [0, 0.5], "ringing": [0.1, 1]})
    axes = panels(log)["Monitors' margins"]
    assert [line.get_ydata()[-1] for line in axes.lines] == [50, 100, 100]
    assert [text.get_text() for text in axes.get_legend().texts] == ["speed", "ringing"]


def test_waypoints_are_joined_by_the_controllers_spline():
    (axes,) = panels(Log(["a"], [0, 2], [[0], [1]])).values()
    assert np.interp(0.5, *axes.lines[0].get_data()) == pytest.approx(5 / 32, abs=1e-4)
    assert axes.collections[0].get_offsets().tolist() == [[0, 0], [2, 1]]


@given(st.integers(1, 3000), st.integers(0, 100))
def test_decimation_keeps_every_bins_extremes_in_order(count, seed):
    values = np.random.default_rng(seed).normal(size=count)
    values[1::7] = np.nan
    rows = extreme_rows(values, bins=50)
    assert len(rows) <= 102
    assert (np.diff(rows) > 0).all()
    assert {0, count - 1, np.nanargmin(values), np.nanargmax(values)} <= set(rows)


def test_a_long_log_keeps_its_spikes_and_a_zoom_shows_every_sample():
    effort = np.sin(np.arange(600_000) / 1e4)[:, None]
    effort[[123_457, 123_458]] = [[50], [-40]]
    axes = panels(Log(["a"], 1.7e9 + np.arange(600_000) / 1e3, effort=effort))["Effort"]
    time, drawn = axes.lines[0].get_data()
    assert len(drawn) < 4000
    assert (drawn.max(), drawn.min()) == (50, -40)
    assert time[drawn.argmax()] == pytest.approx(123.457, abs=1e-6)
    axes.set_xlim(123, 124)
    assert len(axes.lines[0].get_xdata()) == pytest.approx(1000, abs=3)


def test_seventy_joints_fit_above_the_panels(tmp_path):
    names = [f"left_arm_joint_{index}" for index in range(70)]
    figure = plot(Log(names, [0, 1], np.ones((2, 70))), tmp_path / "plot.png")
    figure.savefig(tmp_path / "again.png")  # Matplotlib 3.5 measures at the last dpi it drew with
    legend = figure.legends[0].get_window_extent()
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1
    assert legend.y0 > figure.axes[0].get_window_extent().y1


def test_names_stay_text(tmp_path):
    names = [r"$\frac$", "_hidden", "<b>&"]
    q = np.eye(3)
    figure = plot(Log(names, [0, 1, 2], q, reference_position=2 * q), tmp_path / "plot.svg")
    assert [text.get_text() for text in figure.legends[0].texts] == [r"\$\frac\$", *names[1:]]
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_run_that_diverged_is_still_drawn(tmp_path):
    q = np.array([[0.0], [1e308], [-np.inf], [np.nan]])
    plot(Log(["a"], np.arange(4), q, reference_position=-q), tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_saving_leaves_pyplot_alone(tmp_path):
    script = (
        "import sys, lagrange_control as lc; lc.plot(lc.Log(['a'], [0], [[1]]), sys.argv[1]);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "plot.png"], check=True)


def test_without_a_screen_no_figure_is_left_open():
    from matplotlib import pyplot

    before = pyplot.get_fignums()
    assert len(plot(Log(["a"], [0], [[1]])).axes) == 1
    assert pyplot.get_fignums() == before


def test_what_cannot_be_drawn_is_named(tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.png"):
        plot(Log(["a"], [0], [[1]]), tmp_path / "run.csv")
    with pytest.raises(LogError, match="nothing to draw"):
        plot(Log(["a"], [0]))
    with pytest.raises(InputError, match="takes a Log"):
        plot("run.csv")
