"""A trajectory made ready for any controller: led in slowly, and ending at rest."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.plan import Planner
from lagrange_control.trajectory.reference import stop_from
from lagrange_control.trajectory.trajectory import Trajectory

_SPEED = 0.3  # rad/s at most, on the way to the first point
_SHORTEST = 2.0  # s


def with_lead_in(model: Model, trajectory: Trajectory, here: Array) -> tuple[Trajectory, float]:
    """The whole motion from `here`, checked against the limits, and how long its lead-in takes.

    It names every joint and has velocities, which joint_trajectory_controller needs to be smooth.
    """
    envelope = Envelope(model)
    planner = Planner(envelope, ControlSettings().updated({"allow_partial_joints_goal": True}))
    path = planner.prepare(trajectory, here).path
    knots = path.knots
    q, v, a = path.sample_many(knots).transpose(1, 0, 2)
    # A moving start gets a run-up, which is a stop played backwards.
    if v[0].any():
        before, states = stop_from(
            np.array([q[0], -v[0], 0 * v[0]]), envelope, planner.acceleration / 4
        )
        run_up = (states[:0:-1] * np.array([[1], [-1], [1]])).transpose(1, 0, 2)
        q, v, a = (np.vstack(parts) for parts in zip(run_up, (q, v, a), strict=True))
        knots = np.concatenate([knots[0] - before[:0:-1], knots])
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
