"""The node's controller with its kernel in the plugin, over a late and lossy link."""

from collections import deque
from contextlib import contextmanager

import numpy as np
import pytest
from support.plugin_core import GUIDANCE, PARAMETERS, START

import lagrange_control as lc
from lagrange_control.kernel.modes import Event
from lagrange_control.plugin.remote import OtherProgram, RemoteController
from lagrange_control.trajectory.goal import Outcome


class Rig:
    """The node hears two reports in three. Its answers take two cycles, and a tenth are lost."""

    def __init__(self, arm, plugin, plant):
        self.arm, self.plugin, self.plant = arm, plugin, plant
        self.node = self.new_node()
        self.random, self.references, self._wire = np.random.default_rng(0), [], deque([(), ()])

    def new_node(self, **changes):
        return RemoteController(self.arm.model, {**self.arm.settings, **changes}, self.arm.program)

    def run(self, seconds, *, stalled=False, each=lambda: None):
        plugin, plant, period = self.plugin, self.plant, 1 / self.arm.rate
        for _ in range(round(seconds / period)):
            for kind, message in zip((GUIDANCE, PARAMETERS), self._wire.popleft(), strict=False):
                if message is not None and self.random.random() > 0.1:
                    assert plugin.post(kind, message)
            t, q, v, _ = plant.measure()
            plant.step(plugin.step(period, q, v), period)
            self.references.append(plugin["inputs.reference"])
            is_heard = not stalled and self.random.random() < 2 / 3
            self._wire.append(self.node.answer(plugin.report, t) if is_heard else ())
            each()


@contextmanager
def engaged(arm, **flaws):
    with arm.running() as plugin:
        rig = Rig(arm, plugin, arm.plant(**flaws))
        rig.run(0.1)
        assert rig.node.mode == "stopped" and "just joined" in plugin.status
        rig.node.engage()
        rig.run(0.2)
        assert plugin.status == "engaged:"
        rig.references.clear()
        yield rig


@pytest.fixture
def rig(arms):
    with engaged(arms()) as rig:
        yield rig


def swing(rig, by, seconds):
    here, rest = rig.node.cycle.q_d, np.zeros((2, 2))
    return lc.Trajectory([0, seconds], [here, here + by], rest, rest)


def assert_smooth(rig, most_acceleration):
    """Each row is the next one's integral."""
    q, v, a = np.swapaxes(rig.references, 0, 1)
    np.testing.assert_allclose(np.diff(q, axis=0) * rig.arm.rate, (v[1:] + v[:-1]) / 2, atol=0.03)
    assert max(abs(a).max(), abs(np.diff(v, axis=0)).max() * rig.arm.rate) < most_acceleration


@pytest.mark.parametrize("stall", [0.0, 0.2, 0.8])
def test_a_late_node_only_delays_a_motion_along_its_path(rig, stall):
    start, by = rig.node.cycle.q_d, np.array([1.0, -0.5])
    goal = rig.node.follow(swing(rig, by, 1.5))
    rig.run(0.5)
    rig.run(stall, stalled=True)
    assert (abs(rig.plant.velocity).max() < 0.01) == (stall == 0.8)
    rig.run(1.1 - stall if stall < 0.3 else 1.0)
    assert goal.outcome is Outcome.SUCCEEDED
    np.testing.assert_allclose(rig.plant.position, start + by, atol=2e-3)
    travel = np.array(rig.references)[:, 0] - start
    assert abs(travel[:, 0] / by[0] - travel[:, 1] / by[1]).max() < 1e-5
    assert_smooth(rig, 12.0)


def test_a_stream_is_followed_and_comes_to_rest_when_the_node_stalls(rig):
    start, began = rig.node.cycle.q_d, rig.plant.time

    def send():
        rig.node.set_joint_target(start + 0.5 * (rig.plant.time - began))

    rig.run(1.0, each=send)
    np.testing.assert_allclose(rig.plant.position, start + 0.5, atol=0.03)
    before = rig.plant.position
    rig.run(0.4, stalled=True)
    assert abs(rig.plant.velocity).max() < 0.02 and abs(rig.plant.position - before).max() < 0.05
    goal = rig.node.set_joint_target(start)
    rig.run(3.0)
    assert goal.outcome is Outcome.SUCCEEDED
    assert_smooth(rig, 25.0)


