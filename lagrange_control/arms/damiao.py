"""damiao://INTERFACE: Damiao's CAN motors in MIT mode, and which of them drives which joint."""

import math
import struct
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import can
import numpy as np

from lagrange_control.arms.arm import Arm, Command
from lagrange_control.arrays import Array, as_vector
from lagrange_control.control.arm import scale_of
from lagrange_control.control.command import MotorCommand
from lagrange_control.control.realtime import Pace, interruptible
from lagrange_control.description.robot import Robot
from lagrange_control.errors import InputError, RunError, SettingError, unknown, warn
from lagrange_control.files import PathLike, read_bytes
from lagrange_control.settings.config import section_values
from lagrange_control.settings.schema import Group, PerJoint, setting
from lagrange_control.settings.yaml_values import entries
from lagrange_control.simulation.sensor import Measurement

# The makers' gains, from openarm_ros2's v10_simple_hardware.hpp and i2rt's yam.yml. The wrists
# have less damping here, since a light simulated one rang with theirs.
_READY = {
    "openarm": ([70, 70, 70, 60, 10, 10, 10], [2.75, 2.5, 2, 2, 0.25, 0.25, 0.25]),
    "yam": ([80, 80, 80, 10, 10, 10], [5, 5, 5, 0.25, 0.25, 0.25]),
}
_OPENARM_FINGER = 0.044 / -1.0472  # m/rad

CLEAR, ENABLE, DISABLE = (b"\xff" * 7 + bytes([last]) for last in (0xFB, 0xFC, 0xFD))
_ASK, _READ, _REFRESH = 0x7FF, 0x33, 0xCC  # the id for questions, and two of them
# The cut-off in °C, the timeout, the mode, and the ranges of position, velocity and torque.
_REGISTERS = {2: "<f", 9: "<I", 10: "<I", 21: "<f", 22: "<f", 23: "<f"}
_TIMEOUT_UNIT = 50e-6  # s
_MIT, _ON = 1, 1
_FAULTS = {
    0x0: "is off",
    0x8: "has too high a voltage",
    0x9: "has too low a voltage",
    0xA: "drew too much current",
    0xB: "has overheated its driver",
    0xC: "has overheated its coils",
    0xD: "got no command within its timeout",
    0xE: "was overloaded",
}
_SILENCE = 0.1  # s
_WARM, _HOT = 20, 10  # °C below the cut-off
_ZERO_ERROR = 0.2  # rad of the motor beyond a joint's limit


@dataclass(frozen=True)
class MotorList(Group):
    """The motors on one bus."""

    fd: bool = setting(False)
    """Whether the bus is CAN FD."""
    id: PerJoint = setting(None, low=1, high=15)
    """The motor's CAN id."""
    scale: PerJoint = setting(1.0)
    """The joint's travel for one radian of the motor. It is negative for a flipped motor."""
    offset: PerJoint = setting(0.0)
    """The joint's position at the motor's zero."""
    stiffness: PerJoint = setting(None, low=0, high=500)
    """The motor's kp while it is parked."""
    damping: PerJoint = setting(None, low=0, high=5)
    """The motor's kd while it is parked."""


def motor_list(robot: Robot, motors: PathLike) -> MotorList:
    """The list of this name, or from this file. Without either, the robot's name tells."""
    name = str(motors or robot.name).lower()
    if name in _READY:
        return MotorList().updated(_ready(name, robot))
    if not motors or not Path(motors).suffix:
        raise SettingError(
            f"{unknown('motor list', str(motors or robot.name), _READY)} Give one of those, or a "
            "YAML file, as in damiao://can0?motors=FILE."
        )
    content = read_bytes(motors, most=100_000)
    try:
        section = [(".".join(entry.keys), entry) for entry in entries(content)]
        listed = MotorList().updated(dict(section_values(section, MotorList)))
        for item in (listed.scale, listed.offset, listed.stiffness, listed.damping):
            item.resolve(robot.joint_names)  # so that a misspelt joint is blamed on this file
        ids = listed.id.resolve(robot.joint_names)
        if (ids % 1).any() or len({0, *ids}) <= len(ids):
            raise SettingError(f"Each of {', '.join(robot.joint_names)} needs an `id` of its own.")
    except SettingError as error:
        raise SettingError(f"{motors}: {error}") from None
    return listed


