"""What an arm can do: its limits, and the check of a reference against them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.mechanism import Body
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import TrajectoryError

_LEVER = 0.25  # m: thresholds in radians become metres by this, for prismatic joints
_FASTEST = 30.0  # rad/s, for a joint with no velocity limit
_CHUNK = 250  # samples at a time, so that a control loop on another thread is not held up
_WINDOW = 0.05  # s, within which the command makes up a step in a plan's acceleration

# A planner's points may touch a limit, and the polynomial between two close ones then bulges.
_CLOSE = 0.25  # s
_AT_POINTS = {"position": 1e-4, "velocity": 1.001, "effort": 1.001}
_BETWEEN_CLOSE_POINTS = {"position": 2e-3, "velocity": 1.05, "effort": 1.25}


class Envelope:
    """A model's limits as arrays, and the scales that defaults are derived from."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = model.joint_names
        self.lower, self.upper, self.velocity, self.effort = map(
            model.robot.values, ("lower", "upper", "velocity", "effort")
        )
        for body in model.mechanism.bodies:
            if body.joint.mimic and body.multiplier:
                self._apply_mimic_limits(body)
        kinds = np.array([joint.kind for joint in model.robot.coordinates])
        self.turning = kinds != "prismatic"
        self.continuous = kinds == "continuous"
        self.radian = np.where(self.turning, 1.0, _LEVER)
        self.fastest = 3 * np.minimum(self.velocity, _FASTEST) + 1  # a faster reading is a fault
        self._poses = sample_positions(model.robot, 64)
        self._mass_matrices = model.mass_matrix(self._poses)

    def _apply_mimic_limits(self, mimic: Body) -> None:
        """Narrow a leader's limits to its follower's, unless the two have no range in common."""
        joint, index = mimic.joint, mimic.coordinate
        ends = [(limit - mimic.offset) / mimic.multiplier for limit in (joint.lower, joint.upper)]
        lower, upper = max(min(ends), self.lower[index]), min(max(ends), self.upper[index])
        if lower < upper:
            self.lower[index], self.upper[index] = lower, upper
        self.velocity[index] = min(self.velocity[index], joint.velocity / abs(mimic.multiplier))

    @cached_property
    def lightest_inertia(self) -> Array:
        """The least inertia that a torque on each joint meets, with the others free: 1/(M⁻¹)ᵢᵢ."""
        mobility = np.linalg.inv(self._mass_matrices).diagonal(axis1=1, axis2=2)
        inertia: Array = 1 / mobility.max(axis=0)
        return inertia

    @cached_property
    def heaviest_inertia(self) -> Array:
        """The most inertia that each joint meets, with the others locked: Mᵢᵢ."""
        inertia: Array = self._mass_matrices.diagonal(axis1=1, axis2=2).max(axis=0)
        return inertia

    @cached_property
    def gentle_acceleration(self) -> Array:
        """Half of the acceleration that the torque left after gravity gives, from 2 to 10."""
        spare = self.effort - abs(self.model.gravity(self._poses)).max(axis=0)
        inertia = np.maximum(abs(self._mass_matrices).sum(axis=2).max(axis=0), 1e-12)
        acceleration: Array = np.clip(spare / inertia / 2, 2.0, 10.0)
        return acceleration

    def time_for(self, q: Array, change: Array, acceleration: Array) -> float:
        """How long a change of velocity takes, with half of the torque that gravity leaves at q."""
        dynamics = self.model.unchecked
        spare = np.maximum(self.effort - abs(dynamics.gravity(q)), 0.1 * self.effort)
        for_torque = abs(dynamics.mass_matrix(q).dot(change)) / (spare / 2)
        return float(np.maximum(for_torque, abs(change) / acceleration).max())

    def check(
        self,
        sample: Callable[[Array], Array],
        knots: Array,
        *,
        start: Array | None = None,
        extra_effort: Callable[[Array], Array] | None = None,
        position_only: bool = False,
    ) -> None:
        """Raise TrajectoryError, naming the joint and the time, where a limit is passed.

        An arm that is outside its limits at `start` may move back in.
        """
        lower = self.lower if start is None else np.minimum(self.lower, start)
        upper = self.upper if start is None else np.maximum(self.upper, start)
        all_times, all_loose = sample_times(knots)
        for first in range(0, len(all_times), _CHUNK):
            times, loose = all_times[first : first + _CHUNK], all_loose[first : first + _CHUNK]
            slack = {
                key: np.where(loose, _BETWEEN_CLOSE_POINTS[key], tight)[:, None]
                for key, tight in _AT_POINTS.items()
            }
            q, v, a = sample(times).transpose(1, 0, 2)
            margin = slack["position"] * self.radian
            self._require(times, q, q >= lower - margin, self.lower, "lower limit")
            self._require(times, q, q <= upper + margin, self.upper, "upper limit")
            if position_only:
                continue
            allowed = abs(v) <= self.velocity * slack["velocity"]
            self._require(times, abs(v), allowed, self.velocity, "velocity limit")
            tau = self.model.inverse_dynamics(q, v, a)
            tau = tau if extra_effort is None else tau + extra_effort(times)
            tau = abs(tau + self.model.friction(v, load=tau))
            allowed = tau <= self.effort * slack["effort"]
            self._require(times, tau, allowed, self.effort, "effort limit")

    def check_rate(
        self, sample: Callable[[Array], Array], knots: Array, slew: Array, with_gravity: bool
    ) -> None:
        """The same where the command's mean rate over a window passes `slew`."""

        def torque(times: Array) -> Array:
            q, v, a = sample(times).transpose(1, 0, 2)
            tau = self.model.inverse_dynamics(q, v, a)
            return tau if with_gravity else tau - self.model.gravity(q)

        every = sample_times(knots)[0] if np.isfinite(slew).any() else knots[:0]
        for first in range(0, len(every), _CHUNK // 2):
            times = every[first : first + _CHUNK // 2]
            rate = abs(torque(np.minimum(times + _WINDOW, every[-1])) - torque(times)) / _WINDOW
            self._require(times, rate, rate <= 1.02 * slew, slew, "torque rate limit")

    def _require(
        self, times: Array, values: Array, allowed: np.ndarray, limits: Array, limit_name: str
    ) -> None:
        if allowed.all():
            return
        joint = np.argwhere(~allowed)[0, 1]
        worst = np.argmax(np.where(allowed[:, joint], -1, abs(values[:, joint] - limits[joint])))
        length, force = ("rad", "N·m") if self.turning[joint] else ("m", "N")
        units = {"velocity": f"{length}/s", "effort": force, "torque": f"{force}/s"}
        unit = units.get(limit_name.split()[0], length)
        raise TrajectoryError(
            f"{self.names[joint]} would need {values[worst, joint]:.5g} {unit} at "
            f"{times[worst]:.3f} s, past its {limit_name} of {limits[joint]:.5g} {unit}."
        )


def sample_times(knots: Array) -> tuple[Array, np.ndarray]:
    """Both ends of each piece and up to 63 times between, and which lie between close points."""
    if len(knots) == 1:
        return knots, np.array([False])
    spans = np.diff(knots)
    steps = np.clip(np.ceil(spans / 0.005), 2, 64).astype(int)
    piece = np.repeat(np.arange(len(spans)), steps + 1)
    step = np.arange(len(piece)) - (np.cumsum(steps + 1) - steps - 1)[piece]
    # Stop just short of the next piece, whose acceleration may differ.
    times = knots[piece] + spans[piece] * np.minimum(step / steps[piece], 1 - 1e-6)
    return times, (spans[piece] <= _CLOSE) & (step > 0) & (step < steps[piece])
