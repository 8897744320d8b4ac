"""A policy sends chunks of future positions at 20 Hz, each a little at odds with the last.

Under ROS, publish each chunk on `~/joint_trajectory`, stamped with the time of its observation.
"""

import numpy as np

import lagrange_control as lc

RATE, HOME = 500, np.array([0, -0.4, 0, -1.9, 0, 1.6, 0.5])
AHEAD = 0.05 * np.arange(1, 17)  # s: 16 actions
INFERENCE = 0.04  # s from the observation to its chunk
random = np.random.default_rng(0)


def intent(t):
    return HOME + 0.2 * (1 - np.cos(np.multiply.outer(t, np.linspace(1, 2.5, 7))))


def policy(t, q):
    """Yours would look at q and at a camera."""
    return intent(t + AHEAD) + random.uniform(-0.01, 0.01, len(q))


model = lc.Model(lc.load_robot("panda"))
arm, controller = lc.Plant(model, position=HOME, delay=1 / RATE), lc.Controller(model, rate=RATE)

errors = []
for cycle in range(4 * RATE):
    state = arm.measure()
    arm.step(controller.step(state.time, state.position, state.velocity), 1 / RATE)
    if cycle % 25 == 0:
        observed, chunk = state.time, policy(state.time, state.position)
    if cycle % 25 == INFERENCE * RATE:  # `start` skips the part that inference has used up
        controller.follow(lc.Trajectory(AHEAD, chunk), start=observed, stream=True)
    errors.append(abs(state.position - intent(state.time)).max())

print(f"The arm kept within {max(errors):.3f} rad of what the policy meant.")
