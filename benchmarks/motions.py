"""`retime` beside toppra, `inverse_kinematics` beside pink, and `excite` judged by real meshes.

It needs `pip install toppra pin-pink daqp example-robot-data`, and the robots of
LAGRANGE_TEST_DATA. Name `retime`, `tracking`, `inverse_kinematics`, `excite` or `capsules` to run
one part.
"""

import importlib.metadata
import logging
import os
import re
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pinocchio as pin

import lagrange_control as lc

ARMS = {"UR5e": ("ur5e_ros2", 6), "iiwa 14": ("iiwa14_drake", 7), "FR3": ("fr3_hand", 7)}
READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]


def arm(file, size, **settings):
    """Our model, and Pinocchio's own reading of the same file with the fingers locked."""
    path = Path(os.environ["LAGRANGE_TEST_DATA"], "robots", f"{file}.urdf")
    robot = lc.load_robot(path, joints=lc.load_robot(path).joint_names[:size], **settings)
    whole = pin.buildModelFromUrdf(str(path))
    fingers = list(range(size + 1, whole.njoints))
    return lc.Model(robot), pin.buildReducedModel(whole, fingers, pin.neutral(whole))


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def random_path(model, random):
    """Five points in the middle of the ranges, and the parameter of our curve through them."""
    lower, upper = (np.clip(model.robot.values(end), -np.pi, np.pi) for end in ("lower", "upper"))
    points = lower + (upper - lower) * random.uniform(0.2, 0.8, (5, len(lower)))
    s = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    return s, points


def by_toppra(peer, s, points, effort, velocity, acceleration):
    import toppra
    from toppra import constraint

    data = peer.createData()
    limits = [
        constraint.JointVelocityConstraint(np.c_[-velocity, velocity]),
        constraint.JointTorqueConstraint(
            lambda q, v, a: pin.rnea(peer, data, q, v, a), np.c_[-effort, effort], 0 * effort
        ),
    ]
    if acceleration:
        limits.append(constraint.JointAccelerationConstraint(np.full(len(effort), acceleration)))
    path = toppra.SplineInterpolator(s, points, bc_type="natural")
    return toppra.algorithm.TOPPRA(limits, path, solver_wrapper="seidel").compute_trajectory()


def excess(peer, states, effort, velocity, acceleration):
    """The share by which a densely sampled motion passes its worst limit, by Pinocchio."""
    data = peer.createData()
    tau = np.array([pin.rnea(peer, data, *state) for state in zip(*states, strict=True)])
    shares = tau / effort, states[1] / velocity, states[2] / (acceleration or np.inf)
    return np.abs(shares).max() - 1


def retime(paths=20):
    print("| Arm, limits | Duration over toppra's, mean / worst | Past a limit, ours / toppra's "
          "| CPU time, ours / toppra's | Ratio |\n" + "| --- " * 5 + "|")  # fmt: skip
    cases = [("80%", 1, None), ("effort-bound", 4, None), ("80% and 10 rad/s²", 1, 10.0)]
    for name, (file, size) in ARMS.items():
        for label, faster, acceleration in cases:
            speeds = faster * arm(file, size)[0].robot.values("velocity")
            model, peer = arm(file, size, damping=0, friction=0, velocity=speeds)
            limits = 0.8 * peer.effortLimit, 0.8 * speeds, acceleration
            random, rows = np.random.default_rng(0), []
            for _ in range(paths):
                s, points = random_path(model, random)
                ours, our_time = timed(lc.retime, model, points, acceleration_limit=acceleration)
                theirs, their_time = timed(by_toppra, peer, s, points, *limits)
                our_states = ours.sample(np.arange(0, ours.duration, 2e-4))
                times = np.arange(0, theirs.duration, 2e-4)
                their_states = [theirs(times, order) for order in range(3)]
                passed = (excess(peer, x, *limits) for x in (our_states, their_states))
                rows.append([ours.duration / theirs.duration, *passed, our_time, their_time])
            mean, worst, median = np.mean(rows, 0), np.max(rows, 0), 1e3 * np.median(rows, 0)
            print(
                f"| {name}, {label} | {mean[0]:.3f} / {worst[0]:.3f} | {worst[1]:.2%} / "
                f"{worst[2]:.1%} | {median[3]:.0f} / {median[4]:.0f} ms "
                f"| {median[3] / median[4]:.2f} |",
                flush=True,
            )


