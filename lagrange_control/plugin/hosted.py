"""The kernel as the plugin runs it: the same cycle, and whoever may give it a reference or torque.

a chained controller ─► q, v, a ────────────────┐
our node ─► events, knots and contact ──────────┼─► Kernel ─► the hardware
any other node ─► torques, in place of the law's ┘
"""

import copy
import hashlib
import inspect
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.control.force_sensor import STALE
from lagrange_control.control.registry import LAWS
from lagrange_control.errors import SettingError
from lagrange_control.kernel import monitors
from lagrange_control.kernel.laws.law import Contact, Law
from lagrange_control.kernel.laws.lqr import Lqr
from lagrange_control.kernel.modes import Cause, Event, State
from lagrange_control.kernel.monitor import Cycle, Monitor, Situation
from lagrange_control.kernel.motors import StiffServo
from lagrange_control.kernel.signals import Scalar
from lagrange_control.kernel.step import Kernel
from lagrange_control.plugin.references import MOST_EVENTS, Chain, Guidance, Path
from lagrange_control.tracing.machine import stored
from lagrange_control.tracing.printing import c_function
from lagrange_control.tracing.trace import Layout, Part, Program, TraceError, branch, trace

COMMAND_TIMEOUT = 0.03  # s: longer than the gaps of a busy computer, and 15 mrad at 0.5 rad/s
PATIENCE = 1.0  # s without the node, after which the arm is stopped
SWITCHABLE = tuple(law for law in LAWS.values() if law is not Lqr)  # which designs itself in Python


class Switch(Law):
    """The built-in laws side by side. Which one runs is a parameter, so the node can change it."""

    exerts_wrenches = True
    last_choice: Scalar

    def __init__(self, chosen: Law) -> None:
        self.tuning, laws = chosen.tuning, []
        for kind in SWITCHABLE:
            with suppress(SettingError), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # they concern a law that does not run
                laws.append(chosen if kind is type(chosen) else kind(chosen.tuning))
        self.laws, self.choice, self.last_choice = tuple(laws), float(laws.index(chosen)), -1.0
        self.monitors = tuple(monitor for law in laws for monitor in law.monitors)
        for trait, default in vars(Law).items():
            if isinstance(default, bool) and trait not in vars(Switch):
                setattr(self, trait, np.bool_(getattr(chosen, trait)))

    def _chosen(self, call: Callable[[Law], Any], first: int = 0) -> Any:
        if first == len(self.laws) - 1:
            return call(self.laws[first])
        this, others = partial(call, self.laws[first]), partial(self._chosen, call, first + 1)
        return branch(self.choice == first, this, others)

    def torque(self, cycle: Cycle) -> Any:
        return self._chosen(lambda law: law.torque(cycle))

    def torque_in_contact(self, cycle: Cycle, contact: Contact) -> Any:
        return self._chosen(lambda law: law.torque_in_contact(cycle, contact))

    def spring(self, cycle: Cycle) -> Any:
        return self._chosen(lambda law: law.spring(cycle))

    def reset(self, cycle: Cycle) -> None:
        self._chosen(lambda law: law.reset(cycle))

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        self._chosen(lambda law: law.learn(cycle, saturated))


class Host(Part):
    """What the shell tells the step, besides the sample."""

    rate: Scalar  # that the parameters are for
    period: Scalar  # since the last cycle
    stamp: Scalar  # on the ROS clock
    request: Scalar  # an Event, from a service
    is_chained: Scalar
    is_fresh: Scalar  # just activated
    is_retuned: Scalar  # the parameters have just been replaced

    def __init__(self, rate: float) -> None:
        self.rate, self.period, self.stamp, self.request = rate, 0.0, 0.0, float(Event.NONE)
        self.is_chained, self.is_fresh, self.is_retuned = np.False_, np.True_, np.False_


class Commands(Part):
    """The torques that a node sends, when the law runs there."""

    is_new: Scalar
    values: Array
    timeout: Scalar
    age: Scalar

    def __init__(self, size: int) -> None:
        self.is_new, self.values = np.False_, np.zeros(size)
        self.timeout, self.age = COMMAND_TIMEOUT, np.inf


class Link(Part):
    """The one node whose guidance is heeded."""

    sender: Scalar  # zero while there is none
    handled: Scalar  # of its events
    age: Scalar  # of its last message
    gaps: Scalar  # in the states, so far

    def __init__(self) -> None:
        self.sender = self.handled = self.age = self.gaps = 0.0


