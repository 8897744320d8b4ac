"""Finds a joint that the brake speeds up, since it answers its command backwards."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.pinocchio_backend import PinocchioBackend

_SHORTEST_WINDOW = 0.008  # s, over which an acceleration is measured
_TRIALS = 2  # a push may end during one trial


class ReversedJointCheck:
    """A push also speeds a braked joint up, so the brake is let go for a moment to tell them apart.

    A pushed joint then accelerates more, and a reversed joint less, so it stays `released`.
    If it falls faster than it would without any torque, it is `unpowered` too.
    """

    def __init__(self, t: float, v: Array) -> None:
        self.released = self.unpowered = self._cleared = np.zeros(len(v), dtype=bool)
        self._failed_trials = np.zeros(len(v), dtype=int)
        self._net = self._braked_net = np.full(len(v), np.inf)
        self._began, self._was_fast = t, np.ones(len(v), dtype=bool)
        self._mark: tuple[float, Array] | None = None

    @property
    def joints(self) -> np.ndarray:
        """Those that have been found to be reversed."""
        return self._failed_trials >= _TRIALS

    def update(
        self,
        dynamics: PinocchioBackend,
        lag: float,
        t: float,
        q: Array,
        v: Array,
        brake: Array,
        is_fast: np.ndarray,
        is_saturated: np.ndarray,
    ) -> None:
        """Take in a state, and the brake's torque. Each window waits for its torque to act.

        Only a joint that `is_fast`, and has been all through the window, is judged.
        """
        self._was_fast = self._was_fast & is_fast
        if self._mark is None:
            self._mark = (t, v) if t - self._began >= lag else None
            return
        then, v_then = self._mark
        if t - then < max(lag, _SHORTEST_WINDOW):
            return
        was_fast, self._was_fast, self._began, self._mark = self._was_fast, is_fast, t, None
        # In torques, the joints' accelerations are free of their coupling.
        gravity = dynamics.gravity(q)
        net = dynamics.inverse_dynamics(q, v, (v - v_then) / (t - then)) - gravity
        along, found = net * np.sign(v), self.joints
        self.unpowered = self.unpowered | (found & was_fast & (net * gravity < -(gravity**2)))

        on_trial, eased = self.released & ~found, along < self._braked_net
        # A joint that has slowed under the brake is sound, at least until it has come to rest.
        slowed = np.where(self.released, on_trial & ~eased, along < 0)
        self._cleared = (self._cleared | slowed) & was_fast
        failed_trials = (self._failed_trials + (on_trial & eased)) * (was_fast & ~slowed)
        self._failed_trials = np.where(found, self._failed_trials, failed_trials)
        gains_speed = was_fast & (abs(v) > abs(v_then)) & (along > 0)
        is_unchecked = ((along > 0.95 * self._net) | (self._failed_trials > 0)) & ~self._cleared
        # One that outruns the full brake is tried again and again.
        suspect = gains_speed & (is_unchecked | is_saturated) & (brake * v < 0) & ~self.released
        self._braked_net = along - 0.3 * np.minimum(abs(brake), along)
        self._net = np.where(along > 0, along, np.inf)
        self.released = suspect | self.joints
