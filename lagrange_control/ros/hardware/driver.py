"""What we learn from a driver, and ask of it, besides states and commands."""

import threading
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool

from lagrange_control.checks.driver import Survey, refusal
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters, PublishedDescription
from lagrange_control.ros.base.process import at_exit, wait_until
from lagrange_control.ros.hardware.manager import Caller, HandbackChoice, Manager
from lagrange_control.settings.nodes import NodeSettings

POLL_PERIOD = 0.2  # s
_DISCOVERY_TIME = 2.0
_SPAWN_TIME = 10.0  # for a forward controller that is started together with us
_ANSWER_TIMES = (0.3, 0.6, 1.2, 1.2)  # s. A server drops its answer to a client that it has not met
# Unless this is false, a trajectory controller snaps back to where it last had the arm.
_RESUMES = "set_last_command_interface_value_as_state_on_activation"


class Surveyor:
    """Asks a driver how it is set up. Nothing here changes it."""

    def __init__(self, node: Any, settings: NodeSettings) -> None:
        self.caller, self.description = Caller(node), PublishedDescription(node)
        # A forward controller listens on <its node>/commands.
        self.forward: str = node.resolve_topic_name(settings.command_topic).rpartition("/")[0]
        self._forward, self._manager = (
            self.caller.client(GetParameters, f"{name}/get_parameters")
            for name in (self.forward, settings.controller_manager)
        )

    def finds_forward(self) -> bool:
        """Whether the forward controller is loaded."""
        return bool(self._forward.service_is_ready())

    def ask(self) -> Survey:
        """What the description, the manager and the forward controller say."""
        limits = self._parameter(self._manager, "enforce_command_limits")
        interface = self._parameter(self._forward, "interface_name")
        joints = self._parameter(self._forward, "joints")
        return Survey(
            description=self.description.read(),
            enforces_limits=bool(limits and limits.bool_value),
            command_interface=interface.string_value if interface else "",
            command_joints=tuple(joints.string_array_value) if joints else (),
        )

    def _parameter(self, client: Any, name: str) -> Any:
        """One at a time, since a node answers with no values at all if it lacks one of them."""
        for timeout in _ANSWER_TIMES:
            if response := self.caller.call(client, GetParameters.Request(names=[name]), timeout):
                return next(iter(response.values), None)
        return None


