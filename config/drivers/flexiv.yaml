# Spawn this beside flexiv_ros2's own controllers. Copy the joints from rizon_arm_controller's:
# newer releases put the robot's serial number before each.
# The arm adds gravity and friction, but not for a gripper or camera that it was not told of.
# Leave the manager at 1000 Hz. The topic of its states depends on the release: see docs/drivers.md.
/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint1
      - joint2
      - joint3
      - joint4
      - joint5
      - joint6
      - joint7
