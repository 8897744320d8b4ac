"""The modes that users see. The kernel's state machine has one more: see kernel/modes.py."""

from enum import Enum


class Mode(str, Enum):
    """What the controller commands."""

    STANDBY = "standby"  # gravity and damping
    ENGAGED = "engaged"  # the law
    STOPPED = "stopped"  # the brake

    def __str__(self) -> str:
        return self.value


MODES = (Mode.STANDBY, Mode.ENGAGED, Mode.ENGAGED, Mode.STOPPED)  # for each State
