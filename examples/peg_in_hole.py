"""A Panda puts a 20 mm peg into a chamfered hole with 0.5 mm of play, aiming 4 mm off.

The wrist is soft sideways, so the chamfer guides the peg while 10 N push it in.
Run: python examples/peg_in_hole.py
"""

import numpy as np

import lagrange_control as lc

READY = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785])
RADIUS, LENGTH = 0.01, 0.06  # of the peg, in m
HALF, DEPTH, CHAMFER = RADIUS + 0.00025, 0.035, 0.008  # of the square hole
MISS = np.array([0.003, -0.0027])


def hole(mouth):
    """Four walls, a bar at 45° along the top of each, and the bottom."""
    boxes = [[*mouth - [0, 0, DEPTH + 0.01], 0.1, 0.1, 0.02, 0, 0, 0]]
    for yaw in np.arange(4) * np.pi / 2:
        out, down = np.array([np.cos(yaw), np.sin(yaw), 0]), np.array([0, 0, -1])
        wall = mouth + (HALF + 0.015) * out + (DEPTH + CHAMFER) / 2 * down
        boxes.append([*wall, 0.03, 0.08, DEPTH - CHAMFER, 0, 0, yaw])
        bar, side = mouth + (HALF + CHAMFER) * out + CHAMFER * down, CHAMFER * np.sqrt(2)
        boxes.append([*bar, side, 0.04, side, 0, np.pi / 4, yaw])
    return boxes


def main(picture="peg_in_hole.png"):
    model = lc.Model(lc.load_robot("panda"))
    tool = model.robot.tip
    start = model.pose(READY, tool)
    mouth = start[:3, 3] + [*MISS, -LENGTH - 0.005]
    peg = [[0, 0, LENGTH - RADIUS - back] for back in (0, 0.01, 0.02)]  # a row of spheres
    plant = lc.Plant(
        model, position=READY, hidden_boxes=hole(mouth), tool_points=peg, tool_radius=RADIUS
    )

    stiffness = [300, 300, 0, 10, 10, 10]
    controller = lc.Controller(
        model, law="cartesian_impedance", cartesian_stiffness=stiffness, rate=500.0
    )
    controller.set_target(start, wrench=[0, 0, -10, 0, 0, 0])
    log = lc.simulate(plant, controller, 2.8)

    tip = (model.pose(plant.position, tool) @ [0, 0, LENGTH, 1])[:3] - mouth
    sideways = np.linalg.norm(log.external_wrench[:, :2], axis=1).max()
    print(
        f"The peg is {-1e3 * tip[2]:.1f} of {1e3 * DEPTH:g} mm in, after {sideways:.1f} N sideways."
    )
    lc.plot(log, picture, robot=model.robot)
    print("Wrote", picture)
    return tip, log


if __name__ == "__main__":
    main()
