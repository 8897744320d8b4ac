"""The controller node at 1 kHz, beside a plain rclpy + Pinocchio node and a bare echo.

This process is the driver of a 7-joint arm. It times each state from publishing it to having the
command. The nodes are separate processes, and take turns in short rounds. Linux only.
It takes about two minutes. Name `gaps`, `memory` or `cycle_cost` to run one of those instead.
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
from diagnostic_msgs.msg import DiagnosticArray
from peer_nodes import COMMANDS, rest_pose, sway
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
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
        self.period, self.published, self.stream = PERIOD, 0, None

    def peer(self, kind):
        script = Path(__file__).with_name("peer_nodes.py")
        command = [sys.executable, script, kind, "panda", self.namespace]
        return self.enter_context(child(command, self.output))

    def ours(self, node="controller", **settings):
        # Between its rounds a node gets no states, and must not take that for a fault.
        settings = {"robot": "panda", "profile": "simulation", "state_timeout": 1e4, **settings}
        command = node_command(node, self.namespace, settings, self.folder)
        process = self.enter_context(child(command, self.output))
        self.callback(process.kill)  # or it would hold the arm
        return process

    def warm_up(self):
        deadline = time.monotonic() + 60
        while not len(self.drive(0.1)[0]):
            assert time.monotonic() < deadline, self.said()
        self.drive(1.0)

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, f"lagrange_controller/{service}")
        client.wait_for_service()
        answer = client.call_async(kind.Request(**fields))
        while not answer.done():
            self.drive(0.02)
            rclpy.spin_once(self.node, timeout_sec=0)

    def status(self):
        """The controller's next diagnostics."""
        inbox = Inbox(self.node, DiagnosticArray, "/diagnostics", qos.reliable(1))
        while (raw := inbox.newest()) is None:
            self.drive(0.05)
        inbox.close()
        return {x.key: x.value for x in deserialize_message(raw, DiagnosticArray).status[0].values}

    def stream_targets(self):
        """From now on, a joint target goes out with each state."""
        topic = self.node.create_publisher(JointState, "lagrange_controller/target_joints", 1)
        stencil = Stencil(JointState(name=list(ROBOT.joint_names)), 7, ["position"])
        rest = self.state[0]
        self.stream = lambda: topic.publish(
            stencil.fill(0, rest + 1e-6 * np.sin(self.stamp * 1e-9))
        )

    def move(self):
        self.call(Trigger, "engage")
        sender = Sender(self.node, "lagrange_controller/joint_trajectory")
        sender.connect()
        sender.send(sway(ROBOT, 100, 1000.0))
        self.drive(0.3)

    def said(self):
        return (self.folder / "output").read_text()

    def publish(self):
        self.stamp, self.published = self.stamp + round(self.period * 1e9), self.published + 1
        raw, start = self.stencil.fill(self.stamp, *self.state), time.perf_counter()
        self.states.publish(raw)
        if self.stream:
            self.stream()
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
        """At a steady rate. When each command was sent, and the share of states answered."""
        sent, cycles = [], round(duration / self.period)
        self.commands.newest()
        due = time.perf_counter()
        for cycle in range(cycles):
            start = self.publish()
            due = max(due + self.period, start + self.period / 2) + 0.005 * (cycle == cycles - 1)
            while (left := due - time.perf_counter()) > 0:
                self.commands.wait(left)
                sent += [x["source_timestamp"] * 1e-9 for _, x in iter(self.commands.take, None)]
        return np.array(sent), len(sent) / cycles


def cpu_time(process):
    """Of all its threads, in seconds."""
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in tasks) * 1e-9


def cpu_for_a_state(trial, process, duration):
    used, states = cpu_time(process), trial.published
    answered = trial.drive(duration)[1]
    return (cpu_time(process) - used) / (trial.published - states), answered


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
        ours.ours(), echo.peer("echo")
        processes = sleeper.ours(poll_time=0), plain.peer("plain")
        trials = [ours, sleeper, plain, echo]
        for trial in trials:
            trial.warm_up()
        ours.move(), sleeper.move()
        (mine, answered), (asleep, _), (tutorial, its_share), (floor, _) = race(trials, 25)
        compare("Round trip, against a plain rclpy + Pinocchio node", mine, tutorial)
        compare("Round trip, against a bare echo", mine, floor)
        compare("The same with `poll_time: 0`", asleep, floor)
        row("States answered, against the plain node", f"{answered:.2%}", f"{its_share:.2%}")
        costs = [cpu_for_a_state(*x, 2.0)[0] for x in zip((sleeper, plain), processes, strict=True)]
        compare("CPU time for a state with `poll_time: 0`, against the plain node", *costs)


def laws():
    """With every feature on, every topic subscribed, and a stream of 1 kHz."""
    everything = {"profile": "franka", "state_topic": "joint_states", "joints": ROBOT.joint_names}
    everything |= {"payload_mass": 1.0, "min_stiffness": 50.0, "feedback_limit": 20.0}
    everything |= {"path_tolerance": 0.1, "collision_reaction": "stop", "collision_force": 1e6}
    everything |= {"collision_torque": 1e6, "avoid_collisions": True}
    with Trial() as trial:
        process = trial.ours(**everything)
        trial.peer("viewer")
        trial.warm_up()
        for name, law in LAWS.items():
            trial.stream = None
            change = Parameter("law", value=name).to_parameter_msg()
            trial.call(SetParameters, "set_parameters", parameters=[change])
            trial.call(Trigger, "engage")
            if law.follows_trajectories:
                trial.stream_targets()
            trial.drive(0.5)
            cost, answered = cpu_for_a_state(trial, process, 4.0)
            status = trial.status()
            assert (status["law"], status["mode"]) == (name, "engaged"), trial.said()
            row(
                f"States answered under `{name}`",
                f"{answered:.2%}, with {cost * 1e6:.0f} µs of CPU",
            )


def watchdog():
    with Trial() as trial:
        trial.period, real = 0.002, {"profile": "ros2_control", "joints": ROBOT.joint_names}
        trial.peer("echo")
        process = trial.ours("watchdog", watchdog_timeout=0.5, **real)
        while "Armed" not in trial.said():
            trial.drive(0.2)
        trial.drive(1.0)
        cost = cpu_for_a_state(trial, process, 5.0)[0]
        assert "Holding" not in trial.said()
        row("The idle watchdog's share of a core at 500 Hz", f"{cost / trial.period:.1%}")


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
    with ros_context():
        for part in sys.argv[1:] or ["round_trips", "laws", "watchdog"]:
            globals()[part]()
