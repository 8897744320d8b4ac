import json
from dataclasses import replace

import numpy as np
import pytest

from lagrange_control import LagrangeWarning, Log, load_robot
from lagrange_control.description.geometry import Mesh, Visual
from lagrange_control.report.replay import Replay

pytest.importorskip("viser")
from lagrange_control.report.view.scene import Meshes, matte_glb, serving


@pytest.fixture
def view():
    with serving(load_robot("two_link"), 0) as view:
        yield view


def assert_elbow_at(arm, angle):
    expected = [0.5 * np.cos(angle), 0, 0.5 * np.sin(angle)]
    assert arm.links["link2"].position == pytest.approx(expected, abs=1e-6)


def test_the_page_is_for_this_computer_alone(view):
    assert view.server.get_host() == "127.0.0.1"
    assert "request_share_url" in vars(type(view.server))


def test_a_slider_and_its_box_follow_each_other(view):
    from lagrange_control.report.view.player import Sliders

    sliders = Sliders(view)
    first = sliders.inputs[0]
    first.slider.value = 1.0
    sliders.update(0.0)
    assert_elbow_at(view.arm, 1.0)
    assert view.arm.links["link1"].wxyz == pytest.approx([np.cos(0.5), 0, -np.sin(0.5), 0])
    assert first.number.box.value == "1.000"
    upper = first.slider.max
    for text, angle, problem in [
        ("-", 1.0, ""),
        ("-.5 rad", -0.5, ""),
        ("nan", -0.5, "no number"),
        ("99", upper, "not between"),
    ]:
        first.number.box.value = text
        sliders.update(0.0)
        assert first.slider.value == angle
        assert (
            problem in first.number.warning.content if problem else not first.number.warning.content
        )


def test_a_log_plays_in_a_loop_until_a_time_is_chosen(view):
    from lagrange_control.report.view.player import Player

    q = np.array([[0.0, 0.0], [1.0, 0.0]])
    log = Log(["joint1", "joint2"], [100, 102], q, reference_position=np.add(q, [0.0015, 0]))
    player = Player(view, Replay(view.model.robot, log))
    assert player.overlays.factor == 50  # 1.35 mm becomes at most a tenth of the reach
    for elapsed, angle in [(1.0, 0.5), (1.5, 0.25)]:
        player.update(elapsed)
        assert_elbow_at(view.arm, angle)
        assert_elbow_at(player.overlays.ghost, angle + 0.075)
    player.go_to.box.value = "101,5"
    for _ in range(2):
        player.update(1.0)
        assert_elbow_at(view.arm, 0.75)


def test_live_states_are_matched_by_name_and_bad_ones_passed_over(view):
    from lagrange_control.report.view.player import LiveStates

    live = LiveStates(view)
    for names, positions, status, angle in [
        ([], [], "Waiting", 0),
        (["other"], [1.0], "The states name other joints: other", 0),
        (["other", "joint1"], [1.0, 0.5], "Live. No state for joint2.", 0.5),
        (["joint1"], [], "Live. No state for joint2.", 0.5),
        (["joint2", "joint1"], [0.1, np.nan], "Live. The robot lacks other.", 0.5),
    ]:
        live.receive(names, positions)
        assert live.status().startswith(status)
        live.update(0.0)
        assert_elbow_at(view.arm, angle)


def test_a_mesh_with_vertex_colours_is_not_left_with_the_default_metal():
    box = pytest.importorskip("trimesh").creation.box()
    box.visual.vertex_colors = [255, 0, 0, 255]
    glb = matte_glb(box)
    tree = json.loads(glb[20 : 20 + int.from_bytes(glb[12:16], "little")])
    material = tree["materials"][tree["meshes"][0]["primitives"][0]["material"]]
    assert material["pbrMetallicRoughness"]["metallicFactor"] == 0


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


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("meshes/a.stl", "A relative path starts at {folder}"),
        ("file:///absent/a.stl", "there is no such file"),
        ("package://absent/a.stl", "Source the workspace"),
        ("package://{folder.name}/a.stl", "there is no file {folder}/a.stl"),
    ],
)
def test_the_advice_for_a_missing_mesh_suits_its_address(tmp_path, name, advice):
    pytest.importorskip("trimesh")
    robot, name = load_robot("pendulum"), name.format(folder=tmp_path)
    root = replace(robot.links[0], visuals=(Visual(Mesh(name)),))
    meshes = Meshes(replace(robot, links=(root, *robot.links[1:]), path=tmp_path / "arm.urdf"))
    assert advice.format(folder=tmp_path) in meshes.problems[name]
