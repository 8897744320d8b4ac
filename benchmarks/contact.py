"""Force control and weighing on arms in MuJoCo.

    python benchmarks/contact.py [rigid] [geared] [range] [edge] [servo] [weigh]

It needs LAGRANGE_TEST_DATA. A geared arm's controller has only what `lc.tune` found from the
shipped URDF.
"""

import os
import sys
import warnings
from functools import cache
from pathlib import Path

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import sweep
from support.geared_arm import Build, GearedArm
from support.servo_cell import ServoCell
from support.tuned_arm import Watched
from support.wiping import ArmAtTable, wipe

SENSED = {"sensor": 99.0}


def rigid(name):
    return Build(name, 0, 0, 15, 0.001, 1000)


def geared(name, rate=500):
    return Build(name, 0.01, 0.02, 15, 0.004, rate)


@cache
def tuned(folder, build):
    arm = GearedArm(folder, build)
    return lc.tune(arm.shipped.robot, Watched(arm), rate=build.rate, profile="ros2_control")


CASES = {
    "rigid": [(rigid(name), {}, {}) for name in ("iiwa14_drake", "fr3_hand")],
    "geared": [(geared(name), {}, SENSED) for name in ("iiwa14_drake", "fr3_hand", "ur5e_ros2")],
    "range": [
        (geared("iiwa14_drake", rate), {"stiffness": stiffness}, SENSED)
        for rate in (250, 1000)
        for stiffness in (1e3, 3e5)
    ],
    "edge": [
        (build, {"edge": 0.03}, {"rest": 1.8, "turns": 1.4, **more})
        for build, more in ((rigid("iiwa14_drake"), {}), (geared("iiwa14_drake", 250), SENSED))
    ],
}


def servo():
    """A position servo with a force sensor presses 10 N."""
    law = {"law": "cartesian_impedance", "cartesian_stiffness": [1000, 1000, 0, 30, 30, 30]}
    for stiffness in (3e3, 3e4, 3e5):
        cell = ServoCell(0.004, stiffness, **law)
        cell.controller.set_wrench([0, 0, -10, 0, 0, 0])
        forces, _ = cell.run(5.0)
        error = abs(forces[1000:] - 10).max()
        print(f"servo, {stiffness:g} N/m, peak {forces.max():.1f} N, after 2 s ±{error:.2f} N")


def weigh():
    """A tuned arm takes a load 5 cm beyond its tool, which it has not been told of."""
    for family, masses in (("ur", (1, 2, 4)), ("openarm", (0, 0.5, 1))):
        case = sweep.named(family, rate=250.0)
        result, _ = case.tune()
        for mass in masses:
            controller = lc.Controller(lc.Model(result.robot), **result.settings)
            controller.engage()
            run = sweep.Run(case, lambda s, c=controller: c.step(s.time, s.position, s.velocity))
            run(1.5, lambda t, arm=run.arm, mass=mass: arm.carry(mass * min(2 * t, 1)))
            goal = controller.weigh()
            run(4.1)
            print(f"weigh, {family}, {mass:g} kg: {goal.message}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(os.environ["LAGRANGE_TEST_DATA"])
    others = {"servo": servo, "weigh": weigh}
    for group in sys.argv[1:] or [*CASES, *others]:
        others.get(group, lambda: None)()
        for build, table, task in CASES.get(group, ()):
            tuning = tuned(folder, build) if build.rotor else None
            result = wipe(ArmAtTable(folder, build, **table), tuned=tuning, **task)
            figures = (f"{k} {x if k == 'cause' else f'{x:.3g}'}" for k, x in vars(result).items())
            print(group, build.name, f"{build.rate:g} Hz", table, *figures, sep=", ", flush=True)
