"""Generated arms with the traits of real ones that the bundled arms lack. Each link is a tube."""

from dataclasses import replace

import numpy as np

import lagrange_control as lc
from lagrange_control.description.geometry import Pose
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Joint, Link, Mimic

X, Y, Z = map(tuple, np.eye(3).tolist())


def tube(name, mass, length, radius):
    """A link along z, whose mass lies a little off that axis."""
    across = mass * (3 * radius**2 + length**2) / 12
    inertia = np.diag([across, 0.9 * across, mass * radius**2 / 2])
    return Link(name, Inertial.from_arrays(mass, (0, 0.1 * radius, length / 2), inertia))


def chain(name, axes, lengths, masses, radius, **joint_values):
    """A serial arm that points up at q = 0, from `base` to `tool`."""
    links, joints = [Link("base")], []
    for i, (axis, length, mass) in enumerate(zip(axes, lengths, masses, strict=True), 1):
        origin = Pose((0.0, 0.0, lengths[i - 2] if i > 1 else 0.0))
        joints.append(Joint(f"joint{i}", "revolute", links[-1].name, f"link{i}", origin, axis))
        links.append(tube(f"link{i}", mass, length, radius * (mass / masses[0]) ** (1 / 3)))
    names = tuple(joint.name for joint in joints)
    joints.append(Joint("flange", "fixed", links[-1].name, "tool", Pose((0.0, 0.0, lengths[-1]))))
    robot = lc.Robot(name, (*links, Link("tool")), tuple(joints), names)
    upper = np.array([2.9 if axis == Z else 2.1 for axis in axes])
    values = {key: np.resize(x, len(axes)) for key, x in joint_values.items()}
    return robot.with_values(lower=-upper, upper=upper, **values)


def with_gripper(robot, finger_mass, **joint_values):
    """Two fingers of two links each on the tool, of which three mimic the joint `finger`."""
    links, joints = list(robot.links), list(robot.joints)
    limits = {"lower": -0.8, "upper": 0.8, "effort": 50.0, "velocity": 2.0} | joint_values
    for side, sign in (("left", 1.0), ("right", -1.0)):
        parent, place = "tool", (0.03 * sign, 0.0, 0.02)
        for part, ratio in (("knuckle", sign), ("finger", -sign)):
            link, leads = f"{side}_{part}", (side, part) == ("left", "knuckle")
            name, mimic = ("finger", None) if leads else (f"{link}_joint", Mimic("finger", ratio))
            joints.append(
                Joint(name, "revolute", parent, link, Pose(place), Y, mimic=mimic, **limits)
            )
            links.append(tube(link, finger_mass, 0.05, 0.008))
            parent, place = link, (0.0, 0.0, 0.05)
    return replace(robot, links=links, joints=joints, joint_names=(*robot.joint_names, "finger"))


def seven_axis():
    """A 25 kg arm whose last joint has 1/5000 of its shoulder's inertia, and damping."""
    lengths, masses = [0.2, 0.2, 0.22, 0.19, 0.21, 0.08, 0.05], [6, 6, 4, 3.5, 3, 1.8, 1]
    axes = [Z, Y, Z, (0.0, -1.0, 0.0), Z, Y, Z]
    drives = {"effort": [300, 300, 180, 180, 100, 40, 40], "velocity": [1.5] * 4 + [2.3] * 3}
    return chain("seven_axis", axes, lengths, masses, 0.08, damping=0.5, **drives)


def light_arm():
    """A 5 kg arm with seven weak motors, like those of a humanoid."""
    lengths, masses = [0.06, 0.07, 0.15, 0.1, 0.12, 0.04, 0.1], [1.1, 0.4, 1, 0.6, 0.6, 0.5, 0.6]
    drives = {"effort": [40, 40, 27, 27, 7, 7, 7], "velocity": [16, 16, 5, 5, 20, 20, 20]}
    return chain("light_arm", [Z, Y] * 3 + [X], lengths, masses, 0.045, **drives)


def servo_arm():
    """A half-kilogram arm for a desk, with the placeholder limits of a CAD exporter."""
    lengths, masses = [0.05, 0.11, 0.13, 0.06, 0.08], [0.1, 0.1, 0.1, 0.08, 0.09]
    return chain("servo_arm", [Z, Y, Y, Y, Z], lengths, masses, 0.025, effort=10, velocity=10)


def dry_wrist():
    """Six joints whose Coulomb friction far outweighs the wrist's inertia."""
    lengths, masses = [0.1, 0.3, 0.2, 0.15, 0.08, 0.04], [2.2, 1.7, 1.4, 1.1, 1.2, 0.1]
    drives = {"effort": [50, 50, 32, 32, 32, 20], "velocity": 3.1, "friction": 1, "damping": 1}
    return chain("dry_wrist", [Z, Y, Y, Z, Y, Z], lengths, masses, 0.05, **drives)


def damped_pendulum():
    """Two light links with no effort limit, whose damping acts within a millisecond."""
    arm = chain("damped_pendulum", [X, X], [0.1, 0.2], [0.3, 0.3], 0.01, damping=[0.05, 2.0])
    return arm.with_values(lower=np.full(2, -np.inf), upper=np.full(2, np.inf))


def ur5_with_rotors():
    """The bundled UR5, whose wrist is far lighter than the real one, with rotor inertia."""
    return lc.load_robot("ur5", armature=0.1)


def gripper_arm():
    """The seven-axis arm with fingers of 20 g."""
    return with_gripper(seven_axis(), 0.02)


_ARMS = seven_axis, light_arm, servo_arm, dry_wrist, damped_pendulum, ur5_with_rotors, gripper_arm
GENERATED = {arm.__name__: arm for arm in _ARMS}


def robot_of(name, **settings):
    """A generated arm, as read from its URDF, or a bundled one."""
    if name in GENERATED:
        return lc.robot_from_text(lc.to_urdf(GENERATED[name]()), **settings)
    return lc.load_robot(name, **settings)
