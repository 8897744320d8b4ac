"""A triple pendulum balances upright on a base joint that has no motor, and is pushed twice.

python examples/triple_pendulum_balance.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import lagrange_control as lc

UPRIGHT = np.array([np.pi / 2, 0.0, 0.0])


def main(picture="triple_pendulum_balance.png", duration=6.0):
    model = lc.Model(lc.load_robot("triple_pendulum", passive_joints=["joint1"]))
    controller = lc.Controller(model, law="lqr", lqr_equilibrium=UPRIGHT, rate=200.0)
    pushes = {
        "push_force": [1.5, 0, 0],
        "push_start": 0.5,
        "push_period": 3.0,
        "push_duration": 0.1,
    }
    plant = lc.Plant(model, position=UPRIGHT, mass_scale=1.05, delay=0.005, **pushes)
    log = lc.simulate(plant, controller, duration)
    print(f"It ends {abs(log.position[-1] - UPRIGHT).max():.1e} rad from upright.")

    figure, axes = plt.subplot_mosaic("LAA;LTT", figsize=(10, 4), constrained_layout=True)
    shown = log.position[(log.time >= 0.5) & (log.time <= 2.0)][::20]
    for row, q in enumerate(shown):
        links = ("link1", "link2", "link3", "tool")
        x, _, z = np.transpose([model.pose(q, link)[:3, 3] for link in links])
        axes["L"].plot(x, z, "o-", color=plt.cm.viridis_r(row / len(shown)), markersize=4)
    axes["L"].set(xlim=(-0.5, 0.5), aspect="equal", xlabel="x (m)", ylabel="z (m)")
    axes["L"].set(title="After a push")
    axes["A"].plot(log.time, log.position - UPRIGHT, label=["joint1 (passive)", "joint2", "joint3"])
    axes["A"].set(ylabel="from upright (rad)")
    axes["A"].legend(fontsize="small")
    axes["T"].plot(log.time, log.effort)
    axes["T"].set(xlabel="time (s)", ylabel="torque (N·m)")
    figure.savefig(picture, dpi=90)
    return log


if __name__ == "__main__":
    main(*sys.argv[1:2])
