"""Model predictive control as a law of your own: a cart swings its pole up and balances it.

python examples/cart_pole_mpc.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import lagrange_control as lc

STEPS, STEP = 40, 0.04  # the horizon
Q = np.diag([8.0, 4.0, 0.3, 0.02])  # the cost of the cart's and the pole's position and velocity
R = 0.05  # and of the force


class Mpc(lc.Law):
    """Each cycle improves the last plan by one pass of iLQR, and applies its first force."""

    needs_every_motor = False
    follows_trajectories = False
    is_stiff = False

    def __init__(self, tuning):
        super().__init__(tuning)
        self.forces = np.zeros(STEPS)

    def reset(self, cycle):
        self.forces = np.zeros(STEPS)
        for _ in range(30):  # the first plan starts from nothing
            self.improve(cycle)

    def inherit(self, previous):
        self.forces = previous.forces

    def torque(self, cycle):
        self.improve(cycle)
        force, steps = self.forces[0], np.arange(STEPS)
        self.forces = np.interp(steps + cycle.dt / STEP, steps, self.forces)  # time moves on
        return np.array([force, 0.0])

    def improve(self, cycle):
        """One pass of iLQR, from the present state."""
        start, limit = np.concatenate([cycle.q, cycle.v]), 0.9 * self.tuning.envelope.effort[0]
        states, forces = self.predict(start, lambda k, x: self.forces[k])
        push, gain = self.improvements(states, forces)
        for share in (1.0, 0.5, 0.2, 0.05, 0.0):  # a line search

            def policy(k, x, share=share):
                force = forces[k] + share * push[k] + gain[k] @ (x - states[k])
                return min(max(force, -limit), limit)

            tried, self.forces = self.predict(start, policy)
            if cost(tried, self.forces) < cost(states, forces):
                break

    def predict(self, x, policy):
        """The states and the forces under a policy, by semi-implicit Euler."""
        states, forces = [x], []
        for k in range(STEPS):
            forces.append(policy(k, x))
            a = self.tuning.dynamics.forward_dynamics(x[:2], x[2:], np.array([forces[-1], 0.0]))
            v = x[2:] + STEP * a
            states.append(x := np.concatenate([x[:2] + STEP * v, v]))
        return np.array(states), np.array(forces)

    def improvements(self, states, forces):
        """Riccati's recursion along the plan, with the derivatives of all its steps in one call."""
        tau = np.column_stack([forces, 0 * forces])
        derivatives = self.tuning.model.forward_dynamics_derivatives
        by_q, by_v, by_tau = derivatives(states[:-1, :2], states[:-1, 2:], tau)
        new_v = STEP * np.dstack([by_q, by_v, by_tau[..., :1]]) + np.eye(2, 5, 2)
        slopes = np.hstack([np.eye(2, 5) + STEP * new_v, new_v])  # [A B] of each step
        P, p = 10 * Q, 10 * Q @ states[-1]
        push, gain = np.zeros(STEPS), np.zeros((STEPS, 4))
        for k in reversed(range(STEPS)):
            A, b = slopes[k, :, :4], slopes[k, :, 4]
            curvature, coupling = R + b @ P @ b, b @ P @ A
            push[k], gain[k] = -(R * forces[k] + b @ p) / curvature, -coupling / curvature
            p = Q @ states[k] + A.T @ p + coupling * push[k]
            P = Q + A.T @ P @ A + np.outer(coupling, gain[k])
        return push, gain


def cost(states, forces):
    """The last state counts ten times."""
    each = np.sum(states @ Q * states, axis=1)
    return each.sum() + 9 * each[-1] + R * forces @ forces


def main(picture="cart_pole_mpc.png", duration=5.0):
    model = lc.Model(lc.load_robot("cart_pole"))
    controller = lc.Controller(model, law=Mpc, rate=50.0)
    plant = lc.Plant(model, position=[0.0, np.pi], mass_scale=1.1, hidden_damping=[0.5, 0.001])
    log = lc.simulate(plant, controller, duration)
    print(f"The pole ends {abs(log.position[-1, 1]):.1e} rad from upright.")

    figure, axes = plt.subplot_mosaic("LA;LF", figsize=(10, 4), constrained_layout=True)
    shown = log.position[log.time <= 2.6][::3]
    for row, q in enumerate(shown):
        x, _, z = np.transpose([model.pose(q, link)[:3, 3] for link in ("cart", "tool")])
        axes["L"].plot(x, z, "s-", markevery=[0], color=plt.cm.viridis_r(row / len(shown)))
    axes["L"].set(aspect="equal", xlabel="x (m)", ylabel="z (m)", title="From yellow to violet")
    axes["A"].plot(log.time, log.position, label=["cart (m)", "pole (rad)"])
    axes["A"].set(ylabel="position")
    axes["A"].legend(fontsize="small")
    axes["F"].plot(log.time, log.effort[:, 0])
    axes["F"].set(xlabel="time (s)", ylabel="force on the cart (N)")
    figure.savefig(picture, dpi=90)
    return log


if __name__ == "__main__":
    main(*sys.argv[1:2])
