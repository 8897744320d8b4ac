"""What we learn from a driver, and ask of it, besides states and commands."""

import threading
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterValue
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Bool

from lagrange_control.checks.hardware import Forward, Survey, motor_gains, refusal
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters, PublishedDescription
from lagrange_control.ros.base.process import at_exit, wait_until
from lagrange_control.ros.hardware.manager import Caller, HandbackChoice, Manager
from lagrange_control.settings.catalog import AllSettings

POLL_PERIOD = 0.2  # s
_DISCOVERY_TIME = 2.0
_SPAWN_TIME = 10.0  # for a forward controller that is started together with us
_ANSWER_TIMES = (0.3, 0.6, 1.2, 1.2)  # s. A server drops its answer to a client that it has not met
# While this is true, a trajectory controller starts from the last position command, however old.
_RESUMES = "set_last_command_interface_value_as_state_on_activation"


class Surveyor:
    """Asks a driver how it is set up. Nothing here changes it."""

    def __init__(self, node: Any, settings: AllSettings) -> None:
        self.caller, self.description = Caller(node), PublishedDescription(node)
        # A forward controller listens on <its node>/commands.
        self.forwards: dict[str, str] = {
            kind: node.resolve_topic_name(topic).rpartition("/")[0]
            for kind, topic in settings.command_topics.items()
        }
        names = {**self.forwards, "manager": settings.controller_manager}
        self._clients = {
            key: self.caller.client(GetParameters, f"{name}/get_parameters")
            for key, name in names.items()
        }

    def loaded(self, settings: AllSettings) -> list[str]:
        """The interfaces whose forward controller is loaded."""
        return [kind for kind in settings.command_topics if self._clients[kind].service_is_ready()]

    def ask(self, settings: AllSettings) -> Survey:
        """What the description, the manager and the forward controllers say."""
        limits, forwards = self._parameter("manager", "enforce_command_limits"), {}
        for kind in self.loaded(settings):
            asked = "interface_name", "joints", "program"
            name, joints, program = (self._parameter(kind, x) for x in asked)
            if order := tuple(joints.string_array_value):
                forwards[kind] = Forward(name.string_value, order, int(program.double_value))
        return Survey(self.description.read(), limits.bool_value, forwards)

    def _parameter(self, key: str, name: str) -> Any:
        """One at a time, since a node answers with no values at all if it lacks one of them."""
        request = GetParameters.Request(names=[name])
        for timeout in _ANSWER_TIMES:
            if response := self.caller.call(self._clients[key], request, timeout):
                return next(iter(response.values), ParameterValue())
        return ParameterValue()


