from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lagrange_control import LagrangeWarning, Log, LogError, Model, load_robot
from lagrange_control.description.geometry import Box, Cylinder, Mesh, Pose, Sphere, Visual
from lagrange_control.report import animation
from lagrange_control.report.animation import animate
from lagrange_control.report.camera import Camera, plane_normal
from lagrange_control.report.raster import Placed, shade
from lagrange_control.report.replay import Replay
from lagrange_control.report.skeleton import drawable_visuals
from lagrange_control.report.solids import first_hit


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


@given(
    st.sampled_from([Sphere(0.3), Cylinder(0.2, 0.7), Box((0.2, 0.4, 0.6))]), st.integers(0, 1000)
)
def test_a_ray_enters_where_marching_along_it_first_lands_inside(shape, seed):
    def inside(points):
        if isinstance(shape, Sphere):
            return np.linalg.norm(points, axis=1) <= 0.3
        if isinstance(shape, Box):
            return (np.abs(points) <= np.divide(shape.size, 2)).all(axis=1)
        return (np.hypot(*points.T[:2]) <= 0.2) & (np.abs(points[:, 2]) <= 0.35)

    random = np.random.default_rng(seed)
    direction = random.uniform(0.1, 1, 3) * random.choice([-1, 1], 3)
    direction /= np.linalg.norm(direction)
    start = random.uniform(-0.09, 0.09, 3) - direction
    steps = np.linspace(0, 1, 10_001)
    distance, normal = first_hit(shape, start[:, None], direction)
    assert distance[0] == pytest.approx(
        steps[inside(start + np.outer(steps, direction)).argmax()], abs=2e-4
    )
    assert np.linalg.norm(normal) == pytest.approx(1)
    assert not inside((start + distance * direction + 1e-3 * normal[:, 0])[None])[0]


def test_the_nearer_solid_hides_the_farther_in_either_order():
    near = Placed(Sphere(0.2), Pose((0, 0, 1)).matrix(), np.array([1.0, 0, 0]))
    far = Placed(Box((1, 1, 1)), Pose((0, 0, 2)).matrix(), np.array([0, 0, 1.0]))
    for solids in ([near, far], [far, near]):
        image = Image.new("RGB", (40, 40))
        depth = shade(image, solids, Camera(np.eye(3), 20.0, np.array([20.0, 20.0])))
        assert [np.argmax(image.getpixel((x, 20))) for x in (20, 28)] == [0, 2]
        assert depth[20, [20, 28, 38]] == pytest.approx([0.8, 1.5, np.inf], abs=0.01)


@pytest.mark.parametrize("visuals", [(), (Visual(Mesh("package://absent/link.stl")),)])
def test_a_skeleton_joins_the_joints_where_nothing_else_can_be_drawn(visuals):
    robot = load_robot("two_link")
    robot = replace(robot, links=tuple(replace(link, visuals=visuals) for link in robot.links))
    hub, bone, _ = drawable_visuals(robot)["link1"]
    ends = bone.origin.matrix() @ [[0, 0], [0, 0], [-0.25, 0.25], [1, 1]]
    assert bone.shape.length == 0.5
    assert pytest.approx(np.array([[0, 0, 0], [0.5, 0, 0]])) == ends[:3].T
    assert hub.origin.matrix()[:3, 2] == pytest.approx(robot.joint("joint1").axis)


def test_a_replay_matches_by_name_and_bridges_gaps():
    robot = load_robot("two_link")
    log = Log(["finger", "joint2"], [10, 11, 12], [[9, 0], [9, np.nan], [9, 4]])
    with pytest.warns(LagrangeWarning, match="no position for joint1"):
        assert Replay(robot, log).position(np.array([0.5, 9])).tolist() == [[0, 1], [0, 4]]
    with pytest.raises(LogError, match=r"joint1, joint2\. Its joints are: finger"):
        Replay(robot, log.select(["finger"]))


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", ["panda_no_inertials", "scara_icube", "two_joint_bullet"])
def test_one_row_of_a_real_robot_gives_one_picture(test_data, tmp_path, name):
    robot = load_robot(test_data / "robots" / f"{name}.urdf")
    animate(robot, Log(robot.joint_names, [0], [robot.values("nearest_zero")]), tmp_path / "a.gif")
    (frame,) = frames(tmp_path / "a.gif")
    assert np.count_nonzero(frame[30:-30].min(axis=-1) < 180) > 1000
