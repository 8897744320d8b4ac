"""A Franka in MuJoCo, driven through the profile `franka` at 1 kHz, one cycle late."""

import numpy as np

import lagrange_control as lc
from support.mujoco_arm import MujocoArm


def follow_in_mujoco(robot, motion):
    """The worst error, share of effort and torque rate. The arm adds gravity and friction."""
    arm = MujocoArm(robot, motion.positions[0])
    arm.model.dof_armature[arm.order] = [0.195] * 4 + [0.074] * 3  # unknown to the controller
    arm.model.dof_damping[:] = arm.model.dof_frictionloss[:] = 0
    model = lc.Model(robot)
    controller = lc.Controller(model, profile="franka", rate=1000.0)
    controller.engage()
    waiting, rows = np.zeros(7), []
    for cycle in range(round(1000 * motion.duration) + 500):
        if cycle == 300:
            controller.follow(motion)
        q, v = arm.state
        command, gravity = controller.step(cycle / 1000, q, v), model.gravity(q)
        arm.step(waiting + gravity, 0.001)
        effort = (command + gravity) / robot.values("effort")
        rows.append([q - motion.sample(cycle / 1000 - 0.3)[0], effort, 1000 * (command - waiting)])
        waiting = command
    return np.abs(rows).max(axis=(0, 2))
