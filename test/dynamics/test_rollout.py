import shutil

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import lagrange_control as lc

Q, V = np.array([0.1, -1.0, 0.8, 0.3, -0.5, 0.2]), np.linspace(-1, 1, 6)


@pytest.fixture(params=["pinocchio", "compiled"])
def model(request):
    if request.param == "compiled" and not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    return lc.Model(lc.load_robot("ur5"), backend=request.param)


def test_energy_is_conserved(model):
    times, q, v = model.rollout(Q, V, 1.25, step=5e-4)
    assert (times.shape, q.shape, v.shape) == ((2501,), (2501, 6), (2501, 6))
    kinetic = model.kinetic_energy(q, v)
    assert np.ptp(kinetic + model.potential_energy(q)) < 1e-7 * kinetic.max()


def test_the_error_falls_with_the_fourth_power_of_the_step(model):
    def rate(_, x):
        return [*x[6:], *model.forward_dynamics(x[:6], x[6:], np.zeros(6))]

    exact = solve_ivp(rate, (0, 0.3), [*Q, *V], method="DOP853", rtol=1e-13, atol=1e-13).y[:6, -1]
    coarse, fine = (
        np.linalg.norm(model.rollout(Q, V, 0.3, step=step).positions[-1] - exact)
        for step in (4e-3, 2e-3)
    )
    assert coarse / fine == pytest.approx(16, rel=0.15)


def test_it_follows_mujocos_runge_kutta(model):
    mujoco = pytest.importorskip("mujoco")
    peer = mujoco.MjModel.from_xml_path(str(model.robot.path))
    peer.opt.timestep, peer.opt.integrator = 1e-3, mujoco.mjtIntegrator.mjINT_RK4
    peer.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    peer.dof_damping[:], peer.dof_armature[:] = 0, model.robot.values("armature")
    data = mujoco.MjData(peer)
    data.qpos, data.qvel = Q, V
    mujoco.mj_step(peer, data, 500)
    np.testing.assert_allclose(model.rollout(Q, V, 0.5).positions[-1], data.qpos, atol=1e-6)


def test_a_batch_is_its_rollouts_one_by_one(model):
    count, duration = (19, 2.1) if model.backend == "compiled" else (3, 0.02)
    q = Q + np.linspace(0, 0.1, count)[:, None]
    batch = model.rollout(q, 0 * q, duration)
    for row, start in enumerate(q):
        single = model.rollout(start, 0 * start, duration)
        np.testing.assert_allclose(batch.positions[row], single.positions, atol=1e-8)
        np.testing.assert_allclose(batch.velocities[row], single.velocities, atol=1e-7)
    assert model.rollout(q[:0], q[:0], 0.002).positions.shape == (0, 3, 6)


@pytest.mark.parametrize(("duration", "steps"), [(0, 0), (0.004, 1), (0.025, 3), (0.07, 7)])
def test_equal_steps_end_at_the_duration(model, duration, steps):
    times, q, _ = model.rollout(Q, V, duration, step=0.01)
    assert (len(times), times[-1]) == (steps + 1, duration)
    np.testing.assert_array_equal(q[0], Q)
    np.testing.assert_allclose(q[-1], model.rollout(Q, V, duration).positions[-1], atol=1e-6)


@pytest.mark.parametrize(
    ("duration", "step"), [(-1, 0.1), (1, 0), (np.nan, 0.1), (1, np.inf), ("x", 1), (1e300, 1e-300)]
)
def test_impossible_times_are_refused(model, duration, step):
    with pytest.raises(lc.InputError):
        model.rollout(Q, V, duration, step=step)


def test_divergence_is_an_error_and_never_a_number(model):
    with pytest.raises(lc.RunError, match="Shorten `step`"):
        model.rollout(Q, 100 * V, 100, step=1.0)
