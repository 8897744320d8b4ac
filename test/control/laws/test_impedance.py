import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.closed_loop import POSE, Bench, move
from support.late_arm import LateArm, arm_and_pose, model_of, rms, waves

import lagrange_control as lc
from lagrange_control.control.registry import LAWS
from lagrange_control.kernel.monitor import Cycle
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.settings.control import ControlSettings
from lagrange_control.trajectory.envelope import Envelope

FORCE = np.array([5.0, -8.0, 10.0])
CARTESIAN = {"law": "cartesian_impedance"}


def tool_pose(model, q, shift=0.0):
    pose = model.pose(q, model.robot.tip)
    pose[:3, 3] += shift
    return pose


def speeds(bench):
    return np.linalg.norm(np.diff(bench.tool, axis=0), axis=1) * bench.controller.rate


def test_a_steady_force_deflects_the_tool_by_force_over_stiffness(arm):
    moved = LateArm(*arm, **CARTESIAN).run(1.5, FORCE).tool[-1] - tool_pose(*arm)[:3, 3]
    np.testing.assert_allclose(moved, FORCE / 500, rtol=0.02)


@pytest.mark.parametrize("axes", ["root", "tool"])
def test_each_axis_has_its_own_stiffness_and_damping(axes):
    arm, stiffness = arm_and_pose("seven_axis"), [300, 600, 1200, 5, 5, 5]
    springs = {"cartesian_stiffness": stiffness, "cartesian_damping": [120, 0.5]}
    bench, start = (
        LateArm(*arm, rate=500, cartesian_axes=axes, **springs, **CARTESIAN),
        tool_pose(*arm),
    )
    rotation = start[:3, :3] if axes == "tool" else np.eye(3)
    moved = (bench.run(2.0, rotation @ FORCE).tool[-1] - start[:3, 3]) @ rotation
    np.testing.assert_allclose(moved, FORCE / stiffness[:3], rtol=0.02)


def test_null_space_motion_moves_the_tool_by_less_than_1_mm():
    model, pose = arm_and_pose("seven_axis")
    posture = pose + np.array([-0.4, 0, 0.6, 0, -0.3, 0, 0])
    bench = LateArm(model, pose, rate=500, nullspace_posture=posture, **CARTESIAN).run(2.0)
    assert bench.arm.state[0][2] > 0.5
    assert np.linalg.norm(bench.tool - tool_pose(model, pose)[:3, 3], axis=1).max() < 1e-3


def test_a_posture_cannot_move_the_tool_of_an_arm_without_a_null_space():
    model, pose = arm_and_pose("ur5_with_rotors")
    bench = LateArm(model, pose, rate=500, nullspace_posture=pose + 0.3, **CARTESIAN).run(0.7)
    assert np.linalg.norm(bench.tool - tool_pose(model, pose)[:3, 3], axis=1).max() < 1e-3


def test_a_target_is_approached_at_a_bounded_speed_and_a_trajectory_takes_over():
    model = model_of("ur5")
    bench, target = (
        LateArm(model, POSE, rate=500, **CARTESIAN),
        tool_pose(model, POSE, [-0.2, 0.2, 0]),
    )
    target[:3, :3] = Rotation.from_rotvec([0.0, 0.2, 0.4]).as_matrix() @ target[:3, :3]
    bench.controller.set_target(target)
    assert 0.2 < speeds(bench.run(3.0)).max() < 1.2 * 0.25
    there = bench.arm.state[0]
    np.testing.assert_allclose(tool_pose(model, there), target, atol=1e-3)

    with pytest.raises(lc.TrajectoryError):  # from where the arm was, and no longer is
        bench.controller.follow(move(POSE, POSE + 0.1, 1.0))
    bench.controller.configure(cartesian_max_speed=[0.1, 1.0])
    assert speeds(bench.run(0.1)).max() < 1e-3
    goal = bench.controller.follow(move(there, POSE, 1.5))
    assert abs(bench.run(2.0).errors).max() < 5e-3
    assert goal.outcome is lc.Outcome.SUCCEEDED


def test_a_target_out_of_reach_leaves_a_calm_arm(arm):
    bench, target = LateArm(*arm, rate=250, **CARTESIAN), tool_pose(*arm)
    target[:3, 3] *= 4
    bench.controller.set_target(target)
    assert (abs(bench.run(9.0).velocities) < arm[0].robot.values("velocity")).all()
    assert abs(bench.run(0.5).velocities).max() < 0.1
    assert bench.controller.mode == "engaged"


def test_a_trajectory_from_a_singularity_with_an_unknown_payload_is_calm():
    start = model_of("panda").robot.values("nearest_zero")  # three joints on one axis
    bench = Bench("panda", start, rate=500.0, plant={"hidden_payload_mass": 0.9}, **CARTESIAN)
    bench.controller.follow(lc.demo_motion(bench.model, start))
    assert (np.abs(bench.run(1.5).velocities) < bench.model.robot.values("velocity")).all()
    assert bench.controller.mode == "engaged", bench.controller.cause


def test_a_gripper_keeps_its_opening_while_the_tool_moves():
    robot = model_of("gripper_arm").robot
    start = np.array([0, 0.4, 0, -1.5, 0, 1, 0, 0.3])
    bench = Bench(robot, start, rate=500.0, **CARTESIAN)
    target = tool_pose(bench.model, start, [0, 0, 0.1])
    bench.controller.set_target(target)
    opening = np.cumsum(bench.run(1.5).velocities, axis=0)[:, -1] * bench.period
    assert abs(opening).max() < 0.02
    np.testing.assert_allclose(tool_pose(bench.model, bench.plant.position), target, atol=1e-3)


