"""What we learn from a driver, and ask of it, besides states and commands."""

import threading
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters
from std_msgs.msg import Bool

from lagrange_control.errors import SettingError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.caller import Caller
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.process import at_exit, wait_until
from lagrange_control.ros.hardware.handback import HandbackChoice
from lagrange_control.ros.hardware.manager import Manager

_DISCOVERY_TIME = 2.0
_SPAWN_TIME = 10.0  # for a forward controller that is started together with us
_FIRST_ANSWER_TIME, _ANSWER_TIME = 1.2, 0.3  # s
_TRIES = 3  # a server that has not yet discovered a new client drops its answer
_POLL_PERIOD = 0.2


class Driver:
    """The forward controller that takes our commands, its manager, and the arm's program."""

    def __init__(self, node: Any, parameters: NodeParameters) -> None:
        self._node, self._parameters = node, parameters
        settings = parameters.settings
        is_real = settings.profile != "simulation"
        self._has_order = is_real and settings.command_type == "Float64MultiArray"
        # A forward controller listens on <its node>/commands.
        self._forward: str = node.resolve_topic_name(settings.command_topic).rpartition("/")[0]
        self._forward_name = self._forward.rpartition("/")[2]
        self._order = settings.joints
        self._confirmed = self._is_closed = False
        self._deaf: dict[str, str] = {}
        self._on_change: Callable[[str | None], None] = lambda _: None
        self._manager: Manager | None = None
        self._poller: threading.Thread | None = None
        self._due = threading.Event()
        self._asking = threading.RLock()  # so that an old answer never follows a newer one
        self._noting = threading.Lock()
        self.mismatch: str | None = None  # why our commands would go to the wrong joints

    @property
    def ignores_us(self) -> str | None:
        """Why the arm does not obey our commands, as far as the driver has said."""
        return self.mismatch or next(iter(list(self._deaf.values())), None)

    @property
    def is_switched_away(self) -> bool:
        """Whether the forward controller is known to be inactive."""
        return "forward" in self._deaf

    @property
    def has_manager(self) -> bool:
        """Whether this kind of driver has controllers to switch between."""
        return self._manager is not None

    @property
    def handback_choice(self) -> HandbackChoice:
        """Who gets the arm from us."""
        return HandbackChoice() if self._manager is None else self._manager.handback_choice

    def command_order(self) -> tuple[str, ...]:
        """The joints of the command array, which carries no names. Empty leaves it to the robot."""
        if not self._has_order:
            return self._order
        caller = Caller(self._node)
        try:
            client = caller.client(GetParameters, f"{self._forward}/get_parameters")
            wait_until(client.service_is_ready, _DISCOVERY_TIME if self._order else _SPAWN_TIME)
            answers = (caller.call(client, _ask(), _FIRST_ANSWER_TIME) for _ in range(_TRIES))
            self._take_order(next(filter(None, answers), None))
        finally:
            caller.close()
        if self.mismatch is not None:
            raise SettingError(self.mismatch)
        if not self._order:
            raise SettingError(
                f"The order of the commands is unknown: {self._forward or 'no controller'} gave "
                "no `joints` parameter. Load that controller first, or set `joints` to its list."
            )
        return self._order

    def _take_order(self, response: Any) -> None:
        theirs = (
            tuple(response.values[0].string_array_value) if response and response.values else ()
        )
        if theirs:
            self._order, self._confirmed = self._order or theirs, True
        if theirs == self._order and self.mismatch is not None:
            self.mismatch = None
            self._on_change(self.ignores_us)
        elif theirs and theirs != self._order:
            self.mismatch = (
                f"{self._forward} takes commands for {', '.join(theirs)}, but `joints` is "
                f"{', '.join(self._order)}. Make them the same, in the same order."
            )
            self._on_change(self.mismatch)

    def watch(self, on_change: Callable[[str | None], None]) -> None:
        """Call `on_change(ignores_us)` whenever that changes, until `close`."""
        node, settings = self._node, self._parameters.settings
        self._on_change = on_change
        if settings.program_topic:  # it is silent until the program first runs
            self._note("program", False, f"{settings.program_topic} has not said true.")
            node.create_subscription(Bool, settings.program_topic, self._on_program, qos.latched())
        if self._has_order:
            self._caller = caller = Caller(node)
            self._joints = caller.client(GetParameters, f"{self._forward}/get_parameters")
            self._manager = Manager(node, self._parameters, caller, self._forward_name, self._order)
            self._manager.on_activity(self._due.set)
            self._poller = threading.Thread(target=self._poll, daemon=True)
            self._poller.start()
            at_exit.callback(self.close)

    def close(self) -> None:
        """Stop watching."""
        poller, self._poller, self._is_closed = self._poller, None, True
        if poller is not None:
            self._due.set()
            poller.join()
            with self._asking:
                self._manager = None
                self._caller.close()

    def _poll(self) -> None:
        while not self._is_closed:
            self._due.clear()
            self.refresh()
            if not self._joints.service_is_ready():
                self._confirmed = False  # it may come back with other joints
            elif not self._confirmed or self.mismatch:
                self._take_order(self._caller.call(self._joints, _ask(), _ANSWER_TIME))
            self._due.wait(_POLL_PERIOD)

    def refresh(self) -> None:
        """Ask the manager now, and wait for it: the last poll may be from before a switch."""
        with self._asking:
            if self._manager and (is_active := self._manager.forward_is_active()) is not None:
                self._note("forward", is_active, f"{self._forward_name} is not active.")

    def hand_back(self, why: str) -> None:
        """Give the arm to another controller, if the forward one has it. This blocks."""
        with self._asking:
            self.refresh()
            if self._manager is not None and not self.is_switched_away:
                self._manager.hand_back(why)
                self.refresh()

    def _on_program(self, message: Any) -> None:
        self._note("program", message.data, "The arm's program is not running.")

    def _note(self, source: str, obeys: bool, reason: str) -> None:
        with self._noting:
            before = self.ignores_us
            if obeys:
                self._deaf.pop(source, None)
            else:
                self._deaf[source] = reason
            if self.ignores_us != before:
                self._on_change(self.ignores_us)


def _ask() -> Any:
    return GetParameters.Request(names=["joints"])
