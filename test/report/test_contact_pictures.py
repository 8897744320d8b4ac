"""Pictures show the world, and the force on the tool."""

import numpy as np
import pytest
from PIL import Image

import lagrange_control as lc
from lagrange_control.report.replay import Replay

READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]


@pytest.fixture(scope="module")
def fall():
    """A Panda that falls on a plane: the robot, the surfaces and the log."""
    model = lc.Model(lc.load_robot("panda"))
    plant = lc.Plant(model, position=READY, planes=[0.4, 0, 0.589, 0, 0, 1])
    return model.robot, plant.surfaces, lc.simulate(plant, None, 0.05)


def test_the_plot_has_the_force(fall):
    axes = lc.plot(fall[2], show=False).axes[-1]
    assert axes.get_title("left") == "Force on the tool"
    assert axes.lines[2].get_ydata().max() == fall[2].external_wrench[:, 2].max() > 10


def test_the_animation_has_the_surface_and_an_arrow(fall, tmp_path):
    robot, surfaces, log = fall
    lc.animate(robot, log, tmp_path / "fall.gif", surfaces=surfaces)
    with Image.open(tmp_path / "fall.gif") as film:
        film.seek(1)
        red, green, blue = np.asarray(film.convert("RGB"), int)[50:].T
    assert ((red > green + 10) & (green > blue + 20)).sum() > 2000  # wood
    assert ((blue > green + 100) & (red > green + 60)).sum() > 20  # purple


def test_the_view_has_them_too(fall):
    pytest.importorskip("viser")
    from lagrange_control.report.view.player import Player
    from lagrange_control.report.view.scene import add_surfaces, serving

    robot, surfaces, log = fall
    with serving(robot, 0) as view:
        add_surfaces(view.scene, surfaces)
        player = Player(view, Replay(robot, log))
        player.update(0.04)
        tool, end = view.scene.get_handle_by_name("/force").points[0]
        assert end[2] < tool[2] - 0.01  # the tool presses down
        assert view.scene.get_handle_by_name("/surfaces/0").position[2] == pytest.approx(0.584)
