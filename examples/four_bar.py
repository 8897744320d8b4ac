"""A closed four-bar linkage falls under gravity: three bars, and two holonomic constraints.

python examples/four_bar.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import lagrange_control as lc

# Crank, coupler and rocker are uniform rods. Each angle is measured from the horizontal.
q = sp.symbols("crank coupler rocker")
v = sp.symbols("w1:4")
lengths, masses = sp.symbols("l1:4"), sp.symbols("m1:4")
ground, g, torque = sp.symbols("l0 g torque")
values = {"l0": 0.4, "l1": 0.15, "l2": 0.45, "l3": 0.3, "m1": 0.3, "m2": 0.9, "m3": 0.6, "g": 9.81}

bars = [sp.Matrix([sp.cos(x), sp.sin(x)]) * length for x, length in zip(q, lengths, strict=True)]
starts = [sp.zeros(2, 1), bars[0], sp.Matrix([ground, 0])]
T = V = 0
for start, bar, length, mass, rate in zip(starts, bars, lengths, masses, v, strict=True):
    center = start + bar / 2
    velocity = center.jacobian(q) * sp.Matrix(v)
    T += mass * velocity.dot(velocity) / 2 + mass * length**2 / 12 * rate**2 / 2
    V += mass * g * center[1]

cut_open = lc.derive_from_energies(
    T, V, q, v, forces=[torque, 0, 0], inputs=[torque], parameters=values, name="four_bar"
)
# The coupler's end meets the rocker's, so λ is the force in that pin.
linkage = cut_open.constrained(holonomic=starts[1] + bars[1] - starts[2] - bars[2])


def main(picture="four_bar.png", duration=4.0):
    position, velocity = linkage.consistent_state([1.2, 0.3, 1.3], keep="crank")
    log = linkage.simulate(position, velocity, duration, rate=200)
    energy = sp.lambdify([q, v], (T + V).subs(values))(log.position.T, log.velocity.T)
    print(f"The loop opens by at most {log.violation.max():.1e} m.")
    print(f"The energy changes by at most {np.ptp(energy):.1e} J.")

    figure, axes = plt.subplot_mosaic("LA;LF", figsize=(10, 4), constrained_layout=True)
    pins = sp.lambdify(
        [q], sp.Matrix.hstack(*starts[:2], starts[2] + bars[2], starts[2]).subs(values)
    )
    shapes = np.array([pins(row) for row in log.position], dtype=float)
    for shape in shapes[40:140:14]:
        axes["L"].plot(*shape, "o-", color="0.8", markersize=4)
    axes["L"].plot(*shapes[:, :, 1:3].mean(axis=2).T, "C3", lw=1, label="middle of the coupler")
    for i, name in enumerate(log.joint_names):
        axes["L"].plot(*shapes[0, :, i : i + 2], "o-", color=f"C{i}", lw=3, label=name)
        axes["A"].plot(log.time, log.position[:, i], color=f"C{i}")
    axes["L"].plot(*shapes[0, :, ::3], "k^", markersize=11)
    axes["L"].set(aspect="equal", xlabel="x (m)", ylabel="y (m)", title="Released from rest")
    axes["L"].legend(loc="lower right", fontsize="small")
    axes["A"].set(ylabel="angle (rad)")
    for force, name, color in zip(log.multipliers.T, "xy", ("C4", "C5"), strict=True):
        axes["F"].plot(log.time, force, color, label=f"along {name}")
    axes["F"].set(xlabel="time (s)", ylabel="force in the last pin (N)")
    axes["F"].legend(loc="upper right", fontsize="small")
    figure.savefig(picture, dpi=90)
    return log, energy


if __name__ == "__main__":
    main(*sys.argv[1:2])