class Driver:
    """The forward controller that takes our commands, its manager, and the arm's program."""

    def __init__(self, node: Any, parameters: NodeParameters) -> None:
        self._node, self._parameters = node, parameters
        settings = parameters.settings
        topic = node.resolve_topic_name(next(iter(settings.command_topics.values())))
        self.forward: str = topic.rpartition("/")[0]  # the main one's node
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
        self._has_answered = False  # the manager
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
        return bool(self._survey.forwards)

    @property
    def is_switch_unseen(self) -> bool:
        """Whether there is one, and no manager says when it is active."""
        return self.has_forward and not self._has_answered

    @property
    def plugin_program(self) -> int:
        """The fingerprint of the generated plugin, or zero without one."""
        return max((x.program for x in self._survey.forwards.values()), default=0)

    @property
    def handback_choice(self) -> HandbackChoice:
        """Who gets the arm from us."""
        return HandbackChoice() if self._manager is None else self._manager.handback_choice

    def command_order(self) -> tuple[str, ...]:
        """The joints of the command array, which carries no names. Empty leaves it to the robot."""
        if (surveyor := self._surveyor) is None or not self._has_order:
            return self._order
        settings = self._parameters.settings
        main, name = next(iter(surveyor.forwards.items()))
        timeout = _DISCOVERY_TIME if self._order else _SPAWN_TIME
        wait_until(lambda: main in surveyor.loaded(settings), timeout)
        self._survey = surveyor.ask(settings)
        if not self._order and main not in self._survey.forwards:
            raise SettingError(
                f"The order of the commands is unknown: {name or 'no controller'} gave no "
                "`joints` parameter. Load that controller first, or set `joints` to its list."
            )
        self._order = self._order or self._survey.forwards[main].joints
        return self._order

    def accept(self, robot: Robot) -> None:
        """Take the motors' gains, and raise unless our commands would act as they are meant."""
        self._robot, parameters = robot, self._parameters
        if self._surveyor is None:
            return
        published = self._surveyor.description
        if self._node.count_publishers(published.topic):
            wait_until(published.read, _DISCOVERY_TIME)
        description = published.read() or parameters.settings.robot_description
        parameters.add(motor_gains(description, robot.joint_names, parameters.settings))
        self._judge(self._survey._replace(description=published.read()))
        if self.mismatch is not None:
            raise SettingError(self.mismatch)

    def _judge(self, survey: Survey) -> None:
        assert self._surveyor is not None
        self._survey, problem = survey, refusal(survey, self._robot, self._parameters.settings)
        for kind, (_, theirs, _) in survey.forwards.items():
            if self._has_order and theirs != self._order:
                problem = (
                    f"{self._surveyor.forwards[kind]} takes commands for {', '.join(theirs)}, but "
                    f"`joints` is {', '.join(self._order)}. Make them the same, in the same order."
                )
        if problem != self.mismatch:
            self.mismatch = problem
            self._on_change(self.ignores_us)

    def watch(self, on_change: Callable[[str | None], None]) -> None:
        """Call `on_change(ignores_us)` whenever that changes, until `close`."""
        node, settings = self._node, self._parameters.settings
        self._on_change = on_change
        if settings.program_topic:  # it is silent until the program first runs
            self.note("program", False, f"{settings.program_topic} has not said true.")
            node.create_subscription(Bool, settings.program_topic, self._on_program, qos.latched())
        if (surveyor := self._surveyor) is None:
            return
        if self._has_order:
            main, *rest = (surveyor.forwards[x].rpartition("/")[2] for x in settings.command_topics)
            caller, rest = (
                surveyor.caller,
                [] if self.plugin_program else rest,
            )  # it claims them all
            self._manager = Manager(node, self._parameters, caller, main, self._order, rest)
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
        prepared = HandbackChoice().names
        while not self._is_closed:
            self._due.clear()
            self.refresh()
            settings, survey = self._parameters.settings, self._survey
            # A controller that is loaded again may have other parameters.
            has_changed = surveyor.loaded(settings) != list(survey.forwards)
            if self.mismatch or has_changed or surveyor.description.read() != survey.description:
                self._judge(surveyor.ask(settings))
            # Early, since the user may switch back too, and a handback is urgent.
            is_stale = settings.command_interface == "effort" and not self.is_switched_away
            heirs = self.handback_choice.names if is_stale else ()
            if heirs != prepared and all(map(self._prepare, heirs)):
                prepared = heirs
            self._due.wait(self.poll_period)

    def _prepare(self, heir: str) -> bool:
        """Have a trajectory controller start from where the arm is. Say whether it answered."""
        assert self._surveyor is not None
        caller, namespace = self._surveyor.caller, self.forward.rpartition("/")[0]
        if heir not in self._heirs:
            self._heirs[heir] = caller.client(SetParameters, f"{namespace}/{heir}/set_parameters")
        parameter = Parameter(_RESUMES, value=False).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        return caller.call(self._heirs[heir], request, _ANSWER_TIMES[0]) is not None

    def refresh(self) -> None:
        """Ask the manager now, and wait for it: the last poll may be from before a switch."""
        with self._asking:
            if self._manager and (is_active := self._manager.forward_is_active()) is not None:
                self._has_answered = True
                self.note("forward", is_active, self._manager.why_inactive)

    def hand_back(self, why: str) -> None:
        """Give the arm to another controller, if the forward one has it. This blocks."""
        with self._asking:
            self.refresh()
            if self._manager is not None and not self.is_switched_away:
                self._manager.hand_back(why)
                self.refresh()

    def _on_program(self, message: Any) -> None:
        self.note("program", message.data, "The arm's program is not running.")

    def note(self, source: str, obeys: bool, reason: str) -> None:
        """Take in whether one part of the driver passes our commands on, and if not, why."""
        with self._noting:
            before = self.ignores_us
            if obeys:
                self._deaf.pop(source, None)
            else:
                self._deaf[source] = reason
            if self.ignores_us != before:
                self._on_change(self.ignores_us)
