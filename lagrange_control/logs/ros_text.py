"""JointState messages as text: from `ros2 topic echo --csv`, `rostopic echo -p` or PlotJuggler.

PlotJuggler exports `__time`, and <topic>/<joint>/<field> among other topics' columns.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError, warn
from lagrange_control.logs.columns import Columns, cells_of
from lagrange_control.logs.joint_states import FIELDS, JointStates, choose_topic
from lagrange_control.logs.log import Log

_ROS1_START = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
# Empty rows, comments, and what the two commands print between messages.
_REMARK = re.compile(r"[\s\",;\0]*($|#|---|WARNING|A message was lost|total count)")
PLOTJUGGLER_TIME = "__time"
# The columns of a header's stamp, old and new, with their unit in ns.
_STAMPS = {"stamp": 10**9, "stamp/sec": 10**9, "stamp/nanosec": 1, "stamp/nsec": 1}
_LATEST = 9e18  # ns: what fits in 64 bits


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
