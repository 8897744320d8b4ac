"""A frictionless arm at 0.8 rad/s loses its controller. Run as a script, it loses the link."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lagrange_control as lc
from support.closed_loop import POSE, cruise
from support.ros_rig import Rig, WatchedArm

COMMON = {"rate": 250, "damping": 0, "friction": 0}
SPEED = np.array([0.8, 0.4, -0.4, 0.4, 0.8, 0.8])


def start_cruising(rig, prefix=()):
    rig.start("plant", initial_position=POSE.tolist(), **COMMON)
    rig.start("watchdog", **COMMON)
    rig.said("Watching", "watchdog")
    controller = rig.start("controller", prefix, **COMMON)
    arm = WatchedArm(rig)
    rig.said("Armed", "watchdog")  # discovery can take seconds

    def is_cruising():
        go_home(rig, arm)
        rig.send(cruise(POSE, SPEED, 3.0))
        return abs(arm.wait(0.6)[1] - SPEED).max() < 0.01

    rig.until(is_cruising)
    return controller, arm


def go_home(rig, arm):
    """Try until it works: on a busy machine, the watchdog is right to interrupt."""

    def is_home():
        if not rig.trigger("engage").success:
            return False
        if abs(arm.wait(0.1)[0] - POSE).max() > 1e-3:
            rig.send(lc.Trajectory([1.5], [POSE]))
            arm.wait(1.6)
        return abs(arm.now().table[0] - POSE).max() < 1e-3

    rig.until(is_home)


def stopping_distance(arm, fault):
    """How far any joint goes after the fault."""
    before = arm.now().table[0]
    fault()
    q, v = arm.wait(1.5)
    assert abs(v).max() < 0.01, f"{v} {q - before}\n{arm.rig.output('watchdog')}"
    return float(abs(q - before).max())


def assert_no_fight_and_release(rig, arm):
    from std_msgs.msg import Float64MultiArray

    held = arm.now().table[0]
    rig.said("The watchdog holds the arm")
    commands = rig.listen(Float64MultiArray, "effort_controller/commands")
    rig.until(lambda: commands)
    start, count = arm.now().time, len(commands)
    np.testing.assert_allclose(arm.wait(1.0)[0], held, atol=2e-3)
    assert len(commands) - count < 1.3 * 250 * (arm.now().time - start)  # one publisher's worth
    go_home(rig, arm)
    rig.said("The controller has the arm again", "watchdog")


if __name__ == "__main__":
    from lagrange_control.ros.base.process import ros_context

    far, switch = sys.argv[1:]

    def link(state):
        subprocess.run(["ip", "-n", switch, "link", "set", "dev", "bridge", state], check=True)

    with ros_context(), tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        _, arm = start_cruising(rig, ["ip", "netns", "exec", far])
        distance = stopping_distance(arm, lambda: link("down"))
        link("up")
        assert_no_fight_and_release(rig, arm)
    print(distance)
