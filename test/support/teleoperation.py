"""Two arms of builds.py under the coupling, with a delay each way, a hand and a wall."""

from collections import deque

import numpy as np

import lagrange_control as lc
from lagrange_control.arms.teleoperation import Coupling
from support import builds

TICK = 0.001


class Pair:
    def __init__(self, model, build=builds.QDD_LIKE, seed=0, delay=0.02, **settings):
        self.leader, self.follower = (builds.Arm(**build, seed=seed + k) for k in (0, 1))
        settings = {"profile": "ros2_control", "command_interface": "mit", "rate": 250} | settings
        self.controllers = [
            lc.Controller(model, **settings | {"law": Coupling, "law_parameters": [f"leads={k}"]})
            for k in (1, 0)
        ]
        self.period = 1 / settings["rate"]
        self.lines = [deque([None] * round(delay / self.period)) for _ in range(2)]
        self.inertia = model.mass_matrix(build["pose"]).diagonal() + 0.001
        for controller in self.controllers:
            controller.engage()

    def run(self, seconds, world):
        """`world()` sets the forces every millisecond. What it returns is gathered."""
        rows, arms = [], (self.leader, self.follower)
        for _ in range(round(seconds / self.period)):
            commands = []
            for k, (arm, controller) in enumerate(zip(arms, self.controllers, strict=True)):
                state = arm.measure()
                controller._loop.config.law.other = self.lines[1 - k].popleft()
                commands.append(controller.step(state.time, state.position, state.velocity))
                self.lines[k].append(controller.cycle)
                assert controller.mode == "engaged", controller.cause
            for _ in range(round(self.period / TICK)):
                rows.append(world())
                for arm, command in zip(arms, commands, strict=True):
                    arm.step(command, TICK)
        return np.array(rows)

    def guide(self, q, v):
        """Hands that take every joint of the leader along, as couples between its links."""
        arm = self.leader
        torque = self.inertia * (40**2 * (q - arm.link) + 60 * (v - arm.link_velocity))
        torque += 20 * (q - arm.link)
        arm.data.xfrc_applied[:] = 0
        for body, couple in zip(
            arm.model.jnt_bodyid, torque[:, None] * arm.data.xaxis, strict=True
        ):
            arm.data.xfrc_applied[body, 3:] += couple
            arm.data.xfrc_applied[arm.model.body_parentid[body], 3:] -= couple
        return torque

    def swing(self):
        """Every joint goes 0.4 rad out and back in 3 s. Rows: both positions, and the torque."""
        start, began, w = self.leader.link.copy(), self.leader.time, 2 * np.pi / 3

        def world():
            t = self.leader.time - began
            torque = self.guide(start + 0.2 * (1 - np.cos(w * t)), 0.2 * w * np.sin(w * t))
            return np.array([self.leader.position, self.follower.position, torque])

        return self.run(3.0, world)

    def press(self, direction, force=10.0, seconds=2.0):
        """A hand pushes the leader's tool, and the follower meets a wall of 10 kN/m after 2 cm.

        The hand is a force that rises in 0.5 s, and a damper. Rows: its force, and the wall's.
        """
        leader, follower, n = self.leader, self.follower, np.array(direction, float)
        wall, began = follower.tool @ n + 0.02, leader.time
        last, h = [leader.tool, follower.tool], TICK
        leader.data.xfrc_applied[:] = 0

        def world():
            here, there = leader.tool, follower.tool
            hand = force * min((leader.time - began) / 0.5, 1) * n - 20 * (here - last[0]) / h
            depth = there @ n - wall
            push = (depth > 0) * max(1e4 * depth + 10 * (there - last[1]) @ n / h, 0.0)
            leader.push(hand)
            follower.push(-push * n)
            last[:] = here, there
            return hand @ n, push

        return self.run(seconds, world)
