"""A run's events, such as a stop and its cause, and its conditions, in files beside its CSV log.

They stay out of the log itself, so that any tool can read that as a table of numbers.
"""

import csv
import json
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

from lagrange_control.arrays import as_vector
from lagrange_control.errors import InputError, LagrangeWarning, LogError
from lagrange_control.files import PathLike, read_bytes, replacing
from lagrange_control.logs.columns import as_text_cell

MOST_EVENTS = 10_000
CURRENTS = "Its effort is a motor current and no torque, since effort_scale was not set."
_MOST_BYTES = 1000 * MOST_EVENTS
_KINDS = ("events", "conditions")
_HEADER = ["time", "event"]


class LogEvent(NamedTuple):
    """What the controller reported, at a time of the log."""

    time: float
    text: str


@dataclass(frozen=True)
class Conditions:
    """What a run's controller was set to, at the run's end. Those of settings have their names.

    `limits` has the keys `error`, `speed` and `effort`. Each gives the limits that held, by joint.
    """

    law: str = ""
    tool_link: str = ""
    payload_mass: float = 0.0
    payload_center: tuple[float, ...] = (0.0,) * 3
    payload_inertia: tuple[float, ...] = (0.0,) * 6
    limits: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checked = {
            "law": str(self.law),
            "tool_link": str(self.tool_link),
            "payload_mass": float(as_vector(self.payload_mass, 1, "payload_mass")[0]),
            "payload_center": tuple(as_vector(self.payload_center, 3, "payload_center").tolist()),
            "payload_inertia": tuple(as_vector(self.payload_inertia, 6, "the inertia").tolist()),
            "limits": {
                kind: {joint: float(x) for joint, x in limits.items() if 0 < x < math.inf}
                for kind, limits in self.limits.items()
            },
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def of(cls, settings: object, limits: Mapping[str, Mapping[str, float]]) -> "Conditions":
        """Those of a controller's settings, with these limits."""
        names = (x.name for x in fields(cls) if x.name != "limits")
        return cls(**{name: getattr(settings, name) for name in names}, limits=limits)


def checked_events(events: Iterable[tuple[float, str]]) -> tuple[LogEvent, ...]:
    """The events in order of time."""
    try:
        checked = [LogEvent(float(time), str(text)) for time, text in events]
    except (TypeError, ValueError):
        raise LogError("Each event must be a time and a text.") from None
    if len(checked) > MOST_EVENTS or not all(math.isfinite(event.time) for event in checked):
        raise LogError(f"A log has at most {MOST_EVENTS:,} events, each at a finite time.")
    return tuple(sorted(checked, key=lambda event: event.time))


def _beside(log: PathLike, kind: str) -> Path:
    path = Path(log).expanduser()
    return path.with_name(f"{path.name}.{kind}")


def save_beside(log: PathLike, events: tuple[LogEvent, ...], conditions: Conditions | None) -> None:
    """Replace those of the log at this path, so that none of an older run remain."""
    if not Path(log).expanduser().is_file():  # such as /dev/null
        return
    for kind in _KINDS:
        _beside(log, kind).unlink(missing_ok=True)
    if events:
        rows = [_HEADER, *((time, as_text_cell(text)) for time, text in events)]
        with (
            replacing(_beside(log, "events")) as path,
            path.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file).writerows(rows)
    if conditions is not None:
        with replacing(_beside(log, "conditions")) as path:
            path.write_text(json.dumps(asdict(conditions), indent=2) + "\n", encoding="utf-8")


def load_conditions(log: PathLike) -> Conditions | None:
    """The conditions of the log at this path. Keys that a later version adds are passed over."""
    if not (path := _beside(log, "conditions")).is_file():
        return None
    try:
        stored = json.loads(read_bytes(path, most=_MOST_BYTES))
        known = {x.name for x in fields(Conditions)}
        return Conditions(**{name: value for name, value in stored.items() if name in known})
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, InputError):
        problem = f"{path} is ignored, since it is not a run's limits and payload as JSON."
        warnings.warn(problem, LagrangeWarning, stacklevel=2)
        return None


def move_beside(log: PathLike, to: PathLike) -> None:
    """Let a log's events and conditions follow it to its new name."""
    for kind in _KINDS:
        if _beside(log, kind).is_file():
            _beside(log, kind).replace(_beside(to, kind))


def load_events(log: PathLike) -> tuple[LogEvent, ...]:
    """The events of the log at this path. A damaged file costs a warning, and not the log."""
    if not (path := _beside(log, "events")).is_file():
        return ()
    try:
        text = read_bytes(path, most=_MOST_BYTES).decode("utf-8-sig")
        rows = [row for row in csv.reader(text.splitlines(keepends=True)) if row and row != _HEADER]
        return checked_events((float(time), words.removeprefix("'")) for time, words in rows)
    except (ValueError, csv.Error, InputError, LogError):
        problem = f"{path} is ignored, since it is not a UTF-8 table of rows such as 1.5,Stopped."
        warnings.warn(problem, LagrangeWarning, stacklevel=2)
        return ()
