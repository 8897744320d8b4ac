"""Damiao's motors on a virtual bus, with an arm of builds.py behind them.

They are also the adapter's clock: they answer, and the arm moves, while it sleeps. So no result
depends on the machine's load. The arm is held still until every motor is on.
"""

import struct
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import lagrange_control as lc
from support import builds

can = pytest.importorskip("can")


def robot_of(build=builds.QDD_LIKE):
    return lc.load_robot(builds.urdf_path(build["urdf"]), joints=build["joints"])


def value(code, most, bits):
    return (code + 1e-6) / (2**bits - 1) * 2 * most - most


def code(x, most, bits):
    return round((np.clip(x, -most, most) + most) / (2 * most) * (2**bits - 1))


class Motors:
    def __init__(self, monkeypatch, channel, build=builds.QDD_LIKE, timeout=0, seed=0):
        self.arm, self.now = builds.Arm(**build, seed=seed), 0.0
        self.address = f"damiao://{channel}?interface=virtual"
        self.bus, self.lock = can.Bus(channel, "virtual"), threading.Lock()
        size = len(build["joints"])
        self.registers = [
            {2: 100.0, 9: timeout, 10: 1, 21: 12.5, 22: float(v), 23: float(torque)}
            for v, torque in zip(build["velocity_range"], build["torque_range"], strict=True)
        ]
        self.status, self.heat, self.silent = [0] * size, [40] * size, set()
        self.rows, self.heard, self.turns = np.zeros((5, size)), [], np.zeros(size)
        self.watch = lambda: None  # after each step of the arm
        self._behind = 0.0
        for module in ("control.realtime", "arms.damiao"):
            monkeypatch.setattr(f"lagrange_control.{module}.time", self)

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        with self.lock:
            state = self.arm.measure()
            while (message := self.bus.recv(0)) is not None:
                self.answer(message.arbitration_id, bytes(message.data), state)
            self.now += seconds
            self._behind += seconds * (0 not in self.status)
            if steps := round(self._behind / self.arm.h):
                self._behind -= steps * self.arm.h
                rows = self.rows * np.equal(self.status, 1)
                command = SimpleNamespace(**dict(zip(lc.MotorCommand._fields, rows, strict=True)))
                self.arm.step(command, steps * self.arm.h)
                self.watch()
        time.sleep(0)

    def answer(self, address, d, state):
        k = (d[0] if address == 0x7FF else address) - 1
        if k in self.silent or k >= len(self.status):
            return
        self.heard.append((address, d))
        registers = self.registers[k]
        if address == 0x7FF and d[2] == 0x33:
            x = registers[d[3]]
            self.reply(k, d[:4] + struct.pack("<I" if isinstance(x, int) else "<f", x))
            return
        if d[:7] == b"\xff" * 7:
            is_faulted = self.status[k] > 1 and d[7] != 0xFB
            self.status[k] = self.status[k] if is_faulted else int(d[7] == 0xFC)
        elif address != 0x7FF:
            self.rows[:, k] = (
                value(d[0] * 256 + d[1], 12.5, 16) - 2 * np.pi * self.turns[k],
                value(d[2] * 16 + d[3] // 16, registers[22], 12),
                (d[3] % 16 * 256 + d[4]) * 500 / 4095,
                (d[5] * 16 + d[6] // 16) * 5 / 4095,
                value(d[6] % 16 * 256 + d[7], registers[23], 12),
            )
        q = code(state.position[k] + 2 * np.pi * self.turns[k], 12.5, 16)
        v = code(state.velocity[k], registers[22], 12)
        torque = code(state.effort[k], registers[23], 12)
        middle = [q // 256, q % 256, v // 16, v % 16 * 16 + torque // 256, torque % 256]
        self.reply(k, bytes([self.status[k] * 16 + k + 1, *middle, 35, self.heat[k]]))

    def reply(self, k, data):
        self.bus.send(can.Message(arbitration_id=0x11 + k, data=data, is_extended_id=False))

    def leave_alone(self, seconds):
        for _ in range(round(seconds / 0.02)):
            self.sleep(0.02)
