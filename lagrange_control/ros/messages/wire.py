"""Serialised messages to arrays and back, without building message objects in the loop.

rclpy stays the authority on the format. It reads or writes the first message of each shape, and
later ones of that shape are copied at the same offsets.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pinocchio as pin
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from lagrange_control.arrays import Array
from lagrange_control.control.command import MotorCommand
from lagrange_control.errors import SettingError
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.settings.catalog import AllSettings

NANOSECONDS = 1_000_000_000
_LITTLE_ENDIAN_CDR = b"\x00\x01"
_STAMP = struct.Struct("<4xiI")
_FIELDS = ("position", "velocity", "effort")
_ROWS = ("position", "velocity", "kp", "kd", "effort")  # the fields of a MotorCommand
_MOST_SHAPES = 16

Command = Array | MotorCommand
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
    """Commands as a bare array in joint order for each interface, or as one JointState.

    The joints `left_out` have no motor: nothing is written for them, and nothing need be read.
    """

    def __init__(
        self, settings: AllSettings, joint_names: Sequence[str], left_out: Sequence[str] = ()
    ) -> None:
        self._names, interfaces = list(joint_names), list(settings.command_topics)
        sent = self._sent = [name for name in joint_names if name not in left_out]
        self._kept = np.isin(joint_names, sent) if left_out else slice(None)
        self.topics = list(dict.fromkeys(settings.command_topics.values()))
        self._is_torque, self._rows = interfaces == ["effort"], [_ROWS.index(x) for x in interfaces]
        gains = settings.motor_stiffness, settings.motor_damping
        self._unsent = np.zeros((5, len(joint_names)))
        self._unsent[2:4] = [setting.resolve(joint_names) for setting in gains]
        self._fields = interfaces if settings.command_type == "JointState" else []
        if "kp" in self._fields:
            raise SettingError("A JointState has no gains. Set motor_stiffness and motor_damping.")
        self.type = JointState if self._fields else Float64MultiArray
        message = JointState(name=sent) if self._fields else Float64MultiArray()
        self._fill = Stencil(message, len(sent), self._fields or ["data"]).fill

    def write(self, stamp: int, command: Command) -> list[bytes]:
        """A message for each of `topics`."""
        rows = [command] if self._is_torque else [command[row] for row in self._rows]
        if self._fields:
            return [self._fill(stamp, *(row[self._kept] for row in rows))]
        return [self._fill(stamp, row[self._kept]) for row in rows]

    def read(self, parts: Sequence[bytes]) -> Command | None:
        """The inverse, or None unless each field has a finite value for each motor."""
        messages = [deserialize_message(raw, self.type) for raw in parts]
        rows = [getattr(messages[0], x) for x in self._fields] or [x.data for x in messages]
        table = self._unsent.copy()
        for row, values in zip(self._rows, rows, strict=True):
            names = self._names if len(values) == len(self._names) else self._sent
            names = messages[0].name if self._fields else names
            if len(values) != len(names):
                return None
            given = dict(zip(names, values, strict=True))
            table[row] = [given.get(x, np.nan if x in self._sent else 0.0) for x in self._names]
        if not np.isfinite(table).all():
            return None
        return table[4] if self._is_torque else MotorCommand(*table)


class CommandInbox:
    """The newest command on the command topics, whoever sent it."""

    def __init__(self, node: Any, command_format: CommandFormat, qos: Any) -> None:
        self._format = command_format
        self.inboxes = [Inbox(node, command_format.type, x, qos) for x in command_format.topics]
        self._parts: dict[Inbox, bytes] = {}
        self.awaited = list(self.inboxes)  # those with nothing new since the last `read`

    def take(self) -> bool:
        """Take a message from each topic, and say whether there was any."""
        new = {inbox: taken[0] for inbox in self.inboxes if (taken := inbox.take())}
        self._parts |= new
        self.awaited = [inbox for inbox in self.awaited if inbox not in new]
        return bool(new)

    def wait(self, timeout: float) -> bool:
        """Whether every topic has brought something new, after a wait for each."""
        self.take()
        for inbox in self.inboxes:
            if inbox in self.awaited:
                inbox.wait(timeout)
                self.take()
        return not self.awaited

    def read(self) -> Command | None:
        """None if it is incomplete or malformed."""
        self.awaited = list(self.inboxes)
        parts = [self._parts[inbox] for inbox in self.inboxes if inbox in self._parts]
        return self._format.read(parts) if len(parts) == len(self.inboxes) else None
