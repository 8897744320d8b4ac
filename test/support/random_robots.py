"""Seeded random trees, with skew axes, prismatic and mimic joints and full inertia tensors."""

from dataclasses import replace

import numpy as np

from lagrange_control.description.geometry import Pose, vector
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint, Link, Mimic
from lagrange_control.description.robot import Robot


def random_inertial(rng):
    """A cloud of points, so that it is physically possible."""
    points = rng.normal(0, 0.1, (6, 3))
    points -= points.mean(axis=0)
    mass = rng.uniform(0.5, 3)
    spread = mass / len(points) * points.T @ points
    return Inertial.from_arrays(mass, rng.normal(0, 0.1, 3), np.trace(spread) * np.eye(3) - spread)


def random_robot(seed, size=4, *, mimic=True, branches=True):
    """`size` coordinates in shuffled order, among fixed and mimic joints."""
    rng = np.random.default_rng(seed)
    links, joints, names = [Link("base", random_inertial(rng))], [], []
    chain = ["base"]
    while len(names) < size:
        if branches and rng.random() < 0.25:
            del chain[rng.integers(1, len(chain) + 1) :]
        kind = str(rng.choice(["revolute", "revolute", "continuous", "prismatic", "fixed"]))
        axis = rng.normal(size=3) if rng.random() < 0.5 else np.eye(3)[rng.integers(3)]
        name, child = f"joint{len(joints)}", f"link{len(joints)}"
        follows = None
        if kind != "fixed" and mimic and names and rng.random() < 0.25:
            follows = Mimic(str(rng.choice(names)), rng.uniform(-2, 2), rng.uniform(-0.5, 0.5))
        elif kind != "fixed":
            names.append(name)
        origin = Pose(vector(rng.normal(0, 0.2, 3)), vector(rng.uniform(-3, 3, 3)))
        axis = vector(axis / np.linalg.norm(axis))
        armature = rng.uniform(0, 0.1)
        joints.append(
            Joint(name, kind, chain[-1], child, origin, axis, armature=armature, mimic=follows)
        )
        links.append(Link(child, random_inertial(rng)))
        chain.append(child)
    return Robot("random", tuple(links), tuple(joints), tuple(map(str, rng.permutation(names))))


def with_springs(robot):
    """The robot with another spring at each joint, mimic joints included."""
    joints = [
        replace(joint, spring_stiffness=3.0 + k, spring_rest=0.3 - 0.2 * k)
        if joint.movable
        else joint
        for k, joint in enumerate(robot.joints)
    ]
    return replace(robot, joints=joints)


def with_friction(robot):
    """The robot with every kind of friction, and other figures at each joint."""
    steps = np.linspace(1, 2, len(robot.joint_names))
    kinds = {"damping": 0.3, "friction": 0.5, "load_friction": 0.1, "torque_offset": -0.2}
    return robot.with_values(**{kind: size * steps for kind, size in kinds.items()})
