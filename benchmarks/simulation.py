"""The CPU time of a closed-loop `simulate`. Given another checkout's folder, the ratio to that."""

import time
from itertools import product

from checkouts import compare

POSE = [0.0, -0.4, 0.0, -1.9, 0.0, 1.6, 0.5]
CASES = {"ideal": {}, "geared": {"geared": True}, "friction": {"hidden_friction": 0.5}}
SECONDS, ROUNDS = 2.0, 3


def measure():
    """A Panda at 1 kHz on the demo motion, in µs a cycle."""
    import lagrange_control as lc

    joints = [f"panda_joint{k}" for k in range(1, 8)]
    robot, costs = lc.load_robot("panda", joints=joints, armature=0.2), {}
    for backend, (name, flaws) in product(("pinocchio", "compiled"), CASES.items()):
        model = lc.Model(robot, backend=backend)
        plant = lc.Plant(model, position=POSE, **flaws)
        controller = lc.Controller(model, natural_frequency=10)
        controller.follow(lc.demo_motion(model, POSE))
        lc.simulate(plant, controller, 0.1)
        began = time.process_time()
        lc.simulate(plant, controller, SECONDS)
        costs[f"{name}, {backend}"] = 1e3 * (time.process_time() - began) / SECONDS
        assert controller.mode == "engaged", controller.cause
    return costs


if __name__ == "__main__":
    compare(measure, "µs a cycle", ROUNDS)
