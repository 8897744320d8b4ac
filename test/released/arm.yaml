/**:
  ros__parameters:
    use_sim_time: false
    armature: [0.02, 0.01]
    joint:
      joint2:
        friction: 0.3
lagrange_controller:
  ros__parameters:
    law: passivity
    rate: 500
    natural_frequency: 25
    payload_mass: 0.2
    joint.joint2.damping_ratio: 1.2
lagrange_plant:
  ros__parameters:
    delay: 2e-3
    hidden_friction: [0.2, 0.1]
robot_state_publisher:
  ros__parameters:
    publish_frequency: 50.0
