"""The safety layer's long runs: geared arms, sensor faults, and a healthy arm that is handled.

`safety.py [geared] [faults] [healthy] [--seeds FIRST END]`. The geared arms need MuJoCo and
LAGRANGE_TEST_DATA.
"""

import argparse
import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import geared_arm, sensor_faults
from support.closed_loop import POSE, move

TOUCHED = "wrist_1_link"  # a point force farther out would flip the free wrist
DRIVERS = {
    "noisy, 500 Hz": (500.0, sensor_faults.NOISE),
    "noisy, 100 Hz": (100.0, sensor_faults.NOISE),
    "no velocities, 1 kHz": (1000.0, {"measure_velocity": False, "quantization": 1e-5}),
}


def geared(seeds: range) -> bool:
    """Every arm must stay calm as shipped, and finish at 500 Hz or more if its drives are known."""
    folder = Path(os.environ["LAGRANGE_TEST_DATA"])
    builds = [geared_arm.Build.drawn(seed) for seed in seeds]
    fast, failures = [build for build in builds if build.rate >= 500], 0
    for name, swing, chosen in (
        ("as shipped", geared_arm.as_shipped, builds),
        ("with true rotors, friction and delay", geared_arm.as_measured, fast),
    ):
        results = []
        for build in chosen:
            results.append(result := swing(folder, build))
            if not result.is_calm or (chosen is fast and not result.finished):
                failures += 1
                print("Failed:", build, result, flush=True)
        errors = [1e3 * result.error for result in results if result.finished] or [np.nan]
        print(
            f"{len(results)} arms {name}: {sum(x.is_calm for x in results)} are calm, and "
            f"{sum(x.finished for x in results)} finish, with a median error of "
            f"{np.median(errors):.2g} mrad RMS and at most {max(errors):.2g}; "
            f"{sum('lowered' in x.cause for x in results)} had their gains lowered. At worst "
            f"{max((x.speed for x in results), default=0):.2f} times the motion's speed, and at "
            f"the end {max((x.speed_at_end for x in results), default=0):.3f} rad/s and a ripple "
            f"of {max((x.ripple_at_end for x in results), default=0):.1%}.",
            flush=True,
        )
    return failures == 0


def faults() -> bool:
    worst = 0.0
    for driver, (rate, flaws) in DRIVERS.items():
        speeds = {
            (fault, moment): sensor_faults.run(fault, moment, rate, **flaws)[0]
            for fault in sensor_faults.FAULTS
            for moment in sensor_faults.MOMENTS
        }
        case = max(speeds, key=speeds.get)
        worst = max(worst, speeds[case])
        print(f"{len(speeds)} faults, {driver}: at most {speeds[case]:.2f}, in {case}.", flush=True)
    return worst < 1.5


def healthy() -> bool:
    """Ten minutes of motions with bumps, of pressing on a table, and of guiding by hand."""
    shipped, rng, period = lc.Model(lc.load_robot("ur5")), np.random.default_rng(0), 0.004
    noise = {"position_noise": 1e-5, "velocity_noise": 3e-3}
    plant = lc.Plant(shipped, position=POSE, geared=True, gear_frequency=0, **noise)
    model = plant.model
    controller = lc.Controller(model, profile="ros2_control", rate=1 / period, loop_delay=0.004)
    controller.engage()
    causes = set()

    def run(duration, force=lambda t: np.zeros(3)):
        for cycle in range(round(duration / period)):
            state = plant.measure()
            plant.push(force(cycle * period), link=TOUCHED, duration=period)
            plant.step(controller.step(state.time, state.position, state.velocity), period)
            causes.add(controller.cause)

    def tool():
        return model.pose(plant.position, TOUCHED)[:3, 3]

    def speed():
        return model.jacobian(plant.position, TOUCHED)[:3] @ plant.velocity

    def go(target, duration, force):
        controller.follow(lc.Trajectory([duration], [target]))
        run(duration + 0.5, force)

    run(0.1)
    while plant.time < 600 and controller.mode == "engaged":
        bump, when = rng.normal(0, 25, 3), rng.uniform(0, 2)
        controller.configure(law="computed_torque")
        go(
            POSE + rng.uniform(-0.5, 0.5, 6),
            2.5,
            lambda t, f=bump, at=when: f * (at < t < at + 0.1),
        )
        go(POSE, 2.5, lambda t: np.zeros(3))

        controller.configure(law=rng.choice(["joint_impedance", "cartesian_impedance"]).item())
        table = tool()[2] - 0.02
        down = np.linalg.pinv(model.jacobian(POSE, TOUCHED)[:3]) @ [0.05, 0, -0.06]
        controller.follow(move(POSE, POSE + down, rng.uniform(0.7, 2)))

        def contact(t, table=table):
            depth = table - tool()[2]
            return np.array([0, 0, max(10_000 * depth - 100 * speed()[2], 0) * (depth > 0)])

        run(3.0, contact)
        go(POSE, 1.5, lambda t: np.zeros(3))

        controller.configure(law="gravity_compensation")
        home, way, shake = tool(), rng.normal(0, 0.1, 3), rng.uniform(0.2, 2)

        def hand(t, home=home, way=way, shake=shake):
            wanted = home + way * np.sin(2 * np.pi * shake * t) / max(1, 2 * shake)
            tremor = 2 * np.sin(2 * np.pi * 9 * t)
            return 400 * (wanted - tool()) - 30 * speed() + tremor

        run(5.0, hand)
        run(0.5)
    print(f"{plant.time:.0f} s on a healthy arm, with these causes: {sorted(causes - {''})}.")
    return causes == {""}


if __name__ == "__main__":
    warnings.simplefilter("ignore", lc.LagrangeWarning)  # of the makers' files
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 200), metavar=("FIRST", "END"))
    given = parser.parse_args()
    parts = {"geared": partial(geared, range(*given.seeds)), "faults": faults, "healthy": healthy}
    results = [parts[name]() for name in given.parts or parts]
    sys.exit(0 if all(results) else 1)
