"""lc.tune: commission an arm that is stepped from this process."""

import math
import sys
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from lagrange_control.arms.arm import Arm, LocalArm
from lagrange_control.arms.run import run
from lagrange_control.arrays import Array, as_numbers
from lagrange_control.autotune.analysis import analyze_probe
from lagrange_control.autotune.probe_range import MOST_POSES
from lagrange_control.autotune.procedure import Poses, probe_settings, run_probe, wrong_signs
from lagrange_control.autotune.result import TunedArm, TuningStopped
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.arm import tool_link
from lagrange_control.control.live import LiveController
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, RunError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.profiles import group_under_profile
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.sensor import Measurement


class TunableArm(Protocol):
    """What `tune` needs of an arm. `Plant` is one."""

    def measure(self) -> Measurement:
        """The time, position and velocity now."""

    def step(self, command: Any, duration: float) -> None:
        """Send a command, and let time pass."""


def tune(
    robot: Robot,
    arm: TunableArm,
    *,
    rate: float | None = None,
    poses: ArrayLike = 0,
    known_mass: float = 0.0,
    carry: Callable[[float], object] | None = None,
    **settings: Any,
) -> TunedArm:
    """Measure each joint's rotor, friction and gear, and the delay, and choose gains for them.

    It rocks one joint at a time round the pose that the arm is in, within 0.2 rad and 1 rad/s.
    `rate` is the control rate in Hz (default: 1000). The settings are those of `Controller`, such
    as `profile` and `command_interface`, and the result's settings include them. An arm from
    `connect` supplies its own profile and rate.

    Under `mit` and `position`, the links are also weighed in further `poses`: rows of joint
    positions, or a number of them to draw within 0.6 rad. With a `known_mass` in kg, they are then
    weighed again. `carry(kg)` is called to hang it on the tool, and `carry(0)` to take it off. By
    default that asks at the terminal.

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
    if isinstance(arm, Plant):
        carry = carry or partial(_hang, arm, tool_link(robot, checked), known_mass)
    weighing = checked_poses(robot, checked, poses, known_mass, carry)
    probing = {**probe_settings(settings), "rate": checked.rate or 1000.0}
    if checked.profile == "simulation" and np.isfinite(robot.values("effort")).all():
        probing["profile"] = "ros2_control"  # the same commands, with the brake for unknown gears
    controller, period = LiveController(Model(robot), probing), 1 / probing["rate"]

    def wait(seconds: float) -> None:
        for _ in range(math.ceil(seconds / period - 1e-6)):
            state = arm.measure()
            effort = None if checked.command_interface != "position" else _effort(state)
            arm.step(controller.step(state.time, state.position, state.velocity, effort), period)

    checker = checker_for(robot)
    if not isinstance(arm, Plant):  # which reports true torques, whatever its command_scale
        state = arm.measure()
        if words := wrong_signs(controller, state.position, _effort(state)):
            raise TuningStopped(words, None, was_interrupted=False)
    if isinstance(arm, Arm):
        with run(arm, controller, engage=False) as running:
            probed = run_probe(controller, checker, running.wait, weighing)
    else:
        probed = run_probe(controller, checker, wait, weighing)
    probed.is_simulated |= isinstance(arm, Plant)
    return analyze_probe(probed, robot, settings)


def checked_poses(
    robot: Robot,
    settings: ControlSettings,
    poses: ArrayLike,
    known_mass: float,
    carry: Callable[[float], object] | None = None,
) -> Poses:
    """The options of the weighing, checked."""
    table, size = as_numbers(poses, "poses"), len(robot.joint_names)
    is_count = table.ndim == 0 and float(table) in range(MOST_POSES + 1)
    is_table = table.ndim == 2 and table.shape[1] == size and len(table) <= MOST_POSES
    if not (is_count or (is_table and np.isfinite(table).all())):
        raise InputError(
            f"poses is a number up to {MOST_POSES}, or rows of {size} joint positions."
        )
    if not (isinstance(known_mass, Real) and 0 <= float(known_mass) < math.inf):
        raise InputError(f"known_mass is a mass in kg, and not {known_mass!r}.")
    if settings.command_interface == "effort" and (is_table or table.any() or known_mass):
        raise InputError(
            "Further poses and a known mass need motors that hold the arm: command_interface mit "
            "or position. Under effort, tune first, and then identify the arm."
        )
    return Poses(int(table) if is_count else table, float(known_mass), carry or _ask)


def _effort(state: Measurement) -> Array | None:
    effort = getattr(state, "effort", None)
    return None if effort is None else np.asarray(effort, dtype=float)


def _ask(mass: float) -> None:
    task = f"Fix the {mass:g} kg to the tool" if mass else "Take the mass off"
    print(f"The motors hold the arm. {task}, step back, and press Enter.", file=sys.stderr)
    if not sys.stdin.readline():
        raise RunError("A known mass needs someone to answer at the terminal.")


def _hang(plant: Plant, tool: str, known_mass: float, mass: float) -> None:
    """A plant's pushes add up, so the mass is taken off by the opposite one."""
    plant.push((mass or -known_mass) * np.array(plant.model.robot.gravity), link=tool)
