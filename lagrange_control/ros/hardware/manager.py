"""ros2_control's controller manager: who has the arm, who can take it, and handing it over."""

import difflib
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import rclpy
from rclpy.executors import SingleThreadedExecutor

from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.settings.catalog import NOBODY, AllSettings

try:
    from controller_manager_msgs import msg as messages
    from controller_manager_msgs import srv as services
except ImportError:
    messages = services = None

_DISCOVERY_TIME, _LIST_TIME = 2.0, 0.3  # s
_SWITCH_TIME = 1.2  # s: longer than the switch that we ask the manager for
_TRIES = 3  # a server that has not yet discovered a new client drops its answer
_MISSING = "controller_manager_msgs is missing"


class Caller:
    """Service calls that block, from any thread, whether or not the node's executor runs.

    It is a hidden node that keeps its clients, so that an urgent call waits for no discovery.
    """

    def __init__(self, node: Any) -> None:
        self._resolve = node.resolve_service_name
        self._node = rclpy.create_node(
            f"_{node.get_name()}_{os.getpid()}",
            use_global_arguments=False,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._lock = threading.Lock()

    def client(self, kind: Any, service: str) -> Any:
        """A client for `call`. The name is resolved as the owner's own."""
        return self._node.create_client(kind, self._resolve(service))

    def call(self, client: Any, request: Any, timeout: float) -> Any:
        """The response, or None."""
        with self._lock:
            if not client.service_is_ready():
                return None
            future = client.call_async(request)
            self._executor.spin_until_future_complete(future, timeout)
            if not future.done():
                client.remove_pending_request(future)
            return future.result()

    def close(self) -> None:
        """Destroy the node."""
        with self._lock:
            self._executor.shutdown()
            self._node.destroy_node()


class Listed(NamedTuple):
    """A controller as its manager lists it."""

    name: str
    type: str
    state: str
    interfaces: tuple[str, ...]  # that it commands, each as joint/kind


class HandbackChoice(NamedTuple):
    """The controllers to try, best first, and what is wrong with the choice."""

    names: tuple[str, ...] = ()
    error: str | None = None  # a setting that must be mended before engaging
    warning: str | None = None


class HandbackCandidates:
    """Remembers who has had the arm, since that controller is known to work."""

    def __init__(self, settings: AllSettings, forward: str, joints: Sequence[str]) -> None:
        self._forward, self._joints = forward, set(joints)
        self._why_impossible = settings.why_no_handback
        self._needs_heir = settings.command_interface == "effort"  # otherwise the motors hold
        self._listed: Sequence[Listed] | None = None
        self._last_active = ""

    def note(self, listed: Sequence[Listed]) -> None:
        """Take in the manager's list."""
        for item in listed:
            if item.state == "active" and self._holds(item):
                self._last_active = item.name
        self._listed = listed

    @property
    def is_taken(self) -> bool:
        """Whether, by the last list, another controller holds the arm."""
        return any(item.state == "active" and self._holds(item) for item in self._listed or ())

    def choose(self, wanted: str) -> HandbackChoice:
        """The choice for this value of `handback_controller`."""
        if wanted == NOBODY:
            return HandbackChoice()
        why_impossible = (
            self._why_impossible
            and f"No other controller can hold this arm. {self._why_impossible}"
        )
        if self._listed is None:
            unknown = f"No controller manager has answered, so {wanted} is unchecked."
            return (
                HandbackChoice((wanted,), warning=why_impossible or unknown)
                if wanted
                else HandbackChoice()
            )
        found = () if why_impossible else self._defaults(self._listed)
        if not wanted:
            nobody = (
                "Nothing will hold the arm when this node ends. Load a trajectory controller for "
                "its joints, or set handback_controller."
            )
            is_held = found or not self._needs_heir
            return HandbackChoice(found, warning=None if is_held else why_impossible or nobody)
        if problem := self._problem(wanted, self._listed):
            return HandbackChoice(found, error=f"handback_controller is {wanted}, {problem}")
        return HandbackChoice(tuple(dict.fromkeys((wanted, *found))), warning=why_impossible)

    def _problem(self, wanted: str, listed: Sequence[Listed]) -> str | None:
        others = {item.name: item for item in listed if item.name != self._forward}
        if wanted == self._forward:
            return "which is the controller that takes our commands."
        if wanted not in others:
            close = difflib.get_close_matches(wanted, others, 1) or self._defaults(listed)
            return "which is not loaded." + (f" Did you mean '{close[0]}'?" if close else "")
        item = others[wanted]
        if item.state not in ("active", "inactive"):
            return f"which is {item.state}."
        if "Forward" in item.type or "JointGroup" in item.type:
            return "which would go on with its last command, wherever the arm now is."
        if not any(f"/{joint}/" in f"/{x}" for joint in self._joints for x in item.interfaces):
            return "which commands none of the arm's joints."
        return None

    def _defaults(self, listed: Sequence[Listed]) -> tuple[str, ...]:
        def rank(item: Listed) -> tuple[bool, bool, str]:
            is_position = any(name.endswith("/position") for name in item.interfaces)
            return item.name != self._last_active, not is_position, item.name

        return tuple(item.name for item in sorted(filter(self._holds, listed), key=rank))

    def _holds(self, item: Listed) -> bool:
        """A trajectory controller holds the arm once activated. A forward one writes nothing."""
        commanded = {name.rpartition("/")[0] for name in item.interfaces}
        is_ready = item.state in ("active", "inactive")
        return is_ready and "TrajectoryController" in item.type and self._joints <= commanded


class Manager:
    """One thread at a time may ask it."""

    def __init__(
        self,
        node: Any,
        parameters: NodeParameters,
        caller: Caller,
        forward: str,
        joints: Sequence[str],
        others: Sequence[str] = (),
    ) -> None:
        """`others` are the forward controllers for further interfaces."""
        self._ours = [forward, *others]
        self._node, self._parameters, self._caller = node, parameters, caller
        self._forward, self._name = forward, parameters.settings.controller_manager
        self._candidates = HandbackCandidates(parameters.settings, forward, joints)
        self.why_inactive = ""
        if services is not None:
            self._list = caller.client(services.ListControllers, f"{self._name}/list_controllers")
            self._switch = caller.client(
                services.SwitchController, f"{self._name}/switch_controller"
            )

    @property
    def handback_choice(self) -> HandbackChoice:
        """Who gets the arm, by the last list."""
        choice = self._candidates.choose(self._parameters.settings.handback_controller)
        if services is None and choice.names:
            return choice._replace(warning=f"{choice.names[0]} will not get the arm: {_MISSING}.")
        return choice

    def on_activity(self, callback: Callable[[], None]) -> None:
        """Newer managers announce a switch, though not one that a hardware fault made."""
        if kind := getattr(messages, "ControllerManagerActivity", None):
            topic = f"{self._name}/activity"
            self._node.create_subscription(kind, topic, lambda _: callback(), qos.latched())

    def forward_is_active(self) -> bool | None:
        """Ask for the list. None is no answer."""
        if services is None:
            return None
        response = self._caller.call(self._list, services.ListControllers.Request(), _LIST_TIME)
        if response is None:
            return None
        listed = [
            Listed(item.name, item.type, item.state, tuple(item.required_command_interfaces))
            for item in response.controller
        ]
        self._candidates.note(listed)
        active = {x.name: x for x in response.controller if x.state == "active"}
        main = active.get(self._forward)
        missing = [name for name in self._ours if name not in active]
        self.why_inactive = f"{', '.join(missing)} {'are' if missing[1:] else 'is'} not active."
        if getattr(main, "is_chained", False):
            self.why_inactive = f"{self._forward} follows another controller, and not this node."
            return False
        return not missing

    def hand_back(self, why: str) -> None:
        """Switch from the forward controller to the first heir that the manager accepts."""
        logger, names = self._node.get_logger(), self.handback_choice.names
        if not names:
            return
        if services is None:
            logger.error(f"{why} Cannot hand the arm to {names[0]}: {_MISSING}.")
            return
        self._switch.wait_for_service(_DISCOVERY_TIME)
        # The manager deactivates first, and does not undo that if the activation then fails.
        is_active = True
        for name in names:
            if self._activate([name], in_place_of_ours=is_active):
                logger.info(f"{why} Handed the arm to {name}.")
                return
            is_active = self.forward_is_active() is not False
            if not is_active and self._candidates.is_taken:  # our other node was quicker
                return
        failure = f"{why} {self._name} did not activate {' or '.join(names)}."
        if is_active or self._activate(self._ours, in_place_of_ours=False):
            logger.error(f"{failure} The arm keeps our commands.")
        else:
            logger.error(f"{failure} No controller has the arm: use the emergency stop.")

    def _activate(self, names: list[str], *, in_place_of_ours: bool) -> bool:
        kind = services.SwitchController.Request
        request = kind(
            activate_controllers=names,
            deactivate_controllers=self._ours if in_place_of_ours else [],
            strictness=kind.STRICT,
        )
        request.timeout.sec = 1
        for _ in range(_TRIES):
            if (response := self._caller.call(self._switch, request, _SWITCH_TIME)) is not None:
                return bool(response.ok)
        return False
