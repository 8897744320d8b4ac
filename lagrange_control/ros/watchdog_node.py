"""lagrange_watchdog: brakes and holds the arm when the controller's commands stop."""

import json
import sys
import time
from typing import Any

import rclpy
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Int32, String

from lagrange_control.control.takeover import ANNOUNCE_PERIOD, TakeoverServer
from lagrange_control.ros.base import process, qos
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.hardware.arm_port import ArmPort, Exit
from lagrange_control.ros.hardware.driver import POLL_PERIOD
from lagrange_control.ros.messages.wire import CommandInbox
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.settings.catalog import NodeSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings

TAKEOVER_TOPIC = "lagrange_watchdog/takeover"
RELEASE_TOPIC = "lagrange_watchdog/release"
PAYLOAD_TOPIC = "lagrange_watchdog/payload"
_PAYLOAD = [name for name in ArmSettings.schema() if "payload_" in name]
_NO_COMMANDS, _NO_STATES = "The commands stopped.", "The states and the commands stopped."
_BATCH = 6  # states, which their queue has room for
_IDLE_POLL_PERIOD = 1.0  # s. It asks the manager anew when it takes over
_LONGEST_LAST_WATCH = 1.0  # s


def payload_of(settings: ArmSettings) -> str:
    """What the arm carries, as the JSON that goes on PAYLOAD_TOPIC."""
    return json.dumps({name: getattr(settings, name) for name in _PAYLOAD})


class Watchdog:
    """Follows the arm in silence with a controller of its own, so that it is ready at once."""

    report_period = 0.02

    def __init__(self) -> None:
        self.node = rclpy.create_node("lagrange_watchdog", allow_undeclared_parameters=True)
        self._parameters = NodeParameters(
            self.node, SourceSettings, RobotSettings, ControlSettings, NodeSettings
        )
        self._server = TakeoverServer()
        # At once, so that the controller knows that a watchdog is on its way.
        self._announcer = self.node.create_publisher(Int32, TAKEOVER_TOPIC, qos.reliable(1))
        self._announced, self._is_armed = 0.0, False
        self._cause, self._has_asked, self._is_told = "", True, True
        self._watching = serialize_message(Int32(data=0))

    def start(self) -> None:
        node, parameters = self.node, self._parameters
        self._port = port = ArmPort(node, parameters)
        self._controller = controller = port.controller
        self._commands = CommandInbox(node, port.format, qos.best_effort(1))
        self._releases = Inbox(node, Int32, RELEASE_TOPIC, qos.reliable(1))
        controller.standby()
        self._exit = Exit(node, port, self.cycle)
        node.create_subscription(String, PAYLOAD_TOPIC, self._on_payload, qos.latched())
        port.driver.watch(self._on_driver)
        parameters.on_change = lambda values: controller.configure(**ControlSettings.pick(values))
        node.get_logger().info(f"Watching {port.publisher.topic_name}.")

    def cycle(self) -> None:
        port, controller, server = self._port, self._controller, self._server
        raw = port.wait()
        now = time.monotonic()
        answered = raw is not None and port.answer(raw, now, silent=not server.takeover)
        while not server.takeover and (raw := port.queued()) is not None:
            answered |= port.answer(raw, now, silent=True)
        is_blind = not answered and port.states_have_stopped(now)
        if is_blind:
            port.coast(now, silent=not server.takeover)

        arm_time = controller.timeline.time
        if is_commanded := self._commands.take():
            if not self._is_armed and controller.heard is not None:
                self._is_armed = True
                self.node.get_logger().info("Armed: states and commands are flowing.")
            server.hear_command(now, arm_time)
        elif port.is_muted:  # so is the controller
            server.expect_nothing()
        if server.must_take_over(now, None if is_blind else arm_time, self._timeout):
            self._take_over(_NO_STATES if is_blind else _NO_COMMANDS)
        if now - self._announced >= ANNOUNCE_PERIOD:
            self._announce(now, arm_time)
        is_calm = answered and (is_commanded or not self._is_armed) and not server.takeover
        if is_calm and controller.timeline.trusts_stamps and not self._parameters.simulated_time:
            # Waking up costs more than a cycle does, so it takes the states in batches.
            time.sleep(min(ANNOUNCE_PERIOD, self._timeout / 5, _BATCH / controller.rate))

    @property
    def _timeout(self) -> float:
        return self._parameters.settings.watchdog_timeout + 1 / self._controller.rate

    def finish(self) -> None:
        """Hand the arm back, unless a controller lives on. One may have died a moment ago."""
        deadline = time.monotonic() + min(4 * self._timeout, _LONGEST_LAST_WATCH)
        while self._is_armed and not self._server.takeover and time.monotonic() < deadline:
            self.cycle()
        if self._server.takeover:
            self._exit.leave("The watchdog is ending.")
            self._exit.hold(lambda: not self._server.takeover)
        if self._server.takeover:  # a controller may have taken the arm back meanwhile
            self._port.send_last_command()

    def _on_payload(self, message: Any) -> None:
        if message.data != payload_of(self._controller.settings):
            payload = json.loads(message.data)
            self._controller.configure(**{name: payload[name] for name in _PAYLOAD})

    def _take_over(self, cause: str) -> None:
        self._cause, self._announced = cause, 0.0
        self._has_asked = self._is_told = False
        if self._port.driver.ignores_us is None:
            self._controller.continue_from(self._commands.read())
        self._on_driver(self._port.driver.ignores_us)

    def _on_driver(self, ignores_us: str | None) -> None:
        # While it is ignored, the brake would wind up, and fling the arm when it obeys again.
        self._controller.note_ignored(ignores_us)
        if ignores_us is None and self._server.takeover:
            self._controller.stop(self._cause)

    def report(self) -> None:
        """Off the loop's thread, so it may wait for the driver."""
        driver, is_holding = self._port.driver, bool(self._server.takeover)
        driver.poll_period = POLL_PERIOD if is_holding else _IDLE_POLL_PERIOD
        self._exit.hand_back_if_open_loop(is_ours=is_holding)
        if is_holding and not self._is_told:
            if not self._has_asked:  # after a handback, the commands are meant to stop
                self._has_asked = True
                driver.refresh()
            if driver.ignores_us is None:
                self._is_told = True
                action = "Sending gravity" if self._controller.loop.blind else "Holding the arm"
                until = "until the controller is engaged"
                self.node.get_logger().error(f"{self._cause} {action} {until}.")

    def _announce(self, now: float, arm_time: float) -> None:
        self._announced, server = now, self._server
        release = self._releases.newest()
        if release and server.release(deserialize_message(release, Int32).data, now, arm_time):
            self._controller.standby()
            if self._port.driver.ignores_us is None:
                self.node.get_logger().info("The controller has the arm again.")
        if server.takeover:
            self._announcer.publish(Int32(data=server.takeover))
        elif self._is_armed and not process.stopping.is_set():  # the controller relies on this
            self._announcer.publish(self._watching)


def main() -> int:
    """The executable."""
    return process.run(Watchdog)


if __name__ == "__main__":
    sys.exit(main())
