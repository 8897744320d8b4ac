"""Log: a run, or a trajectory, as arrays over time, and its CSV file."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import lagrange_control
from lagrange_control.arrays import Array, all_finite, as_numbers
from lagrange_control.errors import InputError, LogError, unknown
from lagrange_control.files import PathLike, check_writable, replacing, set_aside
from lagrange_control.logs.columns import CHANNELS, WRENCH, check_names, header_line
from lagrange_control.logs.events import (
    Conditions,
    LogEvent,
    checked_events,
    move_beside,
    save_beside,
)
from lagrange_control.logs.kinds import head_of
from lagrange_control.progress import progress

_ROWS_AT_ONCE = 2000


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
