"""The topics that join a controller to an arm, who else sends on them, and giving the arm up."""

import math
import os
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.duration import Duration
from sensor_msgs.msg import JointState

from lagrange_control.arrays import Array
from lagrange_control.checks.hardware import refuse_guesses
from lagrange_control.control.assembler import Assembler
from lagrange_control.control.live import LiveController, await_rest
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters, load_model
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import insisting, is_working
from lagrange_control.ros.hardware.driver import Driver
from lagrange_control.ros.messages.wire import Command, CommandFormat, CommandInbox, read_state
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import REPORTS_TORQUE

_LONGEST_WAIT = 0.01
_TIME_SLICE, _BUSY_PAUSE = 0.0015, 0.25
_QUEUE = 8  # so that a gripper's message cannot push the arm's out
_LAST_COMMAND_TIMEOUT = 0.5  # s for the rate limit to let the last command reach gravity
_FREEZE, _FLUSH_TIME = 0.1, 0.02  # s
_STALE = 5_000_000  # ns in our queue, after which a state gives way to a newer one
_WINDOW = 0.3  # s, over which commands are counted
_IN_FLIGHT = 3  # of our own commands, which may be counted in the next window
_GIVE_WAY_TIME = 2.0  # s after our first command, in which we give way
_yield_cpu = getattr(os, "sched_yield", lambda: None)
_LONGEST_OPEN_LOOP = 0.1  # s
_LONGEST_BLIND = 0.015  # s after `state_timeout`, which was open loop too
_DRIVER_GONE = 1.0  # s without states


