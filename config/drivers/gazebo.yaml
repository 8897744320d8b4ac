# For the <parameters> of the gz_ros2_control plugin. Put your own joints below, and give each an
# `effort` command interface in the URDF. Run lagrange_controller with use_sim_time.
# Leave hold_joints on: it holds the arm until this controller is active.
# A position controller may not get the arm back afterwards.
# Franka's own Gazebo plugin adds gravity: set arm_adds_gravity for it.
/**/controller_manager:
  ros__parameters:
    update_rate: 1000  # at most one update for each physics step
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster

/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint1
      - joint2
