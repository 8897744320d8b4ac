"""A configured controller node: the controller with all its topics and services."""

import threading
import time
from collections.abc import Callable
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import Int32, String
from std_srvs.srv import Trigger

from lagrange_control.control.takeover import ANNOUNCE_PERIOD, TakeoverClient
from lagrange_control.errors import RunError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import wait_until
from lagrange_control.ros.controller.motions import Motions
from lagrange_control.ros.controller.targets import TargetTopics
from lagrange_control.ros.controller.telemetry import Diagnostics, Telemetry
from lagrange_control.ros.hardware.arm_port import Exit, OtherPublishers
from lagrange_control.ros.hardware.plugin_port import open_port
from lagrange_control.ros.watchdog_node import (
    PAYLOAD_TOPIC,
    RELEASE_TOPIC,
    TAKEOVER_TOPIC,
    payload_of,
)
from lagrange_control.settings.control import ControlSettings

_HELD = "The watchdog holds the arm. Call ~/engage to take it back."
_STALLED = "The controller stalled, or was cut off from the arm."
_DEACTIVATED = "The controller was deactivated."
_WATCHDOGS_LAST_WORD = 0.3  # s after a signal
_TAKEOVER_NEWS_TIMEOUT = 0.5  # s that a request waits to learn whether the watchdog has taken over


