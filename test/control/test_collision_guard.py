"""Streams of joint targets that lead a ball on a slide into a wall, which it touches at 0.4."""

import numpy as np
import pytest

import lagrange_control as lc

STEP = 0.005
WALL = [0.51, 0, 0, 0.02, 1, 1]
SLIDE = """<robot name="slide"><link name="base"/><link name="cage">{}</link>
  <link name="rail"><collision><origin xyz="0 0 -0.3"/>
    <geometry><sphere radius="0.01"/></geometry></collision></link>
  <link name="ball"><collision><geometry><sphere radius="0.1"/></geometry></collision>
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="cage" type="fixed"><parent link="base"/><child link="cage"/></joint>
  <joint name="rail" type="fixed"><parent link="base"/><child link="rail"/></joint>
  <joint name="x" type="prismatic"><parent link="rail"/><child link="ball"/>
    <limit lower="-1" upper="2" effort="90" velocity="1"/></joint></robot>"""


def farthest(robot, start, seconds, every, target):
    """How far the ball gets. It is heavier than the controller knows, and its commands are late."""
    model = lc.Model(robot)
    plant = lc.Plant(model, position=[start], mass_scale=1.1, delay=STEP)
    controller, path = lc.Controller(model, rate=1 / STEP, move_speed=1.0), []
    for step in range(round(seconds / STEP)):
        state = plant.measure()
        plant.step(controller.step(state.time, state.position, state.velocity), STEP)
        if step % every == 0 and controller.mode == "engaged":
            controller.set_joint_target([target(plant.time)])
        path.append(plant.position[0])
    assert controller.mode == "stopped" and "short of a collision" in controller.cause
    return max(path)


@pytest.mark.parametrize("target", [lambda t: 1.5, lambda t: 0.5 * t], ids=["jump", "ramp"])
def test_a_stream_of_joint_targets_is_stopped_short_of_a_wall(target):
    robot = lc.robot_from_text(SLIDE.format(""), boxes=WALL)
    assert 0.2 < farthest(robot, 0.0, 1.5, 4, target) < 0.395


def test_small_steps_with_pauses_do_not_creep_into_a_wall():
    robot = lc.robot_from_text(SLIDE.format(""), boxes=WALL)
    assert farthest(robot, 0.3945, 4.0, 80, lambda t: 0.3945 + 0.0005 * t) < 0.396


def test_inside_a_concave_cage_the_arm_may_move_and_is_stopped_at_the_wall(tmp_path):
    ring = pytest.importorskip("trimesh").creation.annulus(0.5, 0.52, 3.0)
    ring.export(tmp_path / "cage.stl")
    mesh = '<collision><geometry><mesh filename="cage.stl"/></geometry></collision>'
    (tmp_path / "a.urdf").write_text(SLIDE.format(mesh))
    robot = lc.load_robot(tmp_path / "a.urdf")
    assert lc.collision_free(robot, np.array([[0.1], [0.42]])).tolist() == [True, False]
    assert 0.3 < farthest(robot, 0.1, 1.5, 4, lambda t: 0.1 + 0.3 * t) < 0.395
