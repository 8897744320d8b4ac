"""A table for the arms in MuJoCo, and the task of wiping a circle on it."""

from dataclasses import dataclass

import numpy as np

import lagrange_control as lc
from support.geared_arm import STEP, GearedArm

FORCE, RADIUS, TURN = 10.0, 0.05, 4.0  # N, m, and s for one circle
HYBRID = {"law": "cartesian_impedance", "cartesian_stiffness": [3000, 3000, 0, 60, 60, 60]}
TOOLS = {"iiwa14_drake": "iiwa_link_7", "fr3_hand": "fr3_link7", "ur5e_ros2": "wrist_3_link"}
TOOLS["panda"] = "panda_link7"
BIAS = np.array([4.0, -3.0, 6.0, 0.2, -0.1, 0.3])


class ArmAtTable(GearedArm):
    """The table is 2 cm under the tool, and ends `edge` m along y. It shares no code with Plant.

    MuJoCo's own contacts make a sliding force jump, so this is a spring with Coulomb friction.
    """

    def __init__(self, folder, build, stiffness=3e4, tilt=0.17, edge=np.inf):
        super().__init__(folder, build)
        self.tool, self.force, self.stiffness = TOOLS[build.name], np.zeros(3), stiffness
        self._body = self._model.body(self.tool).id
        self.mujoco.mj_forward(self._model, self._data)
        self.normal = np.array([np.sin(tilt), 0.0, np.cos(tilt)])
        self.origin, self._edge = self.point - [0, 0, 0.02], edge
        self._jacobian = np.zeros((3, self._model.nv))
        self.tool_velocity = np.zeros(3)

    point = property(lambda self: self._data.xpos[self._body].copy())

    def step(self, command, duration):
        model, data = self._model, self._data
        torque = np.clip(command, -self.effort_limit, self.effort_limit)
        self._under_way.append((self._steps + round(self.build.delay / STEP), torque))
        for _ in range(round(duration / STEP)):
            if self._under_way and self._under_way[0][0] <= self._steps:
                data.qfrc_applied[self._motors] = self._under_way.popleft()[1]
            self.mujoco.mj_step1(model, data)
            self.mujoco.mj_jacBody(model, data, self._jacobian, None, self._body)
            point, self.tool_velocity = self.point, self._jacobian @ data.qvel
            self.force = force = self._contact(point - self.origin, self.tool_velocity)
            x, y, z = point - data.xipos[self._body]
            a, b, c = force
            data.xfrc_applied[self._body] = a, b, c, y * c - z * b, z * a - x * c, x * b - y * a
            self.mujoco.mj_step2(model, data)
            self._steps += 1

    def _contact(self, point, velocity):
        depth, sinking = -point @ self.normal, -velocity @ self.normal
        if point[1] > self._edge:
            self._edge = -np.inf  # the tool does not come back onto it
        if depth <= 0 or point[1] > self._edge:
            return np.zeros(3)
        sliding = velocity + sinking * self.normal
        pressure = max(self.stiffness * (depth + 0.002 * sinking), 0.0)
        return pressure * (self.normal - 0.2 * sliding / np.sqrt(sliding @ sliding + 0.003**2))

    def measure_wrench(self):
        """With the weight of all beyond the tool's origin, a bias, and 0.3 N of noise."""
        data, body = self._data, self._body
        weight = self._model.body_subtreemass[body] * self._model.opt.gravity
        wrench = np.array(
            [self.force + weight, np.cross(data.subtree_com[body] - self.point, weight)]
        )
        noise = self._random.normal(0, [0.3] * 3 + [0.01] * 3)
        return (wrench @ data.xmat[body].reshape(3, 3)).ravel() + BIAS + noise


@dataclass
class Wipe:
    """In N, s, m and m/s. Errors are over the circle, and the ripple over the rest before it."""

    impact: float
    settling: float
    ripple: float
    force_error: float
    path_error: float
    speed: float  # the highest
    speed_at_end: float
    cause: str


def wipe(arm, *, sensor=0.0, rest=3.0, turns=1.0, force=FORCE, tuned=None, **settings):
    """Press down, rest, and draw a circle. The sensor works for `sensor` seconds.

    The controller knows nothing of the table. A geared arm needs the result of `lc.tune`.
    """
    build, rows, start = arm.build, [], arm.model.pose(arm.start, arm.tool)
    model, base = (
        (lc.Model(tuned.robot), tuned.settings) if tuned else (arm.model, {"rate": build.rate})
    )
    controller = lc.Controller(model, **base | HYBRID | {"tool_link": arm.tool} | settings)
    controller.engage()
    while arm.time < rest + turns * TURN:
        time, pose = max(arm.time - rest, 0.0), start.copy()
        eased = 1 - np.exp(-time / 0.2)
        angle, rate = 2 * np.pi / TURN * np.array([time - 0.2 * eased, eased])
        pose[:2, 3] += RADIUS * np.array([np.cos(angle) - 1, np.sin(angle)])
        twist = RADIUS * rate * np.array([-np.sin(angle), np.cos(angle), 0, 0, 0, 0])
        if controller.mode == "engaged" and len(rows) % round(build.rate / 125) == 0:
            controller.set_target(pose, twist, wrench=[0, 0, -force, 0, 0, 0])
        if arm.time < sensor:
            controller.set_measured_wrench(arm.measure_wrench())
        state = arm.measure()
        off_path = np.linalg.norm((arm.point - pose[:3, 3])[:2])
        velocity = state.velocity if build.rotor else arm.velocity
        arm.step(controller.step(state.time, state.position, velocity), 1 / build.rate)
        rows.append((arm.time, arm.force[2], off_path, np.linalg.norm(arm.tool_velocity)))
    arm.rows = np.array(rows)
    t, pressed, off_path, speed = arm.rows.T
    error, circling = pressed - force, t > rest - 0.01
    return Wipe(
        impact=pressed[t < rest].max(),
        settling=t[(t < rest) & (abs(error) > 0.1 * force)].max(),
        ripple=np.ptp(pressed[(t > rest - 0.3) & (t < rest)]) / 2,
        force_error=np.sqrt(np.mean(error[circling] ** 2)),
        path_error=off_path[circling].max(),
        speed=speed.max(),
        speed_at_end=speed[t > t[-1] - 0.2].max(),
        cause=controller.cause,
    )
