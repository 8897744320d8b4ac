# For any ros2_control hardware that takes positions.
# Put your own joints below. Commands carry no names, so this list is their order.
/**/position_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: position
    joints:
      - joint1
      - joint2
