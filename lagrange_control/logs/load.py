"""load_log: a Log from a bag, or from a CSV file, whose text is never all in memory."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import InputError, LogError, UnavailableError, warn
from lagrange_control.files import PathLike
from lagrange_control.logs import joint_states
from lagrange_control.logs.columns import (
    MARGIN,
    WRENCH,
    Columns,
    RowParser,
    cells_of,
    is_time,
    read_header,
)
from lagrange_control.logs.kinds import WRONG_KIND, is_bag, is_binary
from lagrange_control.logs.log import CURRENTS, Log, load_conditions, load_events
from lagrange_control.progress import progress

MOST_BYTES = 8_000_000_000  # two hours of every channel, for 7 joints at 1 kHz
MOST_VALUES = 400_000_000
LONGEST_LINE = 1_000_000
MOST_TITLE_LINES = 100
_LATEST = 1e11  # s: thousands of years after any clock's start
# Each is tried on the header. csv.Sniffer would take a decimal comma or one in a name for it.
_DELIMITERS = ",;\t"


def load_log(path: PathLike, *, topic: str | None = None) -> Log:
    """Read a log or a trajectory: a CSV file, a rosbag2 folder or one of its files, or a ROS 1 bag.

    A CSV file may also be from PlotJuggler, `ros2 topic echo --csv` or `rostopic echo -p`.
    `topic` chooses among the JointState topics of a bag or of PlotJuggler's export.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_log takes a path, not {path!r}.")
    source = Path(os.path.expanduser(path))  # noqa: PTH111, as Path's own raises for ~nobody
    try:
        source = source / "run.csv" if (source / "run.csv").is_file() else source  # our own output
        if is_bag(source):
            from lagrange_control.logs.bags import read_bag

            return read_bag(source, topic=topic)
        log, events = _load_csv(source, topic), load_events(source)
        if any(event.text == CURRENTS for event in events):
            warn(f"{path}: {CURRENTS}")
        return replace(log, events=events, conditions=load_conditions(source))
    except ImportError:
        raise UnavailableError("Reading a bag needs: pip install rosbags --upgrade") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _load_csv(path: Path, topic: str | None) -> Log:
    # A stray byte in a title or a note does no harm. One in a joint's name is refused later.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return _read_csv(file, str(path), topic)
        except LogError as error:
            raise LogError(f"{path}: {WRONG_KIND if is_binary(path) else error}") from None


def _read_csv(file: TextIO, name: str, topic: str | None = None) -> Log:
    """The log in an open file. `name` is for warnings, and `topic` for PlotJuggler's export."""
    size = os.fstat(file.fileno()).st_size
    if size > MOST_BYTES:
        raise LogError(f"it is larger than the limit of {MOST_BYTES / 1e9:g} GB.")
    head: list[str] = []
    header = _find_header(file, head, topic)
    texts = progress(_blocks(file), "Reading", total=size // LONGEST_LINE + 1)
    if header is None:
        layout, start = _find_echo(head)
        rest = (line for text in texts for line in io.StringIO(text))
        return joint_states.read_echo(chain(head[start:], rest), layout, name, start + 1)
    columns, delimiter = header
    blocks = map(RowParser(columns, delimiter, name, len(head)).parse, texts)
    if columns.names[columns.used[0]] == joint_states.PLOTJUGGLER_TIME:
        return joint_states.read_plotjuggler(blocks, columns, name)
    return _read_columns(blocks, columns)


def _read_columns(blocks: Iterator[Array], columns: Columns) -> Log:
    joints = len(columns.joint_names)
    time = np.empty(0)
    widths = {WRENCH: 6, MARGIN: len(columns.monitors)}
    channels = {name: np.empty((0, widths.get(name, joints))) for name, _ in columns.places}
    for block in blocks:
        if (len(time) + len(block)) * joints * len(channels) > MOST_VALUES:
            raise LogError(f"it holds more than the limit of {MOST_VALUES:,} values.")
        _grow(time, len(block))[:] = block[:, 0]
        added = {channel: _grow(values, len(block)) for channel, values in channels.items()}
        for column, (channel, joint) in enumerate(columns.places, 1):
            added[channel][:, joint] = block[:, column]
    if not len(time):
        raise LogError("there are no rows of numbers under the header.")
    if time[-1] > _LATEST:
        raise LogError(f"a time of {time[-1]:g} is not in seconds. Is it in ms or ns? Convert it.")
    margins = dict(zip(columns.monitors, np.transpose(channels.pop(MARGIN, [])), strict=True))
    return Log(columns.joint_names, time, events=(), margins=margins, conditions=None, **channels)


def _grow(values: Array, rows: int) -> Array:
    """Add unknown rows in place, and return them. Joining blocks would take twice the memory."""
    start = len(values)
    values.resize((start + rows, *values.shape[1:]), refcheck=False)
    values[start:] = np.nan
    return values[start:]


def _find_header(file: TextIO, head: list[str], topic: str | None) -> tuple[Columns, str] | None:
    """The columns and the delimiter, under any title rows. What is read is added to `head`."""
    for _ in range(MOST_TITLE_LINES + 1):
        head.append(line := _rest_of_line(file))
        if "\0" in line.rstrip("\0") or (len(head) == 1 and "\0" in line):
            raise LogError(WRONG_KIND)
        for delimiter in _DELIMITERS:
            cells = cells_of(line, delimiter)
            # Without a channel it may be a title, as in `time,12:30`.
            if len(cells) > 1 and any(map(is_time, cells)) and re.search("/[A-Za-z]", line):
                return read_header(cells), delimiter
            if len(cells) > 1 and joint_states.PLOTJUGGLER_TIME in map(str.strip, cells):
                return joint_states.plotjuggler_columns(cells, topic), delimiter
    return None


def _find_echo(head: list[str]) -> tuple[joint_states.Echo, int]:
    """The layout of an echoed topic and the index of its first row, or why this is no log."""
    nearest = ""  # the likeliest header without a time column
    timed: list[str] = []  # and the first without a channel
    for index, line in enumerate(head):
        for delimiter in _DELIMITERS:
            cells = cells_of(line, delimiter)
            if (layout := joint_states.echo_layout(cells, delimiter)) and "/pos" not in nearest:
                return layout, index + bool(layout.header)
            if len(cells) > 1 and any(map(is_time, cells)):
                timed = timed or cells
        if line.strip() and (not nearest or ("/pos" in line and "/pos" not in nearest)):
            nearest = line.strip()
    if timed:
        read_header(timed)
    if "header:\n" in head:
        raise LogError("this is an echo in YAML. Record it with `ros2 topic echo --csv`, or a bag.")
    if not nearest:
        raise LogError("the file is empty.")
    raise LogError(
        "no header row has a `time` column. Expected a row such as time,elbow/position, with "
        f"commas, semicolons or tabs between the names, but found {nearest[:80]!r}."
    )


def _blocks(file: TextIO) -> Iterator[str]:
    while text := file.read(LONGEST_LINE):
        yield text + _rest_of_line(file)


def _rest_of_line(file: TextIO) -> str:
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise LogError(f"a line is longer than the limit of {LONGEST_LINE:,} characters.")
    return line
