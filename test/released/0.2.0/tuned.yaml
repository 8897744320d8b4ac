# Written by `lagrange tune`. Values by joint name override the URDF's.
/**:
  ros__parameters:
    rate: 200.0
    joint.joint1.armature: 0.28977
    joint.joint1.load_friction: 0.0
    joint.joint1.friction: 0.60108
    joint.joint1.damping: 0.59584
    loop_delay: 0.00399
    roll_off: 0.0
    feedforward_lead: 0.006491
    velocity_lag: 3.332e-05
    joint.joint1.natural_frequency: 11.11
    joint.joint1.damping_ratio: 0.6
    joint.joint1.tuned_inertia: 1.29
