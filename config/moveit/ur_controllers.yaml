# Takes the place of ur_moveit_config/config/moveit_controllers.yaml: see docs/drivers.md.
# MoveIt calls <name>/<action_ns>. A UR has no gripper of its own: if your file lists one, keep its
# entry, and its name in controller_names.
moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager

trajectory_execution:
  allowed_execution_duration_scaling: 1.2
  allowed_goal_duration_margin: 1.0  # a goal ends once the arm has settled
  allowed_start_tolerance: 0.01

moveit_simple_controller_manager:
  controller_names:
    - lagrange_controller

  lagrange_controller:
    type: FollowJointTrajectory
    action_ns: follow_joint_trajectory
    default: true
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
