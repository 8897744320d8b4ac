"""The two ways in which a node gives the arm up: when it ends, and when it has no feedback."""

import math
import threading
import time
from collections.abc import Callable

from lagrange_control.ros.hardware.arm_port import ArmPort

_LONGEST_OPEN_LOOP = 0.1  # s
_LONGEST_BLIND = 0.015  # s after `state_timeout`, which was open loop too
_LONGEST_BRAKING = 0.3  # s
_SLOW = 0.05  # rad/s or m/s, from which a position controller may stop the arm dead


class Exit:
    """The manager is asked on another thread, so that commands flow until it has switched."""

    def __init__(self, port: ArmPort) -> None:
        self._port, self._driver, self._controller = port, port.driver, port.controller
        self._open_since = math.inf
        self._handback: threading.Thread | None = None

    def leave(self, cycle: Callable[[], None], why: str) -> None:
        """Brake, and hand the arm back. `cycle` is one round of the node's loop."""
        if self._driver.has_manager:
            handback = threading.Thread(target=self._brake_and_hand_back, args=(why,), daemon=True)
            handback.start()
            try:
                while handback.is_alive():
                    cycle()
            finally:  # the loop's own fault may be why we leave
                handback.join()

    def _brake_and_hand_back(self, why: str) -> None:
        self._brake(why)  # at once, by the last poll: a busy manager is slow to answer
        self._driver.refresh()
        if self._brake(why):
            deadline = time.monotonic() + _LONGEST_BRAKING
            while self._is_moving() and time.monotonic() < deadline:
                time.sleep(0.005)
        self._driver.hand_back(why)

    def _brake(self, why: str) -> bool:
        """Stop the arm if it is ours and someone can take it, and say whether that is so."""
        if not self._driver.handback_choice.names or self._driver.ignores_us is not None:
            return False
        self._controller.stop(why)
        return True

    def _is_moving(self) -> bool:
        cycle = self._controller.cycle
        return cycle is not None and not self._controller.is_open_loop and max(abs(cycle.v)) > _SLOW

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
