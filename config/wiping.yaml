# For wiping.launch.py: hybrid force and motion control of a Panda above a tilted board.
lagrange_controller:
  ros__parameters:
    rate: 1000.0
    law: cartesian_impedance
    # With no stiffness along z, the force is regulated there.
    cartesian_stiffness: [3000.0, 3000.0, 0.0, 10.0, 10.0, 10.0]
    # Feedback is from the momentum observer. For the plant's sensor, add `wrench_topic: wrench`.

lagrange_plant:
  ros__parameters:
    initial_position: [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]
    # The board's centre, its sides, and its roll, pitch and yaw.
    hidden_boxes: [0.387, 0.0, 0.546, 0.3, 0.35, 0.02, 0.0, 0.175, 0.0]
