"""The plugin's core, built with sanitizers: against the Python controller, and on its own."""

import itertools
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from support.plugin_core import COMMAND, CONFIGURE, EVENT, STEP, Core, Recorder

import lagrange_control as lc
from lagrange_control.kernel.modes import Event

RATE = 250.0
TUNED = {"feedforward_lead": 0.006, "roll_off": 0.004, "tuned_inertia": 3.0, "min_stiffness": 40.0}
ARMS = {  # the start, the robot's options, what plant and controller share, the controller's own
    "ur5": (
        [0.3, -1.1, 1.2, -1.0, 0.8, 0.2],
        {"armature": [2, 2, 2, 0.3, 0.3, 0.3], "friction": 1.0, "damping": 2.0},
        {"profile": "ros2_control", "command_scale": [1, 2, 1, -1, 1, 0.5]},
        {"loop_delay": 0.004, "feedforward_lead": 0.002, "velocity_lag": 0.001},
    ),
    "panda": (
        [0.0, -0.4, 0.0, -2.1, 0.0, 1.6, 0.5],
        {"friction": 0.3},
        {"profile": "franka", "payload_mass": 0.7, "payload_center": [0.01, 0.02, 0.05]},
        {"torque_rate_limit": 500.0, "saturation_time": 0.1, **TUNED},
    ),
    "scara": (
        [2.1, -0.8, -0.05, 3.0],
        {"damping": 0.5, "load_friction": 0.05, "torque_offset": 0.1},
        {"profile": "mujoco"},
        {"velocity_filter": 0.002, "min_stiffness": 2.0, "feedback_limit": [40, 20, 80, 2]},
    ),
}


@dataclass
class Arm:
    core: Core
    model: lc.Model
    start: np.ndarray
    shared: dict
    settings: dict

    def plant(self, **flaws):
        return lc.Plant(self.model, position=self.start, **{**self.shared, **flaws})


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    @cache
    def built(name):
        start, options, shared, own = ARMS[name]
        robot, settings = lc.load_robot(name, **options), {**shared, **own, "rate": RATE}
        core = Core(tmp_path_factory.mktemp(name), robot, settings)
        return Arm(core, lc.Model(robot), np.array(start), shared, settings)

    return built


@dataclass
class Run:
    """A swing, with flaws in the plant, calls at some steps, and changes to some samples."""

    flaws: dict = field(default_factory=dict)
    calls: dict = field(default_factory=dict)
    garble: object = None
    steps: int = 250


def garbled(k, t, q, v):
    """A NaN, a wrapped angle, a velocity spike, no velocities, a small slip, then no positions."""
    q[0] += {30: np.nan, 40: 2 * np.pi}.get(k, 0.0) + 0.012 * (k > 100)
    v[1] += 3.0 * (k == 50)
    v[:] = np.nan if 60 < k < 80 else v
    q[:] = np.inf if 140 < k < 175 else q
    return t + 0.3 * (k > 220), q, v


def held_up(k, t, q, v):
    """Late stamps, then early ones until they have caught up. One early sample is a stray."""
    q[1] += 0.05 * (k == 83)
    return t + max(0.0, 0.02 - 0.0036 * (k % 40)) * (k >= 40), q, v


def fault(kind, **more):
    return {"sensor_fault": kind, "fault_start": 0.4, **more}


def request(name):
    return lambda recorder, plant: recorder.request(name)


def configure(**changes):
    return lambda recorder, plant: recorder.configure(**changes)


def push(force, duration):
    return lambda recorder, plant: plant.push([force, force / 2, -force], duration=duration)