def _ready(arm: str, robot: Robot) -> dict[str, Any]:
    (stiffness, damping), names = _READY[arm], robot.joint_names
    size, prefix = len(stiffness), names[0].removesuffix("joint1")
    wanted = [f"{prefix}joint{k + 1}" for k in range(size)]
    values = {"fd": arm == "openarm", "id": [*range(1, size + 1)]}
    values |= {"stiffness": stiffness, "damping": damping}
    if arm == "openarm" and list(names) == [*wanted, f"{prefix}finger_joint1"]:
        finger = {"id": [*range(1, 9)], "stiffness": [*stiffness, 5], "damping": [*damping, 0.1]}
        slides = robot.coordinates[-1].kind == "prismatic"  # a finger that turns has no gear
        return values | finger | {"scale": [1] * size + [_OPENARM_FINGER if slides else 1]}
    if list(names) != wanted:
        raise SettingError(
            f"The motor list {arm} is for one arm's joint1 to joint{size}, in that order. Choose "
            f"those with `joints`, from: {', '.join(names)}."
        )
    return values


def pack(rows: Array, ranges: Array) -> list[bytes]:
    """A frame for each column of a MotorCommand's rows. Values are cut down to their codes."""
    q, v, torque = ranges
    low = np.array([-q, -v, 0 * q, 0 * q, -torque])
    high = np.array([q, v, 0 * q + 500, 0 * q + 5, torque])
    codes = (np.clip(rows, low, high) - low) / (high - low) * [[65535], *[[4095]] * 4]
    return [
        (q << 48 | v << 36 | kp << 24 | kd << 12 | torque).to_bytes(8, "big")
        for q, v, kp, kd, torque in codes.astype(int).T.tolist()
    ]


def unpack(frames: Sequence[bytes], ranges: Array) -> tuple[Array, Array, Array]:
    """Each reply's status, its rows of position, velocity and torque, and its hottest part's °C."""
    words = [int.from_bytes(frame, "big") for frame in frames]
    fields = [(x >> 60, x >> 40 & 65535, x >> 28 & 4095, x >> 16 & 4095) for x in words]
    table, heat = np.array(fields).T, np.array([max(frame[6:]) for frame in frames])
    return table[0], (2 * table[1:] / [[65535], [4095], [4095]] - 1) * ranges, heat


