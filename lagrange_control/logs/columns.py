"""A CSV log's columns, which are `time` and <joint>/<channel>, and its rows as numbers."""

import csv
import math
import re
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError, unknown, warn

CHANNELS = ("position", "velocity", "acceleration", "effort", "command", "reference_position")
WRENCH = "external_wrench"
MARGIN = "margin"
WRENCH_PARTS = ("force_x", "force_y", "force_z", "torque_x", "torque_y", "torque_z")

# A spreadsheet runs a cell that starts with one of the first four. An apostrophe keeps it text.
_ESCAPED_STARTS = ("=", "+", "-", "@", "'", " ")
_OTHER_WORDS = {
    "pos": "position",
    "angle": "position",
    "vel": "velocity",
    "speed": "velocity",
    "acc": "acceleration",
    "accel": "acceleration",
    "eff": "effort",
    "torque": "effort",
    "tau": "effort",
}
_POSITION_UNITS = ("rad", "radians", "m")
_TORQUE_UNITS = ("nm", "n")
_UNITS = {
    "time": ("s", "sec", "seconds"),
    "position": _POSITION_UNITS,
    "velocity": ("rad/s", "m/s"),
    "acceleration": ("rad/s2", "m/s2"),
    "effort": _TORQUE_UNITS,
    "command": _TORQUE_UNITS,
    "reference_position": _POSITION_UNITS,
    WRENCH: _TORQUE_UNITS,
    MARGIN: (),
    **{part: ("n",) if part.startswith("force") else ("nm",) for part in WRENCH_PARTS},
}

