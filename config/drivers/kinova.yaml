# Kinova's ros2_kortex ignores effort commands, so it gets positions.
# An arm with six joints has no joint_7. Add the prefix that you launch the driver with, if any.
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
      - joint_7