class ArmPort:
    """A controller wired to an arm."""

    has_plugin = False  # that runs the law, and needs neither us nor a watchdog to hold the arm

    def __init__(self, node: Any, parameters: NodeParameters) -> None:
        settings = parameters.settings
        refuse_guesses(parameters.given, settings)
        self._simulated = parameters.simulated_time
        self.driver = Driver(node, parameters)
        try:
            order = self.driver.command_order()
            model = load_model(node, parameters, order)
            self.driver.accept(model.robot)
            values = ControlSettings.pick(parameters.values)
            self.controller = LiveController(model, values, simulated=self._simulated)
        except Exception:
            self.driver.close()
            raise
        self.assembler = Assembler(model.joint_names)
        # A real forward controller takes a number for each joint that it lists, motor or not.
        listed = order if settings.profile != "simulation" else ()
        left_out = [name for name in model.robot.passive_joints if name not in listed]
        settings = parameters.settings  # with the motors' gains
        self.format = CommandFormat(settings, model.joint_names, left_out)
        self.publishers = [
            node.create_publisher(self.format.type, topic, qos.reliable(1))
            for topic in self.format.topics
        ]
        self.publisher = self.publishers[0]
        is_known = settings.profile in REPORTS_TORQUE or bool(settings.effort_scale.setting)
        self.takes_torque = settings.command_interface == "effort"
        self.trusts_effort = is_known and not self.takes_torque
        self.states = Inbox(node, JointState, settings.state_topic, qos.best_effort(_QUEUE))
        self.latencies: deque[float] = deque(maxlen=1000)  # from a state's arrival to its answer
        self.command: Command | None = None
        self.effort: Array | None = None  # the last that was measured, in the driver's unit
        self.sent = 0
        # After a freeze in the middle of a cycle, its command is old and the arm may be another's.
        self.is_current: Callable[[], bool] = lambda: True
        self._clock = node.get_clock()
        self._stamp = self._received = 0
        self._next_coast = self._busy_until = 0.0
        self._ran = math.inf
        self._silence: tuple[float | None, float] = None, 0.0  # after which state, from when

    def wait(self, poll_time: float = 0.0) -> bytes | None:
        """The next message, or None after a short time without one."""
        taken = self._poll(poll_time) if poll_time and not self._simulated else None
        if taken is None:
            timeout = 1 / self.controller.rate if self.controller.loop.blind else _LONGEST_WAIT
            self.states.wait(min(timeout, _LONGEST_WAIT))
            taken = self.states.take()
        now = time.monotonic()
        gap = now - self._ran
        if gap > _FREEZE and gap > self.controller.state_timeout and not self._simulated:
            taken, now = self._after_freeze(), time.monotonic()
        self._ran = now
        return self._opened(taken)

    def queued(self) -> bytes | None:
        """The same without waiting."""
        return self._opened(self.states.take())

    def _opened(self, taken: tuple[bytes, dict[str, Any]] | None) -> bytes | None:
        if taken is None:
            return None
        self._received = taken[1]["received_timestamp"]
        return taken[0]

    def _after_freeze(self) -> tuple[bytes, dict[str, Any]] | None:
        """A fresh message. The first to arrive are those that filled the socket long ago."""
        time.sleep(_FLUSH_TIME)
        self.states.newest()
        self.states.wait(_FLUSH_TIME + 1 / self.controller.rate)
        return self.states.take()

    def _poll(self, poll_time: float) -> tuple[bytes, dict[str, Any]] | None:
        """Stay awake around the time that a state is due: waking up takes longer than a cycle."""
        heard, rate = self.controller.heard, self.controller.measured_rate
        if heard is None or rate is None or heard < self._busy_until or is_working():
            return None
        due, margin = heard + 1 / rate, min(poll_time, 0.25 / rate)
        early = due - margin - time.monotonic()
        if early > _LONGEST_WAIT:
            return None
        if early > 0:
            self.states.wait(early)
        while (taken := self.states.take()) is None and (now := time.monotonic()) < due + margin:
            _yield_cpu()  # the middleware's thread, which delivers the state, may need this core
            if time.monotonic() - now > _TIME_SLICE:  # on a busy core, a sleeper is served sooner
                self._busy_until = now + _BUSY_PAUSE
        return taken

    def answer(self, raw: bytes, now: float, *, silent: bool) -> bool:
        """Run a cycle if the message completes a good state, and say whether it did."""
        stamp, names, table = read_state(raw)
        state = self.assembler.add(names, table)
        # On a starved machine, working through old states would add delay and shake the arm.
        may_skip = not (silent or self._simulated)
        while may_skip and self._received and time.time_ns() - self._received > _STALE:
            if (queued := self.queued()) is None:
                break
            later, names, table = read_state(queued)
            if (newer := self.assembler.add(names, table)) is not None:
                stamp, state = later, newer
        if state is None:
            return False
        self._stamp = stamp or (self._clock.now().nanoseconds if self._simulated else 0)
        self.effort = state[2]
        effort = state[2] if self.trusts_effort else None
        send = None if silent else self._reply
        return self.controller.receive(self._stamp, now, state[0], state[1], send, effort)

    def _reply(self, command: Command) -> None:
        if not self.is_current():
            return
        self._send(command)
        if self._received:  # not every middleware tells
            self.latencies.append((time.time_ns() - self._received) * 1e-9)

    @property
    def is_muted(self) -> bool:
        """Positions that follow the readings would let a soft servo sink just after a switch."""
        return self.driver.is_switched_away and not self.takes_torque

    def _send(self, command: Command) -> None:
        if self.driver.mismatch is None and not self.is_muted:
            messages = self.format.write(self._stamp, command)
            for publisher, message in zip(self.publishers, messages, strict=True):
                publisher.publish(message)
            self.command, self.sent = command, self.sent + 1

    def states_have_stopped(self, now: float) -> bool:
        """Whether the arm's time runs on without states. A paused simulator's does not."""
        controller = self.controller
        if not controller.states_timed_out(now):
            return False
        if not self._simulated:
            return True
        clock = self._clock.now().nanoseconds * 1e-9
        if self._silence[0] != controller.heard:
            self._silence = controller.heard, clock
        return bool(clock - self._silence[1] > controller.state_timeout)

    def coast(self, now: float, *, silent: bool) -> None:
        """Send what needs no feedback, at about the control rate."""
        if now >= self._next_coast:
            self._next_coast = now + 0.9 / self.controller.rate
            command = self.controller.coast()
            if command is not None and not silent:
                self._send(command)

    def send_last_command(self) -> None:
        """Leave gravity, or the motors' spring, as the last command: the driver keeps it."""
        deadline, previous = time.monotonic() + _LAST_COMMAND_TIMEOUT, None
        while (command := self.controller.coast()) is not None and time.monotonic() < deadline:
            self._send(command)  # twice at the end, in case one is lost
            if previous is not None and np.array_equal(command, previous):
                break
            previous = command
            time.sleep(1 / self.controller.rate)
        for publisher in self.publishers:
            publisher.wait_for_all_acked(Duration(seconds=0.2))