class Session:
    """`cycle` runs on the loop's thread, and everything else by turns on the other two."""

    def __init__(self, node: Any, parameters: NodeParameters) -> None:
        self._node, settings = node, parameters.settings
        self.active = self._is_leaving = self._was_refused = False
        self._is_simulated = parameters.simulated_time
        self.port = open_port(node, parameters)
        self.controller = controller = self.port.controller
        self._motions = Motions(node, controller)
        self._targets = TargetTopics(node, controller, self._motions)
        self._others = OtherPublishers(node, self.port)
        self._telemetry = Telemetry(node, self.port)
        self._diagnostics = Diagnostics(node, self.port, self._others)
        self._action = self._serve_action()
        self._exit = Exit(node, self.port, self.cycle)

        self._poll_time, self._watchdog_timeout = settings.poll_time, settings.watchdog_timeout
        self._takeover, self._handover = TakeoverClient(), threading.Lock()
        self._takeovers = Inbox(node, Int32, TAKEOVER_TOPIC, qos.best_effort(1))
        self._release = node.create_publisher(Int32, RELEASE_TOPIC, qos.reliable(1))
        self._payload = node.create_publisher(String, PAYLOAD_TOPIC, qos.latched())
        self._listened, self._is_silent = 0.0, False
        self._watchdog_heard = self._watchdog_outlives = 0.0
        self._shared: ControlSettings | None = None
        self.port.is_current = self._is_informed

        node.create_service(Trigger, "~/engage", self._on_engage)
        node.create_service(Trigger, "~/standby", self._on_standby)
        node.create_service(Trigger, "~/stop", self._on_stop)
        self.port.driver.watch(controller.note_ignored)
        parameters.on_change = lambda values: controller.configure(**ControlSettings.pick(values))

    def _serve_action(self) -> Any:
        try:
            from lagrange_control.ros.controller.action import TrajectoryAction
        except ImportError:
            self._node.get_logger().info(
                "Without control_msgs, there is no ~/follow_joint_trajectory or ~/controller_state."
            )
            return None
        return TrajectoryAction(self._node, self.controller, self._motions)

    def activate(self) -> None:
        """Start to command: engaged in simulation, and in standby on anything else."""
        if self._node.count_publishers(self._takeovers.topic):  # it may be holding the arm
            self._takeovers.wait(0.5)
            self._listen_to_watchdog(time.monotonic())
        if not self._takeover.holding:
            self._others.look()
        self.port.states.newest()  # what queued up meanwhile is old
        self._targets.discard()
        self.controller.heard = None
        if self._others.gives_way:
            self.controller.standby(self._others.problem or "")
        elif self.controller.settings.profile == "simulation":
            self.controller.engage()
        self.active = True
        names = ", ".join(self.controller.joint_names)
        self._node.get_logger().info(f"Commanding {names}. Mode: {self.controller.mode}.")

    def deactivate(self) -> None:
        """Brake, and give the arm up. If nothing can take it, that takes a second request."""
        self.leave()
        if self._exit.is_needed and not (self._was_refused or self._is_relieved()):
            self._is_leaving, self._was_refused = False, True
            raise RunError(
                "Nothing can take the arm, so this node holds it. Support it, and ask again."
            )
        self.let_go()

    def end(self) -> None:
        """The same for a signal. If nothing can take the arm, it is held until a second one."""
        try:
            self.leave()
            self._exit.hold(self._is_relieved)
        finally:
            self.let_go()

    def leave(self) -> None:
        """Brake to rest, and hand the arm back if another controller can take it."""
        self._is_leaving, began = True, time.monotonic()
        if not self._others.gives_way:
            self._exit.leave(_DEACTIVATED)
        # A watchdog that got the same Ctrl-C has fallen silent by then.
        self._watchdog_outlives = began + _WATCHDOGS_LAST_WORD
        while self._exit.is_needed and time.monotonic() < self._watchdog_outlives + 0.1:
            self.cycle()

    def _is_relieved(self) -> bool:
        """Whether another of our nodes has the arm, or will take it when our commands stop."""
        has_watchdog = self._takeover.holding or self._watchdog_heard > self._watchdog_outlives
        return bool(has_watchdog or self._others.gives_way)

    def let_go(self) -> None:
        """Stop commanding. Unless a watchdog goes on from our torque, gravity is the last one."""
        is_watched = self._exit.is_needed and self._is_relieved()
        self.active = self._is_leaving = self._was_refused = False
        self.controller.standby(_DEACTIVATED)
        if not (self._is_silent or is_watched):
            self.port.send_last_command()
        self._diagnostics.sign_off()

    def close(self) -> None:
        """Stop the threads and servers that the node does not own."""
        self.port.driver.close()
        self._motions.close()
        if self._action is not None:
            self._action.server.destroy()

    def await_results(self) -> None:
        """Give the executor a moment to tell clients that their goals have ended."""
        if self._action is not None and not self._action.is_idle:
            time.sleep(0.3)

    def cycle(self) -> None:
        """Wait for a state and answer it, or send gravity if the states have stopped."""
        port, controller = self.port, self.controller
        raw = port.wait(self._poll_time)
        now = time.monotonic()
        timeout = self._watchdog_timeout + 1 / controller.rate
        may_command = self._takeover.may_command(now, timeout) or self._stand_aside(now, timeout)
        self._is_silent = silent = not may_command or self._others.gives_way
        if self._is_simulated:  # first, so that a run in lockstep does not depend on a race
            self._targets.read_all()
        answered = raw is not None and port.answer(raw, now, silent=silent)
        if answered:
            self._takeover.hear_state(now)
        elif port.states_have_stopped(now):
            port.coast(now, silent=silent)
        if not self._is_simulated:
            self._targets.read(now)
        if now - self._listened > ANNOUNCE_PERIOD / 2:
            self._listen_to_watchdog(now)

    def _stand_aside(self, now: float, timeout: float) -> bool:
        """End the motion, unless a request has just taken the arm back. Say whether one has."""
        with self._handover:
            if self._takeover.may_command(now, timeout):
                return True
            if not self._takeover.holding:
                self.controller.interrupt(_STALLED)
            elif self.port.driver.ignores_us is None:
                self.controller.stand_aside(_HELD)
        return False

    def _listen_to_watchdog(self, now: float) -> None:
        self._listened, takeover = now, self._takeover
        if (raw := self._takeovers.newest()) is not None and not self.port.has_plugin:
            self._watchdog_heard = now
            with self._handover:
                takeover.hear(deserialize_message(raw, Int32).data if any(raw[4:8]) else 0, now)
        if takeover.releasing:
            self._release.publish(Int32(data=takeover.releasing))

    def report(self) -> None:
        """Publish the slower topics and the goals' outcomes, and look at who has the arm."""
        cycle, stamp = self.controller.stamped_cycle()
        stamp = stamp or self._node.get_clock().now().nanoseconds
        self._motions.report_outcome()
        self._targets.report()
        if self._action is not None:
            self._action.update(stamp)
        if self.active:
            takeover = self._takeover
            is_held = bool(takeover.holding or takeover.releasing) or not self._is_informed()
            self._others.update(is_held=is_held)
            if self._others.gives_way:
                self.controller.standby(self._others.problem or "")
            self._exit.hand_back_if_open_loop(is_ours=not self._is_silent)
            self._release_idle_watchdog()
            self._share_payload()
            if cycle is not None:
                self._telemetry.publish(cycle, stamp)
            self._diagnostics.update(self._motions.last_problem)

    def _share_payload(self) -> None:
        """Whoever commands the arm knows best what it carries, and the watchdog must know too."""
        settings = self.controller.settings
        if settings is not self._shared and self.port.sent and not self._is_silent:
            self._shared = settings
            self._payload.publish(String(data=payload_of(settings)))

    def _release_idle_watchdog(self) -> None:
        """While the arm ignores the command topic, the watchdog holds nothing."""
        may_be_idle = self._takeover.holding and self.port.driver.ignores_us and self._has_states()
        if may_be_idle and (reason := self._ignored()):
            self._take_back(lambda: self.controller.standby(reason))

    def _has_states(self) -> bool:
        has_begun = self.controller.heard is not None
        return has_begun and not self.port.states_have_stopped(time.monotonic())

    def _ignored(self) -> str | None:
        """Why the arm ignores us, by the driver's word of this moment."""
        self.port.driver.refresh()
        return self.port.driver.ignores_us

    def _on_engage(self, request: Any, response: Any) -> Any:
        obstacle = self._ignored() or self.port.driver.handback_choice.error or self._others.problem
        if not self.active or self._is_leaving:
            obstacle = "The node is not active."
        elif not wait_until(self._is_informed, _TAKEOVER_NEWS_TIMEOUT):
            obstacle = _STALLED
        elif not self._has_states():
            obstacle = f"No states arrive on {self.port.states.topic}."
        elif not (obstacle or wait_until(self._is_covered, _TAKEOVER_NEWS_TIMEOUT)):
            obstacle = "The watchdog is not armed yet."
        if obstacle is not None:
            response.message = f"Not engaged. {obstacle}"
            return response
        self._take_back(self.controller.engage)
        return self._done(response)

    def _on_standby(self, request: Any, response: Any) -> Any:
        if self._is_leaving:
            response.message = "The node is not active."
            return response
        if self.active:
            wait_until(self._is_informed, _TAKEOVER_NEWS_TIMEOUT)
        self._take_back(self.controller.standby)
        return self._done(response)

    def _is_covered(self) -> bool:
        """Whether a watchdog that has been started for a real arm is ready to take it."""
        is_due = self.port.driver.is_real and self._node.count_publishers(self._takeovers.topic)
        return bool(self._watchdog_heard) or self.port.has_plugin or not is_due

    def _is_informed(self) -> bool:
        """After a freeze, timers and queued requests run before the watchdog's word is in."""
        timeout = self._watchdog_timeout + 1 / self.controller.rate
        return self._takeover.is_informed(time.monotonic(), timeout)

    def _take_back(self, request: Callable[[], None]) -> None:
        """The watchdog may carry a load that we know nothing of, so we go on from its torque."""
        is_held, self._was_refused = bool(self._takeover.holding), False
        is_carried = is_held and self.port.driver.ignores_us is None
        theirs = self._others.last_command() if is_carried else None
        with self._handover:
            if theirs is not None:
                self.controller.continue_from(theirs)
            request()
            if is_held:
                self._takeover.release()  # last, since the loop may send from then on

    def _on_stop(self, request: Any, response: Any) -> Any:
        # While it is ignored, the brake would wind up against the driver.
        if self.port.driver.ignores_us is None or self._ignored() is None:
            self.controller.stop()
        return self._done(response)

    def _done(self, response: Any) -> Any:
        response.success, response.message = True, f"Mode: {self.controller.mode}."
        return response
