"""PlotJuggler's CSV export: `__time`, and <topic>/<joint>/<field> among other topics' columns."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError
from lagrange_control.logs.columns import Columns
from lagrange_control.logs.joint_states import FIELDS, JointStates, choose_topic
from lagrange_control.logs.log import Log

TIME = "__time"
# The columns of a header's stamp, old and new, with their unit in ns.
_STAMPS = {"stamp": 10**9, "stamp/sec": 10**9, "stamp/nanosec": 1, "stamp/nsec": 1}
_LATEST = 9e18  # ns: what fits in 64 bits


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
    return Columns(names, tuple(joints), (names.index(TIME), *stamps, *found.values()), places)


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
