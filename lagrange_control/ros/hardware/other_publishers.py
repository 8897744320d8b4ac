"""Who else sends on the command topic: another controller, or the watchdog."""

import random
import time
from typing import Any

from lagrange_control.arrays import Array
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.hardware.arm_port import ArmPort

WINDOW = 0.3  # s, over which commands are counted
_IN_FLIGHT = 3  # of our own commands, which may be counted in the next window
_GIVE_WAY_TIME = 2.0  # s after our first command, in which we give way


class OtherPublishers:
    """A publisher may be idle or dead, so what counts is more commands than we have sent.

    Hearing our own commands costs the loop time, so it listens only while there is a reason to.
    """

    def __init__(self, node: Any, port: ArmPort) -> None:
        self._node, self._port = node, port
        self._inbox: Inbox | None = None
        self._names: list[str] = []
        self._heard = self._sent = 0
        self._began, self._quiet_at = time.monotonic(), 0.0
        self._watchdog_until = 0.0  # until then, commands may be the watchdog's last
        self._first_command: float | None = None
        self._last: bytes | None = None
        self.gives_way = False  # the other was there first, so we send nothing

    @property
    def problem(self) -> str | None:
        """Who else commands the arm, if anyone does."""
        if not self.gives_way and time.monotonic() >= self._quiet_at:
            return None
        who = ", ".join(self._names) or "Another node"
        return f"{who} already sends commands on {self._port.publisher.topic_name}."

    def look(self) -> None:
        """Before our first command: if another publisher is there, hear whether it sends."""
        self._first_command = None
        self._subscribe(is_held=False)
        if self._inbox is not None:
            time.sleep(WINDOW)
            self.update(is_held=False)

    def update(self, *, is_held: bool) -> None:
        """Count what has arrived. While the watchdog holds the arm, the commands are its own."""
        now = time.monotonic()
        if self._first_command is None and self._port.sent:
            self._first_command = now
        if is_held or now - self._began >= WINDOW:
            self._count()
            surplus = self._heard - (self._port.sent - self._sent)
            if self._names and not is_held and now > self._watchdog_until and surplus > _IN_FLIGHT:
                # Two that started together both give way, and the random wait picks one.
                self._quiet_at = now + WINDOW * random.uniform(1.5, 5)
                since = now - (self._first_command or now)
                self.gives_way |= since < _GIVE_WAY_TIME
            self.gives_way &= now < self._quiet_at
            if not is_held or self._inbox is None:
                self._subscribe(is_held=is_held)
            self._heard, self._sent, self._began = 0, self._port.sent, now
        else:
            self._count()

    def last_command(self) -> Array | None:
        """The newest command on the topic. If none has been heard yet, it waits for one."""
        self._watchdog_until = time.monotonic() + 2 * WINDOW
        if self._inbox is None:
            self._subscribe(is_held=True)
        self._count()
        if self._last is None and self._inbox is not None:
            self._inbox.wait(WINDOW)
            self._count()
        return None if self._last is None else self._port.format.read(self._last)

    def _count(self) -> None:
        while self._inbox is not None and (taken := self._inbox.take()) is not None:
            self._heard, self._last = self._heard + 1, taken[0]

    def _subscribe(self, *, is_held: bool) -> None:
        topic, ours = self._port.publisher.topic_name, self._node.get_fully_qualified_name()
        self._names = [
            f"{info.node_namespace.rstrip('/')}/{info.node_name}"
            for info in self._node.get_publishers_info_by_topic(topic)
            if "watchdog" not in info.node_name
        ]
        if ours in self._names:
            self._names.remove(ours)
        if self._inbox is None and (self._names or is_held):
            self._inbox = Inbox(self._node, self._port.format.type, topic, qos.best_effort(256))
            self._heard, self._sent, self._began = 0, self._port.sent, time.monotonic()
        elif self._inbox is not None and not (self._names or is_held):
            self._inbox.close()
            self._inbox = self._last = None
