# Takes the place of ur_moveit_config/config/controllers.yaml on Humble: see docs/drivers.md.
# UR's launch file puts all of this under moveit_simple_controller_manager.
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

# That launch file writes to these two under use_sim_time, and fails if they are missing.
scaled_joint_trajectory_controller:
  default: false
joint_trajectory_controller:
  default: false
