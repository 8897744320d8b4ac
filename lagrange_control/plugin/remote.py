"""The node's controller while its kernel runs in the plugin.

The plugin reports its memory, and that takes the place of a cycle. Goals, streams, contact tasks
and causes go on as ever. The answer has the events, the contact and the reference's near future.
"""

import copy
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import ACT, OBEY, SENSE, build_config
from lagrange_control.control.live import LiveController
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.kernel.limits import NO_LIMIT
from lagrange_control.kernel.modes import Event, State
from lagrange_control.kernel.step import Kernel
from lagrange_control.plugin.hosted import Hosted, cells, summary
from lagrange_control.plugin.references import KNOTS, MOST_EVENTS
from lagrange_control.settings.control import ControlSettings
from lagrange_control.tracing.machine import Machine
from lagrange_control.tracing.trace import Layout
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.plan import Plan

_SPACING = 0.01  # s between knots, at least
_BRAKING_TIME = 0.05  # s, at least
_PLAN_GRACE = 0.2  # s for which a plan goes on at full pace without the node, at least
_STREAM_GRACE = 0.03, 0.15  # s: the same for a stream, whose future is a guess
_TREND_TIME = 0.03  # s, for which a stream is taken to keep its acceleration
_RESEND_TIME = 0.05  # s
_OTHER_PROGRAM = (
    "The plugin was generated for another robot, law or version, or with other settings that shape "
    "its code. Generate it again with these."
)


class OtherProgram(SettingError):
    """The plugin's code is not that of these settings."""


