"""A differential-drive robot follows a figure of eight, by computed torque on its wheels.

python examples/differential_drive.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import lagrange_control as lc

# The middle of the axle, the heading, and the two wheels' angles.
q = x, y, theta, left, right = sp.symbols("x y theta left right")
v = vx, vy, omega, w_left, w_right = sp.symbols("vx vy omega w_left w_right")
torques = sp.symbols("tau_left tau_right")
# Mass, inertia about its centre, a wheel's inertia about its axle, wheel radius, half the track,
# and how far the centre of mass is ahead of the axle.
m, J, Jw, r, b, d = sp.symbols("m J Jw r b d")
values = {m: 12.0, J: 0.35, Jw: 0.004, r: 0.08, b: 0.18, d: 0.05}

axle = sp.Matrix([x, y])
ahead, sideways = (
    sp.Matrix([sp.cos(theta), sp.sin(theta)]),
    sp.Matrix([-sp.sin(theta), sp.cos(theta)]),
)
velocity = sp.Matrix([vx, vy])
of_center = velocity + d * omega * sideways
T = (m * of_center.dot(of_center) + J * omega**2 + Jw * (w_left**2 + w_right**2)) / 2

robot = lc.derive_from_energies(
    T, 0, q, v, forces=[0, 0, 0, *torques], inputs=torques, parameters=values, name="drive"
).constrained(
    nonholonomic=[
        velocity.dot(sideways),  # no skidding
        velocity.dot(ahead) - b * omega - r * w_left,  # each wheel rolls
        velocity.dot(ahead) + b * omega - r * w_right,
    ]
)

# In the wheels' speeds u, the constraints vanish: M u̇ + bias = τ, and v = S u.
reduced = robot.reduced([left, right])

# The axle cannot move sideways, but a point p ahead of it can: ṗ = G u, and p̈ = G u̇ + Ġ u.
LOOK_AHEAD, STIFFNESS, DAMPING = 0.15, 9.0, 6.0  # m, and two poles at 3 rad/s
t = robot.t
path = sp.Matrix([1.5 * sp.sin(sp.pi * t / 10), 0.7 * sp.sin(sp.pi * t / 5)])
point = axle + LOOK_AHEAD * ahead
G = point.jacobian(q) * reduced.S
moving = G * reduced.u
wanted = path.diff(t, 2) + DAMPING * (path.diff(t) - moving) + STIFFNESS * (path - point)
wheel_accelerations = G.solve(wanted - moving.jacobian(q) * reduced.S * reduced.u, method="ADJ")
law = reduced.M * wheel_accelerations + reduced.bias
computed_torque = sp.lambdify([t, q, v], list(law.subs(values)), "math", cse=True)


def main(picture="differential_drive.png", duration=20.0):
    log = robot.simulate([-0.1, -0.4, 0, 0, 0], np.zeros(5), duration, computed_torque, rate=50)
    actual = sp.lambdify([q], point)(log.position.T)[:, 0]
    target = sp.lambdify(t, path)(log.time)[:, 0]
    error = np.linalg.norm(actual - target, axis=0)
    print(f"The point starts {error[0]:.2f} m from the path, and ends {error[-1]:.1e} m from it.")
    print(f"The wheels slip by at most {log.violation.max():.1e} m/s.")

    figure, axes = plt.subplot_mosaic("PPT;PPF", figsize=(10, 4), constrained_layout=True)
    axes["P"].plot(*target, "k--", lw=1, label="path")
    axes["P"].plot(*actual, "C0", label="the point ahead of the axle")
    outline = np.array([-1j * values[b], LOOK_AHEAD, 1j * values[b]])
    for at_x, at_y, heading in log.position[::70, :3]:
        corners = at_x + 1j * at_y + outline * np.exp(1j * heading)
        axes["P"].fill(corners.real, corners.imag, "C1", alpha=0.4)
    axes["P"].set(aspect="equal", xlabel="x (m)", ylabel="y (m)", ylim=(-1.2, 1.0))
    axes["P"].legend(loc="lower center", ncol=2, fontsize="small")
    for torque, name in zip(log.inputs.T, ("left", "right"), strict=True):
        axes["T"].plot(log.time, torque, label=name)
    axes["T"].set(ylabel="wheel torque (N·m)")
    axes["T"].legend(fontsize="small")
    axes["F"].plot(log.time, log.multipliers[:, 0], "C2")
    axes["F"].set(xlabel="time (s)", ylabel="sideways grip (N)")
    figure.savefig(picture, dpi=90)
    return log, error


if __name__ == "__main__":
    main(*sys.argv[1:2])
