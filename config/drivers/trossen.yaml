# Spawn this beside trossen_arm_ros's own controllers. Its interface is external_effort, to which
# the arm adds gravity and friction, for the end effector that the driver was configured with.
# The mode is that of all joints at once, so the gripper goes limp and drops what it holds.
# Deactivate gripper_controller together with arm_controller.
/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: external_effort
    joints:
      - joint_0
      - joint_1
      - joint_2
      - joint_3
      - joint_4
      - joint_5
