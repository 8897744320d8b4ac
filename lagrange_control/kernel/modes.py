"""The state machine: what each request and each monitor does in each state, and the causes."""

from enum import Enum, IntEnum, auto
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


MODES = (Mode.STANDBY, Mode.ENGAGED, Mode.ENGAGED, Mode.STOPPED)  # for each State


class Event(IntEnum):
    """A request, or a monitor's verdict. Those that the table lacks leave the state as it is."""

    ENGAGE, STANDBY, STOP, MOVE, ABORT, FAULT, COMPLY = range(7)
    FADE = 7  # the next torque follows on from the last
    RESTART = 8  # and the law takes the arm over anew
    NONE = 9


class Transition(NamedTuple):
    """The next state for each present one. A change ends the running motion with `outcome`."""

    after: tuple[State, State, State, State]
    outcome: Outcome
    fades: bool  # a torque that may be part of the trouble is dropped at once


_STANDBY, _ENGAGED, _HALTED, _STOPPED = State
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


class Cause(IntEnum):
    """Why the kernel changed its state. control/causes.py has the words."""

    REQUEST = 0
    SLIP = auto()
    FROZEN = auto()
    BAD_TORQUE = auto()
    SPEED = auto()
    TRACKING_ERROR = auto()
    SATURATION = auto()
    OSCILLATION = auto()
    STUCK = auto()
    REVERSED = auto()
    BLOCKED = auto()
    COLLISION_TORQUE = auto()
    COLLISION_FORCE = auto()
    LINEAR_RANGE = auto()
    FORCE_ERROR = auto()
    APPROACH_DISTANCE = auto()
    STRETCH = auto()
    NO_COMMANDS = auto()
    NEW_NODE = auto()
    BAD_REFERENCE = auto()
    REFERENCE_JUMP = auto()
    REFERENCE_LIMIT = auto()