_RECENT_ROWS = 10
_UNKNOWN = ("", "na", "n/a", "#n/a")
_PYTHON_ONLY = re.compile(r"\d_\d|0x")  # NumPy before 1.23 reads 1_234 and 0x1f as numbers
_COMMENT = re.compile(r"\s*#(?![#A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #REF! or #N/A


@dataclass(frozen=True)
class Columns:
    """What a header row says. `used` starts with the time's column, and `places` follows it."""

    names: tuple[str, ...]
    joint_names: tuple[str, ...]
    used: tuple[int, ...]
    places: tuple[tuple[str, int], ...]  # a channel, and an index into its row
    monitors: tuple[str, ...] = ()


def as_text_cell(text: str) -> str:
    """`text`, such that a spreadsheet does not run it as a formula."""
    return f"'{text}" if text.startswith(_ESCAPED_STARTS) else text


def header_line(
    joint_names: Sequence[str], channels: Sequence[str], wrench: bool, monitors: Iterable[str]
) -> str:
    """The first line of a log, safe to open in a spreadsheet."""
    names = ["time", *(f"{joint}/{channel}" for channel in channels for joint in joint_names)]
    names += [f"{WRENCH}/{part}" for part in WRENCH_PARTS if wrench]
    names += [f"{monitor}/{MARGIN}" for monitor in monitors]
    cells = (
        '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in ',;"') else cell
        for cell in map(as_text_cell, names)
    )
    return ",".join(cells) + "\n"


def cells_of(line: str, delimiter: str) -> list[str]:
    """A line's cells, or none if it is not CSV."""
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def is_time(cell: str) -> bool:
    """Whether a cell names the time column, perhaps with a unit or behind NumPy's `# `."""
    return _without_unit(cell.strip().lstrip("# "))[0].lower() == "time"


def read_header(cells: Sequence[str]) -> Columns:
    """Find the time and the channels. Other columns are passed over, unless they seem misspelt."""
    names = tuple(cell.strip() for cell in cells)
    found: dict[tuple[str, str], int] = {}
    others, margins = [], {}
    for index, name in enumerate(names):
        bare, unit = _without_unit(name)
        joint, _, channel = bare.removeprefix("'").rpartition("/")
        channel = channel.strip().lower().replace(" ", "_")
        if is_time(name):
            joint, channel = "", "time"
        elif joint.lower() == WRENCH and channel in WRENCH_PARTS:
            joint = WRENCH
        elif joint and channel == MARGIN and not unit:
            margins[joint] = index
            continue
        elif not joint or channel not in CHANNELS:
            others.append((name, joint, channel))
            continue
        if "\ufffd" in joint:
            raise LogError(f"the column {name!r} is not UTF-8. Save the file as CSV UTF-8.")
        check_unit(name, channel, unit)
        if (joint, channel) in found:
            first = found[joint, channel] + 1
            raise LogError(f"{name!r} is repeated, in columns {first} and {index + 1}.")
        found[joint, channel] = index
    for other in others:
        _refuse_misspelling(*other, found)

    time = found.pop(("", "time"))
    parts = {i: found.pop((WRENCH, x)) for i, x in enumerate(WRENCH_PARTS) if (WRENCH, x) in found}
    if not found:
        raise LogError("no column is named <joint>/<channel>, such as elbow/position.")
    joints = {joint: index for index, joint in enumerate(dict.fromkeys(j for j, _ in found))}
    places = tuple((channel, joints[joint]) for joint, channel in found)
    places += tuple((WRENCH, part) for part in parts)
    margins = {name: index for name, index in margins.items() if name not in joints}
    places += tuple((MARGIN, index) for index in range(len(margins)))
    used = (time, *found.values(), *parts.values(), *margins.values())
    return Columns(names, tuple(joints), used, places, tuple(margins))


def check_unit(name: str, channel: str, unit: str) -> None:
    """Refuse a column that says it is in other units, rather than read degrees as radians."""
    plain = re.sub(r"[-\s^*·.()\[\]]", "", unit.lower().replace("²", "2"))
    if plain and plain not in _UNITS[channel]:
        raise LogError(f"the column {name!r} is in {unit!r}. Convert it to SI units and radians.")


def _without_unit(name: str) -> tuple[str, str]:
    match = re.search(r"[(\[]([^()\[\]]*)[)\]]$", name)
    return (name[: match.start()].rstrip(), match[1]) if match else (name, "")


def _refuse_misspelling(
    name: str, joint: str, word: str, found: dict[tuple[str, str], int]
) -> None:
    if not joint:  # elbow_velocity, or elbow.velocity
        parts = re.fullmatch(r"(.+)[_. :\\](\w+)", _without_unit(name)[0][:200])
        if not parts or not any((parts[1], channel) in found for channel in CHANNELS):
            return
        joint, word = parts[1], parts[2].lower()
    close = get_close_matches(word[:40], CHANNELS, n=1, cutoff=0.8)
    # reference_velocity and position_error are quantities of their own, not slips.
    meant = close[0] if close and abs(len(close[0]) - len(word)) < 3 else _OTHER_WORDS.get(word)
    if meant and (joint, meant) not in found:
        raise LogError(f"unknown column {name!r}. Did you mean '{joint}/{meant}'?")


def check_names(joint_names: Sequence[str], channels: Sequence[str] = ()) -> tuple[str, ...]:
    """`joint_names` as a tuple, once they and the channels are fit to name columns."""
    if isinstance(joint_names, str) or not isinstance(joint_names, Sized) or not len(joint_names):
        raise LogError(f"A log needs a list of joint names, not {joint_names!r}.")
    seen = set()
    for name in joint_names:
        if not isinstance(name, str) or not name or not name.isprintable():
            raise LogError(f"A joint's name must be printable text, not {name!r}.")
        if name in seen:
            raise LogError(f"The joint {name!r} is named twice.")
        seen.add(name)
    for channel in channels:
        if channel not in CHANNELS:
            raise LogError(unknown("channel", channel, CHANNELS))
    return tuple(map(str, joint_names))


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
            warn(f"{self._name}: the last line seems cut off, and is left out: {error}")
            return None
        if row and len(before) >= _RECENT_ROWS and max(self._columns.used) == self._width - 1:
            last = int(np.argmax(self._columns.used))
            recent = [earlier[last] for earlier in before[-_RECENT_ROWS:]]
            if abs(row[last] - recent[-1]) > 10 * np.ptp(recent) > 0:  # 1.2 for 1.2e-05
                warn(
                    f"{self._name}: {self._place(self._width - 1)}: the file ends in "
                    f"{row[last]!r}, far from the values above, and with no line break. Is it "
                    "cut off?"
                )
        return row

    def _parse_line(self, line: str) -> list[float] | None:
        if not line.strip(' \t",;\0') or _COMMENT.match(line):
            return None
        if not (cells := cells_of(line, self._delimiter)):
            raise LogError(f"line {self._line} is not CSV. Check its quotes.")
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
