"""The arm is heavier and has more friction than the controller knows, and its commands are late."""

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.motion.move import Move

START = np.array([0.0, -1.3, 1.4, -1.7, -1.57, 0.0])
WALL = [0.55, 0.45, 0.5, 1.0, 0.02, 1.0]  # to the left of the arm
STEP = 0.004


class Cell:
    def __init__(self, start=START, robot="ur5", scene=None, **settings):
        self.robot = lc.load_robot(robot, armature=0.2, **scene or {})
        self.model = lc.Model(self.robot)
        flaws = {"mass_scale": 1.03, "hidden_friction": 0.3, "delay": STEP}
        self.plant = lc.Plant(self.model, position=start, **flaws)
        self.controller = lc.Controller(self.model, rate=1 / STEP, **settings)
        self.path = []

    def run(self, seconds=30.0, goal=None, each=lambda: None):
        for _ in range(round(seconds / STEP)):
            if goal is not None and goal.outcome is not None:
                break
            each()
            state = self.plant.measure()
            self.plant.step(self.controller.step(state.time, state.position, state.velocity), STEP)
            self.path.append(self.plant.position.copy())
        return self

    def finish(self, goal):
        self.run(goal=goal).run(0.3)
        assert goal.outcome is lc.Outcome.SUCCEEDED, goal.message
        return np.array(self.path)

    def pose(self, q=START, shift=(0, 0, 0)):
        pose = self.model.pose(q, self.robot.tip)
        pose[..., :3, 3] += shift
        return pose


def test_a_joint_move_is_straight_in_the_joints_and_keeps_its_speed():
    cell, change = Cell(), np.array([1.0, 0.2, -0.4, 0.3, 0.0, 0.5])
    path = cell.finish(cell.controller.move_to(START + change))  # before the first state
    assert path[-1] == pytest.approx(START + change, abs=2e-3)
    assert abs(path - START - np.outer(path[:, 0], change)).max() < 0.01
    assert abs(np.diff(path[:, 0])).max() / STEP == pytest.approx(np.pi / 4, rel=0.05)


@pytest.mark.parametrize(
    ("robot", "start"), [("ur5", START), ("panda", [0, -0.3, 0, -1.9, 0, 1.7, 0.8])]
)
@pytest.mark.parametrize("by_joints", [False, True])
def test_the_tool_keeps_to_a_straight_line(robot, start, by_joints):
    cell = Cell(start, robot).run(0.4)
    goal = np.add(start, 0.4 * np.cos(np.arange(len(start))))
    ends = cell.pose(start), cell.pose(goal)
    move = cell.controller.move_to(
        goal if by_joints else ends[1], straight=True, velocity_share=0.4
    )
    path = cell.finish(move)[100:]
    line = ends[1][:3, 3] - ends[0][:3, 3]
    away = np.cross(cell.pose(path)[:, :3, 3] - ends[0][:3, 3], line / np.linalg.norm(line))
    assert np.linalg.norm(away, axis=1).max() < 1.5e-3
    assert cell.pose(path[-1]) == pytest.approx(ends[1], abs=3e-3)
    assert not by_joints or path[-1] == pytest.approx(goal, abs=3e-3)


def test_a_moving_arm_stops_smoothly_and_goes_to_the_nearest_solution():
    cell = Cell()
    first = cell.controller.move_to(START + 1.0)
    second = cell.run(0.6).controller.move_to(cell.pose(START - 0.2))
    path = cell.finish(second)
    assert first.outcome is lc.Outcome.PREEMPTED
    assert path[-1] == pytest.approx(START - 0.2, abs=2e-3)
    assert abs(np.diff(path, 2, axis=0)).max() / STEP**2 < 11


def test_a_move_that_is_planned_too_slowly_is_planned_again(monkeypatch):
    cell, starts, plan = Cell(), [], Move.trajectory
    cell.controller.move_to(START + np.eye(6)[0] * 2)
    cell.run(0.4)

    def slowly(move, state):
        starts.append(state[0, 0])
        cell.run(0.4)
        return plan(move, state)

    monkeypatch.setattr(Move, "trajectory", slowly)
    assert cell.finish(cell.controller.move_to(START))[-1] == pytest.approx(START, abs=2e-3)
    assert len(starts) == 2 and starts[1] > starts[0] + 0.5


