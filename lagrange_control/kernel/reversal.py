"""The monitor for a motor whose torque has the wrong sign."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.brake import Brake
from lagrange_control.kernel.limits import Output
from lagrange_control.kernel.modes import Cause
from lagrange_control.kernel.monitor import Monitor, Reading, Situation
from lagrange_control.kernel.observer import MomentumObserver
from lagrange_control.kernel.scales import IMPACT_TIME, RINGING_TIME
from lagrange_control.kernel.signals import Mask, Scalar, Smoothed, beyond, low_pass
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_RUNNING = 0.1  # rad/s that a joint must have gained against its torque
_ODDS, _CERTAIN = 2.5, 30.0  # how many times better one sign explains the motion than the other
_EASING = 0.25  # of its acceleration, which a reversed joint loses with its torque


class Reversed(Monitor):
    """Finds a joint that answers its command backwards, and lets it go.

    A joint is suspect if the opposite of its command explains its motion, or if it outruns the
    brake. A push can do either, so the joint then gets no torque for a moment. That trial makes a
    pushed joint accelerate more, and a reversed one less.
    """

    cause = Cause.REVERSED
    recent: Array  # `torques` through one more low-pass, since backlash makes a joint rattle
    before: Array  # the same, before the trial was felt
    misfit: Array  # rows: the impulse that a sound joint leaves unexplained, and a reversed one
    sound_for: Array
    outruns_for: Array
    tried_for: Array
    is_cleared: Mask  # by a trial, until it has come to rest
    findings: Array  # against it

    def __init__(
        self, tuning: Tuning, observer: MomentumObserver, brake: Brake, output: Output
    ) -> None:
        super().__init__(len(tuning.names))
        self._tuning, self._observer, self._brake, self._output = tuning, observer, brake, output
        self._strength, size = scales.strength(tuning), len(tuning.names)
        most = (1 + scales.WEIGHT_DOUBT) * scales.BREAKAWAY
        self._friction = most * tuning.model.mechanism.drives.coulomb_level()
        self._window = brake.lag + 2.5 * RINGING_TIME  # in which a change of torque shows
        # Rows: the command that acts, and the net torque that the motion shows, and that a
        # reversed motor would give.
        self.torques = Smoothed((3, size), RINGING_TIME)
        self.recent, self.before = np.zeros((2, 3, size))
        self.misfit = np.zeros((2, size))

    @property
    def joints(self) -> Mask:
        """Those that are taken to be reversed."""
        return self.findings >= 2

    @property
    def is_let_go(self) -> Mask:
        """Those, and the joints that are on trial."""
        return self.joints | (self.tried_for > 0)

    def forget(self, when: Scalar) -> None:
        """Someone else has the arm, and what it does proves nothing."""
        self.misfit, self.sound_for = self.misfit * ~when, self.sound_for * ~when

    def check(self, now: Situation) -> Reading:
        dt, added = now.cycle.dt, self._output.added
        sent, weight = self._observer.delay.acting - added, now.gravity - added
        net = sent - weight + self._observer.unfiltered
        self.torques.add(np.stack([sent, net, -sent - weight]), dt)
        self.recent = low_pass(self.recent, self.torques.value, dt, RINGING_TIME)
        speed = _RUNNING * self._tuning.radian + now.velocity_noise
        is_running = abs(now.cycle.v) > speed
        self.findings = self.findings * now.is_braking * (self.joints | is_running)
        self.is_cleared = self.is_cleared & is_running

        is_explained = self._is_explained(now, speed * self._tuning.lightest_inertia)
        is_suspect = (is_explained & is_running) | self._outruns(now, 2 * speed)
        is_tried = (is_suspect & ~self.joints) | (self.tried_for > 0)
        branch(is_tried.any(), lambda: self._try(is_tried, is_explained, dt))
        return Reading(1.0 * self.joints, *self.recent[:2])

    def _is_explained(self, now: Situation, least: Array) -> Mask:
        """The joints whose motion fits a reversed motor far better than a sound one."""
        (sent, net, backward), dt = self.torques.value, now.cycle.dt
        lacking = np.stack([backward + 2 * sent, backward]) - net
        doubt = self._friction * np.stack([np.ones(len(sent)), 1 - 0.8 * now.is_sliding])
        misfit = abs(beyond(lacking, doubt)) * IMPACT_TIME
        self.misfit = if_sound, if_reversed = low_pass(self.misfit, misfit, dt, IMPACT_TIME)
        self.sound_for = self.sound_for + dt * (if_reversed > 4 * if_sound + least)
        # A hand that guides a floating joint works against the damping, and so looks reversed.
        is_telling = abs(now.gravity - self._output.added) > abs(sent) / 4
        is_telling = is_telling | now.is_tracking | now.is_braking
        # Reversed motors explain every joint's motion, and a push or a load does not.
        unexplained = self.misfit.min(axis=0) / self._strength
        others = (unexplained * (1 - np.eye(len(sent)))).max(axis=1) * self._strength
        odds = np.where(self.tried_for > 0, _ODDS / 2, _ODDS)
        is_open = is_telling & (self.sound_for < IMPACT_TIME / 2)
        return is_open & (if_sound > 2 * others) & (if_sound > odds * if_reversed + least)

    def _outruns(self, now: Situation, speed: Array) -> Mask:
        """The joints that have sped up against the brake for a while, and no less as it grew."""
        (sent, net, _), earlier = self.torques.value, self.recent[1]
        gains = now.is_braking & (earlier * sent < 0) & (-now.cycle.v * np.sign(sent) > speed)
        # One that outruns the full brake is tried again and again.
        is_open = (~self.is_cleared | self._brake.is_spent) & ~self.is_let_go
        is_unchecked = (abs(net) > 0.98 * abs(earlier)) | (self.findings > 0)
        time = self.outruns_for + now.cycle.dt * np.where(is_unchecked, 1.0, -0.3)
        self.outruns_for = np.maximum(time, 0.0) * (gains & is_open)
        return self.outruns_for > 0.75 * self._window

    def _try(self, is_tried: Mask, is_explained: Mask, dt: Scalar) -> None:
        """A push may end during a trial, so it takes two, unless the model explains the joint."""
        is_unfelt = (self.tried_for == 0) | (abs(self.recent[0]) > abs(self.before[0]))
        self.before = np.where(is_unfelt, self.recent, self.before)
        against = -np.sign(self.before[0])
        sent, net, backward = against * self.recent
        was_sent, was_net, _ = against * self.before
        cut = sent - was_sent
        is_plain = (self.misfit[0] > _CERTAIN * self.misfit[1]) & (cut > 0) & is_explained
        is_over = is_plain | (self.tried_for > self._window)
        miss = abs(net - backward)  # a push gives twice the cut
        fits = is_plain | (is_explained & (miss < cut))
        has_eased = was_net - net > _EASING * np.minimum(-was_sent, was_net)
        found = np.where(fits, 2.0, (self.findings + 1) * has_eased) * (was_net > 0)
        self.findings = np.where(is_over, found, self.findings)
        is_pushed = is_over & ~is_explained & (net - backward > cut)
        self.is_cleared = self.is_cleared | is_pushed
        self.sound_for = self.sound_for + IMPACT_TIME * is_pushed
        self.tried_for = (self.tried_for + dt) * (is_tried & ~is_over)
