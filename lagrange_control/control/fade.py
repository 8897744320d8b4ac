"""Spreads the torque step of a change of mode, law or gains over time."""

from lagrange_control.arrays import Array


class Fade:
    """An offset that dies out in a straight line. A new step adds to what is left of the last."""

    def __init__(self) -> None:
        self._offset: Array | None = None
        self._left = 0.0
        self._is_due = self._has_held = False

    def begin(self) -> None:
        """The next torque is to be the same as the last."""
        self._is_due = True

    def drop(self) -> None:
        """The next torque is to act at once."""
        self._offset, self._is_due = None, False

    def add(self, step: Array) -> None:
        """Fade in a change whose size is known."""
        self._offset = step if self._offset is None else step + self._left * self._offset
        self._left = 1.0

    def apply(self, torque: Array, last: Array | None, dt: float, duration: float) -> Array:
        """`torque`, plus what is left of the steps."""
        # Never twice running, or a change in every cycle would freeze the command.
        self._has_held, self._is_due = self._is_due and not self._has_held, False
        if self._has_held and last is not None and duration:
            self._offset, self._left = last - torque, 1.0
            return last
        if self._offset is None:
            return torque
        self._left -= dt / duration if duration else 1.0
        if self._left <= 0:
            self._offset = None
            return torque
        return torque + self._left * self._offset
