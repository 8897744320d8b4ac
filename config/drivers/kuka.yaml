# For kuka_drivers: an LBR iiwa over Sunrise FRI, or an LBR iisy over iiQKA, which has no joint_7.
# The driver already loads this controller. Its robot_manager activates it, once control_mode is 4:
# do not switch controllers yourself, since that leaves the arm in the mode that it was in.
# The arm adds gravity, for the tool that it was told of. The driver reports no velocities.
# On Sunrise, lower the robot_manager's cycle_time from 10 ms, and raise update_rate to match.
/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint_1
      - joint_2
      - joint_3
      - joint_4
      - joint_5
      - joint_6
      - joint_7
