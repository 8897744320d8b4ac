"""Every public call, in any order, from one thread and from two."""

import contextlib
import threading

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support.closed_loop import POSE, Bench, Table, cruise, move

import lagrange_control as lc
from lagrange_control.control.registry import LAWS
from lagrange_control.trajectory.plan import Planner

START = np.array([0.3, 0.8])
ROBOT = lc.load_robot("two_link", armature=0.05)
SETTINGS = [
    *({"law": law} for law in LAWS),
    {"natural_frequency": 10},
    {"natural_frequency": None},
    {"natural_frequency": 9000},
    {"payload_mass": 0.01},
    {"transition_time": 0},
    {"torque_rate_limit": 2000},
    {"feedback_limit": 8},
    {"path_tolerance": 1e-5},
]


class Caller:
    """Makes the calls, and knows what must hold after them."""

    def __init__(self):
        self.bench = Bench(ROBOT, START, rate=200, max_speed=3)
        self.controller, self.goals = self.bench.controller, []

    def call(self, name, size):
        controller, target = self.controller, START + 0.2 * size
        with contextlib.suppress(lc.LagrangeError):
            if name == "follow":
                self.goals.append(controller.follow(lc.Trajectory([0.6], [target])))
            elif name == "follow later":
                start = self.bench.plant.time + 0.1
                self.goals.append(controller.follow(lc.Trajectory([0.6], [target]), start=start))
            elif name == "set_target":
                controller.set_target(controller.model.pose(target, "tool"))
            elif name == "cancel a goal":
                controller.cancel(self.goals[-1] if self.goals else None)
            elif name == "configure":
                controller.configure(**SETTINGS[round(abs(size) * (len(SETTINGS) - 1))])
            elif name == "read":
                assert np.isfinite([*controller.external_wrench, *controller.gains[0]]).all()
                assert np.isfinite(list(controller.estimates.values())).all()
            else:
                getattr(controller, name)()

    def step(self, count=1):
        commands = np.array(self.bench.run(count * self.bench.period).commands[-count:])
        assert (abs(commands) <= ROBOT.values("effort")).all()

    def assert_that_no_motion_outlives_a_stop(self):
        self.controller.stop()
        assert all(goal.outcome is not None for goal in self.goals)
        self.step(80)
        self.controller.engage()
        here = self.bench.plant.position
        self.step(80)
        assert abs(self.bench.plant.position - here).max() < 0.03


CALLS = ["follow", "follow later", "set_target", "cancel", "cancel a goal", "configure", "read"]
CALLS += ["engage", "standby", "stop", "coast"]


