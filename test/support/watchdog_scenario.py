"""A frictionless arm at 0.8 rad/s loses its controller. Run as a script, it loses the link."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lagrange_control as lc
from support.closed_loop import POSE, cruise
from support.ros_rig import Rig, ScriptedArm

FRICTIONLESS = {"damping": 0, "friction": 0}
SPEED = np.array([0.8, 0.4, -0.4, 0.4, 0.8, 0.8])


def start(rig, prefix=(), interfaces=("effort",), **settings):
    """The arm waits a while for each command, so a busy machine is not taken for a fault."""
    common = {"use_sim_time": True, "rate": 200, **FRICTIONLESS, **settings}
    rig.start("watchdog", **common)
    controller = rig.start("controller", prefix, watchdog_timeout=0.5, **common)
    arm = ScriptedArm(rig, interfaces=interfaces, robot=FRICTIONLESS, **settings)
    arm.patience = 0.06
    rig.said("Armed", "watchdog")
    return controller, arm


def reach_speed(rig, arm):
    def is_cruising():
        if not rig.trigger("engage").success:
            return False
        if abs(arm.plant.position - POSE).max() > 0.02:
            rig.send(lc.Trajectory([1.0], [POSE]))
            arm.run(1.1)
        rig.send(cruise(POSE, SPEED, 1.4))
        arm.run(0.7)
        return abs(arm.plant.velocity - SPEED).max() < 0.02

    rig.until(is_cruising)


def stopping_distance(arm, fault):
    """How far any joint goes after the fault."""
    before = arm.plant.position
    fault()
    arm.run(1.0)
    assert abs(arm.plant.velocity).max() < 0.01, arm.rig.output("watchdog")
    return float(abs(arm.plant.position - before).max())


def assert_no_fight_and_release(rig, arm):
    held = arm.plant.position
    rig.said("The watchdog holds the arm")
    count = arm.count
    arm.run(0.5)
    np.testing.assert_allclose(arm.plant.position, held, atol=2e-3)
    assert arm.count - count < 1.3 * 0.5 / arm.period  # one publisher's worth
    rig.until(lambda: rig.trigger("engage").success)
    rig.said("The controller has the arm again", "watchdog")
    arm.run(0.3)
    np.testing.assert_allclose(arm.plant.position, held, atol=0.01)


if __name__ == "__main__":
    from lagrange_control.ros.base.process import ros_context

    far, switch = sys.argv[1:]

    def link(state):
        subprocess.run(["ip", "-n", switch, "link", "set", "dev", "bridge", state], check=True)

    with ros_context(), tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        _, arm = start(rig, ["ip", "netns", "exec", far])
        reach_speed(rig, arm)
        distance = stopping_distance(arm, lambda: link("down"))
        link("up")
        assert_no_fight_and_release(rig, arm)
    print(distance)
