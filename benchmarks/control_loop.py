"""The controller node at 1 kHz, beside a plain rclpy + Pinocchio node and a bare echo.

This process is the driver of a 7-joint arm. It times each state from publishing it to having the
command. The nodes are separate processes, and take turns in short rounds. Linux only.
"""

import contextlib
import gc
import itertools
import sys
import tempfile
import time
import timeit
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import rclpy
from peer_nodes import COMMANDS, rest_pose, sway
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

import lagrange_control as lc
from lagrange_control.control.registry import LAWS
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.isolation import child, isolate, node_command
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import ros_context
from lagrange_control.ros.messages.wire import Stencil
from lagrange_control.ros.tools.client import Sender

ROBOT = lc.load_robot("panda")
PERIOD = 0.001
NAMESPACES = (f"/bench{number}" for number in itertools.count())


class Trial(contextlib.ExitStack):
    """One node under test in a namespace of its own, and the driver's ends of its topics."""

    def __init__(self):
        super().__init__()
        self.namespace, size = next(NAMESPACES), len(ROBOT.joint_names)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.output = self.enter_context((self.folder / "output").open("wb"))
        self.node = rclpy.create_node("driver", namespace=self.namespace)
        self.callback(self.node.destroy_node)
        self.states = self.node.create_publisher(JointState, "joint_states", qos.reliable(1))
        self.commands = Inbox(self.node, Float64MultiArray, COMMANDS, qos.best_effort(100))
        message = JointState(name=list(ROBOT.joint_names))
        self.stencil = Stencil(message, size, ["position", "velocity", "effort"])
        self.state, self.stamp = (rest_pose(ROBOT), np.zeros(size), np.zeros(size)), 10**9

    def peer(self, kind):
        script = Path(__file__).with_name("peer_nodes.py")
        command = [sys.executable, script, kind, "panda", self.namespace]
        return self.enter_context(child(command, self.output))

    def ours(self, node="controller", **settings):
        # Between its rounds a node gets no states, and must not take that for a fault.
        settings = {"robot": "panda", "profile": "simulation", "state_timeout": 1e4, **settings}
        command = node_command(node, self.namespace, settings, self.folder)
        return self.enter_context(child(command, self.output))

    def warm_up(self):
        deadline = time.monotonic() + 60
        while not len(self.drive(0.1)[0]):
            assert time.monotonic() < deadline, self.said()
        self.drive(1.0)

    def move(self):
        client = self.node.create_client(Trigger, "lagrange_controller/engage")
        client.wait_for_service()
        rclpy.spin_until_future_complete(self.node, client.call_async(Trigger.Request()), None, 5)
        sender = Sender(self.node, "lagrange_controller/joint_trajectory")
        sender.connect()
        sender.send(sway(ROBOT, 100, 1000.0))
        self.drive(0.3)

    def said(self):
        return (self.folder / "output").read_text()

    def publish(self):
        self.stamp += round(PERIOD * 1e9)
        raw, start = self.stencil.fill(self.stamp, *self.state), time.perf_counter()
        self.states.publish(raw)
        return start

    def round_trips(self, count):
        """At 1 kHz, but a late command is waited for, so that it is not taken for the next."""
        trips = []
        for _ in range(count):
            self.commands.newest()
            start = self.publish()
            while self.commands.take() is None and time.perf_counter() - start < 0.1:
                self.commands.wait(0.1)
            trips.append(time.perf_counter() - start)
            time.sleep(max(start + PERIOD - time.perf_counter() - 6e-5, 0))  # sleep overshoots
        return trips

    def drive(self, duration):
        """At 1 kHz whatever happens. When each command was sent, and the share of answers."""
        sent, cycles = [], round(duration / PERIOD)
        self.commands.newest()
        due = time.perf_counter()
        for cycle in range(cycles):
            start = self.publish()
            due = max(due + PERIOD, start + PERIOD / 2) + 0.005 * (cycle == cycles - 1)
            while (left := due - time.perf_counter()) > 0:
                self.commands.wait(left)
                if (taken := self.commands.take()) is not None:
                    sent.append(taken[1]["source_timestamp"] * 1e-9)
        return np.array(sent), len(sent) / cycles


def row(measure, ours, peer="", ratio=""):
    print(f"| {measure} | {ours} | {peer} | {ratio} |", flush=True)