class Driver:
    """The forward controller that takes our commands, its manager, and the arm's program."""

    def __init__(self, node: Any, parameters: NodeParameters) -> None:
        self._node, self._parameters = node, parameters
        settings = parameters.settings
        self.is_real = settings.profile != "simulation"
        self._has_order = self.is_real and settings.command_type == "Float64MultiArray"
        self._surveyor = Surveyor(node, settings) if self.is_real else None
        self._survey, self._order = Survey(), settings.joints
        self._deaf: dict[str, str] = {}
        self._on_change: Callable[[str | None], None] = lambda _: None
        self._manager: Manager | None = None
        self._heirs: dict[str, Any] = {}  # their clients for setting parameters
        self._poller: threading.Thread | None = None
        self._due = threading.Event()
        self._asking = threading.RLock()  # so that an old answer never follows a newer one
        self._noting = threading.Lock()
        self._is_closed = False
        self.poll_period = POLL_PERIOD
        self.sees_switches = False  # the manager has answered
        self.mismatch: str | None = None  # why our commands would not act as they are meant
        at_exit.callback(self.close)

    @property
    def ignores_us(self) -> str | None:
        """Why the arm does not obey our commands, as far as the driver has said."""
        return self.mismatch or next(iter(list(self._deaf.values())), None)

    @property
    def is_switched_away(self) -> bool:
        """Whether the forward controller is known not to pass our commands on."""
        return "forward" in self._deaf

    @property
    def has_forward(self) -> bool:
        """Whether a forward controller has answered."""
        return bool(self._survey.command_joints)

    @property
    def handback_choice(self) -> HandbackChoice:
        """Who gets the arm from us."""
        return HandbackChoice() if self._manager is None else self._manager.handback_choice

    def command_order(self) -> tuple[str, ...]:
        """The joints of the command array, which carries no names. Empty leaves it to the robot."""
        if (surveyor := self._surveyor) is None or not self._has_order:
            return self._order
        wait_until(surveyor.finds_forward, _DISCOVERY_TIME if self._order else _SPAWN_TIME)
        self._survey = surveyor.ask()
        self._order = self._order or self._survey.command_joints
        if not self._order:
            raise SettingError(
                f"The order of the commands is unknown: {surveyor.forward or 'no controller'} gave "
                "no `joints` parameter. Load that controller first, or set `joints` to its list."
            )
        return self._order

    def description(self) -> str:
        """What the driver has published, if anything."""
        if self._surveyor is None:
            return ""
        published = self._surveyor.description
        if self._node.count_publishers(published.topic):
            wait_until(published.read, _DISCOVERY_TIME)
        return published.read()

    def accept(self, robot: Robot) -> None:
        """Raise unless our commands would act on this robot as they are meant."""
        self._robot = robot
        if self.is_real:
            self._judge(self._survey._replace(description=self.description()))
        if self.mismatch is not None:
            raise SettingError(self.mismatch)

    def _judge(self, survey: Survey) -> None:
        assert self._surveyor is not None
        self._survey, theirs = survey, survey.command_joints
        problem = refusal(survey, self._robot, self._parameters.settings)
        if self._has_order and theirs and theirs != self._order:
            problem = (
                f"{self._surveyor.forward} takes commands for {', '.join(theirs)}, but `joints` is "
                f"{', '.join(self._order)}. Make them the same, in the same order."
            )
        if problem != self.mismatch:
            self.mismatch = problem
            self._on_change(self.ignores_us)

    def watch(self, on_change: Callable[[str | None], None]) -> None:
        """Call `on_change(ignores_us)` whenever that changes, until `close`."""
        node, settings = self._node, self._parameters.settings
        self._on_change = on_change
        if settings.program_topic:  # it is silent until the program first runs
            self._note("program", False, f"{settings.program_topic} has not said true.")
            node.create_subscription(Bool, settings.program_topic, self._on_program, qos.latched())
        if (surveyor := self._surveyor) is None:
            return
        if self._has_order:
            forward = surveyor.forward.rpartition("/")[2]
            self._manager = Manager(node, self._parameters, surveyor.caller, forward, self._order)
            self._manager.on_activity(self._due.set)
        self._poller = threading.Thread(target=self._poll, args=(surveyor,), daemon=True)
        self._poller.start()

    def close(self) -> None:
        """Stop watching."""
        self._is_closed = True
        self._due.set()
        if self._poller is not None:
            self._poller.join()
        with self._asking:
            if self._surveyor is not None:
                self._surveyor.caller.close()
            self._manager = self._surveyor = None

    def _poll(self, surveyor: Surveyor) -> None:
        is_surveyed, prepared = self.has_forward, HandbackChoice().names
        while not self._is_closed:
            self._due.clear()
            self.refresh()
            is_loaded = surveyor.finds_forward()
            is_surveyed &= is_loaded  # it may come back with other parameters
            is_described = surveyor.description.read() == self._survey.description
            if not is_described or (is_loaded and (self.mismatch or not is_surveyed)):
                self._judge(surveyor.ask())
                is_surveyed = self.has_forward
            # Early, since the user may switch back too, and a handback is urgent.
            heirs = () if self.is_switched_away else self.handback_choice.names
            if heirs != prepared and all(map(self._prepare, heirs)):
                prepared = heirs
            self._due.wait(self.poll_period)

    def _prepare(self, heir: str) -> bool:
        """Have a trajectory controller start from where the arm is. Say whether it answered."""
        assert self._surveyor is not None
        caller, namespace = self._surveyor.caller, self._surveyor.forward.rpartition("/")[0]
        if heir not in self._heirs:
            self._heirs[heir] = caller.client(SetParameters, f"{namespace}/{heir}/set_parameters")
        parameter = Parameter(_RESUMES, value=False).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        return caller.call(self._heirs[heir], request, _ANSWER_TIMES[0]) is not None

    def refresh(self) -> None:
        """Ask the manager now, and wait for it: the last poll may be from before a switch."""
        with self._asking:
            if self._manager and (is_active := self._manager.forward_is_active()) is not None:
                self.sees_switches = True
                self._note("forward", is_active, self._manager.why_inactive)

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
