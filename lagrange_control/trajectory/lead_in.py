"""A trajectory for any controller: with a slow move to its start, and ending at rest."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.plan import Planner
from lagrange_control.trajectory.to_rest import stop_points
from lagrange_control.trajectory.trajectory import Trajectory

_SPEED = 0.3  # rad/s at most, on the way to the first point
_SHORTEST = 2.0  # s
_ACCELERATION = 2.5  # rad/s², of a run-up and of a stop


def with_lead_in(model: Model, trajectory: Trajectory, here: Array) -> tuple[Trajectory, float]:
    """The whole motion from `here`, checked against the limits, and how long its lead-in takes.

    It names every joint and has velocities, which joint_trajectory_controller needs to be smooth.
    """
    envelope = Envelope(model)
    settings = {"allow_partial_joints_goal": True, "blend_acceleration": _ACCELERATION}
    planner = Planner(envelope, ControlSettings().updated(settings))
    knots = trajectory.times
    states = planner.prepare(trajectory, here).path.sample_many(knots)
    # A moving end gets a stop, and a moving start a run-up, which is a stop played backwards.
    after, stop = stop_points(states[-1] * [[1], [1], [0]], planner.limits)
    before, run_up = stop_points(states[0] * [[1], [-1], [0]], planner.limits)
    knots = np.concatenate([knots[0] - before[:0:-1], knots, knots[-1] + after[1:]])
    q, v, a = np.vstack([run_up[:0:-1] * [[1], [-1], [1]], states, stop[1:]]).transpose(1, 0, 2)
    speed = np.minimum(_SPEED * envelope.radian, envelope.velocity / 4)
    lead = max(float(np.max(1.875 * abs(q[0] - here) / speed)), _SHORTEST)  # a quintic's peak
    rest = np.zeros_like(here)
    times = np.concatenate([[0.0], knots - knots[0] + lead])
    whole = Trajectory(
        times,
        np.vstack([here, q]),
        np.vstack([rest, v]),
        None if trajectory.accelerations is None else np.vstack([rest, a]),
        joint_names=model.joint_names,
    )
    planner.prepare(whole, here)
    return whole, lead
