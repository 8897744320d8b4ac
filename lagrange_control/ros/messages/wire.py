"""Serialised messages to arrays and back. Message objects would cost more than the control."""

import math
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
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, SettingError, unknown
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.settings.catalog import AllSettings

NANOSECONDS = 1_000_000_000
_UNPACKERS = {x: [struct.Struct(x + code).unpack_from for code in ("I", "iI")] for x in "<>"}
_ROWS = ("position", "velocity", "kp", "kd", "effort")  # the fields of a MotorCommand

_layouts: dict[int, tuple[bytes, tuple[str, ...], int, int]] = {}  # of states, by their size

Command = Array | MotorCommand
_IDENTITY = np.eye(4)


def nanoseconds(time: Any) -> int:
    """A Time or Duration message as one integer."""
    return int(time.sec) * NANOSECONDS + int(time.nanosec)


def set_time(time: Any, stamp: int) -> None:
    """The inverse of `nanoseconds`."""
    time.sec, time.nanosec = divmod(stamp, NANOSECONDS)


def set_wrench(message: Any, wrench: Array) -> None:
    """Fill a geometry_msgs/Wrench."""
    f, t = message.force, message.torque
    f.x, f.y, f.z, t.x, t.y, t.z = wrench.ravel().tolist()


def set_pose(message: Any, pose: Array) -> None:
    """Fill a geometry_msgs/Pose from a 4 × 4 pose."""
    p, o = message.position, message.orientation
    p.x, p.y, p.z, o.x, o.y, o.z, o.w = pin.SE3ToXYZQUAT(pin.SE3(pose)).tolist()


class Cursor:
    """Reads a serialised message that starts with a header, field by field.

    The encoding is CDR, which aligns each number to its size, counting from the fifth byte.
    """

    def __init__(self, raw: bytes) -> None:
        self.order = "<" if raw[1] & 1 else ">"
        self._raw, self.at = raw, 4
        self._count, self._time = _UNPACKERS[self.order]
        self.stamp, self.frame = self.time(), self.array(1)[:-1].decode(errors="replace")

    def count(self) -> int:
        """The length of the sequence that follows."""
        self.at += -self.at % 4 + 4
        return int(self._count(self._raw, self.at - 4)[0])

    def time(self) -> int:
        """A Time or Duration, in ns."""
        seconds, rest = self._time(self._raw, self.at)
        self.at += 8
        return int(seconds * NANOSECONDS + rest)

    def array(self, item_size: int, count: int | None = None) -> bytes:
        """The bytes of a sequence, or of `count` plain fields."""
        if size := item_size * (self.count() if count is None else count):
            self.at += (4 - self.at) % item_size + size
        return self._raw[self.at - size : self.at]

    def names(self) -> tuple[str, ...]:
        """A sequence of strings."""
        count, names = self.count(), []
        raw, at, length_at = self._raw, self.at, self._count
        for _ in range(count):
            start = at + -at % 4 + 4
            at = start + length_at(raw, start - 4)[0]
            names.append(raw[start : at - 1].decode(errors="replace"))
        self.at = at
        return tuple(names)


def read_state(raw: bytes) -> tuple[int, tuple[str, ...], Array | None]:
    """A JointState's stamp, its names, and rows of position, velocity and effort.

    What it lacks is NaN. The table is None if the positions or velocities have another length
    than the names, since nobody can tell then which number is whose.
    """
    if known := _layouts.get(len(raw)):  # the usual case: a whole state, laid out as the last
        head, names, first, stride = known
        has_all = _UNPACKERS["<"][0](raw, first + stride - 8)[0] == len(names)  # velocities
        if has_all and raw.startswith(head, 12):
            seconds, rest = _UNPACKERS["<"][1](raw, 4)
            table = np.ndarray((3, len(names)), "<f8", raw, first, (stride, 8))
            return seconds * NANOSECONDS + rest, names, table
    cursor = Cursor(raw)
    names, rows = cursor.names(), (cursor.array(8), cursor.array(8), cursor.array(8))
    size, kind = 8 * len(names), cursor.order + "f8"
    if not size or len(rows[0]) != size or len(rows[1]) not in (0, size):
        return cursor.stamp, names, None
    if cursor.order == "<" and len(rows[1]) == len(rows[2]) == size and len(_layouts) < 16:
        first = cursor.at - 3 * size - 16  # two lengths of 4 bytes, each padded to 8
        _layouts[len(raw)] = raw[12:first], names, first, size + 8
    whole = [x if len(x) == size else np.full(len(names), np.nan, kind).tobytes() for x in rows]
    return cursor.stamp, names, np.frombuffer(b"".join(whole), kind).reshape(3, -1).astype(float)


