"""`lagrange tune --live`: the controller node's session, with the probe as its law."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import rclpy
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from lagrange_control.autotune.procedure import wrong_signs
from lagrange_control.control.realtime import interruptible
from lagrange_control.errors import RunError
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.process import ros_context, spinning, without_shared_memory
from lagrange_control.ros.controller.session import Session
from lagrange_control.ros.watchdog_node import TAKEOVER_TOPIC
from lagrange_control.settings.catalog import NodeSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings

_POLL, _REPORTS = 0.005, 0.02  # s
_DRIVER_STATUS_TIME = 1.0  # s in which a driver says that it ignores us, if it does
_MEASURED_STATES = 100  # from which the rate is known


class TuningSession(Session):
    """The loop has a thread of its own, which leaves the main one to the user."""

    def __init__(self, node: Any, timeout: float) -> None:
        groups = SourceSettings, RobotSettings, ControlSettings, NodeSettings
        super().__init__(node, NodeParameters(node, *groups))
        self._timeout = timeout
        self._failure: Exception | None = None
        self._hold: Callable[[], None] = lambda: None  # until the arm is ours

    @property
    def has_fallback(self) -> bool:
        """Whether the driver's own controller or a watchdog will hold the arm after us."""
        self.port.driver.refresh()
        return bool(
            self.port.driver.handback_choice.names or self._node.count_publishers(TAKEOVER_TOPIC)
        )

    @contextlib.contextmanager
    def commanding(self) -> Iterator[None]:
        """Run the loop, from standby. It leaves the arm as the controller node does."""
        self.activate()
        done = threading.Event()

        def repeat() -> None:
            try:
                while not done.is_set():
                    self.cycle()
            except Exception as error:
                self._fail(error)

        with contextlib.ExitStack() as stack:
            stack.enter_context(spinning(self._node, self.report, lambda: _REPORTS, self._fail))
            (thread := threading.Thread(target=repeat, daemon=True)).start()
            for last_to_first in (self.let_go, self.leave, thread.join, done.set):
                stack.callback(last_to_first)
            try:
                yield
            finally:  # after Ctrl-C or a failure too, and a second Ctrl-C ends it
                with contextlib.suppress(RunError, KeyboardInterrupt):
                    self._hold()

    def _fail(self, error: Exception) -> None:
        """The main thread raises it, and ends the session."""
        self._failure = error

    def await_driver(self, say: Callable[[str], None], *, may_ask: bool) -> None:
        """Wait until the driver obeys us alone. The user may have to switch it first."""
        self.wait(_DRIVER_STATUS_TIME)
        self.wait(_MEASURED_STATES / (self.controller.measured_rate or self.controller.rate))
        if words := wrong_signs(self.controller, self.controller.loop.position, self.port.effort):
            raise RunError(words)
        driver, timeout = self.port.driver, math.inf if may_ask else self._timeout
        if driver.is_switch_unseen:
            blind = "No controller manager answers, so the switch to our commands cannot be seen."
            if may_ask:
                say(f"{blind} Make it now, and then press Enter.")
            if not (may_ask and sys.stdin.readline()):
                raise RunError(f"The arm was not moved. {blind} Install controller_manager_msgs.")
        deadline, said = time.monotonic() + timeout, None
        while (obstacle := self.port.driver.ignores_us or self._others.problem) is not None:
            if time.monotonic() > deadline:
                raise RunError(f"The arm was not moved. {obstacle}")
            if obstacle != said:
                say(f"Waiting: {(said := obstacle)}")
            time.sleep(_POLL)
        self._on_standby(None, Trigger.Response())  # which takes the arm back from a watchdog
        self._hold = lambda: self.hold(say, may_ask=may_ask)

    def hold(self, say: Callable[[str], None], *, may_ask: bool) -> None:
        """Keep the brake on while nothing else would hold the arm, until Enter or Ctrl-C."""
        driver, self._hold = self.port.driver, lambda: None
        self._on_stop(None, Trigger.Response())
        if self.has_fallback or not self._exit.is_needed:
            return
        if may_ask:
            say("The arm is braked. Switch it to position control, then press Enter.")
            sys.stdin.readline()
        elif driver.has_forward:
            say("The arm is braked. Switch it to position control, or support it and press Ctrl-C.")
            while driver.ignores_us is None:
                self.wait(0.1)

    def wait(self, seconds: float) -> None:
        """Let this much of the arm's time pass."""
        start, began, controller = None, time.monotonic(), self.controller
        while True:
            if self._failure is not None:
                raise RunError(f"The control loop failed: {self._failure!r}") from self._failure
            if (cycle := controller.cycle) is not None:
                start = cycle.t if start is None else start
                if cycle.t - start >= seconds:
                    return
            elif self._others.gives_way and time.monotonic() - began > self._timeout:
                raise RunError(f"The arm was not moved. {self._others.problem}")
            if time.monotonic() - max(controller.heard or 0.0, began) > self._timeout:
                missing = ", ".join(self.port.assembler.missing or controller.joint_names)
                raise RunError(
                    f"No state of {missing} came on {self.port.states.topic} in "
                    f"{self._timeout:g} s. Check state_topic, --namespace and ROS_DOMAIN_ID."
                )
            time.sleep(_POLL)


@contextlib.contextmanager
def tuning_session(
    settings: Mapping[str, Any], namespace: str, timeout: float
) -> Iterator[TuningSession]:
    """A session that sends nothing yet. While it lasts, SIGTERM and SIGHUP count as Ctrl-C."""
    overrides = [
        Parameter(name, value=value)
        for name, value in settings.items()
        if value not in (None, [], ())
    ]
    with interruptible(), contextlib.ExitStack() as stack:
        with without_shared_memory():
            stack.enter_context(ros_context())
            node = rclpy.create_node(
                "lagrange_tune", namespace=namespace, parameter_overrides=overrides
            )
        stack.callback(node.destroy_node)
        yield stack.enter_context(contextlib.closing(TuningSession(node, timeout)))
