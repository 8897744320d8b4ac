"""JointState messages, from a bag or from text, to a Log.

As text, they come from `ros2 topic echo --csv`, `rostopic echo -p` or PlotJuggler, which exports
`__time`, and <topic>/<joint>/<field> among other topics' columns.
"""

import re
from array import array
from collections.abc import Hashable, Iterable, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError, unknown, warn
from lagrange_control.logs.columns import Columns, cells_of
from lagrange_control.logs.log import Log

MOST_MESSAGES = 10_000_000  # nearly three hours at 1 kHz
FIELDS = ("position", "velocity", "effort")
_OVERTAKEN = 100_000_000  # ns. A message may arrive this late. Any later, and a clock was reset.
_SAME_PLACE = 1e-3  # rad or m

_ROS1_START = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
# Empty rows, comments, and what the two commands print between messages.
_REMARK = re.compile(r"[\s\",;\0]*($|#|---|WARNING|A message was lost|total count)")
PLOTJUGGLER_TIME = "__time"
# The columns of a header's stamp, old and new, with their unit in ns.
_STAMPS = {"stamp": 10**9, "stamp/sec": 10**9, "stamp/nanosec": 1, "stamp/nsec": 1}
_LATEST = 9e18  # ns: what fits in 64 bits


@dataclass(eq=False)
class _Stream:
    """The messages that name the same joints and fill the same fields: one publisher's."""

    names: tuple[str, ...]
    fields: tuple[str, ...]
    turns: "array[int]" = field(default_factory=lambda: array("q"))  # among all messages
    stamps: "array[int]" = field(default_factory=lambda: array("q"))
    received: "array[int]" = field(default_factory=lambda: array("q"))
    values: bytearray = field(default_factory=bytearray)
    ignored: set[str] = field(default_factory=set)  # joints that another publisher measures

    def column(self, name: str, joint: str) -> Array:
        table = np.frombuffer(self.values).reshape(-1, len(self.fields), len(self.names))
        return table[:, self.fields.index(name), self.names.index(joint)]

    def moves(self, joint: str) -> bool:
        position = self.column("position", joint)
        return bool(np.any(np.abs(position - position[0]) > 0))

    def times(self) -> Any:
        """In ns: when the driver measured, or when the message arrived if it does not say."""
        stamps, received = np.array(self.stamps), np.array(self.received)
        if not stamps.any() or (len(stamps) > 1 and not np.ptp(stamps)):
            if received.min() < 0:
                raise LogError("the messages have no stamps. Record a bag, which notes arrivals.")
            return received
        for row in np.flatnonzero(np.diff(stamps) < -_OVERTAKEN)[:1]:
            before, after = stamps[row : row + 2] / 1e9
            raise LogError(
                f"time runs backwards, from {before:.3f} to {after:.3f} s. Was a clock reset, or "
                "is there a second publisher?"
            )
        return stamps


