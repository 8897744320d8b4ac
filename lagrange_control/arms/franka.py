"""franka://HOST: an FR3 or a Panda, through Franka's own client."""

import ctypes
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pinocchio as pin
import pylibfranka

from lagrange_control.arms.arm import Arm, Command
from lagrange_control.arrays import Array, as_vector
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError, warn
from lagrange_control.settings.profiles import OWN_SENSORS
from lagrange_control.simulation.sensor import Measurement

_LARGEST_STEP = 0.99  # N·m in a cycle: 1 is a reflex stop
_IDLE = 7e-4  # s after a state in which the next cannot come
_FLANGE = 0.107  # m along the last joint's axis
_SAME_MASS = 0.05  # kg
_COLLISION = (
    "It felt a collision, or carries a load that it was not told of. "
    "`arm.client.set_collision_behavior` sets the thresholds."
)
_WORDS = {  # by a part of libfranka's name for the error, or of its message
    "joint_reflex": _COLLISION,
    "cartesian_reflex": _COLLISION,
    "communication_constraints": "Too many commands came late. Use a real-time kernel and a "
    "direct cable, and move heavy work to another process.",
    "torque_discontinuity": "The torque changed too quickly.",
    "position_limits_violation": "It reached a position limit. Guide it back by hand.",
    "velocity_violation": "It was too fast. Near a joint's limit, it allows less speed.",
    "self_collision": "It was about to hit itself.",
    "power_limit": "The motion needed too much power.",
    "tau_J_range": "A torque sensor was overloaded.",
    "instability_detected": "It oscillated. Lower natural_frequency, or run `lagrange tune`.",
    "User Stop": "Its stop button was pressed.",
    "current mode": "Unlock the joints in Desk, and release the stop and guiding buttons.",
}


class Franka(Arm):
    """`client` is the `pylibfranka.Robot`, for its load and its collision thresholds."""

    def __init__(self, host: str, robot: Robot) -> None:
        self.joint_names = robot.joint_names
        if [name[-6:] for name in self.joint_names] != [f"joint{k}" for k in range(1, 8)]:
            raise InputError(
                "A Franka has joint1 to joint7, in that order, and its hand is not driven. Choose "
                f"those with `joints`, from: {', '.join(self.joint_names)}."
            )
        self._host, self._robot, self._link = host, robot, robot.coordinates[-1].child
        self._control: Any = None
        self.wrench_source = self._link, OWN_SENSORS["franka"].topic
        # libfranka gives its caller real-time priority where it may. Only the loop is to have it.
        self._ordinary = _priority()
        try:
            with self._in_plain_words():
                self.client: Any = pylibfranka.Robot(host, pylibfranka.RealtimeConfig.kIgnore)
            self._urgent = _priority()
        finally:
            os.sched_setscheduler(0, *self._ordinary)
        self.measure()

    def settings_for(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arm carries the hand and load that it was told of. Ours is what the URDF lacks."""
        if not self.is_running:
            self.step(None, 1 / self.rate)
        robot, raw, model = self._robot, self._raw, Model(self._robot)
        q, beyond = self._state.position, [self._link]
        for parent in beyond:
            beyond += [joint.child for joint in robot.joints if joint.parent == parent]
        center = np.add([*raw.F_x_Ctotal, 1.0], [0, 0, _FLANGE, 0])
        moment = raw.m_total * model.pose(q, self._link) @ center  # and last, the mass
        for name in beyond[1:]:
            mass, *first = robot.link(name).inertial.parameters()[:4]
            moment -= model.pose(q, name) @ [*first, mass]
        moment = np.linalg.inv(model.pose(q, given.get("tool_link") or robot.tip)) @ moment
        if moment[3] < -_SAME_MASS:
            warn(
                f"The description has {-moment[3]:.2f} kg more on the flange than the arm was told "
                "of. If that is mounted, the arm sags: set the end effector in Desk."
            )
        load = {"payload_mass": 0.0, "payload_center": np.zeros(3)}
        if moment[3] > _SAME_MASS:
            load = {"payload_mass": moment[3], "payload_center": moment[:3] / moment[3]}
        own = {"profile": "franka", "rate": self.rate, "command_interface": "effort"}
        own |= {"arm_adds_gravity": True, "arm_robot": ""} | {f"arm_{k}": load[k] for k in load}
        return {**given, **({} if given.get("payload_mass") else load), **own}

    def measure_wrench(self) -> Array:
        """The wrench that the arm exerts, by its own estimate, in the frame of its last link."""
        wrench: Array = self._to_link.dot(self._raw.K_F_ext_hat_K)
        return wrench

    def _exchange(self, command: Command | None, duration: float) -> Measurement:
        torque = None if command is None else as_vector(command, 7, "The command").tolist()
        with self._in_plain_words():
            if torque is not None and self._control is None:
                self._start()
            elif self._control is None:
                self._listen()
            for _ in range(max(round(duration * self.rate), 1)):
                if torque is not None:
                    limited = [
                        min(max(wanted, last - _LARGEST_STEP), last + _LARGEST_STEP)
                        for wanted, last in zip(torque, self._raw.tau_J_d, strict=True)
                    ]
                    self._control.writeOnce(pylibfranka.Torques(limited))
                # pylibfranka waits with the interpreter locked, so let other threads run first.
                time.sleep(max(self._stepped + _IDLE - time.monotonic(), 0.0))
                is_idle = self._control is None
                self._raw: Any = self.client.read_once() if is_idle else self._control.readOnce()[0]
        raw = self._raw
        return Measurement(raw.time.to_sec(), *np.array([raw.q, raw.dq, raw.tau_J]))

    def _listen(self) -> None:
        """Read a state for its frames alone. It may be old, since a full socket drops new ones."""
        raw = self.client.read_once()
        frame = (np.reshape(raw.EE_T_K, (4, 4)) @ np.reshape(raw.F_T_EE, (4, 4))).T
        frame[2, 3] += _FLANGE
        self._to_link = pin.SE3(frame).dualAction

    def _start(self) -> None:
        if self._raw.robot_mode == pylibfranka.RobotMode.Reflex:
            self.client.automatic_error_recovery()
        self._control = self.client.start_torque_control()
        os.sched_setscheduler(0, *self._urgent)

    def park(self, command: Command | None = None) -> None:
        """Hand the arm back to its own controller, which holds it."""
        control, self._control = self._control, None
        if control is not None:
            os.sched_setscheduler(0, *self._ordinary)
            last = pylibfranka.Torques(self._raw.tau_J_d)
            last.motion_finished = True
            try:
                control.writeOnce(last)
            except (RuntimeError, pylibfranka.FrankaException):
                # The arm stops itself. The object is kept for ever, since its destructor would try
                # again, and abort the program when that fails.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(control))

    def close(self) -> None:
        self.park()
        self.client = None  # an arm takes only one connection

    @contextmanager
    def _in_plain_words(self) -> Iterator[None]:
        if getattr(self, "client", True) is None:
            raise InputError("The connection is closed.")
        try:
            yield
        except pylibfranka.NetworkException as error:
            raise RunError(
                f"The Franka at {self._host} does not answer, and without commands it stops "
                f"itself. Check the cable, and that FCI is active in Desk. ({error})"
            ) from None
        except (RuntimeError, pylibfranka.FrankaException) as error:
            said = " ".join(str(error).split())
            words = dict.fromkeys(text for part, text in _WORDS.items() if part in said)
            raise RunError(" ".join(["The Franka has stopped.", *words, f"({said})"])) from None


def _priority() -> tuple[int, os.sched_param]:
    return os.sched_getscheduler(0), os.sched_getparam(0)
