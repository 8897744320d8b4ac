"""Weighing what the tool carries, and gripping it."""

import numpy as np
import pytest
from support.arms import robot_of
from support.closed_loop import POSE, Bench

import lagrange_control as lc

CENTER = [0.03, -0.02, 0.08]
UR5 = lc.load_robot("ur5", armature=0.2, friction=1.0)


@pytest.mark.parametrize(
    ("mass", "settings"),
    [
        (2.0, {}),
        (2.0, {"payload_mass": 1.0, "law": "joint_impedance"}),
        (0.0, {"payload_mass": 1.0, "payload_inertia": [0.01, 0, 0, 0.01, 0, 0.01]}),
    ],
    ids=["new", "heavier", "gone"],
)
def test_a_load_becomes_the_payload_in_spite_of_unknown_friction(mass, settings):
    plant = {"payload_mass": mass, "payload_center": CENTER, "hidden_friction": 0.3}
    bench = Bench(UR5, rate=125.0, plant=plant, **settings).run(0.6)
    goal, start, way = bench.controller.weigh(), bench.model.pose(bench.plant.position, "tool0"), []
    while goal.outcome is None:
        way.append(bench.model.pose(bench.run(0.2).plant.position, "tool0")[:3, 3] - start[:3, 3])
    assert goal.outcome is lc.Outcome.SUCCEEDED and np.linalg.norm(way, axis=1).max() < 0.06
    found = bench.controller.settings
    assert found.payload_mass == goal.mass == pytest.approx(mass, rel=0.02)
    assert found.payload_center == pytest.approx(CENTER if mass else [0, 0, 0], abs=0.01)
    assert not any(found.payload_inertia)


def test_a_weighing_that_cannot_be_trusted_changes_nothing():
    bench = Bench(UR5, rate=125.0, payload_mass=0.1).run(0.02)
    goal = bench.controller.weigh()
    with pytest.raises(lc.TrajectoryError, match="at rest"):
        bench.run(1.0).controller.weigh()
    bench.controller.stop()
    assert goal.outcome is lc.Outcome.PREEMPTED and goal.mass is None
    assert bench.controller.settings.payload_mass == 0.1

    turntable = Bench(lc.load_robot("pendulum", gravity=[0, 9.81, 0]), [0.0], rate=50.0)
    goal = turntable.controller.weigh()
    turntable.run(4.1)
    assert goal.outcome is lc.Outcome.MISSED_GOAL and "do not feel" in goal.message

    numb = lc.Controller(bench.model, command_interface="position")
    numb.step(0.0, POSE)
    with pytest.raises(lc.InputError, match="measured effort"):
        numb.weigh()


class Hand:
    """The finger meets an object of 200 N·m/rad at 0.2 rad. Its motor could give 50 N·m."""

    def __init__(self, **settings):
        self.start = np.array([0, 0.4, 0, -1.5, 0, 1, 0, 0.0])
        self.model = lc.Model(robot_of("gripper_arm", armature=0.02))
        self.plant = lc.Plant(self.model, position=self.start)
        self.controller = lc.Controller(self.model, rate=250.0, move_speed=0.5, **settings)

    def run(self, seconds):
        """The torques on the object."""
        forces, plant, finger = [], self.plant, np.eye(8)[7]
        for _ in range(round(250 * seconds)):
            command = self.controller.step(plant.time, plant.position, plant.velocity)
            depth = plant.position[7] - 0.2
            forces.append(max(200 * depth + 2 * plant.velocity[7], 0) * (depth > 0))
            if isinstance(command, lc.MotorCommand):
                plant.step(command._replace(effort=command.effort - forces[-1] * finger), 0.004)
            else:
                plant.step(command - forces[-1] * finger, 0.004)
        return np.array(forces)


@pytest.mark.parametrize(
    ("settings", "grip"),
    [
        ({"collision_reaction": "stop"}, 10.0),
        ({"grip_force": {"finger": 3.0}, "command_interface": "mit"}, 3.0),
        ({"grip_force": {"finger": 3.0}, "law": "cartesian_impedance"}, 3.0),
    ],
)
def test_a_blocked_finger_squeezes_with_the_grip_force_and_lets_go_again(settings, grip):
    hand, finger = Hand(**settings), np.eye(8)[7]
    goal = hand.controller.move_to(hand.start + 0.7 * finger)
    forces = hand.run(1.4)
    assert goal.outcome is lc.Outcome.SUCCEEDED, hand.controller.cause
    assert forces[-1] == pytest.approx(grip, rel=0.02) and forces.max() < grip + 2.5  # the impact
    hand.controller.move_to(hand.start + 0.7 * finger + 0.1 * np.eye(8)[0])
    assert hand.run(0.6) == pytest.approx(grip, rel=0.05)
    goal = hand.controller.move_to(hand.start)
    assert hand.run(1.6)[-1] == 0 and goal.outcome is lc.Outcome.SUCCEEDED
    np.testing.assert_allclose(hand.plant.position, hand.start, atol=0.01)


def test_a_makers_light_finger_closes_on_nothing_and_opens_calmly(test_data):
    robot = lc.load_robot(test_data / "robots/panda_mimic.urdf", friction=2.0)
    start = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785, 0.03])
    bench = Bench(robot, start, plant={"hidden_friction": 0.3, "delay": 0.004})
    for opening in (0.002, 0.035):
        goal = bench.controller.move_to([*start[:7], opening])
        bench.run(1.6).assert_at_rest([*start[:7], opening], 0.0025)
        assert goal.outcome is lc.Outcome.SUCCEEDED, bench.controller.cause
