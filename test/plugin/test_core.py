"""The generated step, built with sanitizers: against the Python controller, and on its own."""

import runpy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from support.plugin_core import COMMANDS, LOAD, START, Twin

import lagrange_control as lc
from lagrange_control.control.registry import LAWS
from lagrange_control.kernel.modes import Event

PD_PLUS = runpy.run_path(Path(__file__).parents[2] / "examples" / "pd_plus.py")["PdPlus"]


@dataclass
class Run:
    """A swing, with flaws in the plant, calls at some steps, and changes to some samples."""

    flaws: dict = field(default_factory=dict)
    calls: dict = field(default_factory=dict)
    garble: object = None
    cause: str = ""


def garbled(k, q, v):
    """A NaN, a wrapped angle, a velocity spike, no velocities, and a small slip."""
    q[0] += {30: np.nan, 40: 2 * np.pi}.get(k, 0.0) + 0.012 * (k > 100)
    v[1] += 3.0 * (k == 50)
    v[:] = np.nan if 60 < k < 80 else v


def request(name):
    return lambda controller, plant: getattr(controller, name)()


NOISY = {"position_noise": 1e-5, "velocity_noise": 2e-3, "mass_scale": 1.02}
RUNS = {
    "requests": Run(NOISY, {120: request("stop"), 180: request("standby"), 210: request("engage")}),
    "garbled": Run({"quantization": 1e-5}, garble=garbled),
    "slip": Run({"sensor_fault": "slip", "fault_start": 0.4}, cause="slipped"),
    "blow": Run(calls={80: lambda _, plant: plant.push([90, 0, -90], duration=0.2)}, cause="coll"),
    "press": Run(calls={30: lambda controller, _: controller.set_wrench([0, 0, -5, 0, 0, 0])}),
}
CASES = [(law, "effort", "requests") for law in (*LAWS, PD_PLUS)]
CASES += [("computed_torque", "effort", run) for run in ("garbled", "slip", "blow")]
CASES += [("cartesian_impedance", "effort", "press")]
CASES += [("computed_torque", "mit", "requests"), ("joint_impedance", "position", "requests")]


@pytest.mark.parametrize(("law", "interface", "run"), CASES)
def test_it_gives_the_commands_of_the_python_controller(arms, law, interface, run):
    arm, run, commands = arms(law, interface), RUNS[run], []
    plant, rest = arm.plant(**run.flaws), np.zeros((2, len(arm.start)))
    swing = lc.Trajectory([0, 0.9], [arm.start, arm.start - 0.04], rest, rest)
    with arm.running() as plugin:
        twin = Twin(arm, plugin)
        controller = twin.controller
        for k in range(250):
            if k == 20 and law not in ("gravity_compensation", "lqr"):
                controller.follow(swing)
            if k in run.calls:
                run.calls[k](controller, plant)
            _, q, v, effort = plant.measure()
            if run.garble:
                run.garble(k, q := q.copy(), v := v.copy())
            commands.append(
                twin.step((k + 1) / arm.rate, q, v, None if interface == "effort" else effort)
            )
            plant.step(commands[-1][0], 1 / arm.rate)
    np.testing.assert_allclose(*np.swapaxes(commands, 0, 1), rtol=0, atol=1e-9)
    assert plugin.status.startswith("stopped" if run.cause else "engaged")
    assert run.cause in controller.cause and controller.cause in plugin.status


def drive(plugin, plant, seconds, reference=lambda t: (), node=None, request=Event.NONE):
    """Close the loop, and give the last status. `node` is a controller that sends torques."""
    for k in range(round(seconds * 256)):
        t, q, v, _ = plant.measure()
        if node is not None:
            assert plugin.post(COMMANDS, node.step(t, q, v))
        plugin["chain.given"] = [*reference(t), *np.full((3, len(q)), np.nan)][:3]
        plant.step(plugin.step(1 / 256, q, v, Event.NONE if k else request), 1 / 256)
    return plugin.status


@pytest.fixture
def arm(arms):
    return arms()


def test_after_a_stop_it_waits_for_a_reference_that_starts_at_the_arm(arm):
    plant, holding = arm.plant(), "engaged: Holding until a reference starts at the arm."

    def far(t):
        return [arm.start + 0.3]

    with arm.running(chained=True) as plugin:
        assert drive(plugin, plant, 0.125) == holding  # nobody has written a reference
        assert drive(plugin, plant, 0.125, far, request=Event.STOP) == "stopped:"
        plugin.send(START, True)
        assert drive(plugin, plant, 0.125, far) == "stopped:"  # it outlasts an activation
        assert drive(plugin, plant, 0.125, far, request=Event.ENGAGE) == holding
        assert abs(plant.position - arm.start).max() < 1e-3
        drive(plugin, plant, 1.0, lambda t: [arm.start + 0.1 * (t - 0.5), np.full(2, 0.1)])
        assert abs(plant.position - arm.start - 0.1).max() < 2e-3


