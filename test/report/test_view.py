from dataclasses import replace

import numpy as np
import pytest

from lagrange_control import LagrangeWarning, Log, load_robot
from lagrange_control.description.geometry import Mesh, Visual
from lagrange_control.report.replay import Replay
from lagrange_control.report.view_scene import Meshes


@pytest.fixture
def view():
    pytest.importorskip("viser")
    from lagrange_control.report.view import serving

    with serving(load_robot("two_link"), 0) as view:
        yield view


@pytest.fixture
def controls(view):
    from lagrange_control.report import view_controls

    return view_controls


def assert_elbow_at(arm, angle):
    expected = [0.5 * np.cos(angle), 0, 0.5 * np.sin(angle)]
    assert arm.links["link2"].position == pytest.approx(expected, abs=1e-6)


def test_the_page_is_for_this_computer_alone(view):
    assert view.server.get_host() == "127.0.0.1"
    assert "request_share_url" in vars(type(view.server))


def test_sliders_pose_the_arm(view, controls):
    sliders = controls.Sliders(view)
    sliders.sliders[0].value = 1.0
    sliders.update(0.0)
    assert_elbow_at(view.arm, 1.0)
    turn = view.arm.links["link1"].wxyz
    assert turn == pytest.approx([np.cos(0.5), 0, -np.sin(0.5), 0])


def test_a_log_plays_in_a_loop_until_it_is_scrubbed(view, controls):
    q = np.array([[0.0, 0.0], [1.0, 0.0]])
    log = Log(["joint1", "joint2"], [100, 102], q, reference_position=q + 0.25)
    player = controls.Player(view, Replay(view.model.robot, log))
    for elapsed, angle in [(1.0, 0.5), (1.5, 0.25)]:
        player.update(elapsed)
        assert_elbow_at(view.arm, angle)
        assert_elbow_at(player.ghost, angle + 0.25)
    player.scrubber.value = 1.5
    for _ in range(2):
        player.update(1.0)
        assert_elbow_at(view.arm, 0.75)


def test_live_states_are_matched_by_name_and_bad_ones_passed_over(view, controls):
    follower = controls.Follower(view)
    for names, positions, status, angle in [
        ([], [], "Waiting", 0),
        (["other"], [1.0], "The states name other joints: other", 0),
        (["other", "joint1"], [1.0, 0.5], "Live, but for joint2", 0.5),
        (["joint1"], [], "Live, but for joint2", 0.5),
        (["joint2", "joint1"], [0.1, np.nan], "Live", 0.5),
    ]:
        follower.receive(names, positions)
        follower.update(0.0)
        assert follower.status.value.startswith(status)
        assert_elbow_at(view.arm, angle)


def test_meshes_come_in_metres_and_broken_ones_are_named(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    pytest.importorskip("collada")
    box = trimesh.creation.box((1, 2, 3))
    box.export(tmp_path / "box.STL", file_type="stl")
    collada = box.export(file_type="dae").decode()
    unit = '<unit name="millimeter" meter="0.001"/><up_axis>'
    (tmp_path / "small.dae").write_text(collada.replace("<up_axis>", unit, 1))
    (tmp_path / "broken.dae").write_text("<COLLADA")

    robot = load_robot("pendulum")
    names = ("box.STL", "small.dae", "broken.dae", "package://absent/box.obj")
    root = replace(robot.links[0], visuals=tuple(Visual(Mesh(name)) for name in names))
    meshes = Meshes(replace(robot, links=(root, *robot.links[1:]), path=tmp_path / "arm.urdf"))
    assert meshes.parts["box.STL"][0].extents == pytest.approx([1, 2, 3])
    assert meshes.parts["small.dae"][0].extents == pytest.approx([0.001, 0.002, 0.003])
    with pytest.warns(LagrangeWarning, match=r"2 of 4 meshes .* broken\.dae"):
        meshes.warn()
