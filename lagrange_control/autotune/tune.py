"""lc.tune: commission an arm that is stepped from this process."""

import math
from typing import Any, Protocol

import numpy as np

from lagrange_control.arms.arm import Arm, LocalArm
from lagrange_control.arms.run import run
from lagrange_control.arrays import Array
from lagrange_control.autotune.analysis import analyze_probe
from lagrange_control.autotune.procedure import probe_settings, run_probe
from lagrange_control.autotune.result import TunedArm
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.live import LiveController
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.simulation.sensor import Measurement


class TunableArm(Protocol):
    """What `tune` needs of an arm. `Plant` is one."""

    def measure(self) -> Measurement:
        """The time, position and velocity now."""

    def step(self, command: Array, duration: float) -> None:
        """Send a command, and let time pass."""


def tune(robot: Robot, arm: TunableArm, *, rate: float | None = None, **settings: Any) -> TunedArm:
    """Measure each joint's rotor, friction and gear, and the delay, and choose gains for them.

    It rocks one joint at a time round the pose that the arm is in, within 0.2 rad and 1 rad/s.
    `rate` is the control rate in Hz (default: 1000). The settings are those of `Controller`, such
    as `profile` and `payload_mass`, and the result's settings include them. An arm from
    `connect` supplies its own profile and rate.

    Raises TuningStopped, with the arm braked, after a guard or Ctrl-C, or if a joint is stuck.
    """
    if not isinstance(robot, Robot):
        raise InputError(f"A Robot is needed, not {type(robot).__name__}. Get one from load_robot.")
    if not all(callable(getattr(arm, name, None)) for name in ("measure", "step")):
        raise InputError("The arm needs measure() and step(command, duration), as a Plant has.")
    if isinstance(arm, Arm):
        settings = arm.settings_for({**settings, "rate": rate})
        rate = settings.pop("rate")
    if isinstance(arm, LocalArm):  # a simulation need not wait for the clock
        arm = arm.plant
    checked = group_under_profile(ControlSettings, {**settings, "rate": rate})
    probing = {**probe_settings(settings), "rate": checked.rate or 1000.0}
    if checked.profile == "simulation" and np.isfinite(robot.values("effort")).all():
        probing["profile"] = "ros2_control"  # the same commands, with the brake for unknown gears
    controller, period = LiveController(Model(robot), probing), 1 / probing["rate"]

    def wait(seconds: float) -> None:
        for _ in range(math.ceil(seconds / period - 1e-6)):
            state = arm.measure()
            arm.step(controller.step(state.time, state.position, state.velocity), period)

    checker = checker_for(robot)
    if isinstance(arm, Arm):
        with run(arm, controller, engage=False) as running:
            probed = run_probe(controller, checker, running.wait)
    else:
        probed = run_probe(controller, checker, wait)
    return analyze_probe(probed, robot, settings)