NOISY = {"position_noise": 1e-5, "velocity_noise": 2e-3}
LOAD = {"payload_mass": 1.0, "payload_inertia": [0.01, 0.001, 0, 0.02, 0, 0.01]}
RUNS = {
    "requests": Run(
        {**NOISY, "mass_scale": 1.05},
        {
            40: configure(natural_frequency=25.0),
            60: configure(**LOAD),
            100: request("stop"),
            230: request("standby"),
            260: request("engage"),
        },
        steps=300,
    ),
    "garbled": Run({"quantization": 1e-5}, garble=garbled),
    "held up": Run(NOISY, garble=held_up, steps=130),
    "stray": Run({**NOISY, **fault("stray", fault_period=0.1)}, steps=160),
    "slip": Run(fault("slip"), steps=160),
    "frozen": Run({**NOISY, **fault("frozen")}, steps=140),
    "dead from the start": Run(fault("frozen", fault_start=0.0), steps=140),
    "silenced at rest": Run({**NOISY, **fault("frozen", fault_start=0.07)}, steps=50),
    "reversed velocity": Run(fault("velocity_scale"), steps=200),
    "blow": Run(calls={80: push(250.0, 0.25)}),
    "late": Run({"delay": 0.04}),
    "heavy rotors": Run({"hidden_armature": 4.0}, {150: request("stop")}),
    "backwards": Run(calls={0: request("stop")}, steps=120),
}


def record(arm, name):
    run, recorder = RUNS[name], Recorder(arm.core, arm.model, arm.settings)
    plant, size = arm.plant(**run.flaws), len(arm.start)
    signs = np.ones(size)
    if name == "backwards":
        signs[0] = -1
        plant.place(arm.start - 0.03, 0.2 * (signs < 0))
    rest, radian = np.zeros((3, size)), recorder.controller._loop.config.tuning.envelope.radian
    swing = lc.Trajectory([0, 0.7, 1.4], arm.start + np.outer([0, 0.19, 0], radian), rest, rest)
    for k in range(run.steps):
        if k == 20 and recorder.controller.mode == "engaged":
            recorder.controller.follow(swing)
        if k in run.calls:
            run.calls[k](recorder, plant)
        t, q, v, _ = plant.measure()
        sample = run.garble(k, t, q.copy(), v.copy()) if run.garble else (t, q, v)
        plant.step(signs * recorder.step(*sample), 1 / RATE)
    return recorder


@pytest.mark.parametrize(("name", "run"), itertools.product(ARMS, RUNS))
def test_it_gives_the_commands_of_the_python_controller(arms, name, run):
    arm = arms(name)
    recorder = record(arm, run)
    answers = arm.core.replay(recorder.rows)
    assert recorder.controller.rate == RATE  # the plugin is told its rate, and measures none
    np.testing.assert_allclose(answers["command"], recorder.commands, rtol=0, atol=1e-9)
    assert [status.decode().partition(":")[0] for status in answers["status"]] == recorder.modes
    assert not answers["allocations"].any()


def drive(send, plant, seconds, reference=lambda t: (), commands=None):
    """Close the loop, and give the last status. `commands` is a Python controller that sends."""
    for _ in range(round(seconds * RATE)):
        t, q, v, _ = plant.measure()
        if commands is not None:
            send(COMMAND, t, commands.step(t, q, v))
        command, status = send(STEP, t, q, v, *reference(t))
        plant.step(command, 1 / RATE)
    return status


def test_after_a_stop_it_waits_for_a_reference_that_starts_at_the_arm(arms):
    arm = arms("ur5")
    plant, holding = arm.plant(), "engaged: Holding until a reference starts at the arm."
    with arm.core.running(chained=True) as send:
        assert drive(send, plant, 0.1) == holding  # nobody has written a reference
        send(EVENT, Event.STOP.value)
        assert drive(send, plant, 0.1, lambda t: [arm.start + 0.3]) == "stopped:"
        send(EVENT, Event.ENGAGE.value)
        assert drive(send, plant, 0.3, lambda t: [arm.start + 0.3]) == holding
        assert abs(plant.position - arm.start).max() < 1e-3
        drive(send, plant, 1.0, lambda t: [arm.start + 0.1 * (t - 0.5), np.full(6, 0.1)])
        assert abs(plant.position - arm.start - 0.1).max() < 2e-3


