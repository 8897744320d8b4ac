"""Records a WrenchStamped topic as a log's `external_wrench`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.messages.target_messages import read_stamped
from lagrange_control.ros.messages.trajectory_messages import stamp_of
from lagrange_control.ros.tools.client import QUEUE, Sample

_STALE = 0.25  # s: a state that is further than this from every message has no wrench


class WrenchRecorder:
    """Like `Recorder`, it lets the middleware queue the messages."""

    def __init__(self, node: Any, topic: str) -> None:
        self._inbox = Inbox(node, WrenchStamped, topic, qos.best_effort(QUEUE))
        self.topic, self.frame = self._inbox.topic, ""
        self._stamps: list[int] = []
        self._wrenches: list[Array] = []

    def read(self) -> bool:
        """Empty the queue. Return whether any message has come so far."""
        for raw, _ in iter(self._inbox.take, None):
            self.frame, wrench = read_stamped(raw, 6)
            self._stamps.append(stamp_of(raw))
            self._wrenches.append(wrench)
        return bool(self._stamps)

    def at(self, samples: Sequence[Sample]) -> Array:
        """The (N, 6) wrenches in `frame`, interpolated to these states. Older ones are dropped."""
        if not self.read():
            return np.full((len(samples), 6), np.nan)
        stamps = np.array([sample.stamp or sample.sent for sample in samples])
        times, knots = 1e-9 * (stamps - stamps[0]), 1e-9 * (np.array(self._stamps) - stamps[0])
        table = np.column_stack([np.interp(times, knots, x) for x in np.array(self._wrenches).T])
        before = np.maximum(np.searchsorted(knots, times, side="right") - 1, 0)
        table[abs(times - knots[before]) > _STALE] = np.nan
        del self._stamps[: before[-1]], self._wrenches[: before[-1]]
        return table

    def in_root_axes(self, model: Model, samples: Sequence[Sample]) -> Array:
        """The same in the root link's axes."""
        wrenches, q = self.at(samples), np.array([sample.table[0] for sample in samples])
        rotations = model.pose(q, self.frame)[:, :3, :3]
        return np.asarray(wrenches.reshape(-1, 2, 3) @ rotations.transpose(0, 2, 1)).reshape(-1, 6)
