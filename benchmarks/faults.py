"""Loads, frozen encoders, a dead computer and collisions, on tuned arms with real flaws.

`faults.py [loads] [frozen] [stall] [servo]`. It needs LAGRANGE_TEST_DATA.
"""

import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import builds, sweep
from support.rig import Rig

OPENARM = sweep.named("openarm", [0, 3, 5], pose=[0.3, 0.5, 0, 1.0, 0, 0, 0])
CASES = {
    "UR": sweep.named("ur", [0, 1, 3]),
    "Franka": sweep.named("franka", [1, 3, 5], rate=1000.0),
    "OpenArm": OPENARM,
    "OpenArm, mit": sweep.with_motors(replace(OPENARM, rate=250.0), "mit"),
}


@cache
def tuned(name):
    return CASES[name].tune()[0]


def rig_for(name):
    rig = Rig.tuned(CASES[name], tuned(name))
    rig.run(0.5)
    return rig


def loads():
    """Each load takes a joint to 60% of its effort limit, and is taken over half a second."""
    for name, case in CASES.items():
        rig = rig_for(name)
        model, q, tool = rig.controller.model, rig.arm.position.copy(), case.build["tool"]
        J, beyond = model.jacobian(q, tool), 0.05 * model.pose(q, tool)[:3, 2]
        lever = 9.81 * (J[:3].T + np.cross(J[3:].T, beyond))[:, 2]
        spare = 0.6 * np.array(case.build["effort"]) - model.gravity(q) * np.sign(lever)
        mass = (spare / (abs(lever) + 1e-9)).min()
        for share in np.linspace(0, 1, 26):
            rig.arm.carry(share * mass)
            rig.run(0.02)
        rig.run(8.0)
        engaged, mode = 1e3 * rig.tool_shift(q), rig.controller.mode.value
        rig.controller.stop()
        rig.run(3.0)
        print(
            f"{name}, {mass:.1f} kg: {engaged:.1f} mm {mode}, {1e3 * rig.tool_shift(q):.1f} stopped"
        )


def frozen():
    for name in CASES:
        cases = [(joint, speed) for joint in range(3) for speed in (0, 0.02, 0.1, 1)]
        worst = max((rig_for(name).travel_while_frozen(*x), x) for x in cases)
        print(f"{name}: at most {worst[0]:.3f} rad, for joint and speed {worst[1]}")


def stall():
    rig = rig_for("OpenArm, mit")
    print(f"A dead computer at rest: {1e3 * rig.without_commands(5.0):.1f} mm")
    rig = rig_for("OpenArm, mit")
    rig.follow([0, 1.5], [0, sweep.SWING])
    rig.run(0.75)
    ours, zero = rig.without_commands(0.2), np.zeros(3)
    rig.arm = rig.case.arm()
    start = rig.arm.position.copy()
    for t in np.arange(-0.5, 0.75, rig.period):
        position = start + sweep.swing_at(max(t, 0), 1.5)[0]
        rig.command = lc.MotorCommand(position, zero, *rig.case.gains, zero)
        rig.arm.step(rig.command, rig.period)
    theirs = rig.without_commands(0.2)
    print(f"A stall of 200 ms at 0.5 rad/s: {1e3 * ours:.1f} mm, the maker's PD {1e3 * theirs:.1f}")


def servo():
    """All six joints, behind a position servo, with the measured effort."""
    case = sweep.named("ur", rate=250.0, **builds.UR_SERVO)
    case = replace(case, profile="position", settings={"command_interface": "position"})
    rig = Rig.tuned(case, case.tune()[0], collision_reaction="stop")
    rig.run(0.5)
    controller, random = rig.controller, np.random.default_rng(0)
    middle, end, margins = controller.cycle.q_d, rig.arm.time + 600, [0.0]
    while rig.arm.time < end and controller.mode == "engaged":
        goal = controller.move_to(middle + random.uniform(-0.4, 0.4, 6))
        while goal.outcome is None:
            rig.run(0.04)
            margins.append(max(controller.margins.values()))
    print(
        f"After {rig.arm.time - end + 600:.0f} s of free motion: {controller.mode.value}", end=" "
    )
    print(f"with margins of at most {max(margins):.2f}. {controller.cause}")
    for direction in (*np.eye(3), *-np.eye(3)):
        controller.engage()
        controller.move_to(middle + random.uniform(-0.4, 0.4, 6))
        rig.run(0.3)
        rig.arm.push(60 * direction)
        taken = len(rig.run(1.0, until=lambda: controller.mode != "engaged").link) * rig.period
        print(f"60 N along {direction + 0}: {controller.mode.value} after {1e3 * taken:.0f} ms")
        rig.arm.push(0 * direction)
        rig.run(1.0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lc.LagrangeWarning)  # of the makers' files
    for part in (loads, frozen, stall, servo):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
