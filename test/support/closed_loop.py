"""A controller and a plant, stepped together, with a way to tamper with the states."""

import numpy as np

import lagrange_control as lc

POSE = np.array([0.2, -1.0, 1.0, -0.6, 0.8, 0.1])  # of the UR5, clear of every limit


def move(start, end, duration, **options):
    """One quintic from rest to rest."""
    rest = np.zeros((2, len(start)))
    return lc.Trajectory([0, duration], [start, end], rest, rest, **options)


def cruise(start, speed, duration):
    """Up to `speed` within half a second, and then steadily on."""
    speed = speed * np.ones(len(start))
    q = [start, start + speed / 4, start + speed * (duration - 0.25)]
    return lc.Trajectory([0, 0.5, duration], q, [0 * speed, speed, speed])


class Bench:
    def __init__(self, robot="ur5", start=POSE, *, rate=250.0, plant=None, **settings):
        self.model = lc.Model(lc.load_robot(robot) if isinstance(robot, str) else robot)
        self.controller = lc.Controller(self.model, rate=rate, **settings)
        self.plant = lc.Plant(self.model, position=start, **(plant or {}))
        self.period = 1 / rate
        self.commands, self.references, self.velocities = [], [], []

    def run(self, duration, tamper=lambda q, v: (q, v)):
        for _ in range(round(duration / self.period)):
            state = self.plant.measure()
            command = self.controller.step(state.time, *tamper(state.position, state.velocity))
            self.plant.step(command, self.period)
            self.commands.append(command)
            self.references.append(self.controller.cycle[4:7])
            self.velocities.append(self.plant.velocity)
        return self

    def largest_torque_step(self):
        return abs(np.diff(self.commands, axis=0)).max()

    def assert_at_rest(self, position=None, within=1e-3):
        robot, q = self.model.robot, self.plant.position
        assert abs(self.plant.velocity).max() < 5e-3
        assert (robot.values("lower") <= q).all()
        assert (q <= robot.values("upper")).all()
        if position is not None:
            np.testing.assert_allclose(q, position, atol=within)

    def assert_reference_is_smooth(self, acceleration=15.0):
        q, v, _ = np.array(self.references).transpose(1, 0, 2)
        assert abs(np.diff(v, axis=0)).max() < acceleration * self.period
        drift = np.diff(q, axis=0) - (v[1:] + v[:-1]) / 2 * self.period
        assert abs(drift).max() < acceleration * self.period**2


class Table(Bench):
    """The UR5's tool is sent `depth` down, through a table of 20 kN/m that is `gap` below it."""

    def __init__(self, *, gap, duration, depth=0.15, **settings):
        super().__init__(lc.load_robot("ur5", armature=0.1), rate=500, **settings)
        self.tool, self.forces = self.model.robot.tip, []
        self.surface = self.model.pose(POSE, self.tool)[2, 3] - gap
        down = np.linalg.solve(self.model.jacobian(POSE, self.tool), [0, 0, -depth, 0, 0, 0])
        self.goal = self.controller.follow(move(POSE, POSE + down, duration))

    def run(self, duration):
        for _ in range(round(duration / self.period)):
            depth = self.surface - self.model.pose(self.plant.position, self.tool)[2, 3]
            self.forces.append(20_000 * max(depth, 0.0))
            self.plant.push([0, 0, self.forces[-1]], duration=self.period)
            super().run(self.period)
        return self
