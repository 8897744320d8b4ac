# Spawn this beside Franka's own controllers. Match the names to your robot_type and arm_prefix.
# The arm adds gravity, for the hand and load that it was told of, and friction.
# Leave the manager at 1000 Hz. Its states are on franka/joint_states, not joint_states.
/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - fr3_joint1
      - fr3_joint2
      - fr3_joint3
      - fr3_joint4
      - fr3_joint5
      - fr3_joint6
      - fr3_joint7
