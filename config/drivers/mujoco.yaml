# For mujoco_ros2_control. Put your own joints below. Run lagrange_controller with use_sim_time.
# A command goes straight to the actuator's `ctrl`, so each joint needs a <motor> with gear 1.
# Give lagrange_controller the MJCF's armature, damping and frictionloss, which the URDF may lack.
# If the bodies have gravcomp="1", set arm_adds_gravity.
/**/controller_manager:
  ros__parameters:
    update_rate: 500  # at most one update for each physics step
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster

/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint1
      - joint2
