"""The state machine: what each request and each guard does in each state."""

from enum import Enum, IntEnum
from typing import NamedTuple

from lagrange_control.trajectory.goal import Outcome


class Mode(str, Enum):
    """What the controller commands."""

    STANDBY = "standby"  # gravity and damping
    ENGAGED = "engaged"  # the law
    STOPPED = "stopped"  # the brake

    def __str__(self) -> str:
        return self.value


class State(IntEnum):
    """A mode, with one more: after an aborted goal it brakes, but takes the next motion."""

    STANDBY, ENGAGED, HALTED, STOPPED = range(4)


class Event(Enum):
    """A request, or a guard's verdict."""

    ENGAGE, STANDBY, STOP, MOVE, ABORT, FAULT, COMPLY = range(7)


class Transition(NamedTuple):
    """The next state for each present one. A change ends the running motion with `outcome`."""

    after: tuple[State, State, State, State]
    outcome: Outcome
    fades: bool  # a torque that may be part of the trouble is dropped at once


_STANDBY, _ENGAGED, _HALTED, _STOPPED = State
MODES = (Mode.STANDBY, Mode.ENGAGED, Mode.ENGAGED, Mode.STOPPED)
TRANSITIONS = {
    #                  from:   standby   engaged   halted    stopped
    Event.ENGAGE:  Transition((_ENGAGED, _ENGAGED, _ENGAGED, _ENGAGED), Outcome.PREEMPTED, True),
    Event.STANDBY: Transition((_STANDBY, _STANDBY, _STANDBY, _STANDBY), Outcome.PREEMPTED, True),
    Event.STOP:    Transition((_STOPPED, _STOPPED, _STOPPED, _STOPPED), Outcome.PREEMPTED, False),
    Event.MOVE:    Transition((_STANDBY, _ENGAGED, _ENGAGED, _STOPPED), Outcome.PREEMPTED, True),
    Event.ABORT:   Transition((_STANDBY, _HALTED,  _HALTED,  _STOPPED), Outcome.LEFT_PATH, False),
    Event.FAULT:   Transition((_STOPPED, _STOPPED, _STOPPED, _STOPPED), Outcome.LEFT_PATH, False),
    Event.COMPLY:  Transition((_STANDBY, _STANDBY, _STANDBY, _STOPPED), Outcome.LEFT_PATH, False),
}  # fmt: skip
