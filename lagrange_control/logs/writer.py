"""LogWriter: a recording that reaches the disk as it goes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lagrange_control.errors import InputError, LogError
from lagrange_control.files import PathLike, check_writable, set_aside
from lagrange_control.logs.events import move_beside, save_beside
from lagrange_control.logs.kinds import head_of
from lagrange_control.logs.log import Log, csv_header, csv_lines


class LogWriter:
    """Appends rows to a CSV log, so that an interrupted recording keeps what it had.

    With the first rows, an older log at `path` is kept under a numbered name. Any other file there
    is refused at once, as is a bad path, so that both are known before anything moves.
    """

    def __init__(self, path: PathLike, joint_names: Sequence[str], channels: Sequence[str]) -> None:
        self._path, self._names, self._channels = Path(path).expanduser(), joint_names, channels
        self._header, self._time = "", -math.inf
        if (head := head_of(self._path)) and not head.startswith(b"time,"):
            raise InputError(f"{path} is no log, and is not overwritten. Choose another name.")
        check_writable(path)

    def append(self, time: Any, *values: Any, **more: Any) -> None:
        """Add N rows of each channel. `more` is as for `Log`, and its first events are stored."""
        channels = dict(zip(self._channels, values, strict=True))
        log = Log(tuple(self._names), time, **channels, **more)
        header, is_first = csv_header(log), not self._header
        if not is_first and (header != self._header or log.time[0] < self._time):
            raise LogError("A recording must keep its columns, and its time must run forwards.")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if is_first and head_of(earlier := self._path.resolve()):
                move_beside(earlier, set_aside(earlier))
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(header * is_first + csv_lines(log, slice(None)))
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None
        if is_first:
            save_beside(self._path, log.events, log.conditions)
        self._header, self._time = header, log.time[-1]