class Requests(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.caller = Caller()

    @rule(name=st.sampled_from(CALLS), size=st.floats(-1, 1))
    def call(self, name, size):
        self.caller.call(name, size)

    @rule(name=st.sampled_from(CALLS), size=st.floats(-1, 1), count=st.sampled_from([1, 2, 15]))
    def call_and_step(self, name, size, count):
        self.caller.call(name, size)
        with contextlib.suppress(lc.LagrangeError):  # of a motion from before the first step
            self.caller.step(count)

    @rule(value=st.sampled_from([np.nan, np.inf, 1e9, 0.0]))
    def bad_sample(self, value):
        if self.caller.controller.cycle is not None:
            self.caller.bench.run(self.caller.bench.period, lambda q, v: (q * 0 + value, v + value))

    @rule(size=st.floats(0, 1))
    def no_setting_resets_a_guard(self, size):
        controller = self.caller.controller
        before = controller.mode, controller.cause
        self.caller.call("configure", size)
        assert (controller.mode, controller.cause) == before

    @invariant()
    def at_most_one_goal_runs_and_only_while_engaged(self):
        running = sum(goal.outcome is None for goal in self.caller.goals)
        assert running <= (self.caller.controller.mode == "engaged")
        assert "law failed" not in self.caller.controller.cause

    def teardown(self):
        self.caller.assert_that_no_motion_outlives_a_stop()


TestRequests = Requests.TestCase
TestRequests.settings = settings(max_examples=20, stateful_step_count=30, phases=[Phase.generate])


def test_the_same_calls_from_a_second_thread():
    caller, rng, failures = Caller(), np.random.default_rng(0), []
    caller.step()

    def calls():
        try:
            for _ in range(400):
                caller.call(rng.choice(CALLS), rng.uniform(-1, 1))
        except Exception as error:
            failures.append(error)

    (thread := threading.Thread(target=calls)).start()
    while thread.is_alive():
        caller.step()
        assert "law failed" not in caller.controller.cause
    assert not failures
    caller.assert_that_no_motion_outlives_a_stop()


@pytest.mark.parametrize("requests", [("stop", "engage"), ("standby", "engage"), ("cancel",)])
def test_a_trajectory_that_is_being_checked_does_not_outlive_a_later_request(monkeypatch, requests):
    bench, prepare = Bench().run(0.02), Planner.prepare

    def meanwhile(*arguments):
        for request in requests:
            getattr(bench.controller, request)()
        return prepare(*arguments)

    monkeypatch.setattr(Planner, "prepare", meanwhile)
    assert bench.controller.follow(move(POSE, POSE + 0.2, 0.6)).outcome is lc.Outcome.PREEMPTED
    bench.run(0.3).assert_at_rest(POSE)


@pytest.mark.parametrize("change", ["gain", "law", "mode"])
def test_a_change_in_every_cycle_does_not_freeze_the_command(change):
    bench = Bench(ROBOT, START, rate=200)
    bench.controller.follow(move(START, START + 0.3, 1.0))
    for cycle in range(260):
        if change == "mode":
            (bench.controller.standby, bench.controller.engage)[cycle % 2]()
        elif change == "law":
            bench.controller.configure(law=("passivity", "computed_torque")[cycle % 2])
        else:
            bench.controller.configure(natural_frequency=25 + np.sin(cycle))
        bench.run(bench.period)
    np.testing.assert_allclose(bench.plant.position, START + 0.3 * (change != "mode"), atol=0.02)


def test_a_setting_does_not_reset_the_saturation_guard():
    others = {"max_tracking_error": 9, "max_blocking_torque": 0}
    bench = Table(gap=0.0, duration=0.6, saturation_time=0.3, **others)
    for change in range(15):
        bench.run(0.1).controller.configure(natural_frequency=25 + 0.1 * change)
    assert "effort limit" in bench.controller.cause


def test_a_target_right_after_cancel_starts_from_the_arm():
    bench = Bench(law="cartesian_impedance")
    bench.controller.set_target(bench.model.pose(POSE + 0.3 * np.eye(6)[0], "tool0"))
    here = bench.run(2.0).plant.position
    bench.controller.cancel()
    bench.controller.set_target(bench.model.pose(here, "tool0"))
    bench.velocities.clear()
    assert abs(np.array(bench.run(0.3).velocities)).max() < 0.02


def test_a_trajectory_that_waits_leaves_the_running_tolerance_in_force():
    bench = Bench(lc.load_robot("ur5", armature=0.1))
    tight = lc.Tolerances(path=dict.fromkeys(bench.model.joint_names, (0.005, 0.0)))
    bench.controller.follow(cruise(POSE, 0.2, 5.0), tolerances=tight)
    later = bench.run(0.6).controller.follow(lc.Trajectory([2.0], [POSE]), start=4.0)
    bench.plant.push([0, 0, -80], duration=0.1)
    bench.run(1.5).assert_at_rest()
    assert later.outcome is lc.Outcome.LEFT_PATH


def test_a_joint_that_is_let_go_far_away_returns_below_its_speed_limit():
    robot = lc.load_robot("pendulum", velocity=1.0)
    bench = Bench(robot, [1.0], law="joint_impedance", joint_stiffness=100).run(0.004)
    for step in range(1, 500):  # led away, whatever it commands
        bench.plant.place([1.0 - step / 500], [-0.5])
        bench.run(bench.period)
    bench.velocities.clear()
    bench.run(3.5).assert_at_rest([1.0], 0.01)
    assert abs(np.array(bench.velocities)).max() < 1.0