def tracking(paths=10):
    sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
    from support.mujoco_franka import follow_in_mujoco

    print("| Rotors, `torque_rate_limit` | Largest error | Share of effort | Torque rate |")
    print("| --- " * 4 + "|")
    rotors = {"Known": [0.195] * 4 + [0.074] * 3, "The profile's": 0.07}
    for name, limit in (("Known", 900), ("The profile's", 900)):
        model = arm("fr3_hand", 7, armature=rotors[name])[0]
        robot = model.robot
        random = np.random.default_rng(0)
        points = [random_path(model, random)[1] for _ in range(paths)]
        motions = [lc.retime(model, x, torque_rate_limit=limit) for x in points]
        error, effort, rate = np.max([follow_in_mujoco(robot, x) for x in motions], axis=0)
        print(f"| {name}, {limit} | {1e3 * error:.1f} mrad | {effort:.0%} | {rate:.0f} N·m/s |")


def pose_by_pinocchio(peer, data, q, link):
    pin.framesForwardKinematics(peer, data, q)
    return data.oMf[peer.getFrameId(link)].copy()


def by_pink(peer, link, target, start):
    """pink's differential steps from one start, until they converge or 200 have passed."""
    import pink

    configuration = pink.Configuration(peer, peer.createData(), start)
    task = pink.tasks.FrameTask(link, position_cost=1.0, orientation_cost=0.3, lm_damping=0.1)
    task.set_target(target)
    for _ in range(200):
        if np.abs(task.compute_error(configuration)).max() < 5e-6:
            break
        velocity = pink.solve_ik(configuration, [task], 1.0, "daqp", 1e-10, safety_break=False)
        configuration.integrate_inplace(velocity, 1.0)
    return configuration.q


def solves(peer, q, link, target):
    error = pin.log6(pose_by_pinocchio(peer, peer.createData(), q, link).actInv(target)).vector
    within = (peer.lowerPositionLimit - 1e-9 <= q) & (q <= peer.upperPositionLimit + 1e-9)
    return within.all() and np.linalg.norm(error[:3]) < 1e-5 and np.linalg.norm(error[3:]) < 1e-5


def ours_or_start(model, pose, start):
    try:
        return lc.inverse_kinematics(model, pose, near=start)
    except lc.TrajectoryError:
        return start