class Hosted(Kernel):
    """`update` is all that the plugin computes. It takes over the parts of the config's kernel."""

    def __init__(self, config: Config) -> None:
        for field in config.machine.layout.fields.values():
            if field.is_truth:  # the config's machine has made numbers of them
                setattr(field.owner, field.name, getattr(field.owner, field.name) != 0)
        vars(self).update(vars(config.kernel))
        size = len(config.tuning.names)
        self.law = Switch(config.law) if type(config.law) in SWITCHABLE else config.law
        self.host, self.link, self.commands = Host(config.tuning.rate), Link(), Commands(size)
        self.chain = Chain(config.tuning, self.tracking_error.bound)
        self.path = Path(config.planner.limits.acceleration)
        self.guidance = Guidance(size)  # last, since the node needs no report of it

    def update(self) -> None:
        """One cycle of the controller manager."""
        host = self.host
        dt = np.where(host.period > 0, host.period, 1 / self.tuning.rate)
        self.inputs.t = self.inputs.t + dt
        self._take_requests()
        self._hear_node(dt)
        self._hear_commands(dt)
        self.sense()
        self.link.gaps = self.link.gaps + self.was_interrupted
        self._follow_node(dt)
        branch(host.is_chained, lambda: self._follow_chain(dt))
        branch(self.estimator.is_good, self.respond)

    def _ask(self, when: Scalar, event: Scalar, cause: Scalar = Cause.REQUEST) -> None:
        branch(when, lambda: self.handle(event, cause))

    def _take_requests(self) -> None:
        """The manager restarts us whenever a chained controller comes. A stop outlasts that."""
        host = self.host
        is_deserted = (self.cause[1] == Cause.NO_COMMANDS) | (self.cause[1] == Cause.NEW_NODE)
        self._ask(host.is_fresh & ((self.state != State.STOPPED) | is_deserted), Event.ENGAGE)
        self._ask(host.is_retuned, Event.FADE)
        if isinstance(law := self.law, Switch):
            self._ask(law.choice != law.last_choice, Event.RESTART)
            law.last_choice = law.choice
        self._ask(host.request != Event.NONE, host.request)
        host.is_fresh = host.is_retuned = np.False_

    def _hear_node(self, dt: Scalar) -> None:
        """Messages get lost, so the node repeats each event until it sees it handled."""
        link, guidance = self.link, self.guidance
        is_first = guidance.is_new & (guidance.first_event == 0) & self._is_forwarding
        self._ask(is_first, Event.STOP, Cause.NEW_NODE)
        link.sender = np.where(is_first, guidance.sender, link.sender)
        link.handled = link.handled * ~is_first
        is_heard = guidance.is_new & self._is_guided
        for k in range(MOST_EVENTS):
            event = guidance.events[k]
            is_next = is_heard & (guidance.first_event + k == link.handled) & (event != Event.NONE)
            self._ask(is_next, event)
            link.handled = link.handled + is_next
        link.age = (link.age + dt) * (~is_heard & (link.sender != 0))
        self._ask(link.age > PATIENCE, Event.FAULT, Cause.NO_COMMANDS)
        link.sender = link.sender * (link.age <= PATIENCE)

    def _hear_commands(self, dt: Scalar) -> None:
        """Late torques are bridged by the brake. If they stay away, that becomes a stop."""
        commands = self.commands
        is_new, commands.is_new = commands.is_new & self.tuning.takes_torque, np.False_
        commands.age = np.where(is_new, 0.0, commands.age + dt)
        late = commands.age - 1 / self.tuning.rate - commands.timeout
        is_lost = np.isfinite(late) & (late > self.tuning.state_timeout)
        event = np.where(is_lost, Event.FAULT, np.where(late > 0, Event.ABORT, Event.MOVE))
        self._ask(self._is_forwarding, event, np.where(is_lost, Cause.NO_COMMANDS, Cause.REQUEST))
        commands.age = np.where(is_lost, np.inf, commands.age)

    def _follow_node(self, dt: Scalar) -> None:
        guidance, path = self.guidance, self.path
        holds = self._is_guided & (guidance.epoch == self.changes + self.link.gaps)
        speeding_up = path.advance(guidance, holds & self._is_following, dt)
        branch(self.must_restart, lambda: path.start_at(self._here))
        self.inputs.reference = path.reference(speeding_up)
        self.inputs.effort, guidance.is_new = guidance.effort * holds, np.False_
        for name, value in vars(guidance.contact).items():
            if name != "felt":
                setattr(self.contact, name, value * holds)
        # Friction blinds the observer, so a force that a sensor had regulated is only held.
        contact, is_stale = self.contact, self.contact.is_measured & (self.link.age > STALE)
        contact.is_measured = contact.is_measured & ~is_stale
        contact.is_running = contact.is_running & ~is_stale
        if self.tuning.has_stiff_servo:  # which cannot hold a force that it does not feel
            self._ask(is_stale & contact.is_pressing, Event.FAULT, Cause.NO_COMMANDS)

    def _follow_chain(self, dt: Scalar) -> None:
        chain = self.chain
        branch(self.must_restart, lambda: chain.hold(self._here))
        was_waiting = chain.is_waiting & ~self.must_restart
        cause, figures = chain.follow(dt)
        self._ask(was_waiting & ~chain.is_waiting, Event.FADE)
        branch((cause != 0) & self._is_following, lambda: self.handle(Event.FAULT, cause, figures))
        self.inputs.reference = chain.reference

    @property
    def _here(self) -> Any:
        """Where a law takes over. A stiff servo's command must not jump."""
        if isinstance(self.motors, StiffServo):
            return np.where(self.output.has_command, self.motors.q, self.estimator.q)
        return self.estimator.q

    @property
    def _is_guided(self) -> Scalar:
        return (self.link.sender != 0) & (self.guidance.sender == self.link.sender)

    @property
    def _is_forwarding(self) -> Scalar:
        return ~self.host.is_chained & (self.link.sender == 0)

    @property
    def _is_following(self) -> Scalar:
        return super()._is_following & ~self._is_forwarding

    def _drive(self, cycle: Cycle, seen: Cycle) -> Any:
        def forwarded() -> Any:
            return self.commands.values / self.output.scale + self.output.arms_part(cycle.q)

        own = partial(super()._drive, cycle, seen)
        return branch(self._is_forwarding & self._is_engaged, forwarded, own)

    def _learn(self, cycle: Cycle, seen: Cycle) -> None:
        branch(~self._is_forwarding, partial(super()._learn, cycle, seen))

    def _monitor(self, now: Situation) -> None:
        """Of torques whose purpose is unknown, only speed and saturation can be judged."""

        def judge(monitor: Monitor) -> None:
            event = monitor.watch(now, np.True_)
            branch(event != Event.NONE, lambda: self.handle(event, monitor.cause, monitor.figures))

        def judge_few() -> None:
            for monitor in self.monitors:
                if isinstance(monitor, monitors.Speed | monitors.Saturation):
                    judge(monitor)

        branch(self._is_forwarding & self._is_engaged, judge_few, partial(super()._monitor, now))


