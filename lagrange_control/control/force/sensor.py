"""The wrench on the tool, from a force–torque sensor or else from the momentum observer."""

import math

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.config import Config
from lagrange_control.control.laws.law import Cycle
from lagrange_control.control.wrench_mount import WrenchMount
from lagrange_control.errors import InputError, LagrangeError

_TARE_TIME = 0.1  # s
_STALE = 0.05  # s, beyond one period


class ForceSensor:
    """Wrench = reading − bias − the model's weight of all that the sensor carries.

    The bias is the mean of the first readings that come while the arm presses on nothing.
    """

    def __init__(self) -> None:
        self._mount: WrenchMount | None = None
        self._tool, self._received_at, self._wrench = "", -math.inf, np.zeros(6)
        self._refused: tuple[str, str] | None = None
        self.tare()

    def tare(self) -> None:
        """Take the next readings for the bias."""
        self._bias, self._count, self._is_tared = np.zeros(6), 0, False
        self._tare_start = math.inf

    def take(self, config: Config, cycle: Cycle, reading: Array, link: str, busy: bool) -> None:
        """Take a reading in the axes of `link`. While `busy`, the tool may be loaded."""
        model, mount = config.tuning.model, self._mount
        if mount is None or mount.model is not model or mount.link != (link or self._tool):
            self._tool = tool_link(model.robot, config.settings)
            if self._refused is not None and self._refused[0] == link:  # again, at a sensor's rate
                raise InputError(self._refused[1])
            try:
                self._mount = WrenchMount(model, link or self._tool, self._tool)
            except LagrangeError as error:
                self._refused = link, str(error)
                raise InputError(str(error)) from None
            if mount is not None and mount.link != self._mount.link:
                self.tare()
            mount = self._mount
        rotation = model.unchecked.pose(cycle.q, self._tool)[:3, :3]
        load = reading - mount.weight(rotation)
        if not self._is_tared:
            if busy:
                return
            self._count, self._tare_start = self._count + 1, min(self._tare_start, cycle.t)
            self._bias = self._bias + (load - self._bias) / self._count
            self._is_tared = cycle.t - self._tare_start >= _TARE_TIME
        self._received_at, self._wrench = cycle.t, mount.wrench(rotation, load - self._bias)

    def is_taring(self, cycle: Cycle) -> bool:
        """Whether it is measuring its bias, which a push would spoil."""
        return not self._is_tared and self._is_fresh(cycle)

    def is_trusted(self, cycle: Cycle) -> bool:
        """Whether it has a bias and a recent reading."""
        return self._is_tared and self._is_fresh(cycle)

    def wrench(self, config: Config, cycle: Cycle) -> Array:
        """The world's wrench on the tool, at its origin and in the root link's axes."""
        return self._wrench if self.is_trusted(cycle) else config.observer.wrench(cycle.q)

    def notice(self, cycle: Cycle | None) -> str:
        """A notice if there is a sensor, but the observer is used in its place."""
        if cycle is None or self._mount is None or self._is_fresh(cycle):
            return ""
        state = "is stale" if self._is_tared else "has no bias yet, which needs a free tool"
        return f"The force sensor {state}, so the momentum observer is used."

    def _is_fresh(self, cycle: Cycle) -> bool:
        return cycle.t - self._received_at <= _STALE + cycle.dt