class JointStates:
    """Takes one topic's messages in the order of their arrival. `source` is for warnings."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._streams: dict[Hashable, _Stream] = {}
        self.count = 0

    def add(
        self,
        names: tuple[str, ...],
        arrays: Sequence[Sized],
        stamp: int,
        received: int = -1,
        publisher: Hashable = None,
    ) -> None:
        """`arrays` are FIELDS, each maybe empty. `publisher` is anything that tells them apart."""
        fields = tuple(name for name, values in zip(FIELDS, arrays, strict=True) if len(values))
        if not names or not fields:
            return
        if self.count >= MOST_MESSAGES:
            raise LogError(f"it has more than the limit of {MOST_MESSAGES:,} messages.")
        if (stream := self._streams.get(key := (names, fields, publisher))) is None:
            if len(set(names)) < len(names):
                raise LogError(f"a message names a joint twice: {', '.join(names)}.")
            stream = self._streams[key] = _Stream(names, fields)
        for name, values in zip(FIELDS, arrays, strict=True):
            if len(values) not in (0, size := len(names)):
                raise LogError(f"a message names {size} joints, but has {len(values)} of {name}.")
            stream.values += np.asarray(values, dtype=float).tobytes()
        stream.turns.append(self.count)
        stream.stamps.append(stamp)
        stream.received.append(received)
        self.count += 1

    def log(self) -> Log:
        """Time counts from the first message. A row holds NaN for the joints of other drivers."""
        if not self._streams:
            raise LogError("the topic has no message that names a joint.")
        streams = self._without_rivals(list(self._streams.values()))
        joints = list(dict.fromkeys(x for s in streams for x in s.names if x not in s.ignored))
        times = [stream.times() for stream in streams]
        every = np.concatenate(times)
        order = np.argsort(every, kind="stable")
        places = np.split(np.argsort(order), np.cumsum([len(x) for x in times])[:-1])
        table = {name: np.full((len(every), len(joints)), np.nan) for name in FIELDS}
        for stream, rows in zip(streams, places, strict=True):
            for joint in set(stream.names) - stream.ignored:
                for name in stream.fields:
                    table[name][rows, joints.index(joint)] = stream.column(name, joint)
        known: dict[str, Any] = {name: x for name, x in table.items() if not np.isnan(x).all()}
        return Log(tuple(joints), (every[order] - every.min()) / 1e9, **known)

    def _without_rivals(self, streams: list[_Stream]) -> list[_Stream]:
        """Where two publishers put a joint in different places, keep the likelier driver."""
        sources: dict[str, list[_Stream]] = {}
        for stream in streams:
            for joint in stream.names if "position" in stream.fields else ():
                sources.setdefault(joint, []).append(stream)
        for joint, rivals in sources.items():
            driver = max(rivals, key=lambda x: (x.moves(joint), len(x.fields), len(x.turns)))
            for stream in rivals:
                if stream is not driver and _disagree(driver, stream, joint):
                    stream.ignored.add(joint)
        for stream in (x for x in streams if x.ignored):
            if not any(map(stream.moves, stream.names)):  # it makes up the other joints too
                stream.ignored.update(stream.names)
            warn(
                f"{self._source}: a second publisher, such as a joint_state_publisher, contradicts "
                f"the driver. Its {len(stream.turns)} messages are left out for "
                f"{', '.join(x for x in stream.names if x in stream.ignored)}."
            )
        return [stream for stream in streams if len(stream.ignored) < len(stream.names)] or streams


def _disagree(driver: _Stream, other: _Stream, joint: str) -> bool:
    """By the order of arrival, since the two may be on different clocks."""
    ours, theirs = driver.column("position", joint), other.column("position", joint)
    after = np.searchsorted(driver.turns, other.turns)
    between = (after > 0) & (after < len(ours))
    first, second = ours[after[between] - 1], ours[after[between]]
    far = np.abs(theirs[between] - (first + second) / 2) > np.abs(second - first) + _SAME_PLACE
    return bool(far.sum() > max(1, 0.01 * len(far)))


def choose_topic(topics: Sequence[str], wanted: str | None) -> str:
    """The one that is wanted, else the only one, or the only one named `joint_states`."""
    if wanted:
        for topic in topics:
            if topic.strip("/") == wanted.strip("/"):
                return topic
        raise LogError(unknown("JointState topic", wanted, topics))
    usual = [topic for topic in topics if topic.rpartition("/")[2] == "joint_states"] or topics
    if len(usual) > 1:
        raise LogError(f"choose a JointState topic with `topic`: {', '.join(topics)}.")
    return usual[0]


@dataclass(frozen=True)
class Echo:
    """How the rows are laid out. Only ROS 1 prints a header, which fits its first message."""

    delimiter: str
    header: tuple[str, ...] = ()


def echo_layout(cells: Sequence[str], delimiter: str) -> Echo | None:
    """The layout, if these cells are ROS 1's header or one of ROS 2's rows."""
    cells = [cell.strip() for cell in cells]
    if cells[:1] == ["%time"]:
        size = sum(cell.startswith("field.name") for cell in cells)
        arrays = [name for name in ("name", *FIELDS) if f"field.{name}0" in cells]
        expected = _ROS1_START + [f"field.{name}{i}" for name in arrays for i in range(size)]
        if not size or cells[: len(expected)] != expected or any(cells[len(expected) :]):
            raise LogError(
                "this is from `rostopic echo -p`, but of no whole JointState message. Echo the "
                "topic itself, such as /joint_states, and leave its columns as they are."
            )
        return Echo(delimiter, tuple(cells))
    stamped = len(cells) > 4 and cells[0].isdecimal() and cells[1].isdecimal()
    return Echo(delimiter) if stamped and cells[3] and not _is_number(cells[2]) else None


def read_echo(lines: Iterable[str], layout: Echo, name: str, first_line: int) -> Log:
    """The log in `lines`, which have their line breaks. `name` is for warnings."""
    states, before = JointStates(name), [""]
    for number, line in enumerate(lines, first_line):
        if _REMARK.match(line):
            continue
        try:
            cells = [cell.strip() for cell in cells_of(line, layout.delimiter)]
            if not line.endswith("\n") and states.count and _seems_cut(cells, before):
                warn(f"{name}: the last line, {number}, seems cut off, and is left out.")
                break
            if layout.header:
                _add_ros1(states, cells, layout.header)
            else:
                _add_ros2(states, cells)
        except (ValueError, IndexError, OverflowError, LogError) as error:
            raise LogError(f"line {number}: {_explained(error, line)}") from None
        before = cells
    return states.log()


def _seems_cut(cells: list[str], before: list[str]) -> bool:
    """A killed command leaves part of a line, and 1.2 of 1.2e-05 is a number too."""
    lost = any(mark in before[-1] and mark not in cells[-1] for mark in ".e")
    return len(cells) != len(before) or lost or bool(before[-1] and not _is_number(cells[-1]))


def _add_ros2(states: JointStates, cells: list[str]) -> None:
    """sec, nanosec, frame, the names and three arrays. An empty array leaves one empty cell."""
    stamp, rest = int(cells[0]) * 10**9 + int(cells[1]), cells[3:]
    if not any(rest):
        return
    # Some arms call their joints 1, 2 and 3. Then only the count of cells tells.
    size = _leading_names(rest) or sum(map(bool, rest)) // max(1, 4 - rest.count(""))
    arrays, start = [], size
    for _ in FIELDS:
        filled = start < len(rest) and bool(rest[start])
        arrays.append(_numbers(rest[start : start + size]) if filled else [])
        start += size if filled else 1
    if any(rest[start:]):
        raise LogError(f"it has more than three numbers for each of {size} joints.")
    states.add(tuple(rest[:size]), arrays, stamp, publisher=cells[2])


def _add_ros1(states: JointStates, cells: list[str], header: tuple[str, ...]) -> None:
    """Arrival, seq, stamp, frame, the names and the arrays. An empty array leaves no cell."""
    received, stamp, rest = int(cells[0]), int(cells[2]), cells[4:]
    while rest and not rest[-1]:
        rest.pop()
    if not rest:
        return
    size = _leading_names(rest) or sum(x.startswith("field.name") for x in header)
    count, odd = divmod(len(rest) - size, size)
    if odd or count > len(FIELDS):
        raise LogError(f"it names {size} joints, but has {len(rest) - size} numbers.")
    fields = [name for name in FIELDS if f"field.{name}0" in header]
    if count != len(fields):  # another publisher's: of two arrays, the second could be either
        fields = list(FIELDS[: 1 if count == 2 else count])
    found = {x: _numbers(rest[i * size : (i + 1) * size]) for i, x in enumerate(fields, 1)}
    states.add(tuple(rest[:size]), [found.get(x, []) for x in FIELDS], stamp, received, cells[3])


def _leading_names(cells: list[str]) -> int:
    return next((i for i, x in enumerate(cells) if not x or _is_number(x)), len(cells))


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell.replace(",", ".").replace("−", "-")) for cell in cells]


def _is_number(cell: str) -> bool:
    if not cell or cell[0] not in "+-−.0123456789nNiI" or "_" in cell:  # quick for most names
        return False
    try:
        return bool(_numbers([cell]))
    except ValueError:
        return False


def _explained(error: Exception, line: str) -> str:
    if "..." in line:
        return "the echo shortened its arrays. Record it again with --full-length."
    if isinstance(error, LogError):
        return str(error)
    if "int()" in str(error) and re.search(r"\dE\+\d", line):
        return "a spreadsheet has rounded the stamps. Give the file as it was recorded."
    return f"this is no JointState message: {line.strip()[:80]!r}."


def plotjuggler_columns(cells: Sequence[str], topic: str | None) -> Columns:
    """One topic's columns. The parts of its stamp come first, as a channel `time` of their unit."""
    names = tuple(cell.strip() for cell in cells)
    stamped = {name.rpartition("/header/")[0] for name in names if "/header/" in name}
    topics: dict[str, dict[tuple[str, str], int]] = {}
    for index, name in enumerate(names):
        path, _, field = name.rpartition("/")
        if field in FIELDS and (owner := _topic_of(path, stamped)) != path:
            joint = path.removeprefix(owner).removeprefix("/")
            if topics.setdefault(owner, {}).setdefault((field, joint), index) != index:
                raise LogError(f"{name!r} is repeated.")
    if not topics:
        numbered = any(re.search(r"/position(\[\d+\]|\.\d+)$", name) for name in names)
        raise LogError(
            "this is PlotJuggler's export, but no column is named <topic>/<joint>/position. "
            + ("Its joints are only numbered, so give the bag." if numbered else "Export them too.")
        )
    found = topics[chosen := choose_topic(sorted(topics), topic)]
    joints = {joint: index for index, joint in enumerate(dict.fromkeys(j for _, j in found))}
    parts = {f"{chosen}/header/{part}": unit for part, unit in _STAMPS.items()}
    stamps = {index: ("time", parts[name]) for index, name in enumerate(names) if name in parts}
    if f"{chosen}/header/stamp" not in names and len(stamps) < 2:  # half a stamp is none
        stamps = {}
    places = (*stamps.values(), *((field, joints[joint]) for field, joint in found))
    return Columns(
        names, tuple(joints), (names.index(PLOTJUGGLER_TIME), *stamps, *found.values()), places
    )


