"""LogWriter: a recording that reaches the disk as it goes."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arrays import Array, as_numbers
from lagrange_control.errors import InputError, LogError
from lagrange_control.files import PathLike, set_aside
from lagrange_control.logs.columns import check_names, header_line
from lagrange_control.logs.events import Conditions, LogEvent, move_beside, save_beside
from lagrange_control.logs.kinds import head_of


def format_rows(block: Array) -> str:
    """CSV lines, with the fewest digits that give each number back. Infinity is unknown."""
    rows = np.where(np.isinf(block), np.nan, block).tolist()
    return "".join([",".join(map(repr, row)) + "\n" for row in rows])


class LogWriter:
    """Appends rows to a CSV log, so that an interrupted recording keeps what it had.

        with LogWriter("run.csv", joint_names, ["position", "effort"]) as writer:
            writer.append(t, position=q, effort=tau)

    Each call hands whole rows to the operating system. When the first row comes, an older log at
    `path` is kept under a numbered name. Any other file there is refused.
    """

    def __init__(
        self,
        path: PathLike,
        joint_names: Sequence[str],
        channels: Sequence[str],
        *,
        wrench: bool = False,
        note: str = "",
        monitors: Sequence[str] = (),
        conditions: Conditions | None = None,
    ) -> None:
        self._monitors, self._conditions = monitors, conditions
        self._has_wrench, self._events = wrench, (LogEvent(0.0, note),) if note else ()
        self.joint_names = check_names(joint_names, channels)
        self.channels = tuple(dict.fromkeys(channels))
        self.path = Path(path).expanduser()
        self.rows = 0
        self._last_time = -math.inf
        try:  # Opened now, so that a bad path is known before anything moves.
            self._created = not self.path.exists()
            if (head := head_of(self.path)) and not head.startswith(b"time,"):
                raise InputError(f"{path} is no log, and is not overwritten. Choose another name.")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("ab")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    def append(
        self,
        time: ArrayLike,
        wrench: Array | None = None,
        margins: Mapping[str, Array] | None = None,
        **channels: ArrayLike | None,
    ) -> None:
        """Add one row, or N rows given as (N,) and (N, n). A channel left out is unknown."""
        times = as_numbers(time, "time")
        shape = (*times.shape, len(self.joint_names))
        if extra := channels.keys() - set(self.channels):
            raise LogError(f"This recording holds {', '.join(self.channels)}, not {min(extra)}.")
        columns = [times.reshape(-1, 1)]
        for channel in self.channels:
            given = channels.get(channel)
            values = np.full(shape, np.nan) if given is None else as_numbers(given, channel)
            if values.shape != shape:
                raise LogError(f"{channel} must have shape {shape}, not {values.shape}.")
            columns.append(values.reshape(-1, shape[-1]))
        if self._has_wrench:
            columns.append(np.full((times.size, 6), np.nan if wrench is None else wrench))
        for name in self._monitors:
            columns.append(np.full(times.size, (margins or {}).get(name, np.nan))[:, None])
        for before, now in pairwise([self._last_time, *times.ravel().tolist()]):
            if not math.isfinite(now) or now < before:
                raise LogError(f"Time must run forwards, not from {before} to {now} s.")
        if times.size:
            self._write(format_rows(np.hstack(columns)))
            self.rows += times.size
            self._last_time = float(times.max())

    def close(self) -> None:
        """Finish. With no rows, no file is left."""
        if not self._file.closed:
            self._file.close()
            if self._created and not self.rows:
                self.path.unlink(missing_ok=True)

    def __enter__(self) -> "LogWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, text: str) -> None:
        try:
            if not self.rows:
                columns = self.joint_names, self.channels, self._has_wrench, self._monitors
                text = header_line(*columns) + text
                if head_of(self.path):
                    self._file.close()
                    earlier = self.path.resolve()
                    move_beside(earlier, set_aside(earlier))
                    self._file = self.path.open("ab")
                save_beside(self.path, self._events, self._conditions)
            self._file.write(text.encode())
            self._file.flush()
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None
