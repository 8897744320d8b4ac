"""Whole states from messages that name their joints, in any order and perhaps in parts."""

from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array

_MOST_LAYOUTS = 64


class Assembler:
    """Gives a state each time that every one of our joints has been heard from."""

    def __init__(self, joint_names: Sequence[str]) -> None:
        self.joint_names = tuple(joint_names)
        self.malformed = 0
        self.other_joints: set[str] = set()  # a few of the other joints' names, for messages
        self._layouts: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray] | None] = {}
        self._parts = np.full((3, len(joint_names)), np.nan)
        self._fresh = np.zeros(len(joint_names), dtype=bool)

    @property
    def missing(self) -> list[str]:
        """The joints that the next state waits for."""
        return [n for n, fresh in zip(self.joint_names, self._fresh, strict=True) if not fresh]

    def add(self, names: tuple[str, ...], table: Array | None) -> Array | None:
        """Rows of position, velocity and effort in our order, if this message completes them.

        `table` has the same rows in the message's order, or is None if its lengths are wrong.
        """
        if names == self.joint_names and table is not None:
            return table
        if names not in self._layouts:
            self._learn(names)
        layout = self._layouts[names]
        if layout is not None and not len(layout[0]):
            return None
        if layout is None or table is None:
            self.malformed += 1
            return None
        ours, theirs = layout
        if len(ours) == len(self.joint_names):
            return table.take(theirs, axis=1)
        self._parts[:, ours], self._fresh[ours] = table[:, theirs], True
        if not self._fresh.all():
            return None
        self._fresh[:] = False
        return self._parts.copy()

    def _learn(self, names: tuple[str, ...]) -> None:
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        if len(self.other_joints) < 12:
            self.other_joints.update([name for name in names if name not in self.joint_names][:12])
        ours = [i for i, name in enumerate(self.joint_names) if name in names]
        theirs = [names.index(self.joint_names[i]) for i in ours]
        repeated = any(names.count(self.joint_names[i]) > 1 for i in ours)
        self._layouts[names] = None if repeated else (np.array(ours, int), np.array(theirs, int))
