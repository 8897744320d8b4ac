"""Each joint's friction, as the adaptive law learns it."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning

_SLIDING = 0.01  # rad/s: Coulomb friction has its full size well above this
_TYPICAL_SPEED = 1.0  # rad/s
_SHARE = 0.15  # of the learning speed, for each of the two kinds
_MOST = 0.25  # of the effort limit


class FrictionEstimate:
    """Coulomb and viscous friction beyond the model's. Neither total can become negative.

    Both act on the reference's velocity, so a wrong estimate cannot make the loop unstable.
    """

    def __init__(self, tuning: Tuning, speed: float) -> None:
        self._names, radian = tuning.names, tuning.envelope.radian
        self._sliding, self._typical = _SLIDING * radian, _TYPICAL_SPEED * radian
        self._model = np.array(
            [scales.coulomb_friction(tuning), scales.viscous_friction(tuning).diagonal()]
        )
        per_speed = np.array([np.ones_like(radian), 1 / self._typical])
        inertia = tuning.envelope.lightest_inertia + tuning.extra_inertia
        self.gain = _SHARE * speed * inertia * per_speed**2
        self._least, self._most = -self._model, _MOST * scales.strength(tuning) * per_speed
        self.extra = np.zeros_like(self._model)
        self._regressor = np.zeros_like(self._model)

    def torque(self, v_d: Array) -> Array:
        """The friction at the reference's velocity that the model lacks."""
        self._regressor[0], self._regressor[1] = np.tanh(v_d / self._sliding), v_d
        both = self._regressor * self.extra
        torque: Array = both[0] + both[1]
        return torque

    def learn(self, impulse: Array) -> None:
        """Update with s dt."""
        # Past twice the typical speed, the viscous part would learn faster than the lag allows.
        normalizer = np.maximum((self._regressor[1] / self._typical) ** 2 / 4, 1.0)
        moved = self.extra + self.gain * self._regressor * (impulse / normalizer)
        self.extra = np.minimum(np.maximum(moved, self._least), self._most)

    def inherit(self, previous: "FrictionEstimate") -> None:
        """Keep what was learnt under other settings."""
        self.extra = previous.extra

    def named(self) -> dict[str, float]:
        """The totals, as <joint>/friction and <joint>/damping."""
        totals = (self._model + self.extra).tolist()
        return {
            f"{name}/{kind}": value
            for kind, row in zip(("friction", "damping"), totals, strict=True)
            for name, value in zip(self._names, row, strict=True)
        }
