"""What the external torque is: contact that is intended, a load, or a push."""

from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales, signals
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.observer import MomentumObserver
from lagrange_control.kernel.poses import limited
from lagrange_control.kernel.scales import IMPACT_TIME, MEMORY_TIME, RINGING_TIME, WEIGHT_DOUBT
from lagrange_control.kernel.signals import TINY, Flag, Scalar, beyond, clamp, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import branch
from lagrange_control.trajectory.spline import agreed

_LOAD_LEVER = 0.15  # m: how far from the tool a load's centre may lie
_LOAD_RATE = 40.0  # 1/s
_SUNK = 2e-4  # m
_FAINTEST_PUSH = np.array([1.0, 0.05])  # N and N·m: a force sensor drifts by as much


def _regressor(J: Array, felt: Array, turning: Array) -> Any:
    """The torque of a weight W at c from the tool is linear in W and W c. These are its four rows.

    With accelerations in units of g, the tool feels down − a, and turns with α. The load puts the
    force W (down − a) + W c × α and the moment W c × (down − a) on it.
    """
    by_moment = [np.cross(felt, x[3:]) + np.cross(turning, x[:3]) for x in J.T]
    return np.concatenate([felt.dot(J[:3])[None], np.stack(by_moment).T])


class External(signals.Stateful):
    """A load is a weight near the tool: it pulls down, or pushes up if it is declared and missing.

    A ceiling pushes down too, but only stops the tool. So a weight counts once it has sunk it.
    Friction hides a light load, which a law's integral takes. A heavier one is `carried` by
    feedforward as soon as the observer shows it, and dropped as soon as it is gone.
    """

    torque: Array  # the observer's, less what a trajectory or a contact task intends
    stiction: Array  # the most of that which friction explains
    sunk: Scalar  # how far the tool is below its reference, and below where it has been
    has_sunk: Flag
    believed: Scalar  # the most weight that has sunk it
    load: Array  # the torque of the load that fits best now
    pressing: Array  # what no load explains
    mass: Scalar  # of the load
    pace: Array  # of an integral: one that suits the bare arm would swing under a heavy load
    known: Array  # the W and W c of the load that is carried, in the root link's axes
    carried: Array  # the torque that holds it
    push: Array  # what admittance yields to: by a force sensor, or else by the observer

    def __init__(
        self, tuning: Tuning, observer: MomentumObserver, contact: Contact, feels: bool
    ) -> None:
        super().__init__(len(tuning.names))
        self._tuning, self._observer, self._contact = tuning, observer, contact
        self._feels = np.bool_(feels)  # a parameter, so that the plugin can change its law
        gravity = np.array(tuning.model.robot.gravity)
        strength = scales.strength(tuning)
        self._g = float(np.linalg.norm(gravity)) or np.inf
        self._down = gravity / self._g
        self._declared = tuning.settings.payload_mass * float(np.linalg.norm(gravity))
        self._heaviest, self.known = float((strength * tuning.radian).max()), np.zeros(4)
        is_known, self._doubt = scales.has_known_drive(tuning), scales.torque_doubt(tuning)
        # Unknown rotors, friction or delay would pass for a load.
        is_tuned = is_known.all() and (tuning.settings.loop_delay or not tuning.is_hardware)
        self._rate = min(_LOAD_RATE, 0.5 / scales.lag(tuning)) if is_tuned else 0.0
        self.smooth = signals.Smoothed(len(strength), RINGING_TIME)
        self.acceleration = signals.Smoothed(len(strength), RINGING_TIME + observer.time)  # as late

    def update(self, J: Array, gravity: Array, leaning: Array, cycle: Cycle, share: Array) -> None:
        """Sort the observer's torque, and follow a load with this `share` of the usual rate.

        A trajectory or a finger may press with `leaning`.
        """
        observed, contact = self._observer.torque, self._contact
        torque = observed - agreed(observed, -leaning)
        is_met = self._feels & contact.is_intended
        torque = torque - branch(is_met, lambda: self._met(J), lambda: 0 * torque)
        self.torque, self.stiction = torque, self._observer.stiction(gravity + self.carried)

        dt = cycle.dt * self._observer.is_settled
        self.smooth.add(torque, dt)
        self.acceleration.add(self._observer.acceleration, dt)
        is_felt = (abs(self.smooth.value) > self._hidden).any() | (self.known[0] != 0)
        bare = self.smooth.value, 0.0, 0 * torque
        left, weight, self.load = branch(is_felt, lambda: self._fit(J, cycle, share), lambda: bare)
        # The smooth torque is late, but ringing is no pressure.
        self.pressing = agreed(torque - agreed(self.load, torque), 2 * left)
        self.believed = self.believed * (1 - dt / MEMORY_TIME * (weight < self.believed))
        self.mass = low_pass(self.mass, np.maximum(weight, 0.0) / self._g, dt, IMPACT_TIME)
        self.pace = 1 / (1 + self.mass * (J[:3] ** 2).sum(axis=0) / self._tuning.heaviest_inertia)
        self.push = beyond(observed, self._hidden)
        if self._tuning.has_stiff_servo:
            self.push = np.where(contact.is_pressing, observed, self.push)
            drift = limited(contact.measured, _FAINTEST_PUSH) * ~contact.is_pressing
            self.push = np.where(contact.is_measured, (contact.measured - drift).dot(J), self.push)

    def note_sinking(
        self, J: Array, cycle: Cycle, estimator: Estimator, is_tracking: Scalar
    ) -> None:
        """Follow how far the tool has sunk."""
        lever = self._down.dot(J[:3])
        sunk = np.maximum(self.sunk + lever.dot(estimator.step), 0.0)
        self.sunk = np.where(is_tracking, np.clip(-lever.dot(cycle.e), 0.0, sunk), sunk)
        blur = abs(lever).dot(estimator.noise.step + 4 * estimator.noise.sigma)
        self.has_sunk = self.sunk > _SUNK + blur

    def _fit(self, J: Array, cycle: Cycle, share: Array) -> tuple[Array, Scalar, Array]:
        """Fit a load to the torque. Return what is left, the load's weight, and its torque.

        The fit allows for the load's inertia: carrying that too would take the damping away.
        """
        linear, angular = J.dot(self.acceleration.value / self._g).reshape(2, 3)
        moving = _regressor(J, self._down - linear, angular)
        resting = _regressor(J, self._down, np.zeros(3))
        moment = self.known[1:] + cycle.dt * np.cross(J[3:].dot(cycle.v), self.known[1:])
        known = np.concatenate([self.known[:1], moment])
        offset = _LOAD_LEVER * (self.believed + self._declared + self._heaviest / 100)
        spread, weighted = np.stack([self._heaviest, *[offset] * 3]), moving / self._hidden**2
        normal = weighted.dot(moving.T) + np.diag(spread**-2)
        fit = known + solve_positive(normal, weighted.dot(self.smooth.value - known.dot(moving)))
        self.believed = np.maximum(self.believed, fit[0] * self.has_sunk)
        weight = np.clip(fit[0], -self._declared, (1 + WEIGHT_DOUBT) * self.believed)
        fit = np.concatenate([weight[None], clamp(fit[1:], _LOAD_LEVER * abs(weight))])
        self._carry(known, fit, resting, cycle.dt, share)
        return self.smooth.value - fit.dot(moving), weight, fit.dot(resting)

    def _carry(self, known: Array, fit: Array, resting: Array, dt: Scalar, share: Array) -> None:
        """Move the load that is carried towards the fit, as far as friction does not explain."""
        load, carried = abs(fit.dot(resting)), abs(known.dot(resting))
        change = abs((fit - known).dot(resting)) + TINY
        clear = beyond(change, self._hidden)
        # A small change may be a swing, which following it quickly would keep up.
        urge = (beyond(clear, WEIGHT_DOUBT * carried) + clear / 10) / change
        rate = self._rate * (urge * np.where(load < carried / 3, 1.0, share)).max()
        forgets = (load < self._hidden).all()
        step = rate * (fit - known) - forgets * known / MEMORY_TIME
        known = known + dt * step * ~self._contact.is_intended
        self.known = known * ~(forgets & (carried < self._doubt / 100).all())
        self.carried = -self.known.dot(resting)

    def drop(self, when: Scalar) -> None:
        """Carry nothing."""
        self.known, self.carried = self.known * ~when, self.carried * ~when

    @property
    def _hidden(self) -> Any:
        return scales.BREAKAWAY * self.stiction + self._doubt

    def _met(self, J: Array) -> Any:
        """Find the wrench on the tool, and give the torque of its part that is no collision."""
        contact, observer = self._contact, self._observer
        felt = branch(contact.is_measured, lambda: contact.measured, lambda: observer.wrench(J))
        contact.felt = felt
        return limited(felt, contact.expected + TINY).dot(J)
