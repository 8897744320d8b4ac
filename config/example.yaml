# An ordinary ROS 2 parameter file. Use it with `--config`, or with `config:=` in a launch file.
# This one simulates a UR5 that has more friction and rotor inertia than its description says.
lagrange_controller:
  ros__parameters:
    natural_frequency: 30.0
    min_stiffness: 60.0
    payload_mass: 1.0
    joint:
      shoulder_pan_joint:
        damping_ratio: 1.2

lagrange_plant:
  ros__parameters:
    delay: 0.002
    position_noise: 0.00001
    hidden_armature: 0.1
    hidden_friction: [1.5, 1.5, 1.5, 0.3, 0.3, 0.3]