def inverse_kinematics(poses=2000):
    print("| Arm, start | Solved, ours / pink's | Median CPU time, ours / pink's | Ratio |")
    print("| --- " * 4 + "|")
    for name, (file, size) in ARMS.items():
        model, peer = arm(file, size)
        robot, random = model.robot, np.random.default_rng(0)
        limits = robot.values("lower"), robot.values("upper")
        q = random.uniform(*limits, (6 * poses, size))
        goals, far = q[lc.collision_free(robot, q)][: 2 * poses].reshape(2, poses, size)
        close = np.clip(goals + random.uniform(-0.1, 0.1, goals.shape), *limits)
        for label, starts in (("anywhere", far), ("within 0.1 rad", close[: poses // 4])):
            ours, theirs = [], []
            for goal, start in zip(goals, starts, strict=False):
                target = pose_by_pinocchio(peer, peer.createData(), goal, robot.tip)
                q, seconds = timed(ours_or_start, model, target.homogeneous, start)
                good = solves(peer, q, robot.tip, target) and lc.collision_free(robot, q)
                ours.append((good, seconds))
                if len(theirs) < poses // 10:
                    q, seconds = timed(by_pink, peer, robot.tip, target, start)
                    theirs.append((solves(peer, q, robot.tip, target), seconds))
            solved = [np.mean(rows, axis=0)[0] for rows in (ours, theirs)]
            ms = [1e3 * np.median(rows, axis=0)[1] for rows in (ours, theirs)]
            print(
                f"| {name}, {label} | {solved[0]:.2%} of {len(ours)} / {solved[1]:.1%} of "
                f"{len(theirs)} | {ms[0]:.1f} / {ms[1]:.1f} ms | {ms[0] / ms[1]:.2f} |",
                flush=True,
            )


def mesh_judge(urdf, share):
    """Whether the Panda's meshes touch, by Pinocchio alone, for all links that no joint joins."""
    model = pin.buildModelFromUrdf(str(urdf))
    shapes = pin.buildGeomFromUrdf(model, str(urdf), pin.COLLISION, package_dirs=[str(share)])
    joints = [min(shape.parentJoint, 7) for shape in shapes.geometryObjects]  # fingers are locked
    for first, second in zip(*np.nonzero(np.subtract.outer(joints, joints) > 1), strict=True):
        shapes.addCollisionPair(pin.CollisionPair(int(first), int(second)))
    data, state = model.createData(), shapes.createData()
    return lambda q: pin.computeCollisions(model, data, shapes, state, np.append(q, [0, 0]), True)


def excite(seeds=20):
    files = importlib.metadata.files("example-robot-data")
    urdf = next(file for file in files if file.match("panda_description/urdf/panda.urdf")).locate()
    touches = mesh_judge(urdf, urdf.parents[4])
    joints = [f"panda_joint{index + 1}" for index in range(7)]
    robot = lc.load_robot(urdf, joints=joints)
    motions = [lc.excite(robot, pose=READY, seed=n, cycles=1, rate=500) for n in range(seeds)]
    hits = sum(any(map(touches, motion.trajectory.positions)) for motion in motions)
    conditions = [motion.condition for motion in motions]
    print(f"{hits} of {seeds} exciting motions collide.", end=" ")
    print(f"The condition number is {np.mean(conditions):.1f}, and at worst {max(conditions):.1f}.")


def capsules(positions=600):
    files = importlib.metadata.files("example-robot-data")
    print("| Arm | Positions in contact | Missed | Deepest miss | Free, but refused |")
    print("| --- " * 5 + "|")
    arms = {"Panda": ("panda", 7), "UR5": ("ur5_robot", 6), "UR10": ("ur10_robot", 6)}
    for name, (stem, size) in {**arms, "xArm 7": ("xarm7", 7), "Z1": ("z1", 6)}.items():
        urdf = next(file for file in files if file.match(f"urdf/{stem}.urdf")).locate()
        joints = lc.load_robot(urdf).joint_names[:size]
        meshed = lc.load_robot(urdf, joints=joints)
        lost = re.sub(r'\.(stl|STL|dae|obj)"', '.missing"', urdf.read_text(encoding="utf-8"))
        limits = (np.clip(meshed.values(end), -np.pi, np.pi) for end in ("lower", "upper"))
        q = np.random.default_rng(1).uniform(*limits, (positions, size))
        depth = np.array([max([0, *(-x.distance for x in lc.collisions(meshed, y))]) for y in q])
        hit, free = depth > 0, lc.collision_free(lc.robot_from_text(lost, joints=joints), q)
        print(
            f"| {name} | {hit.sum()} | {free[hit].mean():.0%} | {1e3 * depth[free].max():.0f} mm "
            f"| {1 - free[~hit].mean():.0%} |"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)  # pink's, whenever a joint touches a limit
    parts = {retime: "toppra", tracking: "mujoco", inverse_kinematics: "pin-pink"}
    parts[excite] = parts[capsules] = "example-robot-data"
    for part, package in parts.items():
        if sys.argv[1:] and part.__name__ not in sys.argv[1:]:
            continue
        if not any(importlib.metadata.distributions(name=package)):
            print(f"{part.__name__} is skipped: {package} is not installed.")
        elif part not in (excite, capsules) and "LAGRANGE_TEST_DATA" not in os.environ:
            print(f"{part.__name__} is skipped: LAGRANGE_TEST_DATA is not set.")
        else:
            part()
            print()