@pytest.mark.parametrize(
    ("offset", "words"), [(0.5, "jumped by 0.5"), (np.nan, "not finite"), (np.inf, "not finite")]
)
def test_a_bad_reference_stops_the_arm_before_it_acts(arm, offset, words):
    plant = arm.plant()
    with arm.running(chained=True) as plugin:
        status = drive(plugin, plant, 0.3, lambda t: [arm.start + (offset if t > 0.1 else 0)])
    assert status.startswith("stopped") and words in status
    assert abs(plant.position - arm.start).max() < 1e-4


def test_a_reference_past_a_limit_stops_the_arm(arm):
    speed = np.array([0.3, 0])
    with arm.running(chained=True) as plugin:
        plugin["chain._upper"] = 0.5, 2.0  # this arm has none
        status = drive(plugin, arm.plant(), 0.8, lambda t: [arm.start + speed * t, speed])
    assert status == "stopped: The reference for joint1 was 0.511, past its limit of 0.5."


@pytest.mark.parametrize(("lead", "scale"), [(0, 1.0), (1, 1.0), (1, 0.3), (0, 0.0)])
def test_lead_and_speed_scaling_upstream_are_undone(arm, lead, scale):
    """joint_trajectory_controller samples ahead, and slows its time but not its velocities."""

    def cubic(s):
        return np.outer([s**3 + 0.1 * s, 3 * s**2 + 0.1, 6 * s], [1, 1]) + np.outer(
            [1, 0, 0], arm.start
        )

    with arm.running(chained=True) as plugin:
        plugin["chain.lead"] = lead
        status = drive(plugin, arm.plant(), 0.5, lambda t: cubic(scale * t + lead / arm.rate))
    assert status == "engaged:"
    # At full speed, a cycle's lead is 3e-3 rad, 1e-2 rad/s and 2e-2 rad/s².
    expected = cubic(scale * (0.5 - 1 / arm.rate)) * np.array([[1], [scale], [scale**2]])
    assert (abs(plugin["inputs.reference"] - expected).T < [1e-5, 1e-4, 2e-3]).all()


def test_a_manager_that_is_held_up_does_not_look_like_a_faulty_sensor(arms):
    """It stalls between reading and updating, and then catches up in cycles of 20 µs."""
    arm, speed = arms("joint_impedance"), np.full(2, 0.8)
    plant, usual = arm.plant(quantization=1e-5, velocity_noise=1e-3), 1 / arm.rate
    plant.place(arm.start, speed)
    with arm.running(chained=True) as plugin:
        for period in [usual] * 20 + [0.03, *[2e-5] * 7, usual] * 15:
            _, q, v, _ = plant.measure()
            plant.advance(period if period > usual else 0.0)
            plugin["chain.given"] = arm.start + speed * plant.time, speed, 0 * speed
            plant.step(plugin.step(period, q, v), period if period <= usual else 2e-5)
            assert plugin.status == "engaged:"
    # An old state misplaces the arm by its travel during the stall, and no more than that.
    assert abs(plant.position - arm.start - speed * plant.time).max() < 0.8 * 0.03


def test_it_forwards_commands_and_brakes_when_they_stop(arm):
    plant, node = arm.plant(mass_scale=1.03), lc.Controller(arm.model, **arm.settings)
    with arm.running() as plugin:
        assert drive(plugin, plant, 0.3) == "halted: Braking until commands come."
        assert not (plugin.post(COMMANDS, [0, np.nan]) or plugin.post(COMMANDS, [0, 0, 0]))
        node.engage()
        drive(plugin, plant, 0.3, node=node)
        here, rest = plant.position, np.zeros((2, 2))
        node.follow(lc.Trajectory([0, 1.5], [here, here + 0.4], rest, rest))
        assert drive(plugin, plant, 0.7, node=node) == "engaged:"
        t, q, v, _ = plant.measure()
        plugin.post(COMMANDS, command := node.step(t, q, v))
        np.testing.assert_allclose(plugin.step(1 / arm.rate, q, v), command, atol=1e-9)
        plant.step(command, 1 / arm.rate)

        assert abs(v).max() > 0.45
        assert drive(plugin, plant, 0.06).startswith("halted")
        assert drive(plugin, plant, 0.7) == "stopped: The commands stopped."
        assert abs(plant.velocity).max() < 0.02
        assert abs(plant.position - q).max() < 0.05
        assert drive(plugin, plant, 0.05, node=node).startswith("stopped")
        assert drive(plugin, plant, 0.05, node=node, request=Event.ENGAGE) == "engaged:"


def test_it_takes_the_gains_of_the_managers_rate(arm):
    with arm.running() as plugin:
        assert plugin.post(LOAD, 100.0)
        plugin.step(0.01, arm.start, 0 * arm.start)
        assert not plugin.post(LOAD, 30.0)
    slow = lc.Controller(arm.model, **{**arm.settings, "rate": 100.0})
    np.testing.assert_array_equal(plugin["tuning.kp"], slow.gains[0])
