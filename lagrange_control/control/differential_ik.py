"""Differential inverse kinematics: the joint velocities for a twist of the tool."""

import math

import numpy as np
from scipy.linalg.lapack import dsyev

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.kernel.laws.cartesian_impedance import STIFFNESS, CartesianImpedance
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.poses import limited, pose_error, six

_NEAR = (0.005, 0.05)  # m and rad: the tool has arrived
_LEVER = 0.3  # of the arm's size: an error of one radian counts as this far
_SINGULAR = 0.06  # of the arm's size, for each radian
_REACH = 0.03  # of the arm's size: the error from which the damping grows no further


class DifferentialIk:
    """Weighted least squares, v = Jᵀ (J Jᵀ)⁻¹ twist, with 1/σ² turned to 1/σ₀² where σ < σ₀.

    That is exact away from singularities, and at one it gives up the direction that is lost.
    Under Cartesian impedance an axis without stiffness is free, and does not count.
    """

    def __init__(self, law: Law) -> None:
        tuning, settings = law.tuning, law.tuning.settings
        model = tuning.model
        self.dynamics, self.tool = tuning.dynamics, tool_link(model.robot, settings)
        J = model.jacobian(sample_positions(model.robot, 16), self.tool)
        self.moves_tool = abs(J).max(axis=(0, 1)) > 1e-9
        sizes = np.linalg.norm(J[:, :3] * tuning.envelope.radian, 2, axis=(1, 2))
        self.size = max(float(np.median(sizes)), 0.05)
        self.weights = six((1.0, _LEVER * self.size))
        self._in_tool_axes = False
        if isinstance(law, CartesianImpedance):
            self.weights *= six(settings.cartesian_stiffness or STIFFNESS) > 0
            self._in_tool_axes = settings.cartesian_axes == "tool"
        self._axes = np.eye(6)

    def axes(self, pose: Array) -> Array:
        """Its columns are the axes that the weights are for."""
        if not self._in_tool_axes:
            return self._axes
        axes = np.zeros((6, 6))
        axes[:3, :3] = axes[3:, 3:] = pose[:3, :3]
        return axes

    def miss(self, q_d: Array, q: Array) -> str:
        """How far the tool is from where q_d puts it, or "" if it has arrived."""
        target = self.dynamics.pose(q_d, self.tool)
        error = pose_error(target, self.dynamics.pose(q, self.tool)).dot(self.axes(target))
        error *= self.weights > 0
        return "" if (limited(error, _NEAR) == error).all() else held_back(error)

    def inverse(self, weighted: Array, error: float) -> Array:
        """Of a weighted Jacobian. A target out of reach adds damping, or the arm would chatter."""
        values, modes, _ = dsyev(weighted.dot(weighted.T))
        least = (_SINGULAR * self.size) ** 2 + 0.3 * self.size * min(error, _REACH * self.size)
        inverse: Array = weighted.T.dot((modes / np.maximum(values, least)).dot(modes.T))
        return inverse


def held_back(error: Array) -> str:
    """Why a goal is missed by this pose error."""
    return f"The tool is still {described(error)} from its target pose."


def described(error: Array) -> str:
    """A pose error in words."""
    return f"{1e3 * math.hypot(*error[:3]):.1f} mm and {math.degrees(math.hypot(*error[3:])):.1f}°"