@pytest.mark.parametrize(
    ("offset", "words"), [(0.5, "jumped by 0.5"), (np.nan, "not finite"), (np.inf, "not finite")]
)
def test_a_bad_reference_stops_the_arm_before_it_acts(arms, offset, words):
    arm = arms("ur5")
    plant = arm.plant()
    with arm.core.running(chained=True) as send:
        status = drive(send, plant, 0.3, lambda t: [arm.start + (offset if t > 0.1 else 0)])
    assert status.startswith("stopped") and words in status
    assert abs(plant.position - arm.start).max() < 1e-4


def test_a_reference_past_a_limit_stops_the_arm(arms):
    arm, speed = arms("scara"), np.array([0.3, 0, 0, 0])
    with arm.core.running(chained=True) as send:
        status = drive(send, arm.plant(), 0.8, lambda t: [arm.start + speed * t, speed])
    assert status == "stopped: The reference for joint1 was 2.31, past its limit of 2.3."


def test_a_reference_that_is_sampled_ahead_gives_the_torque_of_one_on_time(arms):
    arm, commands = arms("ur5"), []

    def cubic(t):
        return arm.start + t**3, np.full(6, 3 * t**2), np.full(6, 6 * t)

    for lead in (0.0, 1 / RATE):
        with arm.core.running(chained=True) as send:
            send(CONFIGURE, lead, np.full(6, 30.0))
            for t in np.arange(100) / RATE:
                command, status = send(STEP, t, *cubic(t)[:2], *cubic(t + lead))
        assert status == "engaged:"
        commands.append(command)
    # An acceleration that is one cycle early would add about 0.1 N·m.
    np.testing.assert_allclose(*commands, atol=0.005)


def test_a_manager_that_is_held_up_does_not_look_like_a_faulty_sensor(arms):
    """It stalls between reading and updating, and then catches up in cycles of 20 µs."""
    arm, speed = arms("ur5"), np.full(6, 0.8)
    plant, commands = arm.plant(quantization=1e-5, velocity_noise=1e-3), []
    plant.place(arm.start, speed)
    periods = [1 / RATE] * 20 + [0.03, *[2e-5] * 7, 1 / RATE] * 15
    with arm.core.running(chained=True) as send:
        for period in periods:
            _, q, v, _ = plant.measure()
            plant.advance(period if period > 1 / RATE else 0.0)
            command, status = send(STEP, plant.time, q, v, arm.start + speed * plant.time, speed)
            assert status == "engaged:"
            commands.append(command)
            plant.step(command, period if period <= 1 / RATE else 2e-5)
    assert np.diff(commands, axis=0).any(axis=1).all()
    # An old state misplaces the arm by its travel during the stall, and no more than that.
    assert abs(plant.position - arm.start - speed * plant.time).max() < 0.8 * 0.03


@pytest.mark.parametrize("name", ["ur5", "panda"])
def test_it_forwards_commands_and_brakes_when_they_stop(arms, name):
    arm = arms(name)
    plant, node = arm.plant(mass_scale=1.03), lc.Controller(arm.model, **arm.settings)
    size = len(arm.start)
    with arm.core.running(chained=False) as send:
        assert drive(send, plant, 0.3).startswith("halted")  # none have come, so none are missed
        node.engage()
        drive(send, plant, 0.3, commands=node)
        here, rest = plant.position, np.zeros((2, size))
        node.follow(lc.Trajectory([0, 1.5], [here, here + 0.4], rest, rest))
        assert drive(send, plant, 0.7, commands=node) == "engaged:"
        t, q, v, _ = plant.measure()
        send(COMMAND, t, command := node.step(t, q, v))
        np.testing.assert_allclose(send(STEP, t, q, v)[0], command, atol=1e-9)
        plant.step(command, 1 / RATE)

        assert abs(v).max() > 0.45
        assert drive(send, plant, 0.06).startswith("halted")
        assert drive(send, plant, 0.7) == "stopped: The commands stopped."
        assert abs(plant.velocity).max() < 0.02
        # The Panda's brake is held back by its limit on torque rate.
        assert abs(plant.position - q).max() < (0.05 if name == "ur5" else 0.1)
        assert drive(send, plant, 0.05, commands=node).startswith("stopped")
        send(EVENT, Event.ENGAGE.value)
        assert drive(send, plant, 0.05, commands=node) == "engaged:"
