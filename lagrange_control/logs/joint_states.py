"""JointState messages, from a bag or from text, to a Log."""

from array import array
from collections.abc import Hashable, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LogError, unknown, warn
from lagrange_control.logs.log import Log

MOST_MESSAGES = 10_000_000  # nearly three hours at 1 kHz
FIELDS = ("position", "velocity", "effort")
_OVERTAKEN = 100_000_000  # ns. A message may arrive this late. Any later, and a clock was reset.
_SAME_PLACE = 1e-3  # rad or m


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
