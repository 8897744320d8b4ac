"""The CPU time of a closed-loop `simulate`. Given another checkout's folder, the ratio to that."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

POSE = [0.0, -0.4, 0.0, -1.9, 0.0, 1.6, 0.5]
CASES = {"ideal": {}, "geared": {"geared": True}, "friction": {"hidden_friction": 0.5}}
SECONDS, ROUNDS = 2.0, 3


def measure():
    """A Panda at 1 kHz on the demo motion, in µs a cycle."""
    import lagrange_control as lc

    joints = [f"panda_joint{k}" for k in range(1, 8)]
    model, costs = lc.Model(lc.load_robot("panda", joints=joints, armature=0.2)), {}
    motion = lc.demo_motion(model, POSE)
    for name, flaws in CASES.items():
        plant = lc.Plant(model, position=POSE, **flaws)
        controller = lc.Controller(model, natural_frequency=10)
        controller.follow(motion)
        lc.simulate(plant, controller, 0.1)
        began = time.process_time()
        lc.simulate(plant, controller, SECONDS)
        costs[name] = 1e3 * (time.process_time() - began) / SECONDS
        assert controller.mode == "engaged", controller.cause
    return costs


def measured_in(folder):
    command = [sys.executable, __file__, "--here"]
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    if sys.argv[1:] == ["--here"]:
        print(json.dumps(measure()))
        sys.exit()
    folders = [Path(__file__).parents[1], *sys.argv[1:2]]
    rounds = [[measured_in(folder) for folder in folders] for _ in range(ROUNDS)]
    for name in CASES:
        ours, *other = (
            min(costs[name] for costs in column) for column in zip(*rounds, strict=True)
        )
        ratio = f", {other[0] / ours:.1f} times as fast as {other[0]:.0f}" if other else ""
        print(f"{name}: {ours:.0f} µs a cycle{ratio}")
