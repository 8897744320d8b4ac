"""An arm of builds.py under a controller that knows its drives roughly, as after tuning."""

from types import SimpleNamespace

import numpy as np

import lagrange_control as lc
from support import builds, sweep

# `lagrange tune` gave about these, for the joints below.
GAINS = {
    "ur": {
        "profile": "ur",
        "arm_adds_friction": 0,
        "natural_frequency": [14, 13, 30],
        "damping_ratio": 0.4,
        "min_stiffness": [1400, 1400, 450],
    },
    "openarm": {
        "profile": "openarm",
        "natural_frequency": [7, 10, 27],
        "damping_ratio": [0.6, 0.45, 0.55],
        "roll_off": [0.025, 0.022, 0.004],
        "min_stiffness": [14, 15, 7.5],
    },
}
JOINTS = {"ur": [0, 1, 3], "openarm": [0, 3, 5]}


class Rig:
    """With `is_tuned` false, the controller has the maker's URDF and its defaults."""

    def __init__(self, family, flaws=(), *, joints=None, rate=250.0, is_tuned=True, **settings):
        self.case = case = sweep.named(family, joints or JOINTS[family], rate=rate)
        build, robot = case.build | dict(flaws), case.robot()
        if is_tuned:
            friction = np.add(build["coulomb"], build["bearing"])
            drives = {"armature": build["rotor"], "damping": build["viscous"], "friction": friction}
            robot = robot.with_values(**drives, load_friction=[build["load_friction"]] * 3)
            settings = {"loop_delay": 0.005, **GAINS[family]} | settings
        settings = {"profile": "ros2_control", "avoid_collisions": False} | settings
        self.arm, self.period = builds.Arm(**build, seed=1), 1 / rate
        self.controller = lc.Controller(lc.Model(robot), rate=rate, **settings)
        self.takes_effort = settings.get("command_interface") == "position" and family == "ur"
        self.controller.engage()

    @classmethod
    def tuned(cls, case, result, **settings):
        """Any case of sweep.py, under what `tune` gave for it."""
        rig = cls.__new__(cls)
        rig.case, rig.arm, rig.period = case, case.arm(seed=1), 1 / case.rate
        rig.controller = lc.Controller(lc.Model(result.robot), **result.settings | settings)
        rig.takes_effort = bool(case.has("servo_integral"))
        rig.controller.engage()
        return rig

    def tool_shift(self, before):
        """How far the motors have let the tool go, which leaves out the flex of the gears."""
        model, tool = self.controller.model, self.case.build["tool"]
        shift = model.pose(before, tool) - model.pose(self.arm.position, tool)
        return np.linalg.norm(shift[:3, 3])

    def travel_while_frozen(self, joint, speed):
        """How far a joint goes from when its encoder freezes until the handback is due."""
        self.run(0.4)
        along, cruise = -speed * np.eye(len(self.arm.link))[joint], 0.4 if speed == 1 else 4.0
        offsets = np.outer([0, 0.15, 0.15 + cruise, 0.3 + cruise], along)
        self.follow([0, 0.3, 0.3 + cruise, 0.6 + cruise], offsets, np.outer([0, 1, 1, 0], along))
        before = self.run(0.45).link[-1]
        self.assert_engaged()
        after = self.run(3.0, frozen=joint, until=lambda: self.controller.is_open_loop).link
        return abs(after - before)[:, joint].max()

    def run(self, seconds, *, frozen=None, until=lambda: False):
        """The true motion. A `frozen` joint's readings stay as they are now."""
        arm, held, rows = self.arm, self.arm.measure(), []
        for _ in range(round(seconds / self.period)):
            t, q, v, effort = vars(arm.measure()).values()
            if frozen is not None:
                q[frozen], v[frozen] = held.position[frozen], held.velocity[frozen]
            self.command = self.controller.step(t, q, v, effort if self.takes_effort else None)
            rows.append(
                np.array([arm.link, arm.velocity, self.controller.cycle.q_d - arm.position])
            )
            arm.step(self.command, self.period)
            if until():
                break
        link, speed, error = np.swapaxes(rows, 0, 1)
        return SimpleNamespace(link=link, speed=speed, error=error)

    def into_wall(self, up, travel):
        """The force in each cycle, as the shoulder takes the tool into 30 kN/m above or below."""
        self.run(0.5)
        surface, forces = self.arm.tool[2] + 0.005 * up, []

        def press():
            forces.append(3e4 * max(up * (self.arm.tool[2] - surface), 0))
            self.arm.push([0, 0, -up * forces[-1]])

        self.follow([0, 2], [[0, 0, 0], [0, -up * travel, 0]])
        self.run(5.0, until=press)
        return np.array(forces)

    def without_commands(self, seconds):
        """The farthest that the tool goes while the motors keep the last command."""
        start, distances = self.arm.tool, []
        for _ in range(round(seconds / self.period)):
            self.arm.step(self.command, self.period)
            distances.append(np.linalg.norm(self.arm.tool - start))
        return max(distances)

    def follow(self, times, offsets, speeds=0.0):
        """Through offsets from the present reference, which are the same for all joints."""
        q = self.controller.cycle.q_d + np.array(offsets).reshape(len(times), -1)
        return self.controller.follow(lc.Trajectory(times, q, 0 * q + np.c_[speeds], 0 * q))

    def swing(self):
        """The worst joint's RMS error over the swing of sweep.py."""
        self.run(0.5)
        self.goal = self.follow(sweep.SWING_TIME * np.arange(3), [0, sweep.SWING, 0])
        return np.sqrt(np.mean(self.run(2 * sweep.SWING_TIME).error ** 2, axis=0)).max()

    def assert_engaged(self):
        assert self.controller.mode == "engaged", self.controller.cause
