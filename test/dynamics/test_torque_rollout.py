"""Rollouts under torques, against an exact integration, MuJoCo, and friction worked by hand."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support.random_robots import random_robot, with_friction

import lagrange_control as lc
from lagrange_control.description.parts import Coupling


@pytest.fixture(params=["pinocchio", "compiled"])
def build(request, quick_builds):
    if request.param == "compiled" and not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    return lambda robot: lc.Model(robot, backend=request.param)


def geared_tree(**changes):
    robot = random_robot(2, 3)
    first, second = robot.joint_names[:2]
    motor = Coupling("motor", ((first, 1.5), (second, -0.5)), 0.2, 0.3, 0.4)
    joints = [replace(j, friction=0.2, damping=0.1) if j.mimic else j for j in robot.joints]
    return with_friction(replace(robot, couplings=(motor,), joints=joints, **changes))


def test_while_joints_slide_it_solves_the_equation_of_motion_with_all_its_friction(build):
    model, start = build(geared_tree()), np.array([0.1, 0.2, 0.3, 3.0, -3.0, 3.0])
    tau = np.array([[1.0, -2.0, 3.0], [-4.0, 0.5, 1.0]])

    def rate(_, x, effort):
        load = model.mechanism.drives.load_under(x[3:], effort)
        np.testing.assert_allclose(load + model.friction(x[3:], load=load), effort, atol=1e-12)
        return [*x[3:], *model.forward_dynamics(x[:3], x[3:], load)]

    exact = [start]
    for effort in tau:
        exact.append(
            solve_ivp(rate, (0, 0.02), exact[-1], args=(effort,), rtol=1e-11, atol=1e-11).y[:, -1]
        )
    times, q, v = model.rollout(start[:3], start[3:], 0.04, tau=tau)
    np.testing.assert_allclose(times, [0, 0.02, 0.04])
    np.testing.assert_allclose(np.hstack([q, v]), exact, atol=1e-7)


@pytest.mark.parametrize("integrator", ["rk4", "euler"])
def test_a_joint_slows_at_friction_over_inertia_then_sticks_until_pushed_harder(build, integrator):
    model = build(lc.load_robot("pendulum", gravity=[0, 0, 0], friction=0.5, damping=0))
    slowing = 0.5 / model.mass_matrix([0])[0, 0]
    tau = np.array([[0.0]] * 10 + [[0.49]] * 5 + [[-0.75]] * 5)
    _, q, v = model.rollout([0], [0.055 * slowing], step=0.01, tau=tau, integrator=integrator)
    expected = [*np.maximum(0.055 - 0.01 * np.arange(16), 0), *(-0.005 * np.arange(1, 6))]
    np.testing.assert_allclose(v[:, 0], slowing * np.array(expected), atol=1e-9)
    assert np.ptp(q[6:16]) < 1e-9


def test_below_the_sliding_speed_friction_grows_with_speed(build):
    robot = lc.load_robot("pendulum", gravity=[0, 0, 0], friction=0.5, damping=0)
    v = build(replace(robot, sliding_speed=0.01)).rollout([0], [0], 0.2, tau=[[0.25]]).velocities
    assert v[-1, 0] == pytest.approx(0.005, rel=1e-3)


@pytest.mark.parametrize("integrator", ["rk4", "euler"])
def test_it_follows_mujoco_with_the_same_integrator(integrator):
    mujoco = pytest.importorskip("mujoco")
    model = lc.Model(lc.load_robot("ur5", damping=0.5, armature=0.1))
    peer = mujoco.MjModel.from_xml_path(str(model.robot.path))
    peer.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
    peer.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    peer.opt.timestep, peer.dof_damping[:], peer.dof_armature[:] = 5e-3, 0.5, 0.1
    data, tau = mujoco.MjData(peer), np.random.default_rng(0).normal(size=(40, 6))
    for data.qfrc_applied in tau:
        mujoco.mj_step(peer, data)
    ours = model.rollout(np.zeros(6), np.zeros(6), step=5e-3, tau=tau, integrator=integrator)
    np.testing.assert_allclose(ours.positions[-1], data.qpos, atol=1e-6)


def test_a_batch_is_its_rollouts_one_by_one_and_the_backends_agree(build):
    robot, rng = geared_tree(gravity=(0, 0, -0.1)), np.random.default_rng(0)
    model, peer = build(robot), lc.Model(robot)
    q, tau = rng.normal(size=(9, 3)), rng.normal(size=(9, 6, 3))
    for start, torques in ((q, tau), (q[0], tau), (q, tau[0]), (q, np.asfortranarray(tau))):
        batch = model.rollout(start, 0 * start, step=0.01, tau=torques).velocities
        assert batch.shape == (9, 7, 3)
        for k in (3, 8):
            one = np.broadcast_to(start, q.shape)[k], np.zeros(3)
            alone = peer.rollout(*one, step=0.01, tau=np.broadcast_to(torques, tau.shape)[k])
            np.testing.assert_allclose(batch[k], alone.velocities, atol=1e-6)
    euler = (x.rollout(q, q, 0.06, step=0.005, tau=tau, integrator="euler") for x in (model, peer))
    np.testing.assert_allclose(*(each.positions for each in euler), atol=1e-7)
    assert model.rollout(q[0], q[0], tau=tau[:0]).positions.shape == (0, 7, 3)


def test_stiff_damping_is_integrated_implicitly_or_else_refused(build):
    model = build(lc.load_robot("pendulum", gravity=[0, 0, 0], damping=1e5))
    assert model.rollout([0], [1], 0.02, tau=[[10.0]]).velocities[-1] == pytest.approx(1e-4)
    with pytest.raises(lc.InputError, match="or the integrator 'euler'"):
        model.rollout([0], [1], 0.02, tau=[[10.0]], integrator="rk4")


def test_divergence_is_an_error(build):
    with pytest.raises(lc.RunError, match="Shorten `step`"):
        build(geared_tree()).rollout(np.ones(3), np.ones(3), step=0.1, tau=np.full((9, 3), 1e100))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau": [1.0]}, "must have shape"),
        ({"tau": np.zeros((0, 1))}, "K ≥ 1"),
        ({"tau": np.zeros((3, 5, 1))}, "2 starts, but 3 sequences"),
        ({"tau": [[np.nan]]}, "not finite"),
        ({"tau": [[0]], "integrator": "midpoint"}, "Unknown integrator"),
        ({"tau": [[0]], "duration": 1e9}, "at most 100,000 steps"),
        ({"tau": [[0]], "step": 0}, "step > 0"),
        ({}, "needs a duration"),
    ],
)
def test_bad_input_gets_a_message(options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.Model(lc.load_robot("pendulum")).rollout([[0], [1]], [[0], [1]], **options)
