"""A controller on MuJoCo's arm, one cycle late, with a hand that pushes on the tool."""

from functools import cache

import numpy as np

import lagrange_control as lc
from support.arms import robot_of
from support.mujoco_arm import MujocoArm

POSES = {
    "ur5_with_rotors": [0, -1.2, 1.4, -1.0, 1.0, 0],
    "seven_axis": [0, 0.6, 0, -1.2, 0, 0.8, 0],
}


@cache
def model_of(name):
    return lc.Model(robot_of(name))


def arm_and_pose(name):
    return model_of(name), np.array(POSES[name], dtype=float)


def waves(start, duration, amplitude=0.3):
    """From rest, each joint swings ±amplitude at a frequency of its own, from 0.3 to 0.5 Hz."""
    t = np.linspace(0, duration, round(50 * duration) + 1)[:, None]
    w = 2 * np.pi * np.linspace(0.3, 0.5, len(start))
    cos, sin = amplitude * np.cos(w * t), amplitude * np.sin(w * t)
    return lc.Trajectory(t[:, 0], start + amplitude - cos, w * sin, w * w * cos)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


class LateArm:
    """`noise` is the standard deviation of velocity, and a hundredth of it that of position."""

    def __init__(self, model, start, *, payload=0.0, noise=0.0, **settings):
        self.model, self.noise, self.time = model, noise, 0.0
        self.controller = lc.Controller(model, **settings)
        self.arm = MujocoArm(model.robot, start, payload=payload)
        self._waiting = model.gravity(start)
        self._random = np.random.default_rng(0)

    def run(self, duration, force=None):
        """Afterwards `errors`, `velocities`, `commands` and `tool` hold this stretch of the run."""
        period, rows, data = 1 / self.controller.rate, [], self.arm.data
        tool = self.arm.model.body(self.arm.tool).id
        for _ in range(round(duration / period)):
            q, v = self.arm.state
            noise = self.noise * self._random.standard_normal((2, len(q)))
            command = self.controller.step(self.time, q + noise[0] / 100, v + noise[1])
            self.arm.step(self._waiting + self._pushed(force, tool), period)
            self._waiting, self.time = command, self.time + period
            # A stopped arm is its own reference, which must not pass for perfect tracking.
            error = (self.controller.cycle.q_d if self.controller.mode == "engaged" else np.nan) - q
            rows.append((error, v, command, data.xpos[tool].copy()))
        self.errors, self.velocities, self.commands, self.tool = map(
            np.array, zip(*rows, strict=True)
        )
        return self

    def _pushed(self, force, tool):
        if force is None:
            return 0.0
        jacobian = np.zeros((3, self.arm.model.nv))
        self.arm.mujoco.mj_jacBody(self.arm.model, self.arm.data, jacobian, None, tool)
        return (np.asarray(force) @ jacobian)[self.arm.order]