def _topic_of(path: str, stamped: set[str]) -> str:
    """Both a topic and a joint's name may hold slashes."""
    parts = path.split("/")
    parents = ["/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)]
    known = (x for x in parents if x in stamped or x.endswith("joint_states"))
    return path if path in stamped else next(known, path.rpartition("/")[0])


def read_plotjuggler(blocks: Iterable[Array], columns: Columns, name: str) -> Log:
    """The log in blocks of the used columns. A row with none of its values is another topic's."""
    units = [unit for channel, unit in columns.places if channel == "time"]
    fields, joints = np.array([(FIELDS.index(x), j) for x, j in columns.places[len(units) :]]).T
    states = JointStates(name)
    for block in blocks:
        block = block[~np.isnan(block[:, 1 + len(units) :]).all(axis=1)]
        times = np.nan_to_num(block[:, : 1 + len(units)]) * [10**9, *units]
        if np.abs(times).sum(axis=1).max(initial=0) > _LATEST:
            raise LogError("its times are not in seconds.")
        times = np.rint(times).astype(np.int64)
        table = np.full((len(block), len(FIELDS), len(columns.joint_names)), np.nan)
        table[:, fields, joints] = block[:, 1 + len(units) :]
        known = ~np.isnan(table)
        rows = table, known.any(axis=1), known.any(axis=2).tolist(), times.tolist()
        for values, named, filled, (received, *stamp) in zip(*rows, strict=True):
            names = tuple(x for x, there in zip(columns.joint_names, named, strict=True) if there)
            arrays = [x if there else () for x, there in zip(values[:, named], filled, strict=True)]
            states.add(names, arrays, sum(stamp) or received, received)
    return states.log()
