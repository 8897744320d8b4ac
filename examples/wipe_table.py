"""A Panda finds a tilted table, and wipes a circle on it at 10 N, without a force sensor.

Run: python examples/wipe_table.py
"""

from pathlib import Path

import numpy as np

import lagrange_control as lc

READY = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785])
FORCE, RADIUS, TURN = 10.0, 0.08, 4.0  # N, m, and s for one circle
RATE = 500.0


def circle(model, start):
    """Joint positions that take the tool round once, from rest to rest, at a constant height."""
    times = np.linspace(0, TURN, 41)
    path, pose = [READY], start.copy()
    for angle in np.pi * (1 - np.cos(np.pi * times[1:] / TURN)):
        pose[:2, 3] = start[:2, 3] + RADIUS * np.array([1 - np.cos(angle), np.sin(angle)])
        path.append(lc.inverse_kinematics(model, pose, near=path[-1]))
    return lc.Trajectory(times, path)


def main(picture="wipe_table.png", animation="wipe_table.gif"):
    model = lc.Model(lc.load_robot("panda"))
    start = model.pose(READY, model.robot.tip)
    # The controller knows nothing of this: a board 2 cm under the tool, tilted by 10°.
    table = [*start[:3, 3] + [0.08, 0, -0.044], 0.3, 0.35, 0.02, 0, np.radians(10), 0]
    plant = lc.Plant(model, position=READY, hidden_boxes=table)

    # No stiffness along z, so the force is regulated there, and the motion along the other axes.
    stiffness = [3000, 3000, 0, 10, 10, 10]
    controller = lc.Controller(
        model, law="cartesian_impedance", cartesian_stiffness=stiffness, rate=RATE
    )
    controller.set_wrench([0, 0, -FORCE, 0, 0, 0])
    controller.follow(circle(model, start), start=1.6)
    log = lc.simulate(plant, controller, 1.6 + TURN)

    force = log.external_wrench[:, 2]
    error = np.sqrt(np.mean((force[log.time > 1.6] - FORCE) ** 2))
    print(
        f"The force peaked at {force.max():.1f} N, and was within {error:.2f} N RMS in the circle."
    )
    lc.plot(log, picture, robot=model.robot)
    if animation:
        lc.animate(model.robot, log, animation, surfaces=plant.surfaces)
    print("Wrote", *(Path(x).name for x in (picture, animation) if x))
    return log


if __name__ == "__main__":
    main()
