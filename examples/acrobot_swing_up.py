"""An acrobot swings up: trajectory optimisation, then time-varying LQR along the result.

python examples/acrobot_swing_up.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import expm, solve_discrete_are
from scipy.optimize import minimize

import lagrange_control as lc

model = lc.Model(lc.load_robot("acrobot"))
HANGING, UPRIGHT = np.array([np.pi, 0.0]), np.zeros(2)
DURATION, PERIOD = 4.0, 0.01
POINTS = 44  # of a quintic B-spline. Three equal points at each end put the arm at rest there.
knots = np.clip(np.arange(-5, POINTS + 1) / (POINTS - 5), 0, 1) * DURATION
basis = BSpline(knots, np.eye(POINTS), 5)


def states(free, times):
    """q, v and a at these times. They are linear in the spline's free points."""
    points = np.vstack([[HANGING] * 3, free.reshape(-1, 2), [UPRIGHT] * 3])
    return [basis(times, order) @ points for order in range(3)]


def plan():
    """The least squared torque at the elbow, with none at the shoulder: direct collocation."""
    times = np.linspace(0, DURATION, POINTS + 1)[1:-1]

    def torques(free, times):
        return model.inverse_dynamics(*states(free, times))

    def slopes(free, times):
        """∂τ/∂free, by the chain rule through q, v and a."""
        by_state = model.inverse_dynamics_derivatives(*states(free, times))
        by_point = [basis(times, order)[:, 3:-3] for order in range(3)]
        return np.einsum("stij,stp->tipj", by_state, by_point).reshape(len(times), 2, -1)

    dense = np.linspace(0, DURATION, 4 * POINTS)
    weights = np.array([1.0, 0.01])  # the shoulder's torque must be small between `times` too
    s = np.linspace(0, 1, POINTS - 6)
    pumping = np.column_stack([np.pi * (1 - s**4), np.sin(3 * np.pi * s)])
    result = minimize(
        lambda x: np.mean(torques(x, dense) ** 2 @ weights),
        pumping.ravel(),
        jac=lambda x: (
            2 * np.einsum("ti,tik", weights * torques(x, dense), slopes(x, dense)) / len(dense)
        ),
        constraints={
            "type": "eq",
            "fun": lambda x: torques(x, times)[:, 0],
            "jac": lambda x: slopes(x, times)[:, 0],
        },
        method="SLSQP",
        options={"maxiter": 500, "ftol": 1e-4},
    )
    assert result.success, result.message
    return result.x


def gains(q, v, tau):
    """Riccati's recursion, backwards from the LQR that balances the arm at the end."""
    Q, R, P, K = np.diag([10.0, 10.0, 1.0, 1.0]), np.eye(1), None, []
    for state in reversed(list(zip(q, v, tau, strict=True))):
        A, B = model.linearize(*state[:2], tau=state[2])
        A, B = np.hsplit(expm(np.block([[A, B], [np.zeros((1, 5))]]) * PERIOD)[:4], [4])
        P = solve_discrete_are(A, B, Q, R) if P is None else P
        K.append(np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A))
        P = Q + A.T @ P @ (A - B @ K[-1])
    return K[::-1]


def main(picture="acrobot_swing_up.png"):
    times = np.linspace(0, DURATION, round(DURATION / PERIOD) + 1)
    q, v, a = states(plan(), times)
    tau = model.inverse_dynamics(q, v, a)
    K = gains(q, v, tau)

    def follow(t, position, velocity):
        k = min(round(t / PERIOD), len(times) - 1)
        error = np.concatenate([position - q[k], velocity - v[k]])
        return [0.0, *(tau[k, 1] - K[k] @ error)]

    plant = lc.Plant(model, position=HANGING, mass_scale=1.03, hidden_damping=0.01)
    log = lc.simulate(plant, follow, DURATION + 3.0, rate=1 / PERIOD)
    print(f"It ends {abs(log.position[-1]).max():.1e} rad from upright.")

    figure, axes = plt.subplot_mosaic("LA;LT", figsize=(10, 4), constrained_layout=True)
    for row in range(0, len(times), 10):
        links = ("upper", "lower", "tool")
        x, _, z = np.transpose([model.pose(log.position[row], link)[:3, 3] for link in links])
        axes["L"].plot(x, z, "o-", color=plt.cm.viridis_r(row / len(times)), markersize=3)
    axes["L"].set(aspect="equal", xlabel="x (m)", ylabel="z (m)", title="From yellow to violet")
    axes["A"].plot(log.time, log.position, label=log.joint_names)
    axes["A"].plot(times, q, "k:", lw=1, label=["planned", "_"])
    axes["A"].set(ylabel="angle (rad)")
    axes["A"].legend(fontsize="small")
    axes["T"].plot(log.time, log.effort[:, 1], "C1", times, tau[:, 1], "k:")
    axes["T"].set(xlabel="time (s)", ylabel="elbow torque (N·m)")
    figure.savefig(picture, dpi=90)
    return log


if __name__ == "__main__":
    main(*sys.argv[1:2])
