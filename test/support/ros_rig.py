"""Our nodes as real processes, in a namespace of their own, and a node to talk to them."""

import contextlib
import time
import uuid

import numpy as np

import lagrange_control as lc
from lagrange_control.ros.base.isolation import child, node_command
from support.closed_loop import POSE
from support.forks import Fork

PATIENCE = 60.0
NAMES = list(lc.load_robot("ur5").joint_names)


class Rig(contextlib.ExitStack):
    def __init__(self, folder, namespace=None):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        super().__init__()
        self.folder, self.namespace = folder, namespace or f"/test_{uuid.uuid4().hex}"
        self.node = rclpy.create_node(
            "rig", namespace=self.namespace, start_parameter_services=False
        )
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.callback(self.executor.shutdown)
        self._clients = {}
        self.on_poll = lambda: self.spin(0.005)

    def spin(self, timeout):
        self.executor.spin_once(timeout_sec=timeout)

    def start(self, name, prefix=(), alias=None, patch=None, **settings):
        """A node in a process of its own. `patch` sets constants there, by their dotted names."""
        settings = {"robot": "ur5", "profile": "simulation", **settings}
        output = self.folder / f"{alias or name}.txt"
        command = node_command(name, self.namespace, settings, self.folder)
        command += ["-r", f"__node:={alias}"] if alias else []
        if prefix:
            file = self.enter_context(output.open("wb"))
            return self.enter_context(child([*prefix, *command], file))
        return self.enter_context(Fork(command[2], command[3:], output, patch=patch))

    def lagrange(self, *words, **options):
        """Start the command. Its output is that of "out" and of "err"."""
        out, err = self.folder / "out.txt", self.folder / "err.txt"
        fork = Fork("lagrange_control.cli.main", list(map(str, words)), out, err, **options)
        return self.enter_context(fork)

    def ended(self, process):
        """Its exit status. Our own nodes are served meanwhile."""
        self.until(lambda: process.poll() is not None)
        return process.poll()

    def output(self, name="controller"):
        return (self.folder / f"{name}.txt").read_text()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, "Timed out. The nodes said:\n" + "".join(
                path.read_text() for path in self.folder.glob("*.txt")
            )
            self.on_poll()
        return result

    def said(self, text, name="controller"):
        return self.until(lambda: text in self.output(name))

    def await_control(self):
        """Until the controller has states. It may discover the plant seconds after we do."""
        from sensor_msgs.msg import JointState

        references = self.listen(JointState, "lagrange_controller/reference")
        self.until(lambda: references)
        self.node.destroy_subscription(list(self.node.subscriptions)[-1])

    def listen(self, kind, topic, keep=lambda message: True):
        messages = []
        self.node.create_subscription(kind, topic, lambda m: keep(m) and messages.append(m), 50)
        return messages

    def publisher(self, kind, topic, qos=10):
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def result(self, future):
        self.until(future.done)
        return future.result()

    def call(self, kind, service, **fields):
        """It asks twice if need be: a server drops its answer to a client that it has not met."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        client = self._clients[service]
        self.until(client.service_is_ready)
        first, again = client.call_async(kind.Request(**fields)), time.monotonic() + 10
        self.until(lambda: first.done() or time.monotonic() > again)
        return self.result(first if first.done() else client.call_async(kind.Request(**fields)))

    def trigger(self, name):
        from std_srvs.srv import Trigger

        return self.call(Trigger, f"lagrange_controller/{name}")

    def set(self, name, value):
        from rcl_interfaces.srv import SetParameters
        from rclpy.parameter import Parameter

        parameters = [Parameter(name, value=value).to_parameter_msg()]
        service = "lagrange_controller/set_parameters"
        return self.call(SetParameters, service, parameters=parameters).results[0]

    def status(self):
        """The next diagnostics of our controller, as a dict."""
        from diagnostic_msgs.msg import DiagnosticArray

        ours = self.listen(
            DiagnosticArray, "/diagnostics", lambda m: self.namespace in m.status[0].name
        )
        status = self.until(lambda: ours)[0].status[0]
        return {"message": status.message, **{item.key: item.value for item in status.values}}

    def send(self, trajectory, stamp=0):
        if not hasattr(self, "_motions"):
            topic = "lagrange_controller/joint_trajectory"
            self._motions = self.publisher(type(message_of(trajectory)), topic)
        self._motions.publish(message_of(trajectory, stamp))


def message_of(trajectory, stamp=0):
    from lagrange_control.ros.messages.trajectory_messages import trajectory_message

    message = trajectory_message(trajectory)
    message.joint_names = message.joint_names or NAMES
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    return message


class ScriptedArm:
    """The test as the driver: it publishes one state at a time, and waits for the command.

    It uses ordinary message objects, so it shares no serialising code with the nodes.
    """

    period = 0.005
    patience = None  # s, after which it goes on without a command. None makes that an error.

    def __init__(
        self, rig, topic="effort_controller/commands", interfaces=("effort",), robot=(), **flaws
    ):
        from sensor_msgs.msg import JointState
        from std_msgs.msg import Float64MultiArray

        from lagrange_control.ros.base.private_api import Inbox

        self.rig, self._kind = rig, JointState
        self.model = lc.Model(lc.load_robot("ur5", **dict(robot)))
        self.plant = lc.Plant(self.model, position=POSE, **flaws)
        self._inboxes = {
            x: Inbox(rig.node, Float64MultiArray, topic.replace("effort", x), 50)
            for x in interfaces
        }
        self.heard = {name: [] for name in interfaces}
        self.commands, self.count = self.heard[interfaces[0]], 0
        self.publisher = rig.publisher(JointState, "joint_states")
        rig.until(lambda: self.publisher.publish(self.state()) or self._is_answered(0.05))
        self.settle()
        self.resume()

    def settle(self):
        """Take in the commands that are still under way."""
        deadline = time.monotonic() + 0.15
        while time.monotonic() < deadline:
            self.rig.spin(0.01)
        self._is_answered(0)

    def state(self):
        state = self._kind(name=NAMES, effort=self.plant.effort.tolist())
        state.position, state.velocity = self.plant.position.tolist(), self.plant.velocity.tolist()
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(self.stamp, 10**9)
        return state

    @property
    def stamp(self):
        return round((self.plant.time + 1) * 1e9)

    def _is_answered(self, timeout):
        from rclpy.serialization import deserialize_message
        from std_msgs.msg import Float64MultiArray

        deadline = time.monotonic() + timeout
        for name, inbox in self._inboxes.items():
            while True:
                taken = iter(inbox.take, None)
                self.heard[name] += [deserialize_message(x, Float64MultiArray) for x, _ in taken]
                if self.heard[name] or (left := deadline - time.monotonic()) <= 0:
                    break
                inbox.wait(left)
        return all(self.heard.values())

    def pause(self):
        """Send no states while the rig waits."""
        self.rig.on_poll = lambda: self.rig.spin(0.01) or self._is_answered(0)

    def resume(self):
        self.rig.on_poll = lambda: self.step() or self.rig.spin(0)

    def step(self, rewrite=lambda state: [state]):
        self.count += len(self.commands)
        for messages in self.heard.values():
            messages.clear()
        for message in rewrite(self.state()):
            self.publisher.publish(message)
        if self._is_answered(self.patience or 10):
            rows = {name: np.array(messages[-1].data) for name, messages in self.heard.items()}
            fields = [
                rows.get(x, np.zeros(6)) for x in ("position", "velocity", "kp", "kd", "effort")
            ]
            self.plant.command(lc.MotorCommand(*fields) if "position" in rows else rows["effort"])
        else:
            assert self.patience, f"No command came. {self.rig.output()}"
        self.plant.advance(self.period)

    def run(self, duration, **options):
        for _ in range(round(duration / self.period)):
            self.step(**options)

    def reaches(self, position, within=1e-3):
        return self.rig.until(
            lambda: (
                abs(self.plant.position - position).max() < within
                and np.abs(self.plant.velocity).max() < 0.01
            )
        )


class WatchedArm:
    """The states of a running lagrange_plant."""

    def __init__(self, rig):
        from lagrange_control.ros.tools.client import Recorder

        self.rig, self._recorder = rig, Recorder(rig.node, "joint_states", NAMES)
        self._newest = rig.until(self._recorder.read)[-1]

    def now(self):
        self._newest = (self._recorder.read() or [self._newest])[-1]
        return self._newest

    def wait(self, duration):
        """Let the arm's own time pass, and give its position and velocity."""
        end = self.now().time + duration
        self.rig.until(lambda: self.now().time >= end)
        return self._newest.table[:2]