def compare(measure, ours, peer, unit="µs", scale=1e6):
    row(measure, f"{ours * scale:.3g} {unit}", f"{peer * scale:.3g} {unit}", f"{ours / peer:.2f}")


def race(trials, rounds):
    """Each trial's median round trip, and the share of states that it answered."""
    results = [
        [(trial.round_trips(100), trial.drive(0.1)[1]) for trial in trials] for _ in range(rounds)
    ]
    return [
        (np.median(np.concatenate([run[0] for run in runs])), np.mean([run[1] for run in runs]))
        for runs in zip(*results, strict=True)
    ]


def round_trips():
    with Trial() as ours, Trial() as sleeper, Trial() as plain, Trial() as echo:
        ours.ours(), sleeper.ours(poll_time=0), plain.peer("plain"), echo.peer("echo")
        trials = [ours, sleeper, plain, echo]
        for trial in trials:
            trial.warm_up()
        ours.move(), sleeper.move()
        (mine, answered), (asleep, _), (tutorial, its_share), (floor, _) = race(trials, 50)
        compare("Round trip, against a plain rclpy + Pinocchio node", mine, tutorial)
        compare("Round trip, against a bare echo", mine, floor)
        compare("The same with `poll_time: 0`", asleep, floor)
        row("States answered, against the plain node", f"{answered:.2%}", f"{its_share:.2%}")


def features_and_laws():
    everything = {"profile": "franka", "state_topic": "joint_states", "joints": ROBOT.joint_names}
    everything |= {"payload_mass": 1.0, "min_stiffness": 50.0, "feedback_limit": 20.0}
    everything |= {"path_tolerance": 0.1, "collision_reaction": "stop", "collision_force": 1e6}
    everything |= {"collision_torque": 1e6}
    cases = {"every feature on and every topic subscribed": everything}
    cases |= {f"law `{name}`": {"law": name} for name in LAWS if name != "computed_torque"}
    with Trial() as echo:
        echo.peer("echo")
        echo.warm_up()
        for name, settings in cases.items():
            with Trial() as ours:
                ours.ours(**settings)
                if settings is everything:
                    ours.peer("viewer")
                ours.warm_up()
                ours.move()
                (mine, answered), (floor, _) = race([ours, echo], 20)
                compare(f"Against the echo, {name} ({answered:.1%} answered)", mine, floor)


def gaps():
    with Trial() as trial:
        trial.ours(), trial.ours("watchdog")
        trial.warm_up()
        while "Watching" not in trial.said():
            trial.drive(0.2)
        idle = np.diff(trial.drive(12.0)[0]).max()
        for kind in ["trajectories", *["goals"] * bool(find_spec("control_msgs"))]:
            sender = trial.peer(kind)
            trial.drive(4.0)
            busy = np.diff(trial.drive(12.0)[0]).max()
            sender.terminate()
            compare(
                f"Longest gap while 10,000-point {kind} arrive, against idle", busy, idle, "ms", 1e3
            )
        row("Watchdog takeovers and refusals meanwhile", trial.said().count("[ERROR]"))


def memory():
    with Trial() as trial:
        status = Path(f"/proc/{trial.ours().pid}/statm")
        trial.peer("viewer")
        trial.warm_up()
        sender, sizes = Sender(trial.node, "lagrange_controller/joint_trajectory"), []
        for _ in range(70):
            sender.send(sway(ROBOT, 100, 10.0))
            trial.drive(1.0)
            sizes.append(int(status.read_text().split()[1]) * 4096)
        compare("Memory after 70,000 cycles, against 10,000", sizes[-1], sizes[9], "MB", 1e-6)


def cycle_cost():
    def stepper(points):
        controller, clock = lc.Controller(lc.Model(ROBOT)), itertools.count(0, PERIOD)
        q, v = rest_pose(ROBOT), np.zeros(7)
        controller.follow(sway(ROBOT, points, 100.0))
        return timeit.Timer(lambda: controller.step(next(clock), q, v))

    timers = stepper(10_000), stepper(10)
    long, short = np.min([[timer.timeit(500) / 500 for timer in timers] for _ in range(30)], axis=0)
    compare("`Controller.step` with 10,000 trajectory points, against 10", long, short)


if __name__ == "__main__":
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    isolate()
    gc.disable()  # a pause in the driver would count against the node
    parts = [round_trips, features_and_laws, gaps, memory, cycle_cost]
    with ros_context():
        for part in parts:
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
