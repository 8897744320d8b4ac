"""A robot for viewers, which draw no link whose joint is missing from `joint_states`."""

from dataclasses import replace

from lagrange_control.description.geometry import Pose, rpy_of_rotation, vector
from lagrange_control.description.mechanism import dependence
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot


def with_locked_joints_fixed(robot: Robot) -> Robot:
    """The same robot, with a fixed joint for each that is locked."""

    def settled(joint: Joint) -> Joint:
        follows = dependence(robot, joint)
        if joint.kind == "fixed" or follows.coordinate is not None:
            return joint
        pose = joint.transform(follows.offset)
        origin = Pose(vector(pose[:3, 3]), rpy_of_rotation(pose[:3, :3]))
        return Joint(joint.name, "fixed", joint.parent, joint.child, origin)

    return replace(robot, joints=tuple(map(settled, robot.joints)), locked=(), couplings=())