def test_the_plugins_stop_ends_the_goal_with_its_cause(rig):
    goal = rig.node.follow(swing(rig, 0.5, 2.0))
    rig.run(0.3)
    rig.plant.push([90, 0, -90], duration=0.1)
    rig.run(0.8)
    assert rig.node.mode == "stopped" and "A collision" in goal.message
    assert rig.plugin.status == f"stopped: {rig.node.cause}"
    there = rig.plant.position
    rig.node.engage()
    rig.run(0.5)
    assert rig.plugin.status == "engaged:" and abs(rig.plant.position - there).max() < 0.01


def test_requests_arrive_in_order_however_many_there_are(rig):
    for _ in range(3):
        rig.node.standby()
        rig.node.engage()
    rig.node.stop()
    rig.run(0.1, each=lambda: rig.node.mode == "stopped" or pytest.fail("It wavered."))
    assert rig.plugin.status == "stopped:"


def test_without_the_node_it_stops_and_only_then_heeds_another(rig):
    first, rig.node = rig.node, rig.new_node()
    rig.run(0.5)
    assert rig.node.obstacle and rig.node.mode == "standby" and rig.plugin.status == "engaged:"
    rig.run(0.7)
    assert rig.node.obstacle is None and rig.plugin.status == "stopped: The commands stopped."
    assert first.answer(rig.plugin.report, 0.0) == (None, None)


@pytest.mark.parametrize("gap", ["activation", "states", "service"])
def test_no_motion_outlasts_a_gap_in_the_plugins_work(rig, gap):
    goal = rig.node.follow(swing(rig, 0.5, 4.0))
    rig.run(0.3)
    _, q, v, _ = rig.plant.measure()
    if gap == "activation":
        rig.plugin.send(START, False)
    request = Event.STOP if gap == "service" else Event.NONE
    rig.plugin.step(0.3 if gap == "states" else 0.004, q, v, request)
    rig.run(0.5)
    assert goal.outcome not in (None, Outcome.SUCCEEDED)
    assert abs(rig.plant.position - q).max() < 0.005


def test_a_new_payload_and_gains_reach_the_plugin(rig):
    before = rig.plugin["output.total"]
    rig.node.configure(payload_mass=0.2, natural_frequency=12.0)
    rig.run(1.2)
    np.testing.assert_array_equal(rig.plugin["tuning.kp"], 144.0)
    weight = rig.node.loaded_model.gravity(rig.plant.position)
    np.testing.assert_allclose(rig.plugin["gravity"], weight, atol=1e-3)
    assert abs(weight - before).max() > 0.3
    with pytest.raises(OtherProgram, match="Generate it again"):
        rig.node.configure(law="lqr")
    with pytest.raises(OtherProgram):
        rig.new_node(collision_reaction="none")


def test_after_a_change_of_law_a_force_is_held_through_a_stall(arms):
    arm, forces = arms(), []
    height = arm.model.pose(arm.start, arm.model.robot.tip)[2, 3]
    with engaged(arm, planes=[0, 0, height - 0.005, 0, 0, 1]) as rig:
        rig.node.configure(law="cartesian_impedance")
        rig.node.set_wrench([0, 0, -10, 0, 0, 0])

        def sense():
            rotation = arm.model.pose(rig.plant.position, arm.model.robot.tip)[:3, :3]
            reading = rig.plant.external_wrench.reshape(2, 3) @ rotation
            rig.node.set_measured_wrench((reading + weight @ rotation).ravel())

        weight = np.outer([0.1, 0], arm.model.robot.gravity)  # the payload's
        rig.run(3.0, each=sense)
        for stalled in (True, False):
            rig.run(
                0.5,
                stalled=stalled,
                each=lambda: (sense(), forces.append(rig.plant.external_wrench[2])),
            )
        np.testing.assert_allclose(forces, 10, atol=0.3)  # by the observer, friction hides 1.2 N
        assert rig.node.external_wrench[2] == pytest.approx(10, abs=0.3)
        rig.node.configure(law="pid")
        goal = rig.node.follow(swing(rig, 0.1, 1.0))
        rig.run(2.0)
        assert goal.outcome is Outcome.SUCCEEDED
