# Isaac Sim has no driver file, so this one is the `config` of our own nodes. In the simulator:
# - Make the Joint States graph, with its topics joint_states and joint_command, and publish /clock.
# - Connect the subscriber's effort command and joint names to the Articulation Controller.
# - Set the subscriber's queueSize to 1, or commands queue up and act late.
# - Set the stiffness and damping of every joint drive to 0, or the drives fight the torques.
# - Tick the graph with On Physics Step: On Playback Tick gives only one state for each frame.
/**:
  ros__parameters:
    profile: isaac
    use_sim_time: true
