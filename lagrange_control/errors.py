"""LagrangeError and its kinds."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_LISTED = 20


class LagrangeError(Exception):
    """Anything that a user can cause. The message names the cause and the way out."""


class RobotError(LagrangeError, ValueError):
    """A robot description that cannot be read, or that describes no possible robot."""


class SingularError(RobotError):
    """The mass matrix has no inverse, so nothing can be simulated or controlled."""


class SettingError(LagrangeError, ValueError):
    """A setting that is unknown, of the wrong type or out of range."""


class InputError(LagrangeError, ValueError):
    """An argument of the wrong shape or value, or a file that cannot be read or written."""


class LogError(LagrangeError, ValueError):
    """A log or trajectory file that cannot be understood."""


class TrajectoryError(LagrangeError, ValueError):
    """A trajectory that is malformed, or that the arm cannot follow."""


class UnavailableError(LagrangeError):
    """A feature whose library or program is not installed."""


class RunError(LagrangeError):
    """The input was good, but the run failed."""


class LagrangeWarning(UserWarning):
    """Something usable but suspicious, such as an impossible inertia."""


def warn(message: str) -> None:
    """Give a LagrangeWarning."""
    warnings.warn(message, LagrangeWarning, stacklevel=3)


def unknown(what: str, name: object, choices: Iterable[str]) -> str:
    """A message for a name that is not among the choices, with the likeliest one."""
    valid = list(choices)
    message = f"Unknown {what} {name!r}."
    if close := get_close_matches(str(name)[:100], valid, n=1):
        message += f" Did you mean {close[0]!r}?"
    if 0 < len(valid) <= _MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(valid)}."
    return message


def exhausted(error: MemoryError | OSError) -> str:
    """A message for a machine that has run out of memory, of disk space, or the like."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try a shorter run, or fewer joints."
    place = f" ({error.filename})" if error.filename else ""
    return f"{error.strerror or error}{place}."
