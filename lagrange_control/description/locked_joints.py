"""A robot for viewers, which draw no link whose joint is missing from `joint_states`."""

from dataclasses import replace

from lagrange_control.description.geometry import Pose
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot


def with_locked_joints_fixed(robot: Robot) -> Robot:
    """The same robot, with a fixed joint for each that is locked."""

    def settled(joint: Joint) -> Joint:
        follows = dependence(robot, joint)
        if joint.kind == "fixed" or follows.coordinate is not None:
            return joint
        origin = Pose.from_matrix(joint.transform(follows.offset))
        return Joint(joint.name, "fixed", joint.parent, joint.child, origin)

    return replace(robot, joints=tuple(map(settled, robot.joints)), locked=(), couplings=())
