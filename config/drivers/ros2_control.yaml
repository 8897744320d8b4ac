# For any ros2_control hardware that takes N·m on an `effort` interface and adds nothing to it.
# Put your own joints below. Commands carry no names, so this list is their order.
# The forward controller has no timeout: when commands stop, the last torque stays on.
# From Kilted on, the manager limits commands by the URDF: `lagrange check --live` says how far.
/**/controller_manager:
  ros__parameters:
    update_rate: 500  # the default of 100 Hz allows only soft gains
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster

/**/effort_controller:
  ros__parameters:
    type: forward_command_controller/ForwardCommandController
    interface_name: effort
    joints:
      - joint1
      - joint2
