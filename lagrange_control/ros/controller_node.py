"""lagrange_controller: a lifecycle node around a Session."""

import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from lagrange_control.errors import LagrangeError
from lagrange_control.ros.base import process
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.controller.session import Session
from lagrange_control.settings.catalog import NodeSettings
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.robot import RobotSettings, SourceSettings

_ENTITIES = {
    "timers": "destroy_timer",
    "subscriptions": "destroy_subscription",
    "publishers": "destroy_publisher",
    "services": "destroy_service",
    "clients": "destroy_client",
}


class ControllerNode(LifecycleNode):  # type: ignore[misc]
    """Transitions run on the loop's thread while the executor waits, so they race with neither."""

    def __init__(self) -> None:
        super().__init__("lagrange_controller", allow_undeclared_parameters=True)
        self.node = self
        self._settings = NodeParameters(
            self, SourceSettings, RobotSettings, ControlSettings, NodeSettings
        )
        self._session: Session | None = None
        self._transitions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._failure: Exception | None = None
        self._lasting: dict[str, list[Any]] = {}
        self.report_period = 1 / self._settings.settings.publish_rate

    def start(self) -> None:
        if self._settings.settings.autostart:
            self.trigger_configure()
            if self._failure is not None:
                raise self._failure
            self.trigger_activate()

    def cycle(self) -> None:
        if self._session is not None and self._session.active:
            self._session.cycle()
        else:
            time.sleep(0.01)
        if not self._transitions.empty():
            self._transitions.get()()

    def report(self) -> None:
        if self._session is not None:
            self._session.report()

    def finish(self) -> None:
        if self._session is not None:
            if self._session.active:
                self._session.end()
            self._session.await_results()

    def on_configure(self, state: Any) -> Any:
        return self._transition(self._configure)

    def on_activate(self, state: Any) -> Any:
        assert self._session is not None
        return self._transition(self._session.activate)

    def on_deactivate(self, state: Any) -> Any:
        return self._transition(self._deactivate)

    def on_cleanup(self, state: Any) -> Any:
        return self._transition(self._clean_up)

    def on_shutdown(self, state: Any) -> Any:
        return self._transition(self._deactivate)

    def _configure(self) -> None:
        self.report_period = 1 / self._settings.settings.publish_rate
        self._lasting = {kind: list(getattr(self, kind)) for kind in _ENTITIES}
        try:
            self._session = Session(self, self._settings)
        except Exception:
            self._clean_up()
            raise

    def _deactivate(self) -> None:
        if self._session is not None and self._session.active:
            self._session.deactivate()

    def _clean_up(self) -> None:
        if self._session is not None:
            self._session.close()
        self._session = self._settings.on_change = None
        for kind, destroy in _ENTITIES.items():
            for entity in list(getattr(self, kind)):
                if entity not in self._lasting[kind]:
                    getattr(self, destroy)(entity)

    def _transition(self, change: Callable[[], None]) -> Any:
        """rclpy swallows what a transition raises, so it is logged and kept here."""
        done: Future[Exception | None] = Future()

        def attempt() -> None:
            try:
                change()
                done.set_result(None)
            except Exception as error:
                done.set_result(error)

        is_autostart = threading.current_thread() is threading.main_thread()
        if is_autostart:
            attempt()
        else:
            self._transitions.put(attempt)
        self._failure = failure = done.result()
        if failure is None:
            return TransitionCallbackReturn.SUCCESS
        if not is_autostart:
            self.get_logger().error(
                str(failure) if isinstance(failure, LagrangeError) else repr(failure)
            )
        return TransitionCallbackReturn.FAILURE


def main() -> int:
    """The executable."""
    return process.run(ControllerNode)


if __name__ == "__main__":
    sys.exit(main())
