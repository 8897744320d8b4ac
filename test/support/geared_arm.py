"""Geared arms in MuJoCo: the maker's links, behind motors that the URDF knows nothing of."""

import warnings
import xml.etree.ElementTree as ET
from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.simulation.sensor import Measurement
from support.arms import robot_of

STEP = 0.00025  # s
ARMS = {  # the pose, from which each joint swings by +0.4 rad
    "ur5e_ros2": [0.0, -1.4, 1.2, -1.0, -1.2, 0.3],
    "iiwa14_drake": [0.0, 0.4, 0.0, -1.4, 0.0, 0.8, 0.0],
    "fr3_hand": [0.0, -0.4, 0.0, -2.1, 0.0, 1.6, 0.5],
    "openarm_bimanual": [-0.6, -0.7, 0.0, 0.8, 0.0, -0.2, 0.0],
}
OWN_ARMS = {  # bundled and generated arms of the same kinds, which need no folder
    "ur5": ARMS["ur5e_ros2"],
    "seven_axis": ARMS["iiwa14_drake"],
    "panda": ARMS["fr3_hand"],
    "light_arm": ARMS["openarm_bimanual"],
}


@cache
def shipped(folder, name):
    """The arm's model as its maker describes it, without fingers or a second arm."""
    if name in OWN_ARMS:
        return lc.Model(robot_of(name))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lc.LagrangeWarning)
        names = lc.load_robot(path := folder / "robots" / f"{name}.urdf").joint_names
        joints = [joint for joint in names if "finger" not in joint and "right" not in joint]
        return lc.Model(lc.load_robot(path, joints=joints))


@dataclass(frozen=True)
class Build:
    """Rotors and friction are shares of each effort limit. Without rotors, the arm is rigid."""

    name: str
    rotor: float
    friction: float
    ringing: float  # Hz
    delay: float
    rate: float
    seed: int = 0

    @classmethod
    def drawn(cls, seed, arms=ARMS):
        rng = np.random.default_rng([seed, 12])
        return cls(
            list(arms)[seed % len(arms)],
            rotor=0.0 if rng.random() < 0.12 else round(rng.uniform(0.001, 0.02), 4),
            friction=0.0 if rng.random() < 0.12 else round(rng.uniform(0, 0.05), 4),
            ringing=round(rng.uniform(10, 60)),
            delay=int(rng.integers(1, 11)) / 1000,
            rate=float(rng.choice([100, 250, 500, 1000])),
            seed=seed,
        )


class GearedArm:
    """Each motor drives its link through a spring. The encoder, and so `position`, is the motor's.

    A tenth of the rotor's inertia is on the link's side, and the gear has 3% of damping. There is
    Coulomb friction, and as much viscous friction at 1 rad/s, or the URDF's if that is more.
    `model` lacks only the spring.
    """

    def __init__(self, folder, build, position=None):
        self.mujoco = mujoco = pytest.importorskip("mujoco")
        self.folder, self.build, self.shipped = folder, build, shipped(folder, build.name)
        robot = self.shipped.robot
        self.joint_names, self.effort_limit = robot.joint_names, robot.values("effort")
        self.start = start = np.array(
            (ARMS | OWN_ARMS)[build.name] if position is None else position
        )
        rotors, friction = build.rotor * self.effort_limit, build.friction * self.effort_limit
        friction, damping = (np.maximum(friction, robot.values(x)) for x in ("friction", "damping"))
        true = robot.with_values(armature=rotors, friction=friction, damping=damping)
        self.model = lc.Model(true)
        # The gears are the same wherever the arm starts, and ring at `ringing` in its usual pose.
        load = self.shipped.mass_matrix((ARMS | OWN_ARMS)[build.name]).diagonal() + 0.1 * rotors
        reduced = 0.9 * rotors * load / (0.9 * rotors + load)
        omega = 2 * np.pi * build.ringing

        spec = mujoco.MjSpec.from_string(_without_shapes(robot))
        spec.option.timestep = STEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for index, name in enumerate(self.joint_names if build.rotor else ()):
            body = spec.worldbody.add_body(mass=1e-9, inertia=[1e-9] * 3, explicitinertial=True)
            body.add_joint(name=f"motor {name}", armature=0.9 * rotors[index])
            gear = spec.add_tendon(name=name)
            gear.wrap_joint(f"motor {name}", 1.0)
            gear.wrap_joint(name, -1.0)
        self._model = model = spec.compile()
        self._links = self._motors = [model.joint(name).dofadr[0] for name in self.joint_names]
        model.dof_damping[:] = model.dof_frictionloss[:] = model.jnt_actfrclimited[:] = 0
        sag, gravity = 0.0, self.shipped.gravity(start)
        if build.rotor:
            self._motors = [model.joint(f"motor {name}").dofadr[0] for name in self.joint_names]
            model.dof_armature[self._links] = 0.1 * rotors
            model.tendon_stiffness[:] = reduced * omega**2
            model.tendon_damping[:] = 2 * 0.03 * reduced * omega
            sag = gravity / (reduced * omega**2)
        self._links, self._motors = np.array(self._links), np.array(self._motors)
        model.dof_frictionloss[self._motors], model.dof_damping[self._motors] = friction, damping
        model.dof_solref[:], model.dof_solimp[:, :2] = (2 * STEP, 1), 0.9999  # no creeping
        self._data = data = mujoco.MjData(model)
        mujoco.mj_setConst(model, data)
        data.qpos[self._links] = start - sag
        data.qpos[self._motors] = start
        data.qfrc_applied[self._motors] = gravity
        self._steps, self._under_way = 0, deque()
        self._random = np.random.default_rng(build.seed)

    time = property(lambda self: self._steps * STEP)
    position = property(lambda self: self._data.qpos[self._motors])
    velocity = property(lambda self: self._data.qvel[self._motors])

    @property
    def speed(self):
        """That of the fastest motor or link."""
        return float(abs(self._data.qvel).max())

    def measure(self):
        """An encoder with steps of 0.01 mrad, and 1 mrad/s of noise on the velocity."""
        noise = self._random.normal(0, 1e-3, len(self._motors))
        effort = self._data.qfrc_applied[self._motors]
        return Measurement(self.time, self.position.round(5), self.velocity + noise, effort)

    def step(self, command, duration):
        torque = np.minimum(np.maximum(command, -self.effort_limit), self.effort_limit)
        self._under_way.append((self._steps + round(self.build.delay / STEP), torque))
        end = self._steps + round(duration / STEP)
        while self._steps < end:
            if self._under_way and self._under_way[0][0] <= self._steps:
                self._data.qfrc_applied[self._motors] = self._under_way.popleft()[1]
            until = min(self._under_way[0][0], end) if self._under_way else end
            self.mujoco.mj_step(self._model, self._data, nstep=until - self._steps)
            self._steps = until


