"""What the external torque is: contact that is intended, a load, or a push."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.observer import MomentumObserver
from lagrange_control.kernel.poses import limited
from lagrange_control.kernel.signals import TINY, Scalar, beyond, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import Part, branch
from lagrange_control.trajectory.spline import agreed

_LOAD_LEVER = 0.1  # m: how far from the tool a load's centre may lie
_LOAD_RATE, _FORGET_RATE = 40.0, 1.0  # 1/s
_SMOOTHING, _MASS_TIME = 0.015, 0.2  # s
_SWING = 0.2  # of a load: a smaller change is followed slowly
_SUNK, _BELIEF_TIME = 2e-4, 2.0  # m and s
_STATIC = 1.5  # times the sliding friction, which is all that the model has
_DOUBT, _DOUBT_UNTUNED = 0.01, 0.05  # of the effort limit: what else the model may lack
_FAINTEST_PUSH = np.array([1.0, 0.05])  # N and N·m: a force sensor drifts by as much


class External(Part):
    """A load is a weight near the tool: it pulls down, or pushes up if it is declared and missing.

    A ceiling pushes down too, but only stops the tool. So a weight counts once it has sunk it.
    Friction hides a light load, which a law's integral takes. A heavier one is `carried` by
    feedforward as soon as the observer shows it, and dropped as soon as it is gone.
    """

    torque: Array  # the observer's, less what a trajectory or a contact task intends
    smooth: Array  # the same through two more low-passes, without the ringing of gears
    stiction: Array  # the most of that which friction explains
    sunk: Scalar  # how far the tool is below its reference, and below where it has been
    believed: Scalar  # the most weight that has sunk it
    weight: Scalar  # of the load
    load: Array  # its torque
    pressing: Array  # what no load explains
    mass: Scalar  # once it is clearly there
    pace: Array  # of an integral: one that suits the bare arm would swing under a heavy load
    carried: Array  # the torque that holds the load
    push: Array  # what admittance yields to: by a force sensor, or else by the observer

    def __init__(
        self, tuning: Tuning, observer: MomentumObserver, contact: Contact, feels: bool
    ) -> None:
        self._tuning, self._observer, self._contact = tuning, observer, contact
        self._feels = np.bool_(feels)  # a parameter, so that the plugin can change its law
        gravity = np.array(tuning.model.robot.gravity)
        self._strength = strength = scales.strength(tuning)
        self._g = float(np.linalg.norm(gravity)) or np.inf
        self._down = gravity / self._g
        self._declared = tuning.settings.payload_mass * float(np.linalg.norm(gravity))
        self._weights, self._lever = strength**-2.0, _LOAD_LEVER * tuning.envelope.turning
        is_known = scales.has_known_drive(tuning)
        self._doubt = np.where(is_known, _DOUBT, _DOUBT_UNTUNED) * strength
        # Unknown rotors, friction or delay would pass for a load.
        is_tuned = is_known.all() and (tuning.settings.loop_delay or not tuning.is_hardware)
        self._rate = min(_LOAD_RATE, 0.5 / scales.lag(tuning)) if is_tuned else 0.0
        self.torque, self.load, self.stiction = np.zeros((3, len(strength)))
        self.pace, self.carried, self.push = np.zeros((3, len(strength)))
        self.smooth, self.pressing = np.zeros((2, len(strength))), np.zeros(len(strength))
        self.sunk = self.believed = self.weight = self.mass = 0.0

    def update(self, J: Array, gravity: Array, leaning: Array, dt: Scalar) -> None:
        """Sort the observer's torque. A trajectory or a finger may press with `leaning`."""
        observed, contact = self._observer.torque, self._contact
        torque = observed - agreed(observed, -leaning)
        is_met = self._feels & contact.is_intended
        torque = torque - branch(is_met, lambda: self._met(J), lambda: 0 * torque)
        self.torque, self.stiction = torque, self._observer.stiction(gravity + self.carried)

        dt = dt * self._observer.is_settled
        first = low_pass(self.smooth[0], torque, dt, _SMOOTHING)
        self.smooth = np.stack([first, low_pass(self.smooth[1], first, dt, _SMOOTHING)])
        self._weigh(J[:3], self.smooth[1])
        self.push = beyond(observed, self._hidden)
        if self._tuning.has_stiff_servo:
            self.push = np.where(contact.is_pressing, observed, self.push)
            drift = limited(contact.measured, _FAINTEST_PUSH) * ~contact.is_pressing
            self.push = np.where(contact.is_measured, (contact.measured - drift).dot(J), self.push)

    def note_sinking(
        self, J: Array, cycle: Cycle, estimator: Estimator, is_tracking: Scalar
    ) -> None:
        """Believe in the weight that shows while the tool is sunk."""
        lever = self._down.dot(J[:3])
        sunk = np.maximum(self.sunk + lever.dot(estimator.step), 0.0)
        self.sunk = np.where(is_tracking, np.clip(-lever.dot(cycle.e), 0.0, sunk), sunk)
        blur = abs(lever).dot(estimator.noise.step + 4 * estimator.noise.sigma)
        weight = np.maximum(self._weight_in(J[:3], self.smooth[1]), 0.0)
        fallen = np.minimum(low_pass(self.believed, weight, cycle.dt, _BELIEF_TIME), self.believed)
        self.believed = np.maximum(fallen, weight * (self.sunk > _SUNK + blur))

    def _weigh(self, J: Array, torque: Array) -> None:
        self.weight, self.load = self._as_load(J, torque)
        # The smooth torque is late, but ringing is no pressure.
        quick, slow = self.torque - self._as_load(J, self.torque)[1], 3 * (torque - self.load)
        self.pressing = agreed(quick, slow)
        added = self.mass * (J * J).sum(axis=0) / self._tuning.heaviest_inertia
        self.pace = 1 / (1 + np.maximum(added, 0.0))

    def _weight_in(self, J: Array, torque: Array) -> Scalar:
        """The W that best gives τ = W Jᵀ down."""
        lever = self._down.dot(J)
        weighted = lever * self._weights
        return weighted.dot(torque) / (weighted.dot(lever) + TINY)

    def _as_load(self, J: Array, torque: Array) -> tuple[Scalar, Array]:
        """The load's weight, and all of `torque` that it can explain."""
        lever, most = self._down.dot(J), (1 + _SWING) * self.believed
        weight = np.clip(self._weight_in(J, torque), -self._declared, most)
        return weight, weight * lever + clamp(torque - weight * lever, abs(weight) * self._lever)

    def carry(self, dt: Scalar, share: Array) -> None:
        """Follow the load, with this `share` of the usual rate."""
        is_clear = (abs(self.load) > self._hidden).any()
        self.mass = low_pass(self.mass, is_clear * self.weight / self._g, dt, _MASS_TIME)
        # The load's inertia shows too, and following that quickly would take the damping away.
        change = beyond(-self.load - self.carried, self._hidden)
        is_gone = abs(self.load) < abs(self.carried) / 3
        quick = beyond(change, _SWING * abs(self.carried))
        slow = (quick * np.sqrt(self.pace) + change * self.pace / 10) * share
        step = self._rate * np.where(is_gone, change, slow)
        step = step - _FORGET_RATE * self.carried * (abs(self.load) < self._hidden)
        step = step * ~self._contact.is_intended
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
