"""The two ways in which a node gives the arm up: when it ends, and when it has no feedback."""

import math
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from lagrange_control.ros.base.process import insisting
from lagrange_control.ros.hardware.arm_port import ArmPort

_LONGEST_OPEN_LOOP = 0.1  # s
_LONGEST_BLIND = 0.015  # s after `state_timeout`, which was open loop too
_LONGEST_BRAKING = 5.0  # s, for an arm that something keeps moving
_REST, _REST_TIME = 0.001, 0.05  # rad or m, in s. Positions, since velocities are noisy
_DRIVER_GONE = 1.0  # s without states


class Exit:
    """The manager is asked on another thread, so that commands flow until it has switched."""

    def __init__(self, node: Any, port: ArmPort, cycle: Callable[[], None]) -> None:
        """`cycle` is one round of the node's loop."""
        self._port, self._driver, self._controller = port, port.driver, port.controller
        self._node, self._cycle = node, cycle
        self._open_since = math.inf
        self._handback: threading.Thread | None = None

    def leave(self, why: str) -> None:
        """Brake to rest, and hand the arm back if another controller can take it."""
        handback = threading.Thread(target=self._brake_and_hand_back, args=(why,), daemon=True)
        handback.start()
        try:
            while handback.is_alive():
                self._cycle()
        finally:  # the loop's own fault may be why we leave
            handback.join()

    @property
    def is_needed(self) -> bool:
        """Whether a real arm would be left with a constant torque, on which it drifts or falls."""
        return self._driver.is_real and self._has_arm()

    def hold(self, is_relieved: Callable[[], bool] = lambda: False) -> None:
        """After `leave`: keep the brake on until someone takes the arm, or a second signal."""
        if self.is_needed and not is_relieved():
            self._node.get_logger().warning(
                "Nothing can take the arm, so this node holds it. Switch to another controller, or "
                f"support the arm and press Ctrl-C again (kill -INT {os.getpid()})."
            )
        while self.is_needed and not (is_relieved() or insisting.is_set()):
            self._cycle()

    def _has_arm(self) -> bool:
        heard = self._controller.heard
        is_heard = heard is not None and time.monotonic() - heard < _DRIVER_GONE
        return is_heard and self._driver.ignores_us is None

    def _brake_and_hand_back(self, why: str) -> None:
        self._brake(why)  # at once, by the last poll: a busy manager is slow to answer
        self._driver.refresh()
        self._brake(why)
        self._await_rest()
        self._driver.hand_back(why)
        self._brake(why)  # a switch that failed may have put us in standby

    def _brake(self, why: str) -> None:
        if self._driver.ignores_us is None:  # or the brake would wind up against the driver
            self._controller.stop(why)

    def _await_rest(self) -> None:
        controller, deadline = self._controller, time.monotonic() + _LONGEST_BRAKING
        before = controller.cycle
        while self._has_arm() and not controller.is_open_loop and time.monotonic() < deadline:
            time.sleep(0.005)
            now = controller.cycle
            if before is None or now is None:
                return
            if now.t - before.t >= _REST_TIME:
                if max(abs(now.q - before.q)) < _REST:
                    return
                before = now

    def hand_back_if_open_loop(self, *, is_ours: bool) -> None:
        """Gravity alone holds no arm for long, so hand it back, once each time that we have it."""
        now, controller = time.monotonic(), self._controller
        is_busy = self._handback is not None and self._handback.is_alive()
        if not is_ours or not controller.is_open_loop or self._driver.is_switched_away:
            self._open_since, self._handback = math.inf, self._handback if is_busy else None
            return
        self._open_since = min(self._open_since, now)
        is_blind = controller.loop.blind
        timeout = _LONGEST_BLIND if is_blind else _LONGEST_OPEN_LOOP
        if now - self._open_since >= timeout and self._handback is None:
            blind = f"No good states arrive on {self._port.states.topic}."
            why = blind if is_blind else controller.cause
            self._handback = threading.Thread(
                target=self._driver.hand_back, args=(why,), daemon=True
            )
            self._handback.start()