def read_stamped(raw: bytes, count: int) -> tuple[str, Array]:
    """The frame and the numbers of a PoseStamped, a TwistStamped or a WrenchStamped."""
    cursor = Cursor(raw)
    return cursor.frame, np.frombuffer(cursor.array(8, count), cursor.order + "f8").astype(float)


class Stencil:
    """Writes a message that rclpy has serialised once, with other numbers in its float arrays."""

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
        rows: list[Any] = [command] if self._is_torque else [command[row] for row in self._rows]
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
        self._awaited = list(self.inboxes)  # those with nothing new since the last `read`

    def take(self) -> bool:
        """Take a message from each topic, and say whether there was any."""
        new = {inbox: taken[0] for inbox in self.inboxes if (taken := inbox.take())}
        self._parts |= new
        self._awaited = [inbox for inbox in self._awaited if inbox not in new]
        return bool(new)

    def wait(self, timeout: float) -> bool:
        """Whether every topic has brought something new, after a wait for each."""
        self.take()
        for inbox in self.inboxes:
            if timeout and inbox in self._awaited:
                inbox.wait(timeout)
                self.take()
        return not self._awaited

    def read(self) -> Command | None:
        """None if it is incomplete or malformed."""
        self._awaited = list(self.inboxes)
        parts = [self._parts[inbox] for inbox in self.inboxes if inbox in self._parts]
        return self._format.read(parts) if len(parts) == len(self.inboxes) else None


class Frames:
    """The links that do not move, in which targets may be given."""

    def __init__(self, model: Model) -> None:
        self._fixed = {name: at for name, (body, at) in model.mechanism.frames.items() if body < 0}

    def pose(self, frame: str, numbers: Array) -> Array:
        """A position and a quaternion x, y, z, w as a pose in the root link's frame."""
        origin, quaternion = self._origin(frame), numbers[3:]
        if not abs((length := math.sqrt(quaternion.dot(quaternion))) - 1) < 0.02:
            raise InputError(f"Its orientation {quaternion.tolist()} is no unit quaternion.")
        pose = _IDENTITY.copy()
        pose[:3, :3], pose[:3, 3] = pin.Quaternion(quaternion / length).matrix(), numbers[:3]
        return np.asarray(origin.dot(pose))

    def twist(self, frame: str, numbers: Array, tool: str) -> tuple[Array, bool]:
        """A twist in the root link's axes or else, with True, in the tool's."""
        if frame.lstrip("/") == tool:
            return numbers, True
        rotation = self._origin(frame, f"{tool}, or in ")[:3, :3]
        return numbers.reshape(2, 3).dot(rotation.T).ravel(), False

    def _origin(self, frame: str, other: str = "") -> Array:
        if (origin := self._fixed.get(frame := frame.lstrip("/"))) is None:
            raise InputError(
                f"Its frame is {frame!r}. Give it in {other}a link that does not move: "
                f"{', '.join(self._fixed)}."
            )
        return origin


class JointTargetReader:
    """Reads JointStates by name. Other joints, such as a leader's gripper, are ignored."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._known: tuple[tuple[str, ...], list[int], list[int]] | None = None

    def read(self, raw: bytes, others: Array | None) -> tuple[Array, Array | None]:
        """Positions and any velocities. Joints that are left out get `others`, if that is given."""
        _, given, table = read_state(raw)
        if table is None:
            raise InputError("It needs names, a position for each, and as many velocities or none.")
        if self._known is None or self._known[0] != given:
            if len(set(given)) < len(given):
                raise InputError("It names a joint twice.")
            ours = [index for index, name in enumerate(self._names) if name in given]
            if len(ours) < min(len(self._names), len(given)):  # likely a misspelt name
                other = next(name for name in given if name not in self._names)
                raise InputError(unknown("joint", other, self._names))
            self._known = given, ours, [given.index(self._names[index]) for index in ours]
        _, ours, theirs = self._known
        target = np.zeros((2, len(self._names)))
        if len(ours) < len(self._names):
            if others is None:
                missing = ", ".join(name for name in self._names if name not in given)
                raise InputError(f"It lacks {missing}. Add them, or set allow_partial_joints_goal.")
            target[0] = others
        target[:, ours] = table[:2, theirs]
        return target[0], None if np.count_nonzero(np.isnan(target[1])) else target[1]
