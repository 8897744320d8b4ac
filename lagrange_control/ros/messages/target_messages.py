"""Target messages, serialised, to the controller's arguments."""

import math
from collections.abc import Sequence

import numpy as np
import pinocchio as pin

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, unknown
from lagrange_control.ros.messages.wire import read_state

_IDENTITY = np.eye(4)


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
