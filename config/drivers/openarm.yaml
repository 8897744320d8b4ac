# Spawn these beside OpenArm's own controllers. For two arms, make one copy for each, with names
# such as left_effort_controller and joints such as openarm_left_joint1.
# With `command_interface: mit`, spawn all three, and leave the driver's gains as they are.
# With `effort`, only the first is used. Set the hardware parameters kp1 to kp7 to 0, which leaves
# the arm limp until torques arrive, and give kd1 to kd7 to lagrange_controller as `damping`.
/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - openarm_joint1
      - openarm_joint2
      - openarm_joint3
      - openarm_joint4
      - openarm_joint5
      - openarm_joint6
      - openarm_joint7

/**/position_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: position
    joints:
      - openarm_joint1
      - openarm_joint2
      - openarm_joint3
      - openarm_joint4
      - openarm_joint5
      - openarm_joint6
      - openarm_joint7

/**/velocity_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: velocity
    joints:
      - openarm_joint1
      - openarm_joint2
      - openarm_joint3
      - openarm_joint4
      - openarm_joint5
      - openarm_joint6
      - openarm_joint7
