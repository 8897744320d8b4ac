"""A position-controlled arm in MuJoCo, with a force sensor, a table, and a hand that pushes."""

import numpy as np

import lagrange_control as lc
from support import builds

PROBE = np.array([0.0, 0.0, 0.05])  # the point that touches, in the tool's frame


class ServoCell:
    """The controller has the maker's file and no tuning. The sensor has noise, bias and delay."""

    def __init__(self, gap=1.0, stiffness=3e4, *, sign=1, rate=500.0, build=None, **settings):
        self.arm = builds.Arm(**builds.UR_LIKE | builds.UR_SERVO | (build or {}))
        self.random, self.rate = np.random.default_rng(0), rate
        robot = lc.load_robot(builds.urdf_path(builds.UR["urdf"]), joints=builds.UR["joints"])
        self.model = lc.Model(robot)
        chosen = {"profile": "position", "rate": rate, "tool_link": "tool0"}
        self.controller = lc.Controller(self.model, **chosen | settings)
        self.controller.engage()
        self.hand, self._readings, self._sign = np.zeros(3), [], sign
        self.height, self.stiffness, self._depth = -np.inf, stiffness, 0.0
        self.run(0.4)
        self.height = self.arm.tool[2] - gap

    def run(self, seconds):
        """The table's force, and where the tool is, in each cycle."""
        arm, controller, rows = self.arm, self.controller, []
        for _ in range(round(seconds * self.rate)):
            state, depth = arm.measure(), max(self.height - arm.tool[2], 0.0)
            normal = max(self.stiffness * (depth + 0.003 * self.rate * (depth - self._depth)), 0.0)
            force, self._depth = self.hand + np.array([0, 0, normal * (depth > 0)]), depth
            arm.push(force)
            felt = force @ self.model.pose(arm.link, "tool0")[:3, :3]
            noise = self.random.normal([3, -2, 8, 0.1, 0, 0], [0.3] * 3 + [0.01] * 3)
            self._readings.append(np.r_[felt, np.cross(PROBE, felt)] + noise)
            command = controller.step(state.time, state.position, state.velocity)
            if len(self._readings) > 2:
                controller.set_measured_wrench(self._sign * self._readings.pop(0))
            arm.step(command, 1 / self.rate)
            rows.append([force[2] - self.hand[2], *arm.tool])
        return np.array(rows)[:, 0], np.array(rows)[:, 1:]
