/**:
  ros__parameters:
    robot: name
    robot_description: name
    backend: pinocchio
    joints: [a]
    locked: 0.5
    gravity: [0.1, 0.2, 0.3]
    xacro_arguments: ['a:=b']
    armature: 0.5
    damping: 0.5
    friction: 0.5
    torque_offset: 0.5
    lower: 0.5
    upper: 0.5
    effort: 0.5
    velocity: 0.5
    profile: simulation
    rate: 100.0
    arm_adds_gravity: false
    arm_adds_friction: 0.0
    arm_robot: name
    arm_payload_mass: 0.0
    arm_payload_center: [0.0, 0.0, 0.0]
    tool_link: name
    payload_mass: 0.0
    payload_center: [0.0, 0.0, 0.0]
    payload_inertia: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    default_armature: 0.0
    command_scale: 1.0
    effort_scale: 1.0
    law: computed_torque
    law_parameters: [a]
    natural_frequency: 0.5
    damping_ratio: 1.0
    integral_ratio: 0.5
    min_stiffness: 0.0
    guiding_damping: 0.0
    friction_relief: 0.0
    pid_p: 0.5
    pid_i: 0.5
    pid_d: 0.5
    adapt: payload
    adapt_friction: true
    adaptation_gain: 1.0
    max_adapted_mass: 0.5
    robust_relative_error: 0.2
    robust_torque_error: 0.5
    robust_layer: 1.0
    joint_stiffness: 0.5
    joint_damping: 0.5
    joint_max_error: 0.5
    cartesian_stiffness: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    cartesian_damping: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
    cartesian_axes: root
    cartesian_max_error: [0.1, 0.5]
    cartesian_max_force: [100.0, 30.0]
    cartesian_max_speed: [0.25, 1.0]
    nullspace_posture: 0.5
    nullspace_frequency: 0.5
    observer_bandwidth: 0.5
    collision_reaction: none
    collision_force: 15.0
    collision_torque: 0.5
    allow_partial_joints_goal: false
    blend_distance: 0.5
    blend_acceleration: 10.0
    path_tolerance: 0.0
    goal_tolerance: 0.0
    stopped_velocity_tolerance: 0.01
    goal_time: 0.0
    torque_rate_limit: 0.5
    max_default_frequency: 50.0
    feedback_limit: 0.5
    max_tracking_error: 0.5
    max_speed: 0.5
    saturation_time: 0.0
    limit_margin: 0.5
    standby_damping: 0.5
    transition_time: 0.2
    state_timeout: 0.1
    velocity_filter: 0.0
    state_topic: joint_states
    command_topic: effort_controller/commands
    command_type: Float64MultiArray
    controller_manager: controller_manager
    handback_controller: name
    program_topic: name
    autostart: true
    publish_rate: 50.0
    poll_time: 0.00025
    watchdog_timeout: 0.05
    lockstep: false
    initial_position: 0.5
    initial_velocity: 0.0
    seed: 0
    delay: 0.0
    position_noise: 0.0
    velocity_noise: 0.0
    effort_noise: 0.0
    quantization: 0.0
    measure_velocity: true
    drop_probability: 0.0
    swap_probability: 0.0
    shuffle_joints: false
    mass_scale: 1.0
    hidden_payload_mass: 0.0
    hidden_payload_center: [0.0, 0.0, 0.0]
    hidden_armature: 0.0
    hidden_damping: 0.0
    hidden_friction: 0.0
    stiction_ratio: 1.0
    push_force: 0.5
    push_start: 1.0
    push_duration: 0.2
    push_period: 0.0
    loop_delay: 0.004
