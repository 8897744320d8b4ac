"""The torque arrows that rviz draws."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

import lagrange_control as lc
from lagrange_control.control.live import LiveController
from lagrange_control.report.shapes import transformed, vertices


@pytest.mark.parametrize(
    ("name", "q"),
    [
        ("ur5", [0, -1.3, 1.4, -1.7, -1.57, 0]),
        ("panda", [0, -0.785, 0, -2.356, 0, 1.571, 0.785]),
        ("scara", [0, 1, 0, 0]),
    ],
)
def test_torque_arrows_lie_outside_the_links_and_point_the_way_that_the_torque_acts(name, q):
    from lagrange_control.ros.controller.telemetry import Markers

    model, q = lc.Model(lc.load_robot(name)), np.array(q, dtype=float)
    controller = LiveController(model, {})
    controller.receive(1, 0.0, q, 0 * q, lambda command: None)
    markers = Markers(controller).draw(controller.cycle).markers[2:]
    solids = [
        Delaunay(transformed(vertices([visual]), model.pose(q, link.name)), qhull_options="QJ")
        for link in model.robot.links
        for visual in link.visuals
    ]
    for joint, torque, head, shaft in zip(
        model.robot.coordinates, model.gravity(q), markers[::2], markers[1::2], strict=True
    ):
        pose = model.pose(q, joint.child)
        assert shaft.pose.position.z == pytest.approx(pose[2, 3])
        points = np.array([(p.x, p.y, p.z) for p in (*head.points, *shaft.points)])
        hidden = np.any([x.find_simplex(transformed(points, pose)) >= 0 for x in solids], axis=0)
        assert hidden.mean() < 0.3, joint.name
        base, tip = points[:2]
        push = tip - base if joint.kind == "prismatic" else np.cross(base, tip)
        assert abs(torque) < 1e-6 or torque * push @ joint.axis > 0
