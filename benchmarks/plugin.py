"""What one update of the ros2_control plugin costs on the Panda, against the Python step.

Both get the same run, with collision detection on, and the plugin gets new knots in every cycle.
Each cycle counts with its least time over the repeats.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support.plugin_core import Build, Twin

CYCLES, REPEATS = 1000, 5
SETTINGS = {"profile": "ros2_control", "rate": 1024.0, "collision_reaction": "stop"}
FLAGS = "-O1", "-fno-math-errno"  # as the package has them
START = np.array([0.0, -0.4, 0.0, -2.1, 0.0, 1.6, 0.5])


def stepped(controller, k, step):
    """Cycle k, and from the second one on a swing."""
    if k == 1:
        rest = np.zeros((2, 7))
        controller.follow(lc.Trajectory([0, 1], [START, START + 0.4], rest, rest))
    began = time.perf_counter()
    return step((k + 1) / SETTINGS["rate"]), time.perf_counter() - began


def timed_run(build):
    """The seconds of each Python step and of each update, when each replays the run alone."""
    plant, samples = lc.Plant(build.model, position=START, velocity_noise=1e-3), []
    with build.running() as plugin:
        twin = Twin(build, plugin)
        for k in range(CYCLES):
            samples.append([x.copy() for x in plant.measure()[1:3]])
            commands, _ = stepped(twin.controller, k, lambda t: twin.step(t, *samples[-1], None))
            np.testing.assert_allclose(*commands, rtol=0, atol=1e-8)
            plant.step(commands[0], 1 / SETTINGS["rate"])
    python, given = lc.Controller(build.model, **build.settings), iter(samples)
    python.engage()
    slow = [stepped(python, k, lambda t: python.step(t, *next(given)))[1] for k in range(CYCLES)]
    done = subprocess.run(build.path, input=b"".join(plugin.sent), capture_output=True, check=True)
    answers = np.frombuffer(done.stdout, [("accepted", "u1"), ("step", plugin.answer)], offset=1)
    return np.column_stack([slow, answers["step"]["figures"][:, 1]])


def main():
    model = lc.Model(lc.load_robot("panda", armature=0.2, friction=0.5, damping=0.5))
    print("| Law | `Controller.step`, µs | The plugin, µs | Its slowest, µs | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        build = Build(Path(folder), model, SETTINGS, FLAGS)
        for law in ("computed_torque", "adaptive", "cartesian_impedance"):
            runs = [timed_run(build.under(law)) for _ in range(REPEATS)]
            python, ours = 1e6 * np.min(runs, axis=0).T
            figures = f"{python.mean():.1f} | {ours.mean():.1f} | {ours.max():.1f}"
            print(f"| {law} | {figures} | {ours.mean() / python.mean():.2f} |")


if __name__ == "__main__":
    main()
