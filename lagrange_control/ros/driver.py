"""What we learn from a driver, and ask of it, besides states and commands."""

import os
from collections.abc import Callable
from typing import Any

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Bool

from lagrange_control.errors import SettingError
from lagrange_control.ros import qos
from lagrange_control.ros.parameters import Parameters
from lagrange_control.ros.process import steady_timer, wait_until

try:
    from controller_manager_msgs import msg as manager_messages
    from controller_manager_msgs import srv as manager_services
except ImportError:
    manager_messages = manager_services = None

_DISCOVERY_TIME = 2.0
_SPAWN_TIME = 10.0  # for a forward controller that is started together with us
_ANSWER_TIME = 1.2  # s: longer than the switch that we ask the manager for
_TRIES = 3  # a server that has not yet discovered a new client drops its answer
_POLL_PERIOD = 0.2


class Driver:
    """The forward controller that takes our commands, its manager, and the arm's program."""

    def __init__(self, node: Any, parameters: Parameters) -> None:
        self._node, self._parameters = node, parameters
        settings = parameters.settings
        self._is_real = settings.profile != "simulation"
        self._has_order = self._is_real and settings.command_type == "Float64MultiArray"
        # A forward controller listens on <its node>/commands.
        self._forward: str = node.resolve_topic_name(settings.command_topic).rpartition("/")[0]
        self._forward_name = self._forward.rpartition("/")[2]
        self._order = settings.joints
        self._confirmed = False
        self._deaf: dict[str, str] = {}
        self._on_change: Callable[[str | None], None] = lambda _: None
        self._pending: dict[Any, Any] = {}
        self.mismatch: str | None = None  # why our commands would go to the wrong joints

    @property
    def ignores_us(self) -> str | None:
        """Why the arm does not obey our commands, as far as the driver says."""
        return self.mismatch or next(iter(list(self._deaf.values())), None)

    def command_order(self) -> tuple[str, ...]:
        """The joints of the command array, which carries no names. Empty leaves it to the robot."""
        if not self._has_order:
            return self._order
        service = f"{self._forward}/get_parameters"
        timeout = _DISCOVERY_TIME if self._order else _SPAWN_TIME
        self._take_order(self._call(GetParameters, service, _ask_for_joints(), timeout))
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
        """Call `on_change(ignores_us)` whenever that changes."""
        node, settings = self._node, self._parameters.settings
        self._on_change = on_change
        if settings.program_topic:  # it is silent until the program first runs
            self._note("program", False, f"{settings.program_topic} has not said true.")
            node.create_subscription(Bool, settings.program_topic, self._on_program, qos.latched())
        if not self._has_order:
            return
        self._joints = node.create_client(GetParameters, f"{self._forward}/get_parameters")
        self._activity = self._list = None
        if manager_services is not None:
            manager = settings.controller_manager
            self._list = node.create_client(
                manager_services.ListControllers, f"{manager}/list_controllers"
            )
            if activity := getattr(manager_messages, "ControllerManagerActivity", None):
                self._activity = node.create_subscription(
                    activity, f"{manager}/activity", self._on_activity, qos.latched()
                )
        steady_timer(node, _POLL_PERIOD, self._poll)

    def _poll(self) -> None:
        if not self._joints.service_is_ready():
            self._confirmed = False  # it may come back with other joints
        elif not self._confirmed or self.mismatch:
            self._request(self._joints, _ask_for_joints(), self._take_order)
        announces = self._activity and self._node.count_publishers(self._activity.topic_name)
        if self._list is not None and not announces and self._list.service_is_ready():
            self._request(self._list, manager_services.ListControllers.Request(), self._on_list)

    def _request(self, client: Any, request: Any, then: Callable[[Any], None]) -> None:
        unanswered = self._pending.get(client)
        if unanswered is not None and not unanswered.done():
            client.remove_pending_request(unanswered)
        self._pending[client] = future = client.call_async(request)
        future.add_done_callback(lambda done: then(done.result()))

    def _on_program(self, message: Any) -> None:
        self._note("program", message.data, "The arm's program is not running.")

    def _on_activity(self, message: Any) -> None:
        self._on_states({item.name: item.state.label for item in message.controllers})

    def _on_list(self, response: Any) -> None:
        self._on_states({item.name: item.state for item in response.controller})

    def _on_states(self, states: dict[str, str]) -> None:
        active = states.get(self._forward_name) == "active"
        self._note("forward", active, f"{self._forward_name} is not active.")

    def _note(self, source: str, obeys: bool, reason: str) -> None:
        before = self.ignores_us
        if obeys:
            self._deaf.pop(source, None)
        else:
            self._deaf[source] = reason
        if self.ignores_us != before:
            self._on_change(self.ignores_us)

    def hand_back(self) -> None:
        """Switch from our forward controller to `handback_controller`, if one is named."""
        settings, logger = self._parameters.settings, self._node.get_logger()
        name = settings.handback_controller
        if not name or "forward" in self._deaf:
            return
        if manager_services is None:
            logger.error(f"Cannot hand the arm to {name}: controller_manager_msgs is missing.")
            return
        kind = manager_services.SwitchController
        request = kind.Request(
            activate_controllers=[name],
            deactivate_controllers=[self._forward_name],
            strictness=kind.Request.STRICT,
        )
        request.timeout.sec = 1
        service = f"{settings.controller_manager}/switch_controller"
        response = self._call(kind, service, request, _DISCOVERY_TIME, interruptible=False)
        if response is not None and response.ok:
            logger.info(f"Handed the arm to {name}.")
        else:
            logger.error(f"{service} did not activate {name}. The arm keeps our last torque.")

    def _call(
        self, kind: Any, service: str, request: Any, timeout: float, *, interruptible: bool = True
    ) -> Any:
        """The response, or None. A node of its own makes the call, so that no executor must run."""
        name = f"_{self._node.get_name()}_{os.getpid()}"
        caller = rclpy.create_node(name, use_global_arguments=False, start_parameter_services=False)
        executor = SingleThreadedExecutor()
        try:
            client = caller.create_client(kind, self._node.resolve_service_name(service))
            if interruptible:
                wait_until(client.service_is_ready, timeout)
            if not client.wait_for_service(0.0 if interruptible else timeout):
                return None
            for _ in range(_TRIES):
                future = client.call_async(request)
                rclpy.spin_until_future_complete(caller, future, executor, _ANSWER_TIME)
                if future.done():
                    return future.result()
            return None
        finally:
            executor.shutdown()
            caller.destroy_node()


def _ask_for_joints() -> Any:
    return GetParameters.Request(names=["joints"])
