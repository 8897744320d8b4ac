"""A delay line, which gives the command that is acting on the arm now."""

from collections import deque

from lagrange_control.arrays import Array


class DelayLine:
    """Delays one array for each cycle. A fractional delay interpolates between two of them."""

    def __init__(self, cycles: float) -> None:
        whole = int(cycles + 1e-9)
        self._older_share = cycles - whole
        self._values: deque[Array] = deque(maxlen=whole + 2)

    def push(self, value: Array) -> Array:
        """Take this cycle's value, and give the one that acts until the next cycle."""
        values = self._values
        if not values:
            values.extend([value] * (values.maxlen or 0))
        values.append(value)
        if self._older_share < 1e-6:
            return values[1]
        return values[1] + self._older_share * (values[0] - values[1])

    def inherit(self, previous: "DelayLine") -> None:
        """Carry on from a line that may have another length."""
        if values := list(previous._values):
            self._values.extend([values[0]] * (self._values.maxlen or 0) + values)

    def clear(self) -> None:
        """Forget the past."""
        self._values.clear()
