"""What Jupyter shows of equations, robots and logs."""

import io
from dataclasses import replace

import numpy as np
from lxml import html
from PIL import Image

import lagrange_control as lc


def test_equations_are_mathematics():
    equations = lc.derive(lc.load_robot("two_link"), symbolic_parameters=True)
    shown = equations._repr_latex_()
    assert shown.count("$$") == 2
    assert shown.count(r"\begin{bmatrix}") == 4
    assert r"\dot{q}_{2}" in shown
    assert "0 &= {q}_{1}" in equations.constrained(holonomic=equations.q[0])._repr_latex_()


def test_showing_a_real_arm_derives_nothing():
    equations = lc.derive(lc.load_robot("panda"))
    assert "too long to show" in equations._repr_latex_()
    assert "M" not in vars(equations)


def test_a_robot_is_a_table_in_which_names_stay_text():
    robot = replace(lc.load_robot("ur5"), name="<b>arm</b>")
    table = html.fromstring(robot._repr_html_())
    assert table.findtext("caption").startswith("<b>arm</b>: ")
    heading, *rows = ([cell.text for cell in row] for row in table.iter("tr"))
    assert [row[0] for row in rows] == list(robot.joint_names)
    assert [float(row[heading.index("effort")]) for row in rows] == list(robot.values("effort"))


def test_a_log_is_its_plot_unless_it_holds_nothing_to_draw():
    time = np.linspace(0, 1, 20)
    picture = Image.open(io.BytesIO(lc.Log(("a",), time, time[:, None])._repr_png_()))
    assert np.asarray(picture).std() > 10
    assert lc.Log(("a",), time)._repr_png_() is None
