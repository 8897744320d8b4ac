"""Everything that follows from a model and its settings. Building it is too slow for the loop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lagrange_control.arrays import Array
from lagrange_control.collision.checker import checker_for
from lagrange_control.control.arm import (
    arms_own_robot,
    loaded_robot,
    require_speed_limits,
    scale_of,
    with_arm_payload,
)
from lagrange_control.control.collision_guard import CollisionGuard
from lagrange_control.control.registry import LAWS, find_law
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.kernel.laws.law import Given, Law
from lagrange_control.kernel.modes import State
from lagrange_control.kernel.step import Kernel
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.settings.control import ControlSettings
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.machine import Machine
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.goal import Goal, Tolerances
from lagrange_control.trajectory.plan import Planner

# The methods of `Kernel` that the loop calls, by their places in `Machine.run`.
SENSE, WATCH, ACT, OBEY, COAST, CONTINUE = range(6)
_ENTRIES = Kernel.sense, Kernel.watch, Kernel.act, Kernel.obey, Kernel.coast, Kernel.continue_from


@dataclass(frozen=True, eq=False)
class Config:
    """Swapped in whole. The kernel's state is its only one, and is carried on from the last."""

    settings: ControlSettings
    tuning: Tuning
    law: Law
    kernel: Kernel
    machine: Machine
    planner: Planner
    collision_guard: CollisionGuard | None
    bare: Envelope  # without the payload
    arms_own: Robot | None
    arm_model: Model | None  # the same, with the payload that the arm was told of

    @cached_property
    def margins(self) -> dict[str, Any]:
        """A view of each monitor's margin, by the name of its cause."""
        monitors = *self.kernel.monitors, *self.kernel.law.monitors
        return {monitor.cause.name.lower(): monitor.margin for monitor in monitors}

    def carry_on(self, old: "Config") -> None:
        """Take over the state of a kernel with other settings. A new payload is not external."""
        is_same_law = type(self.law) is type(old.law)
        stale: tuple[str, ...] = () if is_same_law else ("law.",)
        if self.tuning.model is not old.tuning.model:
            stale += "observer.", "brake.held.", "stuck.", "motors.integral", "external."
        self.machine.carry_on(old.machine, but=stale)
        if is_same_law:
            self.machine.in_numpy(lambda _: self.law.inherit(old.law), only="law.")

    def observed_wrench(self, q: Array) -> Array:
        """The world's wrench on the tool, by the momentum observer."""
        jacobian = self.tuning.dynamics.jacobian(q, self.tuning.tool)
        wrench: Array = self.kernel.observer.wrench(jacobian)
        return wrench


def build_config(
    model: Model,
    settings: ControlSettings,
    rate: float,
    previous: Config | None = None,
    *,
    clamp: bool = False,
) -> Config:
    """Bad settings raise here, before anything that runs is touched."""
    robot = loaded_robot(model.robot, settings)
    if previous is not None and previous.tuning.model.robot == robot:
        envelope = previous.tuning.envelope
    else:
        envelope = Envelope(model.with_robot(robot))
        envelope.model.require_invertible()
    arms_own = previous.arms_own if previous else arms_own_robot(model.robot, settings)
    arm_model = None
    if arms_own is not None:
        similar = (previous.arm_model if previous else None) or model
        arm_model = similar.with_robot(with_arm_payload(arms_own, model.robot, settings))
    # A payload that is declared may not be there, and the brake must not count on its inertia.
    bare = previous.bare if previous else envelope
    if previous is None and settings.payload_mass:
        bare = Envelope(model.with_robot(loaded_robot(model.robot, settings, payload=False)))

    law = find_law(settings.law, may_import=previous is None)
    if not robot.actuated.any():
        raise SettingError("The robot has no motor at all, so there is nothing to control.")
    require_speed_limits(robot, settings)
    if law.needs_every_motor:
        cure = "Use the law lqr, or one of your own with needs_every_motor = False."
        robot.require_motors(f"The law {settings.law}", cure)
    same = previous.tuning.dynamics if previous and previous.tuning.envelope is envelope else None
    tuning = Tuning(envelope, settings, rate, clamp=clamp, is_stiff=law.is_stiff, dynamics=same)
    Goal(tuning.names, settings, Tolerances())  # checks the tolerances' joint names
    planner, checker = Planner(envelope, settings), None
    if settings.avoid_collisions:
        guard = previous.collision_guard if previous else None
        checker = guard.checker if guard else checker_for(model.robot, warn=False)
    guard = None if checker is None else CollisionGuard(checker, planner)
    made = law(tuning)
    kernel = Kernel(
        # A user's law may read anything, and tracing would freeze what it has read.
        made if law in LAWS.values() else Given(made),
        bare,
        None if arm_model is None else Dynamics(arm_model),
        scale_of(settings.command_scale, tuning.names),
        State.ENGAGED if settings.profile == "simulation" else State.STANDBY,
    )
    machine = Machine(kernel, _ENTRIES, traced=tuning.dynamics.is_traceable)
    if model.backend == "compiled" and previous is None:  # a running arm waits for no compiler
        machine.compile()
    return Config(
        settings, tuning, made, kernel, machine, planner, guard, bare, arms_own, arm_model
    )
