"""The rows of a CSV log to numbers: quickly where they are plain, else one cell at a time."""

import csv
import math
import re
import warnings

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeWarning, LogError
from lagrange_control.logs.columns import Columns, check_unit, is_time

_RECENT_ROWS = 10
_UNKNOWN = ("", "na", "n/a", "#n/a")
_PYTHON_ONLY = re.compile(r"\d_\d|0x")  # NumPy before 1.23 reads 1_234 and 0x1f as numbers
_COMMENT = re.compile(r"\s*#(?![#A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #REF! or #N/A


class RowParser:
    """Takes a file's text in blocks of whole lines, and knows which line it is on."""

    def __init__(self, columns: Columns, delimiter: str, name: str, header_line: int) -> None:
        self._columns = columns
        self._delimiter = delimiter
        self._name = name
        self._line = header_line
        self._time = -math.inf
        self._decimal_mark = ""
        # A delimiter at the end of the header names no column.
        self._width = max(index for index, name in enumerate(columns.names) if name) + 1

    def parse(self, text: str) -> Array:
        """One row for each line that is not empty, with the columns that are used."""
        block = self._parse_plain(text) if text.endswith("\n") else None
        if block is not None:
            self._line += text.count("\n")
            self._time = float(block[-1, 0])
            return block
        *lines, unfinished = text.split("\n")
        rows = []
        for line in lines:
            self._line += 1
            if row := self._parse_line(line):
                rows.append(row)
        if row := self._parse_last_line(unfinished, rows):
            rows.append(row)
        return np.array(rows, dtype=np.float64).reshape(-1, len(self._columns.used))

    def _parse_plain(self, text: str) -> Array | None:
        """NumPy's reading of a block, or None at the first sign of anything unusual."""
        delimiter = self._delimiter
        marks = {mark for mark in ".," if mark != delimiter and mark in text}
        if '"' in text or "#" in text or len((marks | {self._decimal_mark}) - {""}) > 1:
            return None
        if ("_" in text or "x" in text) and _PYTHON_ONLY.search(text):
            return None
        if "," in marks:
            text = text.replace(",", ".")
        lines = [line for line in text.split("\n") if line.strip(delimiter)]
        if {line.count(delimiter) + 1 for line in lines} != {len(self._columns.names)}:
            return None
        unnamed = delimiter * (len(self._columns.names) - self._width)
        if not all(line.endswith(unnamed) for line in lines):
            return None
        block = self._load(lines)
        if block is None:
            block = self._load([self._with_nan(line) for line in lines])
        if block is None:
            return None
        time = np.append(self._time, block[:, 0])
        if np.isinf(block).any() or not (time[1:] >= time[:-1]).all():
            return None
        self._decimal_mark = marks.pop() if marks else self._decimal_mark
        return block

    def _load(self, lines: list[str]) -> Array | None:
        try:
            return np.loadtxt(lines, delimiter=self._delimiter, usecols=self._columns.used, ndmin=2)
        except ValueError:
            return None

    def _with_nan(self, line: str) -> str:
        """The line with `nan` in its empty cells, which NumPy would refuse."""
        empty, filled = 2 * self._delimiter, f"{self._delimiter}nan{self._delimiter}"
        return (line + self._delimiter).replace(empty, filled).replace(empty, filled)[:-1]

    def _parse_last_line(self, line: str, before: list[list[float]]) -> list[float] | None:
        """A line with no line break is as people type it, or as a crash left it."""
        self._line += bool(line)
        try:
            row = self._parse_line(line.rstrip("\0"))
        except _IncompleteError as error:
            self._warn(f"the last line seems cut off, and is left out: {error}")
            return None
        if row and len(before) >= _RECENT_ROWS and max(self._columns.used) == self._width - 1:
            last = int(np.argmax(self._columns.used))
            recent = [earlier[last] for earlier in before[-_RECENT_ROWS:]]
            if abs(row[last] - recent[-1]) > 10 * np.ptp(recent) > 0:  # 1.2 for 1.2e-05
                self._warn(
                    f"{self._place(self._width - 1)}: the file ends in {row[last]!r}, far from "
                    "the values above, and with no line break. Is it cut off?"
                )
        return row

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self._name}: {message}", LagrangeWarning, stacklevel=6)

    def _parse_line(self, line: str) -> list[float] | None:
        if not line.strip(' \t",;\0') or _COMMENT.match(line):
            return None
        cells = self._split(line)
        if len(cells) < self._width:
            raise _IncompleteError(f"line {self._line} has {len(cells)} of {self._width} cells.")
        if any(cell.strip() for cell in cells[self._width :]):
            hint = " Are there decimal commas?" if self._delimiter == "," else ""
            raise LogError(f"line {self._line} has more cells than the header.{hint}")
        if is_time(cells[self._columns.used[0]]):
            raise LogError(f"line {self._line} is a second header. Keep one run to a file.")
        if self._time == -math.inf and self._is_units(cells):
            return None
        row = [self._number(cells, column) for column in self._columns.used]
        if math.isnan(row[0]):
            raise LogError(f"line {self._line} has no time.")
        if row[0] < self._time:
            raise LogError(
                f"line {self._line}: time runs backwards, from {self._time!r} to {row[0]!r} s."
            )
        self._time = row[0]
        return row

    def _is_units(self, cells: list[str]) -> bool:
        """Whether this row under the header gives units. They must be ours."""
        columns = self._columns
        if any(re.match(r"\W*\d", cells[column]) for column in columns.used):
            return False
        channels = ("time", *(channel for channel, _ in columns.places))
        for column, channel in zip(columns.used, channels, strict=True):
            check_unit(columns.names[column], channel, cells[column].strip()[:40])
        return True

    def _split(self, line: str) -> list[str]:
        if '"' not in line:
            return line.split(self._delimiter)
        try:
            return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise LogError(f"line {self._line} is not CSV: {error}.") from None

    def _number(self, cells: list[str], column: int) -> float:
        cell = cells[column].strip()
        try:
            number = float(cell.replace(",", ".").replace("−", "-").replace("_", "?"))
        except ValueError:
            if cell.lower() in _UNKNOWN:
                return math.nan
            kind = _IncompleteError if column == len(cells) - 1 else LogError
            raise kind(f"{self._place(column)}: {cell[:40]!r} is not a number.") from None
        if math.isinf(number):
            raise LogError(f"{self._place(column)}: {cell[:40]!r} is not finite.")
        mark = "," if "," in cell else "." if "." in cell else self._decimal_mark
        if self._decimal_mark not in ("", mark):
            raise LogError(
                f"{self._place(column)}: {cell[:40]!r} has {mark!r}, but earlier decimals have "
                f"{self._decimal_mark!r}. Use one decimal mark, and no thousands separator."
            )
        self._decimal_mark = mark
        return number

    def _place(self, column: int) -> str:
        return f"line {self._line}, {self._columns.names[column]}"


class _IncompleteError(LogError):
    """A line that stops too soon."""
