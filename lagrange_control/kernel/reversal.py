"""The monitor for a motor whose torque has the wrong sign."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.brake import Brake
from lagrange_control.kernel.estimator import Estimator
from lagrange_control.kernel.limits import Output
from lagrange_control.kernel.modes import Cause
from lagrange_control.kernel.monitor import Monitor, Reading, Situation
from lagrange_control.kernel.observer import STILL, MomentumObserver
from lagrange_control.kernel.signals import TINY, Mask, Scalar, beyond, low_pass, nowhere
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_SHOWN_TIME = 0.015  # s, for each of two low-passes, which keep the ringing of a gear out
_EVIDENCE_TIME = 0.2  # s
_REVERSED_SPEED = 0.1  # rad/s that a joint must have gained against its torque
_LEAST_EASING = 0.5  # rad/s²


class Reversed(Monitor):
    """Finds a joint that answers its command backwards, and lets it go.

    A joint is suspect if the opposite of its command explains its motion or, with an unknown
    rotor, if it speeds up under the brake. A push can do either, so the joint then gets no torque
    for a moment. That makes a pushed joint accelerate more, and a reversed one less.
    """

    cause = Cause.REVERSED
    torques: Array  # rows: the command that acts, the one that the motion shows, and their net
    halfway: Array
    misfit: Array  # rows: the impulse that a sound joint leaves unexplained, and a reversed one
    suspect_for: Array
    peaks: Array  # of the first two `torques` since
    sound_for: Array
    is_let_go: Mask
    is_on_trial: Mask
    is_cleared: Mask  # until it has come to rest
    findings: Array  # trials that it has failed
    clock: Scalar
    before: Array  # `torques` at the end of the last window
    was_fast: Mask  # throughout this window

    def __init__(
        self, tuning: Tuning, parts: tuple[Estimator, MomentumObserver, Brake, Output]
    ) -> None:
        super().__init__()
        self._tuning, size = tuning, len(tuning.names)
        self._estimator, self._observer, self._brake, self._output = parts
        self._friction = scales.BREAKAWAY * tuning.model.mechanism.drives.coulomb_level()
        self.torques, self.halfway, self.before = np.zeros((3, 3, size))
        self._strength = scales.strength(tuning)
        self.misfit, self.peaks = np.zeros((2, 2, size))
        self._window = self._brake.lag + 2.5 * _SHOWN_TIME
        self.sound_for, self.suspect_for, self.findings = np.zeros((3, size))
        self.is_let_go, self.is_on_trial = nowhere(size), nowhere(size)
        self.is_cleared, self.was_fast, self.clock = nowhere(size), nowhere(size), 0.0

    @property
    def joints(self) -> Mask:
        """Those that are taken to be reversed. A push may end during one trial, so it takes two."""
        return self.findings >= 2

    def forget(self, when: Scalar) -> None:
        """Someone else has the arm, and what it does proves nothing."""
        self.misfit, self.sound_for = self.misfit * ~when, self.sound_for * ~when

    def check(self, now: Situation) -> Reading:
        dt, added = now.cycle.dt, self._output.added
        sent = self._observer.delay.acting - added
        shown = sent + self._observer.unfiltered
        latest = np.stack([sent, shown, shown + added - now.gravity])
        self.halfway = low_pass(self.halfway, latest, dt, _SHOWN_TIME)
        self.torques = low_pass(self.torques, self.halfway, dt, _SHOWN_TIME)
        margins = self._suspicion(now)
        self.clock = self.clock + dt
        self.was_fast = self.was_fast & self._is_fast(now)
        branch(now.is_braking & (self.clock > self._window), lambda: self._try(now))
        is_found = margins >= 1
        keeps = now.is_braking
        self.findings = np.where(is_found, 2.0, self.findings * keeps)
        self.is_on_trial = self.is_on_trial & keeps & ~self.joints
        self.is_let_go = self.is_on_trial | self.joints | (self.suspect_for > 0)
        return Reading(np.maximum(margins, 1.0 * self.joints), *self.torques[:2])

    def _suspicion(self, now: Situation) -> Array:
        """It is 1 where the motion fits a reversed joint far better than a sound one."""
        tuning, dt, (sent, shown, _) = self._tuning, now.cycle.dt, self.torques
        is_sliding = abs(now.cycle.v) > STILL * tuning.radian + self._estimator.velocity_noise
        doubt = self._friction * np.stack([np.ones(len(sent)), 1 - 0.8 * is_sliding])
        misfit = abs(beyond(np.stack([shown - sent, shown + sent]), doubt))
        self.misfit = low_pass(self.misfit, misfit * _EVIDENCE_TIME, dt, _EVIDENCE_TIME)
        speed = _REVERSED_SPEED * tuning.radian + self._estimator.velocity_noise
        least, (sound, backward) = speed * tuning.lightest_inertia, self.misfit
        self.sound_for = self.sound_for + dt * (backward > 4 * sound + least)
        # A hand that guides a floating joint works against the damping, and so looks reversed.
        is_telling = abs(now.gravity - self._output.added) > abs(sent) / 4
        is_telling = is_telling | now.is_tracking | now.is_braking
        is_judged = is_telling & (self.sound_for < _EVIDENCE_TIME / 2) & ~self.is_let_go
        # Reversed motors explain every joint's motion, and a push or a load does not.
        is_alone = sound / self._strength > 2 * (self.misfit.min(axis=0) / self._strength).max()
        is_suspect = (
            is_judged & is_alone & (sound > 2.5 * backward + least) & (abs(now.cycle.v) > speed)
        )

        # A load of twice the command looks the same, but it stays when the command goes.
        was_suspect = self.suspect_for > 0
        self.suspect_for = (self.suspect_for + dt) * (is_suspect | was_suspect)
        self.peaks = np.maximum(self.peaks * was_suspect, abs(self.torques[:2]))
        cut, eased = self.peaks - abs(self.torques[:2])
        is_plain = (
            (cut > self.peaks[0] / 10) & (abs(eased - cut) < cut / 10) & (sound > 6 * backward)
        )
        is_over = (self.suspect_for > self._window) | (is_plain & (self.suspect_for > 0))
        self.suspect_for = self.suspect_for * ~is_over
        due = np.minimum(cut, self.peaks[1]) / 2  # a motor at its top speed gives less than `sent`
        self.sound_for = self.sound_for + _EVIDENCE_TIME * (is_over & (eased < due / 4))
        fit = np.minimum(sound / (1.5 * backward + least), eased / (due + TINY))
        margins: Array = is_over * fit * is_alone
        return margins

    def _is_fast(self, now: Situation) -> Mask:
        is_steady = self._brake.steady_for > 0.08  # longer than any swing of a ringing joint
        return now.is_braking & is_steady & (abs(now.cycle.v) > 0.25 * self._tuning.radian)

    def _try(self, now: Situation) -> None:
        """At the end of a window: judge the joints on trial, and put the next suspects on it."""
        (sent, _, net), (was_sent, _, was_net) = self.torques, self.before
        heading, tried = np.sign(now.cycle.v), self.is_on_trial
        least = _LEAST_EASING * self._tuning.radian * self._tuning.lightest_inertia
        least = least + 0.3 * np.minimum(abs(was_sent), abs(was_net))
        eased = (net - was_net) * np.sign(was_sent) > least
        has_slowed = np.where(self.is_let_go, tried & ~eased, net * heading < 0)
        self.is_cleared = (self.is_cleared | has_slowed) & self.was_fast
        self.findings = np.where(tried, (self.findings + 1) * eased, self.findings)
        has_relapsed = (net - was_net) * heading > least  # since the brake came back
        is_open = self.was_fast & ~has_slowed & (tried | has_relapsed)
        self.findings = self.findings * (self.joints | is_open)
        gains = self.was_fast & (net * heading > 0) & (sent * heading < 0) & ~self.is_let_go
        is_unchecked = (net * heading > 0.95 * was_net * heading) & (was_net * heading > 0)
        is_unchecked = (is_unchecked | (self.findings > 0)) & ~self.is_cleared
        # One that outruns the full brake is tried again and again.
        self.is_on_trial = gains & (is_unchecked | (abs(self._brake.effort) >= 0.95))
        self.before, self.clock, self.was_fast = self.torques, 0.0, self._is_fast(now)
