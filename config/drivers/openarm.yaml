# Spawn this beside OpenArm's own controllers. For two arms, make one copy for each, with its own
# name and with joints such as openarm_left_joint1.
# Set the hardware parameters kp1 to kp7 to 0 in the URDF, or the motors pull towards their last
# position command, at first zero. The arm is then limp until torques arrive: support it.
# Keep kd1 to kd7, which still damp when commands stop, and give them to lagrange_controller as
# `damping`, or they drag on every motion.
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
