"""What one update of the ros2_control plugin's core costs on the Panda, against the Python step.

Both get the same recorded run. Each cycle counts with its least time over the repeats, which are
interleaved. Neither side runs the momentum observer.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support.plugin_core import Core, Recorder

CYCLES, REPEATS, TARGET = 1000, 5, 0.1
SETTINGS = {"profile": "ros2_control", "rate": 1000.0, "payload_mass": 0.5}
START = np.array([0.0, -0.4, 0.0, -2.1, 0.0, 1.6, 0.5])


def timed_run(core, model):
    """The recording, and the time of each Python step."""
    recorder = Recorder(core, model, SETTINGS)
    controller, seconds, rest = recorder.controller, [], np.zeros((2, 7))
    controller._loop.supervisor.is_observing = False  # as in the node
    step = controller.step

    def timed_step(*state):
        began = time.perf_counter()
        command = step(*state)
        seconds.append(time.perf_counter() - began)
        return command

    controller.step = timed_step
    controller.follow(lc.Trajectory([0, 1], [START, START + 0.4], rest, rest))
    plant = lc.Plant(model, position=START, payload_mass=0.5, velocity_noise=1e-3)
    for _ in range(CYCLES):
        plant.step(recorder.step(*plant.measure()[:3]), 1 / SETTINGS["rate"])
    return recorder, seconds


def main():
    model = lc.Model(lc.load_robot("panda", armature=0.2, friction=0.5, damping=0.5))
    python, native = [], []
    with tempfile.TemporaryDirectory() as folder:
        core = Core(Path(folder), model.robot, SETTINGS, flags=["-O3"])
        for _ in range(REPEATS):
            recorder, seconds = timed_run(core, model)
            answers = core.replay(recorder.rows)
            np.testing.assert_allclose(answers["command"], recorder.commands, rtol=0, atol=1e-9)
            python.append(seconds)
            native.append(answers["seconds"])
    python, native = 1e6 * np.min(python, axis=0), 1e6 * np.min(native, axis=0)
    print("| Cycle | Mean, µs | Slowest, µs |\n| --- | --- | --- |")
    for name, times in (("`Controller.step`", python), ("The plugin's core", native)):
        print(f"| {name} | {times.mean():.1f} | {times.max():.1f} |")
    ratio = native.mean() / python.mean()
    print(f"\nThe core takes {ratio:.3f} of the Python step. The target is under {TARGET}.")
    return int(ratio >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
