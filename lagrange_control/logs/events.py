"""A run's events, such as a stop and its cause, in a file beside its CSV log.

They stay out of the log itself, so that any tool can read that as a table of numbers.
"""

import csv
import math
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lagrange_control.errors import InputError, LagrangeWarning, LogError
from lagrange_control.files import PathLike, read_bytes, replacing
from lagrange_control.logs.columns import as_text_cell

MOST_EVENTS = 10_000
CURRENTS = "Its effort is a motor current and no torque, since effort_scale was not set."
_HEADER = ["time", "event"]


class LogEvent(NamedTuple):
    """What the controller reported, at a time of the log."""

    time: float
    text: str


def checked_events(events: Iterable[tuple[float, str]]) -> tuple[LogEvent, ...]:
    """The events in order of time."""
    try:
        checked = [LogEvent(float(time), str(text)) for time, text in events]
    except (TypeError, ValueError):
        raise LogError("Each event must be a time and a text.") from None
    if len(checked) > MOST_EVENTS or not all(math.isfinite(event.time) for event in checked):
        raise LogError(f"A log has at most {MOST_EVENTS:,} events, each at a finite time.")
    return tuple(sorted(checked, key=lambda event: event.time))


def _beside(log: PathLike) -> Path:
    path = Path(log).expanduser()
    return path.with_name(f"{path.name}.events")


def save_events(log: PathLike, events: tuple[LogEvent, ...]) -> None:
    """Replace the events of the log at this path, so that none of an older run remain."""
    if not Path(log).expanduser().is_file():  # such as /dev/null
        return
    if not events:
        _beside(log).unlink(missing_ok=True)
        return
    with replacing(_beside(log)) as path, path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_HEADER, *((t, as_text_cell(text)) for t, text in events)])


def move_events(log: PathLike, to: PathLike) -> None:
    """Let a log's events follow it to its new name."""
    if _beside(log).is_file():
        _beside(log).replace(_beside(to))


def load_events(log: PathLike) -> tuple[LogEvent, ...]:
    """The events of the log at this path. A damaged file costs a warning, and not the log."""
    if not (path := _beside(log)).is_file():
        return ()
    try:
        text = read_bytes(path, most=1000 * MOST_EVENTS).decode("utf-8-sig")
        rows = [row for row in csv.reader(text.splitlines(keepends=True)) if row and row != _HEADER]
        return checked_events((float(time), words.removeprefix("'")) for time, words in rows)
    except (ValueError, csv.Error, InputError, LogError):
        problem = f"{path} is ignored, since it is not a UTF-8 table of rows such as 1.5,Stopped."
        warnings.warn(problem, LagrangeWarning, stacklevel=2)
        return ()
