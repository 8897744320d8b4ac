"""A motion that shows any robot off, within its limits."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import TrajectoryError
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.spline import Spline, hermite
from lagrange_control.trajectory.trajectory import Trajectory

_DURATION = 8.0
_RAMP = 2.0
_HEADROOM = 0.8  # of each velocity and effort limit, so that feedback has the rest


def demo_motion(model: Model, start: Array | None = None) -> Trajectory:
    """From `start` and back, with every joint swinging at a frequency of its own."""
    envelope = Envelope(model)
    start = model.robot.values("nearest_zero") if start is None else start
    times = np.linspace(0.0, _DURATION, 401)
    index = np.arange(len(start))
    omega = 2 * np.pi * (0.2 + 0.15 * (index * 0.618 % 1))
    amplitude = np.minimum.reduce(
        [
            0.8 * envelope.radian,
            0.35 * (envelope.upper - envelope.lower),
            0.5 * envelope.velocity / omega,
        ]
    )
    center = np.clip(start, envelope.lower + 1.3 * amplitude, envelope.upper - 1.3 * amplitude)
    phase = omega * times[:, None] + 2.0 * index
    sin, cos = amplitude * np.sin(phase), amplitude * np.cos(phase)
    x, dx, ddx = center - start + sin, omega * cos, -(omega**2) * sin
    w, dw, ddw = _window(times)
    q, v, a = w * x, dw * x + w * dx, ddw * x + 2 * dw * dx + w * ddx

    size = np.ones(len(start))
    for _ in range(30):
        state = (start + size * q, size * v, size * a)
        tau = model.inverse_dynamics(*state) + model.friction(state[1])
        load = np.maximum(abs(tau) / envelope.effort, abs(state[1]) / envelope.velocity).max(axis=0)
        # Gravity alone may take more than the headroom, so what counts is the share of the rest.
        still = np.minimum(abs(model.gravity(start)) / envelope.effort, 1.0)
        strained = load > still + _HEADROOM * (1 - still)
        if not strained.any():
            return Trajectory(times, *state, joint_names=model.joint_names)
        size *= np.where(strained, 0.7, 0.9)
    names = ", ".join(np.array(model.joint_names)[strained])
    raise TrajectoryError(
        f"The effort limit of {names} is too low to move from the start. See `lagrange check`, "
        "and set joint.<name>.effort if the description is wrong."
    )


def _window(times: Array) -> Array:
    """From 0 up to 1 and down again, with two derivatives."""
    knots = np.array([0.0, _RAMP, _DURATION - _RAMP, _DURATION])
    levels = np.array([[0.0], [1.0], [1.0], [0.0]])
    window = Spline(knots, hermite(knots, levels, 0 * levels, 0 * levels), levels[-1])
    return window.sample_many(times).transpose(1, 0, 2)
