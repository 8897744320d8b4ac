"""The wrench on the tool, from a force–torque sensor or else from the momentum observer."""

import math
from collections.abc import Sequence

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, LagrangeError
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.settings.profiles import OWN_SENSORS, OwnSensor

_TARE_TIME = 0.1  # s
STALE = 0.05  # s: the age at which a reading is dropped


class WrenchMount:
    """A sensor at the origin of `link`, which carries that link and all beyond it.

    It reads the wrench that the world and gravity put on those, in the link's axes. An arm's own
    sensor has already taken off the links that it knows, as they are in `known`, and its `payload`:
    a mass, and a centre in the tool's frame.
    """

    def __init__(
        self,
        model: Model,
        link: str,
        tool: str,
        known: Robot | None = None,
        payload: tuple[float, Sequence[float]] = (0.0, (0.0, 0.0, 0.0)),
    ) -> None:
        robot, self.model, self.link = model.robot, model, model.robot.link(link).name
        frames = model.mechanism.frames
        if frames[self.link][0] != frames[tool][0]:
            raise InputError(f"A force sensor must be fixed to {tool}, and {link} is not.")
        carried = [self.link]
        for parent in carried:
            carried += [joint.child for joint in robot.joints if joint.parent == parent]
        rest = robot.values("nearest_zero")
        to_sensor = np.linalg.inv(model.pose(rest, self.link))
        tool_pose = to_sensor @ model.pose(rest, tool)
        moment = -payload[0] * tool_pose @ [*payload[1], 1.0]  # the first moment, and the mass
        for sign, links in ((1, robot.links), (-1, known.links if known else ())):
            for part in (x for x in links if x.name in carried):
                mass, *first = sign * part.inertial.parameters()[:4]
                moment += to_sensor @ model.pose(rest, part.name) @ [*first, mass]
        self._weighing = np.vstack([moment[3] * np.eye(3), pin.skew(moment[:3])])
        self._gravity = np.array(robot.gravity)
        self._from_tool = np.kron(np.eye(2), tool_pose[:3, :3])
        self._from_tool[3:, :3] = pin.skew(tool_pose[:3, 3]) @ tool_pose[:3, :3]
        self._to_tool, self._turn = np.linalg.inv(self._from_tool), tool_pose[:3, :3]

    def weight(self, rotation: Array) -> Array:
        """What it reads of gravity, while the tool has this orientation."""
        return np.asarray(self._weighing.dot(self._turn.dot(self._gravity.dot(rotation))))

    def reading(self, rotation: Array, wrench: Array) -> Array:
        """What it reads of a wrench at the tool's origin, given in the root link's axes."""
        return np.asarray(self._from_tool.dot(wrench.reshape(2, 3).dot(rotation).ravel()))

    def wrench(self, rotation: Array, reading: Array) -> Array:
        """The inverse of `reading`."""
        return np.asarray(self._to_tool.dot(reading).reshape(2, 3).dot(rotation.T).ravel())


class ForceSensor:
    """Wrench = reading − bias − the model's weight of all that the sensor carries.

    The bias is the mean of the first readings that come while the arm presses on nothing.
    """

    def __init__(self) -> None:
        self._mount: WrenchMount | None = None
        self._tool, self._received_at, self._wrench = "", -math.inf, np.zeros(6)
        self._source: tuple[Config, str, str] | None = None
        self._refusal, self._sign = "", 1.0
        self.tare()

    def tare(self) -> None:
        """Take the next readings for the bias."""
        self._bias, self._count, self._is_tared = np.zeros(6), 0, False
        self._tare_start = math.inf

    def take(
        self, config: Config, cycle: Cycle, reading: Array, link: str, busy: bool, topic: str = ""
    ) -> None:
        """Take a reading in the axes of `link`. While `busy`, the tool may be loaded."""
        if self._source != (config, link, topic):
            self._source, self._refusal = (config, link, topic), ""
            try:
                self._remount(config, link, topic)
            except LagrangeError as error:
                self._refusal = str(error)
        if self._refusal or (mount := self._mount) is None:
            raise InputError(self._refusal)
        rotation = mount.model.unchecked.pose(cycle.q, self._tool)[:3, :3]
        load = self._sign * reading - mount.weight(rotation)
        if not self._is_tared:
            if busy:
                return
            self._count, self._tare_start = self._count + 1, min(self._tare_start, cycle.t)
            self._bias = self._bias + (load - self._bias) / self._count
            self._is_tared = cycle.t - self._tare_start >= _TARE_TIME
        self._received_at, self._wrench = cycle.t, mount.wrench(rotation, load - self._bias)

    def _remount(self, config: Config, link: str, topic: str) -> None:
        model, settings, old = config.tuning.model, config.settings, self._mount
        self._tool = tool = model.robot.tool(settings.tool_link)
        own = OWN_SENSORS.get(settings.profile, OwnSensor())
        if (own.topic and topic.endswith(own.topic)) or (own.suffix and link.endswith(own.suffix)):
            payload = settings.arm_payload_mass, settings.arm_payload_center
            link, self._sign = link.removesuffix(own.suffix) or tool, own.sign
            self._mount = WrenchMount(model, link, tool, config.arms_own, payload)
        else:
            self._mount, self._sign = WrenchMount(model, link or tool, tool), 1.0
        if old is not None and old.link != self._mount.link:
            self.tare()

    def is_taring(self, cycle: Cycle) -> bool:
        """Whether it is measuring its bias, which a push would spoil."""
        return not self._is_tared and self._is_fresh(cycle)

    def is_trusted(self, cycle: Cycle) -> bool:
        """Whether it has a bias and a recent reading."""
        return self._is_tared and self._is_fresh(cycle)

    def wrench(self, config: Config, cycle: Cycle) -> Array:
        """The world's wrench on the tool, at its origin and in the root link's axes."""
        return self._wrench if self.is_trusted(cycle) else config.observed_wrench(cycle.q)

    def tell(self, config: Config, cycle: Cycle) -> None:
        """Pass the wrench on to the kernel, if it can be trusted."""
        contact, is_trusted = config.kernel.contact, self.is_trusted(cycle)
        contact.is_measured[()], contact.measured[:] = is_trusted, is_trusted * self._wrench

    def notice(self, cycle: Cycle | None) -> str:
        """A notice if there is a sensor, but the observer is used in its place."""
        if cycle is None or self._mount is None or self._is_fresh(cycle):
            return ""
        state = "is stale" if self._is_tared else "has no bias yet, which needs a free tool"
        return f"The force sensor {state}, so the momentum observer is used."

    def _is_fresh(self, cycle: Cycle) -> bool:
        return cycle.t - self._received_at <= STALE + cycle.dt
