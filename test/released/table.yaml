name: released_table
convention: modified_dh
parameters: {l1: 0.45, m2: 1.5, twist: -90 deg, g: 9.8}
gravity: [0, 0, -g]
base: {xyz: [0, 0, 12 cm], rpy: [0, 0.1, 0]}
tool: {xyz: [0.02, 0, 80 mm]}
joints:
  - {name: waist, link: column, d: 0.3, mass: 4, center: [0, 0.01, -0.1], inertia: [0.05, 0.06, 0.02],
     lower: -170 deg, upper: 170 deg, effort: 80, velocity: 120 deg/s,
     armature: 0.2, damping: 1.5, friction: 2, torque_offset: -0.25}
  - {alpha: twist, theta: -pi/2, rod: m2, effort: 60, velocity: pi}
  - {type: prismatic, a: l1, alpha: pi/2, mass: m2 / 2, center: [0, 0, -0.1],
     inertia: {ixx: m2 * l1^2 / 12, iyy: 0.025, izz: 0.002, ixy: 0.0001},
     lower: 0, upper: 300 mm, effort: 200, velocity: 0.5}
