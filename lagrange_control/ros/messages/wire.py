"""Serialised messages to arrays and back, without building message objects in the loop.

rclpy stays the authority on the format. It reads or writes the first message of each shape, and
later ones of that shape are copied at the same offsets.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pinocchio as pin
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from lagrange_control.arrays import Array

NANOSECONDS = 1_000_000_000
_LITTLE_ENDIAN_CDR = b"\x00\x01"
_STAMP = struct.Struct("<4xiI")
_FIELDS = ("position", "velocity", "effort")
_MOST_SHAPES = 16

State = tuple[int, tuple[str, ...], Array | None]


def nanoseconds(time: Any) -> int:
    """A Time or Duration message as one integer."""
    return int(time.sec) * NANOSECONDS + int(time.nanosec)


def set_time(time: Any, stamp: int) -> None:
    """The inverse of `nanoseconds`."""
    time.sec, time.nanosec = divmod(stamp, NANOSECONDS)


def set_pose(message: Any, pose: Array) -> None:
    """Fill a geometry_msgs/Pose from a 4 × 4 pose."""
    p, o = message.position, message.orientation
    p.x, p.y, p.z, o.x, o.y, o.z, o.w = pin.SE3ToXYZQUAT(pin.SE3(pose)).tolist()


class _Shape:
    """Where the numbers lie in JointStates with the same frame, names and lengths."""

    def __init__(self, message: Any, raw: bytes) -> None:
        self.names = tuple(message.name)
        layout = ["<2s10x"]  # the encoding, then options and stamp

        def add(code: str, alignment: int) -> int:
            offset = struct.calcsize("".join(layout))
            padding = -(offset - 4) % alignment
            layout.append(f"{padding}x{code}")
            return offset + padding

        texts = [text.encode() + b"\0" for text in (message.header.frame_id, *self.names)]
        expected: list[Any] = [_LITTLE_ENDIAN_CDR]
        for index, text in enumerate(texts):
            add(f"I{len(text)}s", 4)
            expected += [len(text), text]
            if index == 0:
                add("I", 4)
                expected.append(len(self.names))
        self.rows: list[tuple[int, int]] = []
        for row, field in enumerate(_FIELDS):
            count = len(getattr(message, field))
            add("I", 4)
            expected.append(count)
            offset = add(f"{8 * count}x", 8) if count else 0
            if count == len(self.names):
                self.rows.append((row, offset))
        self._frame, self._expected = struct.Struct("".join(layout)), tuple(expected)
        # One read of everything from the first position on, and one gather, give the table.
        size, first = len(self.names), self.rows[0][1]
        self._first, self._count = first, (self.rows[-1][1] - first) // 8 + size
        self._index = np.zeros((3, size), dtype=np.intp)
        for row, offset in self.rows:
            self._index[row] = (offset - first) // 8 + np.arange(size)
        self._absent = [row for row in range(3) if row not in dict(self.rows)]
        self.is_valid = len(raw) >= self._frame.size and self.fits(raw)

    def fits(self, raw: bytes) -> bool:
        return self._frame.unpack_from(raw) == self._expected

    def table(self, raw: bytes) -> Array:
        table: Array = np.frombuffer(raw, "<f8", self._count, self._first).take(self._index)
        for row in self._absent:
            table[row] = np.nan
        return table


class StateReader:
    """Reads JointStates as (stamp in ns, names, rows of position, velocity and effort).

    What a message lacks is NaN. The table is None if the positions or velocities have another
    length than the names, since nobody can tell then which number is whose.
    """

    def __init__(self) -> None:
        self._shapes: dict[int, list[_Shape]] = {}

    def read(self, raw: bytes) -> State:
        for shape in self._shapes.get(len(raw), ()):
            if shape.fits(raw):
                seconds, rest = _STAMP.unpack_from(raw)
                return seconds * NANOSECONDS + rest, shape.names, shape.table(raw)
        try:
            message = deserialize_message(raw, JointState)
        except (RuntimeError, ValueError):  # such as a name that is not UTF-8
            return 0, (), None
        stamp, names = nanoseconds(message.header.stamp), tuple(message.name)
        size = len(names)
        if not size or len(message.position) != size or len(message.velocity) not in (0, size):
            return stamp, names, None
        if (shape := _Shape(message, raw)).is_valid:
            if len(self._shapes) > _MOST_SHAPES:
                self._shapes.clear()
            self._shapes[len(raw)] = [shape, *self._shapes.get(len(raw), ())][:4]
        rows = (getattr(message, field) for field in _FIELDS)
        return stamp, names, np.array([x if len(x) == size else [np.nan] * size for x in rows])


class Stencil:
    """Writes one message again and again, with other numbers in its float arrays."""

    def __init__(self, message: Any, size: int, fields: Sequence[str]) -> None:
        markers = np.random.default_rng(0).random((len(fields), size))
        for field, marker in zip(fields, markers, strict=True):
            setattr(message, field, marker.tolist())
        self._bytes = bytearray(serialize_message(message))
        self._has_stamp = hasattr(message, "header")
        # The first match: rclpy pads the end with stale memory, which may hold an older copy.
        self._arrays = [
            np.frombuffer(self._bytes, np.float64, size, self._bytes.index(marker.tobytes()))
            for marker in markers
        ]

    def fill(self, stamp: int, *arrays: Array) -> bytes:
        if self._has_stamp:
            struct.pack_into("=iI", self._bytes, 4, *divmod(stamp, NANOSECONDS))
        for place, array in zip(self._arrays, arrays, strict=True):
            place[:] = array
        return bytes(self._bytes)


class CommandFormat:
    """Commands as a bare array in joint order, or as the efforts of a JointState.

    The joints `left_out` have no motor: nothing is written for them, and nothing need be read.
    """

    def __init__(
        self, command_type: str, joint_names: Sequence[str], left_out: Sequence[str] = ()
    ) -> None:
        self._names = list(joint_names)
        sent = self._sent = [name for name in joint_names if name not in left_out]
        self._is_named = command_type == "JointState"
        self.type = JointState if self._is_named else Float64MultiArray
        message = JointState(name=sent) if self._is_named else Float64MultiArray()
        stencil = Stencil(message, len(sent), ["effort" if self._is_named else "data"])
        self.write: Callable[[int, Array], bytes] = stencil.fill
        if left_out:
            kept = np.isin(joint_names, sent)
            self.write = lambda stamp, command: stencil.fill(stamp, command[kept])

    def read(self, raw: bytes) -> Array | None:
        """The command in joint order, or None unless it has a finite value for each motor."""
        message = deserialize_message(raw, self.type)
        values = message.effort if self._is_named else message.data
        if self._is_named or len(values) != len(self._names):
            names = message.name if self._is_named else self._sent
            if len(values) != len(names):
                return None
            by_name = dict(zip(names, values, strict=True))
            values = [by_name.get(x, np.nan if x in self._sent else 0.0) for x in self._names]
        command = np.array(values, dtype=np.float64)
        return command if np.isfinite(command).all() else None
