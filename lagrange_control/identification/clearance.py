"""How far an exciting motion keeps from the arm itself, the boxes and the floor."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import CollisionChecker
from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError

_ERROR = 0.01  # m beyond the margin, since an arm that is not yet identified tracks badly
_GUESS = 0.04  # m beyond the margin, where the shapes are capsules
_AIM = 0.02  # m more, since a penalty lets the motion go a little past its aim


def wanted_margins(checker: CollisionChecker, robot: Robot) -> Array:
    """For each pair, the gap that a pose should have. The floor has a rule of its own."""
    margins = checker.margins_for(robot.scene.margin + np.where(checker.is_guess, _GUESS, _ERROR))
    return np.where(_on_floor(checker), -np.inf, margins)


class Clearance:
    """The gap that each pair of shapes must keep, and the wider one that the design aims at."""

    def __init__(self, checker: CollisionChecker, robot: Robot, pose: Array) -> None:
        self.checker = checker
        on_floor = _on_floor(checker)
        wanted = np.where(on_floor, robot.scene.margin + _ERROR, wanted_margins(checker, robot))
        # Capsules are guesses, so a collision between them does not rule out the user's pose.
        for collision in checker.collisions(pose, np.where(on_floor | checker.is_guess, -9, 0))[:1]:
            raise SettingError(f"At the pose, {collision}. Give another `pose`.")
        gaps = checker.distances(pose[None], 2 * (wanted + _AIM))[0]
        gaps[on_floor & (gaps <= 0)] = -np.inf  # a hub that is level with the floor
        self.least = np.minimum(wanted, np.minimum(gaps / 2, gaps - 1e-3))
        self._aim = np.minimum(wanted + _AIM, np.minimum(gaps * 0.75, gaps - 5e-4))

    def shortfall(self, q: Array) -> Array:
        """For each row of q, the sum of the squared amounts by which gaps are under their aim."""
        lack = np.maximum(self._aim - self.checker.distances(q, self._aim), 0.0)
        return np.array((lack**2).sum(axis=1))

    def kept_along(self, q: Array) -> bool:
        """Whether the path through the rows of q keeps every gap."""
        return self.checker.first_collision(q, self.least) is None


def _on_floor(checker: CollisionChecker) -> np.ndarray:
    return np.array([second == "floor" for _, second in checker.names], dtype=bool)
