"""One joint of the reference generator, one cycle at a time."""

import math

from lagrange_control.trajectory.s_curve import (
    ON_TARGET,
    JointState,
    after,
    approach,
    longest_stop,
    stop_point,
    towards,
)

_FASTEST = 50.0  # rad/s: the bandwidth of the linear law, if jerk and rate allow it
_FAR = 4.0  # bands
_SETTLED = 3e-5  # of the band


class JointGenerator:
    """A triple integrator that tracks a target. Each step leaves it able to stop within its limits.

    Far from the target it is time-optimal. Within `band` of it, where that would answer noise with
    full jerk, it is linear: jerk = ω³e + 3ω²ė + 3ωë, which is three poles at −ω.
    """

    def __init__(self, state: JointState, lower: float, upper: float, band: float) -> None:
        self.state, self.band = state, band
        self.lower, self.upper = lower, upper
        self.V = self.A = self.J = self.omega = 0.0
        self._rest_at: float | None = None  # where the last step was heading to stop

    def set_limits(self, V: float, A: float, J: float, rate: float) -> None:
        """Take new limits, unless they would spoil a stop that the old ones allow."""
        q, v, a = self.state
        self.V = V
        if self.A and (v or a):
            old, new = stop_point(q, v, a, self.A, self.J), stop_point(q, v, a, A, J)
            for bound in (self.lower, self.upper, self._rest_at):
                if (
                    bound is not None
                    and (old - bound) * (new - bound) <= abs(new - old) * ON_TARGET
                ):
                    return
            if J < self.J and a * v + abs(a) ** 3 / (2 * J) > abs(a) * V:
                return
        elif not self.A:  # a motion that is taken over may be too near a limit for these
            for _ in range(20):
                if min(self.lower, q) <= stop_point(q, v, a, A, J) <= max(self.upper, q):
                    break
                A, J = 1.2 * A, 1.44 * J
        self.A, self.J = A, J
        self.omega = min((J / self.band) ** (1 / 3), _FASTEST, 0.2 * rate)

    def stop_point(self) -> float:
        """Where it would come to rest if it braked now."""
        return stop_point(*self.state, self.A, self.J)

    def brake(self, dt: float) -> None:
        """Slow down as quickly as the limits allow."""
        self._rest_at = self.stop_point()
        self.state = towards(*self.state, 0.0, self.A, self.J, dt)

    def go_to(self, target: float, dt: float, may_be_noise: bool = True) -> None:
        """Move to rest at `target`, and pass it only if it is too late to stop."""
        q, v, a = self.state
        e, w, self._rest_at = target - q, self.omega, target
        if abs(e) + abs(v) / w + abs(a) / w**2 < _SETTLED * self.band:
            self.state = target, 0.0, 0.0
            return
        is_near = may_be_noise and abs(e) < self.band
        if is_near and (target - self.stop_point()) * e > ON_TARGET * abs(e):
            trial = self._after(w * (w * (w * e - 3 * v) - 3 * a), dt)
            if (target - stop_point(*trial, self.A, self.J)) * e > 0:
                self.state = trial
                return
        self.state = approach(self.state, target, self.V, self.A, self.J, dt)

    def track(self, target: JointState, low: float, high: float, dt: float) -> None:
        """Track a target that has this state after dt, and stay able to stop in low to high."""
        q, v, a = self.state
        q_d, v_d, a_d = after(*target, 0.0, -dt)
        x, x_dot, w, J = q - q_d, v - v_d, self.omega, self.J
        # A target's acceleration may not last for as long as catching up from afar takes.
        a_d /= 1 + ((abs(x) + abs(x_dot) / w) / (_FAR * self.band)) ** 2
        x_ddot = a - a_d
        jerk = min(max(-w * (w * (w * x + 3 * x_dot) + 3 * x_ddot), -J), J)
        # Seen from the target, catching up is stopping. That stop must end within the band.
        spare = max(self.A - abs(a_d), self.A / 2)
        error = after(x, x_dot, x_ddot, jerk, dt)
        is_close = abs(error[0]) + longest_stop(error[1], error[2], spare, J) <= self.band
        if not is_close and abs(miss := stop_point(*error, spare, J)) > self.band:
            edge, hardest = math.copysign(self.band, miss), -math.copysign(J, miss)
            least = stop_point(*after(x, x_dot, x_ddot, hardest, dt), spare, J)
            if (least - edge) * miss >= 0:
                jerk = hardest
            else:
                jerk += (hardest - jerk) * (miss - edge) / (miss - least)
        self._commit(self._after(jerk, dt), low, high, dt)

    def apply_jerk(self, jerk: float, dt: float) -> None:
        """Apply as much of this jerk as the limits allow."""
        self._commit(self._after(jerk, dt), self.lower, self.upper, dt)

    def _after(self, jerk: float, dt: float) -> JointState:
        """The next state, with as much of this jerk as the limits of v, a and jerk allow."""
        q, v, a = self.state
        V, A, J = self.V, self.A, self.J
        if abs(jerk) > J or abs(a + jerk * dt) > A:
            jerk = min(max(min(max(jerk, (-A - a) / dt), (A - a) / dt), -J), J)
        trial = _, v_next, a_next = after(q, v, a, jerk, dt)
        coasting = v_next + a_next * abs(a_next) / (2 * J)
        if abs(coasting) > V or abs(v_next) > V:
            speed = math.copysign(V, coasting if abs(coasting) > V else v_next)
            fastest = towards(q, v, a, speed, A, J, dt)
            if abs(coasting) > V or (fastest[2] - a_next) * speed < 0:
                return fastest
        return trial

    def _commit(self, trial: JointState, low: float, high: float, dt: float) -> None:
        """Take the trial state if a stop from it ends between low and high, or else brake."""
        q, v, a = trial
        farthest = longest_stop(v, a, self.A, self.J)
        end = q if low + farthest <= q <= high - farthest else stop_point(q, v, a, self.A, self.J)
        if low <= end <= high:
            self.state, self._rest_at = trial, None
            return
        bound, before = low if end < low else high, self.stop_point()
        if low <= before <= high:
            self._rest_at = bound
            self.state = approach(self.state, bound, self.V, self.A, self.J, dt)
        elif abs(end - bound) < abs(before - bound) and self.lower <= end <= self.upper:
            self.state, self._rest_at = trial, None  # it is on its way back
        else:
            self.brake(dt)


def track_velocities(
    joints: list[JointGenerator], velocities: list[float], accelerations: list[float], dt: float
) -> None:
    """Track velocities that change at these accelerations, with all joints scaled alike.

    So the direction of the motion is kept, as a tool that is to move straight needs.
    """
    omega = min([joint.omega for joint in joints])
    gaps = [v - joint.state[1] for joint, v in zip(joints, velocities, strict=True)]
    slowest = max([abs(gap) / joint.J for joint, gap in zip(joints, gaps, strict=True)])
    gain = omega / max(1.0, omega * math.sqrt(slowest))
    wanted = [gain * gap + a for gap, a in zip(gaps, accelerations, strict=True)]
    excess = max(1.0, *[abs(a) / joint.A for joint, a in zip(joints, wanted, strict=True)])
    gain = min(4 * omega, 1 / dt)
    jerks = [gain * (a / excess - joint.state[2]) for joint, a in zip(joints, wanted, strict=True)]
    excess = max(1.0, *[abs(jerk) / joint.J for joint, jerk in zip(joints, jerks, strict=True)])
    for joint, jerk in zip(joints, jerks, strict=True):
        joint.apply_jerk(jerk / excess, dt)
