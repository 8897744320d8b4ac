"""A Log from the JointState messages of a rosbag2 recording, with no ROS installed."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeError, LogError, UnavailableError, unknown
from lagrange_control.files import PathLike
from lagrange_control.logs.log import Log
from lagrange_control.progress import progress

MOST_MESSAGES = 10_000_000  # nearly three hours at 1 kHz
_JOINT_STATE = "sensor_msgs/msg/JointState"
_FIELDS = ("position", "velocity", "effort")
_OVERTAKEN = 100_000_000  # ns. A message may arrive this late. Any later, and a clock was reset.


@dataclass
class _Stream:
    """The messages that name the same joints: usually, those of one driver."""

    stamps: "array[int]" = field(default_factory=lambda: array("q"))
    received: "array[int]" = field(default_factory=lambda: array("q"))
    values: bytearray = field(default_factory=bytearray)

    def add(self, message: Any, received: int) -> None:
        self.stamps.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
        self.received.append(received)
        size = len(message.name)
        for name in _FIELDS:
            values = getattr(message, name)
            if len(values) not in (0, size):
                raise LogError(f"a message names {size} joints, but has {len(values)} of {name}.")
            self.values += (
                (values if len(values) else np.full(size, np.nan)).astype(float).tobytes()
            )

    def times(self) -> Any:
        """In ns: when the driver measured, or when the message arrived if it does not say."""
        stamps = np.array(self.stamps)
        if not stamps.any() or (len(stamps) > 1 and not np.ptp(stamps)):
            return np.array(self.received)
        for row in np.flatnonzero(np.diff(stamps) < -_OVERTAKEN)[:1]:
            before, after = stamps[row : row + 2] / 1e9
            raise LogError(f"time runs backwards, from {before:.3f} to {after:.3f} s.")
        return stamps


def read_bag(path: PathLike, topic: str | None = None) -> Log:
    """Read a bag's folder, or its .mcap or .db3 file. Time counts from the first message.

    Without `topic`, it is the only JointState topic, or the only one named `joint_states`.
    Where several drivers share it, each row holds NaN for the joints of the others.
    """
    streams: dict[tuple[str, ...], _Stream] = {}
    try:
        for message, received in _messages(Path(path).expanduser(), topic):
            if names := tuple(message.name):
                if names not in streams:
                    streams[names] = _Stream()
                streams[names].add(message, received)
        return _merged(streams)
    except LogError as error:
        raise LogError(f"{path}: {error}") from None


def _messages(path: Path, topic: str | None) -> Iterator[tuple[Any, int]]:
    try:
        from rosbags.rosbag2 import Reader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise UnavailableError("Reading a bag needs rosbags: pip install rosbags") from None
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise LogError(
            "this folder has no metadata.yaml, so it is no rosbag2 recording. If the recorder was "
            "killed, give the .mcap or .db3 file, or run `ros2 bag reindex`."
        )
    types = get_typestore(Stores.ROS2_HUMBLE)  # JointState is the same in every distribution
    try:
        with Reader(path) as reader:
            states = [x for x in reader.connections if x.msgtype == _JOINT_STATE]
            chosen = _choose(sorted({x.topic for x in states}), topic)
            connections = [x for x in states if x.topic == chosen]
            count = sum(x.msgcount for x in connections)
            if count > MOST_MESSAGES:
                raise LogError(f"{chosen} has {count} messages, and the limit is {MOST_MESSAGES}.")
            for _, received, raw in progress(reader.messages(connections), "Reading", count):
                yield types.deserialize_cdr(raw, _JOINT_STATE), received
    except LagrangeError:
        raise
    except Exception as error:  # SQLite, the decompressors and the decoder each have their own
        raise LogError(f"cannot read it as a rosbag2 recording: {error}") from None


def _choose(topics: Sequence[str], wanted: str | None) -> str:
    if not topics:
        raise LogError(f"the bag has no topic of type {_JOINT_STATE}.")
    if wanted:
        for topic in topics:
            if topic.strip("/") == wanted.strip("/"):
                return topic
        raise LogError(unknown("JointState topic", wanted, topics))
    usual = [topic for topic in topics if topic.rpartition("/")[2] == "joint_states"] or topics
    if len(usual) > 1:
        raise LogError(f"choose a JointState topic with `topic`: {', '.join(topics)}.")
    return usual[0]


def _merged(streams: dict[tuple[str, ...], _Stream]) -> Log:
    if not streams:
        raise LogError("the topic has no message that names a joint.")
    joints = list(dict.fromkeys(name for names in streams for name in names))
    times = [stream.times() for stream in streams.values()]
    every = np.concatenate(times)
    order = np.argsort(every, kind="stable")
    places = np.split(np.argsort(order), np.cumsum([len(x) for x in times])[:-1])
    table: Array = np.full((len(_FIELDS), len(every), len(joints)), np.nan)
    for (names, stream), rows in zip(streams.items(), places, strict=True):
        if len(set(names)) < len(names):
            raise LogError(f"a message names a joint twice: {', '.join(names)}.")
        values = np.frombuffer(stream.values).reshape(len(rows), len(_FIELDS), len(names))
        table[:, rows[:, None], [joints.index(name) for name in names]] = values.swapaxes(0, 1)
    known = {name: x for name, x in zip(_FIELDS, table, strict=True) if not np.isnan(x).all()}
    return Log(tuple(joints), (every[order] - every.min()) / 1e9, **known)