def _without_shapes(robot):
    """The URDF for MuJoCo's own parser, with the joints that we do not control fixed."""
    root = ET.fromstring(robot.urdf)
    for link in root.iter("link"):
        for shape in link.findall("visual") + link.findall("collision"):
            link.remove(shape)
    for joint in root.findall("joint"):
        if joint.get("name") not in robot.joint_names:
            joint.set("type", "fixed")
            for mimic in joint.findall("mimic"):
                joint.remove(mimic)
    root.append(ET.fromstring('<mujoco><compiler balanceinertia="true"/></mujoco>'))
    return ET.tostring(root, encoding="unicode")


@dataclass
class Swing:
    """What came of a swing. Speed and ripple `at_end` are over the last 0.5 s."""

    finished: bool
    stopped: bool
    error: float  # RMS at the encoder, of the worst joint
    speed: float  # the highest, over the motion's own
    speed_at_end: float
    ripple_at_end: float  # half of the torque's range, over the effort limit
    cause: str

    @property
    def is_calm(self):
        is_quiet = self.speed_at_end < 0.1 and self.ripple_at_end < 0.03
        return (self.finished or self.stopped) and self.speed < 2 and is_quiet


def swing(arm, controller, *, settling=2.0):
    """Every joint goes 0.4 rad out and back, at up to 0.54 rad/s."""
    rest, period, duration = np.zeros((3, len(arm.start))), 1 / arm.build.rate, 1.39
    points = [arm.start, arm.start + 0.4, arm.start]
    motion = lc.Trajectory([0, duration, 2 * duration], points, rest, rest)
    controller.engage()
    goal, rows, errors, end = None, [], [], arm.time + 0.3 + motion.duration + settling
    begin = arm.time + 0.3
    while arm.time < end:
        if goal is None and arm.time >= begin and controller.mode == "engaged":
            goal = controller.follow(motion)
        state = arm.measure()
        command = controller.step(state.time, state.position, state.velocity)
        arm.step(command, period)
        rows.append((arm.speed, *command))
        if controller.mode == "engaged":
            errors.append(controller.cycle.e)
            is_over = goal is not None and goal.outcome is not None
            end = max(end, arm.time + 0.6) if not is_over and arm.time < begin + 12 else end
        elif errors and errors[-1] is not None:
            errors.append(None)
            end = arm.time + settling
    table, last = np.array(rows), -round(0.5 / period)
    during = [e for e in errors[: round((0.3 + motion.duration) / period)] if e is not None]
    return Swing(
        finished=goal is not None and goal.outcome is lc.Outcome.SUCCEEDED,
        stopped=controller.mode == "stopped",
        error=float(np.sqrt(np.mean(np.square(during), axis=0)).max()),
        speed=table[:, 0].max() / (1.875 * 0.4 / duration),
        speed_at_end=table[last:, 0].max(),
        ripple_at_end=(np.ptp(table[last:, 1:], axis=0) / 2 / arm.effort_limit).max(),
        cause=controller.cause,
    )


def as_shipped(folder, build):
    """The swing with nothing but the maker's URDF."""
    arm = GearedArm(folder, build)
    return swing(arm, lc.Controller(arm.shipped, profile="ros2_control", rate=build.rate))


def as_measured(folder, build):
    """The swing with the true rotors, friction and delay."""
    arm = GearedArm(folder, build)
    settings = {"profile": "ros2_control", "rate": build.rate, "loop_delay": build.delay}
    return swing(arm, lc.Controller(arm.model, **settings))
