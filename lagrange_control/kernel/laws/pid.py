"""PID on each joint: the baseline that uses no model while it runs."""

import warnings

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.errors import LagrangeWarning
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.integral import Integral
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.signals import Scalar
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.trace import branch

_MAX_DEFLECTION = 0.1  # rad: the most that gravity and a fast motion should bend a joint's spring
_FAST_MOTION = 10.0  # rad/s²
_FASTEST = 400.0  # 1/s: the most damping for each unit of inertia that 2 ms of delay leave stable


class Pid(Law):
    """τ = P e + D ė + I ∫e, with constant gains, and an integral that starts at g(q).

    The closed loop is M ë + D ė + P e + I ∫e = M a_d + C v + g + friction: the whole dynamics are
    a disturbance. It is stable near a pose where P outweighs ∂g/∂q and I is small.
    """

    gain_settings = ("pid_p", "pid_i", "pid_d")
    has_new_payload: Scalar

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(tuning)
        self.p, self.i, self.d = _tuned_gains(tuning)
        self.integral = Integral(tuning, self.p, self.i, self.d)  # as a torque
        self.has_new_payload = np.False_

    def torque(self, cycle: Cycle) -> Array:
        branch(self.has_new_payload, lambda: self.reset(cycle))
        return self.p * cycle.e + self.d * cycle.e_dot + self.integral.value

    def learn(self, cycle: Cycle, saturated: Scalar) -> None:
        self.integral.add(self.i * cycle.dt * cycle.e, cycle, saturated)

    def reset(self, cycle: Cycle) -> None:
        self.integral.value, self.has_new_payload = self.tuning.dynamics.gravity(cycle.q), np.False_

    def inherit(self, previous: "Pid") -> None:
        self.has_new_payload |= self.tuning.model is not previous.tuning.model


def _tuned_gains(tuning: Tuning) -> tuple[Array, Array, Array]:
    """P, I and D that give each joint ω and ζ at its heaviest, as far as its lightest allows."""
    settings, names = tuning.settings, tuning.names
    poses, inertias = scales.sampled_inertias(tuning)
    heaviest = tuning.heaviest_inertia
    # Only the lightest mode at the worst pose comes near this limit, so it may ring a little.
    most = min(1.8 * scales.fastest_damping(tuning), _FASTEST) * scales.safe_inertia(inertias)
    d = settings.pid_d.resolve(names, np.minimum(tuning.kd * heaviest, most))

    damping = d + tuning.drives.damping_matrix.diagonal()
    gravity = abs(tuning.model.gravity(poses)).max(axis=0) / tuning.envelope.radian
    p = np.maximum(
        damping * tuning.kp / tuning.kd, (gravity + _FAST_MOTION * heaviest) / _MAX_DEFLECTION
    )
    p = np.maximum(p, settings.min_stiffness.resolve(names))
    p = settings.pid_p.resolve(names, np.minimum(p, damping * 0.35 / scales.lag(tuning)))
    if (p < 2 * gravity).any():  # gravity's own spring, ∂g/∂q, reaches about that
        softest = names[int(np.argmax(2 * gravity - p))]
        warnings.warn(
            f"At {tuning.rate:g} Hz, pid may be too soft to hold {softest} against gravity. "
            "Raise the rate, set the joints' `armature`, or use another law.",
            LagrangeWarning,
            stacklevel=2,
        )

    # Routh's criterion asks for I/P < D/M, of which the lag and the coupling take a part.
    i = p * np.minimum(tuning.ki / tuning.kp, 0.25 * damping / heaviest)
    return p, settings.pid_i.resolve(names, i), d
