"""Where a joint's torque arrow goes, so that it does not hide inside the links."""

from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from lagrange_control.arrays import Array
from lagrange_control.description.geometry import Cylinder, Sphere
from lagrange_control.description.parts import Joint
from lagrange_control.dynamics.model import Model
from lagrange_control.report.vertices import is_solid, transformed, vertices

POINTS = 26
SHAFT_WIDTH, HEAD_LENGTH = 0.011, 0.04  # of the robot's size
_LEAST_RADIUS = 0.08  # the same. It clears the meshes of a typical arm, which are not read.
_LONGEST_ARC = 6.0  # rad


def torque_arrow(model: Model, joint: Joint, size: float, sign: float) -> Array:
    """The longest arrow's points in the child link's frame, from its tip backwards.

    It curls round a revolute joint, and runs beside a prismatic one.
    """
    robot = model.robot
    rest = robot.values("nearest_zero")
    to_child = np.linalg.inv(model.pose(rest, joint.child))
    radius, hulls = _LEAST_RADIUS * size, []
    for link in (joint.parent, joint.child):
        for visual in filter(is_solid, robot.link(link).visuals):
            points = transformed(vertices([visual]), to_child @ model.pose(rest, link))
            hulls.append(ConvexHull(points).equations)
            if isinstance(visual.shape, Cylinder | Sphere):
                radius = max(radius, min(visual.shape.radius, 0.2 * size) + 3 * SHAFT_WIDTH * size)

    axis = sign * np.array(joint.axis)
    across = np.linalg.svd(axis[None])[2][1]
    behind = np.r_[0, np.linspace(HEAD_LENGTH * size / radius, _LONGEST_ARC, POINTS - 1)]

    def arrow(shift: float, start: float) -> Array:
        slides = joint.kind == "prismatic"
        angles, heights = start - behind * (not slides), shift - behind * slides
        circle = np.outer(np.cos(angles), across) + np.outer(np.sin(angles), np.cross(axis, across))
        points: Array = radius * (circle + np.outer(heights, axis))
        return points

    def hidden(points: Array) -> float:
        """Points near the tip count most, since a small torque shows only those."""
        distances = [(points @ x[:, :3].T + x[:, 3]).max(axis=1) for x in hulls]
        is_inside = np.min([np.full(POINTS, np.inf), *distances], axis=0) < SHAFT_WIDTH * size
        return float(is_inside @ 0.8 ** np.arange(POINTS))

    places = product((0, 0.5, -0.5, 1, -1), np.arange(8) * np.pi / 4)
    return min((arrow(*place) for place in places), key=hidden)
