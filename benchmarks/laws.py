"""The CPU time of `Controller.step` on a Panda, along a trajectory, with collision detection.

Given another checkout's folder, it adds the ratio to that.
"""

import time

from checkouts import compare

POSE = [0.0, -0.4, 0.0, -1.9, 0.0, 1.6, 0.5]
LAWS = [
    "computed_torque",
    "adaptive",
    "cartesian_impedance",
    "joint_impedance",
    "passivity",
    "robust",
    "pid",
]
BACKENDS = "pinocchio", "compiled"
CYCLES, BATCH, ROUNDS = 1500, 100, 2


def measure(lc, model, law):
    """In µs. The states are recorded first, so that nothing runs between two steps."""
    pair = [lc.Controller(model, law=law, collision_reaction="stop") for _ in range(2)]
    plant, states, costs = lc.Plant(model, position=POSE), [], []
    for controller in pair:
        controller.follow(lc.demo_motion(model, POSE))
    for _ in range(CYCLES):
        states.append(plant.measure()[:3])
        plant.step(pair[0].step(*states[-1]), 0.001)
    for first in range(0, CYCLES, BATCH):
        began = time.thread_time()
        for state in states[first : first + BATCH]:
            pair[1].step(*state)
        costs.append(1e6 * (time.thread_time() - began) / BATCH)
    assert pair[1].mode == "engaged", pair[1].cause
    return sorted(costs)[len(costs) // 2]


def measure_all():
    import lagrange_control as lc

    robot = lc.load_robot("panda", joints=[f"panda_joint{k}" for k in range(1, 8)])
    models = {backend: lc.Model(robot, backend=backend) for backend in BACKENDS}
    cases = [(BACKENDS[0], law) for law in LAWS] + [(BACKENDS[1], law) for law in LAWS[:3]]
    return {f"{law}, {backend}": measure(lc, models[backend], law) for backend, law in cases}


if __name__ == "__main__":
    compare(measure_all, "µs a step", ROUNDS)
