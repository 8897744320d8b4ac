"""The rows of a CSV log to numbers: quickly where they are plain, else one cell at a time."""

import csv
import math
import warnings

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeWarning, LogError
from lagrange_control.logs.columns import Columns, is_time

_UNKNOWN = ("", "na", "n/a", "#n/a")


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
        if row := self._parse_last_line(unfinished):
            rows.append(row)
        return np.array(rows, dtype=np.float64).reshape(-1, len(self._columns.used))

    def _parse_plain(self, text: str) -> Array | None:
        """NumPy's reading of a block, or None at the first sign of anything unusual."""
        delimiter = self._delimiter
        marks = {mark for mark in ".," if mark != delimiter and mark in text}
        if '"' in text or "#" in text or len((marks | {self._decimal_mark}) - {""}) > 1:
            return None
        lines = (text.replace(",", ".") if "," in marks else text).split("\n")
        lines = [line for line in lines if line]
        if {line.count(delimiter) + 1 for line in lines} != {len(self._columns.names)}:
            return None
        if self._width < len(self._columns.names) and any(x[-1] != delimiter for x in lines):
            return None
        try:
            block = np.loadtxt(lines, delimiter=delimiter, usecols=self._columns.used, ndmin=2)
        except ValueError:
            return None
        time = np.append(self._time, block[:, 0])
        if np.isinf(block).any() or not (time[1:] >= time[:-1]).all():
            return None
        self._decimal_mark = marks.pop() if marks else self._decimal_mark
        return block

    def _parse_last_line(self, line: str) -> list[float] | None:
        """A line with no line break is as people type it, or as a crash left it."""
        self._line += bool(line)
        try:
            return self._parse_line(line)
        except _IncompleteError as error:
            message = f"{self._name}: the last line seems cut off, and is left out ({error})"
            warnings.warn(message, LagrangeWarning, stacklevel=6)
            return None

    def _parse_line(self, line: str) -> list[float] | None:
        if not line.strip(' \t",;\0') or line.lstrip().startswith("#"):
            return None
        cells = self._split(line)
        if len(cells) < self._width:
            raise _IncompleteError(self._miscount(len(cells)))
        if any(cell.strip() for cell in cells[self._width :]):
            hint = " Are there decimal commas?" if self._delimiter == "," else ""
            raise LogError(self._miscount(len(cells)) + hint)
        if is_time(cells[self._columns.used[0]]):
            raise LogError(f"line {self._line} is a second header. Keep one run to a file.")
        row = [self._number(cells, column) for column in self._columns.used]
        if math.isnan(row[0]):
            raise LogError(f"line {self._line} has no time.")
        if row[0] < self._time:
            raise LogError(
                f"line {self._line}: time runs backwards, from {self._time!r} to {row[0]!r} s."
            )
        self._time = row[0]
        return row

    def _split(self, line: str) -> list[str]:
        if '"' not in line:
            return line.split(self._delimiter)
        try:
            return next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise LogError(f"line {self._line} is not CSV: {error}.") from None

    def _miscount(self, cells: int) -> str:
        return f"line {self._line} has {cells} cells, but the header has {self._width}."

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
