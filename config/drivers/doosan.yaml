# Doosan's doosan-robot2 ignores effort commands, so it gets positions.
# Its nodes are in the robot's namespace, such as /dsr01: start ours in the same one.
/**/position_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: position
    joints:
      - joint_1
      - joint_2
      - joint_3
      - joint_4
      - joint_5
      - joint_6
