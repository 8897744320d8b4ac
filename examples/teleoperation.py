"""A leader arm teleoperates a follower. Here a hand is simulated, and so are both arms.

Under ROS this needs no code: remap the follower's `~/target_joints` to the leader's joint states.
"""

import numpy as np

import lagrange_control as lc

RATE, HOME = 500, np.array([0, -1.2, 1.3, -1.5, -1.5, 0])
model = lc.Model(lc.load_robot("ur5", armature=0.1))

leader = lc.Plant(model, position=HOME, position_noise=1e-4)
floating = lc.Controller(model, rate=RATE, law="gravity_compensation", guiding_damping=5.0)
follower = lc.Plant(model, position=HOME + 0.2, mass_scale=1.05, delay=1 / RATE)
controller = lc.Controller(model, rate=RATE)

grip, gaps = model.pose(HOME, "tool0")[:3, 3], []
for cycle in range(4 * RATE):
    hand = grip + 0.1 * np.sin(np.array([1, 2, 3]) * leader.time)
    leader.push(200 * (hand - model.pose(leader.position, "tool0")[:3, 3]), duration=1 / RATE)
    guided, state = leader.measure(), follower.measure()
    leader.step(floating.step(guided.time, guided.position, guided.velocity), 1 / RATE)
    follower.step(controller.step(state.time, state.position, state.velocity), 1 / RATE)
    if cycle % 5 == 0:  # bare positions, at 100 Hz
        controller.set_joint_target(guided.position)
    gaps.append(abs(leader.position - follower.position).max())

print(f"The follower started {gaps[0]:.2f} rad away, and then kept within {max(gaps[RATE:]):.3f}.")
