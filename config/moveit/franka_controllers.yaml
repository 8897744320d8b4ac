# Takes the place of franka_fr3_moveit_config/config/fr3_controllers.yaml: see docs/drivers.md.
# Franka's launch file puts all of this under moveit_simple_controller_manager.
# MoveIt calls <name>/<action_ns>.
controller_names:
  - lagrange_controller
  - franka_gripper

lagrange_controller:
  type: FollowJointTrajectory
  action_ns: follow_joint_trajectory
  default: true
  joints:
    - fr3_joint1
    - fr3_joint2
    - fr3_joint3
    - fr3_joint4
    - fr3_joint5
    - fr3_joint6
    - fr3_joint7

# The name of the gripper's node. If `ros2 action list` shows fr3_gripper, use that, here and above.
franka_gripper:
  type: GripperCommand
  action_ns: gripper_action
  default: true
  joints:
    - fr3_finger_joint1
    - fr3_finger_joint2
