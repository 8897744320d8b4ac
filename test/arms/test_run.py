"""`run` on the simulated arm. Its time is its own, so no result depends on the machine's load."""

import signal
import threading
import time

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.trajectory import goal as goals

pytestmark = pytest.mark.filterwarnings("ignore:.*cycles were late")
ROBOT = lc.load_robot("two_link")
START, TARGET = np.array([0.3, 0.6]), np.array([0.5, 0.3])


def simulated(**settings):
    return lc.connect("sim://?rate=250", ROBOT, position=START, **settings)


def test_a_move_is_awaited_and_logged_at_no_more_than_real_time(tmp_path):
    controller, began = lc.Controller(lc.Model(ROBOT)), time.monotonic()
    with simulated() as arm, lc.run(arm, controller, log=tmp_path / "run.csv") as running:
        goal = controller.move_to(TARGET)
        assert goal.wait(0.0) is None
        assert goal.wait() is lc.Outcome.SUCCEEDED
        assert arm.measure().position == pytest.approx(TARGET, abs=0.01)
    assert arm.plant.time < time.monotonic() - began + 0.02
    log = lc.load_log(tmp_path / "run.csv")
    assert len(log.time) == running.cycles and np.diff(log.time) == pytest.approx(0.004)
    assert [event.text for event in log.events] == ["Mode: stopped. The run has ended."]
    assert 0 < log.margins["speed"].max() < 1
    assert abs(log.position - log.reference_position).max() < 0.01
    assert log.position[[0, -1]] == pytest.approx(np.array([START, TARGET]), abs=0.01)


@pytest.mark.parametrize(("ours", "its"), [("simulation", "ur"), ("franka", "ros2_control")])
def test_the_arm_supplies_the_profile_so_gravity_counts_once(ours, its):
    controller = lc.Controller(lc.Model(ROBOT), profile=ours, move_speed=0.1)
    with simulated(profile=its) as arm, lc.run(arm, controller, engage=False) as running:
        running.wait(0.3)
        assert controller.mode == "standby"
    assert arm.plant.position == pytest.approx(START, abs=1e-3)
    assert (controller.settings.profile, controller.settings.move_speed) == (its, 0.1)
    assert not controller.settings.torque_rate_limit


@pytest.mark.parametrize("ending", [None, ValueError, signal.SIGINT, signal.SIGTERM])
def test_every_ending_in_motion_brakes_the_arm_and_leaves_gravity(ending):
    model = lc.Model(ROBOT)
    plant, controller = lc.Plant(model, position=START), lc.Controller(model, rate=250)
    handler, raised = signal.getsignal(signal.SIGTERM), None
    try:
        with lc.run(plant, controller) as running:
            goal = controller.move_to(START + 1.5)
            while running.arm.measure().velocity.max() < 0.3:
                running.wait(0.004)
            if ending is ValueError:
                raise ValueError
            if ending:
                signal.raise_signal(ending)
    except (ValueError, KeyboardInterrupt) as error:
        raised = type(error)
    assert raised is {None: None, ValueError: ValueError}.get(ending, KeyboardInterrupt)
    assert goal.outcome is lc.Outcome.PREEMPTED and abs(plant.velocity).max() < 0.02
    assert plant.effort == pytest.approx(model.gravity(plant.position), abs=0.01)
    assert signal.getsignal(signal.SIGTERM) is handler
    assert "lagrange loop" not in [thread.name for thread in threading.enumerate()]


def test_an_arm_that_its_effort_limits_could_not_hold_gets_no_command():
    controller = lc.Controller(lc.Model(lc.load_robot("two_link", effort=1)))
    with simulated() as arm, pytest.raises(lc.SettingError, match="real limits"):  # noqa: SIM117
        with lc.run(arm, controller):
            pass
    assert arm.plant.position == pytest.approx(START, abs=1e-12)


class Own:
    """A user's arm, which is slow or breaks when it is told to."""

    def __init__(self):
        self.plant, self.error, self.stall = lc.Plant(lc.Model(ROBOT), position=START), None, 0.0

    def measure(self):
        return self.plant.measure()

    def step(self, command, duration):
        if self.error:
            raise self.error
        time.sleep(self.stall)
        self.plant.step(command, duration)


def test_a_failure_of_the_arm_ends_the_goal_and_is_raised():
    arm, controller = Own(), lc.Controller(lc.Model(ROBOT), rate=250)
    with pytest.raises(lc.RunError, match="unplugged"), lc.run(arm, controller):
        goal = controller.move_to(START + 1.5)
        arm.error = OSError("unplugged")
        with pytest.warns(lc.LagrangeWarning, match="unplugged"):
            assert goal.wait() is lc.Outcome.LEFT_PATH
        with pytest.raises(lc.TrajectoryError, match="unplugged"):
            controller.move_to(START)


def test_late_cycles_are_reported():
    arm, controller = Own(), lc.Controller(lc.Model(ROBOT), rate=250)
    arm.stall = 0.008
    with pytest.warns(lc.LagrangeWarning, match="were late"), lc.run(arm, controller) as running:
        running.wait(0.04)
    assert running.late_cycles == running.cycles - 1 and running.longest_cycle > 0.008


def test_waiting_without_a_loop_raises(monkeypatch):
    monkeypatch.setattr(goals, "_UNATTENDED", 0.01)
    with pytest.raises(lc.RunError, match=r"lc\.run"):
        lc.Controller(lc.Model(ROBOT)).move_to(TARGET).wait()


def test_a_reset_controller_repeats_its_episode_exactly():
    model = lc.Model(ROBOT)
    controller, logs = lc.Controller(model, rate=250, law="adaptive"), []
    for _ in range(2):
        goal = controller.move_to(TARGET)
        logs.append(lc.simulate(lc.Plant(model, position=START, mass_scale=1.1), controller, 0.3))
        controller.reset()
        assert goal.outcome is lc.Outcome.PREEMPTED and controller.cycle is None
    assert np.array_equal(logs[0].command, logs[1].command)


def test_a_reset_within_a_run_ends_a_stop_and_holds_the_arm():
    controller = lc.Controller(lc.Model(ROBOT))
    with simulated(profile="ros2_control") as arm, lc.run(arm, controller) as running:
        controller.stop()
        controller.reset()
        running.wait(0.1)
        assert controller.mode == "engaged"
        assert arm.measure().position == pytest.approx(START, abs=1e-3)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("can0", "damiao://INTERFACE"),
        ("franka://", "franka://HOST"),
        ("sim://cann", "Did you mean 'can'"),
        ("sim://?rte=3", "Did you mean 'rate'"),
    ],
)
def test_a_bad_address_is_explained(address, words):
    with pytest.raises(lc.LagrangeError, match=words):
        lc.connect(address, ROBOT)
