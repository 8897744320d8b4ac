import itertools

import numpy as np
import pytest
from support.closed_loop import POSE, Bench, move

import lagrange_control as lc
from lagrange_control.control.assembler import Assembler
from lagrange_control.control.live import LiveController

START = np.array([2.9, *POSE[1:]])  # the motion crosses π


def now_and_then(fault):
    count = itertools.count()
    return lambda q, v: fault(q, v) if next(count) % 50 == 49 else (q, v)


@pytest.mark.parametrize(
    ("tamper", "drops"),
    [
        (lambda q, v: (q, None), 0),
        (lambda q, v: (q, v * np.nan), 0),
        (lambda q, v: (q, np.where(np.arange(6) % 2, v, np.nan)), 0),
        (lambda q, v: ((q + np.pi) % (2 * np.pi) - np.pi, v), 0),
        (lambda q, v: ((q + np.pi) % (2 * np.pi) - np.pi, None), 0),
        (now_and_then(lambda q, v: (q * np.nan, v)), 10),
        (now_and_then(lambda q, v: (q + np.eye(6)[2], v)), 10),
        (now_and_then(lambda q, v: (0 * q, 0 * v)), 10),
        (now_and_then(lambda q, v: (q, v + 1e4)), 10),
    ],
)
def test_the_motion_finishes_whatever_the_samples(tamper, drops):
    bench = Bench(start=START)
    goal = bench.controller.follow(move(START, START + 0.5, 1.0))
    bench.run(2.0, tamper).assert_at_rest(START + 0.5)
    assert goal.outcome is lc.Outcome.SUCCEEDED
    assert bench.controller.dropped_samples == drops


def test_a_jump_that_stays_stops_the_arm_where_it_now_is():
    bench = Bench().run(0.1)
    bench.plant.place(POSE + np.eye(6)[0])
    bench.run(1.0).assert_at_rest(POSE + np.eye(6)[0])
    assert "jumped" in bench.controller.cause


def test_a_first_angle_that_was_wrapped_is_put_within_the_limits():
    controller = lc.Controller(lc.Model(lc.load_robot("panda")))
    controller.step(0, [0, 0, 0, -1, 0, 3.5 - 2 * np.pi, 0])
    assert controller.cycle.q[5] == pytest.approx(3.5)


@pytest.mark.parametrize(
    "stamp",
    [
        lambda t: 1e9 + t,
        lambda t: 0,
        lambda t: 7.0,
        lambda t: 5 + t // 0.02 * 0.02,
        lambda t: 100 + t - 50 * (t > 0.5),
        lambda t: 100 + t + 50 * (t > 0.5),
        lambda t: 100 + t - 0.01 * (t > 0.5),
    ],
    ids=["sound", "zero", "repeated", "coarse", "set back", "set forward", "set back a little"],
)
def test_the_motion_finishes_on_time_whatever_the_stamps(stamp):
    model, rng = Bench().model, np.random.default_rng(0)
    controller, plant, errors = LiveController(model, {}), lc.Plant(model, position=POSE), []
    for cycle in range(400):
        arrival = 33 + plant.time + rng.uniform(0, 3e-4)
        state = plant.position, plant.velocity
        controller.receive(round(stamp(plant.time) * 1e9), arrival, *state, plant.command)
        plant.advance(0.004)
        errors.append(controller.cycle.e)
        if cycle == 25:
            goal = controller.follow(move(POSE, POSE + 0.5, 1.0))
    assert goal.outcome is lc.Outcome.SUCCEEDED
    assert abs(np.array(errors)).max() < 5e-3
    assert controller.rate == pytest.approx(250, rel=0.15)
    assert controller.cycle.t == pytest.approx(1.6, abs=0.03)


def test_lost_and_late_messages_do_not_end_the_motion():
    flaws = {"drop_probability": 0.2, "swap_probability": 0.1, "quantization": 1e-5, "seed": 3}
    bench = Bench(rate=500, plant=flaws)
    goal = bench.controller.follow(move(POSE, POSE + 0.5, 1.0))
    log = lc.simulate(bench.plant, bench.controller, 1.6)
    assert goal.outcome is lc.Outcome.SUCCEEDED
    assert 0.65 < len(log.time) / 800 < 0.8


def test_joints_are_matched_by_name_in_any_order_and_in_parts():
    assembler, table = Assembler(["a", "b"]), np.arange(9.0).reshape(3, 3)
    np.testing.assert_array_equal(assembler.add(("b", "x", "a"), table), table[:, [2, 0]])
    assert assembler.add(("x",), table[:, :1]) is None
    assert assembler.add(("b",), table[:, :1]) is None
    assert assembler.missing == ["a"]
    np.testing.assert_array_equal(assembler.add(("x", "a"), table[:, :2]), table[:, [1, 0]])
    assert assembler.add(("x",), None) is None
    assert assembler.malformed == 0
    assert assembler.add(("a", "b"), None) is None
    assert assembler.add(("a", "b", "a"), table) is None
    assert assembler.malformed == 2


def stream(controller, position, velocity, start, count):
    for cycle in range(start, start + count):
        controller.receive(cycle * 10**7, cycle / 100, position, velocity, lambda _: None)


def test_gains_that_the_measured_rate_cannot_bear_are_lowered_at_first_and_refused_later():
    controller = LiveController(Bench().model, {"profile": "gazebo", "natural_frequency": 150})
    stream(controller, POSE, 0 * POSE, 1, 20)
    assert np.sqrt(controller.gains[0]).max() < 21
    controller.configure(natural_frequency=25)
    with pytest.raises(lc.SettingError, match="unstable at 100 Hz"):
        controller.configure(natural_frequency=40)


def test_no_guard_trips_on_the_motion_of_another_controller():
    controller = LiveController(Bench().model, {"profile": "gazebo", "max_speed": 0.5})
    controller.note_ignored("It is not active.")
    stream(controller, POSE, np.ones(6), 1, 10)
    assert controller.mode == "standby"
    controller.note_ignored(None)
    stream(controller, POSE, np.ones(6), 11, 10)
    assert controller.mode == "stopped"