class Damiao(Arm):
    """The first command enables the motors. Only `release` disables them."""

    rate = 250.0

    def __init__(
        self,
        channel: str,
        robot: Robot,
        motors: PathLike = "",
        interface: str = "socketcan",
        fd: bool | str | None = None,
    ) -> None:
        self.joint_names = names = robot.joint_names
        listed = motor_list(robot, motors)
        if fd is not None:
            listed = listed.updated({"fd": {"true": True, "false": False}.get(str(fd).lower(), fd)})
        self._ids: list[int] = listed.id.resolve(names).astype(int).tolist()
        self._scale, self._offset = scale_of(listed.scale, names), listed.offset.resolve(names)
        self._channel, self._fd, self._robot = channel, listed.fd, robot
        self._pace, self._lock = Pace(), threading.Lock()
        self._last: Array | None = None  # the rows of the last command, until the arm is parked
        self._keeper: threading.Thread | None = None
        self._places: dict[tuple[int, int], int] = {}  # by a reply's id, and the id within it
        self._frames, self._silence = [bytes(8)] * len(names), np.zeros(len(names))
        with self._in_plain_words():
            self._bus = can.Bus(channel, interface, fd=self._fd, bitrate=1_000_000)
        try:
            table = np.array([self._registers(k) for k in range(len(names))]).T
            self._cut_off, timeouts, modes = table[:3]
            self._ranges, self._timeouts = table[3:], timeouts[timeouts > 0] * _TIMEOUT_UNIT
            self._refuse(modes != _MIT, "is not in MIT mode. Set that with the maker's tool.")
            strength = self._ranges[2]
            gains = listed.stiffness.resolve(names, 1.5 * strength)
            self._gains = np.array([gains, listed.damping.resolve(names, strength / 40)])
            self._gains /= self._scale**2
            while not all(map(any, self._frames)):
                self.step(None, 1 / self.rate)
            self._undo_whole_turns()
        except BaseException:
            self._bus.shutdown()
            raise

    def settings_for(self, given: Mapping[str, Any]) -> dict[str, Any]:
        own = {"profile": "ros2_control", "command_interface": "mit", "arm_adds_gravity": False}
        # The controller's own choice is made for a motor that turns its joint directly.
        gains = {
            f"joint.{self.joint_names[k]}.max_motor_{kind}": gain[k]
            for kind, gain in zip(("stiffness", "damping"), self._gains, strict=True)
            for k in np.flatnonzero(abs(self._scale) != 1)
        }
        return gains | super().settings_for(given) | own

    def _registers(self, k: int) -> list[float]:
        """The frames' ranges are the motor's own, since motors of one name differ in them."""
        values: list[float] = []
        for register, layout in _REGISTERS.items():
            question = struct.pack("<HBB", self._ids[k], _READ, register)
            self._send(_ASK, question + bytes(4))
            answers: list[Any] = []
            for _ in range(200):
                self._pace.wait(1e-3, least=1e-3)
                if answers := [x for x in self._received() if x.data[:4] == question]:
                    break
            is_mute = np.arange(len(self._ids)) == (-1 if answers else k)
            self._refuse(is_mute, "does not answer. Check its power, its id, the bit rate and fd.")
            self._places[answers[0].arbitration_id, self._ids[k]] = k
            values += struct.unpack(layout, answers[0].data[4:])
        return values

    def _undo_whole_turns(self) -> None:
        """A motor knows its angle only within a turn when it is switched on."""
        q, turn = self._state.position, math.tau * abs(self._scale)
        for shift in (turn, -turn):
            self._offset += shift * (self._is_impossible(q) & ~self._is_impossible(q + shift))
        self.step(None, 1 / self.rate)

    def _is_impossible(self, q: Array) -> Any:
        inside = np.clip(q, self._robot.values("lower"), self._robot.values("upper"))
        return abs(q - inside) > _ZERO_ERROR * abs(self._scale)

    def _exchange(self, command: Command | None, duration: float) -> Measurement:
        """A motor answers each frame, so the state is as old as the last command."""
        rows = None if command is None else self._rows_of(command)
        with self._lock:
            if rows is not None and self._last is None:
                self._enable(rows)
            sent = time.monotonic()
            if rows is None:
                for motor in self._ids:
                    self._send(_ASK, struct.pack("<HB5x", motor, _REFRESH))
            else:
                self._last = rows
                self._command(rows)
            self._pace.wait(duration, least=duration / 2)
            self._silence += duration
            self._take_replies()
        self._refuse(self._silence > _SILENCE, "has fallen silent. Check its cable and its power.")
        self._status, (q, v, torque), heat = unpack(self._frames, self._ranges)
        if rows is not None:
            self._check_health(heat)
        effort = np.where(self._status == _ON, torque / self._scale, np.nan)
        return Measurement(sent, self._offset + self._scale * q, self._scale * v, effort)

    def _rows_of(self, command: Command) -> Array:
        size = len(self._ids)
        fields = command if isinstance(command, MotorCommand) else [*np.zeros((4, size)), command]
        return np.array([as_vector(field, size, "The command") for field in fields])

    def _enable(self, rows: Array) -> None:
        """The command goes first, or a motor would wake to the last one that it ever got."""
        cure = "reads a position beyond its joint's limits. Check its zero and its direction."
        self._refuse(self._is_impossible(self._state.position), cure)
        self._keeper, self._last = None, rows
        for k, frame in enumerate(self._frames_of(rows)):
            if self._status[k] != _ON:
                for data in [CLEAR] * (self._status[k] > _ON).item() + [frame, ENABLE]:
                    self._send(self._ids[k], data)
                self._pace.wait(1e-3, least=1e-3)
        self._pace.wait(0.01, least=0.01)

    def _check_health(self, heat: Array) -> None:
        for status in set(self._status.tolist()) - {_ON}:
            words = _FAULTS.get(status, f"reports the fault {status:#x}")
            self._refuse(self._status == status, f"{words}, and holds nothing. Support the arm.")
        cure = "is about to overheat and let go. Support the arm, and release it or cut the power."
        self._refuse(heat >= self._cut_off - _HOT, cure)
        for k in np.flatnonzero(heat >= self._cut_off - _WARM):
            warn(f"{self.joint_names[k]} is within {_WARM} °C of overheating. Rest it soon.")

    def _refuse(self, motors: Any, words: str) -> None:
        if motors.any():
            k = int(motors.argmax())
            raise RunError(f"Motor {self._ids[k]} ({self.joint_names[k]}) {words}")

    def park(self, command: Command | None = None) -> None:
        """Have each motor hold its place with its own spring, and the torque of the command."""
        if self._last is None:
            return
        q, last = self._state.position, MotorCommand(*self._last)
        effort = last.torque(q, None) if command is None else self._rows_of(command)[4]
        hold = np.array([q, 0 * q, *self._gains, effort])
        self._last = None
        if self._timeouts.size:
            self._keeper = threading.Thread(target=self._keep, args=(hold,), daemon=True)
            self._keeper.start()
        with self._lock:
            for _ in range(3):  # in case one is lost
                self._command(hold)
                self._pace.wait(1 / self.rate, least=1 / self.rate)

    def _keep(self, hold: Array) -> None:
        """Motors that have a timeout hold only while they are told to."""
        while not threading.Event().wait(self._timeouts.min() / 8):
            with self._lock, suppress(RunError):  # the bus may recover in time
                if self._keeper is not threading.current_thread():
                    return
                self._command(hold)
                self._take_replies()

    def release(self) -> None:
        """Switch the motors off. The arm falls, unless it rests on something."""
        if self.is_running:
            raise InputError("Release the arm after `run` has ended.")
        with self._lock:
            self._keeper = self._last = None
            for motor in self._ids:
                self._send(motor, DISABLE)
        self.step(None, 1 / self.rate)

    def close(self) -> None:
        """Leave the motors holding. If they have a timeout, that lasts until Ctrl-C."""
        try:
            self.park()
            if (keeper := self._keeper) is not None and keeper.is_alive():
                with suppress(KeyboardInterrupt), interruptible():
                    error = sys.exc_info()[1]  # which would be shown only after the wait
                    words = (
                        f"{error or ''} The motors on {self._channel} let go when this program "
                        "ends, so it holds the arm. Support the arm, and press Ctrl-C."
                    )
                    print(words.strip(), file=sys.stderr)
                    keeper.join()
        finally:
            with self._lock:
                self._keeper = None
                self._bus.shutdown()

    def _frames_of(self, rows: Array) -> list[bytes]:
        q, v, stiffness, damping, effort = rows
        scale = self._scale
        at_motors = (q - self._offset) / scale, v / scale, stiffness * scale**2, damping * scale**2
        return pack(np.array([*at_motors, effort * scale]), self._ranges)

    def _command(self, rows: Array) -> None:
        for motor, frame in zip(self._ids, self._frames_of(rows), strict=True):
            self._send(motor, frame)

    def _take_replies(self) -> None:
        for message in self._received():
            if (k := self._places.get((message.arbitration_id, message.data[0] & 15))) is not None:
                self._frames[k], self._silence[k] = bytes(message.data), 0.0
            elif message.arbitration_id in self._ids:
                raise RunError(f"Another program commands the motors on {self._channel}.")

    def _send(self, address: int, data: bytes) -> None:
        kind = {"is_extended_id": False, "is_fd": self._fd, "bitrate_switch": self._fd}
        with self._in_plain_words():
            self._bus.send(can.Message(arbitration_id=address, data=data, **kind))

    def _received(self) -> list[Any]:
        with self._in_plain_words():
            messages = iter(lambda: self._bus.recv(0), None)
            return [x for x in messages if len(x.data) == 8 and not x.is_error_frame]

    @contextmanager
    def _in_plain_words(self) -> Iterator[None]:
        try:
            yield
        except (can.CanError, OSError) as error:
            raise RunError(
                f"The CAN bus {self._channel} failed: {error}. Check that it is up, and that the "
                "motors have power."
            ) from None
