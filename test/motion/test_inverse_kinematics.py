import numpy as np
import pinocchio as pin
import pytest
from support.arms import robot_of

import lagrange_control as lc

READY = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785])


def planar(x, z, elbow):
    """The two-link arm's solution by the law of cosines, with the elbow's angle of this sign."""
    second = elbow * np.arccos((x**2 + z**2 - 0.5**2 - 0.4**2) / (2 * 0.5 * 0.4))
    return [np.arctan2(z, x) - np.arctan2(0.4 * np.sin(second), 0.5 + 0.4 * np.cos(second)), second]


@pytest.mark.parametrize("name", ["ur5", "panda", "scara"])
def test_poses_are_met_within_limits_and_no_farther_than_a_known_solution(name):
    robot, random = lc.load_robot(name), np.random.default_rng(0)
    model, peer = lc.Model(robot), pin.buildModelFromUrdf(str(robot.path))
    data, lower, upper = peer.createData(), peer.lowerPositionLimit, peer.upperPositionLimit

    def pose(q):
        pin.framesForwardKinematics(peer, data, q)
        return data.oMf[peer.getFrameId(robot.tip)].homogeneous

    known = random.uniform(lower, upper, (30, peer.nq))
    for goal in known[lc.collision_free(robot, known)]:
        near = np.clip(goal + random.normal(0, 0.6, peer.nq), lower, upper)
        q = lc.inverse_kinematics(model, pose(goal), near=near)
        assert pose(q) == pytest.approx(pose(goal), abs=2e-7)
        assert (lower <= q).all() and (q <= upper).all() and lc.collision_free(robot, q)
        assert np.linalg.norm(q - near) < np.linalg.norm(goal - near) + 0.01


def test_the_nearer_elbow_and_turn_are_taken_unless_they_collide():
    model, point = lc.Model(lc.load_robot("two_link")), [0.6, 0, 0.2]
    down, up = planar(0.6, 0.2, 1), planar(0.6, 0.2, -1)
    assert lc.inverse_kinematics(model, point, near=[0, 0.5]) == pytest.approx(down, abs=1e-5)
    turned = lc.inverse_kinematics(model, point, near=[20, -0.5])
    assert turned == pytest.approx([up[0] + 6 * np.pi, up[1]], abs=1e-5)
    floored = lc.Model(lc.load_robot("two_link", floor=-0.15))
    assert lc.inverse_kinematics(floored, point, near=[0, 0.5]) == pytest.approx(up, abs=1e-5)
    blind = lc.inverse_kinematics(floored, point, near=down, avoid_collisions=False)
    assert blind == pytest.approx(down)


def test_a_redundant_arm_moves_as_little_as_it_can():
    model = lc.Model(lc.load_robot("panda"))
    pose = model.pose(READY + 0.4, "panda_link8")
    q = lc.inverse_kinematics(model, pose.round(5), near=READY)
    self_motion = np.linalg.svd(model.jacobian(q, "panda_link8"))[2][-1]
    assert abs(self_motion @ (q - READY)) < 0.01


@pytest.mark.parametrize("decimals", [4, 5])
def test_a_typed_pose_is_reached_by_an_arm_with_five_joints(decimals):
    model, q = lc.Model(robot_of("servo_arm")), np.array([0.3, 0.9, -0.8, 0.6, 0.2])
    pose = model.pose(q, "tool").round(decimals)
    assert lc.inverse_kinematics(model, pose, near=q + 0.1) == pytest.approx(q, abs=3e-3)
    controller = lc.Controller(model, rate=125)
    goal = controller.set_target(pose)
    lc.simulate(lc.Plant(model, position=q + 0.02), controller, 2.5)
    assert goal.outcome is lc.Outcome.SUCCEEDED, goal.message


def test_joints_that_do_not_move_the_link_stay():
    model = lc.Model(lc.load_robot("panda"))
    pose = model.pose(READY + 0.7, "panda_link4")
    q = lc.inverse_kinematics(model, pose, near=READY, link="panda_link4")
    assert q == pytest.approx([*(READY + 0.7)[:4], *READY[4:]], abs=1e-5)


@pytest.mark.parametrize(
    ("scene", "pose", "message"),
    [
        ({}, [1.0, 0, 0], "no nearer than 100 mm"),
        ({}, [0.5, 0.02, 0], "no nearer than 20 mm"),
        ({"floor": -0.15}, [0.5, 0, -0.3], "only in collision.*floor"),
        ({}, np.zeros((4, 4)), "a rotation and a translation"),
        ({}, [0, 0, np.nan], "finite"),
    ],
)
def test_a_pose_that_cannot_be_had_says_why(scene, pose, message):
    with pytest.raises(lc.LagrangeError, match=message):
        lc.inverse_kinematics(lc.Model(lc.load_robot("two_link", **scene)), pose)
