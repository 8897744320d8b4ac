"""The online reference generator: one joint, one cycle at a time, within its limits."""

import math

from lagrange_control.trajectory.s_curve import (
    ON_TARGET,
    JointState,
    after,
    approach,
    stop_point,
    towards,
)

_FASTEST = 50.0  # rad/s: the bandwidth of the linear law, if jerk and rate allow it
_SETTLED = 3e-5  # of the band


class JointGenerator:
    """A triple integrator that chases an aim. Each step leaves it able to stop within its limits.

    Far from the aim it is time-optimal. Within `band` of it, where that would answer noise with
    full jerk, it is linear: jerk = ω³e + 3ω²ė + 3ωë, which is three poles at −ω.
    """

    def __init__(self, state: JointState, lower: float, upper: float, band: float) -> None:
        self.state, self.band = state, band
        self.lower, self.upper = lower, upper
        self.V = self.A = self.J = self.omega = 0.0
        self._landing: float | None = None  # where the last step made for rest

    def limit(self, V: float, A: float, J: float, rate: float) -> None:
        """Take new limits, unless they would spoil a stop that the old ones allow."""
        q, v, a = self.state
        self.V = V
        if self.A and (v or a):
            old, new = stop_point(q, v, a, self.A, self.J), stop_point(q, v, a, A, J)
            for wall in (self.lower, self.upper, self._landing):
                if wall is not None and (old - wall) * (new - wall) <= abs(new - old) * ON_TARGET:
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
        self._landing = self.stop_point()
        self.state = towards(*self.state, 0.0, self.A, self.J, dt)

    def go_to(self, target: float, dt: float) -> None:
        """Make for rest at `target`, and pass it only if it is too late to stop."""
        q, v, a = self.state
        e, w, self._landing = target - q, self.omega, target
        if abs(e) + abs(v) / w + abs(a) / w**2 < _SETTLED * self.band:
            self.state = target, 0.0, 0.0
            return
        if abs(e) < self.band and (target - self.stop_point()) * e > ON_TARGET * abs(e):
            trial = self._after(w * (w * (w * e - 3 * v) - 3 * a), dt)
            if (target - stop_point(*trial, self.A, self.J)) * e > 0:
                self.state = trial
                return
        self.state = approach(self.state, target, self.V, self.A, self.J, dt)

    def track(self, aim: JointState, low: float, high: float, dt: float) -> None:
        """Chase an aim that will have this state after dt, able to stop between low and high."""
        q, v, a = self.state
        q_aim, v_aim, a_aim = after(*aim, 0.0, -dt)
        x, x_dot, x_ddot, w, J = q - q_aim, v - v_aim, a - a_aim, self.omega, self.J
        jerk = min(max(-w * (w * (w * x + 3 * x_dot) + 3 * x_ddot), -J), J)
        # Seen from the aim, catching up is stopping. That stop must end within the band.
        spare = max(self.A - abs(a_aim), self.A / 2)
        miss = stop_point(*after(x, x_dot, x_ddot, jerk, dt), spare, J)
        if abs(miss) > self.band:
            edge, hardest = math.copysign(self.band, miss), -math.copysign(J, miss)
            least = stop_point(*after(x, x_dot, x_ddot, hardest, dt), spare, J)
            if (least - edge) * miss >= 0:
                jerk = hardest
            else:
                jerk += (hardest - jerk) * (miss - edge) / (miss - least)
        self._commit(self._after(jerk, dt), low, high, dt)

    def run_at(self, velocity: float, acceleration: float, dt: float) -> None:
        """Take up a velocity, which changes at `acceleration`."""
        _, v, a = self.state
        gap = abs(velocity - v)
        wanted = math.copysign(min(self.omega * gap, math.sqrt(self.J * gap)), velocity - v)
        jerk = (wanted + acceleration - a) * min(4 * self.omega, 1 / dt)
        self._commit(self._after(jerk, dt), self.lower, self.upper, dt)

    def _after(self, jerk: float, dt: float) -> JointState:
        """The next state, with as much of this jerk as the limits of v, a and jerk allow."""
        q, v, a = self.state
        V, A, J = self.V, self.A, self.J
        jerk = min(max(jerk, (-A - a) / dt), (A - a) / dt)
        trial = _, v_next, a_next = after(q, v, a, min(max(jerk, -J), J), dt)
        coasting = v_next + a_next * abs(a_next) / (2 * J)
        if abs(coasting) > V or abs(v_next) > V:
            speed = math.copysign(V, coasting if abs(coasting) > V else v_next)
            fastest = towards(q, v, a, speed, A, J, dt)
            if abs(coasting) > V or (fastest[2] - a_next) * speed < 0:
                return fastest
        return trial

    def _commit(self, trial: JointState, low: float, high: float, dt: float) -> None:
        end = stop_point(*trial, self.A, self.J)
        if low <= end <= high:
            self.state, self._landing = trial, None
        else:
            self._landing = wall = low if end < low else high
            self.state = approach(self.state, wall, self.V, self.A, self.J, dt)
