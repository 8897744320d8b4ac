import numpy as np
from support.closed_loop import POSE, move
from support.ros_rig import NAMES


def test_the_node_moves_to_joints_and_poses_and_slows_a_plan(rig, arm):
    from geometry_msgs.msg import PoseStamped
    from scipy.spatial.transform import Rotation
    from sensor_msgs.msg import JointState
    from std_msgs.msg import String

    results = rig.listen(String, "lagrange_controller/move_result")
    joints = rig.publisher(JointState, "lagrange_controller/move_to_joints")
    line = rig.publisher(PoseStamped, "lagrange_controller/move_straight_to_pose")

    def answer(publisher, message):
        results.clear()
        publisher.publish(message)
        return rig.until(lambda: results)[0].data

    goal = POSE + np.linspace(0.05, 0.15, 6)
    assert answer(joints, JointState(name=NAMES[::-1], position=goal[::-1].tolist())) == "succeeded"
    arm.reaches(goal)
    assert "refused: It lacks" in answer(joints, JointState(name=NAMES[:1], position=[0.0]))

    robot, message = arm.model.robot, PoseStamped()
    target, p, o = arm.model.pose(POSE, robot.tip), message.pose.position, message.pose.orientation
    message.header.frame_id = robot.root
    o.x, o.y, o.z, o.w = Rotation.from_matrix(target[:3, :3]).as_quat().tolist()
    p.z = 3.0
    assert "refused: The pose is out of reach" in answer(line, message)
    p.x, p.y, p.z = target[:3, 3].tolist()
    assert answer(line, message) == "succeeded"
    arm.reaches(POSE)

    assert rig.set("slow_down_trajectories", True).successful
    rig.send(move(POSE, POSE + 0.3, 0.05))
    rig.said("Slowed a trajectory")
    arm.reaches(POSE + 0.3)