class RemoteController(LiveController):
    """`program` is the plugin's fingerprint, with which every message begins."""

    def __init__(self, model: Model, settings: dict[str, Any], program: int) -> None:
        self._program, self._checked = program, object()
        self._sender = random.randrange(1, 2**48)
        self._events: list[float] = []  # that the plugin has yet to handle
        self._handled = self._changes = self._gaps = 0.0  # the plugin's, with those events
        self._report, self._settings_due = np.zeros(0), 0.0
        self.obstacle: str | None = None  # why the plugin does not heed us
        super().__init__(model, settings)

    def answer(self, report: Array, arrival: float) -> tuple[Array | None, Array | None]:
        """Take in a report. Return the guidance and the parameters to send, if any."""
        loop = self._loop
        if len(report) != 1 + len(self._is_mirrored) or report[0] != self._program:
            self.obstacle = _OTHER_PROGRAM
            return None, None
        self._report, self._meter.rate = report[1:], report[1 + self._rate_cell].item()
        if self._meter.rate != self.rate:
            with self._configuring:
                self._apply(self.settings, self.rate, clamp=True)
        with self._lock:
            kernel, before = self._kernel, loop.time
            t = self._report[self._time_cell].item()
            loop.step(t, kernel.inputs.q, None, lambda _: None)
            self.heard, self.stamp = arrival, round(1e9 * kernel.host.stamp.item())
            may_retune = self.obstacle is None or bool(kernel.host.is_chained)
            guidance = None if self.obstacle else self._guidance(t, t - before)
            return guidance, self._parameters(arrival) if may_retune else None

    @property
    def _kernel(self) -> Hosted:
        return cast(Hosted, self._loop.kernel)

    def _mirror(self) -> None:
        """Become the plugin, as it will be once it has handled our events."""
        kernel, loop = self._kernel, self._loop
        changes, must_restart, before = kernel.changes.item(), bool(kernel.must_restart), loop.time
        np.copyto(self._memory[: len(self._report)], self._report, where=self._is_mirrored)
        self._find_obstacle()
        if kernel.link.sender != self._sender:
            self._events, self._handled = [], 0.0
            kernel.state[()] = State.STANDBY
        else:
            del self._events[: int(kernel.link.handled - self._handled)]
            self._handled = kernel.link.handled.item()
        for event in self._events:
            kernel.inputs.event[()] = event
            self._handle()
        has_changed = kernel.changes != self._changes or kernel.state != loop.state
        has_gap = kernel.link.gaps != self._gaps
        self._changes, self._gaps = kernel.changes.item(), kernel.link.gaps.item()
        kernel.changes[()], kernel.was_interrupted[()] = changes + has_changed, has_gap
        kernel.estimator.is_good[()] = is_good = kernel.has_cycle and not kernel.is_blind
        kernel.must_restart[()] = must_restart or has_changed or has_gap or not is_good
        kernel.estimator.t[()] = t = kernel.path.time.item()
        kernel.times[:] = t, max(t - before, 0.0)

    def _find_obstacle(self) -> None:
        kernel, self.obstacle = self._kernel, None
        if kernel.host.is_chained:
            self.obstacle = "A chained controller has the plugin."
        elif kernel.link.sender != self._sender and (
            kernel.link.sender or kernel.commands.age < np.inf
        ):
            self.obstacle = "Another node has the plugin."

    def _obey(self) -> None:
        """Handle an event here at once, and queue it for the plugin."""
        kernel = self._kernel
        event, before = kernel.inputs.event.item(), kernel.changes.item()
        self._handle()
        self._changes += (is_change := kernel.changes.item() - before)
        if is_change or (event != Event.MOVE and self._events[-1:] != [event]):
            self._events.append(event)

    def _settle(self) -> None:
        """The loop has seen that the law starts anew."""
        self._kernel.must_restart[()] = self._kernel.state >= State.HALTED

    def _guidance(self, t: float, interval: float) -> Array:
        kernel, generator = self._kernel, self._loop.generator
        guidance, limits = kernel.guidance, generator.planner.limits
        events = [*self._events, *[Event.NONE] * MOST_EVENTS]
        guidance.events[:], guidance.first_event[()] = events[:MOST_EVENTS], self._handled
        guidance.is_new[()], guidance.sender[()] = True, self._sender
        guidance.epoch[()] = self._changes + self._gaps if kernel.state == State.ENGAGED else -1
        guidance.effort[:] = kernel.inputs.effort
        for name, value in vars(guidance.contact).items():
            value[...] = np.minimum(getattr(kernel.contact, name), NO_LIMIT)

        state, target = generator.state, generator.target
        braking_time = max((abs(state[1]) / limits.acceleration).max(), _BRAKING_TIME)
        spacing = max((_PLAN_GRACE + braking_time) / (KNOTS - 1), _SPACING)
        ahead = np.linspace(0.0, spacing * (KNOTS - 1), KNOTS)
        if isinstance(target, Plan):
            guidance.knots[:], span = target.sample_many(t - target.origin + ahead), ahead[-2]
            braking_time = 2 * (span - _PLAN_GRACE)
        else:
            guidance.knots[:] = _continued(state, ahead, limits.envelope)
            span = np.clip(3 * interval, *_STREAM_GRACE) + braking_time / 2
        guidance.start[()], guidance.end[()] = t, t + span
        guidance.spacing[()], guidance.braking_time[()] = spacing, braking_time
        return np.append(self._program, self._memory[len(self._report) :])

    def _parameters(self, now: float) -> Array | None:
        """Where the plugin's differ from ours: the new memory, and which cells of it to take."""
        ours, theirs = self._memory[: len(self._report)], self._report
        if now < self._settings_due:
            return None
        self._settings_due = now + _RESEND_TIME
        is_taken = self._is_parameter & ~np.isclose(ours, theirs, 1e-9, 0.0, equal_nan=True)
        if not is_taken.any():
            return None
        is_inherited = ~np.isnan(self._inherited)
        values = np.where(is_inherited, self._inherited, ours)
        self._inherited[:] = np.nan
        return np.concatenate([[self._program], values, is_taken | is_inherited])

    def _apply(self, settings: ControlSettings, rate: float, *, clamp: bool) -> None:
        loop, rate = self._loop, self._meter.rate or rate
        config = build_config(self.model, settings, rate, loop.config, clamp=clamp)
        kernel = Hosted(config)
        # A user's law may have read any setting into its code.
        if Layout(kernel).structure != self._checked or config.kernel.law is not config.law:
            self._check(Layout(kernel), *summary(kernel))
        machine = Machine(kernel, (Kernel.obey,))
        kernel = copy.copy(kernel)  # the loop is to see the law that runs, and not the switch
        kernel.law = config.law
        handlers = machine.run  # a tape takes the place of NumPy here, once it can run
        runs = {SENSE: self._mirror, ACT: self._settle, OBEY: self._obey}
        with self._lock:
            old, self._memory = loop.config.machine.memory, machine.memory
            self._handle: Callable[[], object] = lambda: handlers[0]()
            machine.run = [runs.get(k, lambda: None) for k in range(len(config.machine.run))]
            loop.reconfigure(replace(config, kernel=kernel, machine=machine))
            size = len(self._is_mirrored)
            self._inherited, self._settings_due = np.full(size, np.nan), 0.0
            if len(self._report):
                is_inherited = self._is_mirrored & (machine.memory[:size] != old[:size])
                self._inherited[is_inherited] = machine.memory[:size][is_inherited]

    def _check(self, layout: Layout, program: int, changed: list[int]) -> None:
        """Raise unless the plugin has this program. Note whose each cell of its report is."""
        if program != self._program:
            raise OtherProgram(_OTHER_PROGRAM)
        is_state = np.isin(np.arange(cells(layout, "guidance.").start), changed)
        is_ours = np.zeros_like(is_state)
        for path, field in layout.fields.items():
            is_state[field.place] |= field.is_state
            is_ours[field.place] = path.startswith(("inputs.", "contact.")) != (
                path == "contact.felt"
            )
        self._is_mirrored, self._is_parameter = is_state & ~is_ours, ~is_state
        self._rate_cell, self._time_cell = (
            cells(layout, x).start for x in ("host.rate", "path.time")
        )
        self._checked = layout.structure


def _continued(state: Array, ahead: Array, envelope: Envelope) -> Array:
    """A stream's likely future: its acceleration fades, and it halts at a limit."""
    fading = np.exp(-ahead / _TREND_TIME)[:, None]
    (q, v, a), gained = state, _TREND_TIME * (1 - fading)
    free = q + v * ahead[:, None] + a * _TREND_TIME * (ahead[:, None] - gained)
    held = np.clip(free, np.minimum(envelope.lower, q), np.maximum(envelope.upper, q))
    is_free = held == free
    return np.stack([held, (v + a * gained) * is_free, a * fading * is_free], axis=1)