def test_a_refused_move_says_why_and_leaves_the_motion_running():
    cell = Cell(scene={"floor": 0.0, "boxes": WALL}).run(0.1)
    running = cell.controller.move_to(START - np.eye(6)[0] / 2)
    for target, options, message in [
        (START + np.eye(6)[0] * 2.5, {}, "blocked: .* box 1.*MoveIt"),
        (cell.pose(shift=(2, 0, 0)), {}, r"out of reach.* 1\d\d\d mm"),
        (cell.pose(shift=(2, 0, 0)), {"straight": True}, "out of reach"),
        (
            cell.pose(START + np.eye(6)[0] * np.pi),
            {"straight": True},
            r"line fails \d+% of the way",
        ),
        (cell.pose(shift=(0, 0, -0.6)), {}, "only in collision.*floor"),
        (START + np.eye(6)[2] * 2, {}, "elbow_joint, 3.4, is outside"),
        ([0.3, 0.2, 0.4], {}, "6 joint positions or a 4 × 4 pose"),
        (START * np.nan, {}, "finite"),
        (START, {"speed": 1}, "Unknown setting"),
    ]:
        with pytest.raises(lc.LagrangeError, match=message):
            cell.controller.move_to(target, **options)
    cell.finish(running)


def test_an_arm_that_touches_may_move_away_but_no_deeper():
    height = Cell().pose()[2, 3]
    cell = Cell(scene={"boxes": [*Cell().pose()[:2, 3], height - 0.045, 0.2, 0.2, 0.1]}).run(0.4)
    assert lc.collisions(cell.robot, START)
    with pytest.raises(lc.TrajectoryError, match="blocked"):
        cell.controller.move_to(cell.pose(shift=(0, 0, -0.01)), straight=True)
    path = cell.finish(cell.controller.move_to(cell.pose(shift=(0, 0, 0.05)), straight=True))
    assert lc.collision_free(cell.robot, path[-1])
    cell.finish(cell.controller.move_to(cell.controller.cycle.q_d))  # it is there already


@pytest.mark.parametrize("points", [1, 4])
def test_a_plan_that_is_too_hard_is_slowed_along_its_path(points):
    shares = np.linspace(0, 1, points + 1)[1:, None]
    plan = lc.Trajectory(0.2 * shares[:, 0], START + shares * [1, 0, 0, 0, 0, 0.5])
    with pytest.raises(lc.TrajectoryError, match="past its"):
        Cell().run(0.1).controller.follow(plan)
    cell = Cell(slow_down_trajectories=True).run(0.1)
    goal = cell.controller.follow(plan)
    path = cell.finish(goal) - START
    assert 2 < goal.slowdown < 5 and path[-1, 0] == pytest.approx(1, abs=2e-3)
    assert abs(path[:, 5] - path[:, 0] / 2).max() < 0.01
    assert 0.6 * np.pi < np.diff(path[:, 0]).max() / STEP < np.pi
    assert cell.controller.follow(lc.Trajectory([3.0], [START])).slowdown == 1
    with pytest.raises(lc.TrajectoryError, match=r"Even 100 times slower.*upper limit"):
        cell.controller.follow(lc.Trajectory([0.1], [START + 2 * np.eye(6)[2]]), stream=False)


def test_a_colliding_trajectory_is_refused_unless_the_check_is_off():
    through = lc.Trajectory([4.0], [START + np.eye(6)[0] * 2.5])  # only its way there collides
    cell = Cell(scene={"boxes": WALL}, avoid_collisions=False).run(0.1)
    assert lc.collision_free(cell.robot, through.positions[0])
    cell.controller.follow(through)
    cell.controller.configure(avoid_collisions=True)
    with pytest.raises(lc.TrajectoryError, match=r"collides.* at [01]\.\d\d s, .* box 1"):
        cell.controller.follow(through)
    cell.finish(cell.controller.follow(lc.Trajectory([0.5], [START - 0.1])))


@pytest.mark.parametrize("speed", [0.03, 0.25])
def test_a_stream_of_poses_is_stopped_short_of_a_wall_and_may_then_leave(speed):
    start = START + np.eye(6)[0] * (0.47 if speed < 0.1 else 0.1)
    cell = Cell(start, scene={"boxes": WALL}, law="cartesian_impedance", avoid_collisions=True)
    controller = cell.controller

    def push():
        if controller.mode == "engaged":
            controller.set_target(cell.pose(start, (0, min(speed * cell.plant.time, 0.8), 0)))

    cell.run(2.0, each=push)
    assert controller.mode == "stopped" and "towards box 1" in controller.cause
    assert not any(lc.collisions(cell.robot, q) for q in cell.path[::10])
    assert lc.collisions(cell.robot, cell.path[-1], margin=0.01 + 0.15 * speed)
    controller.engage()
    controller.set_target(away := cell.pose(cell.path[-1], (0, -0.1, 0)))
    cell.run(1.0)
    assert controller.mode == "engaged"
    assert cell.pose(cell.path[-1])[:3, 3] == pytest.approx(away[:3, 3], abs=0.03)
