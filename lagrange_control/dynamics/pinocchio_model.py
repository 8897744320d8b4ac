"""A mechanism as Pinocchio's model."""

from typing import Any

import numpy as np
import pinocchio as pin

from lagrange_control.description.geometry import Vector
from lagrange_control.description.mechanism import Mechanism
from lagrange_control.description.parts import Joint


def pinocchio_model(mechanism: Mechanism, gravity: Vector) -> Any:
    """One joint for each moving body, mimic joints included."""
    model = pin.Model()
    model.gravity = pin.Motion(np.array(gravity), np.zeros(3))
    for body in mechanism.bodies:  # Pinocchio counts the ground as joint 0
        index = model.addJoint(
            body.parent + 1, _joint_model(body.joint), pin.SE3(body.placement), body.joint.name
        )
        inertial = body.inertial
        inertia = pin.Inertia.Zero()
        inertia.mass, inertia.lever = inertial.mass, np.array(inertial.center)
        inertia.inertia = np.array(inertial.inertia)
        model.inertias[index] = inertia
    return model


def _joint_model(joint: Joint) -> Any:
    """A continuous joint is revolute here, so that it takes one slot of q."""
    sliding = joint.kind == "prismatic"
    if sorted(joint.axis) == [0, 0, 1]:
        letter = "XYZ"[joint.axis.index(1)]
        return getattr(pin, f"JointModel{'P' if sliding else 'R'}{letter}")()
    unaligned = pin.JointModelPrismaticUnaligned if sliding else pin.JointModelRevoluteUnaligned
    return unaligned(*joint.axis)
