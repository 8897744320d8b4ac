# A Unimation PUMA 560, by standard Denavit-Hartenberg rows.
#
# Geometry, inertias, ranges and drives: the DH model Puma560 of the Robotics Toolbox for Python 1.5,
# which goes back to Corke and Armstrong-Helouvry's consensus parameters (ICRA 1994).
#
# The torque and speed limits are second-hand, and were not compared with the publications. They
# are as the Rust crate ferromotion-models quotes them: the torques from Armstrong, Khatib and
# Burdick (ICRA 1986, table 7), and the motors' top speeds from Corke's "Visual Control of Robots"
# (1996, table 2.18).
#
# Link 1 only turns about the vertical, so its one published figure is the moment about that axis.
# Its other two moments are filled in, and change no torque. Link 3's published moments break the
# triangle inequality, and `lagrange check` says so.
#
# Drive figures are the motor's, brought to the joint by the gear ratio n. Coulomb friction differs
# with the direction: `friction` is the mean, and `torque_offset` half the difference.
name: puma560
convention: dh
parameters: {n1: 62.6111, n2: 107.815, n3: 53.7063, n4: 76.0364, n5: 71.923, n6: 76.686}
joints:
  - {d: 0.67183, a: 0, alpha: 90 deg,
     mass: 0, center: [0, 0, 0], inertia: [0.175, 0.35, 0.175],
     lower: -160 deg, upper: 160 deg, effort: 97.6, velocity: 120 / n1,
     armature: 200e-6 * n1^2, damping: 1.48e-3 * n1^2,
     friction: (0.395 + 0.435) / 2 * n1, torque_offset: (0.395 - 0.435) / 2 * n1}
  - {d: 0, a: 0.4318, alpha: 0,
     mass: 17.4, center: [-0.3638, 0.006, 0.2275], inertia: [0.13, 0.524, 0.539],
     lower: -45 deg, upper: 225 deg, effort: 186.4, velocity: 163 / n2,
     armature: 200e-6 * n2^2, damping: 0.817e-3 * n2^2,
     friction: (0.126 + 0.071) / 2 * n2, torque_offset: (0.126 - 0.071) / 2 * n2}
  - {d: 0.15005, a: 0.0203, alpha: -90 deg,
     mass: 4.8, center: [-0.0203, -0.0141, 0.07], inertia: [0.066, 0.086, 0.0125],
     lower: -225 deg, upper: 45 deg, effort: 89.4, velocity: 129 / n3,
     armature: 200e-6 * n3^2, damping: 1.38e-3 * n3^2,
     friction: (0.132 + 0.105) / 2 * n3, torque_offset: (0.132 - 0.105) / 2 * n3}
  - {d: 0.4318, a: 0, alpha: 90 deg,
     mass: 0.82, center: [0, 0.019, 0], inertia: [1.8e-3, 1.3e-3, 1.8e-3],
     lower: -110 deg, upper: 170 deg, effort: 24.2, velocity: 406 / n4,
     armature: 33e-6 * n4^2, damping: 71.2e-6 * n4^2,
     friction: (0.0112 + 0.0169) / 2 * n4, torque_offset: (0.0112 - 0.0169) / 2 * n4}
  - {d: 0, a: 0, alpha: -90 deg,
     mass: 0.34, center: [0, 0, 0], inertia: [0.3e-3, 0.4e-3, 0.3e-3],
     lower: -100 deg, upper: 100 deg, effort: 20.1, velocity: 366 / n5,
     armature: 33e-6 * n5^2, damping: 82.6e-6 * n5^2,
     friction: (0.00926 + 0.0145) / 2 * n5, torque_offset: (0.00926 - 0.0145) / 2 * n5}
  - {d: 0, a: 0, alpha: 0,
     mass: 0.09, center: [0, 0, 0.032], inertia: [0.15e-3, 0.15e-3, 0.04e-3],
     lower: -266 deg, upper: 266 deg, effort: 21.3, velocity: 440 / n6,
     armature: 33e-6 * n6^2, damping: 36.7e-6 * n6^2,
     friction: (0.00396 + 0.0105) / 2 * n6, torque_offset: (0.00396 - 0.0105) / 2 * n6}