class OtherPublishers:
    """Who else sends on the command topic: another controller, or the watchdog.

    A publisher may be idle or dead, so what counts is more commands than we have sent.
    Hearing our own commands costs the loop time, so it listens only while there is a reason to.
    """

    def __init__(self, node: Any, port: ArmPort) -> None:
        self._node, self._port = node, port
        self._inbox: CommandInbox | None = None
        self._names: list[str] = []
        self._heard = self._sent = 0
        self._began, self._quiet_at = time.monotonic(), 0.0
        self._watchdog_until = 0.0  # until then, commands may be the watchdog's last
        self._first_command: float | None = None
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
            time.sleep(_WINDOW)
            self.update(is_held=False)

    def update(self, *, is_held: bool) -> None:
        """Count what has arrived. While the watchdog holds the arm, the commands are its own."""
        now = time.monotonic()
        if self._first_command is None and self._port.sent:
            self._first_command = now
        self._count()
        if is_held or now - self._began >= _WINDOW:
            surplus = self._heard - (self._port.sent - self._sent)
            if self._names and not is_held and now > self._watchdog_until and surplus > _IN_FLIGHT:
                # Two that started together both give way, and the random wait picks one.
                self._quiet_at = now + _WINDOW * random.uniform(1.5, 5)
                since = now - (self._first_command or now)
                self.gives_way |= since < _GIVE_WAY_TIME
            self.gives_way &= now < self._quiet_at
            if not is_held or self._inbox is None:
                self._subscribe(is_held=is_held)
            self._heard, self._sent, self._began = 0, self._port.sent, now

    def last_command(self) -> Command | None:
        """The newest command on the topics. If none has been heard yet, it waits for one."""
        self._watchdog_until = time.monotonic() + 2 * _WINDOW
        self._subscribe(is_held=True)
        assert self._inbox is not None
        self._count()
        self._inbox.wait(_WINDOW)
        return self._inbox.read()

    def _count(self) -> None:
        while self._inbox is not None and self._inbox.take():
            self._heard += 1

    def _subscribe(self, *, is_held: bool) -> None:
        node, port = self._node, self._port
        names = Counter(
            f"{info.node_namespace.rstrip('/')}/{info.node_name}"
            for publisher in port.publishers
            for info in node.get_publishers_info_by_topic(publisher.topic_name)
            if "watchdog" not in info.node_name
        )
        self._names = list(names - Counter({node.get_fully_qualified_name(): len(port.publishers)}))
        if self._inbox is None and (self._names or is_held):
            self._inbox = CommandInbox(node, port.format, qos.best_effort(256))
            self._heard, self._sent, self._began = 0, port.sent, time.monotonic()
        elif self._inbox is not None and not (self._names or is_held):
            for inbox in self._inbox.inboxes:
                inbox.close()
            self._inbox = None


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
        is_bare = self._port.takes_torque and self._driver.is_real and not self._port.has_plugin
        return is_bare and self._has_arm()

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
        await_rest(self._controller, self._has_arm)
        self._driver.hand_back(why)
        self._brake(why)  # a switch that failed may have put us in standby

    def _brake(self, why: str) -> None:
        if self._driver.ignores_us is None:  # or the brake would wind up against the driver
            self._controller.stop(why)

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
            why = blind if is_blind else controller.cause or "A joint has no feedback."
            self._handback = threading.Thread(
                target=self._driver.hand_back, args=(why,), daemon=True
            )
            self._handback.start()
