"""Runs whose commands the release f957146 recorded, in test/released/commands.npz.

That release kept an impedance law's matrices while the arm moved less than 1 mrad, which was
turned off for the recording.
"""

import numpy as np

import lagrange_control as lc

POSE = np.array([0.2, -1.0, 1.0, -0.6, 0.8, 0.1])
LAWS = [
    "computed_torque",
    "passivity",
    "robust",
    "adaptive",
    "pid",
    "joint_impedance",
    "cartesian_impedance",
]
CASES = {law: {"law": law} for law in (*LAWS, "gravity_compensation")} | {
    "delays": {"feedforward_lead": 0.004, "velocity_lag": 0.002, "min_stiffness": 300},
    "payload": {"payload_mass": 2.0, "payload_center": [0.02, 0.0, 0.1]},
    "rate limit": {"torque_rate_limit": 20},
    "feedback limit": {"feedback_limit": 0.3},
    "gravity of its own": {"profile": "ur", "command_scale": 2.0},
    "standby": {"profile": "ros2_control"},
    "effort limit": {"robot": {"effort": [150, 38.9, 150, 28, 28, 28]}},
    "position limit": {"robot": {"upper": {"elbow_joint": 1.03}}},
}
RATES = 100.0, 250.0, 1000.0


def commands(name, rate, **more):
    """Every tenth of a UR5's, whose states stray smoothly from a small move."""
    settings = CASES[name] | more
    robot = lc.load_robot("ur5", armature=0.1, damping=1.0, **settings.pop("robot", {}))
    controller = lc.Controller(lc.Model(robot), rate=rate, avoid_collisions=False, **settings)
    if name != "standby":
        controller.engage()
    if name not in ("standby", "gravity_compensation"):
        rest = np.zeros((2, 6))
        controller.follow(lc.Trajectory([0, 0.7], [POSE, POSE + 0.02], rest, rest))
    rows, frequencies = [], np.arange(5.0, 11.0)
    for t in np.arange(60) / rate:
        q = POSE + 0.004 * (1 - np.cos(frequencies * t))
        rows.append(controller.step(t, q, 0.004 * frequencies * np.sin(frequencies * t)))
    return np.array(rows[9::10])