def traced_update(kernel: Hosted) -> tuple[Layout, Program]:
    """The plugin's memory and program. It raises TraceError for a law that cannot run there."""
    kind, tuning = type(kernel.law), kernel.tuning
    if kind is Lqr and not tuning.settings.lqr_equilibrium:
        raise TraceError("The plugin cannot design lqr's gains as it runs. Set lqr_equilibrium.")
    if kind in (Switch, Lqr):
        layout = Layout(kernel)
        return layout, trace(layout, Hosted.update)
    if kind.prepare is not Law.prepare:
        code = kind.prepare.__code__
        raise TraceError(
            f"{code.co_filename}, line {code.co_firstlineno}, `prepare`, needs Python."
        )
    kernel = copy.copy(kernel)
    kernel.law = kind(tuning)  # tracing may leave its own arrays in the law's lists
    layout = Layout(kernel)
    program, again = (trace(layout, Hosted.update, sealed=False) for _ in range(2))
    if fingerprint(program) != fingerprint(again):
        raise TraceError(
            f"{inspect.getfile(kind)}: {kind.__name__} does not compute the same each time. Keep "
            "its state in arrays and floats, and take the time from `cycle`."
        )
    return layout, program


def summary(kernel: Hosted) -> tuple[int, list[int]]:
    """Its program's fingerprint, and the cells that this changes."""

    def work_out(*_: object) -> tuple[int, list[int]]:
        program = traced_update(kernel)[1]
        return fingerprint(program), list(program.stores)

    is_built_in = isinstance(kernel.law, Switch)
    return stored(Layout(kernel), (Hosted.update,), work_out) if is_built_in else work_out()


def fingerprint(program: Program) -> int:
    """The same for the same code, whatever a computer rounds. A double holds it exactly."""
    text = "\n".join(c_function("", program))
    rounded = re.sub(r"\d+\.\d{9,}(e-?\d+)?", lambda number: f"{float(number[0]):.8g}", text)
    return int(hashlib.sha256(rounded.encode()).hexdigest()[:12], 16)


def cells(layout: Layout, prefix: str) -> slice:
    """Where the fields lie whose paths start so. They must be neighbours."""
    places = [field.place for path, field in layout.fields.items() if path.startswith(prefix)]
    return slice(places[0].start, places[-1].stop)
