# The UR driver already loads this controller, inactive. Spawn it from this file only if your own
# controllers_file leaves it out, and put your tf_prefix before each joint.
# The arm adds gravity, for the payload and mounting that it was told of, and most of its friction.
# When the robot's program restarts, the driver activates this controller again by itself.
# Such a file must set the manager's enforce_command_limits to false, as UR's own does. Otherwise,
# from Kilted on, the URDF's <safety_controller> tags cut every torque to zero.
# URSim accepts torques, but does not move.
/**/forward_effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