def test_a_push_at_a_singularity_is_calm():
    upright = np.array([0, -np.pi / 2, 0, -np.pi / 2, 0, 0])
    bench = LateArm(model_of("ur5"), upright, rate=500, **CARTESIAN).run(0.5, [2.0, 2.0, -5.0])
    assert abs(bench.run(3.0).velocities[-100:]).max() < 0.01
    assert np.linalg.norm(bench.tool[-1] - tool_pose(bench.model, upright)[:3, 3]) < 1e-3


@pytest.mark.parametrize(
    ("limits", "force"), [({}, 50.0), ({"cartesian_max_force": [20, 30]}, 20.0)]
)
def test_a_blocked_tool_pushes_with_a_bounded_force(limits, force):
    model = model_of("ur5")
    controller = lc.Controller(model, rate=1000, **limits, **CARTESIAN)
    controller.set_target(tool_pose(model, POSE, [0, 0, -0.6]))
    for step in range(1500):
        tau = controller.step(step / 1000, POSE, 0 * POSE)
    wrench = np.linalg.solve(model.jacobian(POSE, "tool0").T, tau - model.gravity(POSE))
    np.testing.assert_allclose(wrench, [0, 0, -force, 0, 0, 0], atol=0.05)


@pytest.mark.parametrize("law", ["joint_impedance", "cartesian_impedance"])
def test_joint_trajectories_are_followed(arm, law):
    bench = LateArm(*arm, law=law)
    bench.controller.follow(waves(arm[1], 2.0))
    assert rms(bench.run(1.0).errors) < 1e-3


def test_a_joint_deflects_by_torque_over_stiffness():
    start, stiffness = np.array([0.3, 0.5]), np.array([200.0, 50.0])
    bench = Bench("two_link", start, law="joint_impedance", joint_stiffness=stiffness)
    bench.plant.push(FORCE)
    q = bench.run(2.0).plant.position
    torque = FORCE @ bench.model.jacobian(q, "tool")[:3]
    np.testing.assert_allclose(q - start, torque / stiffness, rtol=1e-3)


@pytest.mark.parametrize("given", [{"damping_ratio": 0.3}, {"joint_damping": 6.0}])
def test_the_damping_gives_the_overshoot_of_a_second_order_system(given):
    spring = {"law": "joint_impedance", "joint_stiffness": 100, **given}  # on 1 kg·m²
    bench = Bench("pendulum", [0.0], rate=1000.0, plant={"delay": 0.001}, **spring)
    bench.run(0.001).plant.place([0.05])
    overshoot = -np.cumsum(bench.run(0.5).velocities).min() * bench.period / 0.05 - 1
    assert overshoot == pytest.approx(np.exp(-0.3 * np.pi / np.sqrt(1 - 0.3**2)), rel=0.03)


@pytest.mark.parametrize("law", ["joint", "cartesian"])
def test_an_impossible_stiffness_is_softened_with_a_warning(law):
    springs = {"joint_stiffness": 1e6, "cartesian_stiffness": [1e6, 1e6]}
    springs |= {"joint_damping": 1e4, "cartesian_damping": [1e4, 1e4]}
    with pytest.warns(lc.LagrangeWarning, match=f"{law}_stiffness is too high"):
        bench = Bench(law=f"{law}_impedance", plant={"delay": 0.004}, **springs)
    bench.run(0.01).plant.place(POSE + 0.002)
    bench.run(1.0).assert_at_rest(POSE, within=1e-5)
    assert bench.controller.estimates["stiffness_share"] < 0.01


def test_a_posture_outside_the_limits_is_refused():
    with pytest.raises(lc.SettingError, match="outside the limits of elbow_joint"):
        lc.Controller(model_of("ur5"), nullspace_posture={"elbow_joint": 5.0}, **CARTESIAN)


def test_the_tool_follows_a_trajectory_in_another_posture():
    model, pose = arm_and_pose("seven_axis")
    bench = LateArm(model, pose, rate=500, nullspace_posture={"joint3": 0.5}, **CARTESIAN)
    bench.run(1.5).controller.follow(move(pose, pose + 0.1, 1.0))
    bench.run(0.5)
    assert abs(bench.errors[-1]).max() > 0.1
    wanted = tool_pose(model, bench.controller.cycle.q_d)[:3, 3]
    assert np.linalg.norm(bench.tool[-1] - wanted) < 1e-3


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@pytest.mark.parametrize("law", ["cartesian_impedance", "joint_impedance"])
@pytest.mark.parametrize("name", ["servo_arm", "scara", "gripper_arm", "ur5", "panda"])
def test_the_damping_does_not_leap_where_the_tool_loses_a_direction(name, law):
    model = model_of(name)
    size = len(model.joint_names)
    rest, random = np.zeros(size), np.random.default_rng(0)
    made = LAWS[law](Tuning(Envelope(model), ControlSettings().updated({"law": law}), 1000.0))

    def fastest_decay(q):
        """The largest eigenvalue of M⁻¹ ∂τ/∂v, which a late loop bears only up to a bound."""

        def torque(v):
            return made.torque(Cycle(0.0, 1e-3, q, v, q, rest, rest, rest, -v))

        damping = [(torque(-v) - torque(v)) / 2e-6 for v in 1e-6 * np.eye(size)]
        rates = np.linalg.solve(model.mass_matrix(q), np.transpose(damping))
        return abs(np.linalg.eigvals(rates)).max()

    for start in [rest, *random.uniform(-1, 1, (4, size))]:  # at zero, each of them is singular
        q = start + 9e-4 * random.choice([-1, 1], size)
        assert fastest_decay(q) < 1.02 * fastest_decay(start)
