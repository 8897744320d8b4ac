"""Each joint's rotor inertia, as the adaptive law learns it."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.laws import scales
from lagrange_control.control.tuning import Tuning

_TYPICAL_ACCELERATION = 3.0  # rad/s²
_SHARE = 0.15  # of the learning speed
_FASTEST = 0.5  # of ω: the most by which the estimate's logarithm changes in a second


class RotorEstimate:
    """Rotor inertia beyond the model's, with dĴ/dt = γ (M + Ĵ) a_r s. The total stays positive.

    A wrist may be a thousand times heavier than its model, so the step is in proportion to what is
    known of it, and feedback grows with the estimate.
    """

    def __init__(self, tuning: Tuning, speed: float) -> None:
        self._names, self._model = tuning.names, tuning.model.robot.values("armature")
        self._typical = _TYPICAL_ACCELERATION * tuning.envelope.radian
        self._gain, self._fastest = _SHARE * speed / self._typical**2, _FASTEST * tuning.omega
        self._lightest = tuning.envelope.lightest_inertia
        self._most = np.maximum(scales.heaviest_rotor(tuning) - self._model, 0.0)
        self.extra = np.zeros(len(self._names))

    def torque(self, a_r: Array, pull: Array) -> Array:
        """Ĵ a_r, and the feedback k s on the inertia that was added."""
        torque: Array = self.extra * a_r + np.maximum(self.extra, 0.0) * pull
        return torque

    def learn(self, a_r: Array, impulse: Array, dt: float) -> None:
        """Update with s dt, and the a_r whose torque caused it."""
        normalizer = np.maximum((a_r / self._typical) ** 2, 1.0)
        growth = scales.clamp(self._gain * a_r * impulse / normalizer, self._fastest * dt)
        moved = self.extra + (self._lightest + self.extra) * growth
        self.extra = np.minimum(np.maximum(moved, -self._model), self._most)

    def inherit(self, previous: "RotorEstimate") -> None:
        """Keep what was learnt under other settings."""
        self.extra = previous.extra

    def named(self) -> dict[str, float]:
        """The totals, as <joint>/armature."""
        totals = (self._model + self.extra).tolist()
        return {f"{name}/armature": x for name, x in zip(self._names, totals, strict=True)}
