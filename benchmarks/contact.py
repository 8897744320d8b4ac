"""Force control on arms in MuJoCo: python benchmarks/contact.py [rigid] [geared] [range] [edge]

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
from support.geared_arm import Build, GearedArm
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

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(os.environ["LAGRANGE_TEST_DATA"])
    for group in sys.argv[1:] or CASES:
        for build, table, task in CASES[group]:
            tuning = tuned(folder, build) if build.rotor else None
            result = wipe(ArmAtTable(folder, build, **table), tuned=tuning, **task)
            figures = (f"{k} {x if k == 'cause' else f'{x:.3g}'}" for k, x in vars(result).items())
            print(group, build.name, f"{build.rate:g} Hz", table, *figures, sep=", ", flush=True)
