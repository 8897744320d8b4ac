"""The limits that a timing keeps, and how much of each a motion uses."""

# ruff: noqa: RUF009

from dataclasses import dataclass

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.schema import Group, PerJoint, setting

# Without a jerk limit the acceleration would jump. Franka's limits have about this ratio.
_JERK_PER_SPEED = 2000.0  # 1/s²
_USUAL_SPEED = 10.0  # rad/s or m/s: stands in for a higher or missing limit in that ratio


@dataclass(frozen=True)
class RetimeOptions(Group):
    effort_share: float = setting(0.8, low=0.001, high=1)
    """The share of each effort and torque-rate limit."""
    velocity_share: float = setting(0.8, low=0.001, high=1)
    """The share of each velocity limit."""
    acceleration_limit: PerJoint = setting(None, unit="rad/s² or m/s²", low=1e-4)
    """The highest acceleration."""
    jerk_limit: PerJoint = setting(None, unit="rad/s³ or m/s³", low=1e-4)
    """The highest jerk."""
    torque_rate_limit: PerJoint = setting(None, unit="N·m/s", low=1e-6)
    """How fast a torque may change."""
    tolerance: float | None = setting(None, unit="rad or m", low=0, high=0.1)
    """How far the curve may pass from a point. By default 0.0001, or a recording's noise."""


class TimingLimits:
    """`bounds` has an array for each kind of limit, which is infinite where a joint has none."""

    def __init__(self, model: Model, options: RetimeOptions) -> None:
        model.robot.require_motors("Timing a path")
        self.model, self.options = model, options
        names, velocity = model.joint_names, model.robot.values("velocity")
        jerk = options.jerk_limit.resolve(names, np.inf)
        rate = options.torque_rate_limit.resolve(names, np.inf)
        self.given: dict[str, Array] = {
            "velocity": options.velocity_share * velocity,
            "effort": options.effort_share * model.robot.values("effort"),
            "acceleration": options.acceleration_limit.resolve(names, np.inf),
            "jerk": jerk,
            "torque rate": options.effort_share * rate,
        }
        smooth = _JERK_PER_SPEED * np.minimum(velocity, _USUAL_SPEED)
        self.bounds = {**self.given, "jerk": np.where(np.isfinite(jerk), jerk, smooth)}

    def has(self, kind: str) -> bool:
        """Whether any joint has a limit of this kind."""
        return bool(np.isfinite(self.bounds[kind]).any())

    def demands(self, times: Array, q: Array, v: Array, a: Array) -> dict[str, Array]:
        """What a motion asks of each limit. Rates are those over the step to the next time.

        The torque rate leaves out Coulomb friction, which jumps when a joint turns round.
        """
        rigid = self.model.inverse_dynamics(q, v, a)
        smooth = rigid + v @ self.model.mechanism.drives.damping_matrix

        def rate(values: Array) -> Array:
            steps = np.diff(values, axis=0) / np.diff(times)[:, None]
            return np.vstack([steps, np.zeros_like(values[:1])])

        effort = rigid + self.model.friction(v, load=rigid)
        kinds = ("velocity", "effort", "acceleration", "jerk", "torque rate")
        return dict(zip(kinds, (v, effort, a, rate(a), rate(smooth)), strict=True))
