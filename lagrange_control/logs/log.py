"""Log: a run or a trajectory, its CSV file, and the events and conditions beside that."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lagrange_control
from lagrange_control.arrays import Array, all_finite, as_numbers, as_vector
from lagrange_control.errors import InputError, LogError, unknown, warn
from lagrange_control.files import PathLike, check_writable, read_bytes, replacing, set_aside
from lagrange_control.logs.columns import CHANNELS, WRENCH, as_text_cell, check_names, header_line
from lagrange_control.logs.kinds import head_of
from lagrange_control.progress import progress

MOST_EVENTS = 10_000
CURRENTS = "Its effort is a motor current and no torque, since effort_scale was not set."
_MOST_BYTES = 1000 * MOST_EVENTS
_KINDS = ("events", "conditions")
_HEADER = ["time", "event"]

_ROWS_AT_ONCE = 2000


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
    """These stay out of the log itself, so that any tool can read that as a table of numbers."""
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
        warn(f"{path} is ignored, since it is not a run's limits and payload as JSON.")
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
        warn(f"{path} is ignored, since it is not a UTF-8 table of rows such as 1.5,Stopped.")
        return ()


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """`time` has shape (N,). Each channel has shape (N, n), or is None where it is unknown.

    `effort` is the total torque at the joint. `command` is what was sent, which lacks gravity on
    some arms. NaN marks a single value that is unknown. Time never runs backwards.
    `external_wrench` (N, 6) is the force and moment on the tool, in the root link's axes.
    `events` are (time, text) pairs: the controller's changes of mode, with their causes.
    `margins` has an array (N,) for each monitor, which is 0 when calm and 1 where it trips.
    `conditions` are the run's law, payload and limits.
    """

    joint_names: tuple[str, ...]
    time: Array
    position: Array | None = None
    velocity: Array | None = None
    acceleration: Array | None = None
    effort: Array | None = None
    command: Array | None = None
    reference_position: Array | None = None
    external_wrench: Array | None = None
    events: tuple[LogEvent, ...] = field(default=(), kw_only=True)
    margins: Mapping[str, Array] = field(default_factory=dict, kw_only=True)
    conditions: Conditions | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "joint_names", check_names(self.joint_names))
        object.__setattr__(self, "time", _checked_time(as_numbers(self.time, "time")))
        object.__setattr__(self, "events", checked_events(self.events))
        rows, joints = len(self.time), len(self.joint_names)
        for name in (*self.channels, *[WRENCH] * (self.external_wrench is not None)):
            shape = rows, 6 if name == WRENCH else joints
            object.__setattr__(self, name, _shaped(getattr(self, name), name, shape))
        monitors = check_names([*self.margins]) if self.margins else ()
        margins = {x: _shaped(self.margins[x], "Each of the margins", (rows,)) for x in monitors}
        object.__setattr__(self, "margins", margins)

    def __repr__(self) -> str:
        return (
            f"<Log of {', '.join(self.joint_names)}: {len(self.time)} rows over "
            f"{self.duration:g} s, with {', '.join(self.channels) or 'no channel'}>"
        )

    def _repr_png_(self) -> bytes | None:
        """Jupyter shows the plot, or the line above where there is nothing to draw."""
        picture = io.BytesIO()
        try:
            lagrange_control.plot(self, show=False).savefig(picture, format="png", dpi=80)
        except LogError:
            return None
        return picture.getvalue()

    @property
    def channels(self) -> dict[str, Array]:
        """The channels that are known, by name."""
        return {name: values for name in CHANNELS if (values := getattr(self, name)) is not None}

    @property
    def duration(self) -> float:
        """Seconds from the first row to the last."""
        return float(self.time[-1] - self.time[0]) if len(self.time) else 0.0

    def select(self, joint_names: Sequence[str]) -> "Log":
        """A log of just these joints, in this order."""
        names = check_names(joint_names)
        if missing := [name for name in names if name not in self.joint_names]:
            spare = [name for name in self.joint_names if name not in names] or self.joint_names
            raise LogError(
                f"The log has no columns for {', '.join(missing)}. "
                + unknown("joint", missing[0], spare)
            )
        if names == self.joint_names:
            return self
        order = [self.joint_names.index(name) for name in names]
        parts: dict[str, Any] = {name: x.take(order, axis=1) for name, x in self.channels.items()}
        return replace(self, joint_names=names, **parts)

    def require(self, *channels: str) -> tuple[Array, ...]:
        """These channels' arrays, or an error that names the columns that are missing or empty."""
        check_names(self.joint_names, channels)
        known = self.channels
        missing = [
            f"{joint}/{channel}"
            for channel in channels
            for index, joint in enumerate(self.joint_names)
            if channel not in known or np.isnan(known[channel][:, index]).all()
        ]
        if missing:
            raise LogError(f"The log has no values for {', '.join(missing)}.")
        return tuple(known[channel] for channel in channels)

    def save(self, path: PathLike) -> None:
        """Write the log as CSV, from which `load_log` gives back every number exactly."""
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.write(_header(self))
            for start in progress(range(0, len(self.time), _ROWS_AT_ONCE), "Saving"):
                file.write(_lines(self, slice(start, start + _ROWS_AT_ONCE)))
        save_beside(path, self.events, self.conditions)


class LogWriter:
    """Appends logs to a CSV file as they come, so that an interrupted recording keeps what it had.

    With the first, an older log at `path` is kept under a numbered name. Any other file there is
    refused at once, as is a bad path, so that both are known before anything moves.
    """

    def __init__(self, path: PathLike) -> None:
        self._path, self._header, self._time = Path(path).expanduser(), "", -np.inf
        if (head := head_of(self._path)) and not head.startswith(b"time,"):
            raise InputError(f"{path} is no log, and is not overwritten. Choose another name.")
        check_writable(path)

    def append(self, log: Log) -> None:
        """Add its rows. The first log gives the columns, the events and the conditions."""
        header, is_first = _header(log), not self._header
        if not is_first and (header != self._header or log.time[0] < self._time):
            raise LogError("A recording must keep its columns, and its time must run forwards.")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if is_first and head_of(earlier := self._path.resolve()):
                move_beside(earlier, set_aside(earlier))
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(header * is_first + _lines(log, slice(None)))
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None
        if is_first:
            save_beside(self._path, log.events, log.conditions)
        self._header, self._time = header, log.time[-1]


def _header(log: Log) -> str:
    has_wrench = log.external_wrench is not None
    return header_line(log.joint_names, [*log.channels], has_wrench, log.margins)


def _lines(log: Log, rows: slice) -> str:
    """CSV lines, with the fewest digits that give each number back. Infinity is unknown."""
    arrays = log.time, *log.channels.values(), log.external_wrench, *log.margins.values()
    block = np.column_stack([x[rows] for x in arrays if x is not None])
    block[np.isinf(block)] = np.nan
    return "".join([",".join(map(repr, row)) + "\n" for row in block.tolist()])


def _shaped(given: Array, name: str, shape: tuple[int, ...]) -> Array:
    if (values := as_numbers(given, name)).shape != shape:
        raise LogError(f"{name} must have shape {shape}, a row for each time, not {values.shape}.")
    return values


def _checked_time(time: Array) -> Array:
    if time.ndim != 1:
        raise LogError(f"time must have shape (N,), not {time.shape}.")
    if not all_finite(time):
        raise LogError("time holds a value that is not finite.")
    if (backwards := np.flatnonzero(time[1:] < time[:-1])).size:
        before, after = time[backwards[0] : backwards[0] + 2].tolist()
        raise LogError(f"Time runs backwards, from {before!r} to {after!r} s.")
    return time
