"""Arms that differ from their URDF, and logs whose torques are known."""

from dataclasses import replace

import numpy as np

from lagrange_control import Log, Model
from lagrange_control.description.inertial import Inertial


def perturbed(robot, seed=0):
    """`robot` with links a quarter off, and with rotors, friction and offsets."""
    rng = np.random.default_rng(seed)
    inertials = {}
    for link in robot.links:
        old, scale = link.inertial, rng.uniform(0.75, 1.25)
        center = old.center + rng.normal(0, 0.01, 3)
        inertia = scale * rng.uniform(0.8, 1.2) * np.array(old.inertia)
        if old.mass:
            inertials[link.name] = Inertial.from_arrays(scale * old.mass, center, inertia)
    size = np.linspace(1, 0.3, len(robot.joint_names))
    ranges = {"armature": (0.1, 0.3), "damping": (0.5, 1.5), "friction": (0.5, 1.5)}
    ranges["torque_offset"] = (-0.3, 0.3)
    drives = {name: size * rng.uniform(*ends, len(size)) for name, ends in ranges.items()}
    return robot.with_inertials(inertials).with_values(**drives)


def waves(robot, time, seed=0, amplitude=0.3):
    """Position, velocity and acceleration: three sines a joint, around the middle of its range."""
    rng = np.random.default_rng(seed)
    lower, upper = (np.clip(robot.values(end), -3, 3) for end in ("lower", "upper"))
    rates = rng.uniform(0.7, 5, (3, 1, len(lower)))
    phase = rates * time[:, None] + rng.uniform(0, 6, rates.shape)
    size = amplitude * np.minimum(1, (upper - lower) / 2)
    terms = np.sin(phase), rates * np.cos(phase), -(rates**2) * np.sin(phase)
    q, v, a = (size * term.sum(axis=0) for term in terms)
    return q + (lower + upper) / 2, v, a


def torque(robot, q, v, a):
    model = Model(robot)
    load = model.inverse_dynamics(q, v, a)
    return load + model.friction(v, load=load)


def measured(robot, time=None, *, seed=0, noise=0.02, amplitude=0.3):
    """A log of `waves`, with noise in position and effort, and no velocities."""
    time = np.arange(0, 12, 0.005) if time is None else time
    q, v, a = waves(robot, time, seed, amplitude)
    jitter = np.random.default_rng([seed, 1]).normal(0, noise, (2, *q.shape))
    effort = torque(robot, q, v, a) + jitter[0]
    return Log(robot.joint_names, time, position=q + 1e-3 * jitter[1], effort=effort)


def rows_of(log, rows):
    """A log of some of the rows."""
    return replace(log, time=log.time[rows], **{k: x[rows] for k, x in log.channels.items()})


def torque_error(robot, truth):
    """‖τ − τ_true‖ / ‖τ_true‖ on a motion that no test fits."""
    states = waves(truth, np.linspace(0, 20, 300), seed=99)
    expected = torque(truth, *states)
    return np.linalg.norm(torque(robot, *states) - expected) / np.linalg.norm(expected)


def assert_possible(robot):
    """Every link has mass and obeys the triangle inequality, or is empty. No drive gives energy."""
    for link in robot.links:
        small, middle, large = np.linalg.eigvalsh(link.inertial.inertia)
        assert link.inertial.mass > 0 or (link.inertial.mass == large == 0), link.name
        assert small >= -1e-15 and small + middle >= large * (1 - 1e-9), link.name
    for drive in (*robot.joints, *robot.couplings):
        assert min(drive.armature, drive.damping, drive.friction) >= 0, drive.name
