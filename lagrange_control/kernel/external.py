"""What the external torque is: contact that is intended, a load, or a push."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.observer import MomentumObserver
from lagrange_control.kernel.poses import limited
from lagrange_control.kernel.signals import TINY, Mask, Scalar, beyond, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part, branch

_LOAD_LEVER = 0.1  # m: how far from the tool a load's centre may lie
_LOAD_RATE, _FORGET_RATE = 40.0, 1.0  # 1/s
_MASS_TIME = 0.2  # s
_SWING = 0.2  # of a load: a smaller change is followed slowly
_STATIC = 1.5  # times the sliding friction, which is all that the model has
_DOUBT, _DOUBT_UNTUNED = 0.01, 0.05  # of the effort limit: what else the model may lack
_FAINTEST_PUSH = np.array([1.0, 0.05])  # N and N·m: a force sensor drifts by as much


class External(Part):
    """A load is a weight near the tool: it pulls down, or pushes up if it is declared and missing.

    Friction hides a light load, which a law's integral takes. A heavier one is `carried` by
    feedforward as soon as the observer shows it, and dropped as soon as it is gone.
    """

    torque: Array  # the observer's, less what a trajectory or a contact task intends
    stiction: Array  # the most of that which friction explains
    weight: Scalar  # of the load
    load: Array  # its torque
    mass: Scalar  # once it is clearly there
    pace: Array  # of an integral: one that suits the bare arm would swing under a heavy load
    carried: Array  # the torque that holds the load
    push: Array  # what admittance yields to: by a force sensor, or else by the observer

    def __init__(
        self, tuning: Tuning, observer: MomentumObserver, contact: Contact, feels: bool
    ) -> None:
        self._tuning, self._observer, self._contact, self._feels = tuning, observer, contact, feels
        gravity = np.array(tuning.model.robot.gravity)
        self._strength = strength = scales.strength(tuning)
        self._g = float(np.linalg.norm(gravity)) or np.inf
        self._down = gravity / self._g
        self._declared = tuning.settings.payload_mass * float(np.linalg.norm(gravity))
        self._weights, self._lever = strength**-2.0, _LOAD_LEVER * tuning.envelope.turning
        is_known = scales.has_known_drive(tuning)
        self._doubt = np.where(is_known, _DOUBT, _DOUBT_UNTUNED) * strength
        self._rate = min(_LOAD_RATE, 0.5 / scales.lag(tuning)) * float(is_known.all())
        self.torque, self.load, self.stiction = np.zeros((3, len(strength)))
        self.pace, self.carried, self.push = np.zeros((3, len(strength)))
        self.weight = self.mass = 0.0

    def update(self, J: Array, gravity: Array, leaning: Array) -> None:
        """Sort the observer's torque. A trajectory may lean on something with `leaning`."""
        observed, contact = self._observer.torque, self._contact
        torque = observed - np.clip(observed, np.minimum(-leaning, 0), np.maximum(-leaning, 0))
        if self._feels:
            torque = torque - branch(contact.is_intended, lambda: self._met(J), lambda: 0 * torque)
        self.torque, self.stiction = torque, self._observer.stiction(gravity + self.carried)

        self._weigh(J[:3])
        self.push = beyond(observed, self._hidden)
        if self._tuning.has_stiff_servo:
            drift = limited(contact.measured, _FAINTEST_PUSH) * ~contact.is_pressing
            self.push = np.where(contact.is_measured, (contact.measured - drift).dot(J), self.push)

    def _weigh(self, J: Array) -> None:
        """Least squares on τ = W Jᵀ down."""
        lever = self._down.dot(J)
        weighted = lever * self._weights
        weight = weighted.dot(self.torque) / (weighted.dot(lever) + TINY)
        self.weight = np.maximum(weight, -self._declared)
        off_centre = clamp(self.torque - self.weight * lever, abs(self.weight) * self._lever)
        self.load = self.weight * lever + off_centre
        added = self.mass * (J * J).sum(axis=0) / self._tuning.heaviest_inertia
        self.pace = 1 / (1 + np.maximum(added, 0.0))

    def carry(self, dt: Scalar, is_seen: Mask) -> None:
        """Follow the load, on the joints whose motion is seen."""
        is_clear = (abs(self.load) > self._hidden).any()
        self.mass = low_pass(self.mass, is_clear * self.weight / self._g, dt, _MASS_TIME)
        # The load's inertia shows too, and following that quickly would take the damping away.
        change = beyond(-self.load - self.carried, self._hidden)
        is_gone = abs(self.load) < abs(self.carried) / 3
        quick = beyond(change, _SWING * abs(self.carried))
        quick = quick * np.where(is_gone, 1.0, np.sqrt(self.pace))
        step = self._rate * (quick + change * self.pace / 10)
        step = step - _FORGET_RATE * self.carried * (abs(self.load) < self._hidden)
        step = step * is_seen * ~self._contact.is_intended
        self.carried = clamp(self.carried + dt * step, self._strength)

    @property
    def _hidden(self) -> Any:
        return _STATIC * self.stiction + self._doubt

    def _met(self, J: Array) -> Any:
        """Find the wrench on the tool, and give the torque of its part that is no collision."""
        contact, observer = self._contact, self._observer
        felt = branch(contact.is_measured, lambda: contact.measured, lambda: observer.wrench(J))
        contact.felt = felt
        return limited(felt, contact.expected + TINY).dot(J)
