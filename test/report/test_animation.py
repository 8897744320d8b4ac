from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from lagrange_control import Log, Model, load_robot
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Pose, Sphere, Visual
from lagrange_control.report import animation
from lagrange_control.report.animation import Camera, Canvas, DrawnHull, animate
from lagrange_control.report.shapes import drawable_visuals, plane_normal, vertices


def frames(path):
    with Image.open(path) as gif:
        for index in range(gif.n_frames):
            gif.seek(index)
            yield np.asarray(gif.convert("RGB"), dtype=int)


def orange_balls(frame):
    """The pixels (x, y) of the two-link arm's masses."""
    red, green, blue = frame.transpose(2, 0, 1)
    return np.argwhere((green > 0.45 * red) & (green < 0.7 * red) & (blue < 0.3 * red))[:, ::-1]


def test_a_planar_arm_is_seen_square_on_with_up_up(tmp_path):
    log = Log(["joint2", "joint1"], [0, 0.1], [[0, 0], [0, np.pi / 2]])
    animate(load_robot("two_link"), log, tmp_path / "arm.gif")
    level, _, raised = map(orange_balls, frames(tmp_path / "arm.gif"))
    assert np.ptp(level[:, 0]) == pytest.approx(np.ptp(raised[:, 1]), abs=3)
    assert np.ptp(level[:, 0]) / np.ptp(level[:, 1]) == pytest.approx(0.513 / 0.126, rel=0.1)
    assert raised[:, 1].max() < level[:, 1].min()
    assert raised[:, 0].max() < level[:, 0].min()


def test_only_robots_that_move_in_one_plane_are_planar():
    assert plane_normal(Model(load_robot("triple_pendulum"))) == pytest.approx([0, -1, 0])
    assert plane_normal(Model(load_robot("scara"))) is None
    assert plane_normal(Model(load_robot("ur5"))) is None


def test_the_reference_is_a_ghost_and_a_long_run_is_played_faster(tmp_path, monkeypatch):
    monkeypatch.setattr(animation, "MOST_FRAMES", 3)
    robot = load_robot("ur5")
    q = np.array([[0, -1, 1, 0, 0, 0], [1, -1, 0.5, 0, 0, 0]])
    green = []
    for reference in (None, q - 0.4):
        log = Log(robot.joint_names, [0, 600], q, reference_position=reference)
        animate(robot, log, tmp_path / "arm.gif")
        *earlier, last = frames(tmp_path / "arm.gif")
        assert len(earlier) == 3
        green.append(np.count_nonzero(last[..., 1] > last[..., [0, 2]].max(axis=-1) + 10))
    assert green[0] < 20
    assert green[1] > 1500


def picture(*solids):
    """A canvas 2 m wide that looks along z, with each shape, place, turn and colour drawn."""
    canvas = Canvas(Image.new("RGB", (200, 200)), Camera(np.eye(3), 100.0, np.array([100, 100])))
    for shape, pose, rgb in solids:
        canvas.draw(DrawnHull(vertices([Visual(shape)], 0.01), np.array(rgb)), pose.matrix())
    return canvas


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (Sphere(0.6), np.pi * 0.36),
        (Cylinder(0.4, 1), np.pi * 0.16 * np.cos(0.5) + 0.8 * np.sin(0.5)),
        (Box((1, 0.8, 0.6)), 0.8 * np.cos(0.5) + 0.6 * np.sin(0.5)),
    ],
)
def test_a_tilted_solid_covers_the_area_of_its_outline(shape, area):
    image = picture((shape, Pose(rpy=(0.5, 0, 0)), (1, 1, 1))).image
    assert np.asarray(image).any(axis=2).sum() / 100**2 == pytest.approx(area, rel=0.03)


def test_a_ball_shows_as_far_as_it_sticks_out_of_a_wall_in_either_order():
    ball = Sphere(0.5), Pose((0, 0, 1.3)), (1, 0, 0)
    wall = Box((3, 3, 1)), Pose((0, 0, 1.5)), (0, 0, 1)
    for solids in ([ball, wall], [wall, ball]):
        canvas = picture(*solids)
        is_red = np.asarray(canvas.image).argmax(axis=2) == 0
        assert is_red.sum() / 100**2 == pytest.approx(np.pi * 0.4**2, rel=0.02)
    line = np.linspace([-0.9, 0, 0.95], [0.9, 0, 0.95], 181)
    left, right = canvas.visible(line)
    assert (left[-2], right[0]) == pytest.approx((100 - 34, 100 + 34), abs=2)


def test_a_link_with_no_visual_among_drawn_ones_gets_a_skeleton():
    robot = load_robot("two_link")
    assert "tool" not in drawable_visuals(robot)
    links = tuple(replace(x, visuals=()) if x.name == "link1" else x for x in robot.links)
    visuals = drawable_visuals(replace(robot, links=links))
    assert visuals["link1"][1].shape.length == 0.5
    assert visuals["link2"] == list(robot.link("link2").visuals)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_arm_is_left_out_while_its_pose_is_unknown(tmp_path):
    q = np.zeros((201, 2))
    q[30:70, 1] = q[80:120, 0] = np.nan
    log = Log(["joint1", "joint2"], np.arange(201) / 1000, q, reference_position=np.zeros((201, 2)))
    animate(load_robot("two_link"), log, tmp_path / "arm.gif")
    both, one, none, *_ = (len(orange_balls(frame)) for frame in frames(tmp_path / "arm.gif"))
    assert both > 1.3 * one > none == 0


@pytest.mark.parametrize("visuals", [(), (Visual(Mesh("package://absent/link.stl")),)])
def test_a_skeleton_joins_the_joints_where_nothing_else_can_be_drawn(visuals):
    robot = load_robot("two_link")
    robot = replace(robot, links=tuple(replace(link, visuals=visuals) for link in robot.links))
    hub, bone, _ = drawable_visuals(robot)["link1"]
    ends = bone.origin.matrix() @ [[0, 0], [0, 0], [-0.25, 0.25], [1, 1]]
    assert bone.shape.length == 0.5
    assert pytest.approx(np.array([[0, 0, 0], [0.5, 0, 0]])) == ends[:3].T
    assert hub.origin.matrix()[:3, 2] == pytest.approx(robot.joint("joint1").axis)


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ["panda_no_inertials", "scara_icube", "two_joint_bullet"])
def test_one_row_of_a_real_robot_gives_one_picture(test_data, tmp_path, name):
    robot = load_robot(test_data / "robots" / f"{name}.urdf")
    animate(robot, Log(robot.joint_names, [0], [robot.values("nearest_zero")]), tmp_path / "a.gif")
    (frame,) = frames(tmp_path / "a.gif")
    assert np.count_nonzero(frame[30:-30].min(axis=-1) < 180) > 1000
