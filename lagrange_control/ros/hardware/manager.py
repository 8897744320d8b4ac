"""ros2_control's controller manager: who has the arm, and handing it back."""

from collections.abc import Callable, Sequence
from typing import Any

from lagrange_control.ros.base import qos
from lagrange_control.ros.base.caller import Caller
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.hardware.handback import HandbackCandidates, HandbackChoice, Listed

try:
    from controller_manager_msgs import msg as messages
    from controller_manager_msgs import srv as services
except ImportError:
    messages = services = None

_DISCOVERY_TIME, _LIST_TIME = 2.0, 0.3  # s
_SWITCH_TIME = 1.2  # s: longer than the switch that we ask the manager for
_TRIES = 3  # a server that has not yet discovered a new client drops its answer
_MISSING = "controller_manager_msgs is missing"


class Manager:
    """One thread at a time may ask it."""

    def __init__(
        self,
        node: Any,
        parameters: NodeParameters,
        caller: Caller,
        forward: str,
        joints: Sequence[str],
    ) -> None:
        self._node, self._parameters, self._caller = node, parameters, caller
        self._forward, self._name = forward, parameters.settings.controller_manager
        self._candidates = HandbackCandidates(parameters.settings.profile, forward, joints)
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
        return any(item.name == self._forward and item.state == "active" for item in listed)

    def hand_back(self, why: str) -> None:
        """Switch from the forward controller to the first heir that the manager accepts."""
        logger, names = self._node.get_logger(), self.handback_choice.names
        if not names:
            return
        if services is None:
            logger.error(f"{why} Cannot hand the arm to {names[0]}: {_MISSING}.")
            return
        self._switch.wait_for_service(_DISCOVERY_TIME)
        for name in names:
            if self._switch_to(name):
                logger.info(f"{why} Handed the arm to {name}.")
                return
            if self.forward_is_active() is False:  # our other node was quicker
                return
        tried = " or ".join(names)
        logger.error(f"{why} {self._name} did not activate {tried}. The arm keeps our torque.")

    def _switch_to(self, name: str) -> bool:
        kind = services.SwitchController.Request
        request = kind(
            activate_controllers=[name],
            deactivate_controllers=[self._forward],
            strictness=kind.STRICT,
        )
        request.timeout.sec = 1
        for _ in range(_TRIES):
            if (response := self._caller.call(self._switch, request, _SWITCH_TIME)) is not None:
                return bool(response.ok)
        return False
