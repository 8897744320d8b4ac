# For dynamixel_hardware_interface. Put your own joints below. In the URDF, give each joint an
# `effort` command interface, and its servo `Operating Mode` 0 and the command `Goal Current`.
# In that mode nothing holds the arm until torques arrive: support it. A position controller
# cannot take it back.
# Most models take raw counts and a few take N·m, so lagrange_controller needs `command_scale`.
/**/controller_manager:
  ros__parameters:
    enforce_command_limits: false  # it would cut counts down to the URDF's figure in N·m
    update_rate: 200  # as fast as your bus reads and writes every servo
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster

/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint1
      - joint2
      - joint3
      - joint4
